import numpy as np
import pytest
from scipy import signal

from dercast.audio import SAMPLE_RATE, load_audio
from dercast.simulation import effects

SAMPLES, NOISE = np.random.default_rng(0).normal(0, 0.1, (2, SAMPLE_RATE)).astype(np.float32)


@pytest.mark.parametrize("codec_name", effects.CODECS)
def test_codec_preserves_length_and_timing(example, codec_name):
    samples = load_audio(example).read(SAMPLE_RATE, 5 * SAMPLE_RATE + 7)
    decoded = effects.apply_codec(samples, codec_name)
    assert len(decoded) == len(samples)
    assert abs(signal.correlate(decoded, samples).argmax() - len(samples) + 1) <= SAMPLE_RATE // 1000


def test_noise_is_added_at_the_requested_snr():
    added = effects.add_noise(SAMPLES, NOISE[:1000], 20) - SAMPLES
    assert effects.compute_rms(added) == pytest.approx(effects.compute_rms(SAMPLES) / 10, rel=1e-3)


def test_clipping_affects_the_requested_fraction():
    magnitudes = np.abs(effects.apply_clipping(SAMPLES, 0.1))
    assert np.mean(magnitudes == magnitudes.max()) == pytest.approx(0.1, abs=0.02)


def test_telephone_filter_limits_the_band(compute_band_fraction):
    assert compute_band_fraction(effects.apply_telephone_band(SAMPLES), 200, 4000) > 0.97


def test_reverberation_removes_the_delay():
    delayed_impulse = np.r_[np.zeros(500), 0.5, np.zeros(100)].astype(np.float32)
    assert effects.apply_reverberation(SAMPLES, delayed_impulse) == pytest.approx(SAMPLES, abs=1e-5)
