import json
from dataclasses import replace

import praatio.textgrid
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from turn_files import FILES

import dercast
from dercast import DercastError, Turns
from dercast.core.intervals import as_segments
from dercast.formats import WRITABLE_FORMATS, load_recordings, read_turns, write_turns

NAMES = ["Ann Lee", "Ann_Lee", "=1+1", "'=1", 'a,"b";', "李", "speaker", "words", "sil", "A", "Hi, you."]
ESCAPED_NAMES = ["a b", "a  b", "a\tb", "a\nb", " a b", "a\xa0b", "a_b", "a_b_2", "(no speaker)", "<b>&amp;"]
ESCAPED_NAMES += ["N/A", "N/A_", "unknown", "unknown_", "//a", "a]]", "a]_]"]
TEXTS = [None, "Hi", "sil", "item [2] --> <v X> & 'so'", "=SUM(A1)", "A", "B"]
SEEDED = settings(derandomize=True, deadline=None, max_examples=50)


@st.composite
def generate_turns(draw, names):
    rows = draw(st.lists(st.tuples(st.sampled_from(names), st.sampled_from(TEXTS)), min_size=1, max_size=6))
    has_text = draw(st.booleans())
    turns = [
        (n * 3 + 0.125, n * 3 + 2, name, text if has_text else None) for n, (name, text) in enumerate(rows)
    ]
    noscore_segments = as_segments(draw(st.sampled_from([[], [[50, 51.5]]])))
    return replace(Turns.from_tuples(turns), noscore_segments=noscore_segments)


def write_and_read(directory, turns, format):
    path = directory / f"call{WRITABLE_FORMATS[format]}"
    write_turns(path, {"call": turns})
    return read_turns(path)["call"]


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/call.vtt").write_bytes(FILES["vtt.vtt"])
    return tmp_path / "in/call.vtt"


@pytest.mark.parametrize("format", WRITABLE_FORMATS)
@SEEDED
@given(turns=generate_turns(NAMES))
def test_times_labels_and_noscore_segments_survive(tmp_path_factory, format, turns):
    restored = write_and_read(tmp_path_factory.getbasetemp(), turns, format)
    assert restored.segments.tolist() == turns.segments.tolist()
    assert restored.noscore_segments.tolist() == turns.noscore_segments.tolist()
    if format != "rttm":
        assert restored.speakers == turns.speakers
    if format in ("json", "csv", "audacity"):
        assert restored.texts == turns.texts


@pytest.mark.parametrize("format", WRITABLE_FORMATS)
@SEEDED
@given(turns=generate_turns(ESCAPED_NAMES))
def test_two_speakers_never_merge(tmp_path_factory, format, turns):
    speakers = write_and_read(tmp_path_factory.getbasetemp(), turns, format).speakers
    assert list(map(speakers.index, speakers)) == list(map(turns.speakers.index, turns.speakers))


@pytest.mark.parametrize("format", WRITABLE_FORMATS)
@pytest.mark.parametrize("speakers", [["A", None, "B"], [None, "A", None, None, "B", None]])
def test_unlabeled_text_keeps_its_text_and_position(tmp_path, format, speakers):
    rows = [(2 * index, 2 * index + 1, speaker, f"Line {index}.") for index, speaker in enumerate(speakers)]
    restored = write_and_read(tmp_path, load_recordings(rows)["recording"], format)
    if format == "rttm":
        line_types = [line.split()[0] for line in (tmp_path / "call.rttm").read_text().splitlines()]
        assert line_types == ["SPEAKER" if speaker else "NOSCORE" for speaker in speakers]
    else:
        assert restored.get_rows() == rows


@pytest.mark.parametrize("format", WRITABLE_FORMATS)
def test_overlap_and_silence_survive(tmp_path, format):
    turns = Turns.from_tuples([(0, 4, "a"), (1, 2, "b"), (3, 5, "a"), (5, 6, "a"), (7, 7, "b")])
    segments = write_and_read(tmp_path, turns, format).get_speaker_segments()
    assert {speaker: array.tolist() for speaker, array in segments.items()} == {"a": [[0, 6]], "b": [[1, 2]]}
    assert write_and_read(tmp_path, Turns(), format) == Turns()


