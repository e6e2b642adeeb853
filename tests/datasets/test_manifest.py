import json

import pytest

from dercast import DercastError
from dercast.datasets.discovery import find_recordings


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("m.csv", "audio,id,hypothesis,day\na.wav,é,a.rttm,mon\nb.wav,,,tue\n", "utf-8"),
        (
            "m.CSV",
            "Calls\r\n\r\nAudio;ID;Hypothesis;day\r\na.wav;é;a.rttm;mon\r\n;;;\r\nb.wav;;;tue",
            "utf-8-sig",
        ),
        ("m.tsv", "day\tpath\tid\trttm\nmon\ta.wav\té\ta.rttm\ntue\tb.wav\t\t\n", "utf-16"),
        (
            "m.json",
            '{"audio_filepath": "a.wav", "uniq_id": "é", "rttm_filepath": "a.rttm", "day": "mon", '
            '"text": "-"}\n\n'
            '{"audio_filepath": "b.wav", "offset": 0, "duration": null, "rttm_filepath": null, "day": "tue"}',
            "utf-8-sig",
        ),
    ],
)
def test_every_kind_of_manifest_lists_the_same_recordings(write_file, name, text, encoding):
    manifest = write_file(f"lists/{name}", text, encoding)
    for recordings in find_recordings(manifest), find_recordings(None, manifest):
        assert [(r.id, r.audio, r.hypothesis, r.excerpt, r.columns) for r in recordings.values()] == [
            ("é", manifest.parent / "a.wav", manifest.parent / "a.rttm", None, {"day": "mon"}),
            ("b", manifest.parent / "b.wav", None, None, {"day": "tue"}),
        ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.csv", "audio,day\n", "lists no recordings"),
        ("m.csv", "audio,day\na.wav,mon\n,tue\n", "line 3: no audio"),
        ("m.jsonl", '{"audio_filepath": "a.wav"}\n[1]\n', "line 2"),
        ("m.jsonl", '{"audio_filepath": "a.wav", "offset": -1}\n', "line 1: .*offset"),
        ("vendor.json", '{"segments": []}', "hypothesis"),
    ],
)
def test_an_invalid_manifest_is_reported_with_its_line(write_file, name, text, message):
    with pytest.raises(DercastError, match=message):
        find_recordings(write_file(name, text))


@pytest.mark.parametrize(
    "heading",
    [
        "transcript",
        "Transcript File",
        "transcription_path",
        "hyp",
        "hypothesis_path",
        "RTTM path",
        "diarisation",
        "subtitles",
        "system output",
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_common_headings_select_the_hypothesis_column(write_file, heading, suffix):
    row = {"audio": "a.wav", heading: "a.JSON", "reference_rttm": "a.rttm"}
    text = json.dumps(row) if suffix == ".jsonl" else f"{','.join(row)}\n{','.join(row.values())}\n"
    manifest = write_file(f"m{suffix}", text)
    [recording] = find_recordings(manifest).values()
    assert (recording.hypothesis, recording.columns) == (
        manifest.with_name("a.JSON"),
        {"reference_rttm": "a.rttm"},
    )


@pytest.mark.parametrize(
    "text",
    [
        f"wav_filename,transcript\na.wav,{'Good morning. ' * 99}Bye\n",
        "audio,hypothesis,transcript\na.wav,,a.vtt\n",
    ],
    ids=["text", "explicit hypothesis column"],
)
def test_a_transcript_column_can_be_an_ordinary_one(write_file, text):
    [recording] = find_recordings(write_file("m.csv", text)).values()
    assert (recording.hypothesis, list(recording.columns)) == (None, ["transcript"])


def test_two_possible_hypothesis_columns_are_an_error(write_file):
    with pytest.raises(DercastError, match="line 2: columns 'transcript' and 'captions'"):
        find_recordings(write_file("m.csv", "audio,transcript,captions\na.wav,a.json,a.vtt\n"))
