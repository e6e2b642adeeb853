import re
import tracemalloc

import pytest
from constructed import NOISE, build_estimate, build_minimal_estimate
from hypothesis import given
from hypothesis import strategies as st

from dercast.estimation.results import Estimate, Region, TurnWithRisk
from dercast.reports.formatting import measure_width
from dercast.reports.terminal.estimates import MAX_ROWS, format_estimates


def find_row(text, prefix):
    return next(line.split() for line in text.splitlines() if line.startswith(prefix))


def format_unwrapped(estimates):
    return " ".join(format_estimates(estimates).split())


@given(st.lists(st.text(max_size=30).map(lambda text: text * 5), min_size=4, max_size=4), st.booleans())
def test_any_names_fit_80_columns_without_control_codes(names, is_one_recording):
    first_id, second_id, hypothesis, text = names
    fields = {"turns": (TurnWithRisk(0, 1e4, hypothesis, 0.5, text),), "notes": (text,), "model": text}
    advice = (NOISE._replace(cause="similar-voices"),)
    output = format_estimates(
        [
            build_estimate(first_id, 12.3, hypothesis=hypothesis, **fields),
            build_estimate(first_id if is_one_recording else second_id, 13, advice=advice),
            Estimate(first_id, "broken", "error", message=text),
        ]
    )
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", output)
    assert max(map(measure_width, output.split("\n"))) <= 80


def test_long_ids_are_printed_whole():
    ids = [f"2026-03-01_support-queue_{agent}_inbound_stereo-recording_final" for agent in ("0041", "0042")]
    output = format_estimates(build_estimate(recording_id) for recording_id in ids)
    assert all(recording_id in output for recording_id in ids)


def test_one_recording_shows_its_riskiest_turns_notes_and_advice():
    output = format_estimates([build_estimate(notes=("This sounds like music.",))])
    assert "90% interval  Miss  False alarm  Confusion" in output
    assert find_row(output, "call") == ["call", "30.0%", "15-60%", "6.0%", "9.0%", "15.0%", "noise"]
    assert output.index("Is it Friday?") < output.index("No, it is Monday.") < output.index("Good morning.")
    assert "Note: This sounds like music." in output
    assert "Move the microphone" in output
    assert "default@abc (collar 0.0 s, overlap scored)" in output


@pytest.mark.parametrize(
    "estimates",
    [
        [build_estimate()],
        [build_estimate("a"), build_estimate("b")],
        [build_estimate("a"), build_estimate("b", hypothesis="other")],
        [Estimate("a", "vendor", "no-speech")],
    ],
)
def test_hypothesis_is_always_named(estimates):
    assert "vendor" in format_estimates(estimates)


def test_notes_name_their_results_whatever_the_status():
    no_speech = Estimate("call", "other", "no-speech", notes=("ids differ",))
    assert "Note: ids differ" in format_estimates([no_speech])
    assert "Note on other: ids differ" in format_estimates([build_estimate(), no_speech])
    assert "Note on call (other): ids differ" in format_estimates([build_estimate("a"), no_speech])


@pytest.mark.parametrize(
    ("regions", "expected_location"),
    [
        (
            (Region(2, 9, "false_alarm", 0.9), Region(10, 20, "false_alarm", 0.9)),
            "Most of it is at 0:02.0-0:20.0.",
        ),
        ((Region(2, 3, "false_alarm", 0.9),), "spread over the recording, and is densest at 0:02.0-0:03.0."),
        ((Region(0, 0.1, "false_alarm", 0.9), Region(9, 29, "false_alarm", 0.9)), "is at 0:09.0-0:29.0."),
        ((Region(2, 20, "miss", 0.9),), "no region stands out"),
        (None, "were detected. Riskiest"),
    ],
)
def test_high_estimate_names_its_largest_component_and_where(regions, expected_location):
    components = {"miss": 0.02, "false_alarm": 0.9, "confusion": 0.05}
    output = format_unwrapped([build_estimate(der=0.97, advice=(), regions=regions, **components)])
    assert "The largest component is false alarm, at 90.0%" in output
    assert expected_location in output


