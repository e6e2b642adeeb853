import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from turn_files import FILES

from dercast import DercastError, Turns
from dercast.formats import load_recordings, read_turns
from dercast.formats.directory import read_turns_files


def test_a_directory_of_mixed_files(write_file, tmp_path):
    for name, sample in {"a.JSON": "aws.json", "b.v2.vtt": "vtt.vtt", "deeper/c.txt": "audacity.txt"}.items():
        write_file(name, FILES[sample])
    write_file("quiet.rttm", "")
    others = {
        "a.wav": b"RIFF\0\xff",
        "a.txt": "Good morning.\nHello there.\n",
        "all.uem": "a 1 0 9\n",
        "README.txt": "",
        "notes.txt": "",
        "._a.JSON": b"\0\5",
        "settings.json": {"model": "large"},
        "manifest.json": {"audio_filepath": "a.wav"},
        "calls.csv": "audio,site\na.wav,Oslo\n",
    }
    for name, content in others.items():
        write_file(name, content)
    assert {name: len(turns) for name, turns in read_turns(tmp_path).items()} == {
        "a": 3,
        "b.v2": 3,
        "c": 3,
        "quiet": 0,
    }


def test_one_id_in_two_files_is_an_error_that_format_resolves(write_file, tmp_path):
    write_file("call.json", FILES["whisperx.json"])
    write_file("call.srt", FILES["srt.srt"])
    with pytest.raises(DercastError, match=r"call\.srt.*call\.json too.*`format`"):
        read_turns(tmp_path)
    assert len(read_turns(tmp_path, "whisperx")["call"]) == 3


def test_a_corrupt_file_in_a_directory_is_an_error(write_file, tmp_path):
    write_file("a.rttm", FILES["rttm.rttm"])
    write_file("b.json", FILES["aws.json"][:90])
    with pytest.raises(DercastError, match=r"b\.json, line \d+: not valid JSON"):
        read_turns(tmp_path)
    (tmp_path / "b.json").unlink()
    write_file("c.txt", "0\t\tAnn\n1\t2\tBo\n")
    with pytest.raises(DercastError, match=r"c\.txt, line 1"):
        read_turns(tmp_path)


def test_nothing_to_read(tmp_path):
    with pytest.raises(DercastError, match="contains no"):
        read_turns(tmp_path)
    with pytest.raises(DercastError, match="check the path"):
        read_turns(tmp_path / "gone.rttm")


class Annotation:
    uri = "talk"

    def itertracks(self, yield_label=False):
        yield SimpleNamespace(start=np.float32(0.5), end=2.0), "_", 7


def test_python_objects(write_file):
    turns = Turns.from_tuples([(0.5, 2.0, "7")])
    assert load_recordings(turns) == {"recording": turns}
    assert load_recordings([[0.5, 2, np.int64(7)]], name="x") == {"x": turns}
    assert load_recordings(Annotation()) == {"talk": turns}
    assert load_recordings(SimpleNamespace(speaker_diarization=Annotation())) == {"talk": turns}
    sources = {"a": Annotation(), "b": write_file("other.csv", "start,end,speaker\n0.5,2,7\n"), "c": []}
    assert load_recordings(sources) == {"a": turns, "b": turns, "c": Turns()}


@pytest.mark.parametrize(
    "source",
    [None, 3, ["abc"], [(0, 1)], [(2, 1, "a")], [(0, float("nan"), "a")], [("a", 0, 1)], [(0, 1, [])]],
)
def test_what_is_not_turns_is_rejected(source):
    with pytest.raises(DercastError, match=r"^recording"):
        load_recordings(source)


def test_reading_an_rttm_imports_no_other_reader(write_file):
    code = """import sys, dercast.formats
assert "numpy" not in sys.modules
dercast.formats.read_turns(sys.argv[1])
readers = {"webvtt", "chardet", "praatio", "defusedxml", "csv", "gzip", "dercast.formats.segments"}
assert not readers & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code, write_file("a.rttm", FILES["rttm.rttm"])], check=True)


def test_an_id_is_explicit_only_if_the_content_or_the_caller_gives_it(write_file):
    rttm, vtt = write_file("a.rttm", FILES["rttm.rttm"]), write_file("a.vtt", FILES["vtt.vtt"])
    sources = [rttm, Annotation(), {"a": vtt}, vtt, [(0, 1, "A")], write_file("empty.rttm", "")]
    flags = [turns.has_explicit_id for source in sources for turns in load_recordings(source).values()]
    assert flags == [True] * 3 + [False] * 3


def test_equal_stems_in_two_subdirectories_are_an_error(write_file, tmp_path):
    paths = [write_file(f"{day}/call.vtt", FILES["vtt.vtt"]) for day in ("mon", "tue")]
    with pytest.raises(DercastError, match=r"tue.call\.vtt.*mon.call\.vtt"):
        read_turns(tmp_path)
    assert list(read_turns_files(paths, allow_identical=True)) == ["call"]
    with pytest.raises(DercastError, match="too"):
        read_turns_files([*paths, write_file("call.srt", FILES["srt.srt"])], allow_identical=True)
