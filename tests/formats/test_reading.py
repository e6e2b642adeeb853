import re

import pytest
from turn_files import (
    FILES,
    JSON,
    TURNS,
    WITHOUT_TEXT,
    WORDS,
    format_binary_textgrid,
    format_elan,
    format_textgrid,
    make_items,
)

from dercast import DercastError
from dercast.core.turns import Turn
from dercast.formats import READABLE_FORMATS, read_turns


@pytest.mark.parametrize("how", ["detected", "named", "no extension"])
@pytest.mark.parametrize("sample", FILES)
def test_every_format_gives_the_same_conversation(write_file, sample, how):
    extension = ".gz" * sample.endswith(".gz") if how == "no extension" else sample[sample.index(".") :]
    format = (
        max((name for name in READABLE_FORMATS if sample.startswith(name)), key=len)
        if how == "named"
        else None
    )
    recordings = read_turns(write_file(f"call{extension}", FILES[sample]), format)
    assert list(recordings) == ["call"]
    turns = recordings["call"]
    assert turns.segments.tolist() == [[start, end] for start, end, *_ in TURNS]
    assert turns.speakers[0] == turns.speakers[2] != turns.speakers[1]
    assert turns.texts == (None if sample in WITHOUT_TEXT else tuple(line[3] for line in TURNS))
    assert not len(turns.noscore_segments)


def make_words(*rows):
    return {"words": make_items(rows, speaker="speaker_id", label=lambda name: name)}


def test_words_merge_over_half_a_second_and_no_more(read_content):
    turns = read_content(
        "a.json", make_words((0, 0.6, "a", "one"), (1.1, 2, "a", "two"), (2.51, 3, "a", "three"))
    )
    assert list(turns) == [Turn(0, 2, "a", "one two"), Turn(2.51, 3, "a", "three")]


def test_merging_invents_no_overlap_and_keeps_real_overlap(read_content):
    between = read_content("a.json", make_words((0, 1, "a", "x"), (1.1, 1.2, "b", "y"), (1.3, 2, "a", "z")))
    assert between.segments.tolist() == [[0, 1], [1.1, 1.2], [1.3, 2]]
    during = read_content("a.json", make_words((0, 1, "a", "x"), (0.5, 1.2, "b", "y"), (1.1, 2, "a", "z")))
    assert during.segments.tolist() == [[0, 2], [0.5, 1.2]]


def test_a_word_with_no_times_keeps_its_text(read_content):
    document = make_words((0, 1, "a", "room"), (1.2, 2, "a", "please"))
    document["words"].insert(1, {"text": "42", "start": None, "end": None, "speaker_id": None})
    assert read_content("a.json", document).texts == ("room 42 please",)


def test_minute_long_utterances_are_not_taken_for_milliseconds(read_content):
    assert read_content("a.json", {"utterances": [{"start": 0, "end": 60, "speaker": "A"}]}).end == 60


def test_chinese_words_merge_without_spaces(read_content):
    assert read_content("a.json", make_words((0, 1, "a", "你"), (1, 2, "a", "好"))).texts == ("你好",)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.json",
            {"segments": [{"start": 0, "end": 1, "speaker": "A"}, {"start": 2, "end": 3, "text": "Hm"}]},
        ),
        ("a.json", make_words((0, 1, "A", "x"), (2, 3, None, "y"))),
        ("a.csv", "start,end,speaker\n0,1,A\n2,3,\n"),
        ("a.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\n<v A>x\n\n00:02.000 --> 00:03.000\nNote: y\n"),
        ("a.csv", "start,end,speaker\n0,1,A\n2,3,#N/A\n"),
        ("a.aud", "0\t1\t[[A]]x\n2\t3\ty\n"),
    ],
)
def test_speech_with_no_speaker_is_not_scored(read_content, name, content):
    turns = read_content(name, content)
    assert turns.speakers == ("A",)
    assert turns.noscore_segments.tolist() == [[2, 3]]


