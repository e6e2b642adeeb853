"""Small cases whose answers can be worked out by hand."""

from dataclasses import FrozenInstanceError

import pytest

from dercast import DercastError, Turns, score
from dercast.core.intervals import as_segments
from dercast.scoring.alignment import Alignment
from dercast.scoring.error_timeline import build_error_timeline
from dercast.scoring.protocol import Protocol
from dercast.scoring.timeline import ScoringInput

REFERENCE = [(0, 4, "A"), (4, 8, "B")]
HYPOTHESIS = [(0, 3, "x"), (3, 7, "y"), (8, 9, "x")]
COLLAR, SKIP = {"collar": 0.25}, {"skip_overlap": True}


def parse_turns(text):
    """Turns from "A 0 10, B 4 6"."""
    return [(float(a), float(b), name) for name, a, b in map(str.split, text.split(","))]


def test_the_worked_example():
    result = score(REFERENCE, HYPOTHESIS, uem=[(0, 10)], explain=True)
    assert (result.total, result.miss, result.false_alarm, result.confusion) == (8, 1, 1, 1)
    assert result.der == 0.375
    assert result.recordings[0].mapping == {"x": "A", "y": "B"}
    assert result.explanations[0].runner_up_confusion == 6


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "default", "md_eval", "pyannote"),
    [
        ("A 0 10", "x 0 9", COLLAR, 7.89, 7.89, 7.89),
        ("A 2 8", "x 0 10", {}, 66.67, 0, 66.67),
        ("A 0 1, A 2 3, A 4 5, B 6 8.5", "x 0 1, x 2 3, x 4 5, x 6 8.5", COLLAR, 42.86, 57.14, 42.86),
        ("A 0 6, B 0 5, C 6 9", "x 0 9", SKIP, 25, 75, 25),
        ("A 0 2, B 3 4, B 5 6", "x 0 2, x 3 4, x 5 6", COLLAR, 40, 40, 40),
        ("B 0 2, A 3 4, A 5 6", "x 0 2, x 3 4, x 5 6", COLLAR, 40, 60, 40),
        ("A 0 6, A 4 10", "x 0 10", {}, 0, 0, 16.67),
        ("A 0 10", "x 0 6, x 4 10", {}, 0, 0, 20),
        ("A 0 6, A 4 10", "x 0 9", COLLAR, 7.89, 8.82, 22.5),
        ("A 0 6, A 4 10", "x 0 9", SKIP, 10, 12.5, 12.5),
        ("A 0 10, A 0 10", "x 0 9", {}, 10, 10, 55),
        ("A 0 5, A 5 10", "x 0 9", COLLAR, 8.33, 8.33, 8.33),
        ("A 0 10, B 5 5", "x 0 9", COLLAR, 7.89, 8.33, 7.89),
        ("A 0 10", "x 0 9, y 5 5", {}, 10, 10, 10),
        ("A 0 0.014", "x 0 0.0054", {}, 61.43, 61.43, 61.43),
        ("A 0 10", "x 0 7", {"uem": [(2, 8)], **COLLAR}, 16.67, 16.67, 16.67),
        ("A 0 10", "x 0 7", {"uem": [(0, 4), (4, 8)], **COLLAR}, 12.9, 12.9, 12.9),
        ("A 0 10", "x 0 7", {"uem": [(0, 6), (4, 8)]}, 12.5, 12.5, 12.5),
        ("A 0 10", "x 0 7", {"uem": [(0, 1e99)]}, 30, 30, 30),
        ("A 0 10, B 0 4", "x 0 10", {"uem": [(0, 2), (6, 10)], **SKIP}, 0, 0, 0),
    ],
)
def test_der_under_each_convention(reference, hypothesis, options, default, md_eval, pyannote):
    for convention, expected in {None: default, "md-eval": md_eval, "pyannote": pyannote}.items():
        result = score(parse_turns(reference), parse_turns(hypothesis), convention=convention, **options)
        assert 100 * result.der == pytest.approx(expected, abs=0.005), convention


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "default", "pyannote"),
    [
        ("A 0 20, B 20 23", "x 14 23", {}, 83.33, 86.96),
        ("A 0 10", "x 0.2 9.8", COLLAR, 0, 0),
        ("A 0 6, B 0 5, C 6 9", "x 0 9", SKIP, 62.5, 62.5),
        ("A 0 1.009", "x 0 0.991", {}, 1.78, 1.78),
    ],
)
def test_jer(reference, hypothesis, options, default, pyannote):
    for convention, expected in {None: default, "pyannote": pyannote}.items():
        result = score(parse_turns(reference), parse_turns(hypothesis), convention=convention, **options)
        assert 100 * result.jer == pytest.approx(expected, abs=0.005)


