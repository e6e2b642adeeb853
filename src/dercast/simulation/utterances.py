"""Sampling utterances of a target duration from one source speaker, each starting and ending in speech."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from dercast.audio import SAMPLE_RATE, Samples
from dercast.core.intervals import find_true_runs, merge_intervals
from dercast.core.types import FloatArray, IntArray
from dercast.simulation.effects import apply_fade, compute_rms

FRAME_SAMPLES = SAMPLE_RATE // 100
_MIN_RUN_FRAMES = 10  # A shorter isolated run is a click.
_MAX_CLOSURE_FRAMES = 6  # The silence of a stop consonant.
_END_TOLERANCE_FRAMES = 25  # How far an utterance's end may move to reach a word boundary.


@dataclass(frozen=True, eq=False)
class SourceSpeech:
    frames: FloatArray
    """(frame_count, FRAME_SAMPLES) samples, scaled so that the speech has an RMS of 1."""
    levels_db: FloatArray
    """(frame_count,)"""
    speech_runs: IntArray
    """(run_count, 2) half-open frame ranges."""


def detect_speech(samples: Samples) -> SourceSpeech:
    """Find the speech of a clean single-speaker recording by thresholding its level."""
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    levels_db = 10 * np.log10(frames.var(axis=1) + 1e-12)
    floor_db, peak_db = np.percentile(levels_db, [5, 95]) if len(frames) else (0.0, 0.0)
    is_active = levels_db > max(np.clip(floor_db + 10, peak_db - 35, peak_db - 20), -90)
    runs = merge_intervals(find_true_runs(is_active).astype(float), _MAX_CLOSURE_FRAMES).astype(int)
    # A breath exceeds the threshold too, but stays far below the level of a vowel.
    is_speech = [
        end - start >= _MIN_RUN_FRAMES and levels_db[start:end].max() > peak_db - 18 for start, end in runs
    ]
    scaled = frames / compute_rms(frames[is_active].ravel())
    return SourceSpeech(scaled.astype(np.float16), levels_db, runs[np.array(is_speech, bool)])


class UtteranceSampler:
    """Reads a source sequentially, and from random onsets once all of it has been used."""

    def __init__(self, source: SourceSpeech, max_pause_seconds: float, rng: np.random.Generator) -> None:
        self._source, self._rng = source, rng
        starts, ends = source.speech_runs.T
        next_starts = np.append(starts[1:], len(source.frames))
        pauses = np.minimum(next_starts - ends, round(max_pause_seconds * 100))
        # A long pause is shortened in its middle, which preserves the low-energy ends of adjacent words.
        chunks = [
            np.r_[start : end + pause - pause // 2, next_start - pause // 2 : next_start]
            for start, end, next_start, pause in zip(starts, ends, next_starts, pauses, strict=True)
        ]
        self._frame_indices = np.concatenate(chunks)
        self._onsets = np.cumsum([0, *map(len, chunks[:-1])])
        self._is_speech = np.concatenate([chunk < end for chunk, end in zip(chunks, ends, strict=True)])
        self._position = int(rng.choice(self._onsets))
        self._unused_count = len(self._frame_indices)

    def sample_utterance(self, seconds: float, max_seconds: float, speed_percent: int = 100) -> Samples:
        """Return about `seconds` of speech, and at most `max_seconds`, resampled to `speed_percent`."""
        if self._unused_count <= 0:
            self._position = int(self._rng.choice(self._onsets))
        target_count, max_count = round(seconds * speed_percent), int(max_seconds * speed_percent)
        offsets = np.arange(min(target_count + _END_TOLERANCE_FRAMES, max_count) + 1)
        positions = (self._position + offsets) % len(self._frame_indices)
        positions = positions[: self._select_frame_count(positions, target_count)]
        next_onset = int(np.searchsorted(self._onsets, positions[-1], side="right"))
        self._position = int(self._onsets[next_onset % len(self._onsets)])
        self._unused_count -= len(positions)
        samples = self._splice_frames(self._frame_indices[positions])
        if speed_percent != 100:
            samples = signal.resample_poly(samples, 100, speed_percent).astype(np.float32)
        return apply_fade(samples, 0.012)

    def _select_frame_count(self, positions: IntArray, target_count: int) -> int:
        """End at a word boundary, or else at a level minimum; never inside a pause."""
        is_speech = self._is_speech[positions]
        counts = np.flatnonzero(is_speech[:-1]) + 1
        levels_db = self._source.levels_db[self._frame_indices[positions[counts - 1]]]
        mid_word_cost = np.where(is_speech[counts], 15 + levels_db - levels_db.min(), 0)
        duration_cost = np.abs(counts - target_count) * 30 / min(_END_TOLERANCE_FRAMES, target_count / 2)
        return int(counts[np.argmin(mid_word_cost + duration_cost)])

    def _splice_frames(self, frame_indices: IntArray) -> Samples:
        frames = self._source.frames[frame_indices].astype(np.float32)
        discontinuities = np.flatnonzero(np.diff(frame_indices) != 1)
        ramp = np.linspace(0, 1, FRAME_SAMPLES, dtype=np.float32)
        frames[discontinuities] *= ramp[::-1]
        frames[discontinuities + 1] *= ramp
        return frames.ravel()
