"""The frame model's conformal prediction intervals and out-of-distribution (OOD) detection."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dercast.core.mlp import Layers, compute_activations
from dercast.core.types import FloatArray
from dercast.error_models.localization import TURN_FEATURE_COUNT
from dercast.error_models.mlp import Ensemble, compute_error_rates, compute_expected_errors
from dercast.error_models.serialization import InvalidModelError, get_array, get_layers, serialize_layers
from dercast.features.frames import RECORDING_PREFIX

COVERAGE = 0.9
OOD_FEATURES = [
    RECORDING_PREFIX + name
    for name in (
        "speech",
        "pause_level",
        "level_floor",
        "level_std",
        "silero_in_speech",
        "silero_only",
        "speech_logit",
        "pause_logit",
        "overlap_logit",
        "entropy",
        "local_duration",
    )
]
"""Recording-level features that do not depend on the hypothesis."""

PREDICTION_FEATURE_COUNT = 10  # The scale features that precede the recording-level ones.
_RECORDING_FEATURE_SCALE = 0.06


class AggregatePrediction(NamedTuple):
    """The row predictions of one hypothesis, summed."""

    total: float
    """The reference speaker time, in seconds."""
    components: FloatArray
    """The rates of miss, false alarm and confusion."""
    scale_features: FloatArray
    """The input of `IntervalModel`. The first is the constant 1."""

    @classmethod
    def from_rows(
        cls, probabilities: FloatArray, seconds_per_row: float, recording_features: dict[str, float]
    ) -> Self:
        """`probabilities` is (row_count, OUTPUT_COUNT); `recording_features` are standardized."""
        frame_count, components = compute_error_rates(probabilities)
        capped, total = components / np.maximum(components.sum(), 1), frame_count * seconds_per_row
        errors = np.minimum(compute_expected_errors(probabilities), 1)
        # Bernoulli variances: many rows near 0.5 make a component less certain than a few near 1.
        variances = np.minimum((errors * (1 - errors)).sum(axis=0) / frame_count, 1)
        roots = np.sqrt([capped.sum(), *capped, *variances, 1 / np.clip(total, 3, 300)])
        scaled = _RECORDING_FEATURE_SCALE * np.array([*recording_features.values()])
        return cls(total, components, np.r_[1, capped.sum(), roots, scaled])


def standardize_recording_features(
    ensemble: Ensemble, names: list[str], values: FloatArray
) -> dict[str, float]:
    """Return the recording-level z-scores, from (row_count, len(names)) rows of every augmentation."""
    means = values.mean(axis=0, keepdims=True, dtype=np.float64)
    scores = zip(ensemble.features, ensemble.standardize_features(names, means)[0].tolist(), strict=True)
    return {name: score for name, score in scores if name.startswith(RECORDING_PREFIX)}


def select_ood_features(recording_features: dict[str, float]) -> FloatArray:
    return np.array([recording_features[name] for name in OOD_FEATURES])


@dataclass(frozen=True)
class IntervalModel:
    """Conformalized quantile regression of the residual, for one scoring protocol."""

    layers: Layers
    """From `scale_features` to the logs of the distances from the estimate down and up to the bounds."""
    conformal_quantile: float = 1.0
    """The factor on both distances."""

    def conformalize(
        self,
        residuals: FloatArray,
        distances: FloatArray,
        group_count: int,
        weights: FloatArray | None = None,
        coverage: float = COVERAGE,
    ) -> Self:
        """Return a copy whose `conformal_quantile` gives `coverage`, by split conformal prediction.

        Args:
            residuals: (count,) true minus estimated DER on held-out hypotheses, both capped at 1.
            distances: (count, 2) their `predict_distances`, by a model that was not fitted to them.
            group_count: The number of independent groups among them. Residuals are correlated within a
                group, so this is the sample size of the finite-sample correction.
            weights: (count,) how common each is among the hypotheses that the model will meet.
        """
        below, above = distances.T
        level = min(coverage * (group_count + 1) / group_count, 1)
        scores = np.maximum(-residuals / below, residuals / above)
        quantile = np.quantile(scores, level, weights=weights, method="inverted_cdf")
        return replace(self, conformal_quantile=float(quantile))

    def predict_distances(self, scale_features: FloatArray) -> FloatArray:
        """Return (..., 2) before `conformal_quantile` is applied."""
        return np.exp(compute_activations(self.layers, scale_features)[-1])

    def predict_interval(self, der: float, scale_features: FloatArray) -> tuple[float, float]:
        """The interval is calibrated on DER capped at 1, and is scaled up with a larger `der`."""
        below, above = (self.conformal_quantile * self.predict_distances(scale_features)).tolist()
        capped, scale = min(der, 1), max(der, 1)
        return max(capped - below, 0) * scale**0.5, (capped + above) * scale


@dataclass(frozen=True)
class Calibration:
    intervals: tuple[IntervalModel, ...]
    """One for each head of the ensemble."""
    training_feature_bank: FloatArray
    """(recording_count, len(OOD_FEATURES)) z-scores of the training recordings."""
    ood_threshold: FloatArray
    """The distance from `training_feature_bank` above which audio is out of distribution."""
    region_threshold: FloatArray
    """The risk above which a frame belongs to a region."""
    turn_weights: FloatArray
    """Logistic regression weights from turn features to a turn's risk."""

    @classmethod
    def from_arrays(cls, features: list[str], arrays: Mapping[str, FloatArray], head_count: int) -> Self:
        """Invert `to_arrays` for a model with those `features`, or raise `InvalidModelError`."""
        if missing := set(OOD_FEATURES) - set(features):
            raise InvalidModelError(f"feature {min(missing)!r} is missing")
        input_size = PREDICTION_FEATURE_COUNT + sum(name.startswith(RECORDING_PREFIX) for name in features)
        intervals = tuple(
            IntervalModel(
                get_layers(arrays, f"interval{head}.", input_size, 2),
                float(get_array(arrays, f"interval{head}.conformal_quantile", ())),
            )
            for head in range(head_count)
        )
        shapes: dict[str, tuple[int | None, ...]] = {
            "training_feature_bank": (None, len(OOD_FEATURES)),
            "ood_threshold": (),
            "region_threshold": (),
            "turn_weights": (TURN_FEATURE_COUNT,),
        }
        values = {name: get_array(arrays, name, shape).astype(np.float64) for name, shape in shapes.items()}
        if not len(values["training_feature_bank"]):
            raise InvalidModelError("array 'training_feature_bank' has no rows")
        return cls(intervals, **values)

    def to_arrays(self) -> dict[str, FloatArray]:
        arrays = {name: array for name, array in vars(self).items() if name != "intervals"}
        for head, interval in enumerate(self.intervals):
            arrays |= serialize_layers(f"interval{head}.", interval.layers)
            arrays[f"interval{head}.conformal_quantile"] = np.asarray(interval.conformal_quantile)
        return arrays

    def compute_ood_distance(self, ood_features: FloatArray) -> float:
        """Return the Euclidean distance to the nearest training recording."""
        return float(np.linalg.norm(self.training_feature_bank - ood_features, axis=1).min())
