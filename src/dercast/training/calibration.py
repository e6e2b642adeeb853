"""Fitting the frame model's prediction intervals and its out-of-distribution (OOD) threshold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.error_models.calibration import (
    COVERAGE,
    PREDICTION_FEATURE_COUNT,
    AggregatePrediction,
    IntervalModel,
    select_ood_features,
    standardize_recording_features,
)
from dercast.error_models.mlp import Ensemble
from dercast.evaluation.metrics import Accuracy
from dercast.features.frame_index import FRAME_SECONDS
from dercast.training.examples import FrameExample
from dercast.training.frame import NO_FOLD
from dercast.training.optimizer import OptimizerConfig, fit_mlp
from dercast.training.sampling import SamplingPlan

OOD_FRACTION = 0.005
"""The fraction of held-out recordings that the OOD threshold rejects."""

# Below `COVERAGE`, because a fold has one network and lacks a corpus, so it errs more than the ensemble.
_FOLD_COVERAGE = 0.86
_TYPICAL_LOG_DISTANCE = -2.5
_PERFECT_DER_TARGET = -0.02  # Below 0, so that a lower bound that should be 0 reaches it.


@dataclass(frozen=True)
class CalibrationSet:
    """Estimates and true values, with a row for each example and a column for each head."""

    components: FloatArray
    """(count, head_count, 3) the estimated miss, false alarm and confusion."""
    true_der: FloatArray
    """Capped at 1; NaN where the head's protocol scores no speech."""
    scale_features: FloatArray
    """(count, head_count, scale_feature_count)"""
    groups: np.ndarray

    @classmethod
    def from_examples(cls, pairs: Iterable[tuple[FrameExample, Ensemble]]) -> Self:
        """Predict each example with its ensemble, from the sampled rows."""
        columns = []
        for example, ensemble in pairs:
            rows = ensemble.predict_rows(example.feature_names, example.features, example.has_speaker)
            features = standardize_recording_features(ensemble, example.feature_names, example.features[:4])
            _, components, scale_features = zip(
                *(
                    AggregatePrediction.from_rows(head, example.stride * FRAME_SECONDS, features)
                    for head in rows.swapaxes(0, 1)
                ),
                strict=True,
            )
            columns.append(
                (components, np.minimum(example.true_rates.sum(axis=1), 1), scale_features, example.group)
            )
        return cls(*map(np.array, zip(*columns, strict=True)))

    def select_rows(self, mask: BoolArray) -> Self:
        return type(self)(*(values[mask] for values in vars(self).values()))

    @property
    def estimated_der(self) -> FloatArray:
        return np.asarray(self.components.sum(axis=2))

    @property
    def residuals(self) -> FloatArray:
        return np.asarray(self.true_der - self.estimated_der.clip(0, 1))

    def compute_accuracy(self, interval: IntervalModel | None = None) -> Accuracy:
        """Evaluate the first head. With `interval`, the result includes its coverage."""
        pairs = zip(self.estimated_der[:, 0].tolist(), self.scale_features[:, 0], strict=True)
        bounds = np.array([interval.predict_interval(*pair) for pair in pairs]) if interval else None
        return Accuracy.from_estimates(
            self.estimated_der[:, 0], self.true_der[:, 0], self.groups.tolist(), bounds
        )

    def conformalize(
        self,
        interval: IntervalModel,
        head: int,
        weights: FloatArray,
        distances: FloatArray | None = None,
        coverage: float = COVERAGE,
    ) -> IntervalModel:
        """If `interval` was fitted to these rows, pass their (count, 2) out-of-fold `distances`."""
        if distances is None:
            distances = interval.predict_distances(self.scale_features[:, head])
        rows = ~np.isnan(self.true_der[:, head]) & (weights > 0)
        group_count = len(set(self.groups[rows]))
        return interval.conformalize(
            self.residuals[rows, head], distances[rows], group_count, weights[rows], coverage
        )


def fit_intervals(
    predictions: CalibrationSet, head: int, plan: SamplingPlan
) -> dict[int | None, IntervalModel]:
    """Fit one head's interval without each fold of `plan`, and under None with all.

    An interval is too narrow for a corpus that it was not fitted to, so the conformal quantile comes from
    out-of-fold distances.
    """
    folds, features = np.unique(plan.fold_indices).tolist(), predictions.scale_features[:, head]
    weights = {fold: plan.weights * (plan.fold_indices != fold) for fold in (None, *folds)}
    intervals = {
        fold: fit_interval(predictions, head, fold_weights) for fold, fold_weights in weights.items()
    }
    distances = np.empty((len(features), 2))
    for fold in folds:
        distances[plan.fold_indices == fold] = intervals[fold].predict_distances(
            features[plan.fold_indices == fold]
        )
    return {
        fold: predictions.conformalize(
            interval, head, weights[fold] * plan.is_typical, distances, _FOLD_COVERAGE
        )
        for fold, interval in intervals.items()
    }


def fit_interval(predictions: CalibrationSet, head: int, weights: FloatArray) -> IntervalModel:
    """Fit the distances to the residual's lower and upper quantiles, by the pinball loss."""
    rows = ~np.isnan(predictions.true_der[:, head])
    residuals = (predictions.residuals + _PERFECT_DER_TARGET * (predictions.true_der == 0))[rows, head]
    signed_residuals, features = (
        np.column_stack([-residuals, residuals]),
        predictions.scale_features[rows, head],
    )

    def compute_row_gradients(logits: FloatArray, batch: IntArray) -> FloatArray:
        distances = np.exp(logits + _TYPICAL_LOG_DISTANCE)
        return np.asarray(distances * ((1 - COVERAGE) / 2 - (signed_residuals[batch] > distances)))

    # Recording-level features get strong noise, so that they cannot identify a recording or a corpus.
    noise_scales = np.where(np.arange(features.shape[1]) < PREDICTION_FEATURE_COUNT, 0.15, 2.5)
    config = OptimizerConfig(5e-3, 700, weight_decay=0.5)
    mlp = fit_mlp(features, weights[rows], compute_row_gradients, (16, 2), noise_scales, config)
    (input_weights, input_biases), (output_weights, output_biases) = mlp.layers
    input_weights = input_weights / mlp.feature_scale[:, None]
    input_layer = input_weights, input_biases - mlp.feature_mean @ input_weights
    return IntervalModel([input_layer, (output_weights, output_biases + _TYPICAL_LOG_DISTANCE)])


def build_feature_bank(ensemble: Ensemble, examples: Sequence[FrameExample]) -> FloatArray:
    """Return the (recording_count, OOD feature count) standardized features of the examples' recordings."""
    recordings = {(example.dataset, example.id): example for example in examples}.values()
    return np.array(
        [
            select_ood_features(
                standardize_recording_features(ensemble, example.feature_names, example.features[:4])
            )
            for example in recordings
        ]
    )


def fit_ood_threshold(banks: Mapping[int, FloatArray]) -> FloatArray:
    """Return a high quantile of each held-out recording's distance to the other folds' `banks`."""
    distances = []
    for fold in banks.keys() - {NO_FOLD}:
        others = np.vstack([bank for other, bank in banks.items() if other != fold])
        distances += [np.linalg.norm(others - features, axis=1).min() for features in banks[fold]]
    return np.asarray(np.quantile(distances, 1 - OOD_FRACTION, method="higher"))
