"""A regression estimator of a corpus's error rate, and its 95% interval, from a probability sample.

The labeled recordings count exactly. The rate of the others is the sample's weighted rate, plus a slope times
the difference between their estimated rate and the sample's. A constant bias of the estimates cancels, and
the sampling design alone makes the result consistent, whatever the slope.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dercast.core.types import FloatArray, IntArray

MIN_LABELS = 5
_PRIOR_SLOPE = 1.0
_MAX_SLOPE = 1.5
_RIDGE_PENALTY = 0.04
"""A residual variance of 0.07^2 over a prior variance of the slope of 0.35^2."""
_PSEUDO_RESIDUAL = 0.1
"""The size of one residual added to the sample's, since a few labels often miss the rare large errors."""
_SKEW_ALLOWANCE = 1.0
"""The upper margin grows by this over sqrt(label count): the Cornish-Fisher term for a skewness of 1.4."""


class Labels(NamedTuple):
    """The labeled recordings. Each array has the shape (label_count,).

    Attributes:
        indices: Into the population's arrays.
        totals: The reference speaker seconds.
        errors: The true error seconds, or the difference between two hypotheses'.
    """

    indices: IntArray
    probabilities: FloatArray
    totals: FloatArray
    errors: FloatArray


class RateEstimate(NamedTuple):
    """`rate` is None without labeled speech. `interval` is None if `labels_needed` more are required."""

    rate: float | None
    interval: tuple[float, float] | None
    labels_needed: int


def compute_margins(variance: float, unit_variance: float, label_count: float) -> tuple[float, float]:
    """Return the distances from an estimate to its lower and upper 95% bounds.

    Args:
        variance: Of the estimate.
        unit_variance: What `variance` would be if every recording's residual rate had a variance of 1.
        label_count: The effective number of labels with an inclusion probability below 1.
    """
    standard_error = math.sqrt(variance + unit_variance * _PSEUDO_RESIDUAL**2 / label_count)
    margin = float(stdtrit(label_count - 1, 0.975)) * standard_error
    return margin, margin * (1 + _SKEW_ALLOWANCE / math.sqrt(label_count))


def estimate_rate(
    estimated_totals: FloatArray, estimated_rates: FloatArray, labels: Labels, *, is_difference: bool = False
) -> RateEstimate:
    """Estimate the population's error seconds over its speaker seconds.

    Args:
        estimated_totals: (recording_count,) positive estimates of the speaker seconds.
        estimated_rates: (recording_count,) estimates of the rate. Constant ones give the ratio estimator.
        labels: A sample of those recordings.
        is_difference: Whether the rate may be negative, and skewed in either direction.
    """
    unlabeled_totals = estimated_totals.copy()
    unlabeled_totals[labels.indices] = 0.0
    unlabeled_total = unlabeled_totals.sum()
    labeled_error, labeled_total = labels.errors.sum(), labels.totals.sum()
    if not unlabeled_total:
        rate = float(labeled_error / labeled_total) if labeled_total else None
        return RateEstimate(rate, None if rate is None else (rate, rate), 0)

    is_random = labels.probabilities < 1
    indices = labels.indices[is_random]
    probabilities, totals, errors = (column[is_random] for column in labels[1:])
    count, speech_count = len(indices), int(np.count_nonzero(totals))
    labels_needed = max(MIN_LABELS - len(labels.indices), 2 - speech_count, 0)
    labels_needed = min(labels_needed, len(estimated_totals) - len(labels.indices))
    if not speech_count:
        return RateEstimate(None, None, labels_needed)

    weights = 1 / probabilities - 1  # The number of unlabeled recordings that each label represents.
    sizes = estimated_totals[indices]
    offsets = estimated_rates[indices] - unlabeled_totals @ estimated_rates / unlabeled_total
    terms = weights * np.array(
        [sizes, sizes * offsets, totals, totals * offsets, totals * offsets**2, errors, errors * offsets]
    )
    sums = terms.sum(axis=1, keepdims=True)
    # Column 0 is the whole sample. Each other column leaves out one label, for the jackknife.
    sums = sums if labels_needed else np.hstack([sums, sums - terms])
    size_sum, size_offset, total_sum, total_offset, total_offset_squared, error_sum, error_offset = sums
    mean_rate, mean_offset = error_sum / total_sum, total_offset / total_sum
    slope_precision = count * (total_offset_squared / total_sum - mean_offset**2) + _RIDGE_PENALTY
    covariance = count * (error_offset / total_sum - mean_rate * mean_offset)
    slopes = np.clip((covariance + _RIDGE_PENALTY * _PRIOR_SLOPE) / slope_precision, 0, _MAX_SLOPE)
    imbalance = size_offset / size_sum
    remaining_total = unlabeled_total * total_sum / size_sum
    remaining_error = remaining_total * (mean_rate - slopes * imbalance)
    rates = (labeled_error + remaining_error) / (labeled_total + remaining_total)
    rate = float(rates[0])
    min_rate = -math.inf if is_difference else 0.0
    if labels_needed:
        return RateEstimate(max(rate, min_rate), None, labels_needed)

    jackknife_variance = (count - 1) / count * np.sum((rates[1:] - rate) ** 2 / (1 - probabilities))
    shares = terms[0] / size_sum[0]
    unlabeled_fraction = remaining_total[0] / (labeled_total + remaining_total[0])
    unit_variance = unlabeled_fraction**2 * (
        shares @ shares
        + unlabeled_totals @ unlabeled_totals / unlabeled_total**2
        + imbalance[0] ** 2 / slope_precision[0]
    )
    # A sample whose weighted length falls short of the known total has missed the long recordings.
    unit_variance *= max(unlabeled_total / size_sum[0], 1.0)
    residuals = errors - totals * (mean_rate[0] + slopes[0] * (offsets - mean_offset[0]))
    residual_variance = shares @ (residuals / sizes * size_sum[0] / total_sum[0]) ** 2
    # Unlike the jackknife, the model-based variance accounts for long recordings that the sample missed.
    model_variance = unit_variance * residual_variance * count / (count - 1.5)
    effective_count = max((count + 1 / (shares @ shares)) / 2, 2)  # Halfway to Kish's effective sample size.
    variance = max(jackknife_variance, model_variance)
    low_margin, high_margin = compute_margins(variance, unit_variance, effective_count)
    if is_difference:
        low_margin = high_margin = (low_margin + high_margin) / 2
    rate = max(rate, min_rate)
    return RateEstimate(rate, (max(rate - low_margin, min_rate), rate + high_margin), 0)
