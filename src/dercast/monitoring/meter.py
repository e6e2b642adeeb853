"""Signal measurements over a sliding window of a stream."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dercast.audio import SAMPLE_RATE, Samples
from dercast.audio.mixing import compute_frame_powers, power_to_db
from dercast.core.types import FloatArray
from dercast.features import muting
from dercast.features.quality import SignalQuality, find_crosstalk_frames, measure_excerpt
from dercast.pretrained import InferenceRuntime
from dercast.pretrained.vad import SILERO_CHUNK_SAMPLES, SILERO_CONTEXT_SAMPLES, SileroStream

_HOP_FRAMES, _WINDOW_FRAMES = 64, 256  # Of 32 ms.
HOP_SAMPLES = _HOP_FRAMES * SILERO_CHUNK_SAMPLES
_WINDOW_SAMPLES = _WINDOW_FRAMES * SILERO_CHUNK_SAMPLES
_FRAME_SECONDS = SILERO_CHUNK_SAMPLES / SAMPLE_RATE
_LEVEL_HISTORY_FRAMES = round(
    (muting.GATE_HISTORY_SECONDS + 2 * muting.GATED_TIMEOUT_SECONDS) / _FRAME_SECONDS
)

_MIN_SPEECH_PROBABILITY = 0.5
_MIN_SPEECH_FRACTION = 0.15
_MIN_VAD_RMS = 1e-4  # -80 dBFS. Each hop is normalized for Silero, which misses quiet speech.


class ChannelMeasurement(NamedTuple):
    quality: SignalQuality | None
    """`None` if the window has too little speech to measure."""
    muted_seconds: float
    """How long the channel has been muted, or 0 if it is not muted now."""


class StreamMeter:
    """Buffers the last `history_seconds` of a 16 kHz stream, and measures the last 8 s of each channel."""

    def __init__(self, runtime: InferenceRuntime, channel_count: int, history_seconds: float = 0.0) -> None:
        self._detectors = [SileroStream(runtime, robust_frontend=True) for _ in range(channel_count)]
        self._history_samples = max(round(history_seconds * SAMPLE_RATE), _WINDOW_SAMPLES)
        self.samples: Samples = np.zeros((channel_count, 0), np.float32)
        self._levels: FloatArray = np.zeros((channel_count, 0))
        self._probabilities: FloatArray = np.zeros((channel_count, 0))

    def measure_hop(self, hop: Samples) -> list[ChannelMeasurement]:
        """Append (channels, `HOP_SAMPLES`) samples, and measure each channel."""
        self.samples = _append_columns(self.samples, hop, self._history_samples)
        levels = power_to_db(
            compute_frame_powers(hop - hop.mean(axis=1, keepdims=True), SILERO_CHUNK_SAMPLES)
        )
        self._levels = _append_columns(self._levels, levels, _LEVEL_HISTORY_FRAMES)
        self._probabilities = _append_columns(self._probabilities, self._detect_speech(), _WINDOW_FRAMES)
        history_end = (self._levels.shape[1] - 0.5) * _FRAME_SECONDS
        return [
            ChannelMeasurement(
                self._measure_quality(index),
                float(np.ptp(muted[-1])) if len(muted) and muted[-1, 1] > history_end else 0.0,
            )
            for index, muted in enumerate(muting.find_muted_intervals(self._levels, _FRAME_SECONDS))
        ]

    def _detect_speech(self) -> FloatArray:
        """Return the (channels, frames) speech probabilities of the last hop."""
        block_samples = SILERO_CONTEXT_SAMPLES + HOP_SAMPLES
        block = self.samples[:, -block_samples:]
        block = (block - block.mean(axis=1, keepdims=True)) / block.std(axis=1, keepdims=True).clip(
            _MIN_VAD_RMS
        )
        block = np.pad(block, ((0, 0), (block_samples - block.shape[1], 0)))
        return np.stack([vad.process_block(row) for vad, row in zip(self._detectors, block, strict=True)])

    def _measure_quality(self, index: int) -> SignalQuality | None:
        probabilities, levels = self._probabilities[index], self._levels[:, -_WINDOW_FRAMES:]
        is_speech = (probabilities > _MIN_SPEECH_PROBABILITY) & ~find_crosstalk_frames(levels)[index]
        is_speech &= levels[index] > muting.MAX_SILENT_LEVEL_DB
        speech_fraction = np.count_nonzero(is_speech) / _WINDOW_FRAMES
        if speech_fraction < _MIN_SPEECH_FRACTION or not is_speech[-2 * _HOP_FRAMES :].any():
            return None
        window = self.samples[:, -_WINDOW_SAMPLES:]
        is_pause = np.zeros_like(is_speech)  # In one window, missed speech often makes `pause_snr` low.
        other_samples = window[1 - index] if len(window) == 2 else None
        return measure_excerpt(window[index], is_pause, speech_fraction, other_samples)


def _append_columns[T: np.floating](array: NDArray[T], columns: NDArray[T], max_count: int) -> NDArray[T]:
    """Return the last `max_count` columns of `array` followed by `columns`."""
    return np.hstack([array[:, max(array.shape[1] + columns.shape[1] - max_count, 0) :], columns])
