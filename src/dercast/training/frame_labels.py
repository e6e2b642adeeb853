"""The frame model's training targets, derived from the exact scorer."""

from typing import NamedTuple

import numpy as np

from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_cumulative_duration,
    contains_times,
    merge_intervals,
)
from dercast.core.turns import Turns
from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.error_models import mlp
from dercast.features.frame_index import NO_SPEAKER, FrameIndex
from dercast.features.inputs import EstimationInput
from dercast.scoring import Protocol
from dercast.scoring.alignment import Alignment
from dercast.scoring.error_timeline import build_error_timeline
from dercast.scoring.timeline import ScoringInput

UNLABELED = -2


class FrameLabels(NamedTuple):
    rates: FloatArray
    """The true miss, false alarm and confusion; NaN if no reference speech is scored."""
    targets: FloatArray
    """(row_count, OUTPUT_COUNT)"""
    mapping: dict[str, str]
    """From hypothesis labels to reference labels."""


class TurnLabels(NamedTuple):
    is_incorrect: BoolArray
    """(turn_count,) whether the mapped speaker has at most half of the reference speech within the turn."""
    true_speakers: IntArray
    """(turn_count,) the index into `EstimationInput.speech` of the label that is mapped to the turn's main
    reference speaker; `UNLABELED` if there is no such label, and `NO_SPEAKER` if nobody speaks."""


def compute_frame_labels(
    inputs: EstimationInput, index: FrameIndex, reference: Turns, protocol: Protocol
) -> FrameLabels:
    scoring_input = ScoringInput("recording", reference, inputs.turns, inputs.scored_intervals)
    alignment = Alignment([scoring_input], Protocol(protocol.collar, protocol.skip_overlap, "default", True))
    timeline, mapping = (
        build_error_timeline(alignment),
        dict(alignment.get_label_pairs(alignment.pair_indices)[0]),
    )
    total, *seconds = [timeline.total, timeline.miss, timeline.false_alarm, timeline.confusion] @ (
        timeline.end - timeline.start
    )
    reference_segments = reference.get_speaker_segments()

    times = index.times[index.frame_indices]
    interval_indices = np.searchsorted(timeline.start, times, side="right") - 1
    is_scored = times < np.r_[timeline.end, -1][interval_indices]
    miss, false_alarm, confusion = (
        np.r_[counts, 0][interval_indices] * is_scored
        for counts in (timeline.miss, timeline.false_alarm, timeline.confusion)
    )
    is_correct = np.zeros(len(times), bool)
    for position, speaker in enumerate(inputs.speech_by_speaker):
        rows = slice(*np.searchsorted(index.speaker_indices[index.speaker_rows], [position, position + 1]))
        is_correct[rows] = contains_times(
            reference_segments.get(mapping.get(speaker, ""), as_segments([])), times[rows]
        )
    has_speaker = index.speaker_indices >= 0
    is_incorrect = has_speaker & is_scored & ~is_correct
    confusion_fraction = confusion / np.maximum(confusion + false_alarm, 1)
    targets = np.zeros((len(times), mlp.OUTPUT_COUNT), np.float32)
    targets[:, mlp.CORRECT] = is_correct & is_scored
    targets[:, mlp.FALSE_ALARM] = is_incorrect * (1 - confusion_fraction)
    targets[:, mlp.CONFUSION] = is_incorrect * confusion_fraction
    targets[:, mlp.UNSCORED] = has_speaker & ~is_scored
    targets[:, mlp.MISS] = (
        np.minimum(miss / mlp.MAX_MISSED_SPEAKERS, 1) / index.row_counts[index.frame_indices]
    )
    targets[:, mlp.ANY_ERROR] = miss + false_alarm + confusion > 0
    return FrameLabels(np.divide(seconds, total or np.nan), targets, mapping)


def compute_turn_labels(inputs: EstimationInput, reference: Turns, mapping: dict[str, str]) -> TurnLabels:
    turns, reference_segments = inputs.turns, reference.get_speaker_segments()
    # Row 0 stands for no reference speaker.
    rows = {name: row for row, name in enumerate(reference_segments, 1)}
    seconds = np.array(
        [
            np.zeros(len(turns)),
            *(_compute_overlap_seconds(one, turns.segments) for one in reference_segments.values()),
        ]
    )
    mapped_rows = np.array([rows.get(mapping.get(speaker, ""), 0) for speaker in turns.speakers], np.intp)
    speech_seconds = _compute_overlap_seconds(merge_intervals(reference.segments), turns.segments)
    positions = {mapping.get(speaker): position for position, speaker in enumerate(inputs.speech_by_speaker)}
    speakers = np.array([NO_SPEAKER, *(positions.get(name, UNLABELED) for name in rows)])
    return TurnLabels(
        seconds[mapped_rows, np.arange(len(turns))] <= speech_seconds / 2, speakers[seconds.argmax(axis=0)]
    )


def _compute_overlap_seconds(intervals: Segments, segments: Segments) -> FloatArray:
    """Return the seconds of the disjoint `intervals` within each of `segments`."""
    return np.diff(compute_cumulative_duration(intervals, segments), axis=1)[:, 0]