@pytest.mark.parametrize("format", WRITABLE_FORMATS)
def test_the_command_converts_and_can_be_rerun(cli, source, tmp_path, format):
    output = tmp_path / f"call{WRITABLE_FORMATS[format]}"
    assert cli("convert", source, output) == (0, "", "")
    assert cli("convert", source, "--output", output) == (0, "", "")
    assert cli("convert", source, "--to", format) == (0, output.read_text("utf-8"), "")
    assert format == "rttm" or read_turns(output) == read_turns(source)


def test_the_command_takes_the_time_unit_and_prints_notes(cli, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("start,end,speaker\n500,1600,A\n3000,2000,B\n3000,4000,B\n")
    status, _, error = cli("convert", path)
    assert status and "--time-unit ms" in error
    status, output, error = cli("convert", path, "--time-unit", "ms", "--to", "csv")
    assert (status, output) == (0, "recording,start,end,speaker\na,0.5,1.6,A\na,3.0,4.0,B\n")
    assert "a.csv: line 3: dropped" in error


def test_praatio_reads_the_textgrid(source, tmp_path):
    dercast.convert(source, tmp_path / "out.TextGrid")
    grid = praatio.textgrid.openTextgrid(str(tmp_path / "out.TextGrid"), includeEmptyIntervals=False)
    assert grid.tierNames == ("Ann Lee", "José")
    assert tuple(grid.getTier("José").entries[0]) == (2.25, 3.0, "Hello there.")


def test_many_recordings_are_written_to_a_directory(tmp_path):
    recordings = {"a": Turns.from_tuples([(0, 1, "x")]), "b.1": Turns()}
    with pytest.raises(DercastError, match="contains one recording, got 2; write to a directory"):
        dercast.convert(recordings, tmp_path / "all.vtt")
    assert dercast.convert(recordings, tmp_path / "out", to="audacity") == recordings
    assert read_turns(tmp_path / "out") == recordings


def test_ids_neither_leave_the_directory_nor_share_a_file(tmp_path):
    with pytest.raises(DercastError, match="would share a file"):
        dercast.convert(dict.fromkeys("aA", Turns()), tmp_path / "out")
    dercast.convert({"../x": Turns()}, tmp_path / "out")
    assert [path.parent for path in tmp_path.rglob("*.rttm")] == [tmp_path / "out"]


def test_an_input_is_never_replaced(source, tmp_path):
    rttm, manifest = tmp_path / "call.rttm", tmp_path / "manifest.json"
    rttm.write_bytes(FILES["rttm.rttm"])
    manifest.write_text(json.dumps({"audio_filepath": "call.wav", "rttm_filepath": "call.rttm"}))
    for input_path, output, to in [
        (source, source, "vtt"),
        (source.parent, source.parent, "vtt"),
        (manifest, rttm, "rttm"),
    ]:
        with pytest.raises(DercastError, match="is an input"):
            dercast.convert(input_path, output, to=to, overwrite=True)
    assert (source.read_bytes(), rttm.read_bytes()) == (FILES["vtt.vtt"], FILES["rttm.rttm"])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("b.json", ["b.json", "--to", "csv"]),
        ("refs/call.rttm", ["refs"]),
        ("a.mp3", ["a.mp3", "--to", "rttm"]),
    ],
)
def test_another_file_is_replaced_only_with_overwrite(cli, source, tmp_path, monkeypatch, name, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "refs").mkdir()
    (tmp_path / name).write_text("the user's data")
    status, _, error = cli("convert", source, *arguments)
    assert status and "--overwrite" in error
    assert (tmp_path / name).read_text() == "the user's data"
    assert cli("convert", source, *arguments, "--overwrite")[0] == 0
    assert "Ann" in (tmp_path / name).read_text("utf-8")


def test_unedited_output_is_replaced_and_edited_output_is_kept(tmp_path):
    output = tmp_path / "a.csv"
    for speaker in "AB":
        dercast.convert([(0, 1, speaker)], output)
    output.write_text(output.read_text().replace("B", "Bo"))
    with pytest.raises(DercastError, match="was edited"):
        dercast.convert([(0, 1, "C")], output)
    assert read_turns(output)["a"].speakers == ("Bo",)
