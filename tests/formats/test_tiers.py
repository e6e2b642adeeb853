import pytest

from dercast.formats.segments import Segment
from dercast.formats.tiers import Tier, extract_speech


def make_tier(name, participant, *annotations):
    return Tier(name, [Segment(start, end, None, text) for start, end, text in annotations], participant)


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ([("Ann-speech", "Ann", (0, 2, "hi")), ("Ann-gesture", "Ann", (1, 9, "nod"))], ["Ann"]),
        ([("tx@A", "Ann", (0, 2, "hi")), ("notes@A", "Ann", (1, 9, "loud"))], ["Ann"]),
        ([("English", "Ann", (0, 2, "hi")), ("Spanish", "Ann", (3, 4, "hola"))], ["Ann", "Ann"]),
        ([("FA1", "Jo", (0, 2, "hi")), ("FA2", "Jo", (3, 4, "yes"))], ["FA1", "FA2"]),
        ([("Ann", "unknown", (0, 2, "hi")), ("Bo", "unknown", (3, 4, "yes"))], ["Ann", "Bo"]),
        ([("Ann", "Class 4", (0, 2, "hi")), ("Bo", "Class 4", (1, 4, "yes"))], ["Ann", "Bo"]),
    ],
)
def test_a_shared_participant_neither_merges_nor_invents_speakers(tiers, expected):
    assert [segment.speaker for segment in extract_speech([make_tier(*tier) for tier in tiers])] == expected


@pytest.mark.parametrize(
    ("tier", "is_speaker"),
    [
        (("on_off", "", (0, 60, "1_on")), False),
        (("code_periodic", "", (50, 60, None)), False),
        (("window", "", (0, 60, None)), False),
        (("Bo", "", (5, 30, None)), True),
        (("MA1", "", (0, 60, None)), True),
    ],
)
def test_housekeeping_tiers_are_not_speakers(tier, is_speaker):
    speakers = {
        segment.speaker
        for segment in extract_speech([make_tier("CHI", "CHI", (1, 2, "tea")), make_tier(*tier)])
    }
    assert speakers == {"CHI", *[tier[0]] * is_speaker}
