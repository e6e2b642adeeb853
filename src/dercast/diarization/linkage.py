"""Agglomerative linkage in NumPy: importing SciPy's takes longer than estimating a short recording."""

import numpy as np

from dercast.core.types import FloatArray, IntArray


class Dendrogram:
    """The merge order of (count, dimensions) vectors, by Euclidean "average" or "centroid" linkage."""

    def __init__(self, vectors: FloatArray, linkage: str) -> None:
        self.leaf_count = len(vectors)
        self._merges, self.heights = _compute_linkage(vectors, linkage == "centroid")

    def count_merges(self, threshold: float) -> int:
        """Count the merges before the first whose height exceeds `threshold`."""
        return int(np.searchsorted(np.maximum.accumulate(self.heights), threshold, side="right"))

    def compute_labels(self, merge_count: int) -> IntArray:
        """Return each vector's cluster after `merge_count` merges, numbered in order of first member."""
        parents = np.arange(self.leaf_count)
        parents[self._merges[:merge_count, 1]] = self._merges[:merge_count, 0]
        while not np.array_equal(parents, grandparents := parents[parents]):
            parents = grandparents
        return np.unique(parents, return_inverse=True)[1]


def _compute_linkage(vectors: FloatArray, is_centroid: bool) -> tuple[IntArray, FloatArray]:
    """Return (count - 1, 2) merges, each of a target and a source cluster, and their heights."""
    count = len(vectors)
    squared_norms = np.square(vectors).sum(axis=1)
    # The Lance-Williams update is exact on squared distances for centroid linkage, else on distances.
    distances = vectors @ vectors.T
    distances *= -2
    distances += squared_norms
    distances += squared_norms[:, None]
    np.maximum(distances, 0, out=distances)
    if not is_centroid:
        np.sqrt(distances, out=distances)
    np.fill_diagonal(distances, np.inf)
    merges, heights = np.zeros((max(count - 1, 0), 2), np.intp), np.zeros(max(count - 1, 0))
    if count < 2:
        return merges, heights
    sizes = np.ones(count)
    nearest = distances.argmin(axis=1)
    # A lower bound on each row's minimum, updated only when that row is selected.
    lower_bounds = distances.min(axis=1)
    for step in range(count - 1):
        while lower_bounds[row := int(lower_bounds.argmin())] < distances[row, nearest[row]]:
            nearest[row] = distances[row].argmin()
            lower_bounds[row] = distances[row, nearest[row]]
        target, source = sorted((row, int(nearest[row])))
        merges[step], heights[step] = (target, source), distances[target, source]
        fraction = float(sizes[target] / (sizes[target] + sizes[source]))
        merged = fraction * distances[target] + (1 - fraction) * distances[source]
        if is_centroid:
            merged = np.maximum(merged - fraction * (1 - fraction) * distances[target, source], 0)
        sizes[target] += sizes[source]
        distances[target] = distances[:, target] = merged
        distances[:, source] = lower_bounds[source] = np.inf
        distances[source] = np.inf
        nearest[target] = merged.argmin()
        lower_bounds[target] = merged[nearest[target]]
    return merges, np.sqrt(heights) if is_centroid else heights
