"""Paired comparison of systems that were scored on the same recordings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.core.types import IntArray
from dercast.datasets.matching import format_id_list
from dercast.scoring.protocol import describe_protocol_difference
from dercast.scoring.results import Score, aggregate_scores
from dercast.scoring.serialization import SavedScores
from dercast.utils import bootstrap

FORMAT = 1
MAX_LISTED_DELTAS = 10


@dataclass(frozen=True)
class RecordingDelta:
    """How one recording changed. The `contribution`s of all recordings add up to the difference in DER."""

    id: str
    baseline_der: float | None
    der: float | None
    seconds: float
    contribution: float


@dataclass(frozen=True)
class Difference:
    """A system's rates minus the baseline's: negative is better."""

    system: str
    der: float
    interval: tuple[float, float] | None
    """95%, by a paired bootstrap over recordings; None for a single recording."""
    miss: float
    false_alarm: float
    confusion: float
    better: int
    worse: int
    moved: tuple[RecordingDelta, ...]
    """The recordings whose error seconds changed most."""


@dataclass(frozen=True)
class Comparison(Displayable):
    protocol: Mapping[str, Any]
    recordings: int
    baseline: str
    systems: Mapping[str, Score]
    differences: tuple[Difference, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "protocol": dict(self.protocol),
            "recordings": self.recordings,
            "baseline": self.baseline,
            "systems": [{"name": name, **score.to_dict()} for name, score in self.systems.items()],
            "bootstrap": {
                "resamples": bootstrap.RESAMPLE_COUNT,
                "level": bootstrap.CONFIDENCE_LEVEL,
                "unit": "recording",
            },
            "differences": [asdict(difference) for difference in self.differences],
        }

    def _get_summary(self) -> dict[str, Any]:
        return {
            "der": {name: score.der for name, score in self.systems.items()},
            "recordings": self.recordings,
        }

    def _get_table_rows(self) -> list[dict[str, Any]]:
        differences = {item.system: item for item in self.differences}
        return [
            {
                "name": name,
                **score.to_row(),
                "difference": item and item.der,
                "difference_interval": item and item.interval,
            }
            for name, score in self.systems.items()
            for item in [differences.get(name)]
        ]


def compare_scores(results: Sequence[SavedScores]) -> Comparison:
    """Compare each later result with the first."""
    baseline, *candidates = results
    for candidate in candidates:
        _check_comparable(baseline, candidate)
    systems = {
        result.name: aggregate_scores(recording.score for recording in result.recordings.values())
        for result in results
    }
    if not systems[baseline.name].total:
        message = f"{baseline.name}: no reference speech was scored, so there is no DER to compare"
        raise DercastError(message, code="incomparable_scores")
    differences = tuple(_compute_difference(baseline, candidate) for candidate in candidates)
    return Comparison(baseline.protocol, len(baseline.recordings), baseline.name, systems, differences)


def _check_comparable(first: SavedScores, second: SavedScores) -> None:
    def build_error(cause: str, remedy: str) -> DercastError:
        message = f"{first.name} and {second.name} cannot be compared: {cause}; score both {remedy}"
        return DercastError(message, code="incomparable_scores")

    if difference := describe_protocol_difference(first.protocol, second.protocol):
        raise build_error(f"their protocols differ ({difference})", "again with the same options")
    unmatched = [
        f"only {result.name} has {format_id_list(ids)}"
        for result, other_result in ((first, second), (second, first))
        if (ids := result.recordings.keys() - other_result.recordings.keys())
    ]
    if unmatched:
        raise build_error(f"their recordings differ ({', '.join(unmatched)})", "on the same recordings")
    pairs = [(key, recording, second.recordings[key]) for key, recording in first.recordings.items()]
    if ids := {key for key, left, right in pairs if left.uem_fingerprint != right.uem_fingerprint}:
        raise build_error(f"their UEM regions differ for {format_id_list(ids)}", "with the same UEM")
    if ids := {
        key
        for key, left, right in pairs
        if left.reference_fingerprint != right.reference_fingerprint
        or abs(left.score.total - right.score.total) > 1e-6
    }:
        raise build_error(f"their references differ for {format_id_list(ids)}", "against the same reference")


def _compute_difference(baseline: SavedScores, candidate: SavedScores) -> Difference:
    recording_ids = sorted(baseline.recordings)
    old_scores, new_scores = (
        [result.recordings[key].score for key in recording_ids] for result in (baseline, candidate)
    )
    totals = np.array([score.total for score in old_scores])
    deltas = np.round([new.error - old.error for old, new in zip(old_scores, new_scores, strict=True)], 9)

    def compute_der_difference(rows: IntArray) -> float:
        total = totals[rows].sum()
        return float(deltas[rows].sum() / total) if total else math.nan

    old, new = aggregate_scores(old_scores), aggregate_scores(new_scores)
    largest_deltas = tuple(
        RecordingDelta(recording_ids[row], old_scores[row].der, new_scores[row].der, delta, delta / old.total)
        for row in np.argsort(-np.abs(deltas), kind="stable")[:MAX_LISTED_DELTAS].tolist()
        if (delta := float(deltas[row]))
    )
    return Difference(
        system=candidate.name,
        der=compute_der_difference(np.arange(len(recording_ids))),
        interval=bootstrap.compute_confidence_interval(compute_der_difference, recording_ids),
        miss=(new.miss - old.miss) / old.total,
        false_alarm=(new.false_alarm - old.false_alarm) / old.total,
        confusion=(new.confusion - old.confusion) / old.total,
        better=int((deltas < 0).sum()),
        worse=int((deltas > 0).sum()),
        moved=largest_deltas,
    )
