from pathlib import Path

import pytest


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Write a text file below the working directory, which is temporary, and return its absolute path."""
    monkeypatch.chdir(tmp_path)

    def write(name, text="", encoding="utf-8"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
