"""The public names, startup imports, and Tab completion."""

import os
import subprocess
import sys

import pytest

import dercast
from dercast.cli import COMMANDS, SHELLS


def run_python(*args, **variables):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)


def test_every_public_name_loads():
    assert all(getattr(dercast, name) for name in dercast.__all__)
    assert set(dercast._MODULE_BY_NAME) <= set(dercast.__all__)


def test_every_command_is_a_function():
    assert all(name in dercast.__all__ and callable(getattr(dercast, name)) for name in COMMANDS)


@pytest.mark.parametrize("command", ["help", "score"])
def test_help_and_scoring_load_nothing_heavy(example, command):
    reference = example.with_suffix(".rttm")
    args = ["--help"] if command == "help" else ["score", reference, reference]
    log = run_python("-X", "importtime", "-m", "dercast", *args).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "dercast.core.errors" in loaded
    assert not loaded & {"argcomplete", "av", "matplotlib", "onnxruntime", "scipy", "sklearn"}
    # Plain `score` takes about 0.2 s, so even these light modules count.
    assert not loaded & {"json", "dercast.formats.writing", "dercast.scoring.counts"}


def test_onnx_runtime_keeps_no_telemetry(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    run_python("-c", "import dercast.pretrained.session", HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dercast sc", "score"),
        ("dercast estimate --hyp", "--hypothesis"),
        ("dercast diarize --device cu", "cuda"),
    ],
)
def test_tab_completes(tmp_path, typed, offered):
    answer = tmp_path / "answer"
    shell = {"_ARGCOMPLETE": "1", "COMP_LINE": typed, "COMP_POINT": str(len(typed))}
    run_python("-m", "dercast", _ARGCOMPLETE_STDOUT_FILENAME=str(answer), **shell)
    assert answer.read_text().split() == [offered]


@pytest.mark.parametrize("shell", SHELLS)
def test_each_shell_has_a_script(cli, capsys, shell):
    with pytest.raises(SystemExit, match="0"):
        cli("--completion", shell)
    assert "_ARGCOMPLETE" in capsys.readouterr().out
