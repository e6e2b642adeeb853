"""Distinguish a muted channel from a pause.

Both can be digital silence: a noise gate or a codec's silence suppression zeroes every pause. The duration
that counts as muted therefore depends on what the channel's earlier pauses contained.
"""

import numpy as np

from dercast.core.intervals import Segments, as_segments, find_true_runs
from dercast.core.types import BoolArray, FloatArray

MAX_SILENT_LEVEL_DB = -95.0  # Just above 16-bit dither.
GATE_HISTORY_SECONDS = 120.0
"""A channel counts as gated for this long after a pause of digital silence."""
GATED_TIMEOUT_SECONDS = 60.0
"""For a gated channel while another has sound: its speaker may be listening."""

_UNGATED_TIMEOUT_SECONDS = 8.0
_ALL_CHANNELS_TIMEOUT_SECONDS = 12.0
_INITIAL_TIMEOUT_SECONDS = 20.0  # For a channel that has had too little sound to show a gate.
_MIN_SOUND_SECONDS = 5.0
_MIN_PAUSE_SECONDS = 0.4  # A shorter gap is a dropout.


def find_muted_intervals(levels: FloatArray, frame_seconds: float) -> list[Segments]:
    """Return the intervals, in seconds, in which each channel of (channels, frames) dBFS `levels` is muted.

    Whether an interval is muted depends only on the frames up to its end.
    """
    is_silent = levels < MAX_SILENT_LEVEL_DB
    is_all_silent = np.asarray(is_silent.all(axis=0))
    return [_find_muted_runs(row, is_all_silent, frame_seconds) for row in is_silent]


def _find_muted_runs(is_silent: BoolArray, is_all_silent: BoolArray, frame_seconds: float) -> Segments:
    sound_seconds = np.cumsum(~is_silent) * frame_seconds
    runs = find_true_runs(is_silent)
    muted_runs, last_pause_end = [], -np.inf
    for first, last in runs[np.diff(runs)[:, 0] * frame_seconds >= _MIN_PAUSE_SECONDS].tolist():
        start, end = first * frame_seconds, last * frame_seconds
        if sound_seconds[first] < _MIN_SOUND_SECONDS:
            timeout = _INITIAL_TIMEOUT_SECONDS
        elif start - last_pause_end < GATE_HISTORY_SECONDS:
            timeout = GATED_TIMEOUT_SECONDS
        else:
            timeout = _UNGATED_TIMEOUT_SECONDS
        all_silent_seconds = np.diff(find_true_runs(is_all_silent[first:last])).max(initial=0) * frame_seconds
        if end - start >= timeout or all_silent_seconds >= _ALL_CHANNELS_TIMEOUT_SECONDS:
            muted_runs.append((start, end))
        elif first:  # Recorders start with silence, whether or not they have a gate.
            last_pause_end = end
    return as_segments(muted_runs)
