"""The interface of every error model. Importing it loads no inference library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

if TYPE_CHECKING:
    from dercast.core.types import FloatArray
    from dercast.error_models.serialization import ModelFile
    from dercast.features.inputs import EstimationInput

COMPONENTS = ("miss", "false_alarm", "confusion")
PAPER_FEATURES = ("vad_difference_rate", "dnsmos", "davies_bouldin", "silhouette")


type ProtocolFields = Mapping[str, float | str]
"""A scoring protocol: `collar` in seconds, and `overlap` (`scored` or `skipped`)."""


def build_protocol_fields(collar: float, skip_overlap: bool) -> ProtocolFields:
    return {"collar": float(collar), "overlap": "skipped" if skip_overlap else "scored"}


class Suggestion(NamedTuple):
    """The label that a turn should have, which may be new, and the probability that it is correct."""

    speaker: str
    probability: float


class SpeakerChange(NamedTuple):
    """A part of an input turn, the other label that it should have, and the probability of that."""

    turn_index: int
    start: float
    end: float
    speaker: str
    probability: float


class Region(NamedTuple):
    """An interval that is probably incorrect. `kind` is one of `COMPONENTS`; `risk` is a probability."""

    start: float
    end: float
    kind: str
    risk: float


@dataclass(frozen=True)
class Prediction:
    """Rates are fractions of `total`. A field is `None` if the model does not predict it."""

    total: float
    """The estimated reference speaker time, in seconds."""
    der: float
    components: tuple[float, float, float] | None = None
    """The rates of `COMPONENTS`, which sum to `der`."""
    interval: tuple[float, float] | None = None
    """The 90% prediction interval of `der`."""
    regions: tuple[Region, ...] | None = None
    turn_risks: tuple[float | None, ...] | None = None
    """For each input turn, the probability that its speaker is incorrect."""
    suggestions: tuple[Suggestion | None, ...] | None = None
    """For each input turn; None where no change is suggested."""
    speaker_changes: tuple[SpeakerChange, ...] = ()
    features: Mapping[str, float | None] = field(default_factory=dict)
    """The values of `PAPER_FEATURES`, if the model computed them."""
    notes: tuple[str, ...] = ()
    frame_errors: FloatArray | None = field(default=None, compare=False)
    """(frame_count, 2) expected errors and reference speakers, with no collar and overlap scored."""


class ErrorModel(Protocol):
    """Its constructor takes a `ModelFile`, and raises `InvalidModelError` if that is inconsistent."""

    requires_audio: ClassVar[bool]
    predicts_components: ClassVar[bool]
    file: ModelFile

    def predict(self, inputs: EstimationInput) -> Prediction:
        """The scored time must contain speech: detected if `requires_audio`, otherwise hypothesized."""
