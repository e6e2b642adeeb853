"""Which hypothesis `estimate` pairs with a recording, how it reads it, and what it says about that."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from media import encode_audio

import dercast
from dercast import DercastError


def test_differing_ids_are_noted_in_every_output_and_after_resuming(write_calls, run_estimate):
    write_calls("a", "b")
    assert not any("'a'" in note for note in dercast.estimate("calls/a.wav", "vendor/a.rttm").notes)
    arguments = (
        "calls/a.wav",
        "--hypothesis=vendor/b.rttm",
        "--output=r.jsonl",
        "--csv=r.csv",
        "--no-features",
    )
    [first], [resumed] = (run_estimate(*arguments)[1] for _ in range(2))
    [note] = [note for note in first["notes"] if "'a'" in note and "'b'" in note]
    [row] = csv.DictReader(Path("r.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (first["status"], note in resumed["notes"], note in row["notes"]) == ("ok", True, True)


def test_another_recordings_hypothesis_is_an_error_only_if_the_ids_differ(tmp_path, speech, run_estimate):
    """The audio has speech in the first half of every 12 s and its last 6 s; the hypothesis is unrelated."""
    is_speech = np.repeat([1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 0, 0, 1, 0, 1, 0], 3 * 16_000)
    (tmp_path / "a.wav").write_bytes(encode_audio(speech[: len(is_speech)] * is_speech))
    spans = [(6, 3), (12, 6), (27, 9), (39, 3), (45, 3)]
    for name in "ab":
        lines = (f"SPEAKER {name} 1 {start} {duration} <NA> <NA> x <NA> <NA>\n" for start, duration in spans)
        (tmp_path / f"{name}.rttm").write_text("".join(lines))
    flags = (f"--hypothesis={tmp_path / name}.rttm" for name in "ab")
    status, lines, _ = run_estimate(tmp_path / "a.wav", *flags, "--no-features")
    assert [(line["status"], line["code"]) for line in lines] == [
        ("ok", None),
        ("error", "hypothesis_mismatch"),
    ]
    assert status == 1


def test_a_zoom_transcript_pairs_with_its_recording(write_calls, run_estimate):
    write_calls("x", "y", directory="zoom")
    for name in "xy":
        Path(f"zoom/{name}.transcript.vtt").write_text(
            "WEBVTT\n\n1\n00:00:00.000 --> 00:00:04.000\nAnn: Hello.\n"
        )
    status, lines, _ = run_estimate("zoom", "--hypothesis", "zoom", "--no-features")
    assert (status, [(line["id"], line["status"]) for line in lines]) == (0, [("x", "ok"), ("y", "ok")])
    assert not any("transcript" in note for line in lines for note in line["notes"] if "'x'" in note)


def test_a_manifests_transcript_column_is_estimated(write_calls, run_estimate):
    write_calls("a")
    Path("m.csv").write_text("audio,Transcript\ncalls/a.wav,vendor/a.rttm\n")
    _, [line], err = run_estimate("m.csv", "--no-features")
    assert (line["hypothesis"], [turn["speaker"] for turn in line["turns"]], err) == ("manifest", ["x"], "")


def test_the_built_in_diarization_is_announced_and_an_unused_column_is_noted(write_calls, run_estimate):
    write_calls("a")
    Path("m.csv").write_text("audio,acme,reference\ncalls/a.wav,vendor/a.rttm,vendor/a.rttm\n")
    _, [line], err = run_estimate("m.csv", "--no-features")
    assert (line["hypothesis"], "dercast's own diarization" in err) == ("light with ge2e", True)
    assert ["'acme'" in note for note in line["notes"] if "column" in note] == [True]


@pytest.mark.parametrize(
    "source", [["calls/a.wav", "--hypothesis=ms/a.csv"], ["calls", "--hypothesis=ms"], ["m.csv"]]
)
def test_the_audios_duration_settles_the_time_unit(write_calls, run_estimate, source):
    write_calls("a")
    Path("ms").mkdir()
    Path("ms/a.csv").write_text("start,end,speaker\n0,1500,x\n1500,3900,y\n")
    Path("m.csv").write_text("audio,hypothesis\ncalls/a.wav,ms/a.csv\n")
    _, [line], _ = run_estimate(*source, "--no-features")
    assert [(turn["start"], turn["end"]) for turn in line["turns"]] == [(0, 1.5), (1.5, 3.9)]


def test_without_audio_milliseconds_need_the_time_unit(write_calls, run_estimate):
    Path("a.csv").write_text("start,end,speaker\n0,1500,x\n1500,3900,y\n")
    status, [line], err = run_estimate("--hypothesis=a.csv")
    assert (status, line["code"], "--time-unit" in err) == (1, "ambiguous_time_unit", True)
    assert run_estimate("--hypothesis=a.csv", "--time-unit=ms")[1][0]["total"] < 10


def test_a_readers_note_reaches_the_result(write_calls):
    write_calls("a")
    segments = [{"start": -0.02, "end": 4.0, "speaker": "x", "text": "Hello."}]
    Path("a.json").write_text(json.dumps({"segments": segments}))
    [turns] = dercast.formats.read_turns("a.json").values()
    assert turns.notes
    assert set(turns.notes) <= set(dercast.estimate("calls/a.wav", "a.json", features=False).notes)


def test_the_track_is_passed_to_the_decoder(write_calls, run_estimate, cli):
    write_calls("a")
    assert run_estimate("calls", "--track=all", "--no-features")[0] == 0
    status, _, err = run_estimate("calls", "--track=2")
    assert (status, "--track" in err) == (1, True)
    status, _, err = cli("diarize", "calls", "--track=2", "--output=out")
    assert (status, "--track" in err) == (1, True)
    with pytest.raises(DercastError, match="`track` requires audio"):
        dercast.estimate(None, "vendor", track=1)
