"""Small files in the layouts of real tools, each beside the RTTM that it must convert to."""

from pathlib import Path

import pytest

from dercast import DercastError
from dercast.formats import format_turns, read_turns

CASES = Path(__file__).parent / "cases"


def read_case(name, **options):
    return read_turns(next((CASES / name).glob("call.*")), **options)


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/expected.rttm")))
def test_case_converts_to_its_rttm(name):
    assert format_turns(read_case(name), "rttm") == (CASES / name / "expected.rttm").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "end"), [("csv-fractional-milliseconds", 30), ("csv-word-milliseconds", 25.98)]
)
def test_milliseconds_need_the_time_unit(name, end):
    with pytest.raises(DercastError, match="milliseconds") as raised:
        read_case(name)
    assert "--time-unit ms" in raised.value.cli_message
    assert read_case(name, time_unit="ms")["call"].end == end


def test_row_numbers_are_not_recordings():
    assert {key: len(turns) for key, turns in read_case("csv-row-numbers").items()} == {"call": 4}


def test_equal_stems_in_two_directories_are_not_merged():
    with pytest.raises(DercastError, match=r"mon/call\.wav.*tue/call\.wav"):
        read_case("csv-same-stem")


def test_two_speakers_in_a_cue_each_get_it():
    assert list(read_case("srt-two-speakers-in-a-cue")["call"]) == [
        (0.5, 2.25, "Ann", "Good morning"),
        (2.5, 4.75, "Ann", "and welcome"),
        (5, 7, "Bob", "Shall we start"),
        (7, 9, "Ann", "Yes"),
        (7, 9, "Bob", "Good"),
    ]
