"""The sampling design: probabilities proportional to size, in samples that are nested as they grow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dercast.auditing.regression import MIN_LABELS, compute_margins
from dercast.core.types import FloatArray, IntArray

RESIDUAL_SCALE = 0.175
"""The standard deviation of a recording's DER around its fitted value, in units of `sqrt(DER + 0.1)`.

It is set so that the expected precision matches the intervals that `benchmarks/audit.py` measures.
"""
_MIN_RELATIVE_SIZE = 0.02


def compute_sizes(totals: FloatArray, ders: FloatArray) -> FloatArray:
    """Return each recording's anticipated standard deviation of residual error seconds.

    Probabilities proportional to it minimize the regression estimator's variance. It depends only weakly on
    `ders` and has a floor, so wrong estimates cannot give a recording a negligible probability.
    """
    sizes = RESIDUAL_SCALE * totals * np.sqrt(np.minimum(ders, 1.0) + 0.1)
    floored_sizes: FloatArray = np.maximum(sizes, _MIN_RELATIVE_SIZE * sizes.mean())
    return floored_sizes


class Stratum:
    """Tillé's elimination procedure (Biometrika 83, 1996) on the recordings at `indices`."""

    def __init__(self, indices: IntArray, sizes: FloatArray) -> None:
        self.indices = indices[np.argsort(-sizes[indices], kind="stable")]
        self.sizes = sizes[self.indices]
        tail_sums = np.cumsum(self.sizes[::-1])[::-1]
        counts = np.arange(len(indices) + 1)
        certainty_thresholds = np.maximum.accumulate(counts[:-1] + tail_sums / self.sizes)
        # For each sample size: how many of the largest recordings are certain, and the others' scale.
        self._certain_counts = np.searchsorted(certainty_thresholds, counts + 1e-6, side="right")
        self._scales = (counts - self._certain_counts) / np.append(tail_sums, 1.0)[self._certain_counts]

    def compute_probabilities(self, count: int) -> FloatArray:
        """Return the exact inclusion probabilities of `indices` in a sample of `count`."""
        probabilities: FloatArray = self._scales[count] * self.sizes
        probabilities[: self._certain_counts[count]] = 1.0
        return probabilities

    def draw_order(self, rng: np.random.Generator) -> IntArray:
        """Return a permutation of `indices` in which every prefix is a sample of its length."""
        certain_counts, scales, sizes = self._certain_counts.data, self._scales.data, self.sizes.data
        uniforms = rng.random((2, len(sizes)))
        choice_uniforms, pool_uniforms = uniforms[0].data, uniforms[1].data
        order = np.empty(len(sizes), np.int64)
        pool: list[int] = []
        for count in reversed(range(len(sizes))):
            # A recording that was certain until this step is eliminated with 1 - its new probability.
            # The earlier members of the pool share the remainder equally.
            earlier_count, remainder = len(pool), float(choice_uniforms[count])
            pool += range(certain_counts[count], certain_counts[count + 1])
            position = int(pool_uniforms[count] * earlier_count)
            for new_position in range(earlier_count, len(pool)):
                remainder -= 1.0 - scales[count] * sizes[pool[new_position]]
                if remainder < 0:
                    position = new_position
                    break
            order[count], pool[position] = pool[position], pool[-1]
            pool.pop()
        return self.indices[order]


@dataclass(frozen=True)
class Design:
    """A stratified design.

    Attributes:
        totals: (recording_count,) positive estimated speaker seconds.
        ders: (recording_count,) estimated DERs.
        stratum_indices: The recordings of each stratum.
    """

    totals: FloatArray
    ders: FloatArray
    stratum_indices: list[IntArray]

    @cached_property
    def _sizes(self) -> FloatArray:
        return compute_sizes(self.totals, self.ders)

    @cached_property
    def _strata(self) -> list[Stratum]:
        return [Stratum(indices, self._sizes) for indices in self.stratum_indices]

    @cached_property
    def _allocation_order(self) -> IntArray:
        """Each successive label's position in the concatenated strata.

        Strata take turns until each has `MIN_LABELS`; Webster's divisor method then allocates by size.
        Neither takes a label away as the sample grows.
        """
        ranks = np.concatenate([np.arange(len(indices)) for indices in self.stratum_indices])
        stratum_sizes = np.array([stratum.sizes.sum() for stratum in self._strata])[self._stratum_numbers]
        return np.lexsort(((ranks + 0.5) / stratum_sizes, np.minimum(ranks, MIN_LABELS)))

    @cached_property
    def _stratum_numbers(self) -> IntArray:
        return np.repeat(np.arange(len(self.stratum_indices)), list(map(len, self.stratum_indices)))

    def compute_probabilities(self, count: int) -> FloatArray:
        """Return every recording's inclusion probability. `count` is at least the number of strata."""
        counts = np.bincount(self._stratum_numbers[self._allocation_order[:count]])
        probabilities = np.empty(len(self.totals))
        for stratum, stratum_count in zip(self._strata, counts.tolist(), strict=True):
            probabilities[stratum.indices] = stratum.compute_probabilities(stratum_count)
        return probabilities

    def draw_sample(self, count: int, seed: int) -> IntArray:
        """Return `count` recording indices. With the same `seed`, a larger sample starts with them."""
        rng = np.random.default_rng(seed)
        orders: IntArray = np.concatenate([stratum.draw_order(rng) for stratum in self._strata])
        return orders[self._allocation_order[:count]]

    def predict_precision(self, count: int) -> float | None:
        """Return the anticipated half-width of the 95% interval, or None if there will be no interval."""
        if count >= len(self.totals):
            return 0.0
        probabilities = self.compute_probabilities(count)
        random_count = count - int(np.count_nonzero(probabilities == 1))
        if count < MIN_LABELS or random_count < 2:
            return None
        weights = (1 / probabilities - 1) / self.totals.sum() ** 2
        variance, unit_variance = weights @ self._sizes**2, weights @ self.totals**2
        return sum(compute_margins(variance, unit_variance, random_count)) / 2

    def find_count(self, precision: float) -> int:
        """Return the smallest count whose anticipated half-width is at most `precision`, by bisection."""
        low, high = len(self.stratum_indices), len(self.totals)
        while low < high:
            middle = (low + high) // 2
            half_width = self.predict_precision(middle)
            is_precise = half_width is not None and half_width <= precision
            low, high = (low, middle) if is_precise else (middle + 1, high)
        return low
