import numpy as np
import pytest

from dercast.core.intervals import as_segments, contains_times, merge_intervals
from dercast.features.alignment import Alignment, measure_alignment
from dercast.features.frame_index import compute_frame_times

DURATION = 180
TIMES = compute_frame_times(DURATION)
SEEDS = range(20)


def generate_speech(seed):
    rng = np.random.default_rng(seed)
    durations = np.column_stack([0.3 + rng.exponential(1.5, 100), 0.5 + rng.exponential(3, 100)])
    segments = as_segments(np.cumsum(durations))
    return segments[segments[:, 1] < DURATION]


def measure_against(speech, hypothesis, is_scored=TIMES > 0):
    noise = np.random.default_rng(0).normal(0, 0.1, len(TIMES))
    return measure_alignment((contains_times(speech, TIMES) + noise).clip(0, 1), hypothesis, is_scored)


CORRUPTIONS = {
    "none": lambda speech, rng: speech,
    "empty": lambda speech, rng: speech[:0],
    "one turn": lambda speech, rng: as_segments([0, DURATION]),
    "fixed windows": lambda speech, rng: np.arange(0, DURATION, 5.0)[:, None] + [0, 4.5],
    "bridged": lambda speech, rng: merge_intervals(speech, 2),
    "padded": lambda speech, rng: (speech + np.array([-0.5, 0.5])).clip(0),
    "rounded": lambda speech, rng: speech.round(),
    "jittered": lambda speech, rng: (speech + rng.normal(0, 0.5, speech.shape)).clip(0),
    "deleted": lambda speech, rng: speech[::3],
    "truncated": lambda speech, rng: speech[:8],
    "false alarms": lambda speech, rng: np.vstack(
        [speech, rng.uniform(0, DURATION - 2, (40, 1)) + np.array([0, 2])]
    ),
}


@pytest.mark.parametrize("corrupt", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_bad_or_coarse_hypothesis_has_no_offset_or_mismatch(corrupt):
    for seed in SEEDS:
        speech = generate_speech(seed)
        assert measure_against(speech, corrupt(speech, np.random.default_rng(seed))) == Alignment()


@pytest.mark.parametrize("offset", [-30, -4, -1, 1, 4, 60])
def test_offset_is_recovered(offset):
    for seed in SEEDS:
        speech = generate_speech(seed)
        alignment = measure_against(speech, (speech - offset).clip(0))
        assert alignment == (pytest.approx(offset, abs=0.11), False)


def test_unrelated_hypothesis_is_mismatch():
    alignments = [measure_against(generate_speech(seed), generate_speech(seed + 100)) for seed in range(100)]
    assert all(alignment.offset is None for alignment in alignments)
    assert sum(alignment.is_mismatch for alignment in alignments) >= 90


def test_only_scored_frames_are_compared():
    speech, unrelated = generate_speech(0), generate_speech(1)
    hypothesis = np.vstack([speech[speech[:, 1] < 60], unrelated[unrelated[:, 0] > 60]])
    assert measure_against(speech, hypothesis, TIMES < 60) == Alignment()
    assert measure_against(speech, hypothesis, TIMES > 60).is_mismatch
    assert measure_against(speech, hypothesis, TIMES < 0) == Alignment()
