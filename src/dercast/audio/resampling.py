"""Convert PyAV frames to (channels, samples) arrays, and detect their bit depth before resampling."""

import av
import numpy as np

from dercast.audio.limits import SAMPLE_RATE, Samples

BLOCK_SAMPLES = 1 << 17
"""Samples converted per call: enough to amortize its overhead, and few enough to fit the CPU cache."""


class Resampler:
    """Converts one contiguous sequence of frames that share a format."""

    def __init__(self, layout: av.AudioLayout | None = None, sample_rate: int = SAMPLE_RATE) -> None:
        # Interleaved, because PyAV mishandles planar frames of eight channels or more.
        self._resampler = av.AudioResampler("flt", layout, sample_rate)

    def convert_frame(self, frame: av.AudioFrame | None) -> list[Samples]:
        """Return (channels, samples) blocks. `None` flushes the resampler."""
        outputs = self._resampler.resample(frame)
        return [np.asarray(out.to_ndarray(), np.float32).reshape(out.samples, -1).T for out in outputs]


class BitDepthDetector:
    """Detects 8-bit samples by their values, so also after conversion to a wider lossless format."""

    def __init__(self) -> None:
        self._has_signal = self._has_finer_steps = False

    @property
    def is_8bit(self) -> bool:
        return self._has_signal and not self._has_finer_steps

    def add_samples(self, samples: Samples) -> None:
        if not self._has_finer_steps and samples.any():
            steps = 128 * samples.clip(-1, 1)
            self._has_signal, self._has_finer_steps = True, not np.array_equal(steps, np.rint(steps))

    def add_frame(self, frame: av.AudioFrame) -> None:
        if not self._has_finer_steps:
            for block in Resampler(sample_rate=frame.sample_rate).convert_frame(frame):
                self.add_samples(block)
