"""Selecting the chunks of a hypothesis that are reliable enough to train on.

A recording is divided once into segments with a risk each. The chunks for any `max_risk` are the merged
segments at or below it, so one threshold can serve a whole run.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_cumulative_duration,
    compute_total_duration,
    find_true_runs,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)
from dercast.core.turns import Turn, Turns
from dercast.core.types import FloatArray, IntArray
from dercast.features.frame_index import FRAME_SECONDS

_CUT_STEP_SECONDS = 0.5
_TIME_TOLERANCE = 1e-6


class Chunk(NamedTuple):
    """A contiguous interval, with its turns clipped to it. Times are the recording's."""

    start: float
    end: float
    turns: list[Turn]
    speech: float
    """Seconds in which the hypothesis has a speaker."""
    error: float
    """Expected seconds of missed speech, false alarm and confusion."""
    total: float
    """Expected seconds of reference speaker time."""

    @property
    def expected_der(self) -> float:
        return self.error / self.total


@dataclass(frozen=True, eq=False)
class RankedSegments:
    """One recording's disjoint segments in time order, each with the lowest `max_risk` that keeps it.

    Attributes:
        sums: (segment_count, 3) `speech`, `error` and `total`, as in `Chunk`.
        total_speech: Seconds of the hypothesis's speech inside the UEM, in a segment or not.
    """

    turns: Turns
    segments: Segments
    risks: FloatArray
    sums: FloatArray
    total_speech: float

    def select_chunks(self, max_risk: float) -> list[Chunk]:
        """Return the chunks, none of which has an expected DER above `max_risk`."""
        is_kept = self.risks <= max_risk
        segments, intervals = self.segments[is_kept], merge_intervals(self.segments[is_kept])
        if not len(intervals):
            return []
        sums = np.add.reduceat(self.sums[is_kept], np.searchsorted(segments[:, 0], intervals[:, 0]))
        chunks = [
            Chunk(start, end, [], *row)
            for (start, end), row in zip(intervals.tolist(), sums.tolist(), strict=True)
        ]
        for turn in sorted(self.turns, key=lambda turn: turn[:2]):
            first = np.searchsorted(intervals[:, 1], turn.start, side="right")
            for chunk in chunks[first : np.searchsorted(intervals[:, 0], turn.end)]:
                chunk.turns.append(
                    turn._replace(start=max(turn.start, chunk.start), end=min(turn.end, chunk.end))
                )
        return chunks


class YieldCurve:
    """The speech that each `max_risk` keeps, over any number of recordings, in bounded memory."""

    def __init__(self) -> None:
        self._speech_by_risk: Counter[float] = Counter()
        self._total_speech = 0.0

    def add(self, ranked: RankedSegments) -> None:
        self._total_speech += ranked.total_speech
        # Rounded up to 3,000 steps per decade, so that a segment is kept at its own step.
        steps = 10 ** (np.ceil(3000 * np.log10(ranked.risks.clip(1e-6)) + 1e-6) / 3000)
        for risk, speech in zip(steps.tolist(), ranked.sums[:, 0].tolist(), strict=True):
            self._speech_by_risk[risk] += speech

    def find_max_risk(self, keep_fraction: float) -> float:
        """Return the lowest risk that keeps `keep_fraction` of the speech, or else as much as possible."""
        kept_speech = risk = 0.0
        for risk in sorted(self._speech_by_risk):
            kept_speech += self._speech_by_risk[risk]
            if kept_speech >= keep_fraction * self._total_speech - _TIME_TOLERANCE:
                break
        return risk


