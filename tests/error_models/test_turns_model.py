import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import Estimator
from dercast.core.intervals import as_segments
from dercast.core.turns import Turns
from dercast.error_models.registry import load_model
from dercast.error_models.turns import TurnStatistics
from dercast.features.inputs import EstimationInput

MODEL = load_model("turns-only")
ROWS_STRATEGY = st.lists(
    st.tuples(st.integers(0, 30_000), st.integers(2, 4000), st.sampled_from("abcd")), min_size=1
)


def generate_turns(seed=0, median_duration=5.0, frame_seconds=0.01, count=60):
    """Return turns of three speakers, with pauses and overlap."""
    rng = np.random.default_rng(seed)
    durations = rng.lognormal(np.log(median_duration), 0.8, count)
    starts = 2 + np.cumsum(np.r_[0, np.maximum(durations[:-1] + rng.normal(0.2, 0.5, count - 1), 0.1)])
    segments = (np.rint(np.column_stack([starts, starts + durations]) / frame_seconds) * frame_seconds).round(
        3
    )
    return [(start, end, f"s{rng.integers(3)}") for start, end in segments.tolist()]


def predict_turns(turns, uem=None):
    return MODEL.predict(
        EstimationInput(None, turns if isinstance(turns, Turns) else Turns.from_tuples(turns), uem)
    )


def list_values(prediction):
    return [prediction.total, prediction.der, *prediction.components, *prediction.interval]


@given(ROWS_STRATEGY)
def test_prediction_is_consistent(rows):
    turns = Turns.from_tuples(
        (start / 100, (start + duration) / 100, speaker) for start, duration, speaker in rows
    )
    prediction = predict_turns(turns)
    assert np.isfinite(list_values(prediction)).all()
    assert sum(prediction.components) == pytest.approx(prediction.der)
    assert 0 <= prediction.interval[0] < prediction.der < prediction.interval[1]
    miss, false_alarm, _ = prediction.components
    speaker_seconds = TurnStatistics.from_turns(turns).speaker_seconds
    assert prediction.total * (1 - miss + false_alarm) == pytest.approx(speaker_seconds)


@given(ROWS_STRATEGY, st.randoms())
def test_prediction_is_invariant_to_labels_order_and_splitting(rows, random):
    turns = [(start / 100, (start + duration) / 100, speaker) for start, duration, speaker in rows]
    labels = dict(zip("abcd", random.sample("wxyz", 4), strict=True))
    halves = []
    for start, end, speaker in turns:
        middle = (start + end) / 2
        halves += [
            (start, middle, labels[speaker]),
            (middle + random.choice([0, 0.001]), end, labels[speaker]),
        ]
    random.shuffle(halves)
    assert predict_turns(halves) == predict_turns(turns)


def test_only_scored_time_is_used():
    turns = generate_turns()
    padded = [(start + 1000, end + 1000, speaker) for start, end, speaker in turns] + generate_turns(1, 0.3)
    expected = pytest.approx(list_values(predict_turns(turns)), rel=1e-3)
    assert list_values(predict_turns(padded, as_segments([900, 5000]))) == expected
    with_noscore = replace(Turns.from_tuples(padded), noscore_segments=as_segments([0, 900]))
    assert list_values(predict_turns(with_noscore)) == expected


@pytest.mark.parametrize(
    ("rows", "uem"), [([], None), ([(3, 3, "a")], None), ([(2, 9, "a")], as_segments([0, 1]))]
)
def test_hypothesis_without_speech_has_no_estimate(rows, uem):
    estimate = Estimator("turns-only").judge(
        None, Turns.from_tuples(rows), id="call", hypothesis="test", uem=uem
    )
    assert (estimate.status, estimate.der) == ("no-speech", None)


def test_fragmented_turns_have_higher_estimate():
    fragmented, long = (predict_turns(generate_turns(median_duration=seconds)) for seconds in (0.6, 8))
    assert fragmented.der > long.der + 0.1


def test_interval_widens_outside_training_domain():
    turns = generate_turns()
    transcript = [(start, end, speaker) for (start, _, speaker), (end, _, _) in pairwise(turns)]
    predictions = list(map(predict_turns, (generate_turns(frame_seconds=10 / 589), turns, transcript)))
    training_width, other_width, transcript_width = (np.ptp(item.interval) for item in predictions)
    assert 1.5 * training_width < other_width < transcript_width
    assert "other systems" in predictions[1].notes[0]
    assert "transcript" in predictions[2].notes[0]
    assert all("mainly on pyannote 3.1" in prediction.notes[0] for prediction in predictions)


def test_out_of_distribution_hypothesis_has_note():
    turns = [(index / 50, index / 50 + 0.3, f"s{index % 90}") for index in range(3000)]
    assert "out of distribution" in predict_turns(turns).notes[0]


def test_command_without_audio_uses_turns_model(cli, example):
    status, stdout, _ = cli("estimate", "--hypothesis", example.with_name("vendor.rttm"), "--json")
    result = json.loads(stdout)
    assert (status, result["status"], result["model"]) == (0, "ok", MODEL.file.label)
