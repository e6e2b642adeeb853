import copy

import pytest
from turn_files import JSON

from dercast import DercastError
from dercast.formats import read_turns
from dercast.formats.json import parse_document


@pytest.mark.parametrize(
    "document",
    [
        {"segments": [{"begin": 0, "finish": 1, "speaker": "A"}]},
        {"segments": [{"start": 0, "end": 1, "text": "Hi", "talker": "A"}]},
        {"segments": [{"start": 0, "end": 1, "text": "Hi"}], "speaker_turns": [[0, 1, "A"]]},
        {"segments": [], "dialogue": [{"t0": 0, "t1": 1, "who": "A"}]},
        {"segments": [], "text": "Good morning."},
        {"results": [{"alternatives": [{"token": "Hi", "voice": 1}], "t0": 0, "t1": 1}]},
        {"results": {"items": [{"t0": 0, "t1": 1}]}},
        {"words": [{"from": 0, "until": 1, "text": "Hi"}]},
        [{"start": 0, "end": 1, "role": "agent"}],
        {"diarization": [["A", 0, 1]]},
        {"format": 1, "id": "a", "der": 0.1, "turns": [{"start": 0, "end": 1, "speaker": "A"}]},
    ],
)
def test_an_unknown_layout_is_called_unknown(read_content, document):
    with pytest.raises(DercastError, match="unknown JSON layout") as raised:
        read_content("a.json", document)
    assert raised.value.code == "unknown_format"


@pytest.mark.parametrize("name", JSON)
def test_an_incorrect_vendor_name_never_returns_empty_turns(read_content, name):
    for vendor in ("google", "aws", "whisperx", "speechmatics", "funasr", "labelstudio", "lhotse", "dercast"):
        try:
            assert len(read_content("a.json", JSON[name], vendor))
        except DercastError as error:
            assert error.code in ("invalid_turns", "no_speakers", "ambiguous_time_unit", "unknown_format")


@pytest.mark.parametrize(
    "document",
    [
        {"format": "2.9", "job": {"id": "a", "duration": 6}, "results": []},
        {"monologues": []},
        {"id": "a", "text": "", "tokens": []},
        {"result": {"transcription": {"full_transcript": "", "utterances": []}}},
        {"JobStatus": "COMPLETED", "Transcript": []},
        [{"key": "a", "text": "", "sentence_info": []}],
    ],
)
def test_an_empty_array_of_a_known_layout_is_silence(read_content, document):
    assert len(read_content("a.json", document)) == 0


@pytest.mark.parametrize("name", JSON)
def test_each_segment_refers_to_its_unmodified_source_object(name):
    document = copy.deepcopy(JSON[name])
    object_ids, stack = set(), [document]
    while stack:
        object_ids.add(id(node := stack.pop()))
        stack += [
            child
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
    (segments,) = parse_document(document).recordings.values()
    assert segments
    assert {id(segment.source) for segment in segments} <= object_ids
    assert document == JSON[name]


@pytest.mark.parametrize("label", ["UU", "?", "Unknown", "SPEAKER_UNKNOWN"])
def test_a_placeholder_is_not_a_speaker(read_content, label):
    segments = [{"start": 0, "end": 1, "speaker": "A"}, {"start": 1, "end": 2, "speaker": label}]
    turns = read_content("a.json", {"segments": segments})
    assert (turns.speakers, turns.noscore_segments.tolist()) == (("A",), [[1, 2]])


def test_a_separate_diarization_is_read_if_the_segments_have_no_speakers(read_content):
    document = {"segments": [{"start": 0, "end": 9, "text": "Hi"}], **JSON["pyannote"]}
    assert len(read_content("a.json", document)) == 3


def test_funasr_results_of_several_inputs_are_recordings(write_file):
    results = [JSON["funasr"][0] | {"key": key} for key in "ab"]
    assert list(read_turns(write_file("out.json", results))) == ["a", "b"]


def test_label_studio_reads_the_ground_truth_and_skips_unannotated_tasks(write_file):
    def make_annotation(label, **fields):
        return {"result": [{"value": {"start": 0, "end": 1, "labels": [label]}}], **fields}

    tasks = [
        {
            "data": {"audio": "a.wav"},
            "annotations": [make_annotation("A", ground_truth=True), make_annotation("B")],
        },
        {"data": {"audio": "b.wav"}, "annotations": [make_annotation("A"), make_annotation("B")]},
        {"data": {"audio": "c.wav"}, "annotations": []},
    ]
    recordings = read_turns(write_file("export.json", tasks))
    assert {key: turns.speakers for key, turns in recordings.items()} == {"a": ("A",), "b": ("B",)}
    assert "several annotations" in recordings["b"].notes[0]


def test_nemo_audio_with_equal_stems_is_not_merged(write_file):
    entries = [{"audio_filepath": f"{day}/call.wav", "duration": 1, "label": "A"} for day in ("mon", "tue")]
    with pytest.raises(DercastError, match=r"mon/call\.wav.*tue/call\.wav"):
        read_turns(write_file("manifest.json", entries))


def test_podcast_names_at_each_change_are_carried_forward(read_content):
    segments = [{"startTime": index, "endTime": index + 1, "body": "a b"} for index in range(4)]
    segments[0]["speaker"], segments[3]["speaker"] = "Ann", "Bo"
    assert read_content("a.json", {"segments": segments}).speakers == ("Ann", "Ann", "Ann", "Bo")


def test_macwhisper_segments_may_have_only_a_start(read_content):
    document = [{"timestamp": time, "speaker": time, "text": "Hi"} for time in ("00:00", "00:04")]
    assert read_content("a.json", document).segments.tolist() == [[0, 4], [4, 5]]
