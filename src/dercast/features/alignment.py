"""Whether a hypothesis's speech activity follows the audio's, as it is or after a constant time shift.

Speaker labels are ignored. Two statistics are used: the frame-level correlation of the two activities, and a
boundary score. The latter is the rise in speech probability at the hypothesis's onsets and the fall at its
offsets, as a z-score against randomly placed boundaries. Omitted turns and bridged pauses lower the
correlation but leave the remaining boundaries aligned, so they do not resemble a mismatch.
"""

from typing import NamedTuple

import numpy as np

from dercast.core.intervals import Segments, contains_times, merge_intervals
from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.features.frame_index import FRAME_SECONDS, compute_moving_average

_MAX_LAG_FRAMES = 1200  # 2 minutes.
_ONSET_WINDOW_FRAMES = 10
_MIN_GAP_SECONDS = 0.25

_MIN_OFFSET_SECONDS = 0.5
_MIN_OFFSET_SCORE = 4.0
_MIN_OFFSET_BOUNDARY_COUNT = 6
_MIN_OFFSET_CORRELATION_GAIN = 0.25

_MAX_MISMATCH_SCORE = 2.0
# Each rule is (min boundary count, max correlation, min seconds of long silence labeled as speech).
_MISMATCH_RULES = ((10, 0.05, 0.0), (4, 0.3, 2.0))


class Alignment(NamedTuple):
    offset: float | None = None
    """The seconds to add to the hypothesis's times, if it is misaligned and that shift aligns it."""
    is_mismatch: bool = False
    """Whether there is positive evidence that the hypothesis is unrelated to the audio."""


def measure_alignment(probabilities: FloatArray, segments: Segments, is_scored: BoolArray) -> Alignment:
    """Compare a hypothesis with the detected speech. With few pauses in either, neither result is set.

    Args:
        probabilities: (frame_count,) the speech probability of each frame.
        segments: The turns of all speakers, in seconds. They may extend past the audio.
        is_scored: (frame_count,) the frames to compare.
    """
    speech = merge_intervals(segments, _MIN_GAP_SECONDS)
    # Fixed-length windows, of which the last may be shorter, do not claim to follow the pauses.
    if len(np.unique(np.diff(speech).round(2))) <= 2 or not is_scored.any():
        return Alignment()
    times, scored_probabilities = (np.flatnonzero(is_scored) + 0.5) * FRAME_SECONDS, probabilities[is_scored]

    def compute_correlation(offset: float) -> float:
        is_active = contains_times(speech + offset, times)
        covariance = np.mean((is_active - is_active.mean()) * scored_probabilities)
        return float(covariance / (is_active.std() * scored_probabilities.std() + 1e-6))

    scores, counts = _score_boundaries(probabilities, speech, is_scored)
    score, correlation, best = scores[_MAX_LAG_FRAMES], compute_correlation(0), int(scores.argmax())
    offset = round((best - _MAX_LAG_FRAMES) * FRAME_SECONDS, 1)
    if (
        abs(offset) >= _MIN_OFFSET_SECONDS
        and counts[best] >= _MIN_OFFSET_BOUNDARY_COUNT
        and scores[best] >= max(_MIN_OFFSET_SCORE, 1.5 * score)
        and compute_correlation(offset) >= max(correlation, 0.2) + _MIN_OFFSET_CORRELATION_GAIN
    ):
        return Alignment(offset)

    is_long_silence = compute_moving_average(probabilities, 1.2)[is_scored] < 0.15
    labeled_silence = np.count_nonzero(is_long_silence & contains_times(speech, times)) * FRAME_SECONDS
    is_mismatch = score < _MAX_MISMATCH_SCORE and any(
        counts[_MAX_LAG_FRAMES] >= min_count
        and correlation < max_correlation
        and labeled_silence >= min_seconds
        for min_count, max_correlation, min_seconds in _MISMATCH_RULES
    )
    return Alignment(None, bool(is_mismatch))


def _score_boundaries(
    probabilities: FloatArray, speech: Segments, is_scored: BoolArray
) -> tuple[FloatArray, IntArray]:
    """Return the boundary score and the number of boundaries in it, for each lag from -max to +max."""
    width, max_lag = _ONSET_WINDOW_FRAMES, _MAX_LAG_FRAMES
    sums = np.r_[0, np.cumsum(np.pad(probabilities, width, "edge"), dtype=np.float64)]
    # A boundary at an end of the scored time is a truncation, which is no evidence.
    is_usable = np.r_[False, is_scored[:-1] & is_scored[1:], False]
    # At each frame edge: the mean probability over the next second, minus that over the previous one.
    rises = (sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / width * is_usable
    padded_rises, padded_usable = (
        np.pad(rises, (max_lag, 2 * max_lag)),
        np.pad(is_usable, (max_lag, 2 * max_lag)),
    )
    totals, counts = np.zeros(2 * max_lag + 1), np.zeros(2 * max_lag + 1, np.intp)
    for index, edge in enumerate(np.rint(speech.ravel() / FRAME_SECONDS).astype(np.intp).tolist()):
        if 0 < edge < len(rises) + max_lag:
            totals += (-1) ** index * padded_rises[edge : edge + len(totals)]
            counts += padded_usable[edge : edge + len(totals)]
    scale = np.sqrt(np.square(rises).sum() / max(is_usable.sum(), 1)) + 1e-3
    # A lag gains nothing by moving boundaries out of the audio.
    return totals / (scale * np.sqrt(np.maximum(counts, max(int(counts[max_lag]), 1)))), counts
