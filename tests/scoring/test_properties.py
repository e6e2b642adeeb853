"""The scorer against brute force: half-second frames, and every possible mapping."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dercast import Turns, score
from dercast.core.intervals import as_segments
from dercast.scoring.alignment import Alignment
from dercast.scoring.assignment import solve_assignment
from dercast.scoring.error_timeline import build_error_timeline
from dercast.scoring.timeline import ScoringInput

FRAMES = np.arange(0.25, 30, 0.5).tolist()
spans = st.builds(lambda start, length: (start, start + length), st.integers(0, 18), st.integers(0, 8))


def generate_turns(names):
    return st.lists(st.builds(lambda span, name: (*span, name), spans, st.sampled_from(names)), max_size=9)


references, hypotheses = generate_turns("ABC"), generate_turns("wxyz")
options = st.fixed_dictionaries(
    {
        "uem": st.none() | st.lists(spans, min_size=1, max_size=3),
        "collar": st.sampled_from([0, 0.5, 1]),
        "skip_overlap": st.booleans(),
    }
)


def count_active_speakers(turns, time, once):
    names = [name for start, end, name in turns if start < time < end]
    return Counter(set(names) if once else names)


def list_scored_frames(reference, hypothesis, uem, collar, skip_overlap, once):
    spoken = [turn for turn in reference if turn[0] < turn[1]]
    boundaries = [
        time
        for *span, name in spoken
        for time in span
        if not (once and name in count_active_speakers(spoken, time, once))
    ]
    frames = [
        (count_active_speakers(reference, time, once), count_active_speakers(hypothesis, time, once))
        for time in FRAMES
        if (uem is None or any(start < time < end for start, end in uem))
        and all(abs(time - boundary) > collar for boundary in boundaries)
    ]
    return [
        (ref_counts, hyp_counts)
        for ref_counts, hyp_counts in frames
        if not (skip_overlap and ref_counts.total() > 1)
    ]


def compute_confusion(frames, mapping):
    return (
        sum(
            min(ref_counts.total(), hyp_counts.total())
            - sum(min(ref_counts[r], hyp_counts[h]) for h, r in mapping.items())
            for ref_counts, hyp_counts in frames
        )
        / 2
    )


def generate_mappings():
    return [dict(zip(labels, "ABC", strict=True)) for labels in permutations("wxyz", 3)]


@settings(max_examples=150)
@given(references, hypotheses, options)
def test_the_default_equals_brute_force(reference, hypothesis, options):
    (result,) = score(reference, hypothesis, **options).recordings
    frames = list_scored_frames(reference, hypothesis, **options, once=True)
    assert result.total == sum(ref_counts.total() for ref_counts, _ in frames) / 2
    assert (
        result.miss
        == sum(max(ref_counts.total() - hyp_counts.total(), 0) for ref_counts, hyp_counts in frames) / 2
    )
    assert (
        result.false_alarm
        == sum(max(hyp_counts.total() - ref_counts.total(), 0) for ref_counts, hyp_counts in frames) / 2
    )
    assert result.confusion == min(compute_confusion(frames, mapping) for mapping in generate_mappings())
    assert result.confusion == compute_confusion(frames, result.mapping)

    present = {name for ref_counts, _ in frames for name in ref_counts}

    def compute_jaccard_error(h, r):
        both = sum(r in ref_counts and h in hyp_counts for ref_counts, hyp_counts in frames)
        return 1 - both / sum(r in ref_counts or h in hyp_counts for ref_counts, hyp_counts in frames)

    min_error = min(
        sum(compute_jaccard_error(h, r) for h, r in m.items() if r in present) for m in generate_mappings()
    )
    assert result.jer == (pytest.approx(min_error / len(present)) if present else None)


@given(references, hypotheses, options)
def test_pyannote_counts_every_turn(reference, hypothesis, options):
    (result,) = score(reference, hypothesis, convention="pyannote", **options).recordings
    frames = list_scored_frames(reference, hypothesis, **options, once=False)

    def count_matched_frames(mapping):
        return sum(
            ref_counts[r] * hyp_counts[h] for ref_counts, hyp_counts in frames for h, r in mapping.items()
        )

    assert result.total == sum(ref_counts.total() for ref_counts, _ in frames) / 2
    assert count_matched_frames(result.mapping) == max(map(count_matched_frames, generate_mappings()))
    assert result.confusion == compute_confusion(frames, result.mapping)


@settings(max_examples=150)
@given(references, hypotheses, options, st.randoms(), st.sampled_from([0, 0.1, 1234.567, 86400.0001]))
def test_renaming_reordering_and_shifting_change_nothing(reference, hypothesis, options, random, shift):
    names = dict(zip("ABCwxyz", random.sample("abcdefg", 7), strict=True))

    def transform_turns(turns):
        return [(a + shift, b + shift, names[name]) for a, b, name in random.sample(turns, len(turns))]

    uem = options["uem"] and [(a + shift, b + shift) for a, b in options["uem"]]
    before = score(reference, hypothesis, **options)
    after = score(transform_turns(reference), transform_turns(hypothesis), **options | {"uem": uem})
    assert after.overall == before.overall
    if not shift:
        assert after.recordings[0].reference_fingerprint == before.recordings[0].reference_fingerprint


@given(
    st.lists(st.tuples(references, hypotheses), min_size=2, max_size=4),
    options,
    st.sampled_from([None, "md-eval", "pyannote"]),
)
def test_a_recording_scores_the_same_alone_and_among_others(pairs, options, convention):
    def score_subset(rows):
        uem = options["uem"] and {str(n): options["uem"] for n in rows}
        sides = ({str(n): pairs[n][which] for n in rows} for which in (0, 1))
        return score(*sides, convention=convention, **options | {"uem": uem}).recordings

    assert score_subset(range(len(pairs))) == tuple(score_subset([n])[0] for n in range(len(pairs)))


@given(references, hypotheses, options, st.sampled_from([None, "md-eval", "pyannote"]))
def test_the_timeline_and_the_breakdown_add_up_to_the_score(reference, hypothesis, options, convention):
    result = score(reference, hypothesis, convention=convention, explain=True, **options)
    uem = options["uem"] and as_segments(options["uem"])
    recording = ScoringInput("recording", Turns.from_tuples(reference), Turns.from_tuples(hypothesis), uem)
    timeline = build_error_timeline(Alignment([recording], result.protocol))
    intervals = result.explanations[0].intervals
    assert sum((i.end - i.start) * len(i.reference) for i in intervals) == result.total
    for kind in ("miss", "false_alarm", "confusion"):
        assert (timeline.end - timeline.start) @ getattr(timeline, kind) == getattr(result, kind)
        assert sum((i.end - i.start) * getattr(i, kind) for i in intervals) == getattr(result, kind)


@given(hypotheses, options)
def test_the_runner_up_is_the_best_other_mapping(hypothesis, options):
    reference = [(0, 8, "A"), (6, 15, "B"), (15, 26, "C")]
    hypothesis = hypothesis + [(0, 0, name) for name in "wxyz"]
    result = score(reference, hypothesis, explain=True, **options)
    frames = list_scored_frames(reference, hypothesis, **options, once=True)
    best = result.recordings[0].mapping.items()
    others = [
        compute_confusion(frames, mapping) for mapping in generate_mappings() if not best <= mapping.items()
    ]
    assert result.explanations[0].runner_up_confusion == min(others, default=None)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (4, 4), (3, 6), (6, 3), (2, 11), (13, 3)])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e15])
def test_solve_assignment_equals_brute_force(shape, scale):
    random = np.random.default_rng(0)
    for _ in range(10):
        weights = random.integers(-2, 4, shape) * float(scale)
        rows, columns = solve_assignment(weights)
        assert len(set(rows)) == len(set(columns)) == min(shape)
        wide = weights if shape[0] <= shape[1] else weights.T
        choices = permutations(range(max(shape)), min(shape))
        max_count = max(sum(wide[row, column] for row, column in enumerate(choice)) for choice in choices)
        assert weights[rows, columns].sum() / scale == pytest.approx(max_count / scale)


@pytest.mark.parametrize("shape", [(320, 400), (400, 320), (40, 2000)])
def test_solve_assignment_on_tables_too_large_for_brute_force(shape):
    random = np.random.default_rng(0)
    planted = tuple(random.permutation(size)[: min(shape)] for size in shape)
    # One column is the favourite of all rows, so that choosing greedily fails.
    weights = random.random(shape)
    weights[planted] += 2
    weights[:, planted[1][0]] += 5
    assert set(zip(*solve_assignment(weights), strict=True)) == set(zip(*planted, strict=True))
