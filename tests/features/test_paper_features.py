from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import davies_bouldin_score, silhouette_score

from dercast import Estimator
from dercast.audio import SAMPLE_RATE
from dercast.core.embeddings import Embeddings, l2_normalize
from dercast.core.intervals import as_segments
from dercast.core.turns import Turns
from dercast.features.inputs import EstimationInput
from dercast.features.paper import compute_dnsmos, compute_vad_difference_rate, extract_paper_features
from dercast.features.separation import (
    compute_davies_bouldin,
    compute_separation,
    compute_silhouette,
    find_dominant_speakers,
    label_local_speakers,
)
from dercast.formats import read_turns
from dercast.pretrained.dnsmos import list_dnsmos_windows
from dercast.pretrained.segmentation import FRAMES_PER_WINDOW, Segmentation


def build_stub_input(turns, uem=None, embeddings=None, **analysis_attributes):
    analysis = SimpleNamespace(duration=100.0, **analysis_attributes)
    return EstimationInput.from_hypothesis(analysis, Turns.from_tuples(turns), uem, embeddings)


@given(st.integers(0, 10**6), st.sampled_from([(3, 2), (20, 4), (60, 50), (1300, 600)]))
def test_separation_matches_scikit_learn(seed, counts):
    vector_count, speaker_count = counts
    rng = np.random.default_rng(seed)
    extra_labels = rng.integers(speaker_count, size=vector_count - speaker_count)
    labels = rng.permutation(np.r_[np.arange(speaker_count), extra_labels])
    vectors = l2_normalize(rng.normal(size=(speaker_count, 8))[labels] + rng.normal(size=(vector_count, 8)))
    assert compute_davies_bouldin(vectors, labels) == pytest.approx(
        davies_bouldin_score(vectors, labels), rel=1e-5
    )
    assert compute_silhouette(vectors, labels) == pytest.approx(
        silhouette_score(vectors, labels, metric="cosine")
    )


def test_identical_embeddings_give_finite_indices():
    vectors, labels = l2_normalize(np.ones((6, 4))), np.array([0, 0, 0, 1, 1, 1])
    assert compute_davies_bouldin(vectors, labels) == 0
    assert compute_silhouette(vectors, labels) == pytest.approx(0, abs=1e-6)


def test_segment_is_assigned_to_dominant_speaker():
    speech = [as_segments([0, 3]), as_segments([2, 6])]
    queries = as_segments([(0, 1), (1, 3.5), (2.5, 5), (7, 8), (5, 5)])
    assert find_dominant_speakers(speech, queries).tolist() == [0, 0, 1, -1, 1]


def test_fully_overlapped_speaker_is_matched_to_local_speaker():
    # In each window, one local speaker is always active and a second is active in the second half.
    window = np.eye(7)[np.where(np.arange(FRAMES_PER_WINDOW) < 295, 1, 4)]
    segmentation = Segmentation(np.arange(3) * 10 * SAMPLE_RATE, np.stack([window] * 3))
    labels = label_local_speakers([as_segments([0, 20]), as_segments([6, 9])], segmentation)
    assert labels.reshape(3, 3).tolist() == [[0, 1, -1], [0, 0, -1], [-1, -1, -1]]
    assert label_local_speakers([], segmentation).tolist() == [-1] * 9


def test_system_embeddings_keep_labels_and_respect_uem():
    vectors = l2_normalize(np.array([[1, 0.1], [1, -0.1], [0.1, 1], [-0.1, 1], [1, 0]]))
    segments, labels = as_segments([(start, start + 1) for start in range(5)]), np.array([0, 0, 1, 1, 1])
    labeled, unlabeled = Embeddings(vectors, segments, "x", labels), Embeddings(vectors, segments, "x")
    turns, scored = [(0, 5, "a")], (vectors[:4], labels[:4])
    separation = compute_separation(build_stub_input(turns, as_segments([0, 4]), labeled))
    assert separation == (compute_davies_bouldin(*scored), compute_silhouette(*scored))
    assert compute_separation(build_stub_input(turns, None, labeled))[1] < separation[1]
    assert compute_separation(build_stub_input(turns, None, unlabeled)) == (None, None)


@pytest.mark.parametrize(("uem", "expected"), [([0, 100], 0.5), ([20, 40], -0.5), ([0, 10], None)])
def test_vad_difference_rate_is_signed_and_requires_speech(uem, expected):
    segments = {
        "webrtc_speech_segments": as_segments([0, 30]),
        "silero_speech_segments": as_segments([20, 40]),
    }
    assert compute_vad_difference_rate(build_stub_input([], as_segments(uem), **segments)) == expected


def test_dnsmos_weights_and_samples_segments_by_duration():
    window_counts = []

    def get_scores(windows):
        window_counts.append(len(windows))
        return np.array(
            [[0, 0, 4.0 if stop - start > 20 * SAMPLE_RATE else 2.0] for start, stop, _ in windows]
        )

    inputs = build_stub_input([(0, 30, "a"), (40, 45, "b"), (50, 55, "a")], get_dnsmos_scores=get_scores)
    assert [compute_dnsmos(inputs, None), compute_dnsmos(inputs, 4)] == pytest.approx([3.5, 3.5])
    assert window_counts == [len(list_dnsmos_windows(0, 30 * SAMPLE_RATE)) + 2, 4]
    assert compute_dnsmos(build_stub_input([], get_dnsmos_scores=get_scores), 4) is None


def test_features_ignore_labels_and_detect_bad_clustering(example):
    analysis = Estimator("paper").analyse(example)
    [turns] = read_turns(example.with_suffix(".rttm")).values()

    def extract_features(rows):
        return extract_paper_features(EstimationInput(analysis, Turns.from_tuples(rows)), dnsmos_windows=2)

    correct = extract_features(turns)
    assert 1 < correct["dnsmos"] < 5
    assert (
        extract_features([(start, end, speaker[::-1]) for start, end, speaker, _ in list(turns)[::-1]])
        == correct
    )
    incorrect = extract_features(
        [(start, start + 2, str(start % 6)) for start in range(0, int(turns.end) - 2, 2)]
    )
    assert incorrect["silhouette"] < correct["silhouette"] - 0.1
    assert incorrect["davies_bouldin"] > correct["davies_bouldin"]
