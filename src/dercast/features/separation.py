"""Cluster validity indices of a hypothesis's speakers, in time linear in the number of embeddings."""

import numpy as np

from dercast.core.embeddings import sum_by_group
from dercast.core.intervals import Segments, compute_cumulative_duration, find_true_runs
from dercast.core.types import FloatArray, IntArray
from dercast.features.inputs import EstimationInput
from dercast.pretrained.segmentation import (
    FRAMES_PER_WINDOW,
    LOCAL_SPEAKER_COUNT,
    Segmentation,
    frames_to_seconds,
)
from dercast.scoring.assignment import solve_assignment

_BLOCK_ROWS = 512  # Bounds the distance matrices of a hypothesis with thousands of labels.


def compute_separation(inputs: EstimationInput) -> tuple[float | None, float | None]:
    """Return the Davies-Bouldin index and the silhouette; both need two speakers, one with two embeddings."""
    vectors, labels = _label_embeddings(inputs)
    if not 2 <= labels.max(initial=0) + 1 < len(labels):
        return None, None
    return compute_davies_bouldin(vectors, labels), compute_silhouette(vectors, labels)


def _label_embeddings(inputs: EstimationInput) -> tuple[FloatArray, IntArray]:
    """Return the scored embeddings (the system's, or else GE2E's) and their consecutive speaker indices."""
    embeddings = inputs.embeddings
    if embeddings is None:
        pooled = inputs.analysis.get_local_embeddings().pooled
        local_labels = label_local_speakers(inputs.speech, inputs.analysis.get_segmentation())
        vectors, labels = pooled.vectors, local_labels[pooled.speaker_indices]
    elif embeddings.labels is None:
        vectors, labels = embeddings.vectors, find_dominant_speakers(inputs.speech, embeddings.segments)
    else:
        is_scored = _compute_overlap_durations(inputs.scored_intervals, embeddings.segments) > 0
        vectors, labels = embeddings.vectors, np.where(is_scored, embeddings.labels, -1)
    is_labeled = labels >= 0
    return vectors[is_labeled].astype(np.float64), np.unique(labels[is_labeled], return_inverse=True)[1]


def label_local_speakers(speech: list[Segments], segmentation: Segmentation) -> IntArray:
    """Return each local speaker's index into `speech`, or -1 if it overlaps none.

    Each window is first matched one to one, so that a speaker who is always overlapped still gets a match.
    """
    local_count = len(segmentation.window_starts) * LOCAL_SPEAKER_COUNT
    # An inactive frame after each local speaker separates its runs from the next one's.
    active = np.pad(segmentation.active.transpose(0, 2, 1), ((0, 0), (0, 0), (0, 1)))
    local_speakers, frames = np.divmod(find_true_runs(active.ravel()), FRAMES_PER_WINDOW + 1)
    window_starts = segmentation.window_starts[local_speakers // LOCAL_SPEAKER_COUNT]
    runs = frames_to_seconds(frames - 0.5, window_starts)
    cooccurrence = np.zeros((local_count, max(len(speech), 1)), np.float32)
    for speaker, segments in enumerate(speech):
        durations = _compute_overlap_durations(segments, runs)
        cooccurrence[:, speaker] = np.bincount(local_speakers[:, 0], durations, local_count).round(6)
    labels = np.where(cooccurrence.any(axis=1), cooccurrence.argmax(axis=1), -1)
    for start in range(0, local_count, LOCAL_SPEAKER_COUNT):
        slots, speakers = solve_assignment(cooccurrence[start : start + LOCAL_SPEAKER_COUNT])
        overlaps = cooccurrence[start + slots, speakers] > 0
        labels[start + slots[overlaps]] = speakers[overlaps]
    return labels


def find_dominant_speakers(speech: list[Segments], queries: Segments) -> IntArray:
    """Return the index into `speech` that overlaps each of `queries` most, or -1. A query may be a point."""
    queries = np.column_stack([queries[:, 0], np.maximum(queries[:, 1], queries[:, 0] + 0.001)])
    labels, max_durations = np.full(len(queries), -1), np.zeros(len(queries))
    for speaker, segments in enumerate(speech):
        candidates = np.flatnonzero((queries[:, 1] > segments[0, 0]) & (queries[:, 0] < segments[-1, 1]))
        # Rounding makes two speakers who cover a whole query tie, whatever the floating-point error.
        durations = _compute_overlap_durations(segments, queries[candidates]).round(6)
        is_longer = durations > max_durations[candidates]
        labels[candidates[is_longer]], max_durations[candidates[is_longer]] = speaker, durations[is_longer]
    return labels


def _compute_overlap_durations(merged: Segments, queries: Segments) -> FloatArray:
    return np.diff(compute_cumulative_duration(merged, queries))[:, 0]


def compute_davies_bouldin(vectors: FloatArray, labels: IntArray) -> float:
    """Return the Davies-Bouldin index of (count, dimension) `vectors`. Lower is better."""
    sizes = np.bincount(labels)
    centroids = sum_by_group(vectors, labels, len(sizes)) / sizes[:, None]
    scatter = np.bincount(labels, np.linalg.norm(vectors - centroids[labels], axis=1)) / sizes
    squared_norms = np.square(centroids).sum(axis=1)
    total = 0.0
    for start in range(0, len(sizes), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        squared_distances = squared_norms[rows, None] + squared_norms - 2 * centroids[rows] @ centroids.T
        # As in scikit-learn, identical centroids are not compared.
        distances = np.sqrt(np.where(squared_distances > 1e-12, squared_distances, np.inf))
        total += ((scatter[rows, None] + scatter) / distances).max(axis=1).sum()
    return float(total / len(sizes))


def compute_silhouette(vectors: FloatArray, labels: IntArray) -> float:
    """Return the cosine silhouette of unit `vectors`. A mean distance to a cluster needs only its sum."""
    sizes = np.bincount(labels)
    sums = sum_by_group(vectors, labels, len(sizes))
    total = 0.0
    for start in range(0, len(labels), _BLOCK_ROWS):
        block_labels = labels[start : start + _BLOCK_ROWS]
        rows = np.arange(len(block_labels))
        distances = np.maximum(sizes - vectors[start : start + _BLOCK_ROWS] @ sums.T, 0)
        within = distances[rows, block_labels] / np.maximum(sizes[block_labels] - 1, 1)
        distances[rows, block_labels] = np.inf
        nearest = (distances / sizes).min(axis=1)
        scores = (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-6)
        total += scores[sizes[block_labels] > 1].sum()
    return float(total / len(labels))
