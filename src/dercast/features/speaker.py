"""Features on whether each row's speaker label is correct, from local speakers and their embeddings.

In shapes, `local_count` counts the local speakers of all segmentation windows, `speaker_count` the
hypothesis's speakers (at least 2), and `row_count` the rows that have a speaker.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dercast.core.embeddings import l2_normalize
from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.features.acoustic import AcousticFrameFeatures
from dercast.features.embedding_context import SpeakerEmbeddingContext, compute_cluster_posteriors
from dercast.features.frame_index import FrameIndex
from dercast.pretrained.segmentation import LOCAL_SPEAKER_COUNT
from dercast.scoring.assignment import solve_assignment

SIMILARITY_MIDPOINTS = (0.35, 0.55, 0.75)
"""The cosines at which the sigmoid similarity kernels equal 0.5."""
_SHORT_DURATION_BIAS = 0.14  # From a logistic regression on pairs of training speakers.


@dataclass(frozen=True)
class LabelAssignment:
    """How a hypothesis's labels coincide with the segmentation's local speakers."""

    speakers: IntArray
    """(row_count,) each row's label."""
    candidates: IntArray
    """(row_count, 3) the local speakers of each row's window."""
    activity: FloatArray
    """(row_count, 3) their probabilities of being active."""
    is_matched: BoolArray
    """(row_count, 3) whether each is matched to the row's label within the window."""
    slots: IntArray
    """(row_count,) the one of the three that the row most probably refers to."""
    cooccurrence: FloatArray
    """(local_count, speaker_count) in frames."""
    non_overlapped: FloatArray
    """The same, over the frames with one speaker."""

    @classmethod
    def from_index(cls, index: FrameIndex, acoustic: AcousticFrameFeatures, local_count: int) -> Self:
        frames, speakers = index.frame_indices[index.speaker_rows], index.speaker_indices[index.speaker_rows]
        speaker_count, activity = max(index.speaker_count, 2), acoustic.local_activity[frames]
        candidates = acoustic.window_indices[frames, None] * LOCAL_SPEAKER_COUNT + np.arange(
            LOCAL_SPEAKER_COUNT
        )
        pair_indices = (candidates * speaker_count + speakers[:, None]).ravel()
        non_overlap_weights = (
            acoustic.count_probabilities[frames, 1:2] / index.active_speaker_counts[frames, None] ** 2
        )
        cooccurrence, non_overlapped = (
            np.bincount(pair_indices, weights.ravel(), local_count * speaker_count)
            .reshape(-1, speaker_count)
            .astype(float)
            for weights in (activity, activity * non_overlap_weights)
        )
        is_matched = _match_within_windows(cooccurrence)[candidates] == speakers[:, None]
        slots = (activity * (1 + 2 * is_matched)).argmax(axis=1)
        return cls(speakers, candidates, activity, is_matched, slots, cooccurrence, non_overlapped)

    @property
    def local_speakers(self) -> IntArray:
        """(row_count,) the local speaker that each row most probably refers to."""
        return self.candidates[:, 0] + self.slots

    def compute_disagreement(self, agreement: np.ndarray) -> FloatArray:
        """Return the detected activity that (row_count, 3) `agreement` does not assign to the row's label."""
        agreed = np.einsum("ij,ij->i", self.activity, agreement)
        return np.asarray(np.minimum(np.einsum("ij->i", self.activity), 1) - np.minimum(agreed, 1))


def extract_speaker_features(
    index: FrameIndex, assignment: LabelAssignment, context: SpeakerEmbeddingContext
) -> dict[str, FloatArray]:
    """Return (row_count,) values by feature name."""
    speakers, local_speakers, slots = assignment.speakers, assignment.local_speakers, assignment.slots
    cooccurrence, non_overlapped = assignment.cooccurrence, assignment.non_overlapped
    local_totals = non_overlapped.sum(axis=1)
    window_totals = cooccurrence.reshape(-1, LOCAL_SPEAKER_COUNT, cooccurrence.shape[1]).sum(axis=1)
    pairs, windows = (local_speakers, speakers), local_speakers // LOCAL_SPEAKER_COUNT
    columns = {
        "local_activity": assignment.activity[np.arange(len(slots)), slots],
        "local_disagreement": assignment.compute_disagreement(assignment.is_matched),
        "local_label_fraction": (non_overlapped[pairs] + 0.5) / (local_totals[local_speakers] + 1),
        "window_fraction": (cooccurrence[pairs] + 0.5) / (window_totals[windows, speakers] + 1),
        "local_duration": np.sqrt(context.durations[local_speakers]),
    }
    for threshold, ensemble in context.centroids.items():
        agreement = np.zeros(cooccurrence.shape)
        for posterior in compute_cluster_posteriors(context.vectors, context.durations, ensemble):
            clusters, matched_speakers = solve_assignment(posterior.T @ cooccurrence)
            agreement[:, matched_speakers] += posterior[:, clusters] / len(ensemble)
        row_agreement = agreement[assignment.candidates, speakers[:, None]]
        columns[f"disagreement_{threshold}"] = assignment.compute_disagreement(row_agreement)
    # An embedding contributes to a speaker's centroid in proportion to the fraction of it with that label.
    weights = non_overlapped * non_overlapped / (local_totals[:, None] + 1e-6)
    subsegments = context.subsegment_indices[index.frame_indices[index.speaker_rows], slots]
    columns |= _extract_centroid_features(context, weights, local_speakers, subsegments, speakers)
    return columns | _extract_kernel_features(context, assignment)


