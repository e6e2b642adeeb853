"""The errors of one recording over time."""

from dataclasses import dataclass

import numpy as np

from dercast.core.types import FloatArray, IntArray
from dercast.scoring.alignment import Alignment
from dercast.scoring.exclusions import compute_cumulative_scored_time
from dercast.scoring.timeline import NANOSECONDS_PER_SECOND


@dataclass(frozen=True, eq=False)
class ErrorTimeline:
    """A recording's scored elementary intervals up to its last turn, in order, as (interval_count,) arrays.

    `start` and `end` are seconds. The others count speakers; weighted by duration, they sum to the score.
    """

    start: FloatArray
    end: FloatArray
    total: IntArray
    """Reference speakers."""
    miss: IntArray
    false_alarm: IntArray
    confusion: IntArray


def build_error_timeline(alignment: Alignment) -> ErrorTimeline:
    """`alignment` must contain one recording."""
    timeline = alignment.timeline
    boundaries = np.unique(np.concatenate([timeline.boundaries, *alignment.excluded]))
    boundaries = boundaries[boundaries < timeline.stride]
    is_scored = np.diff(compute_cumulative_scored_time(boundaries, alignment.excluded)) > 0
    starts, ends = boundaries[:-1][is_scored], boundaries[1:][is_scored]
    interval_indices = np.searchsorted(timeline.boundaries, starts, side="right") - 1
    counts = (column[interval_indices] for column in alignment.count_errors(alignment.pair_indices))
    return ErrorTimeline(starts / NANOSECONDS_PER_SECOND, ends / NANOSECONDS_PER_SECOND, *counts)