def test_inaudibly_short_turn_is_listed_last():
    turns = (TurnWithRisk(1, 1.02, "brief", 0.9), TurnWithRisk(2, 3, "audible", 0.1))
    output = format_estimates([build_estimate(turns=turns)])
    assert output.index("audible") < output.index("brief")


def test_low_estimate_reports_measurements_without_recommendations():
    output = format_estimates([build_estimate(der=0.05)])
    assert "noise: snr_db 3" in output
    assert not re.search("Move the microphone|Main cause|largest component", output)


def test_microphone_test_gets_recommendations_despite_a_low_estimate():
    output = format_estimates(
        [build_estimate(der=0.05, duration=20.0, turns=(TurnWithRisk(0, 19, "me", 0.0),))]
    )
    assert "If this is a microphone test" in output
    assert "Move the microphone" in output


def test_hypotheses_for_one_recording_are_ranked():
    output = format_estimates(
        [build_estimate(hypothesis="worse", der=0.4), build_estimate(hypothesis="better", der=0.1)]
    )
    assert [find_row(output, "1.")[1], find_row(output, "2.")[1]] == ["better", "worse"]
    assert "Pooled" not in output


def test_recordings_are_sorted_worst_first_and_pooled_by_speaker_time():
    output = format_estimates(
        [build_estimate("long", 0.1, total=90.0), build_estimate("short", 0.5, total=10.0)]
    )
    assert output.index("short") < output.index("long")
    *pooled_cells, interval = find_row(output, "Pooled")[:4]
    assert pooled_cells == ["Pooled", "(2)", "14.0%"]
    assert find_row(output, "Pooled")[4:] == ["2.8%", "4.2%", "7.0%", "noise"]
    low, high = map(int, interval.removesuffix("%").split("-"))
    assert 7 <= low < 14 < high < 28  # Narrower than the mean of the two recordings' bounds.


def test_hypotheses_are_pooled_separately_and_unequal_pools_are_noted():
    der_by_hypothesis = {"x": 0.4, "y": 0.2}
    estimates = [
        build_estimate(id, der, hypothesis=name) for id in "ab" for name, der in der_by_hypothesis.items()
    ]
    output = format_estimates(estimates)
    assert re.findall(r"Pooled \(2\) +(\w) +(\S+)", output) == [("y", "20.0%"), ("x", "40.0%")]
    assert "different recordings" not in output
    assert "different recordings" in format_estimates(estimates[1:])


def test_files_named_after_their_recordings_are_pooled_together():
    output = format_estimates(build_estimate(name, hypothesis=name) for name in "ab")
    assert re.findall(r"Pooled \(\d+\)", output) == ["Pooled (2)"]


def test_metrics_that_the_model_lacks_are_omitted():
    expected = "Estimated DER of hypothesis vendor:\nRecording    DER\ncall       30.0%\n\nModel: bare@1"
    assert format_estimates([build_minimal_estimate()]) == expected


@pytest.mark.parametrize("status", ["error", "no-speech", "no-hypothesis"])
def test_result_without_an_estimate_is_explained_and_not_pooled(status):
    failure = Estimate("other", "vendor", status, message="the reason")
    assert format_estimates([failure]) == f"No estimate, status {status} (1):\n- other (vendor): the reason"
    assert find_row(format_estimates([failure, build_estimate()]), "Pooled")[:3] == ["Pooled", "(1)", "30.0%"]


def test_long_stream_is_formatted_in_bounded_memory():
    def measure_peak_memory(count):
        tracemalloc.start()
        output = format_estimates(
            build_estimate(f"r{index}", index / count, notes=(str(index),))
            if index % 2
            else Estimate(f"r{index}", "vendor", "error")
            for index in range(count)
        )
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return output, peak_bytes

    (_, small_peak), (output, large_peak) = measure_peak_memory(500), measure_peak_memory(5000)
    assert large_peak < 1.5 * small_peak
    assert output.splitlines()[2].startswith("r4999 ")
    assert f"{2500 - MAX_ROWS:,} more with lower estimates" in output
    assert "and 2,490 more" in output