def test_only_the_reference_can_mark_time_as_noscore():
    whole, holed = Turns.from_tuples([(0, 10, "A")]), Turns.from_tuples([(0, 4, "x"), (6, 10, "x")])
    unknown = as_segments([4, 6])
    assert score(Turns(whole.segments, whole.speakers, noscore_segments=unknown), holed).total == 8
    assert score(whole, Turns(holed.segments, holed.speakers, noscore_segments=unknown)).miss == 2


def test_no_scored_speech_gives_no_rate_but_keeps_its_false_alarm():
    references = {"r": [(0, 10, "A")], "s": [(1, 1.4, "A")]}
    result = score(references, {"r": [(0, 10, "x")], "s": [(0, 3, "x")]}, collar=0.25)
    assert (result["s"].der, result["s"].jer, result["s"].false_alarm) == (None, None, 2.1)
    assert result.der == pytest.approx(2.1 / 9.5)


def test_results_are_frozen_and_add_their_seconds():
    first, second = score({"a": REFERENCE}, {"a": HYPOTHESIS}), score({"b": [(0, 2, "A")]}, {"b": []})
    both = first + second
    assert both == sum([first, second]) == score({"a": REFERENCE, "b": [(0, 2, "A")]}, {"a": HYPOTHESIS})
    assert both.der == 0.5
    assert sum(both.recordings) == both.overall
    with pytest.raises(FrozenInstanceError):
        both.miss = 0
    with pytest.raises(DercastError, match=r"collar is 0\.0 against 0\.25"):
        first + score(REFERENCE, HYPOTHESIS, collar=0.25)


def test_the_timeline_omits_what_is_not_scored():
    recording = ScoringInput(
        "recording", Turns.from_tuples(REFERENCE), Turns.from_tuples(HYPOTHESIS), as_segments([2, 7.5])
    )
    timeline = build_error_timeline(Alignment([recording], Protocol(0.25, False, "default", True)))
    assert timeline.start.tolist() == [2, 3, 4.25, 7]
    assert timeline.end.tolist() == [3, 3.75, 7, 7.5]
    assert (timeline.confusion.tolist(), timeline.miss.tolist()) == ([0, 1, 0, 0], [0, 0, 0, 1])


def test_a_label_for_every_turn():
    reference = [(n, n + 1, f"A{n % 50}") for n in range(5000)]
    result = score(reference, [(n, n + 1, f"x{n}") for n in range(5000)])
    assert result.confusion == 4950


@pytest.mark.parametrize(
    ("reference", "options", "cause"),
    [
        ([(-1, 2, "A")], {}, "-1"),
        ([(3, 2, "A")], {}, "3"),
        ([(0, float("nan"), "A")], {}, "nan"),
        ([(0, 1e12, "A")], {}, "over the limit"),
        (REFERENCE, {"collar": -1}, "collar"),
        (REFERENCE, {"collar": float("nan")}, "collar"),
        (REFERENCE, {"convention": "nist"}, "md-eval, pyannote"),
        (REFERENCE, {"uem": [(5, 1)]}, "`uem`"),
        (REFERENCE, {"uem": (0, 10)}, "`uem`"),
    ],
)
def test_unusable_arguments_are_rejected(reference, options, cause):
    with pytest.raises(DercastError, match=cause):
        score(reference, HYPOTHESIS, **options)


def test_sizes_beyond_any_real_use_are_rejected():
    turns = [(n, n + 1, str(n)) for n in range(4000)]
    with pytest.raises(DercastError, match="labels identify speakers"):
        score(turns, turns)
    stacked_turns = [(0, 1, "A")] * 5000
    with pytest.raises(DercastError, match="overlapping turns"):
        score(stacked_turns, stacked_turns, convention="pyannote")
