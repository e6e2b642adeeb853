"""`correct` on the example meeting, with the shipped model."""

import csv
import json
import shutil

import pytest
from turn_files import FILES

import dercast
from dercast import DercastError
from dercast.formats import read_turns


@pytest.fixture(scope="module")
def estimator():
    return dercast.Estimator(features=False)


@pytest.fixture(scope="module")
def segments(example):
    """The reference's speakers with the vendor's text, as WhisperX writes them."""
    [reference] = read_turns(example.with_suffix(".rttm")).values()
    [vendor] = read_turns(example.with_name("vendor.json")).values()
    texts = {round(turn.start): turn.text for turn in vendor}
    return [
        {"start": start, "end": end, "text": texts.get(round(start), "Very well then."), "speaker": speaker}
        for start, end, speaker, _ in reference
    ]


def write_segments(path, segments):
    path.write_text(json.dumps({"segments": segments, "language": "en"}))
    return path


def test_the_command_relabels_and_lists_the_changes(cli, example, tmp_path):
    hypothesis, output = example.with_name("vendor.json"), tmp_path / "out.json"
    status, text, _ = cli("correct", example, "--hypothesis", hypothesis, "--output", output)
    assert status == 0
    assert "relabel" in text
    before, after = (
        dercast.score(example.with_suffix(".rttm"), path).overall for path in (hypothesis, output)
    )
    assert after.confusion < before.confusion / 2
    texts = [" ".join(s["text"] for s in json.loads(p.read_text())["segments"]) for p in (hypothesis, output)]
    assert texts[0] == texts[1]


def test_a_correct_hypothesis_is_copied_unchanged(estimator, example, segments, tmp_path):
    hypothesis = write_segments(tmp_path / "meeting.json", segments)
    [correction] = dercast.correct(example, hypothesis, tmp_path / "out", model=estimator)
    assert correction.changes == ()
    assert (tmp_path / "out" / "meeting.json").read_bytes() == hypothesis.read_bytes()


def test_an_offset_is_removed(estimator, example, segments, tmp_path):
    late = [segment | {"start": segment["start"] + 2, "end": segment["end"] + 2} for segment in segments]
    hypothesis, output = write_segments(tmp_path / "meeting.json", late), tmp_path / "out.json"
    [correction] = dercast.correct(example, hypothesis, output, model=estimator)
    assert correction.changes[0].seconds == pytest.approx(-2, abs=0.15)
    assert dercast.score(example.with_suffix(".rttm"), output).overall.der < 0.08


def test_a_line_with_two_speakers_is_found_reported_and_split(estimator, example, segments, tmp_path):
    first, second = segments[1:3]
    merged = first | {"end": second["end"], "text": f"{first['text']} {second['text']}"}
    hypothesis = write_segments(tmp_path / "meeting.json", [segments[0], merged, *segments[3:]])
    estimate = dercast.estimate(example, hypothesis, model=estimator, turns_csv=tmp_path / "turns.csv")
    [fault] = estimate.faults
    assert (fault.kind, fault.turn_index, fault.suggested_speaker) == ("speaker_change", 1, second["speaker"])
    rows = list(csv.DictReader((tmp_path / "turns.csv").read_text().splitlines()))
    assert [row["faults"] for row in rows] == ["", fault.message] + [""] * (len(segments) - 3)
    dercast.correct(example, hypothesis, tmp_path / "out.json", model=estimator)
    output = json.loads((tmp_path / "out.json").read_text())["segments"]
    assert [segment["speaker"] for segment in output] == [segment["speaker"] for segment in segments]


def test_one_failure_does_not_stop_a_directory(cli, example, tmp_path):
    audio, turns = tmp_path / "audio", tmp_path / "turns"
    audio.mkdir(), turns.mkdir()
    for name in ("a", "b", "c", "d"):
        (audio / f"{name}.mp3").write_bytes(b"not audio")
    shutil.copy(example, audio / "a.mp3")
    dercast.convert(example.with_name("vendor.json"), turns / "a.vtt")
    shutil.copy(turns / "a.vtt", turns / "b.vtt")
    (turns / "c.docx").write_bytes(FILES["teams.docx"])
    status, text, _ = cli("correct", audio, "--hypothesis", turns, "--output", tmp_path / "out", "--json")
    results = [(result["status"], result["code"]) for result in map(json.loads, text.splitlines())]
    assert results == [
        ("ok", None),
        ("error", "invalid_audio"),
        ("error", "unwritable_format"),
        ("no-hypothesis", None),
    ]
    assert (status, [path.name for path in (tmp_path / "out").iterdir()]) == (1, ["a.vtt"])


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("meeting.json", {"overwrite": True}, "is an input"),
        (".", {"overwrite": True}, "is an input"),
        ("other.json", {}, "already exists"),
        ("out.rttm", {}, "extension must be .json"),
        ("out.json", {"model": "paper"}, "does not suggest speakers"),
        ("out.json", {"model": "turns-only"}, "does not suggest speakers"),
        ("out.json", {"min_probability": 0.1}, r"must be in \[0.5, 1\]"),
    ],
)
def test_invalid_arguments_write_nothing(example, segments, tmp_path, output, options, message):
    hypothesis = write_segments(tmp_path / "meeting.json", segments)
    (tmp_path / "other.json").write_text("{}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(DercastError, match=message):
        dercast.correct(example, hypothesis, tmp_path / output, **options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
