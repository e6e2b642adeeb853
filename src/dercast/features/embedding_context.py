"""A recording's local-speaker embeddings and their auxiliary clusterings, independent of any hypothesis."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.core.types import FloatArray, IntArray
from dercast.diarization.clustering import AgglomerativeClustering, ClusteringConfig, subsample_indices
from dercast.features.acoustic import AcousticFrameFeatures
from dercast.features.frame_index import compute_weighted_mean
from dercast.pretrained.embedding import LocalSpeakerEmbeddings
from dercast.pretrained.segmentation import LOCAL_SPEAKER_COUNT

CLUSTERING_THRESHOLDS = (0.7, 0.82, 0.94, 1.06)
"""From over-clustering to under-clustering."""

_MAX_ANCHOR_COUNT = 600
# A single clustering is unstable under small changes to the audio, so each threshold gets an ensemble of 12:
# four minimum durations, each with three threshold offsets.
_MIN_DURATIONS = (0.6, 1.0, 1.5, 2.1)
_THRESHOLD_OFFSETS = np.linspace(-0.08, 0.08, 12).reshape(3, len(_MIN_DURATIONS)).T
_WINDOW_SPACING_SECONDS = 100


@dataclass(frozen=True)
class SpeakerEmbeddingContext:
    """`local_count` is three times the number of windows. An inactive local speaker's row is zeros."""

    vectors: FloatArray
    """(local_count, dimension) unit vectors."""
    durations: FloatArray
    """(local_count,) seconds of non-overlapped speech."""
    subsegment_vectors: FloatArray
    """(subsegment_count + 1, dimension); the last row is zeros."""
    subsegment_indices: IntArray
    """(frame_count, 3) each local speaker's nearest sub-segment in the window, or the row of zeros."""
    centroids: dict[float, list[FloatArray]]
    """By threshold, the (cluster_count, dimension) centroids of each clustering in its ensemble."""
    anchor_indices: IntArray
    """The subsample of local speakers that pairwise similarities are computed against."""
    recording_features: dict[str, float]


def build_embedding_context(
    analysis: AudioAnalysis, acoustic: AcousticFrameFeatures, frame_times: FloatArray
) -> SpeakerEmbeddingContext:
    """Collect the local-speaker embeddings and their clusterings for one augmentation.

    Args:
        analysis: Model outputs for the circularly shifted audio.
        acoustic: Supplies each frame's segmentation window index.
        frame_times: (frame_count,) frame centers in the shifted audio, in seconds.
    """
    subsegments = analysis.get_local_embeddings()
    pooled = subsegments.pooled
    local_count = len(analysis.get_segmentation().window_starts) * LOCAL_SPEAKER_COUNT
    vectors, durations = np.zeros((local_count, pooled.vectors.shape[1]), np.float32), np.zeros(local_count)
    vectors[pooled.speaker_indices] = pooled.vectors
    durations[pooled.speaker_indices] = pooled.durations * pooled.non_overlapped

    clusterings = [
        AgglomerativeClustering(pooled, ClusteringConfig("average", min_duration, 12, 0.03))
        for min_duration in _MIN_DURATIONS
    ]
    centroids = {
        threshold: [
            clustering.get_centroids(threshold + offset)
            for clustering, offsets in zip(clusterings, _THRESHOLD_OFFSETS, strict=True)
            for offset in offsets
        ]
        for threshold in CLUSTERING_THRESHOLDS
    }
    anchors = subsample_indices(pooled.speaker_indices, _MAX_ANCHOR_COUNT)
    features = _compute_similarity_statistics(subsegments, vectors, durations, anchors)
    for threshold, ensemble in centroids.items():
        statistics = [
            (
                compute_entropy(durations @ posterior),
                compute_weighted_mean(posterior.max(axis=1), durations, 1),
            )
            for posterior in compute_cluster_posteriors(vectors, durations, ensemble)
        ]
        entropy, confidence = np.mean(statistics, axis=0).tolist()
        features |= {f"cluster_entropy_{threshold}": entropy, f"cluster_confidence_{threshold}": confidence}
    return SpeakerEmbeddingContext(
        vectors,
        durations,
        np.vstack([subsegments.vectors, np.zeros_like(vectors[:1])]),
        _find_nearest_subsegments(subsegments, acoustic.window_indices, frame_times),
        centroids,
        anchors,
        features,
    )


def compute_entropy(amounts: FloatArray) -> float:
    """Return the entropy of `amounts` after normalization: the log of the effective number of classes."""
    fractions = amounts[amounts > 0] / amounts.sum()
    return float(-(fractions * np.log(fractions)).sum())


def compute_cluster_posteriors(
    vectors: FloatArray, durations: FloatArray, ensemble: list[FloatArray]
) -> Iterator[FloatArray]:
    """Yield a (local_count, cluster_count) softmax over each set of centroids in `ensemble`.

    The inverse temperature grows with `durations`, since longer speech gives a more reliable embedding.
    """
    inverse_temperatures = 4 + 10 * np.sqrt(durations[:, None].clip(0, 4))
    for centroids in ensemble:
        weights = np.exp(inverse_temperatures * (vectors @ centroids.T))
        yield weights / weights.sum(axis=1, keepdims=True)


def _find_nearest_subsegments(
    subsegments: LocalSpeakerEmbeddings, frame_windows: IntArray, frame_times: FloatArray
) -> IntArray:
    windows, slots = np.divmod(subsegments.speaker_indices, LOCAL_SPEAKER_COUNT)
    # Spacing the windows apart makes the nearest sub-segment one of the frame's window, if that has any.
    centers = subsegments.segments.mean(axis=1) + _WINDOW_SPACING_SECONDS * windows
    queries = frame_times + _WINDOW_SPACING_SECONDS * frame_windows
    indices = np.full((len(frame_times), LOCAL_SPEAKER_COUNT), -1)
    for slot in np.unique(slots):
        candidates = np.flatnonzero(slots == slot)
        nearest = candidates[
            np.searchsorted((centers[candidates[1:]] + centers[candidates[:-1]]) / 2, queries)
        ]
        indices[:, slot] = np.where(windows[nearest] == frame_windows, nearest, -1)
    return indices


def _compute_similarity_statistics(
    subsegments: LocalSpeakerEmbeddings, vectors: FloatArray, durations: FloatArray, anchors: IntArray
) -> dict[str, float]:
    pair_weights = np.outer(*[durations[anchors].clip(0, 3)] * 2)
    np.fill_diagonal(pair_weights, 0)
    cosines = vectors[anchors] @ vectors[anchors].T
    same_window = anchors[:, None] // LOCAL_SPEAKER_COUNT == anchors // LOCAL_SPEAKER_COUNT
    mean = compute_weighted_mean(cosines.ravel(), pair_weights.ravel(), 0.6)
    successive_cosines = (subsegments.vectors[1:] * subsegments.vectors[:-1]).sum(axis=1)
    same_speaker = (np.diff(subsegments.speaker_indices) == 0).astype(float)
    return {
        "cosine_mean": mean,
        "cosine_std": compute_weighted_mean((cosines.ravel() - mean) ** 2, pair_weights.ravel()) ** 0.5,
        "cosine_within_local": compute_weighted_mean(successive_cosines, same_speaker, 0.6),
        "cosine_between_local": compute_weighted_mean(cosines[same_window], pair_weights[same_window], 0.3),
        "local_duration": compute_weighted_mean(durations, durations),
    }
