import io
import sys

import pytest

from dercast import DercastError
from dercast.datasets.recordings import Recording
from dercast.datasets.sources import ReadOptions
from dercast.routing.command import DiarizerCommand

RTTM_LINE = "SPEAKER other 1 0 2 <NA> <NA> agent <NA> <NA>"


def run_script(script, audio, *arguments, timeout=None):
    command = DiarizerCommand.parse([sys.executable, "-S", "-c", script, *arguments], timeout)
    return command.diarize(Recording("call", audio), ReadOptions())


def test_the_audio_path_is_one_literal_argument(tmp_path):
    audio = tmp_path / "-a b; $(echo c) 'd' {output}.wav"
    script = (
        "import json, sys; print(json.dumps([{'start': 0, 'end': 1, 'speaker': '|'.join(sys.argv[1:])}]))"
    )
    assert run_script(script, audio).speakers == (str(audio),)
    assert run_script(script, audio, "--in={audio}", "x").speakers == (f"--in={audio}|x",)


@pytest.mark.parametrize(
    ("argument", "statement"),
    [
        ("{output}", f"path.write_text('{RTTM_LINE}')"),
        ("{output}.csv", "path.write_text('start,end,speaker\\n0,2,agent')"),
        ("{output}", f"path.mkdir(); (path / 'other.rttm').write_text('{RTTM_LINE}')"),
    ],
)
def test_turns_are_read_from_the_output_path(tmp_path, argument, statement):
    script = f"import pathlib, sys; print('loading'); path = pathlib.Path(sys.argv[1]); {statement}"
    assert [turn[:3] for turn in run_script(script, tmp_path / "call.wav", argument)] == [(0, 2, "agent")]


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        ("raise SystemExit('no credit')", [], "exited with status 1: no credit"),
        ("print('loading')", [], "unreadable turns: stdout: unknown format"),
        ("", ["{output}"], "wrote 0 files"),
        (f"print('{RTTM_LINE}'); print('{RTTM_LINE.replace('other', 'third')}')", [], "not 'call'"),
    ],
)
def test_a_failure_names_its_cause(tmp_path, script, arguments, message):
    with pytest.raises(DercastError, match=message) as error:
        run_script(script, tmp_path / "call.wav", *arguments)
    assert error.value.code == "diarizer_failed"


def test_a_command_is_killed_after_its_timeout(tmp_path):
    with pytest.raises(DercastError, match="killed after"):
        run_script("import time; time.sleep(600)", tmp_path / "call.wav", timeout=0.1)


def test_audio_in_memory_is_rejected():
    with pytest.raises(DercastError, match="requires an audio file"):
        run_script("", io.BytesIO())


@pytest.mark.parametrize(
    ("command", "timeout", "message"),
    [
        (" ", None, "is empty"),
        ("diarizer 'a", None, "closing quotation"),
        ("diarizer {audio} > {output}", None, "without a shell"),
        ("./missing-diarizer", None, "not an executable"),
        ([sys.executable], float("nan"), "robust_timeout"),
    ],
)
def test_an_invalid_command_is_rejected(command, timeout, message):
    with pytest.raises(DercastError, match=message):
        DiarizerCommand.parse(command, timeout)
