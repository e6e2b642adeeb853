"""The regions that are excluded from scoring."""

from collections.abc import Sequence

import numpy as np

from dercast.core.intervals import Segments, as_segments, subtract_intervals
from dercast.core.turns import Turns
from dercast.core.types import IntArray
from dercast.scoring.protocol import Protocol
from dercast.scoring.timeline import (
    MAX_NANOSECONDS,
    NANOSECONDS_PER_SECOND,
    BatchTimeline,
    Intervals,
    ScoringInput,
)

_WHOLE_RECORDING = as_segments([0, np.inf])


def find_unannotated_regions(
    timeline: BatchTimeline, inputs: Sequence[ScoringInput], protocol: Protocol
) -> Intervals:
    """Return the time outside the UEM, or inside the reference's NOSCORE segments."""
    uems = [_get_uem(recording, protocol) for recording in inputs]
    annotated = merge_regions(timeline.convert_segments(uems))
    outside = Intervals(np.append(0, annotated.ends), np.append(annotated.starts, timeline.boundaries[-1]))
    noscore_segments = [recording.reference.noscore_segments for recording in inputs]
    return merge_regions(outside, timeline.convert_segments(noscore_segments))


def _get_uem(recording: ScoringInput, protocol: Protocol) -> Segments:
    if recording.uem is not None:
        return recording.uem
    if not protocol.rules.reference_extent:
        return _WHOLE_RECORDING
    segments = recording.reference.segments
    return as_segments([segments.min(), segments.max()]) if len(segments) else segments


def find_protocol_exclusions(timeline: BatchTimeline, protocol: Protocol) -> list[Intervals]:
    """Return the collars and the overlapped speech that `protocol` excludes."""
    rules, reference = protocol.rules, timeline.reference
    turns = reference.original.drop_empty_turns() if rules.boundaries_as_written else reference.merged
    exclusions = []
    if protocol.collar:
        collared_turns = reference.original if rules.collar_empty_turns else turns
        boundary_indices = np.concatenate([collared_turns.starts, collared_turns.ends])
        exclusions.append(build_collars(timeline, boundary_indices, protocol.collar))
    if protocol.skip_overlap:
        overlap_indices = np.flatnonzero(timeline.count_active_turns(turns.starts, turns.ends) > 1)
        exclusions.append(
            Intervals(timeline.boundaries[overlap_indices], timeline.boundaries[overlap_indices + 1])
        )
    return exclusions


def build_collars(timeline: BatchTimeline, boundary_indices: IntArray, collar: float) -> Intervals:
    """Return `collar` seconds on each side of the boundaries, clipped to their recordings."""
    centers = timeline.boundaries[boundary_indices]
    origins = centers // timeline.stride * timeline.stride
    collar_ns = round(min(collar * NANOSECONDS_PER_SECOND, MAX_NANOSECONDS))
    starts = np.maximum(centers - collar_ns, origins)
    return Intervals(starts, np.minimum(centers + collar_ns, origins + timeline.stride))


def subtract_noscore_segments(region: Segments, reference: Turns) -> Segments:
    """Remove the reference's NOSCORE segments from the merged, finite `region`."""
    noscore_segments = reference.noscore_segments
    return subtract_intervals(region, noscore_segments) if len(noscore_segments) else region


def merge_regions(*regions: Intervals) -> Intervals:
    """Return the union, sorted and disjoint. Intervals of zero duration are kept."""
    starts, ends = (np.sort(np.concatenate(column)) for column in zip(*regions, strict=True))
    is_gap = np.ones(len(starts) + 1, dtype=bool)
    is_gap[1:-1] = starts[1:] > ends[:-1]
    return Intervals(starts[is_gap[:-1]], ends[is_gap[1:]])


def compute_cumulative_scored_time(times_ns: IntArray, excluded: Intervals) -> IntArray:
    """Return the scored nanoseconds before each of `times_ns`.

    `excluded` must be sorted and disjoint, with `excluded.starts[0] == 0`.
    """
    previous_indices = np.searchsorted(excluded.starts, times_ns, side="right") - 1
    cumulative_excluded = np.cumsum(excluded.ends - excluded.starts)
    return np.asarray(
        np.maximum(times_ns, excluded.ends[previous_indices]) - cumulative_excluded[previous_indices]
    )
