"""The encoder's input: the same 40 bands of mel power, at the same level, as GE2E's."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from speaker_encoder.corpora import SAMPLE_RATE

BAND_COUNT = 40
WINDOW_SIZE, HOP_SIZE = 400, 160
RMS_LEVEL = 10 ** (-30 / 20)

# Slaney's mel scale is linear up to 1 kHz (mel 15) and logarithmic above.
_LOG_STEP = np.log(6.4) / 27
_MELS = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / _LOG_STEP, BAND_COUNT + 2)
BAND_EDGES = np.where(_MELS < 15, _MELS * 200 / 3, 1000 * np.exp(_LOG_STEP * (_MELS - 15)))


def compute_mel_power(samples: np.ndarray) -> torch.Tensor:
    """(mel frames, `BAND_COUNT`) of a whole recording, with frame k centered at (k + 0.5) * 10 ms."""
    normalized = (samples - samples.mean()) * (RMS_LEVEL / samples.std())
    frames = sliding_window_view(np.pad(normalized, (WINDOW_SIZE - HOP_SIZE) // 2), WINDOW_SIZE)[::HOP_SIZE]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW_SIZE + 1)[:-1])) ** 2
    bins = np.fft.rfftfreq(WINDOW_SIZE, 1 / SAMPLE_RATE)
    filters = [
        np.interp(bins, edges, [0, 2 / (edges[2] - edges[0]), 0])
        for edges in sliding_window_view(BAND_EDGES, 3)
    ]
    return torch.tensor(power @ np.transpose(filters), dtype=torch.float32)
