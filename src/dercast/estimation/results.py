"""The result of an estimate, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

from dercast.core.display import Plottable
from dercast.core.errors import DercastError
from dercast.core.types import FloatArray
from dercast.error_models.base import PAPER_FEATURES, Region

__all__ = [
    "CAUSES",
    "FORMAT",
    "PAPER_FEATURES",
    "Advice",
    "Estimate",
    "Fault",
    "Region",
    "RoutingDecision",
    "Status",
    "TurnWithRisk",
]

FORMAT = 1
CAUSES = (
    "noise",
    "reverberation",
    "clipping",
    "narrowband",
    "low-level",
    "overlap",
    "similar-voices",
    "muted",
    "dropouts",
    "echo",
)

Status = Literal["ok", "no-speech", "no-hypothesis", "error"]


class TurnWithRisk(NamedTuple):
    """A turn of the hypothesis. `risk` is the probability that its speaker is incorrect."""

    start: float
    end: float
    speaker: str
    risk: float | None
    text: str | None = None
    suggested_speaker: str | None = None
    """Another label of the hypothesis or a new one; None if no change is suggested."""
    suggestion_probability: float | None = None
    """The probability that `suggested_speaker` is correct."""


class Fault(NamedTuple):
    """An error of a whole label, of a part of a turn, or of all times.

    Attributes:
        kind: `same_speaker` if `speaker` is the same person as `suggested_speaker`, `mixed_speakers` if it
            contains a second person, `speaker_change` if a part of one turn is another's, or `offset`.
        probability: That the affected speech belongs to `suggested_speaker`, averaged over its time.
        turn_index, start, end: For `speaker_change`, the turn and its part.
    """

    kind: str
    message: str
    probability: float | None = None
    speaker: str | None = None
    suggested_speaker: str | None = None
    turn_index: int | None = None
    start: float | None = None
    end: float | None = None


class Advice(NamedTuple):
    """An audio quality issue: one of `CAUSES`, a recommendation, and the measurement that shows it."""

    cause: str
    message: str
    measurement: str
    value: float
    channel: int | None = None
    """The one channel that has the issue, counted from 1. `None` for mono audio or for every channel."""


class RoutingDecision(NamedTuple):
    """Whether a costlier diarizer should be run on the recording, and why."""

    escalate: bool
    reason: str


@dataclass(frozen=True)
class Estimate(Plottable):
    """The estimated error of one hypothesis on one recording. Rates are fractions and times are seconds.

    A prediction is `None` if `status` is not `ok`, or if the model does not provide it.
    """

    id: str
    hypothesis: str | None
    status: Status
    duration: float | None = None
    total: float | None = None
    """The estimated reference speaker time, which is the denominator of the rates."""
    der: float | None = None
    interval: tuple[float, float] | None = None
    """The 90% prediction interval of `der`."""
    miss: float | None = None
    false_alarm: float | None = None
    confusion: float | None = None
    regions: tuple[Region, ...] | None = None
    turns: tuple[TurnWithRisk, ...] | None = None
    advice: tuple[Advice, ...] | None = None
    features: Mapping[str, float | None] = field(default_factory=lambda: dict.fromkeys(PAPER_FEATURES))
    model: str | None = None
    protocol: Mapping[str, float | str] | None = None
    message: str | None = None
    """The reason that there is no estimate."""
    notes: tuple[str, ...] = ()
    """Every warning about the audio, the hypothesis and this estimate."""
    rank: int | None = None
    """1 for the best of several hypotheses for this recording."""
    audio: str | None = None
    """The audio file's path."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """A manifest's other columns."""
    code: str | None = field(default=None, kw_only=True)
    """A stable identifier of the failure, if `status` is `error`."""
    offset: float | None = field(default=None, kw_only=True)
    """The seconds to add to the hypothesis's times to align it with the audio, if it is misaligned."""
    faults: tuple[Fault, ...] | None = field(default=None, kw_only=True)
    decision: RoutingDecision | None = field(default=None, kw_only=True)
    """Present if a routing rule was specified and `status` is not `error`."""
    frame_errors: FloatArray | None = field(default=None, kw_only=True, compare=False)
    """(frame_count, 2) expected errors and reference speakers for each 0.1 s. It is not in the JSON."""

    @classmethod
    def from_error(cls, id: str, hypothesis: str | None, error: DercastError) -> Self:
        return cls(id, hypothesis, "error", message=error.cli_message, code=error.code)

    def to_dict(self) -> dict[str, Any]:
        values: dict[str, Any] = {"format": FORMAT}
        values |= {item.name: getattr(self, item.name) for item in fields(self)}
        del values["frame_errors"]
        for name in _ROW_TYPES:
            if (rows := getattr(self, name)) is not None:
                values[name] = [row._asdict() for row in rows]
        if decision := values.pop("decision"):
            values["decision"] = decision._asdict()
        for turn in values["turns"] or ():
            if turn["text"] is None:
                del turn["text"]
        return values

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Invert `to_dict`. Unknown keys are ignored, and absent ones take their defaults."""
        values = {item.name: data[item.name] for item in fields(cls) if data.get(item.name) is not None}
        for name in values.keys() & _ROW_TYPES.keys():
            values[name] = tuple(_ROW_TYPES[name](**row) for row in values[name])
        for name in values.keys() & {"interval", "notes"}:
            values[name] = tuple(values[name])
        if "decision" in values:
            values["decision"] = RoutingDecision(**values["decision"])
        values.setdefault("hypothesis", None)
        return cls(**values)

    def get_turns(self) -> tuple[TurnWithRisk, ...]:
        """Return the hypothesis's turns that this result has, even if the model predicts no risks."""
        rows = getattr(self, "unrated_turns", None) or ()
        return self.turns or tuple(TurnWithRisk(start, end, speaker, None) for start, end, speaker in rows)

    def _get_summary(self) -> dict[str, Any]:
        names = "id", "hypothesis", "status", "der", "interval", "message"
        return {name: getattr(self, name) for name in names}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [turn._asdict() for turn in self.get_turns()]

    def _get_table_columns(self) -> tuple[str, ...]:
        return TurnWithRisk._fields


_ROW_TYPES: dict[str, Any] = {"regions": Region, "turns": TurnWithRisk, "advice": Advice, "faults": Fault}
