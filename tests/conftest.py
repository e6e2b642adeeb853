import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from media import read_all_samples

from dercast.audio import load_audio
from dercast.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The research data at DERCAST_DATA. Tests that need it are skipped without it."""
    directory = os.environ.get("DERCAST_DATA")
    if not directory:
        pytest.skip("DERCAST_DATA is not set")
    return Path(directory)


@pytest.fixture(scope="session")
def example():
    """The bundled synthetic conversation; its reference is the `.rttm` beside it."""
    return Path(__file__).parents[1] / "examples" / "meeting.mp3"


@pytest.fixture(scope="session")
def speech(example):
    return read_all_samples(load_audio(example))


@pytest.fixture
def cli(capsys):
    """Run the command in this process, and return its status, standard output and standard error."""

    def run(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # Slow to import.

    chromium_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium_path:
        pytest.skip("Chromium is not on PATH")
    # Without file access, Web Audio gives the tests silence for audio at file: URLs.
    arguments = ["--disable-gpu", "--disable-quic", "--allow-file-access-from-files"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=arguments)
