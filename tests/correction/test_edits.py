import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import DercastError, Turns
from dercast.core.revision import Word, list_words
from dercast.core.turns import Turn
from dercast.correction.edits import Relabel, Rename, Shift, Split, apply_edits, parse_edit, serialize_edit
from dercast.correction.labels import name_new_speaker

TURNS = Turns.from_tuples([(0, 4, "A", "aa bb cc dd"), (5, 6, "B", "ee")])


def test_edits_apply_in_order_and_refer_to_the_input():
    edits = [Shift(-1), Split(0, 2.1), Relabel(0, "B", 3), Rename("B", "C"), Rename("C", "D")]
    revision = apply_edits(TURNS, edits)
    assert list(revision.to_turns()) == [(0, 1.1, "A", "aa bb"), (1.1, 3, "D", "cc dd"), (4, 5, "D", "ee")]
    assert revision.renames == {"B": "D"}


@given(st.lists(st.floats(0.01, 3.99), max_size=3, unique=True))
def test_splits_preserve_the_text_and_the_time(times):
    edits = []
    for time in times:
        try:
            apply_edits(TURNS, [*edits, Split(0, time)])
            edits.append(Split(0, time))
        except DercastError as error:
            assert "at least one word" in str(error)
    parts = apply_edits(TURNS, edits).parts[0]
    assert " ".join(part.text for part in parts) == "aa bb cc dd"
    assert [part.start for part in parts] + [4] == [0] + [part.end for part in parts]


@pytest.mark.parametrize(
    "edit", [Relabel(2, "A"), Relabel(-1, "A"), Split(0, 4), Split(0, 1, 4), Split(1, 5.5)]
)
def test_an_impossible_edit_is_rejected(edit):
    with pytest.raises(DercastError) as raised:
        apply_edits(TURNS, [edit])
    assert raised.value.code == "invalid_edit"


@pytest.mark.parametrize("edit", [Relabel(0, "A"), Split(0, 1.5, 2), Rename("A", "B"), Shift(-2.0)])
def test_an_edit_survives_json(edit):
    assert parse_edit(json.loads(json.dumps(serialize_edit(edit)))) == edit


@pytest.mark.parametrize(
    "data",
    [
        [],
        {"kind": "delete"},
        {"kind": "shift"},
        {"kind": "shift", "seconds": float("nan")},
        {"kind": "relabel", "turn_index": True, "speaker": "A"},
        {"kind": "rename", "speaker": "A", "new_speaker": " "},
    ],
)
def test_invalid_json_is_rejected(data):
    with pytest.raises(DercastError):
        parse_edit(data)


def test_words_take_the_times_of_the_file():
    words = list_words(
        Turn(0, 9, "A", "Yes, indeed 好的"), [Word(0, "Yes,"), Word(5, "indeed"), Word(7, "好的")]
    )
    assert words == ((0, "Yes, "), (5, "indeed "), (7, "好"), (8, "的"))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["SPEAKER_00", "SPEAKER_09"], "SPEAKER_10"),
        (["0", "1"], "2"),
        (["Speaker A", "Speaker B"], "Speaker C"),
        (["ann", "new_speaker_1"], "new_speaker_2"),
        (["Ann", "Bob"], "New_speaker_1"),
    ],
)
def test_a_new_label_continues_the_existing_ones(labels, expected):
    assert name_new_speaker(labels) == expected
