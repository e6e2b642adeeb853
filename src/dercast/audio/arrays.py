"""Audio from a NumPy array."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from dercast.audio.buffer import AudioBuffer, select_channel
from dercast.audio.limits import (
    SAMPLE_RATE,
    Samples,
    build_audio_error,
    validate_duration,
    validate_sample_format,
)
from dercast.audio.resampling import BLOCK_SAMPLES, BitDepthDetector, Resampler

# The zero level and the full scale of each integer type.
_INTEGER_SCALES = {"int16": (0, 2**15), "int32": (0, 2**31), "uint8": (128, 2**7)}


def load_array(array: NDArray[np.generic], name: str, sample_rate: float, channel: int | None) -> AudioBuffer:
    """Load a (samples,), (channels, samples) or (samples, channels) array."""
    validate_array(array, name)
    channels = array.T if array.ndim == 2 and array.shape[0] > array.shape[1] else np.atleast_2d(array)
    validate_sample_format(sample_rate, len(channels), name)
    validate_duration(channels.shape[1] / sample_rate, name)
    detector = BitDepthDetector()
    audio = AudioBuffer(
        select_channel(_resample_blocks(channels, sample_rate, detector), channel, name), name
    )
    audio.is_8bit = detector.is_8bit
    return audio


def validate_array(array: NDArray[np.generic], name: str) -> None:
    if array.ndim not in (1, 2) or not (array.dtype.kind == "f" or array.dtype.name in _INTEGER_SCALES):
        raise build_audio_error(
            name,
            f"is a {array.ndim}-dimensional array of {array.dtype}; "
            f"pass 1 or 2 dimensions of floats in [-1, 1], or of {', '.join(_INTEGER_SCALES)}",
        )


def convert_to_float(array: NDArray[np.generic]) -> Samples:
    """Return a copy of a valid `array`, with integers scaled to [-1, 1]."""
    zero_level, full_scale = _INTEGER_SCALES.get(array.dtype.name, (0, 1))
    with np.errstate(over="ignore"):  # An overflow is reported as an infinite sample.
        samples = array.astype(np.float32)
    samples -= zero_level
    samples /= full_scale
    return samples


def build_frame(block: Samples, sample_rate: int) -> av.AudioFrame:
    """Wrap (channels, samples) for a `Resampler`."""
    frame = av.AudioFrame.from_ndarray(block.T.reshape(1, -1).copy(), "flt", f"{len(block)} channels")
    frame.sample_rate = sample_rate
    return frame


def _resample_blocks(
    channels: NDArray[np.generic], sample_rate: float, detector: BitDepthDetector
) -> Iterator[Samples]:
    resampler = Resampler()
    for start in range(0, channels.shape[1] if channels.size else 0, BLOCK_SAMPLES):
        block = convert_to_float(channels[:, start : start + BLOCK_SAMPLES])
        detector.add_samples(block)
        if sample_rate == SAMPLE_RATE:
            yield block
            continue
        yield from resampler.convert_frame(build_frame(block, round(sample_rate)))
    yield from resampler.convert_frame(None)
