import numpy as np
import pytest
from scipy import signal

from dercast.audio import SAMPLE_RATE
from dercast.core.turns import Turns
from dercast.formats.rttm import format_rttm
from dercast.simulation import effects


def synthesize_speaker(pitch_hz, rng):
    """Return pure-tone words, separated by pauses of up to 1.5 s."""
    chunks = []
    for _ in range(25):
        word = np.sin(
            2 * np.pi * pitch_hz * np.arange(int(rng.uniform(0.15, 0.9) * SAMPLE_RATE)) / SAMPLE_RATE
        )
        chunks += [np.zeros(int(rng.uniform(0.1, 1.5) * SAMPLE_RATE)), effects.apply_fade(0.3 * word, 0.02)]
    return np.concatenate(chunks)


def write_flac(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(effects.encode_audio(samples.astype(np.float32), "flac"))


@pytest.fixture(scope="session")
def compute_band_fraction():
    """Return a function that gives the fraction of a signal's power in a frequency band."""

    def compute(samples, low_hz, high_hz):
        frequencies, power = signal.welch(samples, SAMPLE_RATE, nperseg=2048)
        return power[(low_hz <= frequencies) & (frequencies <= high_hz)].sum() / power.sum()

    return compute


@pytest.fixture(scope="session")
def source_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("sources"), np.random.default_rng(0)
    for corpus, pitches in {"low": (200, 300, 450, 680), "high": (1000, 1500, 2300)}.items():
        for pitch_hz in pitches:
            write_flac(directory / "voices" / corpus / f"{pitch_hz}.flac", synthesize_speaker(pitch_hz, rng))
    for kind in ("music", "rain"):
        write_flac(directory / "noise" / kind / "a.flac", rng.normal(0, 0.1, 2 * SAMPLE_RATE))
    for name in ("hall/near", "hall/far", "booth/near"):
        response = np.r_[np.zeros(50), 0.9, rng.normal(0, 0.03, 3000) * np.exp(-np.arange(3000) / 600)]
        write_flac(directory / "rooms" / f"{name}.flac", response)
    starts = np.cumsum(rng.uniform(0.3, 4, 40))
    turns = Turns.from_tuples(
        (start, start + rng.uniform(0.3, 3.5), f"p{rng.integers(3)}") for start in starts
    )
    (directory / "patterns.rttm").write_text(format_rttm({"talk": turns}), encoding="utf-8")
    write_flac(directory / "silent.flac", np.zeros(SAMPLE_RATE))
    return directory
