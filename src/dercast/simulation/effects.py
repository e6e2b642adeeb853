"""Audio degradations. Each one preserves the length and timing of its 16 kHz samples."""

import io
from typing import NamedTuple

import av
import numpy as np
from scipy import signal

from dercast.audio import SAMPLE_RATE, Samples, load_audio

_DIRECT_PATH_SAMPLES = SAMPLE_RATE // 400  # 2.5 ms after the peak of an impulse response.
_MIN_AMPLITUDE = 1e-9


class Codec(NamedTuple):
    encoder: str
    container: str
    sample_rate: int
    bit_rate: int = 0
    options: tuple[tuple[str, str], ...] = ()
    delay_samples: int = 0


# At its default complexity, Opus takes three times as long as the rest of a simulation.
_FAST_OPUS_OPTIONS = (("compression_level", "0"), ("frame_duration", "60"))
CODECS = {
    "flac": Codec("flac", "flac", SAMPLE_RATE),
    "opus-24k": Codec("libopus", "ogg", SAMPLE_RATE, 24_000, _FAST_OPUS_OPTIONS),
    "opus-12k": Codec("libopus", "ogg", SAMPLE_RATE, 12_000, _FAST_OPUS_OPTIONS),
    # In WAV it has no gapless header, so the delay is always the encoder's.
    "mp3-32k": Codec("libmp3lame", "wav", SAMPLE_RATE, 32_000, (("compression_level", "7"),), 1105),
    "mu-law": Codec("pcm_mulaw", "wav", 8000),
    "g726-24k": Codec("g726", "wav", 8000, 24_000),
    "opus-8k": Codec("libopus", "ogg", 8000, 8000, _FAST_OPUS_OPTIONS),
}


def decibels_to_amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def compute_rms(samples: Samples) -> float:
    power = np.square(samples).sum(dtype=np.float64) / max(len(samples), 1)
    return max(float(np.sqrt(power)), _MIN_AMPLITUDE)


def normalize_level(samples: Samples, level_db: float) -> Samples:
    """Scale `samples` to an RMS of `level_db` dBFS."""
    return samples * np.float32(decibels_to_amplitude(level_db) / compute_rms(samples))


def apply_fade(samples: Samples, seconds: float) -> Samples:
    """Fade in and out over `seconds`."""
    ramp_length = min(round(seconds * SAMPLE_RATE), len(samples) // 2)
    ramp = np.sin(np.linspace(0, np.pi / 2, ramp_length, dtype=np.float32)) ** 2
    faded = samples.copy()
    faded[:ramp_length] *= ramp
    faded[len(faded) - ramp_length :] *= ramp[::-1]
    return faded


def apply_reverberation(
    samples: Samples, impulse_response: Samples, wet_gain: float = 1.0, *, keep_tail: bool = False
) -> Samples:
    """Convolve with `impulse_response`, aligned on its peak.

    Args:
        wet_gain: Scales everything after the direct path; below 1 the speaker sounds closer.
        keep_tail: Return the reverberation beyond the end of `samples` too.
    """
    peak_index = int(np.abs(impulse_response).argmax())
    lead_length = min(peak_index, _DIRECT_PATH_SAMPLES)
    kernel = impulse_response[peak_index - lead_length :].copy()
    kernel[lead_length + _DIRECT_PATH_SAMPLES :] *= wet_gain
    kernel /= max(float(np.linalg.norm(kernel)), _MIN_AMPLITUDE)
    reverberant = np.asarray(signal.fftconvolve(samples, kernel)[lead_length:], np.float32)
    return reverberant if keep_tail else reverberant[: len(samples)]


def add_noise(samples: Samples, noise: Samples, snr_db: float, speech_rms: float | None = None) -> Samples:
    """Add looped `noise` at `snr_db` below `speech_rms`, which defaults to the RMS of `samples`."""
    noise = np.resize(noise, len(samples))
    noise *= (speech_rms or compute_rms(samples)) / compute_rms(noise) / decibels_to_amplitude(snr_db)
    return samples + noise


def generate_hiss(sample_count: int, rng: np.random.Generator) -> Samples:
    """Return noise with a random spectral slope between white and brown."""
    pole = 1 - 10 ** rng.uniform(-2, 0)
    white = rng.random(sample_count, np.float32) - np.float32(0.5)
    return np.asarray(signal.lfilter(np.ones(1, np.float32), np.array([1, -pole], np.float32), white))


def apply_telephone_band(samples: Samples, low_hz: float = 300, high_hz: float = 3400) -> Samples:
    """Band-pass filter `samples`. A whole telephone channel also needs an 8 kHz `apply_codec`."""
    sections = signal.butter(4, [low_hz, high_hz], "bandpass", fs=SAMPLE_RATE, output="sos")
    # Dither keeps the filter's state out of subnormal numbers, which are very slow, in digital silence.
    dither = np.random.default_rng(0).random(SAMPLE_RATE, np.float32) * np.float32(_MIN_AMPLITUDE)
    dithered = samples + np.resize(dither, len(samples))
    return np.asarray(signal.sosfilt(sections.astype(np.float32), dithered), np.float32)


def apply_clipping(samples: Samples, fraction: float) -> Samples:
    """Clip the `fraction` of the samples with the largest magnitude."""
    limit = np.float32(max(float(np.quantile(np.abs(samples[::7]), 1 - fraction)), _MIN_AMPLITUDE))
    return np.clip(samples, -limit, limit)


def encode_audio(samples: Samples, codec_name: str) -> bytes:
    """Return the content of a file in `CODECS[codec_name]`."""
    codec, block_length = CODECS[codec_name], 10 * SAMPLE_RATE
    with av.open(file := io.BytesIO(), "w", format=codec.container) as container:
        stream = container.add_stream(
            codec.encoder, rate=codec.sample_rate, options=dict(codec.options), layout="mono"
        )
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = codec.bit_rate
        for start in range(0, len(samples), block_length):
            block = np.rint(np.clip(samples[None, start : start + block_length], -1, 1) * 32767)
            frame = av.AudioFrame.from_ndarray(block.astype(np.int16), format="s16", layout="mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()


def apply_codec(samples: Samples, codec_name: str) -> Samples:
    """Encode and decode `samples` with `CODECS[codec_name]`."""
    delay = CODECS[codec_name].delay_samples
    return load_audio(io.BytesIO(encode_audio(samples, codec_name))).read(delay, delay + len(samples))
