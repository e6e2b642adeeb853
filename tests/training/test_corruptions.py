"""Each corruption causes the error type that it is meant to, as measured by the exact scorer."""

import numpy as np
import pytest

from dercast.core.intervals import as_segments
from dercast.core.turns import Turns
from dercast.scoring import score_recording
from dercast.training import corruptions
from dercast.training.corruptions import CORRUPTION_WEIGHTS, apply_corruptions, sample_corruptions

DURATION = 125.0
SEEDS = range(40)
# Three speakers take turns of 3 s, separated by pauses of 1 s.
SPEECH = [as_segments([(start, start + 3) for start in range(2 + 4 * index, 120, 12)]) for index in range(3)]
OVERLAPPED = [as_segments([(0, 10), (10.2, 14), (30, 31)]), as_segments([(4, 5), (13, 20)])]
# Sampling separates phrases by a microsecond.
TOLERANCE_SECONDS = 1e-3


def corrupt(corruption, seed, speech=SPEECH):
    return apply_corruptions(speech, [corruption], DURATION, np.random.default_rng(seed))


def convert_to_turns(speech):
    return Turns.from_speaker_segments({str(index): segments for index, segments in enumerate(speech)})


@pytest.mark.parametrize(
    ("corruption", "error_type"),
    [
        (corruptions.merge_speakers, "confusion"),
        (corruptions.split_speaker, "confusion"),
        (corruptions.swap_speakers, "confusion"),
        (corruptions.relabel_turns, "confusion"),
        (corruptions.delete_speech, "miss"),
        (corruptions.insert_false_alarms, "false_alarm"),
        (corruptions.duplicate_turns, "false_alarm"),
    ],
)
def test_corruption_causes_only_its_error_type(corruption, error_type):
    reference = convert_to_turns(SPEECH)
    scores = [score_recording(reference, convert_to_turns(corrupt(corruption, seed))) for seed in SEEDS]
    assert np.mean([getattr(score, error_type) > 1 for score in scores]) > 0.7
    assert max(score.error - getattr(score, error_type) for score in scores) < TOLERANCE_SECONDS


def test_merging_removes_speakers_and_splitting_adds_one():
    assert {len(corrupt(corruptions.merge_speakers, seed)) for seed in SEEDS} == {1, 2}
    counts = [len(corrupt(corruptions.split_speaker, seed)) for seed in SEEDS]
    assert set(counts) <= {3, 4}
    assert np.mean(counts) > 3.8


def test_jitter_moves_every_boundary_slightly():
    for seed in SEEDS:
        offsets = np.abs(np.array(corrupt(corruptions.jitter_boundaries, seed)) - SPEECH)
        assert 0 < offsets.min() <= offsets.max() < 1.2


def test_shift_moves_all_speakers_by_one_offset():
    offsets = []
    for seed in SEEDS:
        first, second = corrupt(corruptions.shift_times, seed, [as_segments([5, 6]), as_segments([7, 9])])
        offsets.append(offset := first[0, 0] - 5)
        assert np.vstack([first, second]) - offset == pytest.approx(np.array([[5, 6], [7, 9]]))
    assert np.median(np.abs(offsets)) < 1 < 10 < max(offsets)


def test_dropping_overlap_keeps_the_longer_turn():
    first, second = corrupt(corruptions.drop_overlap, 0, OVERLAPPED)
    assert first.tolist() == [[0, 10], [10.2, 13], [30, 31]]
    assert second.tolist() == [[13, 20]]


def test_transcript_bridges_short_pauses_and_has_no_overlap():
    for seed in SEEDS:
        first, second = corrupt(corruptions.simulate_transcript, seed, OVERLAPPED)
        assert first.tolist() == [[0, 13], [30, 31]]
        assert second.tolist() == [[13, 20]]


@pytest.mark.parametrize("speech", [SPEECH, OVERLAPPED, [as_segments([0, 0.3])], []])
def test_any_chain_gives_valid_segments_and_leaves_its_input_unchanged(speech):
    original = [segments.copy() for segments in speech]
    for seed in range(150):
        rng = np.random.default_rng(seed)
        chain = [*sample_corruptions(rng), *([corruptions.duplicate_turns] if seed % 5 == 0 else [])]
        for segments in apply_corruptions(speech, chain, DURATION, rng):
            assert len(segments)
            assert 0 <= segments.min() < segments.max() <= DURATION
            assert (np.diff(segments.ravel()) > 0).all()
    assert all(map(np.array_equal, speech, original, strict=True))


def test_sampling_draws_distinct_corruptions_of_every_kind():
    chains = [sample_corruptions(np.random.default_rng(seed)) for seed in range(200)]
    assert {len(chain) for chain in chains} == {1, 2, 3}
    assert all(len(set(chain)) == len(chain) for chain in chains)
    assert {corruption for chain in chains for corruption in chain} == set(CORRUPTION_WEIGHTS)
