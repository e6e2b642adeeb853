import os
import subprocess
import sys

import pytest

import dercast


@pytest.fixture
def reference(tmp_path):
    path = tmp_path / "reference.rttm"
    path.write_text("".join(f"SPEAKER {name} 1 0 4 <NA> <NA> 王 <NA> <NA>\n" for name in "会議"), "utf-8")
    return path


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_unencodable_text_is_escaped(reference, encoding):
    command = [sys.executable, "-m", "dercast", "score", reference, reference, "--explain"]
    process = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": encoding}, capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")
    assert rb"\u4f1a" in process.stdout and rb"\u8b70" in process.stdout


def test_an_error_uses_the_options_spelling(cli, reference):
    status, _, err = cli("score", reference, reference, "--embed-audio")
    assert (status, err) == (1, "dercast: --embed-audio requires --audio\n")


def test_a_bug_has_a_traceback_in_python_and_under_verbose(cli, reference, monkeypatch):
    monkeypatch.setattr("dercast.api.score.score_recordings", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dercast.score(reference, reference)
    status, _, err = cli("score", reference, reference)
    assert (status, err.count("\n"), "ZeroDivisionError" in err, "--verbose" in err) == (1, 1, True, True)
    assert "Traceback" in cli("score", reference, reference, "--verbose")[2]
