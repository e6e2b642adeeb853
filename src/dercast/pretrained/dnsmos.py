"""DNSMOS P.835: predicted mean opinion scores of speech, background and overall quality, from 1 to 5."""

import numpy as np

from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.types import FloatArray
from dercast.pretrained.runtime import InferenceRuntime

WINDOW_SAMPLES = 144_160
OVERALL = 2
"""The index of the overall score in the result of `score_window`."""

DnsmosWindow = tuple[int, int, int]
"""In samples: a clip's start and stop, and the window's offset into the clip, which is tiled if short."""

# The upstream calibration polynomial of each output, highest power first.
_CALIBRATION = np.array(
    [
        [-0.08397278, 1.22083953, 0.0052439],
        [-0.13166888, 1.60915514, -0.39604546],
        [-0.06766283, 1.11546468, 0.04602535],
    ]
)


def list_dnsmos_windows(start: int, stop: int) -> list[DnsmosWindow]:
    """Return the windows that upstream averages: the clip is doubled until it fills one, with a 1 s hop."""
    sample_count = stop - start
    while 0 < sample_count < WINDOW_SAMPLES:
        sample_count *= 2
    window_count = max(sample_count // SAMPLE_RATE - 9, 1) if sample_count > 0 else 0
    return [(start, stop, index * SAMPLE_RATE) for index in range(window_count)]


def score_window(runtime: InferenceRuntime, audio: AudioBuffer, window: DnsmosWindow) -> FloatArray:
    """Return the calibrated signal, background and overall scores."""
    start, stop, offset = window
    if stop - start >= WINDOW_SAMPLES:
        samples = audio.read(start + offset, start + offset + WINDOW_SAMPLES)
    else:
        samples = np.resize(audio.read(start, stop), offset + WINDOW_SAMPLES)[offset:]
    # An estimate often scores a single window, which would leave the other cores idle.
    scores = runtime.get_session("dnsmos", max_threads=2)(input_1=samples[None])[0][0]
    return np.asarray(_CALIBRATION[:, 0] * scores**2 + _CALIBRATION[:, 1] * scores + _CALIBRATION[:, 2])
