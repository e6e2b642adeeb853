import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import DercastError
from dercast.core.turns import Turn
from dercast.formats import TableRow, read_table, read_turns
from dercast.formats.spreadsheet import format_csv, unescape_formula

CLEAN = "start,end,speaker\n0.5,61.25,Иван\n3600,3601.5,田中 さん\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("0.5", "\uff10\uff0e\uff15"),
        "speaker,start,duration\n" + "Иван,0.5,60.75\n田中 さん,3600,1.5\nTotal,3600.5,62.25\n",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        'Start,End,Speaker\n"0,5","61,25",Иван\n"3.600,0","3.601,5",田中 さん\n',
        'Who spoke, from start to end;;\n;;\n"START\nTIME";End (s); Speaker \n'
        "00:00:00,5;1:01,25;Иван\n;;\n\n01:00:00;1:00:01.500;田中 さん\n",
        ",id,name,speaker,onset,duration\n,1,x,Иван,0.5,60.75\n,2,y,田中 さん,3600,1.5\n",
        "start_ms,end_ms,speaker\n500,61250,Иван\nstart_ms,end_ms,speaker\n3600000,3601500,田中 さん\n",
    ],
)
def test_a_spreadsheets_file_gives_the_clean_files_result(write_file, content):
    recordings = read_turns(write_file("call.csv", content))
    assert list(recordings) == ["call"]
    assert list(recordings["call"]) == [Turn(0.5, 61.25, "Иван"), Turn(3600, 3601.5, "田中 さん")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("start,end,speaker\n0,5,1,5,A\n", "line 2: 5 cells under 3 headings"),
        ('start,end,speaker\n0.5,"1,234",A\n', "line 2: '1,234' can be read two ways"),
        ("start,end,speaker\n0,4500,A\n4500,12000,B\n", "may be milliseconds"),
        ('start,end,speaker\n0,1,"A\n1,2,B\n', "line 2: not valid CSV"),
        ("title\n\nstart,end,speaker\nsoon,1,A\n", "line 4: the start 'soon' is not a time"),
        ("start,end,speaker\n0,,A\n", "line 2: the end is missing"),
        ("start,end,speaker\n-1,1,A\n", "line 2: the start \\(-1\\) is negative"),
        ("start,end,speaker,Speaker\n0,1,A,B\n", "two columns"),
        ("recording,start,end,speaker\na,0,1,A\n,1,2,B\n", "line 3: the recording is missing"),
        ("start,speaker\n0,A\n", "no end or duration column"),
        ("0,1,A\n", "no header row"),
        (b"\xef\xbb\xbfstart,end,speaker\n0,1,Jos\xe9\n", "line 2: not UTF-8"),
    ],
)
def test_an_ambiguous_file_gets_a_message_naming_the_cause(read_content, content, message):
    with pytest.raises(DercastError, match=message):
        read_content("a.csv", content)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1252", ("Jürgen", "Zoë")), ("cp1251", ("Иван", "Ольга")), ("cp932", ("山田 太郎", "田中"))],
)
def test_a_legacy_encoding_is_read_and_named(read_content, encoding, names):
    content = "start;end;speaker\r\n0,5;1;{}\r\n1;2,25;{}\r\n".format(*names)
    assert list(read_content("a.csv", content.encode(encoding))) == [
        Turn(0.5, 1, names[0]),
        Turn(1, 2.25, names[1]),
    ]
    assert read_content("a.csv", content.encode(encoding)).notes[0].startswith("a.csv: not UTF-8, so read as")


def test_names_that_look_like_numbers_or_missing_values_stay_as_written(read_content):
    names = ("007", "7", "NA", "null", "nan", "None")
    assert (
        read_content("a.csv", "start,end,speaker\n" + "".join(f"0,1,{name}\n" for name in names)).speakers
        == names
    )


def test_one_table_contains_many_recordings(write_file):
    recordings = read_turns(
        write_file("a.csv", "file,start,end,channel\nC:\\calls\\x.1.WAV,0,1,0\nx.1.wav,1,2,1\ny,,,\n")
    )
    assert {name: turns.speakers for name, turns in recordings.items()} == {
        "x.1": ("channel_0", "channel_1"),
        "y": (),
    }


def test_read_table_gives_keys_other_headings_and_line_numbers(write_file):
    path = write_file("a.csv", 'Calls\nFile Path;Site;Note\na.wav;Oslo;"two\nlines"\n\nb.wav\n')
    assert read_table(path, {"audio": ["file path"]}, required=["audio"]) == [
        TableRow(3, {"audio": "a.wav", "Site": "Oslo", "Note": "two\nlines"}),
        TableRow(6, {"audio": "b.wav", "Site": "", "Note": ""}),
    ]


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    assert format_csv([["=1+1", "@x", " -y", "a=b", -1.5, None]]) == "'=1+1,'@x,' -y,a=b,-1.5,\n"


@given(st.lists(st.text("'=+-@ \t\r\n\",a"), min_size=1))
def test_escaped_text_comes_back_unchanged(cells):
    (written,) = csv.reader(io.StringIO(format_csv([cells]), newline=""))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in written)
    assert [unescape_formula(cell) for cell in written] == cells


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(1, 0), (2, 2), (3, 4)], ["a"]),
        ([(1, 0), (1, 2), (2, 0), (2, 2)], ["1", "2"]),
        ([("x", 0), ("y", 1), ("x", 2), ("y", 3)], ["x", "y"]),
        ([(1, 0), (1, 2), (2, 4), (2, 6)], None),
        ([("x", 0), ("y", 0)], None),
    ],
)
def test_an_id_column_names_rows_or_recordings_or_is_ambiguous(write_file, rows, expected):
    path = write_file(
        "a.csv", "id,start,duration,speaker\n" + "".join(f"{key},{start},1,A\n" for key, start in rows)
    )
    if expected:
        assert list(read_turns(path)) == expected
    else:
        with pytest.raises(DercastError, match="id column is ambiguous"):
            read_turns(path)


def test_an_unknown_speaker_column_is_not_diarization_being_off(read_content):
    with pytest.raises(DercastError, match=r"unknown layout.*'role'"):
        read_content("a.csv", "start,end,role,text\n0,1,agent,Hi\n")
