"""Scores hold seconds, so that they add up; rates are computed last."""

from __future__ import annotations  # So that inspect.signature need not import `Explanation`.

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from dercast.core.display import Plottable
from dercast.core.errors import DercastError
from dercast.scoring.protocol import Protocol, describe_protocol_difference

if TYPE_CHECKING:
    from dercast.scoring.counts import MetricCounts
    from dercast.scoring.explanation import Explanation
    from dercast.scoring.timeline import ScoringInput

FORMAT = 1


@dataclass(frozen=True)
class Score(Plottable):
    """Seconds of reference speaker time and of each kind of error. Use `+` or `sum` to aggregate."""

    total: float = 0.0
    miss: float = 0.0
    false_alarm: float = 0.0
    confusion: float = 0.0
    speakers: int = 0
    """Reference speakers with scored speech."""
    jaccard_error: float = 0.0
    """The sum of those speakers' Jaccard errors."""
    protocol: Protocol | None = None
    counts: Mapping[str, MetricCounts] = field(default_factory=dict, hash=False)
    """By group, the additive counts from which `metrics` are computed."""

    @property
    def error(self) -> float:
        return self.miss + self.false_alarm + self.confusion

    @property
    def der(self) -> float | None:
        """None when there is no reference speech to divide by."""
        return self.error / self.total if self.total else None

    @property
    def jer(self) -> float | None:
        return self.jaccard_error / self.speakers if self.speakers else None

    @property
    def metrics(self) -> dict[str, float | None]:
        """The optional metrics that were requested, by name. None where the divisor is zero."""
        groups = self.counts.values()
        return {name: value for counts in groups for name, value in counts.compute_metrics().items()}

    def __add__(self, other: Score) -> Score:
        return aggregate_scores([self, other]) if isinstance(other, Score) else NotImplemented

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented

    def to_row(self) -> dict[str, float | None]:
        """Return the seconds and rates, as the columns of a table."""
        return {
            "total": self.total,
            "miss": self.miss,
            "false_alarm": self.false_alarm,
            "confusion": self.confusion,
            "der": self.der,
            "jer": self.jer,
            "speakers": self.speakers,
            **self.metrics,
        }

    def to_dict(self) -> dict[str, Any]:
        counts = {group: group_counts._asdict() for group, group_counts in self.counts.items()}
        return {**self.to_row(), "counts": counts} if counts else self.to_row()

    def _get_summary(self) -> dict[str, Any]:
        return {"der": self.der, "jer": self.jer, "total": self.total}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [self.to_row()]


def aggregate_scores(scores: Iterable[Score]) -> Score:
    """Sum the seconds and counts. Raises if the scores' protocols differ."""
    scores = list(scores)
    protocols = list(dict.fromkeys(score.protocol for score in scores if score.protocol))
    if len(protocols) > 1:
        difference = describe_protocol_difference(protocols[0].to_dict(), protocols[1].to_dict())
        message = f"these scores cannot be added: {difference}; score them with the same options"
        raise DercastError(message, code="protocol_mismatch")
    rows = [(s.total, s.miss, s.false_alarm, s.confusion, s.speakers, s.jaccard_error) for s in scores]
    if not rows:
        return Score()
    *seconds, speakers, jaccard_error = map(sum, zip(*rows, strict=True))
    total, miss, false_alarm, confusion = (round(value, 9) for value in seconds)
    protocol = protocols[0] if protocols else None
    return Score(total, miss, false_alarm, confusion, speakers, jaccard_error, protocol, _sum_counts(scores))


def _sum_counts(scores: Sequence[Score]) -> dict[str, MetricCounts]:
    """Sum the groups that every score has. A zero score without counts, like `Score()`, is neutral."""
    counts = [score.counts for score in scores if score.counts or score.total or score.error]
    return {
        group: type(first)(*map(sum, zip(*(item[group] for item in counts), strict=True)))
        for group, first in (counts[0].items() if counts else ())
        if all(group in item for item in counts)
    }


@dataclass(frozen=True, kw_only=True)
class RecordingScore(Score):
    id: str
    pairs: tuple[tuple[str, str], ...]
    """The mapping, as (hypothesis label, reference label)."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """Warnings about this recording's inputs."""
    reference_fingerprint: str
    uem_fingerprint: str | None
    source: ScoringInput | None = field(default=None, compare=False)
    """The turns that were scored, for the timeline. Only the result of `score` keeps them."""

    @property
    def mapping(self) -> Mapping[str, str]:
        """Hypothesis label to reference label, for the pairs that overlap in time."""
        return dict(self.pairs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            **super().to_dict(),
            "mapping": self.mapping,
            "notes": list(self.notes),
            "reference_fingerprint": self.reference_fingerprint,
            "uem_fingerprint": self.uem_fingerprint,
        }

    def _get_summary(self) -> dict[str, Any]:
        return {"id": self.id, **super()._get_summary()}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [{"id": self.id, **self.to_row()}]


@dataclass(frozen=True, kw_only=True)
class Scores(Score):
    """The aggregate metrics, with each recording's in `recordings` or as `scores[id]`.

    Iteration, `len` and `in` apply to the recording ids, as for a dictionary.
    """

    protocol: Protocol = field()
    recordings: tuple[RecordingScore, ...]
    explanations: tuple[Explanation, ...] = ()
    """The breakdown of each of `recordings`, with `explain=True`."""

    @classmethod
    def from_recordings(
        cls,
        recordings: Iterable[RecordingScore],
        protocol: Protocol,
        explanations: Iterable[Explanation] = (),
    ) -> Self:
        recordings = tuple(recordings)
        aggregate = aggregate_scores([Score(protocol=protocol), *recordings])
        return cls(**vars(aggregate), recordings=recordings, explanations=tuple(explanations))

    @property
    def overall(self) -> Score:
        return aggregate_scores([self])

    @cached_property
    def _recording_by_id(self) -> dict[str, RecordingScore]:
        return {score.id: score for score in reversed(self.recordings)}

    def __getitem__(self, recording_id: str) -> RecordingScore:
        return self._recording_by_id[recording_id]

    def __contains__(self, recording_id: object) -> bool:
        return recording_id in self._recording_by_id

    def __iter__(self) -> Iterator[str]:
        return (score.id for score in self.recordings)

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

    def __len__(self) -> int:
        return len(self.recordings)

    def __add__(self, other: Score) -> Score:
        if not isinstance(other, Scores):
            return super().__add__(other)
        explanations = (
            self.explanations + other.explanations if self.explanations and other.explanations else ()
        )
        return self.from_recordings(self.recordings + other.recordings, self.protocol, explanations)

    def to_dict(self) -> dict[str, Any]:
        recordings = [score.to_dict() for score in self.recordings]
        for recording, explanation in zip(recordings, self.explanations, strict=False):
            recording["explanation"] = explanation.to_dict()
        return {
            "format": FORMAT,
            "protocol": self.protocol.to_dict(),
            "recordings": recordings,
            "overall": super().to_dict(),
        }

    def _get_summary(self) -> dict[str, Any]:
        return {**super()._get_summary(), "recordings": len(self)}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [{"id": score.id, **score.to_row()} for score in self.recordings]

    def _get_table_columns(self) -> tuple[str, ...]:
        return ("id", *self.to_row())
