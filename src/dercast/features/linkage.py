"""Agglomerative clustering of local speakers with a learned linkage.

A small network gives the probability that two clusters are one speaker. Besides both encoders' cosines it
sees the clusters' sizes, their positions in time, and the segmentation's constraints: two local speakers of
one window are different people, and speech that crosses a window boundary is one person's.

In shapes, `local_count` counts the local speakers of all windows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dercast.core.embeddings import l2_normalize
from dercast.core.types import FloatArray, IntArray
from dercast.diarization.clustering import subsample_indices
from dercast.features.acoustic import AcousticFrameFeatures
from dercast.features.embedding_context import SpeakerEmbeddingContext
from dercast.pretrained.segmentation import LOCAL_SPEAKER_COUNT

PAIR_FEATURE_COUNT = 32

_MIN_CLUSTERED_SECONDS = 0.6
_MAX_CLUSTERED_COUNT = 1000
_MAX_WEIGHT_SECONDS = 5
_MAX_CANDIDATE_COUNT = 60  # Only the most similar pairs are scored at each merge.


class Constraints(NamedTuple):
    """Weighted pairs of local speakers."""

    first: IntArray
    second: IntArray
    weights: FloatArray

    def compute_mean_cosine(self, vectors: FloatArray, prior: float) -> float:
        cosines = (vectors[self.first] * vectors[self.second]).sum(axis=1)
        return float((cosines @ self.weights + prior) / (self.weights.sum() + 1))

    def sum_by_cluster(self, memberships: FloatArray) -> FloatArray:
        """Return symmetric (cluster_count, cluster_count) sums of the weights."""
        sums = (memberships[self.first] * self.weights[:, None]).T @ memberships[self.second]
        return np.asarray(sums + sums.T)


@dataclass(frozen=True)
class LocalSpeakers:
    vectors: tuple[FloatArray, FloatArray]
    """(local_count, dimension) unit vectors from GE2E and from the frame encoder; zeros if inactive."""
    durations: FloatArray
    """(local_count,) seconds of non-overlapped speech; 0.1 if all is overlapped, and 0 if inactive."""
    levels: FloatArray
    """(local_count,) in dB."""
    cannot_link: Constraints
    must_link: Constraints
    reference_cosines: FloatArray
    """For each encoder, the mean cosines over `cannot_link` and `must_link`; then GE2E's within a window."""

    @classmethod
    def from_frames(
        cls, acoustic: AcousticFrameFeatures, context: SpeakerEmbeddingContext, frame_embeddings: FloatArray
    ) -> Self:
        """`frame_embeddings` is (frame_count, dimension)."""
        windows, is_active = acoustic.window_indices, context.vectors.any(axis=1)
        activity = acoustic.local_activity * (acoustic.count_probabilities[:, 1:2] + 0.05)
        sums = np.zeros((len(is_active), frame_embeddings.shape[1] + 2), np.float32)
        boundaries = np.flatnonzero(np.diff(windows)) + 1
        for frames in np.split(np.arange(len(windows)), boundaries):
            values = [frame_embeddings[frames], acoustic.columns["level"][frames], np.ones(len(frames))]
            start = windows[frames[0]] * LOCAL_SPEAKER_COUNT
            sums[start : start + LOCAL_SPEAKER_COUNT] += activity[frames].T @ np.column_stack(values)
        vectors = context.vectors, l2_normalize(sums[:, :-2]) * is_active[:, None]
        durations = np.maximum(context.durations, 0.1 * is_active)

        def link(first: IntArray, second: IntArray, confidence: FloatArray | float) -> Constraints:
            weights = confidence * np.minimum(durations[first], durations[second]).clip(0, 2)
            return Constraints(first, second, weights)

        starts = np.arange(0, len(is_active), LOCAL_SPEAKER_COUNT)[:, None]
        first_slots, second_slots = np.triu_indices(LOCAL_SPEAKER_COUNT, 1)
        cannot_link = link((starts + first_slots).ravel(), (starts + second_slots).ravel(), 1.0)
        boundaries = boundaries[(boundaries > 3) & (boundaries < len(windows) - 3)]
        before = np.minimum(activity[boundaries - 1], activity[boundaries - 3])
        after = np.minimum(activity[boundaries], activity[boundaries + 2])
        must_link = link(
            windows[boundaries - 1] * LOCAL_SPEAKER_COUNT + before.argmax(axis=1),
            windows[boundaries] * LOCAL_SPEAKER_COUNT + after.argmax(axis=1),
            before.max(axis=1) * after.max(axis=1),
        )
        cosines = [
            constraints.compute_mean_cosine(encoder_vectors, prior)
            for encoder_vectors in vectors
            for constraints, prior in ((cannot_link, 0.3), (must_link, 0.6))
        ]
        cosines.append(context.recording_features["cosine_within_local"])
        levels = sums[:, -2] / (sums[:, -1] + 1e-6)
        return cls(vectors, durations, levels, cannot_link, must_link, np.array(cosines))

    def build_initial_memberships(self) -> FloatArray:
        """Over-cluster the longer local speakers. Return (local_count, cluster_count) indicators."""
        from scipy.cluster.hierarchy import fcluster, ward

        indices: IntArray = np.flatnonzero(self.durations >= _MIN_CLUSTERED_SECONDS)
        if len(indices) < 2:
            indices = np.argsort(-self.durations, kind="stable")[:1]
        indices = subsample_indices(indices, _MAX_CLUSTERED_COUNT)
        cluster_count = min(20 + len(indices) // 8, 64)
        labels = np.arange(len(indices))
        if len(indices) > cluster_count:
            fused = np.hstack([vectors[indices] for vectors in self.vectors])
            labels = fcluster(ward(fused), cluster_count, "maxclust") - 1
        memberships = np.zeros((len(self.durations), labels.max() + 1), np.float32)
        memberships[indices, labels] = 1
        return memberships


@dataclass(frozen=True)
class ClusterStatistics:
    """Sufficient statistics of a clustering, which add up when two clusters merge."""

    pair_sums: FloatArray
    """(5, cluster_count, cluster_count): both encoders' dot products, cannot-link, must-link, and time."""
    sums: FloatArray
    """(4, cluster_count): the weights, their squares, the member counts, and the weighted levels."""
    reference_cosines: FloatArray

    @classmethod
    def from_memberships(cls, speakers: LocalSpeakers, memberships: FloatArray) -> Self:
        """`memberships` is (local_count, cluster_count), with at most one 1 in a row."""
        weights = (memberships.T * speakers.durations.clip(0, _MAX_WEIGHT_SECONDS)).astype(np.float32)
        positions = (np.arange(len(memberships)) // LOCAL_SPEAKER_COUNT + 0.5) * LOCAL_SPEAKER_COUNT
        time_basis = np.exp(-((8 * (positions[:, None] / len(memberships) - np.linspace(0, 1, 12))) ** 2))
        *cosines, time = (sums @ sums.T for sums in map(weights.__matmul__, (*speakers.vectors, time_basis)))
        links = [links.sum_by_cluster(memberships) for links in (speakers.cannot_link, speakers.must_link)]
        sums = [
            weights.sum(axis=1),
            (weights**2).sum(axis=1),
            memberships.sum(axis=0),
            weights @ speakers.levels,
        ]
        return cls(np.array([*cosines, *links, time]), np.array(sums), speakers.reference_cosines)

    @property
    def weights(self) -> FloatArray:
        """(cluster_count,) seconds of speech."""
        return np.asarray(self.sums[0] + 1e-6)

    def merge_clusters(self, labels: IntArray) -> ClusterStatistics:
        """Return the statistics after each cluster has moved to its new index in `labels`."""
        mapping = np.eye(labels.max() + 1)[labels]
        return ClusterStatistics(
            mapping.T @ self.pair_sums @ mapping, self.sums @ mapping, self.reference_cosines
        )

    def find_candidate_pairs(self) -> tuple[IntArray, IntArray]:
        first, second = np.triu_indices(len(self.weights), 1)
        similarities = self.pair_sums[:2, first, second].sum(axis=0) / (
            self.weights[first] * self.weights[second]
        )
        indices = np.argsort(-similarities, kind="stable")[:_MAX_CANDIDATE_COUNT]
        return first[indices], second[indices]

    def extract_pair_features(self, first: IntArray, second: IntArray) -> FloatArray:
        """Return (pair_count, PAIR_FEATURE_COUNT), symmetric in `first` and `second`."""
        if not len(first):
            return np.zeros((0, PAIR_FEATURE_COUNT), np.float32)
        weights, (_, squares, counts, level_sums) = self.weights, self.sums
        is_swapped = weights[first] > weights[second]
        small, large = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
        columns = []
        for products, prior in zip(self.pair_sums[:2], self.reference_cosines[[1, 3]], strict=True):
            means, norms = products / np.outer(weights, weights), np.diag(products) + 1e-9
            # The mean cosine between distinct members, shrunk toward that of the must-link pairs.
            within = (norms - squares + 2 * prior) / (weights**2 - squares + 2)
            second_best, best = np.sort(means - 3 * np.eye(len(weights)), axis=1)[:, -2:].clip(-0.2).T
            between = means[small, large]
            columns += [
                between,
                products[small, large] / np.sqrt(norms[small] * norms[large]),
                between / np.sqrt(within[small].clip(0.15) * within[large].clip(0.15)),
            ]
            for index in (small, large):
                nearest_other = np.where(between >= best[index] - 1e-6, second_best[index], best[index])
                columns += [within[index], between - nearest_other]
        cannot_link, must_link, time = self.pair_sums[2:]
        sizes = np.log([weights.clip(0.1, 200), weights / (counts + 1e-6) + 0.1])
        levels, time_norms = level_sums / weights, np.diag(time) + 1e-9
        columns += [
            *sizes[:, small],
            *sizes[:, large],
            np.log(weights[small] / weights.sum() + 0.003),
            np.log1p(cannot_link[small, large].clip(0, 20)),
            np.sqrt(cannot_link[small, large] / (counts[small] + 1)),
            cannot_link[small, large] / (cannot_link.sum(axis=1)[small] + 1),
            np.log1p(must_link[small, large].clip(0, 20)),
            must_link[small, large] / (must_link.sum(axis=1)[small] + 1),
            np.log1p(must_link[small, small].clip(0, 20)),
            time[small, large] / np.sqrt(time_norms[small] * time_norms[large]),
            np.sqrt(np.abs(levels[small] - levels[large])),
            *np.repeat(self.reference_cosines[:, None], len(small), axis=1),
        ]
        return np.array(columns, np.float32).T


type PairScorer = Callable[[FloatArray], FloatArray]
"""Maps (pair_count, PAIR_FEATURE_COUNT) to (pair_count,) probabilities of being one speaker."""


class Merge(NamedTuple):
    probability: float
    labels: IntArray
    """Each initial cluster's index after this merge."""


def merge_greedily(statistics: ClusterStatistics, score_pairs: PairScorer) -> Iterator[Merge]:
    """Merge the most probable pair until one cluster is left. The probabilities never increase."""
    labels, probability = np.arange(len(statistics.weights)), 1.0
    for cluster_count in range(len(labels), 1, -1):
        first, second = statistics.find_candidate_pairs()
        probabilities = score_pairs(statistics.extract_pair_features(first, second))
        best = probabilities.argmax()
        mapping = np.arange(cluster_count) - (np.arange(cluster_count) > second[best])
        mapping[second[best]] = first[best]
        statistics, labels = statistics.merge_clusters(mapping), mapping[labels]
        probability = min(probability, float(probabilities[best]))
        yield Merge(probability, labels)
