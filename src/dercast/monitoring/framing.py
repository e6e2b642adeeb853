"""Cut chunks of any size into fixed hops at 16 kHz."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dercast.audio import SAMPLE_RATE, Samples
from dercast.audio.arrays import build_frame, convert_to_float, validate_array
from dercast.audio.limits import build_audio_error
from dercast.audio.resampling import BitDepthDetector, Resampler

type Chunk = bytes | bytearray | memoryview | NDArray[np.generic]

_BLOCKS_PER_SECOND = 20
_MAX_AMPLITUDE = 4.0  # Decoders overshoot full scale, but not this far.
_NAME = "chunk"


class HopFramer:
    """Resamples in blocks of a fixed size, so the hops do not depend on how the input was chunked."""

    def __init__(self, sample_rate: int, channel_count: int, hop_samples: int) -> None:
        self._sample_rate, self._channel_count, self._hop_samples = sample_rate, channel_count, hop_samples
        self._resampler = Resampler()
        self.bit_depth = BitDepthDetector()
        self._partial_frame = b""
        self._input = self._output = np.zeros((channel_count, 0), np.float32)

    def split_chunk(self, chunk: Chunk) -> Iterator[Samples]:
        """Yield the (channels, `hop_samples`) hops that `chunk` completes."""
        samples = self._convert_array(chunk) if isinstance(chunk, np.ndarray) else self._convert_bytes(chunk)
        block_samples = self._sample_rate // _BLOCKS_PER_SECOND
        while samples.shape[1]:
            missing_count = block_samples - self._input.shape[1]
            self._input = np.hstack([self._input, convert_to_float(samples[:, :missing_count])])
            samples = samples[:, missing_count:]
            if self._input.shape[1] == block_samples:
                self.bit_depth.add_samples(self._input)
                self._output = np.hstack([self._output, *self._resample_block(self._input)])
                self._input = self._input[:, :0]
            if self._output.shape[1] >= self._hop_samples:
                hop, self._output = np.hsplit(self._output, [self._hop_samples])
                yield hop

    def _resample_block(self, block: Samples) -> list[Samples]:
        if self._sample_rate == SAMPLE_RATE:
            return [block]
        return self._resampler.convert_frame(build_frame(block, self._sample_rate))

    def _convert_bytes(self, chunk: bytes | bytearray | memoryview) -> NDArray[np.generic]:
        if not isinstance(chunk, bytes | bytearray | memoryview):
            raise build_audio_error(_NAME, f"is a {type(chunk).__name__}; pass bytes of PCM or a NumPy array")
        content = self._partial_frame + bytes(chunk)
        frame_count = len(content) // (2 * self._channel_count)
        self._partial_frame = content[frame_count * 2 * self._channel_count :]
        return (
            np.frombuffer(content, "<i2", frame_count * self._channel_count)
            .reshape(-1, self._channel_count)
            .T
        )

    def _convert_array(self, chunk: NDArray[np.generic]) -> NDArray[np.generic]:
        validate_array(chunk, _NAME)
        samples = np.atleast_2d(chunk)
        if chunk.ndim == 2 and chunk.shape[1] == self._channel_count:
            samples = chunk.T
        if len(samples) != self._channel_count:
            count = self._channel_count
            raise build_audio_error(
                _NAME, f"has shape {chunk.shape}; `channels={count}` requires (samples, {count})"
            )
        if chunk.dtype.kind == "f" and not (np.abs(convert_to_float(chunk)) <= _MAX_AMPLITUDE).all():
            raise build_audio_error(
                _NAME, "has samples that are NaN or far outside [-1, 1]; scale floats to that range"
            )
        return samples
