"""Features that compare a hypothesis with the clusterings of the learned linkage.

In shapes, `local_count` counts the local speakers of all windows, `speaker_count` the hypothesis's speakers
(at least 2), and `row_count` the rows that have a speaker.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dercast.core.embeddings import l2_normalize
from dercast.core.mlp import Mlp, compute_sigmoid, compute_softmax
from dercast.core.types import FloatArray, IntArray
from dercast.features.embedding_context import compute_entropy
from dercast.features.linkage import ClusterStatistics, LocalSpeakers, merge_greedily
from dercast.features.speaker import LabelAssignment, extract_density_features
from dercast.pretrained.segmentation import LOCAL_SPEAKER_COUNT
from dercast.scoring.assignment import solve_assignment

MERGE_THRESHOLDS = np.array([0.92, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.18, 0.07])
BANDS = {"fine": slice(0, 3), "medium": slice(3, 6), "coarse": slice(6, 9)}
"""Groups of `MERGE_THRESHOLDS`, from over-clustering to under-clustering."""

_MAX_COMPARED_SPEAKERS = 40


@dataclass(frozen=True)
class ClusterContext:
    """A recording's clusterings, independent of any hypothesis."""

    linkage: Mlp
    speakers: LocalSpeakers
    posteriors: list[FloatArray]
    """(local_count, cluster_count) for each distinct clustering."""
    posterior_indices: IntArray
    """For each of `MERGE_THRESHOLDS`, an index into `posteriors`."""
    initial_posterior: FloatArray
    """(local_count, initial_count), over the clusters before any merge."""
    kernels: dict[str, FloatArray]
    """(initial_count, initial_count) probabilities of being one speaker: directly, and through the tree."""
    recording_features: dict[str, float]

    @classmethod
    def from_speakers(cls, speakers: LocalSpeakers, linkage: Mlp) -> Self:
        memberships = speakers.build_initial_memberships()
        statistics = ClusterStatistics.from_memberships(speakers, memberships)
        merges = list(merge_greedily(statistics, lambda features: _score_pairs(linkage, features)))
        labelings = [np.arange(memberships.shape[1]), *(merge.labels for merge in merges)]
        probabilities = np.array([merge.probability for merge in merges])
        merge_counts = (probabilities >= MERGE_THRESHOLDS[:, None]).sum(axis=1)
        distinct_counts, posterior_indices = np.unique(merge_counts, return_inverse=True)
        posteriors = [
            _compute_posterior(speakers, memberships @ np.eye(len(labelings) - count)[labelings[count]])
            for count in distinct_counts
        ]
        tree_kernel = np.eye(len(labelings))
        for probability, labels in merges:
            np.maximum(tree_kernel, probability * (labels[:, None] == labels), out=tree_kernel)
        kernels = {"direct": compute_pair_probabilities(statistics, linkage), "tree": tree_kernel}

        names = ("cannot_link", "must_link", "frame_cannot_link", "frame_must_link")
        features = {
            f"cosine_{name}": float(value)
            for name, value in zip(names, speakers.reference_cosines, strict=False)
        }
        entropies = np.array([compute_entropy(speakers.durations @ posterior) for posterior in posteriors])
        for name, band in BANDS.items():
            features[f"linkage_entropy_{name}"] = float(entropies[posterior_indices[band]].mean())
        fractions = statistics.weights / statistics.weights.sum()
        for name, kernel in kernels.items():
            features[f"{name}_ambiguity"] = float(fractions @ (kernel * (1 - kernel)) @ fractions) ** 0.5
        initial_posterior = _compute_posterior(speakers, memberships)
        return cls(linkage, speakers, posteriors, posterior_indices, initial_posterior, kernels, features)

    def compute_agreements(self, assignment: LabelAssignment) -> FloatArray:
        """Return (len(MERGE_THRESHOLDS), local_count, speaker_count) posteriors of the hypothesis's labels.

        Each clustering is mapped to the labels one to one. A row sums to less than 1 where a local speaker
        belongs to a cluster with no label.
        """
        agreements = np.zeros((len(self.posteriors), *assignment.cooccurrence.shape), np.float32)
        for agreement, posterior in zip(agreements, self.posteriors, strict=True):
            clusters, speakers = solve_assignment(posterior.T @ assignment.cooccurrence)
            agreement[:, speakers] = posterior[:, clusters]
        return agreements[self.posterior_indices]

    def compute_densities(self, assignment: LabelAssignment, kernel: str) -> FloatArray:
        """Return (local_count, speaker_count): each label's expected frames of the local speaker's voice."""
        label_frames = self.initial_posterior.T @ assignment.non_overlapped
        return np.asarray(self.initial_posterior @ (self.kernels[kernel] @ label_frames))

    def compare_labels(self, assignment: LabelAssignment) -> FloatArray:
        """Return (speaker_count, speaker_count) probabilities that two labels are one speaker.

        A label takes part with the local speakers that it dominates. It is 0 with itself, and with every
        label if it dominates none.
        """
        frames = assignment.non_overlapped
        memberships = (frames > 0.5 * frames.sum(axis=1, keepdims=True) + 1) & (self.speakers.durations > 0)[
            :, None
        ]
        weights = self.speakers.durations @ memberships
        labels = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), _MAX_COMPARED_SPEAKERS)]
        probabilities = np.zeros((len(weights), len(weights)))
        if len(labels) > 1:
            statistics = ClusterStatistics.from_memberships(
                self.speakers, memberships[:, labels].astype(np.float32)
            )
            pairs = compute_pair_probabilities(statistics, self.linkage) - np.eye(len(labels))
            probabilities[np.ix_(labels, labels)] = pairs
        return probabilities


