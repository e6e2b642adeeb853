"""The model for a hypothesis without audio: a kernel ridge regression on turn statistics.

Its target is the square root of DER, which stabilizes the variance of the residuals.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from dercast.core.intervals import Segments, as_segments, compute_total_duration
from dercast.core.turns import Turns
from dercast.core.types import FloatArray
from dercast.error_models.base import Prediction
from dercast.error_models.serialization import (
    InvalidModelError,
    ModelFile,
    get_array,
    get_setting,
    validate_features,
)
from dercast.features.inputs import EstimationInput
from dercast.features.turn_statistics import compute_turn_statistics, extract_scored_speech, is_on_frame_grid

type InputDomain = Literal["pyannote", "other", "transcript", "unusual"]
"""A hypothesis's relation to the training data, which sets the width of its interval."""

KERNEL_DECAY = 0.7
# The training hypotheses have 589 frames in 10 s. Later releases of pyannote.audio use another frame step.
_TRAINING_FRAME_SECONDS = 10 / 589
_MIN_SQRT_RATE = 0.03
_TARGET_COUNT = 5

_TRAINING_NOTE = "the turns-only model was trained mainly on pyannote 3.1's hypotheses"
_NOTES: dict[InputDomain, str] = {
    "pyannote": _TRAINING_NOTE,
    "other": f"{_TRAINING_NOTE}, and often underestimates other systems: use the interval, or pass the audio",
    "transcript": f"{_TRAINING_NOTE}; this one has no overlap and almost no pauses, like a transcript, "
    "so its turns are uninformative: pass the audio",
    "unusual": f"{_TRAINING_NOTE}, and this one is out of distribution: pass the audio",
}


class TurnStatistics(NamedTuple):
    """The model's input for one hypothesis."""

    features: dict[str, float]
    speaker_seconds: float
    on_training_grid: bool

    @classmethod
    def from_turns(cls, turns: Turns, uem: Segments | None = None) -> Self | None:
        """Return `None` if `turns` have no speech in the scored time."""
        if not (speech := extract_scored_speech(turns, uem)):
            return None
        seconds = sum(map(compute_total_duration, speech))
        return cls(compute_turn_statistics(speech), seconds, is_on_frame_grid(turns, _TRAINING_FRAME_SECONDS))


class RegressionOutput(NamedTuple):
    sqrt_der: float
    sqrt_components: FloatArray
    residual_scale: float
    """The expected absolute residual of `sqrt_der`."""
    ood_distance: float
    """The distance to the nearest training hypothesis."""


@dataclass(frozen=True)
class KernelRegression:
    log_knee: FloatArray
    """(feature_count,) the value at which each feature's transform changes from linear to logarithmic."""
    feature_scale: FloatArray
    support_vectors: FloatArray
    """(support_count, feature_count)"""
    dual_coefficients: FloatArray
    """(support_count, 5) for DER, miss, false alarm, confusion and the residual scale."""
    intercepts: FloatArray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray], feature_count: int) -> Self:
        support_vectors = get_array(arrays, "support_vectors", (None, feature_count))
        if not len(support_vectors):
            raise InvalidModelError("array 'support_vectors' has no rows")
        values = (
            get_array(arrays, "log_knee", (feature_count,), positive=True),
            get_array(arrays, "feature_scale", (feature_count,), positive=True),
            support_vectors,
            get_array(arrays, "dual_coefficients", (len(support_vectors), _TARGET_COUNT)),
            get_array(arrays, "intercepts", (_TARGET_COUNT,)),
        )
        return cls(*(array.astype(np.float64) for array in values))

    def predict(self, features: Mapping[str, float]) -> RegressionOutput:
        point = np.log1p(np.array(list(features.values())) / self.log_knee) / self.feature_scale
        distances = np.abs(self.support_vectors - point).mean(axis=1)
        targets = np.exp(-KERNEL_DECAY * distances) @ self.dual_coefficients + self.intercepts
        targets = targets.clip(_MIN_SQRT_RATE, 1)
        return RegressionOutput(float(targets[0]), targets[1:4], float(targets[4]), float(distances.min()))


class TurnsModel:
    requires_audio: ClassVar[bool] = False
    predicts_components: ClassVar[bool] = True

    def __init__(self, file: ModelFile) -> None:
        validate_features(file, list(compute_turn_statistics([as_segments([0, 1])])), None)
        self.file = file
        self.regression = KernelRegression.from_arrays(file.arrays, len(file.features))
        margins = get_setting(file.settings, "interval_margins", Mapping)
        self._margins = {domain: _get_margins(margins, domain) for domain in _NOTES}
        self._ood_threshold = get_setting(file.settings, "ood_threshold", int | float)

    def predict(self, inputs: EstimationInput) -> Prediction:
        statistics = TurnStatistics.from_turns(inputs.turns, inputs.uem)
        assert statistics, "the hypothesis has no speech in the scored time"
        return self.predict_from_statistics(statistics)

    def predict_from_statistics(self, statistics: TurnStatistics) -> Prediction:
        output = self.regression.predict(statistics.features)
        der, components = output.sqrt_der**2, output.sqrt_components**2
        miss, false_alarm, confusion = (der * components / components.sum()).tolist()
        domain = self.classify_domain(statistics, output)
        lower, upper = (
            max(output.sqrt_der + margin * output.residual_scale, 0.0) ** 2
            for margin in self._margins["pyannote"]
        )
        if domain != "pyannote":
            relative_below, absolute_above = self._margins[domain]
            lower, upper = min(lower, der * max(1 + relative_below, 0.0)), max(upper, der + absolute_above)
        return Prediction(
            # Hypothesis time is reference time, minus missed time, plus false alarm time.
            total=statistics.speaker_seconds / (1 - miss + false_alarm),
            der=miss + false_alarm + confusion,
            components=(miss, false_alarm, confusion),
            interval=(lower, upper),
            notes=(_NOTES[domain],),
        )

    def classify_domain(self, statistics: TurnStatistics, output: RegressionOutput) -> InputDomain:
        if _is_transcript(statistics):
            return "transcript"
        if output.ood_distance > self._ood_threshold:
            return "unusual"
        return "pyannote" if statistics.on_training_grid else "other"


def _is_transcript(statistics: TurnStatistics) -> bool:
    """A transcript bridges pauses, so an unknown amount of its speech is false alarm."""
    features = statistics.features
    if features["overlap_fraction"] > 0.002 or features["silent_pause_rate"] > 0.5:
        return False
    # pyannote itself finds neither overlap nor pauses in some short, fluent recordings.
    return not statistics.on_training_grid or features["speech_seconds"] > 120


def _get_margins(margins: Mapping[str, object], domain: str) -> tuple[float, float]:
    match get_setting(margins, domain, list | tuple):
        case [int() | float() as lower, int() | float() as upper] if lower <= 0 <= upper:
            return lower, upper
        case value:
            raise InvalidModelError(
                f"the margins of {domain!r} are {value!r:.40}, expected lower <= 0 <= upper"
            )
