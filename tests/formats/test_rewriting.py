"""Edits are written into every readable format, and the rest of the file survives."""

import copy
import json
from pathlib import Path

import pytest
from turn_files import FILES, JSON

from dercast import DercastError
from dercast.correction import rewrite
from dercast.correction.edits import Relabel, Rename, Shift, Split, apply_edits
from dercast.correction.labels import name_new_speaker
from dercast.formats import read_turns
from dercast.formats.rewriting import open_document

CASES = Path(__file__).parent / "cases"
OTTER = "Weekly call\n\nAnn Lee  0:00\nGood\nmorning.\n\nBob  0:08\nHello.\n\nAnn Lee  1:04\nShall we?\n"
UNWRITABLE = {f"{name}-channels.json" for name in ("aws", "deepgram", "google", "elevenlabs")} | {
    "teams.docx",
    "azure-indexer.json",
}
WRITABLE = {name: content for name, content in FILES.items() if name not in UNWRITABLE}
WRITABLE["otter.txt"] = OTTER.encode()
for rttm in CASES.glob("*/expected.rttm"):
    path = next(rttm.parent.glob("call.*"))
    WRITABLE[rttm.parent.name + "".join(path.suffixes)] = path.read_bytes()


@pytest.fixture
def edit_content(write_file):
    def edit(name, content, *edits, **options):
        return rewrite(open_document(write_file(name, content), **options).select(), edits)

    return edit


def build_edits(kind, source):
    turns = list(source.turns)
    other = next(turn.speaker for turn in turns if turn.speaker != turns[0].speaker)
    if kind == "split":
        index = next((index for index, words in enumerate(source.words) if len(words) != 1), None)
        if index is None:
            pytest.skip("every turn is one word")
        start, end, *_ = turns[index]
        time = round(words[1].start if (words := source.words[index]) else (start + end) / 2, 3)
        return [Split(index, time), Relabel(index, name_new_speaker(set(source.turns.speakers)), time)]
    return {
        "relabel": [Relabel(0, other)],
        "rename": [Rename(other, "Zoë")],
        "merge": [Rename(other, turns[0].speaker)],
        "shift": [Shift(61.0)],
    }[kind]


def list_word_speakers(turns):
    return [
        (word, turn.speaker)
        for turn in sorted(turns, key=lambda t: t.start)
        for word in (turn.text or "").split()
    ]


@pytest.mark.parametrize("kind", ["relabel", "rename", "merge", "split", "shift"])
@pytest.mark.parametrize("name", WRITABLE)
def test_the_output_reads_back_as_the_edited_turns(write_file, name, kind):
    source = open_document(write_file(name, WRITABLE[name])).select()
    assert rewrite(source, []) == WRITABLE[name] or name.endswith(".gz")
    edits = build_edits(kind, source)
    expected = apply_edits(source.turns, edits, source.words).to_turns()
    [actual] = read_turns(write_file(f"out/{name}", rewrite(source, edits))).values()
    assert list_word_speakers(actual) == list_word_speakers(expected)
    assert set(actual.speakers) == set(expected.speakers)
    # Words are merged again across short pauses, and Otter has whole seconds.
    tolerance = 0.5 if source.segments[0].words or name == "otter.txt" else 0.001
    for start, end, speaker, _ in expected:
        assert any(
            turn.speaker == speaker and turn.start <= start + tolerance and turn.end >= end - tolerance
            for turn in actual
        )
    assert actual.end == pytest.approx(expected.end, abs=tolerance)


@pytest.mark.parametrize("name", sorted(UNWRITABLE))
def test_an_unwritable_file_is_rejected_with_a_remedy(write_file, name):
    with pytest.raises(DercastError, match="dercast convert") as raised:
        open_document(write_file(name, FILES[name]))
    assert raised.value.code == "unwritable_format"