def _score_pairs(linkage: Mlp, features: FloatArray) -> FloatArray:
    return compute_sigmoid(linkage.compute_logits(features)[:, 0])


def compute_pair_probabilities(statistics: ClusterStatistics, linkage: Mlp) -> FloatArray:
    """Return (cluster_count, cluster_count) probabilities of being one speaker."""
    probabilities = np.eye(len(statistics.weights))
    first, second = np.triu_indices(len(probabilities), 1)
    scores = _score_pairs(linkage, statistics.extract_pair_features(first, second))
    probabilities[first, second] = probabilities[second, first] = scores
    return probabilities


def _compute_posterior(speakers: LocalSpeakers, memberships: FloatArray) -> FloatArray:
    """Return a (local_count, cluster_count) softmax over cosines, memberships and the constraints."""
    weights = (memberships.T * speakers.durations).astype(np.float32)
    cosines = sum(vectors @ l2_normalize(weights @ vectors).T for vectors in speakers.vectors) / 2
    logits = (6 + 10 * np.sqrt(speakers.durations[:, None].clip(0, 4))) * cosines + memberships
    windows = memberships.reshape(-1, LOCAL_SPEAKER_COUNT, memberships.shape[1])
    other_members = (windows.sum(axis=1, keepdims=True) - windows).reshape(memberships.shape)
    return compute_softmax(logits - 2 * other_members * (1 - memberships))


def extract_cluster_features(context: ClusterContext, assignment: LabelAssignment) -> dict[str, FloatArray]:
    """Return (row_count,) values by feature name."""
    speakers = assignment.speakers
    disagreements = np.array(
        [
            assignment.compute_disagreement(agreement[assignment.candidates, speakers[:, None]])
            for agreement in context.compute_agreements(assignment)
        ]
    )
    columns = {
        f"linkage_disagreement_{name}": disagreements[band].mean(axis=0) for name, band in BANDS.items()
    }
    # The hypothesis is evidence too, so the clusterings that agree with it get more weight.
    weights = compute_softmax(-25 * disagreements.sum(axis=1) / max(len(speakers), 1))
    columns["linkage_disagreement_nearest"] = weights @ disagreements
    label_frames = assignment.non_overlapped.sum(axis=0)
    for kernel in context.kernels:
        densities = context.compute_densities(assignment, kernel)
        columns |= extract_density_features(
            kernel, densities, label_frames, assignment.local_speakers, speakers
        )
    probabilities = context.compare_labels(assignment)
    is_larger = label_frames > label_frames[:, None]
    columns["speaker_duplicate_probability"] = probabilities.max(axis=1)[speakers]
    columns["speaker_larger_duplicate_probability"] = (probabilities * is_larger).max(axis=1)[speakers]
    return columns