def rank_segments(
    turns: Turns, frame_errors: FloatArray, duration: float, min_duration: float, uem: Segments | None = None
) -> RankedSegments:
    """Divide a recording into segments, so that every run of those below a risk lasts `min_duration`.

    Args:
        turns: The hypothesis. A turn with text is never cut, and speech with no speaker is never kept.
        frame_errors: `Estimate.frame_errors`.
        duration: The audio's, in seconds.
        min_duration: Seconds.
        uem: The regions that were estimated.
    """
    extent = as_segments([0.0, duration])
    scored = extent if uem is None else intersect_intervals(merge_intervals(uem), extent)
    speech = merge_intervals(turns.segments)
    usable = subtract_intervals(scored, turns.noscore_segments)
    times = _find_cut_times(turns, usable, duration)
    frame_times = np.arange(len(frame_errors) + 1) * FRAME_SECONDS
    frame_sums = np.vstack([[0, 0], np.cumsum(frame_errors, axis=0, dtype=np.float64)]) * FRAME_SECONDS
    cumulative = np.column_stack(
        [
            compute_cumulative_duration(speech, times),
            *(np.interp(times, frame_times, s) for s in frame_sums.T),
        ]
    )
    rows = []
    for start, end in usable.tolist():
        first, stop = int(np.searchsorted(times, start)), int(np.searchsorted(times, end, side="right"))
        partition = _partition(times[first:stop], cumulative[first:stop], min_duration)
        rows += [(first + left, first + right, risk) for left, right, risk in partition]
    table = np.array(sorted(rows)).reshape(-1, 3)
    indices = table[:, :2].astype(np.intp)
    sums = cumulative[indices[:, 1]] - cumulative[indices[:, 0]]
    total_speech = compute_total_duration(intersect_intervals(speech, scored))
    return RankedSegments(turns, as_segments(times[indices]), table[:, 2], sums, total_speech)


def _find_cut_times(turns: Turns, usable: Segments, duration: float) -> FloatArray:
    """Return the ascending times at which a chunk may start or end: none is inside a turn with text."""
    grid = np.arange(0, duration, _CUT_STEP_SECONDS)
    times = np.unique(np.concatenate([grid, usable.ravel(), turns.segments.ravel()]))
    starts, ends = np.sort(as_segments([turn[:2] for turn in turns if turn.text and turn.end > turn.start]).T)
    return times[np.searchsorted(starts, times) == np.searchsorted(ends, times, side="right")]


def _compute_risks(cumulative: FloatArray, starts: IntArray, ends: IntArray) -> FloatArray:
    """Return each interval's expected DER, or infinity if the hypothesis has no speech in it."""
    speech, error, total = (cumulative[ends] - cumulative[starts]).T
    has_speech = (speech > _TIME_TOLERANCE) & (total > 0)
    return np.asarray(np.divide(error, total, out=np.full(len(starts), np.inf), where=has_speech))


def _partition(
    times: FloatArray, cumulative: FloatArray, min_duration: float
) -> list[tuple[int, int, float]]:
    """Return (start index, end index, risk) in `times`: the best disjoint windows, then the gaps they leave.

    A gap is too short to be a chunk, so it is kept only together with one of its neighbors.
    """
    ends = np.searchsorted(times, times + max(min_duration, _CUT_STEP_SECONDS))
    starts = np.flatnonzero(ends < len(times))
    ends = ends[starts]
    risks = _compute_risks(cumulative, starts, ends)
    # Index i + 1 is the risk of the window that covers times[i] to times[i + 1].
    covering_risks = np.full(len(times) + 1, np.inf)
    segments = []
    for index in np.argsort(risks, kind="stable")[: np.isfinite(risks).sum()].tolist():
        start, end, risk = int(starts[index]), int(ends[index]), float(risks[index])
        if covering_risks[start + 1 : end + 1].min() == np.inf:
            covering_risks[start + 1 : end + 1] = risk
            segments.append((start, end, risk))
    starts, ends = find_true_runs(np.isinf(covering_risks[1:-1])).T
    neighbor_risks = np.minimum(covering_risks[starts], covering_risks[ends + 1])
    risks = np.maximum(_compute_risks(cumulative, starts, ends), neighbor_risks)
    gaps = zip(starts.tolist(), ends.tolist(), risks.tolist(), strict=True)
    return segments + [gap for gap in gaps if gap[2] < np.inf]
