"""The breakdown of one recording's score."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.types import FloatArray, IntArray
from dercast.scoring.alignment import Alignment
from dercast.scoring.assignment import solve_assignment
from dercast.scoring.error_timeline import build_error_timeline
from dercast.scoring.protocol import Protocol
from dercast.scoring.timeline import NANOSECONDS_PER_SECOND, ScoringInput, TurnColumns

# The runner-up takes one assignment for each mapped speaker, and every interval lists its speakers.
MAX_MAPPED_SPEAKERS = 300


class SpeakerPair(NamedTuple):
    hypothesis: str
    reference: str
    shared: float
    """Scored seconds in which both speak."""


class ScoredInterval(NamedTuple):
    """A scored interval with the same speakers throughout. The errors are counts of speakers."""

    start: float
    end: float
    reference: tuple[str, ...]
    hypothesis: tuple[str, ...]
    miss: int
    false_alarm: int
    confusion: int

    @property
    def correct(self) -> int:
        return len(self.reference) - self.miss - self.confusion


@dataclass(frozen=True)
class Explanation:
    pairs: tuple[SpeakerPair, ...]
    runner_up: tuple[SpeakerPair, ...]
    """The best mapping without one of `pairs`; empty if there is no other mapping."""
    runner_up_confusion: float | None
    intervals: tuple[ScoredInterval, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "pairs": [pair._asdict() for pair in self.pairs],
            "runner_up": [pair._asdict() for pair in self.runner_up],
            "runner_up_confusion": self.runner_up_confusion,
            "intervals": [interval._asdict() for interval in self.intervals],
        }


def explain_score(recording: ScoringInput, protocol: Protocol) -> Explanation:
    alignment = Alignment([recording], protocol)
    if len(alignment.pair_indices) > MAX_MAPPED_SPEAKERS:
        raise DercastError(
            f"recording {recording.id!r} has {len(alignment.pair_indices):,} mapped speakers, over the "
            f"limit of {MAX_MAPPED_SPEAKERS} for `explain`; score it without `explain`",
            code="limit_exceeded",
            parameter="explain",
            value=True,
        )
    runner_up = _find_runner_up(alignment.matrices.get_matrix(alignment.weights, 0), alignment.pair_indices)
    return Explanation(
        _build_speaker_pairs(alignment, alignment.pair_indices),
        _build_speaker_pairs(alignment, runner_up),
        float(alignment.compute_error_seconds(runner_up)[0, 3]) if len(runner_up) else None,
        build_scored_intervals(alignment),
    )


def _find_runner_up(weights: FloatArray, optimal_indices: IntArray) -> IntArray:
    """Any other mapping omits one of the optimal pairs, so solve again with each pair forbidden."""
    candidates = []
    for forbidden_index in optimal_indices.tolist():
        penalized_weights = weights.copy()
        penalized_weights.flat[forbidden_index] = -weights.sum() - 1
        pair_indices = np.ravel_multi_index(solve_assignment(penalized_weights), weights.shape)
        if forbidden_index not in pair_indices:
            candidates.append(pair_indices)
    return max(candidates, key=lambda indices: weights.ravel()[indices].sum(), default=optimal_indices[:0])


def _build_speaker_pairs(alignment: Alignment, pair_indices: IntArray) -> tuple[SpeakerPair, ...]:
    overlaps = (alignment.scored_overlaps[pair_indices] / NANOSECONDS_PER_SECOND).tolist()
    [label_pairs] = alignment.get_label_pairs(pair_indices)
    return tuple(SpeakerPair(*labels, seconds) for labels, seconds in zip(label_pairs, overlaps, strict=True))


def build_scored_intervals(alignment: Alignment) -> tuple[ScoredInterval, ...]:
    """Return one recording's scored intervals, merging adjacent ones that have the same speakers."""
    timeline, errors = alignment.timeline, build_error_timeline(alignment)
    boundaries = timeline.boundaries / NANOSECONDS_PER_SECOND
    rows = zip(
        errors.start.tolist(),
        errors.end.tolist(),
        _list_active_speakers(alignment.reference, timeline.reference.labels, boundaries, errors.start),
        _list_active_speakers(alignment.hypothesis, timeline.hypothesis.labels, boundaries, errors.start),
        errors.miss.tolist(),
        errors.false_alarm.tolist(),
        errors.confusion.tolist(),
        strict=True,
    )
    intervals: list[ScoredInterval] = []
    for interval in map(ScoredInterval._make, rows):
        if intervals and intervals[-1].end == interval.start and intervals[-1][2:] == interval[2:]:
            intervals[-1] = intervals[-1]._replace(end=interval.end)
        else:
            intervals.append(interval)
    return tuple(intervals)


def _list_active_speakers(
    turns: TurnColumns, labels: list[str], boundaries: FloatArray, times: FloatArray
) -> list[tuple[str, ...]]:
    """Return the labels that are active at each of the ascending `times`, in seconds as `boundaries` are."""
    events = [
        (time, step, labels[speaker])
        for column, step in ((turns.starts, 1), (turns.ends, -1))
        for time, speaker in zip(boundaries[column].tolist(), turns.speakers.tolist(), strict=True)
    ]
    events.sort(reverse=True)
    active_counts: Counter[str] = Counter()
    active_labels = []
    for time in times.tolist():
        while events and events[-1][0] <= time:
            _, step, label = events.pop()
            active_counts[label] += step
        active_counts = +active_counts
        active_labels.append(tuple(sorted(active_counts.elements())))
    return active_labels
