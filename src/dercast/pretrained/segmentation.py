"""pyannote's segmentation model: the activity of up to three local speakers in each 10 s window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.pretrained.runtime import InferenceRuntime

WINDOW_SAMPLES = 10 * SAMPLE_RATE
FRAMES_PER_WINDOW = 589
FRAME_STEP_SAMPLES = 270
FRAME_WIDTH_SAMPLES = 991
FRAME_SECONDS = FRAME_STEP_SAMPLES / SAMPLE_RATE
LOCAL_SPEAKER_COUNT = 3
POWERSET = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], dtype=bool)
"""(classes, local speakers): the active speakers of each output class."""

_MAX_BATCH_SIZE = 4  # Larger batches exceed the CPU cache.
_MAX_IGNORED_TAIL_SAMPLES = SAMPLE_RATE // 10  # Encoder padding does not justify another window.


@dataclass(frozen=True)
class Segmentation:
    window_starts: IntArray
    """(windows,) in samples."""
    log_probabilities: FloatArray
    """(windows, frames, classes)"""

    @cached_property
    def active(self) -> BoolArray:
        """(windows, frames, local speakers), by the most probable class."""
        return np.asarray(POWERSET[self.log_probabilities.argmax(axis=2)])

    @property
    def frame_times(self) -> FloatArray:
        """(windows, frames): each frame's center, in seconds from the start of the recording."""
        return frames_to_seconds(np.arange(FRAMES_PER_WINDOW), self.window_starts[:, None])


def compute_window_starts(sample_count: int, step: float) -> IntArray:
    """Return the first sample of each window, for windows `step` seconds apart."""
    hop = round(step * SAMPLE_RATE)
    return np.arange(0, max(sample_count - WINDOW_SAMPLES - _MAX_IGNORED_TAIL_SAMPLES, 0) + hop, hop)


def frames_to_seconds(frames: FloatArray | IntArray, window_start: int | IntArray = 0) -> NDArray[np.float64]:
    """Return the center times of `frames`, which may be fractional, in a window at sample `window_start`."""
    samples = window_start + frames * FRAME_STEP_SAMPLES
    return np.asarray((samples + FRAME_WIDTH_SAMPLES / 2) / SAMPLE_RATE)


def samples_to_frames(samples: FloatArray | IntArray) -> IntArray:
    """Return the frame whose center is nearest to each sample offset in a window."""
    frames = np.rint((samples - FRAME_WIDTH_SAMPLES / 2) / FRAME_STEP_SAMPLES)
    return np.asarray(frames.clip(0, FRAMES_PER_WINDOW - 1), dtype=np.intp)


def run_segmentation(
    runtime: InferenceRuntime, audio: AudioBuffer, window_starts: Sequence[int], robust_frontend: bool
) -> list[FloatArray]:
    """Return each window's (frames, classes) log-probabilities, as float16 so that hours of them fit."""
    session = runtime.get_session("segmentation", "robust" if robust_frontend else "published")

    def run_batch(starts: Sequence[int]) -> FloatArray:
        windows = np.stack([audio.read(start, start + WINDOW_SAMPLES) for start in starts])
        return session(input_values=windows[:, None])[0].astype(np.float16)

    batch_size = min(_MAX_BATCH_SIZE, -(-len(window_starts) // runtime.available_threads))
    batches = batched(window_starts, batch_size, strict=False)
    return [window for batch in runtime.map(run_batch, batches, "segmenting") for window in batch]
