import numpy as np
import pytest

from dercast.core.embeddings import l2_normalize
from dercast.features.linkage import (
    PAIR_FEATURE_COUNT,
    ClusterStatistics,
    Constraints,
    LocalSpeakers,
    merge_greedily,
)


def build_speakers(labels, rng):
    """Return local speakers whose embeddings are noisy copies of one direction for each label."""
    vectors = tuple(
        l2_normalize(rng.normal(size=(5, 16))[labels] + 0.3 * rng.normal(size=(len(labels), 16)))
        for _ in range(2)
    )
    links = [Constraints(*rng.integers(len(labels), size=(2, 9)), rng.random(9)) for _ in range(2)]
    return LocalSpeakers(
        vectors, rng.uniform(1, 8, len(labels)), rng.normal(size=len(labels)), *links, np.full(5, 0.5)
    )


@pytest.mark.parametrize("seed", range(5))
def test_merged_statistics_equal_those_of_merged_memberships(seed):
    rng = np.random.default_rng(seed)
    speakers, labels = build_speakers(rng.integers(3, size=12), rng), rng.permutation(12) % 4
    merged = ClusterStatistics.from_memberships(speakers, np.eye(12)).merge_clusters(labels)
    expected = ClusterStatistics.from_memberships(speakers, np.eye(4)[labels])
    first, second = np.triu_indices(4, 1)
    features = merged.extract_pair_features(first, second)
    assert features.shape == (6, PAIR_FEATURE_COUNT)
    assert features == pytest.approx(expected.extract_pair_features(second, first), abs=1e-4)


@pytest.mark.parametrize("local_count", [12, 300])
def test_greedy_merges_pass_through_the_true_clustering(local_count):
    rng = np.random.default_rng(0)
    true_labels = np.arange(local_count) % 3
    speakers = build_speakers(true_labels, rng)
    memberships = speakers.build_initial_memberships()
    statistics = ClusterStatistics.from_memberships(speakers, memberships)
    merges = list(merge_greedily(statistics, lambda features: features[:, 0]))
    assert [merge.labels.max() for merge in merges] == list(range(memberships.shape[1] - 1))[::-1]
    assert (np.diff([merge.probability for merge in merges]) <= 0).all()
    labels = merges[-3].labels[memberships.argmax(axis=1)]
    assert np.array_equal(labels[:, None] == labels, true_labels[:, None] == true_labels)
