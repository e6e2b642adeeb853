"""The optional metrics: values from the reference implementations, and a frame-by-frame definition."""

import json
import math
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import DercastError, Turns, score
from dercast.core.intervals import as_segments
from dercast.scoring import Score
from dercast.scoring.serialization import parse_scores

REFERENCE = [(0, 4, "A"), (3, 8, "B"), (9, 12, "A"), (11, 13, "C")]
HYPOTHESIS = [(0.5, 3.5, "A"), (2.5, 7, "x"), (7, 10, "B"), (10, 14, "A"), (12.5, 13.5, "y")]
TIME_GROUPS = ["purity", "coverage", "detection", "identification", "speaker-count", "overlap"]

turn_lists = st.lists(
    st.builds(
        lambda start, duration, speaker: (start / 4, (start + duration) / 4, speaker),
        st.integers(0, 40),
        st.integers(0, 16),
        st.sampled_from("ABCD"),
    ),
    max_size=8,
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        # From pyannote.metrics 4.3.0, with twice the collar.
        ({"uem": [(0, 15)]}, [0.6774194, 0.7857143, 0.2083333, 0.8214286, 1.0, 0.25, 0.25]),
        ({"uem": [(0, 15)], "collar": 0.2}, [0.6774194, 0.7857143, 0.1770833, 0.7685185, 1.0, 0.1875, 0.25]),
        (
            {"uem": [(1, 12.25)], "collar": 0.1, "skip_overlap": True},
            [0.6774194, 0.7857143, 0.1045752, 0.6732026, 0.0, 0.5, 0.25],
        ),
    ],
)
def test_metrics_equal_pyannote(options, expected):
    scores = score(REFERENCE, HYPOTHESIS, metrics=TIME_GROUPS, convention="pyannote", **options)
    assert list(scores.metrics.values()) == pytest.approx(expected, abs=1e-6)


def test_purity_and_coverage_apply_the_uem_by_default():
    metrics = score(REFERENCE, HYPOTHESIS, uem=[(0, 4)], metrics="purity,coverage").metrics
    assert metrics == pytest.approx({"purity": 1.0, "coverage": 4 / 5})


def test_identification_takes_names_as_given():
    swapped = [(0, 4, "B"), (4, 8, "A")]
    scores = score([(0, 4, "A"), (4, 8, "B")], swapped, metrics="identification")
    assert (scores.der, scores.metrics) == (0, {"identification_error": 1})


def test_a_speaker_does_not_overlap_itself():
    turns = [(0, 6, "A"), (4, 10, "A")]
    assert score(turns, turns, metrics="overlap").metrics == {
        "overlap_precision": None,
        "overlap_recall": None,
    }


def test_silence_on_both_sides_has_no_rates():
    metrics = score([], [], metrics="all").metrics
    assert metrics.pop("speaker_count_error") == 0
    assert set(metrics.values()) == {None}


def compute_clustering_metrics(recordings, frame_count):
    """Apply the textbook definitions to the list of every frame's pair of classes."""

    def classify_frame(turns, time):
        return frozenset(speaker for start, end, speaker in turns if start <= time < end)

    frames = [
        tuple((number, classify_frame(turns, index * 0.01)) for turns in sides)
        for number, sides in enumerate(recordings)
        for index in range(frame_count)
    ]
    joint, rows, columns = Counter(frames), *(Counter(side) for side in zip(*frames, strict=True))

    def compute_mean(function):
        return sum(n * function(n, rows[r], columns[h]) for (r, h), n in joint.items()) / len(frames)

    precision, recall = compute_mean(lambda n, r, h: n / h), compute_mean(lambda n, r, h: n / r)
    reference_chance = compute_mean(lambda n, r, h: r / len(frames))
    hypothesis_chance = compute_mean(lambda n, r, h: h / len(frames))
    mi = compute_mean(lambda n, r, h: math.log2(n * len(frames) / r / h))
    ce_ref_sys = compute_mean(lambda n, r, h: math.log2(h / n))
    ce_sys_ref = compute_mean(lambda n, r, h: math.log2(r / n))
    is_split = min(len(rows), len(columns)) > 1
    return {
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": 2 * precision * recall / (precision + recall),
        "tau_ref_sys": (recall - hypothesis_chance) / (1 - hypothesis_chance) if len(columns) > 1 else 1,
        "tau_sys_ref": (precision - reference_chance) / (1 - reference_chance) if len(rows) > 1 else 1,
        "ce_ref_sys": ce_ref_sys,
        "ce_sys_ref": ce_sys_ref,
        "mi": mi,
        "nmi": mi / math.sqrt((mi + ce_ref_sys) * (mi + ce_sys_ref))
        if is_split
        else float(len(rows) == len(columns)),
    }


