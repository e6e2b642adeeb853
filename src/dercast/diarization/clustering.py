"""Cluster local speakers: cut a dendrogram, drop small clusters, and assign each to the nearest centroid."""

from dataclasses import dataclass

import numpy as np

from dercast.core.embeddings import l2_normalize, sum_by_group
from dercast.core.types import FloatArray, IntArray
from dercast.diarization.linkage import Dendrogram
from dercast.pretrained.embedding import LocalSpeakerEmbeddings

SpeakerBounds = tuple[int, int | None]
"""The minimum and maximum speaker counts."""
UNBOUNDED: SpeakerBounds = (1, None)

MAX_CLUSTERED_EMBEDDINGS = 3000
"""Clustering is quadratic in this count; further embeddings are only assigned."""


@dataclass(frozen=True)
class ClusteringConfig:
    linkage: str
    min_duration: float
    """A local speaker with fewer seconds of non-overlapped speech is assigned, not clustered."""
    min_cluster_size: int
    """A cluster is a speaker if it has this many embeddings, or `min_cluster_fraction` of them."""
    min_cluster_fraction: float = 0.1

    def find_reliable(self, embeddings: LocalSpeakerEmbeddings) -> IntArray:
        """Return the indices of the embeddings that may be clustered."""
        return np.flatnonzero(embeddings.non_overlapped & (embeddings.durations >= self.min_duration))


def subsample_indices(indices: IntArray, max_count: int) -> IntArray:
    """Return at most `max_count` of `indices`, evenly spaced."""
    if len(indices) <= max_count:
        return indices
    return indices[np.linspace(0, len(indices) - 1, max_count).astype(np.intp)]


class AgglomerativeClustering:
    """One dendrogram of a recording's local speakers, which is cheap to cut at any threshold."""

    def __init__(
        self, embeddings: LocalSpeakerEmbeddings, config: ClusteringConfig, min_speakers: int = 1
    ) -> None:
        self._vectors = embeddings.vectors
        reliable = config.find_reliable(embeddings)
        if len(reliable) < min_speakers:
            reliable = np.sort(np.argsort(-embeddings.durations, kind="stable")[:min_speakers])
        self._clustered_vectors = embeddings.vectors[subsample_indices(reliable, MAX_CLUSTERED_EMBEDDINGS)]
        self._dendrogram = Dendrogram(self._clustered_vectors, config.linkage)
        relative_size = max(1, round(config.min_cluster_fraction * self._dendrogram.leaf_count))
        self._min_cluster_size = min(config.min_cluster_size, relative_size)
        self._centroids_by_cut: dict[tuple[int, int], FloatArray] = {}

    def assign_labels(self, threshold: float, bounds: SpeakerBounds = UNBOUNDED) -> IntArray:
        """Return each embedding's cluster."""
        if not len(self._vectors):
            return np.zeros(0, np.intp)
        return np.asarray((self._vectors @ self.get_centroids(threshold, bounds).T).argmax(axis=1))

    def get_centroids(self, threshold: float, bounds: SpeakerBounds = UNBOUNDED) -> FloatArray:
        """Return (clusters, dimensions) unit vectors. Thresholds with the same cut share one array."""
        cut = self._select_cut(threshold, bounds)
        if cut not in self._centroids_by_cut:
            self._centroids_by_cut[cut] = self._compute_centroids(*cut)
        return self._centroids_by_cut[cut]

    def _compute_centroids(self, merge_count: int, min_cluster_size: int) -> FloatArray:
        labels = self._dendrogram.compute_labels(merge_count)
        sizes = np.bincount(labels)
        sums = sum_by_group(self._clustered_vectors, labels, len(sizes))
        is_large = sizes >= min_cluster_size
        if not is_large.any():
            return l2_normalize(sums.sum(axis=0, keepdims=True))
        nearest_large = (l2_normalize(sums) @ l2_normalize(sums[is_large]).T).argmax(axis=1)
        return l2_normalize(sum_by_group(sums, nearest_large, int(is_large.sum())))

    def _select_cut(self, threshold: float, bounds: SpeakerBounds) -> tuple[int, int]:
        """Return the merge count and minimum cluster size nearest to the defaults that meet `bounds`."""
        dendrogram = self._dendrogram
        if bounds == UNBOUNDED:
            return dendrogram.count_merges(threshold), self._min_cluster_size
        min_count, max_count = min(bounds[0], dendrogram.leaf_count), bounds[1] or dendrogram.leaf_count
        alternatives = np.argsort(np.abs(np.r_[0, dendrogram.heights] - threshold), kind="stable").tolist()
        for min_size in (self._min_cluster_size, 1):
            for merge_count in (dendrogram.count_merges(threshold), *alternatives):
                sizes = np.bincount(dendrogram.compute_labels(merge_count))
                if min_count <= max(1, int(np.count_nonzero(sizes >= min_size))) <= max_count:
                    return merge_count, min_size
        raise AssertionError("with a minimum size of 1, some cut gives every cluster count")
