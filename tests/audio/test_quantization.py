import io

import numpy as np
import pytest
from media import QUANTIZERS_8_BIT, encode_audio, read_all_samples

from dercast import DercastError
from dercast.audio import SAMPLE_RATE, load_audio

each_quantizer = pytest.mark.parametrize("quantize", QUANTIZERS_8_BIT.values(), ids=QUANTIZERS_8_BIT)


def load_encoded(samples, *arguments):
    return load_audio(io.BytesIO(encode_audio(samples, *arguments)))


def scale_to_level(samples, level_db):
    return samples * 10 ** (level_db / 20) / samples.std()


@each_quantizer
def test_8bit_speech_at_a_normal_level_is_accepted_and_unaltered(quantize, speech):
    samples = quantize(scale_to_level(speech, -26))
    audio = load_encoded(samples, "wav", "pcm_u8")
    assert audio.is_8bit
    audio.check_quantization()
    assert np.array_equal(read_all_samples(audio), samples)


@each_quantizer
@pytest.mark.parametrize("level_db", [-44, -55])
@pytest.mark.parametrize(
    "file_format", [("wav", "pcm_u8"), ("wav", "pcm_s16le"), ("flac", "flac"), None], ids=str
)
def test_quiet_8bit_speech_is_rejected_in_any_lossless_format(quantize, level_db, file_format, speech):
    samples = quantize(scale_to_level(speech, level_db))
    audio = load_encoded(samples, *file_format) if file_format else load_audio(samples)
    with pytest.raises(DercastError, match=r"too quiet for its 8-bit samples \(-\d") as raised:
        audio.check_quantization()
    assert raised.value.code == "quiet_8bit_audio"


@pytest.mark.parametrize("sample_rate", [8_000, 44_100])
def test_bit_depth_is_detected_before_resampling(sample_rate, speech):
    assert load_encoded(speech, "wav", "pcm_u8", sample_rate).is_8bit
    assert load_audio((128 + 128 * speech).astype(np.uint8), sample_rate=sample_rate).is_8bit
    assert not load_encoded(speech, "wav", "pcm_s16le", sample_rate).is_8bit


def test_a_loud_transient_does_not_hide_quiet_speech(speech):
    samples = scale_to_level(speech, -46)
    samples[: SAMPLE_RATE // 5] = np.random.default_rng(0).uniform(-0.9, 0.9, SAMPLE_RATE // 5)
    with pytest.raises(DercastError, match="too quiet"):
        load_encoded(samples, "wav", "pcm_u8").check_quantization()


def test_one_quiet_side_of_a_call_is_rejected(call_channels):
    load_encoded(call_channels, "wav", "pcm_u8").check_quantization()
    quiet_side = QUANTIZERS_8_BIT["rounded"](call_channels * [[1], [0.1]])
    with pytest.raises(DercastError, match="one channel is too quiet"):
        load_encoded(quiet_side, "wav", "pcm_u8").check_quantization()


@pytest.mark.parametrize("gain", [0, 0.01])
def test_quiet_or_silent_16bit_audio_is_accepted(gain, speech):
    audio = load_encoded(np.r_[np.zeros(10 * SAMPLE_RATE), gain * speech])
    assert not audio.is_8bit
    audio.check_quantization()
