"""Streaming aggregation of estimates, in memory that does not grow with their number."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dercast.estimation.results import Estimate

HIGH_DER = 0.2
"""The estimate from which an audio quality issue is reported as a cause."""
DOMAIN_BIAS = 0.05
"""The root mean square of the pooled estimate's error on a real corpus that the model was not trained on.

`benchmarks/audit.py` measures it. Adding recordings does not reduce this error; only an audit does.
"""
TURNS_ONLY_DOMAIN_BIAS = 0.14
"""The same measurement for the model that has no audio."""
_Z_SCORE = 1.645  # For a 90% interval.
PER_RECORDING_FILES = "(own file)"
"""The name under which hypotheses named after their own recordings are pooled, as one system's."""


def get_domain_bias(model: str | None) -> float:
    return TURNS_ONLY_DOMAIN_BIAS if model and model.startswith("turns-only@") else DOMAIN_BIAS


def is_high(estimate: Estimate) -> bool:
    return estimate.der is not None and estimate.der >= HIGH_DER


def get_main_cause(estimate: Estimate) -> str | None:
    """Return the most severe audio quality issue, or None if the estimate is below `HIGH_DER`."""
    return estimate.advice[0].cause if estimate.advice and is_high(estimate) else None


def get_pooling_name(estimate: Estimate) -> str | None:
    """Return the hypothesis name that identifies the system across recordings."""
    return PER_RECORDING_FILES if estimate.hypothesis == estimate.id else estimate.hypothesis


class EstimateSummary(NamedTuple):
    """An estimate without its turns and regions, small enough to keep for each of many groups."""

    id: str
    hypothesis: str | None
    der: float
    interval: tuple[float, float] | None
    miss: float | None
    false_alarm: float | None
    confusion: float | None
    cause: str | None


@dataclass(frozen=True)
class AggregateEstimate:
    """One system's estimates over many recordings, weighted by estimated speaker time.

    A rate is None unless every estimate has it. The 90% `interval` is a single recording's own, and narrows
    with their number to the margin that `DOMAIN_BIAS` implies.
    """

    recordings: int
    statuses: dict[str, int]
    total: float
    der: float | None
    interval: tuple[float, float] | None
    miss: float | None
    false_alarm: float | None
    confusion: float | None
    causes: dict[str, int]
    """The number of high estimates with each main cause, most frequent first."""
    worst: tuple[EstimateSummary, ...]
    recordings_with_notes: int
    effective_count: float
    """The number of equally long recordings that would be as informative."""
    der_deviation: float
    """The weighted standard deviation of the recordings' estimates."""
    change: float | None = None
    """In a time series, `der` minus that of the preceding groups, if they differ."""

    @property
    def cause(self) -> str | None:
        return next(iter(self.causes), None)


class _MarginAccumulator:
    """Pools one side of prediction intervals. The domain bias is shared, and the rest is independent."""

    def __init__(self) -> None:
        self._shared_sum = self._independent_sum = 0.0

    def add(self, margin: float, weight: float, domain_bias: float) -> None:
        shared_margin = min(margin, _Z_SCORE * domain_bias)
        self._shared_sum += weight * shared_margin
        self._independent_sum += weight * weight * (margin * margin - shared_margin * shared_margin)

    def compute_margin(self, total: float) -> float:
        return math.hypot(self._shared_sum, math.sqrt(self._independent_sum)) / total


class EstimateAccumulator:
    """Pools the estimates of one system under one model, and keeps the `worst_count` highest."""

    def __init__(self, worst_count: int) -> None:
        self._worst_count = worst_count
        self._worst_heap: list[tuple[float, int, EstimateSummary]] = []
        self._statuses: Counter[str] = Counter()
        self._causes: Counter[str] = Counter()
        self._recordings_with_notes = 0
        self._total = 0.0
        self._squared_total = self._squared_der_sum = 0.0
        # DER and the three components, each multiplied by speaker time.
        self._weighted_sums: list[float | None] = [0.0] * 4
        self._margins: tuple[_MarginAccumulator, ...] = (_MarginAccumulator(), _MarginAccumulator())

    def add(self, estimate: Estimate) -> None:
        self._statuses[estimate.status] += 1
        self._recordings_with_notes += bool(estimate.notes)
        if estimate.der is None:
            return
        weight = estimate.total or 0.0
        components = (estimate.miss, estimate.false_alarm, estimate.confusion)
        rates = (estimate.der, *components)
        self._total += weight
        self._squared_total += weight * weight
        self._squared_der_sum += weight * estimate.der * estimate.der
        if estimate.interval is None:
            self._margins = ()
        for accumulator, bound in zip(self._margins, estimate.interval or (), strict=False):
            accumulator.add(abs(bound - estimate.der), weight, get_domain_bias(estimate.model))
        self._weighted_sums = [
            None if seconds is None or rate is None else seconds + rate * weight
            for seconds, rate in zip(self._weighted_sums, rates, strict=True)
        ]
        if cause := get_main_cause(estimate):
            self._causes[cause] += 1
        summary = EstimateSummary(
            estimate.id, estimate.hypothesis, estimate.der, estimate.interval, *components, cause
        )
        push = heapq.heappush if len(self._worst_heap) < self._worst_count else heapq.heappushpop
        push(self._worst_heap, (estimate.der, -self._statuses["ok"], summary))  # A tie keeps the earlier one.

    def compute_aggregate(self) -> AggregateEstimate:
        der, miss, false_alarm, confusion = (
            seconds / self._total if seconds is not None and self._total else None
            for seconds in self._weighted_sums
        )
        interval, der_variance = None, 0.0
        if der is not None:
            der_variance = max(self._squared_der_sum / self._total - der * der, 0.0)
            if self._margins:
                low_margin, high_margin = (margin.compute_margin(self._total) for margin in self._margins)
                interval = max(der - low_margin, 0.0), der + high_margin
        return AggregateEstimate(
            recordings=self._statuses.total(),
            statuses=dict(self._statuses),
            total=self._total,
            der=der,
            interval=interval,
            miss=miss,
            false_alarm=false_alarm,
            confusion=confusion,
            causes=dict(self._causes.most_common()),
            worst=tuple(summary for *_, summary in sorted(self._worst_heap, reverse=True)),
            recordings_with_notes=self._recordings_with_notes,
            effective_count=self._total * self._total / self._squared_total if self._squared_total else 0.0,
            der_deviation=math.sqrt(der_variance),
        )


class RunAccumulator:
    """Counts a run's statuses, and pools its estimates separately for each hypothesis and model."""

    def __init__(self, worst_count: int) -> None:
        self.statuses: Counter[str] = Counter()
        self.protocol_by_model: dict[str | None, Mapping[str, float | str] | None] = {}
        self._worst_count = worst_count
        self._accumulators: dict[tuple[str | None, str | None], EstimateAccumulator] = {}

    def add(self, estimate: Estimate) -> None:
        self.statuses[estimate.status] += 1
        if estimate.der is None:
            return
        key = get_pooling_name(estimate), estimate.model
        if key not in self._accumulators:
            self._accumulators[key] = EstimateAccumulator(self._worst_count)
            self.protocol_by_model[estimate.model] = estimate.protocol
        self._accumulators[key].add(estimate)

    def compute_aggregates(self) -> list[tuple[str | None, AggregateEstimate]]:
        """Return each hypothesis name with its pooled estimate, by ascending DER."""
        aggregates = [(name, pool.compute_aggregate()) for (name, _), pool in self._accumulators.items()]
        return sorted(aggregates, key=lambda item: item[1].der or 0.0)
