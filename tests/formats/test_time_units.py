import json

import pytest
from turn_files import format_textgrid

from dercast import DercastError
from dercast.formats import fit_to_audio, load_recordings, read_turns

SECONDS = [(0.5, 1.6, "A"), (3.0, 4.0, "B"), (4.25, 9.0, "A")]
MILLISECONDS = [(round(start * 1000), round(end * 1000), speaker) for start, end, speaker in SECONDS]
FORMATTERS = {
    "call.csv": lambda rows: "start,end,speaker\n" + "".join(f"{a},{b},{s}\n" for a, b, s in rows),
    "call.rttm": lambda rows: "".join(f"SPEAKER call 1 {a} {b - a} <NA> <NA> {s}\n" for a, b, s in rows),
    "call.stm": lambda rows: "".join(f"call 1 {s} {a} {b} hi\n" for a, b, s in rows),
    "call.aud": lambda rows: "".join(f"{a}\t{b}\t{s}\n" for a, b, s in rows),
    "call.TextGrid": lambda rows: format_textgrid({"speaker": rows}),
    "call.json": lambda rows: json.dumps(
        {"segments": [{"start": a, "end": b, "speaker": s} for a, b, s in rows]}
    ),
    "call.jsonl": lambda rows: "\n".join(
        json.dumps({"session_id": "call", "start_time": a, "end_time": b, "speaker": s}) for a, b, s in rows
    ),
}


def get_rows(turns):
    return [turn[:3] for turn in turns]


@pytest.mark.parametrize("name", FORMATTERS)
def test_milliseconds_need_the_option_or_the_audio(write_file, name):
    path = write_file(name, FORMATTERS[name](MILLISECONDS))
    with pytest.raises(DercastError, match="`time_unit='ms'`") as raised:
        read_turns(path)
    assert raised.value.code == "ambiguous_time_unit"
    assert get_rows(read_turns(path, time_unit="ms")["call"]) == SECONDS
    assert get_rows(read_turns(path, time_unit="s")["call"]) == MILLISECONDS
    deferred = read_turns(path, defer_time_unit=True)["call"]
    fitted = fit_to_audio(deferred, 10)
    assert get_rows(fitted) == get_rows(fit_to_audio(fitted, 10)) == SECONDS
    assert "milliseconds" in fitted.notes[0]
    assert get_rows(fit_to_audio(deferred, 9100)) == MILLISECONDS
    for duration in (None, 1000):
        with pytest.raises(DercastError, match="may be milliseconds"):
            fit_to_audio(deferred, duration)


@pytest.mark.parametrize("name", FORMATTERS)
def test_the_option_does_not_shrink_a_file_in_seconds(write_file, name):
    turns = read_turns(write_file(name, FORMATTERS[name](SECONDS)), time_unit="ms")["call"]
    assert get_rows(turns) == SECONDS
    assert "read as seconds" in turns.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        [(0, 14_400, "A")],
        [(0, 300, "A"), (300, 600, "B")],
        [(0.5, 400.25, "A"), (401, 800.5, "B"), (801, 1300, "A")],
    ],
)
def test_long_turns_in_seconds_need_no_option(read_content, rows):
    assert get_rows(read_content("call.rttm", FORMATTERS["call.rttm"](rows))) == rows


@pytest.mark.parametrize(
    ("rows", "duration"), [([(0, 9000, "A")], 9), ([(t, t + 20, "A") for t in range(0, 9000, 20)], 9)]
)
def test_the_audio_reveals_milliseconds_that_are_plausible_as_seconds(write_file, rows, duration):
    for source in (rows, write_file("call.csv", FORMATTERS["call.csv"](rows))):
        (turns,) = load_recordings(source, defer_time_unit=True).values()
        assert fit_to_audio(turns, duration).end == duration


def test_hours_of_milliseconds_are_within_the_limit_of_seconds(write_file):
    path = write_file("call.rttm", FORMATTERS["call.rttm"]([(0, 2000, "A"), (14_398_000, 14_400_000, "B")]))
    assert read_turns(path, time_unit="ms")["call"].end == 14_400
    with pytest.raises(DercastError, match="over the limit"):
        read_turns(path, time_unit="s")


def test_a_stated_unit_overrides_the_option(write_file):
    path = write_file("call.csv", "start_s,end_s,speaker\n0,4000,A\n4000,9000,B\n")
    assert read_turns(path)["call"].end == read_turns(path, time_unit="ms")["call"].end == 9000


def test_an_invalid_unit_is_rejected():
    with pytest.raises(DercastError, match="`time_unit` must be"):
        load_recordings(SECONDS, time_unit="min")


@pytest.mark.parametrize("name", [name for name in FORMATTERS if name != "call.rttm"])
def test_one_reversed_and_one_slightly_negative_time_are_repaired(read_content, name):
    turns = read_content(name, FORMATTERS[name]([(-0.02, 1, "A"), (3, 2, "B"), (4, 5, "B")]))
    assert get_rows(turns) == [(0, 1, "A"), (4, 5, "B")]
    assert [note.rpartition(": ")[2][:8] for note in turns.notes] == ["dropped,", "negative"]


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("call.rttm", [(0, 1, "A"), (3, 2, "B")], "negative duration"),
        ("call.rttm", [(-0.02, 1, "A"), (2, 3, "B")], "negative start"),
        ("call.csv", [(0, 2, "A"), (2.5, 1, "B"), (4, 1.5, "A")], "line 3: the end .* is before"),
        ("call.json", [(-5, 1, "A"), (2, 3, "B")], "segment 1: the start .* is negative"),
    ],
)
def test_other_invalid_times_are_errors(read_content, name, rows, message):
    with pytest.raises(DercastError, match=message):
        read_content(name, FORMATTERS[name](rows))


def test_a_slightly_negative_cue_is_clamped(read_content):
    turns = read_content("a.srt", "1\n-00:00:00,020 --> 00:00:01,000\n[A]: x\n")
    assert (get_rows(turns), len(turns.notes)) == ([(0, 1, "A")], 1)