@given(st.lists(st.tuples(turn_lists, turn_lists), min_size=1, max_size=2))
def test_clustering_equals_the_frame_definition(recordings):
    references, hypotheses = (
        {str(key): turns for key, turns in enumerate(side)} for side in zip(*recordings, strict=True)
    )
    scores = score(
        references, hypotheses, uem=dict.fromkeys(references, ((0, 12),)), collar=0.25, metrics="clustering"
    )
    assert scores.metrics == pytest.approx(compute_clustering_metrics(recordings, 1200), abs=1e-9)
    assert scores["0"].metrics == pytest.approx(compute_clustering_metrics(recordings[:1], 1200), abs=1e-9)


def test_clustering_rounds_an_end_as_dscore_does():
    # As floats, 0.1 + 0.2 is above 30 * 0.01, so the turn covers frames 10 to 30.
    counts = score([(0.1, 0.3, "A")], [], uem=[(0, 1)], metrics="nmi").counts["clustering"]
    assert counts.reference_square_sum == 21**2 + 79**2


@pytest.mark.parametrize(("uem", "frame_count"), [(None, 700), ([(0, math.inf)], 900), ([(0, 20.005)], 1900)])
def test_clustering_region_excludes_noscore(uem, frame_count):
    reference = replace(Turns.from_tuples([(2, 8, "A")]), noscore_segments=as_segments([4, 5]))
    assert (
        score(reference, [(3, 10, "x")], uem=uem, metrics="clustering").counts["clustering"].frames
        == frame_count
    )


@given(turn_lists, turn_lists, turn_lists, turn_lists)
def test_separate_and_reloaded_runs_pool_like_one_run(
    reference, hypothesis, other_reference, other_hypothesis
):
    options = {"metrics": "all", "collar": 0.25}
    whole = score({"a": reference, "b": other_reference}, {"a": hypothesis, "b": other_hypothesis}, **options)
    first = score({"a": reference}, {"a": hypothesis}, **options)
    second = score({"b": other_reference}, {"b": other_hypothesis}, **options)
    reloaded = parse_scores(json.loads(json.dumps(second.to_dict())))
    assert (reloaded.protocol, reloaded["b"].mapping) == (second.protocol, second["b"].mapping)
    for pooled in (first + reloaded, sum(whole.recordings, Score())):
        assert pooled.to_row() == pytest.approx(whole.to_row(), abs=1e-9)


def test_a_sum_keeps_only_the_metrics_of_every_term():
    scores = [score(REFERENCE, HYPOTHESIS, metrics=names) for names in ("all", "purity", None)]
    assert list(sum(scores[:2]).metrics) == ["purity"]
    assert sum(scores).metrics == {}


@pytest.mark.parametrize("names", ["Speaker-Count", ["speaker_count_error", "der"], {"speaker_count"}])
def test_metric_name_spellings(names):
    assert score(REFERENCE, HYPOTHESIS, metrics=names).metrics == {"speaker_count_error": 1}


@pytest.mark.parametrize("names", ["purty", True, [3]])
def test_an_unknown_metric_lists_the_choices(names):
    with pytest.raises(DercastError, match="any of purity, coverage") as caught:
        score(REFERENCE, HYPOTHESIS, metrics=names)
    assert caught.value.parameter == "metrics"


@pytest.mark.parametrize("counts", [{"purity": {"total": 1}}, {"purity": {"total": 1, "correct": -1}}, 3])
def test_invalid_saved_counts_are_rejected(counts):
    content = score(REFERENCE, HYPOTHESIS).to_dict()
    content["recordings"][0]["counts"] = counts
    with pytest.raises(DercastError, match="not a saved score"):
        parse_scores(content)
