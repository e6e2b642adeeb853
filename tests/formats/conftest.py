import json

import pytest

from dercast.formats import read_turns


@pytest.fixture
def write_file(tmp_path):
    """Write bytes, text or a JSON document to a file, and return its path."""

    def write(name, content):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read_content(write_file):
    """Return the turns of a one-recording file with this content."""

    def read(name, content, format=None):
        (turns,) = read_turns(write_file(name, content), format).values()
        return turns

    return read
