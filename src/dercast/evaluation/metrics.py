"""Accuracy of estimated against true DER. Both are capped at 1, so that no single recording dominates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from dercast.core.types import BoolArray, FloatArray
from dercast.utils import bootstrap


class MetricEstimate(NamedTuple):
    """A metric and its 95% confidence interval; None where undefined."""

    value: float | None
    interval: tuple[float, float] | None


def compute_pearson(first: FloatArray, second: FloatArray) -> float:
    """Return NaN for fewer than three values or a constant input."""
    if len(first) < 3 or not (np.ptp(first) and np.ptp(second)):
        return math.nan
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / math.sqrt((first @ first) * (second @ second)))


def _compute_spearman(first: FloatArray, second: FloatArray) -> float:
    return compute_pearson(*stats.rankdata([first, second], axis=1))


def _compute_mae(estimated_der: FloatArray, true_der: FloatArray) -> float:
    return float(np.abs(estimated_der - true_der).mean())


def _compute_rmse(estimated_der: FloatArray, true_der: FloatArray) -> float:
    return math.sqrt(np.square(estimated_der - true_der).mean())


def _compute_bias(estimated_der: FloatArray, true_der: FloatArray) -> float:
    return float((estimated_der - true_der).mean())


def compute_coverage(is_covered: BoolArray, groups: Sequence[str]) -> MetricEstimate:
    """Return the fraction of true values in `is_covered`, with a Clopper-Pearson interval.

    Rows of one group are not independent, so the number of trials is Kish's effective number of groups.
    """
    group_sizes = np.unique(groups, return_counts=True)[1]
    trials = float(group_sizes.sum() ** 2 / np.square(group_sizes).sum())
    coverage, tail = float(is_covered.mean()), (1 - bootstrap.CONFIDENCE_LEVEL) / 2
    successes, failures = coverage * trials, (1 - coverage) * trials
    low = float(stats.beta.ppf(tail, successes, failures + 1)) if successes else 0.0
    high = float(stats.beta.ppf(1 - tail, successes + 1, failures)) if failures else 1.0
    return MetricEstimate(coverage, (low, high))


@dataclass(frozen=True)
class Accuracy:
    """The field names are the JSON keys. Intervals are bootstrapped over groups, except for `coverage`."""

    outputs: int
    """The number of hypotheses."""
    groups: int
    pearson: MetricEstimate
    spearman: MetricEstimate
    mae: MetricEstimate
    rmse: MetricEstimate
    bias: MetricEstimate
    """The mean of estimated minus true DER."""
    baseline_mae: MetricEstimate
    baseline_rmse: MetricEstimate
    """The baseline predicts the mean true DER of these same hypotheses."""
    coverage: MetricEstimate | None = None
    """The fraction of prediction intervals that contain the true DER, if the model has intervals."""

    @classmethod
    def from_estimates(
        cls,
        estimated_der: FloatArray,
        true_der: FloatArray,
        groups: Sequence[str],
        intervals: FloatArray | None = None,
    ) -> Self:
        """Each argument has a row for each hypothesis; `intervals` is (hypothesis_count, 2)."""
        estimated_der, true_der = np.minimum(estimated_der, 1), np.minimum(true_der, 1)
        baseline_der = np.full(len(true_der), true_der.mean())

        def estimate_metric(
            metric: Callable[[FloatArray, FloatArray], float], predictions: FloatArray = estimated_der
        ) -> MetricEstimate:
            if math.isnan(value := metric(predictions, true_der)):
                return MetricEstimate(None, None)
            interval = bootstrap.compute_confidence_interval(
                lambda rows: metric(predictions[rows], true_der[rows]), groups
            )
            return MetricEstimate(value, interval)

        coverage = None
        if intervals is not None:
            is_covered = (np.minimum(intervals[:, 0], 1) <= true_der) & (true_der <= intervals[:, 1])
            coverage = compute_coverage(is_covered, groups)
        return cls(
            outputs=len(true_der),
            groups=len(set(groups)),
            pearson=estimate_metric(compute_pearson),
            spearman=estimate_metric(_compute_spearman),
            mae=estimate_metric(_compute_mae),
            rmse=estimate_metric(_compute_rmse),
            bias=estimate_metric(_compute_bias),
            baseline_mae=estimate_metric(_compute_mae, baseline_der),
            baseline_rmse=estimate_metric(_compute_rmse, baseline_der),
            coverage=coverage,
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            name: value._asdict() if isinstance(value, MetricEstimate) else value
            for name, value in vars(self).items()
        }
