"""Groups as a time series: their positions, and the ones that differ from their predecessors."""

import math
import re
import statistics
from collections.abc import Sequence
from datetime import UTC, datetime

from dercast.estimation.aggregation import AggregateEstimate

WINDOW_SIZE = 14
MIN_CHANGE = 0.02
_MIN_BASELINE_RECORDINGS = 5
_MIN_GROUPS_FOR_DISPERSION = 5
_TAIL_PROBABILITY = 0.00135  # Three standard deviations of a normal distribution.
_MAD_TO_STANDARD_DEVIATION = 1.4826
_NUMBER = re.compile(r"(?:w|week|day)?[ _]?(\d+(?:\.\d+)?)", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"\d{4}[-/].*")
_DATE = re.compile(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?(?![\d-])")


def compute_positions(values: Sequence[str]) -> list[float] | None:
    """Return a time axis coordinate for each of the naturally sorted `values`, or None if they have no order.

    Dates with the year first give days, and numbers give themselves.
    """
    if not all(_NUMBER.fullmatch(value) or _YEAR_FIRST.fullmatch(value) for value in values):
        return None
    try:
        return [_parse_days(value) for value in values]
    except ValueError:
        numbers = [float(match[1]) for value in values if (match := _NUMBER.fullmatch(value))]
        is_numeric = len(numbers) == len(values) and all(map(math.isfinite, numbers))
        return numbers if is_numeric else [float(index) for index in range(len(values))]


def _parse_days(value: str) -> float:
    padded = _DATE.sub(lambda match: f"{match[1]}-{match[2]:0>2}-{match[3] or 1:0>2}", value, count=1)
    time = datetime.fromisoformat(padded)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() / 86_400


def detect_change(current: AggregateEstimate, previous: Sequence[AggregateEstimate]) -> float | None:
    """Return `current`'s DER minus the median of the last `WINDOW_SIZE` of `previous`, if that is a change.

    A change is at least `MIN_CHANGE`, and more than the variation between recordings or between those groups
    explains. The estimator's bias on the archive is common to both sides, so it is not added.
    """
    from scipy.special import stdtrit

    window = previous[-WINDOW_SIZE:]
    ders, counts = [group.der or 0.0 for group in window], [group.effective_count for group in window]
    if current.der is None or sum(counts) < _MIN_BASELINE_RECORDINGS - 1e-9:
        return None
    baseline = statistics.median(ders)
    if abs(change := current.der - baseline) < MIN_CHANGE:
        return None
    within_sum = sum(group.der_deviation**2 * group.effective_count for group in (*window, current))
    between_sum = sum(count * (der - baseline) ** 2 for der, count in zip(ders, counts, strict=True))
    degrees_of_freedom = sum(counts) + current.effective_count - 2
    # The variance between recordings. A change may also widen it, so the group's own is a lower bound.
    variance = max((within_sum + between_sum) / degrees_of_freedom, current.der_deviation**2)
    median_variance = math.pi / 2 * variance / statistics.harmonic_mean(counts) / len(window)
    group_variance = variance / current.effective_count
    if len(window) >= _MIN_GROUPS_FOR_DISPERSION:
        deviation = _MAD_TO_STANDARD_DEVIATION * statistics.median(abs(der - baseline) for der in ders)
        group_variance = max(group_variance, deviation**2)
    threshold = stdtrit(degrees_of_freedom, 1 - _TAIL_PROBABILITY) * math.sqrt(
        group_variance + median_variance
    )
    return change if abs(change) > threshold else None