def remove_speakers(value):
    if isinstance(value, dict):
        is_speaker = (
            "speaker",
            "speaker_id",
            "speaker_label",
            "speakerTag",
            "speakerLabel",
            "speakerId",
            "spk",
        )
        return {
            key: type(child) if key in (*is_speaker, "ParticipantRole", "labels") else remove_speakers(child)
            for key, child in value.items()
        }
    return list(map(remove_speakers, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("name", [name for name in JSON if f"{name}.json" not in UNWRITABLE])
def test_a_relabel_changes_only_speakers_and_keeps_their_type(write_file, name):
    source = open_document(write_file("call.json", JSON[name])).select()
    output = json.loads(rewrite(source, [Relabel(0, name_new_speaker(set(source.turns.speakers)))]))
    assert output != JSON[name]
    assert remove_speakers(output) == remove_speakers(JSON[name])


def build_whisperx():
    words = [
        {"word": word, "start": float(index), "end": index + 0.9, "score": 0.5, "speaker": "SPEAKER_00"}
        for index, word in enumerate(["It", "costs", "42", "Too", "much"])
    ]
    words[2] = {"word": "42"}
    segment = {"id": 0, "start": 0.0, "end": 4.9, "text": " It costs 42 Too much", "words": words}
    reply = {"id": 1, "start": 6.0, "end": 7.0, "text": " Café", "speaker": "SPEAKER_01"}
    segments = [segment | {"speaker": "SPEAKER_00", "custom": [1]}, reply]
    entities = [{"start": 9, "end": 11, "kind": "price"}]
    return {"segments": segments, "word_segments": copy.deepcopy(words), "entities": entities}


def test_words_follow_their_part_of_a_split_segment(edit_content):
    document = build_whisperx()
    output = json.loads(edit_content("a.json", document, Split(0, 3.0), Relabel(0, "SPEAKER_01", 3.0)))
    for word in (*document["segments"][0]["words"][3:], *document["word_segments"][3:]):
        word["speaker"] = "SPEAKER_01"
    segment, reply = document["segments"]
    first = segment | {"end": 3.0, "text": " It costs 42", "words": segment["words"][:3]}
    second = segment | {"id": 2, "start": 3.0, "text": " Too much", "words": segment["words"][3:]}
    assert output == document | {"segments": [first, second | {"speaker": "SPEAKER_01"}, reply]}


def test_a_shift_moves_words_but_not_character_offsets(edit_content):
    output = json.loads(edit_content("a.json", build_whisperx(), Shift(-0.5)))
    assert [word.get("start") for word in output["word_segments"]] == [0, 0.5, None, 2.5, 3.5]
    assert output["segments"][0]["words"] == output["word_segments"]
    assert output["entities"] == build_whisperx()["entities"]


@pytest.mark.parametrize("options", [{"indent": 2}, {"separators": (",", ":")}, {"ensure_ascii": False}])
def test_json_keeps_its_formatting(edit_content, options):
    text = json.dumps(build_whisperx(), **options)
    output = edit_content("a.json", text, Rename("SPEAKER_00", "Ann"))
    assert output.decode() == text.replace("SPEAKER_00", "Ann")


def test_every_copy_of_a_speaker_is_corrected(edit_content):
    def build(first_speaker):
        words = [
            {"word": "hi", "start": 0, "end": 1, "speaker": first_speaker},
            {"word": "bye", "start": 3, "end": 4, "speaker": 0},
            {"word": "bye", "start": 5, "end": 6, "speaker": 1},
        ]
        utterances = [word | {"words": [word]} for word in words]
        return {"results": {"channels": [{"alternatives": [{"words": words}]}], "utterances": utterances}}

    assert json.loads(edit_content("a.json", build(0), Relabel(0, "1"))) == build(1)


def test_vtt_keeps_styles_notes_settings_and_line_endings(edit_content):
    head = "\ufeffWEBVTT - call\n\nSTYLE\n::cue { color: red }\n\nNOTE keep\n\n"
    text = head + (
        "a\n00:01.000 --> 00:05.000 align:start\n<v.loud Ann>Yes &amp; <i>no, not\nat all</i></v>\n\n"
        "b\n00:06.000 --> 00:07.000\n<v R&amp;D>Why?</v>\n"
    )
    expected = head + (
        "a\n00:01.000 --> 00:03.000 align:start\n<v.loud Ann>Yes &amp; <i>no,</i></v>\n\n"
        "a-2\n00:03.000 --> 00:05.000 align:start\n<v.loud R&amp;D><i>not\nat all</i></v>\n\n"
        "b\n00:06.000 --> 00:07.000\n<v R&amp;D>Why?</v>\n"
    )
    output = edit_content("a.vtt", text.replace("\n", "\r\n"), Split(0, 3, 3), Relabel(0, "R&D", 3))
    assert output.decode() == expected.replace("\n", "\r\n")


def format_srt(payloads):
    return "\n".join(
        f"{index + 1}\n00:00:{index:02},000 --> 00:00:{index + 1:02},000\n{payload}\n"
        for index, payload in enumerate(payloads)
    )


def test_names_at_each_change_are_added_where_they_are_needed(edit_content):
    lines = ["Ann: one", "two", "three", "four", "five", "Bob: six", "seven", "eight"]
    output = edit_content("a.srt", format_srt(lines), Relabel(2, "Bob"))
    lines[2:4] = "Bob: three", "Ann: four"
    assert output.decode() == format_srt(lines)


def test_a_split_renumbers_srt_cues(edit_content):
    output = edit_content("a.srt", format_srt(["[A]: one two", "[B]: three"]), Split(0, 0.5))
    assert [block.split("\n")[0] for block in output.decode().split("\n\n")] == ["1", "2", "3"]


def test_csv_keeps_other_columns_its_unit_and_its_encoding(edit_content):
    text = 'Export\nStart;End;Speaker;Text;Note\n0;40000;José;"Yes; no";"a\nb"\n40000;90000;Bob;=Sure;c\n'
    edits = Split(0, 20.5), Relabel(0, "Bob", 20.5), Rename("José", "=Zoë")
    output = edit_content("a.csv", text.encode("utf-16"), *edits, time_unit="ms").decode("utf-16")
    rows = '0;20500;\'=Zoë;"Yes;";"a\nb"\n20500;40000;Bob;no;"a\nb"\n40000;90000;Bob;=Sure;c\n'
    assert output == "Export\nStart;End;Speaker;Text;Note\n" + rows


@pytest.mark.parametrize("suffix", ["rttm", "csv", "json"])
def test_one_of_several_recordings_is_edited_or_extracted(write_file, suffix):
    rows = [(key, start, speaker) for key in "xy" for start, speaker in enumerate("AB")]
    content = {
        "rttm": "".join(f"SPEAKER {key} 1 {t}.00 1.00 <NA> <NA> {s} <NA> <NA>\n" for key, t, s in rows),
        "csv": "recording,start,duration,speaker\n" + "".join(f"{key},{t},1,{s}\n" for key, t, s in rows),
        "json": [{"session_id": key, "start_time": t, "end_time": t + 1, "speaker": s} for key, t, s in rows],
    }[suffix]
    document = open_document(write_file(f"all.{suffix}", content))
    source = document.select("y")
    revisions = {source: apply_edits(source.turns, [Rename("A", "C")])}
    for is_exclusive, expected in (False, {"x": ("A", "B"), "y": ("C", "B")}), (True, {"y": ("C", "B")}):
        path = write_file(f"out.{suffix}", document.rewrite(revisions, is_exclusive=is_exclusive))
        assert {key: turns.speakers for key, turns in read_turns(path).items()} == expected


def test_a_name_that_would_not_be_read_back_is_an_error(edit_content):
    with pytest.raises(DercastError, match="'Unknown' at 0 s would not be read as a speaker"):
        edit_content("a.json", build_whisperx(), Rename("SPEAKER_00", "Unknown"))


def test_amazon_audio_segments_are_split_with_their_item_ids(edit_content):
    document = copy.deepcopy(JSON["aws"])
    times = {"start_time": "0.0", "end_time": "1.5", "speaker_label": "spk_0"}
    document["results"]["audio_segments"] = [
        {"id": 0, "transcript": "Good morning.", "items": [0, 1, 2], **times}
    ]
    results = json.loads(edit_content("a.json", document, Split(0, 0.75), Relabel(0, "spk_1", 1)))["results"]
    rows = [(row["id"], row["items"], row["speaker_label"]) for row in results["audio_segments"]]
    assert rows == [(0, [0], "spk_0"), (1, [1, 2], "spk_1")]
    assert [item["speaker_label"] for item in results["items"][:3]] == ["spk_0", "spk_1", "spk_1"]
