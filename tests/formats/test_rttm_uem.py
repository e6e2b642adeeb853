import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import DercastError, Turns
from dercast.core.intervals import as_segments
from dercast.formats.ids import format_rttm_field
from dercast.formats.rttm import format_rttm, parse_rttm, read_rttm
from dercast.formats.uem import format_uem, read_uem

CLEAN = "SPEAKER 007 1 1.1 2.2 <NA> <NA> NA <NA> <NA>\nSPEAKER 007 1 3.3 1 <NA> <NA> null <NA> <NA>\n"
EXPECTED = {"007": Turns.from_tuples([(1.1, 3.3, "NA"), (3.3, 4.3, "null")])}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\nS", "\n\ufeffS"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "  ").replace("\n", " \n\n"),
        CLEAN.replace("SPEAKER", "speaker"),
        CLEAN.replace("\n", " ;; checked\n"),
        CLEAN.replace(" <NA>\n", "\n"),
        CLEAN.replace(" <NA> <NA>\n", "\n"),
        CLEAN.replace(" <NA> <NA>\n", "\n", 1),
        CLEAN.replace(" <NA> <NA>\n", " 0.93 <NA>\n"),
        CLEAN.replace(" 1 3.3", " 2 33e-1"),
        ";; a comment\n# another\nSPKR-INFO 007 1 <NA> <NA> <NA> unknown NA <NA> <NA>\n" + CLEAN,
        CLEAN + "LEXEME 007 1 1.1 0.3 hello lex NA <NA> <NA>\n",
    ],
)
def test_equivalent_spellings_parse_equally(write_file, text):
    assert read_rttm(write_file("a.rttm", text)) == EXPECTED


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("SPEAKER r 1 -1 2 <NA> <NA> A <NA> <NA>", "negative start"),
        ("SPEAKER r 1 1 -2 <NA> <NA> A <NA> <NA>", "negative duration"),
        ("SPEAKER r 1 1 nan <NA> <NA> A <NA> <NA>", "duration 'nan' is not a number"),
        ("SPEAKER r 1 inf 1 <NA> <NA> A <NA> <NA>", "start 'inf' is not a number"),
        ("SPEAKER r 1 1 9,5 <NA> <NA> A <NA> <NA>", "decimal point"),
        ("SPEAKER r 1 1e300 1 <NA> <NA> A <NA> <NA>", "over the limit"),
        ("SPEAKER r 1 1 2 <NA> <NA> Spk 1 <NA> <NA>", "11 fields"),
        ("SPEAKER r 1 1 2 <NA> <NA> Spk 2 <NA>", "a space"),
        ("SPEAKER r 1 1 2 <NA> <NA> Speaker 1", "a space"),
        ("SPEAKER r 1 1_0 2 <NA> <NA> A <NA> <NA>", "start '1_0' is not a number"),
        ("SPEAKER r 1 1 2 <NA> <NA> Ann Lee", "a space"),
        ("SPEAKER call two 1 1 2 <NA> <NA> 0 <NA>", "a space"),
        ("SPEAKER r 1 1 2 <NA> <NA>", "only 7 fields"),
        ("SPEAKERS r 1 1 2 <NA> <NA> A <NA> <NA>", "not an RTTM line type"),
        ("<html>", "not an RTTM line type"),
    ],
)
@pytest.mark.parametrize("before", [0, 2, 6000])
def test_a_bad_line_is_named(write_file, line, cause, before):
    with pytest.raises(DercastError, match=rf"a\.rttm, line {before + 1}: .*{cause}"):
        read_rttm(write_file("a.rttm", CLEAN * (before // 2) + line + "\n"))


@pytest.mark.parametrize("content", [b"\x89PNG\r\n\x1a\n", b"\0" * 100, CLEAN.encode("utf-16-le")])
def test_garbage_is_never_an_empty_file(write_file, content):
    with pytest.raises(DercastError, match=r"a\.rttm"):
        read_rttm(write_file("a.rttm", content))


def test_interleaved_recordings_and_noscore(write_file):
    text = CLEAN.replace("\nS", "\nSPEAKER b 1 0 1 <NA> <NA> x\nNOSCORE b 1 4 2\nS")
    assert read_rttm(write_file("a.rttm", text)) == EXPECTED | {
        "b": Turns(as_segments([0, 1]), ("x",), None, as_segments([4, 6]))
    }


def test_both_parsers_agree_over_many_blocks():
    text = "".join(
        f"SPEAKER r{n // 700} 1 {n / 7:.5f} 0.3 <NA> <NA> é{n % 5} <NA> <NA>\n" for n in range(9000)
    )
    assert parse_rttm(text) == parse_rttm(text.replace("SPEAKER", "speaker"))


names = st.text("a _;2\t\n#", max_size=4)
times = st.integers(0, 10**11).map(lambda micro: micro / 10**6)


@given(st.dictionaries(names, st.lists(st.tuples(times, times, names), min_size=1, max_size=6), max_size=4))
def test_writing_keeps_times_and_never_merges_names(recordings):
    written = {
        name: Turns.from_tuples((min(a, b), max(a, b), speaker) for a, b, speaker in rows)
        for name, rows in recordings.items()
    }
    read = parse_rttm(format_rttm(written))
    for before, after in zip(written.values(), read.values(), strict=True):
        assert before.segments.tolist() == after.segments.tolist()
        assert [*map(before.speakers.index, before.speakers)] == [*map(after.speakers.index, after.speakers)]


def test_spaces_in_ids_become_underscores():
    assert format_rttm_field("my call") == "my_call"


def test_uem_regions_are_merged_over_a_directory(write_file, tmp_path):
    write_file("one.uem", "\ufeff;; regions\r\nr.a\t1\t0\t6\r\n\r\nr.a 0 4 1e1\r\n")
    write_file("two.UEM", format_uem({"my call": as_segments([1, 2.5, 4, 5])}))
    regions = {name: segments.tolist() for name, segments in read_uem(tmp_path).items()}
    assert regions == {"r.a": [[0, 10]], "my_call": [[1, 2.5], [4, 5]]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("r 1 5 2", "line 1: the end"),
        ("r 1 0 nan", "line 1: end 'nan'"),
        ("\nr 1 -1 2", "line 2: negative start"),
        ("my call 1 0 2", "line 1: 5 fields"),
        (";; nothing", "no UEM regions"),
    ],
)
def test_a_bad_uem_is_named(write_file, text, cause):
    with pytest.raises(DercastError, match=rf"a\.uem.*{cause}"):
        read_uem(write_file("a.uem", text))