def remove_speakers(node):
    if isinstance(node, dict):
        return {key: remove_speakers(value) for key, value in node.items() if "speaker" not in key.lower()}
    return [remove_speakers(item) for item in node] if isinstance(node, list) else node


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(
            (f"{name}.json", remove_speakers(document))
            for name, document in JSON.items()
            if not re.search("channels|indexer|analytics|funasr|labelstudio", name)
        ),
        ("a.json", {"text": "Good morning.", "usage": {"type": "tokens"}}),
        ("a.tsv", 'start\tend\ttext\n0\t1500\t"Well," she said.\n'),
        ("a.aud", "".join(f"{a}\t{b}\t{text}\n" for a, b, _, text in TURNS)),
        (
            "a.srt",
            "1\n00:00:00,000 --> 00:00:01,000\n[Music]\n\n2\n00:00:02,000 --> 00:00:03,000\nSee: this\n",
        ),
        ("a.aud", "0\t1\tgood morning\n1\t2\thow are you\n"),
        ("a.TextGrid", format_textgrid({"words": WORDS, "phones": [(0, 1, "G"), (1, 2, "D")]})),
    ],
)
def test_no_speakers_at_all_says_that_diarization_was_off(read_content, name, content):
    with pytest.raises(DercastError, match="diarization was off"):
        read_content(name, content)


@pytest.mark.parametrize(
    "document",
    [
        [],
        {"segments": []},
        {"diarization": []},
        {"totalBilledTime": "15s"},
        {"results": {"items": []}},
        {"results": {"channels": [{"alternatives": [{"words": []}]}]}},
        {"audio_url": "a.wav", "status": "completed", "utterances": None, "words": []},
    ],
)
def test_a_transcript_of_silence_has_no_turns(read_content, document):
    assert len(read_content("a.json", document)) == 0


@pytest.mark.parametrize("status", ["success", "SUCCESS"])
def test_azures_status_is_read_in_any_case(read_content, status):
    phrases = [phrase | {"recognitionStatus": status} for phrase in JSON["azure"]["recognizedPhrases"]]
    phrases[-1]["recognitionStatus"] = "NoMatch"
    assert len(read_content("a.json", {"recognizedPhrases": phrases})) == len(TURNS) - 1


def test_a_failed_job_is_not_silence(read_content):
    with pytest.raises(DercastError, match="status is 'error'"):
        read_content("a.json", {"audio_url": "a.wav", "status": "error", "utterances": None, "words": None})


def test_a_bare_list_in_milliseconds_is_not_taken_for_seconds(read_content):
    utterances = JSON["assemblyai"]["utterances"]
    with pytest.raises(DercastError, match="may be milliseconds"):
        read_content("a.json", utterances)
    assert read_content("a.json", utterances, "assemblyai").end == 65.75


@pytest.mark.parametrize("kind", [int, float, str])
def test_units_are_inferred_from_size_and_not_by_type(read_content, kind):
    for end in (2, 2000):
        assert (
            read_content("a.json", {"utterances": [{"start": kind(0), "end": kind(end), "speaker": "A"}]}).end
            == 2
        )


def test_one_name_typed_two_ways_is_one_speaker(read_content):
    turns = read_content("a.json", make_words((0, 1, "Jose\u0301", "x"), (5, 6, "Jos\u00e9 ", "y")))
    assert turns.speakers == ("José", "José")


def test_a_parse_error_names_its_location(read_content):
    segments = [{"start": 0, "end": 1, "speaker": "A"}, {"start": 3, "end": None, "speaker": "A"}]
    with pytest.raises(DercastError, match=r"a\.json, segment 2: the end is missing"):
        read_content("a.json", {"segments": segments})


def test_a_file_that_fits_no_format_lists_what_is_read(read_content):
    for name, content in [("a.json", {"title": "x"}), ("a.doc", b"\xd0\xcf\0"), ("a.txt", "Dear all\n")]:
        with pytest.raises(DercastError, match=r"reads RTTM.*TextGrid.*deepgram.*`format`"):
            read_content(name, content)


