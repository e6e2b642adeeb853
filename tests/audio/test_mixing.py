import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import encode_audio, read_all_samples

from dercast.audio import SAMPLE_RATE, load_audio
from dercast.core.errors import DercastError


def generate_noise(size, level=1e-3, seed=0):
    return np.random.default_rng(seed).normal(0, level, size)


@pytest.mark.parametrize(
    "gains",
    [(1, 1), (1, 0), (0, 1), (1, -1), (1, 0.3), (1, -0.8), (0, 0, 1, 0, 0, 0), (1, -1) * 4, (1,) * 16],
    ids=str,
)
def test_one_source_on_any_channels_gives_the_mono_samples(gains, speech):
    audio = load_audio(io.BytesIO(encode_audio(np.outer(gains, speech), "wav", "pcm_f32le")))
    np.testing.assert_allclose(read_all_samples(audio), speech, atol=1e-4)
    assert audio.rms == pytest.approx(load_audio(speech).rms, rel=1e-3)
    assert (audio.channel_count, audio.has_separate_channels) == (len(gains), False)


@pytest.mark.parametrize("gains", [(0, 1), (1, -1), (1,) * 8], ids=str)
@pytest.mark.parametrize("codec", [("ipod", "aac", 44_100), ("ogg", "libopus", 48_000)], ids=str)
def test_lossy_coding_preserves_the_level(gains, codec, speech):
    audio = load_audio(io.BytesIO(encode_audio(np.outer(gains, speech), *codec)))
    assert audio.rms == pytest.approx(speech.std(), rel=0.15)
    assert np.corrcoef(audio.read(0, len(speech)), speech)[0, 1] > 0.9
    assert not audio.has_separate_channels


def test_a_channel_of_hiss_or_hum_is_excluded(speech):
    hum = 0.2 + 0.1 * np.sin(2 * np.pi * 50 * np.arange(len(speech)) / SAMPLE_RATE)
    for noise in (generate_noise(len(speech), 0.02), hum):
        assert np.array_equal(read_all_samples(load_audio(np.stack([noise, speech]))), speech)


@pytest.mark.parametrize("crosstalk", [0, 0.1])
@pytest.mark.parametrize("gain", [1, 0.05])
def test_both_sides_of_a_call_keep_their_level(crosstalk, gain, call_channels):
    gains = np.array([[1], [gain]])
    audio = load_audio(
        (call_channels + crosstalk * call_channels[::-1]) * gains + generate_noise(call_channels.shape, 1e-5)
    )
    for channel, expected_gain in zip(call_channels, (1, gain), strict=True):
        actual_gain = read_all_samples(audio) @ channel / (channel @ channel)
        assert 0.9 * expected_gain < actual_gain < 1.1 * expected_gain + crosstalk
    assert audio.has_separate_channels


def test_two_microphones_in_one_room_are_not_separate(call_channels):
    microphones = (
        call_channels + 0.6 * np.roll(call_channels[::-1], 20, axis=1) + generate_noise(call_channels.shape)
    )
    assert not load_audio(microphones).has_separate_channels


def test_channels_count_from_one(call_channels):
    for number in (1, 2):
        assert np.array_equal(
            read_all_samples(load_audio(call_channels, channel=number)), call_channels[number - 1]
        )
    for number in (0, 3):
        with pytest.raises(DercastError, match=f"no channel {number}; choose from 1 to 2"):
            load_audio(call_channels, channel=number)


@given(st.integers(1, 5), st.integers(5, 40_000), st.integers(0, 1000))
def test_no_mix_is_much_quieter_than_its_loudest_channel(channel_count, size, seed):
    rng = np.random.default_rng(seed)
    samples = rng.uniform(-1, 1, (channel_count, 2)) @ rng.normal(0, 0.1, (2, size))
    audio = load_audio(samples)
    assert audio.rms == pytest.approx(read_all_samples(audio).std(), rel=1e-3)
    assert audio.rms > 0.7 * samples.std(axis=1).max()


@pytest.mark.parametrize("size", [2, 5 * SAMPLE_RATE])
def test_stereo_silence_is_silence(size):
    audio = load_audio(np.zeros((2, size)))
    assert (audio.rms, read_all_samples(audio).any(), audio.has_separate_channels) == (0, False, False)
