"""Features from the frame encoder, pooled within the hypothesis's turns instead of the segmentation's."""

import numpy as np

from dercast.core.embeddings import l2_normalize
from dercast.core.types import FloatArray, IntArray
from dercast.features.acoustic import AcousticFrameFeatures
from dercast.features.frame_index import FrameIndex

POOLING_RADII = {"short": 5, "long": 20}
"""In frames. A window ends at its turn's boundaries."""

_BLOCK_ROWS = 4096


def sum_label_embeddings(
    index: FrameIndex, row_weights: FloatArray, frame_embeddings: FloatArray
) -> FloatArray:
    """Return (speaker_count, dimension) weighted sums over each label's rows; at least 2 rows."""
    boundaries = np.searchsorted(
        index.speaker_indices[index.speaker_rows], np.arange(index.speaker_count + 1)
    )
    sums = np.zeros((max(index.speaker_count, 2), frame_embeddings.shape[1]), np.float32)
    for speaker, rows in enumerate(map(slice, boundaries[:-1], boundaries[1:], strict=True)):
        sums[speaker] = row_weights[rows] @ frame_embeddings[index.frame_indices[rows]]
    return sums


def compute_row_weights(index: FrameIndex, acoustic: AcousticFrameFeatures) -> FloatArray:
    """Return a weight for each row with a speaker, which is near 1 for non-overlapped speech."""
    frames = index.frame_indices[index.speaker_rows]
    weights = (acoustic.count_probabilities[frames, 1] + 0.05) / index.active_speaker_counts[frames] ** 2
    return np.asarray(weights, np.float32)


def extract_turn_embedding_features(
    index: FrameIndex, acoustic: AcousticFrameFeatures, frame_embeddings: FloatArray
) -> dict[str, FloatArray]:
    """Compare the speech around each row with its label's centroid, and with the nearest other centroid."""
    frames, speakers = index.frame_indices[index.speaker_rows], index.speaker_indices[index.speaker_rows]
    weights = compute_row_weights(index, acoustic)
    label_sums = sum_label_embeddings(index, weights, frame_embeddings)
    label_weights = np.bincount(speakers, weights, len(label_sums))
    turn_starts = np.searchsorted(index.turn_indices, index.turn_indices)
    turn_stops = np.searchsorted(index.turn_indices, index.turn_indices, side="right")
    cosines = {name: np.zeros((2, len(frames)), np.float32) for name in POOLING_RADII}
    for block_start in range(0, len(frames), _BLOCK_ROWS):
        rows = np.arange(block_start, min(block_start + _BLOCK_ROWS, len(frames)))
        origin = max(block_start - max(POOLING_RADII.values()), 0)
        padded = slice(origin, rows[-1] + 1 + max(POOLING_RADII.values()))
        cumulative = np.zeros((len(weights[padded]) + 1, label_sums.shape[1]), np.float32)
        np.cumsum(frame_embeddings[frames[padded]] * weights[padded, None], axis=0, out=cumulative[1:])
        for name, radius in POOLING_RADII.items():
            starts = np.maximum(rows - radius, turn_starts[rows]) - origin
            stops = np.minimum(rows + radius + 1, turn_stops[rows]) - origin
            window_sums = cumulative[stops] - cumulative[starts]
            cosines[name][:, rows] = _compare_with_labels(
                window_sums, label_sums, label_weights, speakers[rows]
            )
    columns: dict[str, FloatArray] = {}
    for name, (assigned, other) in cosines.items():
        columns |= {
            f"{name}_cosine_assigned": assigned,
            f"{name}_cosine_other": other,
            f"{name}_cosine_margin": (assigned - other).clip(-0.4, 0.4),
        }
    centroids = l2_normalize(label_sums)
    is_larger = label_weights > label_weights[:, None]
    larger_cosines = np.where(is_larger, centroids @ centroids.T, -0.2).max(axis=1)
    columns["speaker_frame_cosine_larger"] = larger_cosines[speakers]
    columns["speaker_duration"] = np.log1p(label_weights.clip(0, 300))[speakers]
    return columns


def _compare_with_labels(
    window_sums: FloatArray, label_sums: FloatArray, label_weights: FloatArray, speakers: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return each window's cosine with the rest of its label's speech, and with the nearest other label."""
    rows = np.arange(len(speakers))
    products = window_sums @ label_sums.T
    window_squares = np.einsum("ij,ij->i", window_sums, window_sums) + 1e-9
    label_squares = np.einsum("ij,ij->i", label_sums, label_sums) + 1e-9
    remainder_squares = label_squares[speakers] - 2 * products[rows, speakers] + window_squares
    # The floor makes the cosine 0 where the window is all of its label's speech.
    remainder_squares = np.maximum(remainder_squares, 1e-3 * window_squares)
    assigned = (products[rows, speakers] - window_squares) / np.sqrt(window_squares * remainder_squares)
    cosines = np.where(label_weights < 1, -1, products / np.sqrt(window_squares[:, None] * label_squares))
    cosines[rows, speakers] = -1
    return assigned, cosines.max(axis=1).clip(-0.2)