def _match_within_windows(cooccurrence: FloatArray) -> IntArray:
    """Return each local speaker's hypothesis speaker, matched one to one in each window, or -1."""
    windows = cooccurrence.reshape(-1, LOCAL_SPEAKER_COUNT, cooccurrence.shape[1])
    matches = np.full(windows.shape[:2], -1)
    for window_index, weights in enumerate(windows):
        slots, speakers = solve_assignment(weights)
        matches[window_index, slots] = speakers
    return matches.ravel()


def _extract_centroid_features(
    context: SpeakerEmbeddingContext,
    weights: FloatArray,
    local_speakers: IntArray,
    subsegments: IntArray,
    speakers: IntArray,
) -> dict[str, FloatArray]:
    """Compare each row's embeddings with the centroids of its speaker and of the nearest other speaker.

    `weights` is (local_count, speaker_count). The index arrays are (row_count,).
    """
    sums = (weights.T @ context.vectors).astype(np.float32)
    masses = weights.sum(axis=0)
    centroids = l2_normalize(sums)
    absence_penalty = np.where(masses < 1, 2.0, 0.0)
    columns: dict[str, FloatArray] = {}
    for name, vectors, indices in (
        ("local", context.vectors, local_speakers),
        ("subsegment", context.subsegment_vectors, subsegments),
    ):
        cosines = vectors @ centroids.T
        second, first = np.sort(cosines - absence_penalty, axis=1)[indices, -2:].clip(-0.2).T
        assigned = cosines[indices, speakers]
        other = np.where((cosines - absence_penalty).argmax(axis=1)[indices] == speakers, second, first)
        columns |= {
            f"{name}_cosine_assigned": assigned,
            f"{name}_cosine_other": other,
            f"{name}_cosine_margin": (assigned - other).clip(-0.3, 0.3),
        }

    speaker_cosines = centroids @ centroids.T - absence_penalty - 2 * np.eye(len(masses))
    larger_cosines = np.where(masses > masses[:, None], speaker_cosines, -1)
    nearest_larger, has_larger = larger_cosines.argmax(axis=1), larger_cosines.max(axis=1) > -1
    # Two labels that map to different local speakers of one window are two people.
    windows = weights.reshape(-1, LOCAL_SPEAKER_COUNT, len(masses))
    presence = np.minimum(windows.max(axis=1) / 10, 1)
    is_separated = windows.argmax(axis=1) != windows.argmax(axis=1)[:, nearest_larger]
    copresence, total_presence = presence * presence[:, nearest_larger], presence.sum(axis=0) + 1e-3
    speaker_features = {
        "speaker_coherence": np.linalg.norm(sums, axis=1) / (masses + 1e-3),
        "speaker_nearest_cosine": speaker_cosines.max(axis=1).clip(-0.2),
        "speaker_nearest_larger_cosine": larger_cosines.max(axis=1).clip(-0.2),
        "speaker_separated_fraction": has_larger * (copresence * is_separated).sum(axis=0) / total_presence,
        "speaker_merged_fraction": has_larger * (copresence * ~is_separated).sum(axis=0) / total_presence,
        "speaker_relative_size": masses / (masses.max() + 1e-3),
    }
    columns |= {name: values[speakers] for name, values in speaker_features.items()}
    columns["local_centroid_weight"] = np.sqrt(weights[local_speakers, speakers] / (masses[speakers] + 1e-3))
    return columns


def _extract_kernel_features(
    context: SpeakerEmbeddingContext, assignment: LabelAssignment
) -> dict[str, FloatArray]:
    anchors = context.anchor_indices
    cosines = context.vectors @ context.vectors[anchors].T
    same_window = np.arange(len(cosines))[:, None] // LOCAL_SPEAKER_COUNT == anchors // LOCAL_SPEAKER_COUNT
    # Different local speakers of one window are probably different people.
    pair_weights = np.where(same_window & (cosines < 0.999), 0.3, 1.0)
    # Embeddings of short speech are noisy, which biases even same-speaker cosines downward.
    variances = 1 / context.durations.clip(0.3)
    cosines += _SHORT_DURATION_BIAS * np.log(2 * (variances[:, None] + variances[anchors]))
    columns: dict[str, FloatArray] = {}
    frames = assignment.non_overlapped[anchors]
    for midpoint in SIMILARITY_MIDPOINTS:
        kernel = pair_weights / (1 + np.exp((midpoint - cosines) / 0.07))
        columns |= extract_density_features(
            str(midpoint), kernel @ frames, frames.sum(axis=0), assignment.local_speakers, assignment.speakers
        )
    return columns


def extract_density_features(
    suffix: str, densities: FloatArray, label_frames: FloatArray, row_indices: IntArray, speakers: IntArray
) -> dict[str, FloatArray]:
    """Measure how much similar speech has the row's label, and how much of that label's speech is similar.

    Args:
        suffix: Ends the features' names.
        densities: (count, speaker_count) each label's frames, weighted by their similarity to each item.
        label_frames: (speaker_count,) the same without weights.
        row_indices: (row_count,) each row's item of `densities`.
        speakers: (row_count,) each row's label.
    """
    densities = densities + 1e-3
    assigned = densities[row_indices, speakers]
    second, first = np.sort(densities, axis=1)[row_indices, -2:].T
    return {
        f"label_purity_{suffix}": assigned / (assigned + np.where(assigned >= first, second, first)),
        f"relative_density_{suffix}": assigned / densities.max(axis=0)[speakers],
        f"label_similarity_{suffix}": assigned / (label_frames[speakers] + 1),
    }
