"""Interval arithmetic on (count, 2) arrays of start and end seconds. Merged means sorted and disjoint."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dercast.core.types import BoolArray, FloatArray, IntArray

Segments = NDArray[np.float64]


def as_segments(pairs: ArrayLike) -> Segments:
    return np.asarray(pairs, dtype=np.float64).reshape(-1, 2)


def merge_intervals(segments: Segments, gap: float = 0.0) -> Segments:
    """Return the union, sorted and disjoint, with gaps of up to `gap` seconds filled."""
    segments = segments[segments[:, 1] > segments[:, 0]]
    if not len(segments):
        return segments
    segments = segments[np.argsort(segments[:, 0])]
    running_max_end = np.maximum.accumulate(segments[:, 1])
    is_gap = segments[1:, 0] > running_max_end[:-1] + gap
    return np.column_stack([segments[np.r_[True, is_gap], 0], running_max_end[np.r_[is_gap, True]]])


def compute_total_duration(segments: Segments) -> float:
    return float((segments[:, 1] - segments[:, 0]).sum())


def compute_cumulative_duration(segments: Segments, times: FloatArray) -> FloatArray:
    """Return the seconds of the merged `segments` that precede each of `times`."""
    if not len(segments):
        return np.zeros(np.shape(times))
    durations = segments[:, 1] - segments[:, 0]
    cumulative_durations = np.cumsum(durations)
    return np.asarray(
        np.interp(
            times,
            segments.ravel(),
            np.column_stack([cumulative_durations - durations, cumulative_durations]).ravel(),
        )
    )


def intersect_intervals(first: Segments, second: Segments) -> Segments:
    """Both arguments must be merged."""
    boundaries = np.unique(np.concatenate([first.ravel(), second.ravel()]))
    elementary_intervals = np.column_stack([boundaries[:-1], boundaries[1:]])
    midpoints = elementary_intervals.mean(axis=1)
    return merge_intervals(
        elementary_intervals[contains_times(first, midpoints) & contains_times(second, midpoints)]
    )


def subtract_intervals(segments: Segments, removed: Segments) -> Segments:
    """Both arguments must be merged."""
    return intersect_intervals(
        segments, np.concatenate([[-np.inf], removed.ravel(), [np.inf]]).reshape(-1, 2)
    )


def contains_times(segments: Segments, times: FloatArray) -> BoolArray:
    """Whether each of `times` lies in one of the merged, half-open `segments`."""
    return np.asarray(np.searchsorted(segments.ravel(), times, side="right") % 2 == 1)


def find_true_runs(active: BoolArray) -> IntArray:
    """Return (run_count, 2) start and exclusive end indices of the runs of true values."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)
