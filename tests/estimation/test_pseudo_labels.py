from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast.core.intervals import as_segments
from dercast.core.turns import Turns
from dercast.estimation.pseudo_labels import YieldCurve, rank_segments


def build_frame_errors(*error_by_second):
    errors = np.repeat(error_by_second, 10)
    return np.column_stack([errors, np.ones(len(errors))])


def select_intervals(turns, frame_errors, max_risk=0.05, min_duration=10, uem=None):
    ranked = rank_segments(turns, frame_errors, len(frame_errors) / 10, min_duration, uem)
    return [chunk[:2] for chunk in ranked.select_chunks(max_risk)]


def test_chunks_avoid_errors_and_short_fragments():
    turns = Turns.from_tuples([(0, 40, "A")])
    frame_errors = build_frame_errors(*[0] * 20, *[1] * 5, *[0] * 8, *[1] * 7)
    assert select_intervals(turns, frame_errors) == [(0, 20)]
    assert select_intervals(turns, frame_errors, min_duration=4) == [(0, 20), (25, 33)]


def test_missed_speech_between_turns_counts():
    turns = Turns.from_tuples([(0, 4, "A"), (6, 10, "B")])
    assert select_intervals(turns, build_frame_errors(*[0] * 10)) == [(0, 10)]
    assert select_intervals(turns, build_frame_errors(*[0] * 4, 1, 1, *[0] * 4)) == []


def test_turn_with_text_is_never_cut():
    frame_errors = build_frame_errors(*[0] * 15, *[1] * 5)
    assert select_intervals(Turns.from_tuples([(0, 20, "A")]), frame_errors) == [(0, 10)]
    assert select_intervals(Turns.from_tuples([(0, 20, "A", "hello")]), frame_errors) == []


def test_chunks_stay_inside_the_uem_and_outside_unlabeled_speech():
    turns = replace(Turns.from_tuples([(0, 60, "A")]), noscore_segments=as_segments([20, 22]))
    uem = as_segments([5, 40, 50, 55])
    assert select_intervals(turns, build_frame_errors(*[0] * 60), uem=uem) == [(5, 20), (22, 40)]


def test_one_threshold_serves_every_recording():
    turns, curve = Turns.from_tuples([(0, 20, "A")]), YieldCurve()
    recordings = [
        rank_segments(turns, build_frame_errors(*[error] * 20), 20, 10) for error in (0.4, 0.1, 0.3)
    ]
    for ranked in recordings:
        curve.add(ranked)
    max_risk = curve.find_max_risk(0.6)
    assert max_risk == pytest.approx(0.3, rel=0.002)
    assert [len(ranked.select_chunks(max_risk)) for ranked in recordings] == [0, 1, 1]


@given(st.integers(0, 10**6), st.floats(0, 12), st.floats(0, 1), st.booleans())
def test_every_chunk_meets_both_limits(seed, min_duration, max_risk, has_text):
    generator = np.random.default_rng(seed)
    starts = generator.uniform(0, 60, generator.integers(0, 25)).round(3).tolist()
    rows = [(start, start + generator.uniform(0, 5), "A", "hi" if has_text else None) for start in starts]
    frame_errors = build_frame_errors(*generator.random(60) ** 4)
    for chunk in rank_segments(Turns.from_tuples(rows), frame_errors, 60, min_duration).select_chunks(
        max_risk
    ):
        assert chunk.end - chunk.start >= min_duration - 1e-9 and chunk.expected_der <= max_risk + 1e-9
        overlapping = sorted(row for row in rows if row[0] < chunk.end and row[1] > chunk.start)
        assert len(chunk.turns) == len(overlapping) > 0
        assert chunk.turns == overlapping or not has_text
