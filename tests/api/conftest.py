import json

import pytest
from media import encode_audio

CALL_SECONDS = 4


@pytest.fixture
def write_calls(tmp_path, speech, monkeypatch):
    """Write short recordings to `calls/` in the working directory, each with a hypothesis in `vendor/`."""
    monkeypatch.chdir(tmp_path)

    def write(*names, directory="calls", first_index=0):
        for path in (directory, "vendor"):
            (tmp_path / path).mkdir(exist_ok=True)
        for index, name in enumerate(names, first_index):
            clip = speech[16_000 * index :][: 16_000 * CALL_SECONDS + index]
            (tmp_path / directory / f"{name}.wav").write_bytes(encode_audio(clip))
            turn = f"SPEAKER {name.replace(' ', '_')} 1 0 {CALL_SECONDS} <NA> <NA> x <NA> <NA>\n"
            (tmp_path / "vendor" / f"{name}.rttm").write_text(turn, encoding="utf-8")

    return write


@pytest.fixture
def run_estimate(cli):
    """Run `estimate --json`, and return its exit status, its parsed lines and its standard error."""

    def run(*args):
        status, out, err = cli("estimate", *args, "--json")
        return status, [json.loads(line) for line in out.splitlines()], err

    return run
