"""A short-time Fourier transform with 50% overlap and perfect reconstruction."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dercast.audio.buffer import AudioBuffer
from dercast.audio.limits import Samples

Spectrogram = NDArray[np.complex64]


def compute_stft(audio: AudioBuffer, channel_index: int, start: int, stop: int, hop: int) -> Spectrogram:
    """Return (frames, hop + 1) spectra centered every `hop` samples from `start` to `stop` inclusive."""
    samples = audio.read_channel(channel_index, start - hop, stop + hop)
    return np.asarray(np.fft.rfft(sliding_window_view(samples, 2 * hop)[::hop] * _build_window(hop)))


def compute_istft(spectrogram: Spectrogram) -> Samples:
    """Return the samples from the first frame's center to the last frame's center."""
    hop = spectrogram.shape[1] - 1
    frames = np.fft.irfft(spectrogram) * _build_window(hop)
    return np.asarray((frames[:-1, hop:] + frames[1:, :hop]).ravel(), np.float32)


def _build_window(hop: int) -> Samples:
    return np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
