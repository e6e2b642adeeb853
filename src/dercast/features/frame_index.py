"""The 100 ms frames at which a hypothesis is evaluated, and its active speakers in each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dercast.core.intervals import Segments, as_segments, contains_times
from dercast.core.types import FloatArray, IntArray
from dercast.features.inputs import EstimationInput

FRAME_SECONDS = 0.1
NO_SPEAKER = -1


def compute_frame_times(duration: float) -> FloatArray:
    """Return the center of each frame, in seconds."""
    return (np.arange(max(round(duration / FRAME_SECONDS), 1)) + 0.5) * FRAME_SECONDS


@dataclass(frozen=True)
class FrameIndex:
    """One row for each active speaker in each scored frame, and one for each scored frame with none.

    Rows with a speaker come first, sorted by speaker and then by time.
    """

    times: FloatArray
    """(frame_count,) frame centers in seconds."""
    frame_indices: IntArray
    """(row_count,)"""
    speaker_indices: IntArray
    """(row_count,) an index into `EstimationInput.speech`, or `NO_SPEAKER`."""
    turn_indices: IntArray
    """(speaker_row_count,) an index into `turn_segments`."""
    turn_segments: Segments
    speaker_count: int

    @classmethod
    def from_input(cls, inputs: EstimationInput) -> Self:
        times, speech = compute_frame_times(inputs.analysis.duration), inputs.speech
        turn_segments = np.vstack([as_segments([]), *speech])
        turn_speakers = np.repeat(np.arange(len(speech)), [len(segments) for segments in speech])
        starts, stops = np.searchsorted(times, turn_segments.T)
        turn_indices = np.repeat(np.arange(len(turn_segments)), stops - starts)
        frames = np.arange(len(turn_indices)) + (stops - np.cumsum(stops - starts))[turn_indices]
        is_empty = np.bincount(frames, minlength=len(times)) == 0
        empty_frames = np.flatnonzero(contains_times(inputs.scored_intervals, times) & is_empty)
        speakers = np.r_[turn_speakers[turn_indices], np.full(len(empty_frames), NO_SPEAKER)]
        return cls(times, np.r_[frames, empty_frames], speakers, turn_indices, turn_segments, len(speech))

    @property
    def speaker_rows(self) -> slice:
        """The rows that have a speaker."""
        return slice(len(self.turn_indices))

    @cached_property
    def active_speaker_counts(self) -> IntArray:
        """(frame_count,) the number of hypothesis speakers in each frame."""
        return np.bincount(self.frame_indices[self.speaker_rows], minlength=len(self.times))

    @cached_property
    def row_counts(self) -> IntArray:
        """(frame_count,) the number of rows of each frame; 0 if it is not scored."""
        return np.bincount(self.frame_indices, minlength=len(self.times))

    def sum_by_frame(self, values: FloatArray) -> FloatArray:
        """Sum `values`, which belong to the first `len(values)` rows, into (frame_count,)."""
        return np.bincount(self.frame_indices[: len(values)], values, len(self.times)).astype(np.float64)


def compute_moving_average(values: np.ndarray, window_seconds: float) -> FloatArray:
    """Average per-frame `values` over a centered window, which is truncated at both ends."""
    radius = round(window_seconds / FRAME_SECONDS / 2)
    frames = np.arange(len(values))
    starts, stops = np.maximum(frames - radius, 0), np.minimum(frames + radius + 1, len(values))
    sums = np.r_[0, np.cumsum(values, dtype=np.float64)]
    return np.asarray((sums[stops] - sums[starts]) / (stops - starts))


def compute_weighted_mean(values: FloatArray, weights: FloatArray, prior: float = 0.0) -> float:
    """Return `prior` if `weights` sum to 0."""
    return float((np.dot(values, weights) + 1e-6 * prior) / (np.sum(weights) + 1e-6))


def compute_group_means(values: FloatArray, groups: IntArray) -> FloatArray:
    """Replace each of `values` with the mean of its group."""
    return np.asarray((np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups])


def compute_logit(probabilities: FloatArray) -> FloatArray:
    """Return the log-odds, smoothed to stay finite at 0 and 1."""
    return np.asarray(np.log((probabilities + 1e-3) / (1.001 - probabilities)))
