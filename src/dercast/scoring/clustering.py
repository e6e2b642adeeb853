"""The contingency table of 10 ms frames, from which dscore's clustering metrics are computed.

A frame's class is its set of active speakers, so silence and each combination of speakers are classes too.
"""

from collections.abc import Sequence

import numpy as np

from dercast.core.intervals import Segments, as_segments, compute_total_duration, merge_intervals
from dercast.core.turns import MAX_SECONDS, Turns
from dercast.core.types import FloatArray, IntArray
from dercast.scoring.exclusions import (
    compute_cumulative_scored_time,
    find_unannotated_regions,
    subtract_noscore_segments,
)
from dercast.scoring.protocol import Protocol
from dercast.scoring.timeline import BatchTimeline, ScoringInput, SpeakerTurns

FRAME_SECONDS = 0.01


def count_frame_classes(inputs: Sequence[ScoringInput]) -> FloatArray:
    """Return a row of `ClusteringCounts` fields for each recording."""
    regions = [_quantize_region(recording) for recording in inputs]
    inputs = [
        ScoringInput(item.id, _quantize_turns(item.reference), _quantize_turns(item.hypothesis), region)
        for item, region in zip(inputs, regions, strict=True)
    ]
    timeline = BatchTimeline(inputs, ties_by_name=True)
    unannotated = find_unannotated_regions(timeline, inputs, Protocol())
    durations = np.diff(compute_cumulative_scored_time(timeline.boundaries, unannotated))
    frames = np.rint(durations / (FRAME_SECONDS * 1e9))
    # The timeline stops after the batch's last turn. A recording's last interval is silent: it gets the rest.
    frame_counts = np.rint(np.array(list(map(compute_total_duration, regions))) / FRAME_SECONDS)
    origin_indices = timeline.origin_indices
    frames[origin_indices[1:] - 1] += frame_counts - np.add.reduceat(frames, origin_indices[:-1])
    is_scored = frames > 0
    recording_indices = np.repeat(np.arange(len(inputs)), np.diff(origin_indices))[is_scored]
    rows, columns = (
        np.unique(_hash_active_speakers(timeline, turns)[is_scored], return_inverse=True)[1]
        for turns in (timeline.reference, timeline.hypothesis)
    )
    return _sum_contingency_tables(rows, columns, frames[is_scored], recording_indices, len(inputs))


def _sum_contingency_tables(
    rows: IntArray, columns: IntArray, frames: FloatArray, recording_indices: IntArray, recording_count: int
) -> FloatArray:
    """The arrays have an element for each elementary interval: its two classes, frames and recording."""
    cells = np.unique(rows * len(columns) + columns, return_inverse=True)[1]
    # The frames in each interval's cell, row and column. Weighted by `frames`, sums become sums over classes.
    joint, reference, hypothesis = (np.bincount(index, frames)[index] for index in (cells, rows, columns))
    terms = (
        *(1, 1 / reference, 1 / hypothesis),
        *(joint / hypothesis, joint / reference),
        *(reference, hypothesis),
        *(np.log2(joint), np.log2(reference), np.log2(hypothesis)),
    )
    sums = np.column_stack([np.bincount(recording_indices, frames * term, recording_count) for term in terms])
    sums[:, :3] = np.rint(sums[:, :3])
    return sums.astype(np.float64)


def _hash_active_speakers(timeline: BatchTimeline, turns: SpeakerTurns) -> np.ndarray:
    """Identify each elementary interval's recording and set of speakers by a sum of random 64-bit keys."""
    speaker_count, recording_count = len(turns.labels), len(turns.speaker_counts)
    keys = np.random.default_rng(0).integers(2**64, size=speaker_count + recording_count, dtype=np.uint64)
    starts, ends, speakers = turns.merged
    steps = np.zeros(len(timeline.boundaries), dtype=np.uint64)
    np.add.at(steps, starts, keys[speakers])
    np.subtract.at(steps, ends, keys[speakers])
    return np.asarray(steps.cumsum()[:-1] + np.repeat(keys[speaker_count:], np.diff(timeline.origin_indices)))


def _quantize_turns(turns: Turns) -> Turns:
    return Turns(_round_up_to_frames(_recompute_segments(turns)), turns.speakers)


def _quantize_region(recording: ScoringInput) -> Segments:
    """Return the scored frames. With no UEM, they run from the first turn of either side to the last."""
    segments = np.concatenate(list(map(_recompute_segments, (recording.reference, recording.hypothesis))))
    last_time = segments.max(initial=0)
    if recording.uem is None:
        region = as_segments([segments.min(initial=last_time), last_time])
    else:
        region = np.minimum(np.where(np.isinf(recording.uem), last_time, recording.uem), MAX_SECONDS)
    # An incomplete last frame is dropped.
    end_time = int(region.max(initial=0) / FRAME_SECONDS) * FRAME_SECONDS
    region = subtract_noscore_segments(merge_intervals(region), recording.reference)
    return np.minimum(_round_up_to_frames(region), end_time)


def _recompute_segments(turns: Turns) -> Segments:
    """Return each end as the float sum of start and duration, whose rounding decides a frame in dscore."""
    starts, ends = turns.segments.T
    return np.column_stack([starts, starts + (ends - starts).round(9)])


def _round_up_to_frames(times: Segments) -> Segments:
    """Return the first `index * FRAME_SECONDS` that is not before each time, compared as floats."""
    indices = np.rint(times / FRAME_SECONDS)
    return np.asarray((indices + (indices * FRAME_SECONDS < times)) * FRAME_SECONDS)