@pytest.mark.parametrize(
    ("tiers", "speakers"),
    [
        ({"speaker": [(0, 1, "Ann"), (1, 2, "Bo")], "words": WORDS}, ("Ann", "Bo")),
        ({"call": [(0, 1, "Ann"), (1, 2, "sil"), (2, 3, "Bo")]}, ("Ann", "Bo")),
        ({"Ann": [(0, 1, "Good morning."), (1, 2, "Shall we?")]}, ("Ann", "Ann")),
        ({"Ann": [(0, 1, "yes")], "Bo": [(1, 2, "no")], "notes": [(0, 9, "loud")]}, ("Ann", "Bo")),
        ({"main": [(0, 1, "S1"), (1, 2, "S2")], "overlap": [(1.5, 2, "S1")]}, ("S1", "S2", "S1")),
        ({"Ann - words": WORDS[:2], "Ann - phones": [(0, 1, "G")], "Bo - words": WORDS[2:4]}, ("Ann", "Bo")),
    ],
)
def test_the_speaker_is_the_tier_or_the_label(read_content, tiers, speakers):
    assert read_content("a.TextGrid", format_textgrid(tiers)).speakers == speakers


def test_textgrid_values_as_praat_writes_them(read_content):
    tiers = {"A": [(1e-05, 1, 'next item [1] is ""x""!')], "B": [(1, 2, "\N{GRINNING FACE} hi")]}
    assert next(iter(read_content("a.TextGrid", format_textgrid(tiers)))) == Turn(
        1e-05, 1, "A", 'next item [1] is "x"!'
    )
    assert read_content("a.TextGrid", format_binary_textgrid(tiers)).texts[1] == "\N{GRINNING FACE} hi"


@pytest.mark.parametrize("sample", [name for name in FILES if name.endswith(("Grid", "eaf", "json", "gz"))])
def test_a_file_that_is_truncated_is_an_error(read_content, sample):
    with pytest.raises(DercastError):
        read_content(sample, FILES[sample][:-12])


def test_elan_annotations_that_meet_at_a_slot_with_no_time(read_content):
    text = format_elan().replace(' TIME_VALUE="1500"', "").replace('REF1="ts64500"', 'REF1="ts1500"')
    assert next(iter(read_content("a.eaf", text))) == Turn(0, 65.75, "Ann Lee", "Good morning. Shall we?")


def test_two_voices_in_a_cue(read_content):
    turns = read_content(
        "a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n- <v A &amp; B>Hi</v>\n<v C><i>Bye</i>\n"
    )
    assert list(turns) == [Turn(1, 2, "A & B", "Hi"), Turn(1, 2, "C", "Bye")]


@pytest.mark.parametrize("sample", ["vtt.vtt", "srt.srt"])
@pytest.mark.parametrize(("good", "bad"), [(b"00:00:02", b"00:0x:02"), (b"250 -->", b"250 ->")])
def test_a_broken_cue_is_an_error(read_content, sample, good, bad):
    with pytest.raises(DercastError, match=r"(line|cue) \d"):
        read_content(sample, FILES[sample].replace(good, bad))


def test_a_nemo_manifest_leads_to_its_rttm_and_uem(write_file):
    write_file("set/labels/x.rttm", FILES["rttm.rttm"])
    write_file("set/labels/x.uem", "call 1 1 70\n")
    entry = {"audio_filepath": "/data/call.wav", "label": "infer", "rttm_filepath": "labels/x.rttm"}
    whole = read_turns(write_file("set/m.json", entry | {"offset": 0, "duration": 70}))["call"]
    assert (len(whole), len(whole.noscore_segments)) == (3, 0)
    part = read_turns(write_file("set/m.json", entry | {"duration": 30, "uem_filepath": "labels/x.uem"}))[
        "call"
    ]
    assert part.noscore_segments[0].tolist() == [0, 1]
    assert part.noscore_segments[1, 0] == 30
    assert part.noscore_segments[1, 1] > part.end
    with pytest.raises(DercastError, match="entry 1: no rttm_filepath"):
        read_turns(write_file("m.json", entry | {"rttm_filepath": None}))
