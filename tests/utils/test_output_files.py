import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import DercastError
from dercast.utils.output_files import OutputGuard, check_unique_file_names, make_file_name

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")
OUTPUT = Path("out.csv")


@pytest.fixture(autouse=True)
def state_directory(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("platformdirs.user_state_path", lambda *_, **__: tmp_path / "state")
    return tmp_path / "state"


@pytest.fixture(params=["extended attribute", "state directory"])
def signature_store(request, monkeypatch):
    if request.param == "state directory":
        monkeypatch.delattr(os, "setxattr", raising=False)


def write_output(text, path=OUTPUT, kind="score csv", inputs=(), overwrite=False, **options):
    OutputGuard(inputs, overwrite=overwrite).prepare(path, kind, **options).write(text)


def raises_code(code):
    return pytest.raises(DercastError, check=lambda error: error.code == code)


def test_only_an_unedited_output_of_the_same_kind_is_replaced(signature_store):
    write_output("first")
    write_output("second")
    assert [path.name for path in Path().iterdir()] == [OUTPUT.name]
    with raises_code("output_exists"):
        write_output("third", kind="convert csv")
    with raises_code("output_exists"):
        write_output("third", shutil.copy2(OUTPUT, "baseline.csv"))
    OUTPUT.write_text("Second")
    with raises_code("output_exists"):
        OutputGuard().prepare(OUTPUT, "score csv")
    assert OUTPUT.read_text() == "Second"
    write_output("third", overwrite=True)
    assert OUTPUT.read_text() == "third"


def test_an_edit_during_the_run_is_kept():
    output = OutputGuard().prepare(OUTPUT, "score csv")
    OUTPUT.write_text("the user's")
    with raises_code("output_exists"):
        output.write("result")
    assert [path.read_text() for path in Path().iterdir()] == ["the user's"]


def test_without_a_signature_store_only_identical_content_is_replaced(monkeypatch, state_directory):
    monkeypatch.delattr(os, "setxattr", raising=False)
    state_directory.write_text("a file, so nothing can be stored below it")
    write_output("first")
    write_output("first", defer_check=True)
    with raises_code("output_exists"):
        write_output("second", defer_check=True)


@pytest.mark.parametrize("name", ["silent.rttm", "silent.vtt", "silent.csv"])
def test_an_empty_file_is_not_replaced(name):
    Path(name).touch()
    with raises_code("output_exists"):
        write_output("result", name)


@posix_only
@pytest.mark.parametrize("output", ["in/deep/a.csv", "in/../in/deep/a.csv", "hard.csv", "soft.csv"])
@pytest.mark.parametrize("source", ["in", Path("in/deep/a.csv"), {"id": ["soft.csv"]}, "links"])
def test_an_input_is_never_replaced(source, output):
    write_output("input", "in/deep/a.csv")
    Path("hard.csv").hardlink_to("in/deep/a.csv")
    Path("soft.csv").symlink_to("in/deep/a.csv")
    Path("links").mkdir()
    Path("links/loop").symlink_to("../links")
    Path("links/in").symlink_to("../in")
    with raises_code("output_is_input"):
        write_output("result", output, inputs=[None, [(0, 1, "A")], source], overwrite=True)


def test_inputs_are_not_listed_for_a_new_output():
    inputs = iter(["a.wav"])
    write_output("result", inputs=inputs)
    assert list(inputs) == ["a.wav"]


def test_a_rejected_file_stops_the_whole_set():
    Path("b.rttm").write_text("reference")
    with raises_code("output_exists"):
        OutputGuard().write_all({Path("a.rttm"): "a", Path("b.rttm"): "b"}, "convert rttm")
    assert not Path("a.rttm").exists()


def test_two_outputs_cannot_share_a_path():
    guard = OutputGuard()
    guard.prepare(OUTPUT, "score csv")
    with pytest.raises(DercastError, match="two outputs"):
        guard.prepare(OUTPUT.absolute(), "score html")


@pytest.mark.parametrize("path", ["directory", "file/out.csv", "x" * 300])
def test_an_unwritable_path_is_named_before_the_work(path):
    Path("directory").mkdir()
    Path("file").touch()
    with pytest.raises(DercastError, match=f"{path}: cannot be written"):
        OutputGuard(overwrite=True).prepare(path, "score csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_names_the_file():
    with pytest.raises(DercastError, match=r"/dev/full: cannot be written \(No space"):
        write_output("result", "/dev/full")


@posix_only
def test_a_symlink_is_written_through_and_the_mode_is_kept(signature_store):
    OUTPUT.symlink_to("target.csv")
    write_output("first")
    OUTPUT.chmod(0o640)
    write_output("second")
    assert OUTPUT.is_symlink()
    assert (Path("target.csv").read_text(), stat.S_IMODE(OUTPUT.stat().st_mode)) == ("second", 0o640)


@posix_only
def test_a_fifo_is_written_through():
    os.mkfifo(OUTPUT)
    with ThreadPoolExecutor() as executor:
        content = executor.submit(OUTPUT.read_text)
        write_output("result")
    assert (content.result(), OUTPUT.is_fifo()) == ("result", True)


@posix_only
def test_redirected_standard_output_keeps_its_order():
    script = (
        "from dercast.utils.output_files import OutputGuard; print(1);"
        "OutputGuard().prepare('/dev/stdout', 'score csv').write('2'); print(3)"
    )
    with OUTPUT.open("w") as file:
        subprocess.run([sys.executable, "-c", script], stdout=file, check=True)
    assert OUTPUT.read_text() == "1\n23\n"


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_old_file_and_no_partial_one(signal_name):
    OUTPUT.write_text("old")
    script = (
        "import signal; from dercast.utils.output_files import OutputGuard\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        "with OutputGuard(overwrite=True).prepare('out.csv', 'score csv').open_text() as file:\n"
        f"    print('new', file=file, flush=True); signal.raise_signal(signal.{signal_name})"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert process.returncode == -getattr(signal, signal_name)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@given(st.text(alphabet="./\\:\0\n%aé ", max_size=6))
def test_a_file_name_is_visible_and_stays_in_its_directory(recording_id):
    name = make_file_name(recording_id, ".rttm")
    assert Path(name).name == name and not name.startswith(".") and name.isprintable()


def test_ordinary_ids_are_unchanged():
    assert make_file_name("réunion 50% v1.2", ".rttm") == "réunion 50% v1.2.rttm"
    check_unique_file_names(["a", "a", "b"])


@pytest.mark.parametrize("ids", [["x", "X"], ["\u00e9", "e\u0301"], ["a/b", "a%2Fb"]])
def test_ids_that_would_share_a_file_are_rejected(ids):
    with raises_code("duplicate_id"):
        check_unique_file_names(ids)
