import pytest
from turn_files import format_timestamp

from dercast import DercastError


def format_vtt(texts):
    cues = (
        f"{format_timestamp(index)} --> {format_timestamp(index + 1)}\n{text}\n\n"
        for index, text in enumerate(texts)
    )
    return "WEBVTT\n\n" + "".join(cues)


@pytest.fixture
def read_speakers(read_content):
    """Return the speaker of each row in a file with these cue texts, and None for an unlabeled one."""
    return lambda texts: [row[2] for row in read_content("a.vtt", format_vtt(texts)).get_rows()]


@pytest.mark.parametrize(
    "template",
    ["<v {}>", "{}: ", "[{}]: ", "[{}] ", "[{}]\n", "({})\n", "({}) ", "- {}: ", ">> {}: ", "{}:\n"],
)
@pytest.mark.parametrize("names", [("Ann Lee", "Bo"), ("Speaker 1", "Speaker 2"), ("田中", "ANN")])
def test_a_name_at_each_change_is_carried_forward(read_speakers, template, names):
    first, second = names
    texts = [
        template.format(first) + "hello",
        "and then",
        "we said this: no",
        template.format(second) + "yes",
        "it is",
    ]
    assert read_speakers(texts) == [first] * 3 + [second] * 2


@pytest.mark.parametrize("template", ["<v {}>hi", "{}: hi", "[{}]: hi", "({})\nhi"])
@pytest.mark.parametrize("names", ["AB" * 5, "AABB", "AAABBBAAABBB"])
def test_a_rare_nameless_cue_stays_unlabeled(read_speakers, template, names):
    speakers = [{"A": "Ann", "B": "Bo"}[name] for name in names]
    texts = [template.format(speaker) for speaker in speakers]
    assert read_speakers([*texts[:3], "hm", *texts[3:]]) == [*speakers[:3], None, *speakers[3:]]


def test_a_name_is_not_carried_over_sounds_or_past_an_unknown_voice(read_speakers):
    texts = ["Ann: a", "b", "[Music]", "c", "Unknown: d", "e", "Bo: f", "Note: g", ">> h", "i"]
    assert read_speakers(texts) == ["Ann", "Ann", None, "Ann", None, None, "Bo", "Bo", None, None]


@pytest.mark.parametrize("text", ["<v Speaker?>hm", "<v Unknown Speaker>hm", "<v overlap>hm", "<v //>hm"])
def test_a_placeholder_is_not_a_speaker(read_speakers, text):
    assert read_speakers(["<v A>x", text]) == ["A", None]


@pytest.mark.parametrize("pause", ["(...)", "(12 seconds pause)", "(2 Minuten Pause)"])
def test_a_pause_is_not_speech(read_speakers, pause):
    assert read_speakers(["<v S00>x", f"<v S00>{pause}"]) == ["S00"]


def test_an_undecided_whisper_cpp_speaker_is_unlabeled(read_speakers):
    assert read_speakers(["(speaker 0) a", "(speaker ?) b", "(speaker 1) c"]) == [
        "speaker 0",
        None,
        "speaker 1",
    ]


@pytest.mark.parametrize(
    "texts",
    [
        ["good morning", "we have two: one is", "Paris: the capital", "and more"],
        ["(laughs) hello", "so then", "(sighs) well", "yes"],
        ["[Music]", "hello", "[Applause] thanks", "bye"],
    ],
)
def test_punctuation_and_sounds_do_not_invent_speakers(read_speakers, texts):
    with pytest.raises(DercastError, match="diarization was off"):
        read_speakers(texts)


def test_an_unknown_way_of_naming_speakers_is_called_unknown(read_speakers):
    with pytest.raises(DercastError, match="unknown layout"):
        read_speakers(["@ann hello", "@bo yes", "@ann good"])


def test_unpadded_milliseconds_of_teams_are_not_hundredths(read_content):
    turns = read_content("a.vtt", "WEBVTT\n\n0:0:2.90 --> 0:0:4.480\n<v Ann>It costs 2.90</v>\n")
    assert list(turns) == [(2.09, 4.48, "Ann", "It costs 2.90")]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Ann: a", "b", "c"], ["Ann"] * 3),
        (["welcome", "Ann: a", "b", "c", "Bo: d"], [None, "Ann", "Ann", "Ann", "Bo"]),
        (["ann: a", "b", "bo: c", "d"] * 2, ["ann", "ann", "bo", "bo"] * 2),
    ],
)
def test_sparse_or_lowercase_names_are_detected(read_speakers, texts, expected):
    assert read_speakers(texts) == expected
