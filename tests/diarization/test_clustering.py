"""Clustering and aggregation, on synthetic embeddings."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from dercast.audio import SAMPLE_RATE
from dercast.core.embeddings import l2_normalize
from dercast.diarization import spectral
from dercast.diarization.agglomerative import LightDiarizer, PyannoteDiarizer
from dercast.diarization.aggregation import aggregate_windows
from dercast.diarization.clustering import AgglomerativeClustering
from dercast.diarization.linkage import Dendrogram
from dercast.pretrained.embedding import LocalSpeakerEmbeddings
from dercast.pretrained.segmentation import FRAMES_PER_WINDOW, Segmentation

CLUSTERING_CONFIGS = {
    "light": LightDiarizer.clustering_config,
    "pyannote": PyannoteDiarizer.clustering_config,
}


def is_same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def generate_vectors(*sizes):
    """Return well-separated vectors and their labels."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(labels), 32)) * 0.03
    return l2_normalize(np.eye(32)[labels] + noise).astype(np.float32), labels


def build_embeddings(vectors, durations=5.0):
    count = len(vectors)
    return LocalSpeakerEmbeddings(
        np.arange(count), np.zeros((count, 2)), np.ones(count) * durations, np.ones(count, bool), vectors
    )


@pytest.mark.parametrize("linkage", ["average", "centroid"])
@given(seed=st.integers(0, 2**32 - 1), count=st.integers(2, 60), threshold=st.floats(0.2, 1.5))
def test_linkage_matches_scipy(linkage, seed, count, threshold):
    vectors = l2_normalize(np.random.default_rng(seed).normal(size=(count, 4)))
    dendrogram, expected = Dendrogram(vectors, linkage), hierarchy.linkage(vectors, linkage)
    assert dendrogram.heights == pytest.approx(expected[:, 2], abs=1e-6)
    labels = dendrogram.compute_labels(dendrogram.count_merges(threshold))
    assert is_same_partition(labels, hierarchy.fcluster(expected, threshold, "distance"))


@pytest.mark.parametrize("config", CLUSTERING_CONFIGS.values(), ids=CLUSTERING_CONFIGS)
def test_a_small_cluster_is_not_a_speaker_unless_the_bounds_require_it(config):
    vectors, true_labels = generate_vectors(20, 20, 2)
    clustering = AgglomerativeClustering(build_embeddings(vectors), config)
    assert len(set(clustering.assign_labels(0.8))) == 2
    assert is_same_partition(clustering.assign_labels(0.8)[:40], true_labels[:40])
    for count in (1, 3, 7, 42):
        assert len(clustering.get_centroids(0.8, (count, count))) == count


@pytest.mark.parametrize("config", CLUSTERING_CONFIGS.values(), ids=CLUSTERING_CONFIGS)
def test_short_local_speakers_are_only_assigned(config):
    vectors, true_labels = generate_vectors(10, 10, 10)
    embeddings = build_embeddings(vectors, np.where(true_labels == 2, 1.0, 5.0))
    assert len(set(AgglomerativeClustering(embeddings, config).assign_labels(0.8))) == 2
    assert is_same_partition(
        AgglomerativeClustering(embeddings, replace(config, min_duration=0)).assign_labels(0.8), true_labels
    )


def test_hours_of_embeddings_need_little_memory():
    vectors, true_labels = generate_vectors(12_000, 12_000, 1_000)
    tracemalloc.start()
    try:
        labels = AgglomerativeClustering(
            build_embeddings(vectors), CLUSTERING_CONFIGS["pyannote"]
        ).assign_labels(0.8)
        assert tracemalloc.get_traced_memory()[1] < 200 << 20
    finally:
        tracemalloc.stop()
    assert is_same_partition(labels, true_labels)


def test_spectral_clustering_counts_speakers_within_bounds():
    vectors, true_labels = generate_vectors(25, 20, 15)
    assert is_same_partition(spectral.cluster_spectrally(vectors), true_labels)
    assert len(set(spectral.cluster_spectrally(vectors, (5, 5)))) == 5
    assert len(set(spectral.cluster_spectrally(vectors, (1, 2)))) <= 2
    assert spectral.cluster_spectrally(vectors[[0, -1]]).tolist() == [0, 0]


def test_a_speaker_change_is_at_the_midpoint_of_the_overlap():
    segments = spectral.split_subsegments(np.array([[0, 2.8], [4, 4.2], [5, 5.5]]), 0.75)
    assert segments.tolist() == [[0, 1.5], [0.75, 2.25], [1.5, 2.8], [5, 5.5]]
    turns = spectral.merge_subsegments(segments, np.array([0, 0, 1, 1]), 6)
    assert turns.segments.tolist() == [[0, 1.875], [1.875, 2.8], [5, 5.5]]
    assert [name[-1] for name in turns.speakers] == ["0", "1", "1"]


def test_overlap_gets_an_extra_speaker_unless_the_maximum_is_one():
    one_then_two = np.eye(7)[np.where(np.arange(FRAMES_PER_WINDOW) < 295, 1, 4)]
    segmentation = Segmentation(np.array([0, 10 * SAMPLE_RATE]), np.stack([one_then_two] * 2))
    speaker_indices, labels = np.array([0, 1, 3, 4]), np.zeros(4, int)
    main, extra = aggregate_windows(segmentation, speaker_indices, labels, 20).get_speaker_segments().values()
    assert main == pytest.approx(np.array([[0, 20]]), abs=0.05)
    assert extra == pytest.approx(np.array([[5, 10], [15, 20]]), abs=0.05)
    assert (
        len(
            aggregate_windows(segmentation, speaker_indices, labels, 20, bounds=(1, 1)).get_speaker_segments()
        )
        == 1
    )
