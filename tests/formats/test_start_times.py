"""Otter and Teams transcripts, which have only start times."""

import pytest
from turn_files import FILES, format_docx

from dercast import DercastError
from dercast.formats import fit_to_audio, read_turns

PARAGRAPHS = [
    "Ann Lee  0:03\nWe meet again at 10:30",
    "Unknown Speaker  0:09\nHm.",
    "Speaker 2  1:00:05\nYes.",
    "Ann Lee  1:00:05\nGood.",
    "Speaker 2  1:00:07\nGoodbye.",
]
OTTER = "Weekly call\nThu, Jan 07, 2027 10:00 \u2022 1:00:12\n\n" + "\n\n".join(PARAGRAPHS)
TEAMS_TITLE = ["Weekly call-20270107_100000-Meeting Recording", "7 January 2027, 10:00", "1h 0m 12s"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", OTTER + "\n\nTranscribed by https://otter.ai\n"),
        ("a.txt", OTTER.replace("  ", " ")),
        ("a.txt", OTTER.replace("\n", "\r\n").encode("utf-16")),
        (
            "a.docx",
            format_docx(
                [
                    *TEAMS_TITLE,
                    "\nAnn Lee started transcription",
                    *(f"\n{text}" for text in PARAGRAPHS),
                    "\nAnn Lee stopped transcription",
                ]
            ),
        ),
    ],
    ids=["otter", "single spaces", "utf-16", "teams"],
)
def test_a_turn_lasts_until_the_next_or_the_end_of_the_audio(read_content, name, content):
    turns = read_content(name, content)
    assert turns.get_rows() == [
        (3, 9, "Ann Lee", "We meet again at 10:30"),
        (9, 3605, None, "Hm."),
        (3605, 3606, "Speaker 2", "Yes."),
        (3606, 3607, "Ann Lee", "Good."),
        (3607, 3608, "Speaker 2", "Goodbye."),
    ]
    assert "only a start time" in turns.notes[0]
    assert fit_to_audio(turns, 3612).end == 3612


def test_other_documents_are_not_transcripts(read_content):
    for name, content in [
        ("a.docx", format_docx(["Minutes", "We met at 10:30"])),
        ("a.txt", "We meet at 10:30\nBring tea\n"),
    ]:
        with pytest.raises(DercastError, match="unknown"):
            read_content(name, content)


def test_a_secondary_format_yields_to_another_file_of_its_recording(write_file, tmp_path):
    for name, content in {
        "call.txt": OTTER,
        "all.stm": FILES["stm.stm"],
        "z.rttm": FILES["rttm.rttm"],
        "other.txt": OTTER,
    }.items():
        write_file(name, content)
    recordings = read_turns(tmp_path)
    assert (list(recordings), recordings["call"].texts) == (["call", "other"], None)
