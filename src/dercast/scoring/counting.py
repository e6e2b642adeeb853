"""The counts of the optional metrics, for each recording of a batch."""

from collections.abc import Callable, Sequence

import numpy as np

from dercast.core.intervals import find_true_runs
from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.scoring.alignment import Alignment
from dercast.scoring.clustering import count_frame_classes
from dercast.scoring.counts import COUNTS_TYPE_BY_GROUP, MetricCounts
from dercast.scoring.exclusions import build_collars, compute_cumulative_scored_time, merge_regions
from dercast.scoring.timeline import NANOSECONDS_PER_SECOND, SpeakerTurns
from dercast.scoring.words import count_word_speaker_errors


def compute_metric_counts(alignment: Alignment, groups: Sequence[str]) -> list[dict[str, MetricCounts]]:
    """Return each recording's counts, by group."""
    rows_by_group = {group: _COUNTER_BY_GROUP[group](alignment).tolist() for group in groups}
    return [
        {group: COUNTS_TYPE_BY_GROUP[group]._make(rows[index]) for group, rows in rows_by_group.items()}
        for index in range(len(alignment.inputs))
    ]


def _count_dominant_seconds(alignment: Alignment, turns: SpeakerTurns, pair_speakers: IntArray) -> FloatArray:
    """Sum, over the speakers of `turns`, the largest overlap with one other speaker, and the duration."""
    timeline = alignment.timeline
    is_uem_ignored = alignment.protocol.rules.purity_ignores_uem
    cumulative_time = timeline.boundaries if is_uem_ignored else alignment.cumulative_annotated_time
    overlaps = alignment.matrices.compute_overlaps(
        timeline.reference.merged, timeline.hypothesis.merged, cumulative_time
    )
    max_overlaps = np.zeros(len(turns.labels))
    np.maximum.at(max_overlaps, pair_speakers, overlaps)
    columns = max_overlaps, turns.compute_speaker_durations(cumulative_time)
    totals: FloatArray = np.column_stack([_sum_speakers(turns, column) for column in columns])
    return totals / NANOSECONDS_PER_SECOND


def _count_purity(alignment: Alignment) -> FloatArray:
    return _count_dominant_seconds(
        alignment, alignment.timeline.hypothesis, alignment.matrices.hypothesis_speakers
    )


def _count_coverage(alignment: Alignment) -> FloatArray:
    return _count_dominant_seconds(
        alignment, alignment.timeline.reference, alignment.matrices.reference_speakers
    )


def _count_detection(alignment: Alignment) -> FloatArray:
    reference, hypothesis = _find_active_intervals(alignment, min_speakers=1)
    masks = reference, reference & ~hypothesis, hypothesis & ~reference
    return alignment.timeline.sum_seconds(masks, alignment.cumulative_scored_time)


def _count_identification(alignment: Alignment) -> FloatArray:
    reference, hypothesis = alignment.timeline.reference, alignment.timeline.hypothesis
    matrices = alignment.matrices
    codes = {label: code for code, label in enumerate(reference.labels)}
    reference_codes, hypothesis_codes = (
        np.array([codes.get(label, -1) for label in turns.labels]) for turns in (reference, hypothesis)
    )
    is_equal = reference_codes[matrices.reference_speakers] == hypothesis_codes[matrices.hypothesis_speakers]
    return alignment.compute_error_seconds(np.flatnonzero(is_equal))


def _count_speakers(alignment: Alignment) -> IntArray:
    reference, hypothesis = (
        _sum_speakers(turns, turns.compute_speaker_durations(alignment.cumulative_annotated_time) > 0)
        for turns in (alignment.timeline.reference, alignment.timeline.hypothesis)
    )
    columns = reference, hypothesis, np.abs(reference - hypothesis), np.ones_like(reference)
    return np.column_stack(columns).astype(np.int64)


def _count_overlap(alignment: Alignment) -> FloatArray:
    """Treat overlap as a detection task: its collars surround the reference's overlapped regions."""
    timeline = alignment.timeline
    reference, hypothesis = _find_active_intervals(alignment, min_speakers=2)
    collars = build_collars(timeline, find_true_runs(reference).ravel(), alignment.protocol.collar)
    excluded = merge_regions(alignment.unannotated, collars)
    cumulative_time = compute_cumulative_scored_time(timeline.boundaries, excluded)
    return timeline.sum_seconds((reference & hypothesis, reference, hypothesis), cumulative_time)


def _find_active_intervals(alignment: Alignment, min_speakers: int) -> list[BoolArray]:
    """Return, for the reference and the hypothesis, which elementary intervals have `min_speakers`."""
    timeline = alignment.timeline
    return [
        timeline.count_active_turns(turns.merged.starts, turns.merged.ends) >= min_speakers
        for turns in (timeline.reference, timeline.hypothesis)
    ]


def _sum_speakers(turns: SpeakerTurns, values: np.ndarray) -> np.ndarray:
    """Sum the (speaker_count,) `values` for each recording."""
    return np.bincount(turns.recording_indices, values, len(turns.speaker_counts))


# Each returns a row for each recording, with the fields of the group's counts as columns.
_COUNTER_BY_GROUP: dict[str, Callable[[Alignment], np.ndarray]] = {
    "purity": _count_purity,
    "coverage": _count_coverage,
    "detection": _count_detection,
    "identification": _count_identification,
    "speaker_count": _count_speakers,
    "overlap": _count_overlap,
    "clustering": lambda alignment: count_frame_classes(alignment.inputs),
    "wder": lambda alignment: np.array([count_word_speaker_errors(item) for item in alignment.inputs]),
}
