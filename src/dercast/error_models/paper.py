"""The paper's model: support vector regression on four features, with a regressor for each target system."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.intervals import compute_total_duration
from dercast.core.types import FloatArray
from dercast.diarization import DiarizationPipeline
from dercast.error_models.base import PAPER_FEATURES, Prediction
from dercast.error_models.serialization import ModelFile, get_array, get_setting, validate_features
from dercast.features.inputs import EstimationInput
from dercast.features.paper import extract_paper_features
from dercast.features.speech_activity import compute_speech_duration

GENERAL_REGRESSOR = "general"
"""For any hypothesis, on GE2E embeddings. Every other regressor uses its target system's embeddings."""
USER_EMBEDDINGS_REGRESSOR = "user_embeddings"
"""For an external system whose embeddings the user supplies."""


@dataclass(frozen=True)
class Svr:
    """A fitted support vector regressor with a Gaussian kernel."""

    fill_values: FloatArray
    """The substitute for each undefined feature: its worst value in training."""
    feature_mean: FloatArray
    feature_scale: FloatArray
    support_vectors: FloatArray
    dual_coefficients: FloatArray
    gamma: FloatArray
    intercept: FloatArray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray], name: str) -> Self:
        """Invert `to_arrays`, or raise `InvalidModelError`."""

        def get_field(field: str, *shape: int | None, positive: bool = False) -> FloatArray:
            return get_array(arrays, f"{name}.{field}", shape, positive=positive).astype(np.float64)

        feature_count = len(PAPER_FEATURES)
        support_vectors = get_field("support_vectors", None, feature_count)
        return cls(
            get_field("fill_values", feature_count),
            get_field("feature_mean", feature_count),
            get_field("feature_scale", feature_count, positive=True),
            support_vectors,
            get_field("dual_coefficients", len(support_vectors)),
            get_field("gamma", positive=True),
            get_field("intercept"),
        )

    def to_arrays(self, name: str) -> dict[str, FloatArray]:
        return {f"{name}.{field}": array for field, array in vars(self).items()}

    def predict(self, features: FloatArray) -> FloatArray:
        """Return a DER in [0, 1] for each row of (count, feature_count) `features`. NaN means undefined."""
        rows = (
            np.where(np.isnan(features), self.fill_values, features) - self.feature_mean
        ) / self.feature_scale
        kernels = (np.exp(-self.gamma * np.square(self.support_vectors - row).sum(axis=1)) for row in rows)
        return np.array([kernel @ self.dual_coefficients + self.intercept for kernel in kernels]).clip(0, 1)


class PaperModel:
    requires_audio: ClassVar[bool] = True
    predicts_components: ClassVar[bool] = False

    def __init__(self, file: ModelFile) -> None:
        validate_features(file, list(PAPER_FEATURES), "ge2e")
        self.file = file
        regressors = get_setting(file.settings, "regressors", Mapping)
        self._encoders = {
            name: get_setting(settings, "encoder", str) for name, settings in regressors.items()
        }
        self._regressors = {
            name: Svr.from_arrays(file.arrays, name) for name in {GENERAL_REGRESSOR, *regressors}
        }

    def predict(self, inputs: EstimationInput) -> Prediction:
        name = self._select_regressor(inputs)
        if name == GENERAL_REGRESSOR:
            inputs = replace(inputs, embeddings=None)
        window_count = None if inputs.full_dnsmos else get_dnsmos_window_count(inputs)
        features = extract_paper_features(inputs, dnsmos_windows=window_count)
        total = sum(compute_speech_duration(inputs.analysis, inputs.scored_intervals))
        der = float(self._regressors[name].predict(np.array([list(features.values())], np.float64))[0])
        notes = []
        if (missing := compute_missing_fraction(inputs)) > der:
            notes.append(f"the hypothesis lacks {missing:.0%} of the detected speech, which is the estimate")
        elif undefined := [feature for feature, value in features.items() if value is None]:
            notes.append(
                f"{' and '.join(undefined)} undefined: the paper's model uses the worst value in "
                "training. It cannot distinguish one speaker from merged speakers, so it may be far too low"
            )
        system = inputs.system
        if system and name != GENERAL_REGRESSOR and system != DiarizationPipeline(name, system.embedder):
            notes.append(f"the paper's model was trained on {name} with its default settings")
        return Prediction(total, max(der, missing), features=features, notes=tuple(notes))

    def _select_regressor(self, inputs: EstimationInput) -> str:
        name = get_regressor_name(inputs)
        is_external = name == USER_EMBEDDINGS_REGRESSOR
        if inputs.embeddings is None or (not is_external and name not in self._encoders):
            return GENERAL_REGRESSOR
        encoder, expected_encoder = inputs.embeddings.encoder, self._encoders.get(name)
        if encoder != expected_encoder:
            training = (
                f"was trained on {expected_encoder}'s" if expected_encoder else "was not trained on user"
            )
            remedy = "omit `embeddings`" if is_external else "pass the system's RTTM as `hypothesis`"
            raise DercastError(
                f"{self.file.name}: this model {training} embeddings, and these are {encoder}'s; {remedy}, "
                "or fit a model to them with `dercast train --kind paper`",
                code="incompatible_embeddings",
                parameter="embeddings",
                value=encoder,
            )
        return name


def get_regressor_name(inputs: EstimationInput) -> str:
    """Return the regressor that matches the source of the input's embeddings."""
    if inputs.embeddings is None:
        return GENERAL_REGRESSOR
    # A built-in diarizer always labels its embeddings.
    if inputs.system and inputs.embeddings.labels is not None:
        return inputs.system.name
    return USER_EMBEDDINGS_REGRESSOR


def get_dnsmos_window_count(inputs: EstimationInput) -> int:
    """Return one window for every 20 s of hypothesis speech, from 3 to 48."""
    return min(max(round(sum(map(compute_total_duration, inputs.speech)) / 20), 3), 48)


def compute_missing_fraction(inputs: EstimationInput) -> float:
    """Return the fraction of detected speaker time that the hypothesis lacks if above 0.5, otherwise 0.

    It is a lower bound on the estimate: none of the four features responds to missed speech.
    """
    detected_seconds = sum(compute_speech_duration(inputs.analysis, inputs.scored_intervals))
    hypothesis_seconds = sum(map(compute_total_duration, inputs.speech))
    missing = 1 - hypothesis_seconds / detected_seconds if detected_seconds else float(not inputs.speech)
    return missing if missing > 0.5 else 0.0
