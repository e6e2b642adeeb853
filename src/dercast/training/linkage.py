"""Fitting the learned linkage: the probability that two clusters of local speakers are one speaker."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dercast.core.intervals import contains_times
from dercast.core.mlp import Mlp
from dercast.core.types import BoolArray, FloatArray
from dercast.evaluation.loading import LoadedRecording
from dercast.features.augmentation import extract_augmentation
from dercast.features.frame_index import compute_frame_times
from dercast.features.linkage import ClusterStatistics, LocalSpeakers, PairScorer, merge_greedily
from dercast.pretrained.segmentation import LOCAL_SPEAKER_COUNT
from dercast.training.optimizer import fit_classifier


class LinkageExample(NamedTuple):
    """The initial clusters of one recording: the fields of `ClusterStatistics`, and the reference."""

    pair_sums: FloatArray
    sums: FloatArray
    reference_cosines: FloatArray
    speaker_frames: FloatArray
    """(cluster_count, reference speakers + 1); the last column is 0, for a reference with no speech."""

    @classmethod
    def from_recording(cls, recording: LoadedRecording) -> Self:
        analysis = recording.analysis
        acoustic, embeddings, *_ = extract_augmentation(analysis, 0)
        speakers = LocalSpeakers.from_frames(acoustic, embeddings, analysis.frame_embeddings)
        memberships = speakers.build_initial_memberships()
        window_memberships = memberships.reshape(-1, LOCAL_SPEAKER_COUNT, memberships.shape[1])
        activity = acoustic.local_activity * acoustic.count_probabilities[:, 1:2]
        frames = np.einsum("fl,flc->cf", activity, window_memberships[acoustic.window_indices])
        times, speech = (
            compute_frame_times(analysis.duration),
            recording.item.reference.get_speaker_segments(),
        )
        is_active = [*(contains_times(segments, times) for segments in speech.values()), np.zeros(len(times))]
        statistics = ClusterStatistics.from_memberships(speakers, memberships)
        return cls(**vars(statistics), speaker_frames=frames @ np.transpose(is_active))


class ClusterPairs(NamedTuple):
    features: FloatArray
    is_same_speaker: BoolArray
    weights: FloatArray


def collect_pairs(examples: Sequence[LinkageExample]) -> list[ClusterPairs]:
    """Sample each example's pairs while clustering by GE2E's cosine, then by a linkage fitted to those."""
    rng = np.random.default_rng(0)
    by_cosine = [_sample_pairs(example, lambda features: features[:, 0], rng) for example in examples]
    linkage = fit_linkage(by_cosine)
    by_linkage = [
        _sample_pairs(example, lambda values: linkage.compute_logits(values)[:, 0], rng)
        for example in examples
    ]
    return [_concatenate_pairs(pairs) for pairs in zip(by_cosine, by_linkage, strict=True)]


def fit_linkage(pairs: Sequence[ClusterPairs]) -> Mlp:
    return fit_classifier(*_concatenate_pairs(pairs))


def _concatenate_pairs(pairs: Sequence[ClusterPairs]) -> ClusterPairs:
    return ClusterPairs(*map(np.concatenate, zip(*pairs, strict=True)))


def _sample_pairs(example: LinkageExample, score_pairs: PairScorer, rng: np.random.Generator) -> ClusterPairs:
    """Take the two best and two random candidate pairs before each merge."""
    initial = ClusterStatistics(*example[:3])
    labelings = [
        np.arange(len(initial.weights)),
        *(merge.labels for merge in merge_greedily(initial, score_pairs)),
    ]
    samples = []
    for labels in labelings:
        statistics = initial.merge_clusters(labels)
        first, second = statistics.find_candidate_pairs()
        features = statistics.extract_pair_features(first, second)
        rows = np.union1d(np.argsort(-score_pairs(features))[:2], rng.permutation(len(first))[:2])
        speakers = (np.eye(len(statistics.weights))[labels].T @ example.speaker_frames).argmax(axis=1)
        # A decision matters in proportion to the speech that it moves.
        fractions = (
            np.minimum(statistics.weights[first], statistics.weights[second]) / statistics.weights.sum()
        )
        samples.append(
            ClusterPairs(features[rows], (speakers[first] == speakers[second])[rows], fractions[rows] ** 0.5)
        )
    pairs = _concatenate_pairs(samples)
    return pairs._replace(weights=pairs.weights / np.sqrt(pairs.weights.sum() + 1e-9))
