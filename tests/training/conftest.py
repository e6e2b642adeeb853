import wave

import pytest

from dercast.audio import SAMPLE_RATE, load_audio
from dercast.utils import bootstrap


@pytest.fixture(autouse=True)
def reduce_resample_count(monkeypatch):
    monkeypatch.setitem(bootstrap.compute_confidence_interval.__kwdefaults__, "count", 20)


@pytest.fixture(scope="session")
def write_excerpt(example):
    """Return a function that writes part of the example as a WAV file."""
    audio = load_audio(example)

    def write(path, start_seconds, duration):
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = audio.read(start_seconds * SAMPLE_RATE, (start_seconds + duration) * SAMPLE_RATE)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype("<i2").tobytes())

    return write
