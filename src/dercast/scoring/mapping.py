"""The optimal mapping between hypothesis and reference speakers."""

from collections.abc import Sequence

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.types import FloatArray, IntArray
from dercast.scoring.assignment import solve_assignment
from dercast.scoring.timeline import BatchTimeline, TurnColumns

MAX_SPEAKER_PAIRS = 10_000_000
MAX_TURN_PAIRS = 20_000_000


class OverlapMatrices:
    """The layout of every recording's (reference speakers, hypothesis speakers) matrix in one flat array.

    A pair index is a position in that array. Recording i has those from `pair_offsets[i]` to
    `pair_offsets[i + 1]`; `reference_speakers` and `hypothesis_speakers` are (pair_count,).
    """

    def __init__(self, timeline: BatchTimeline, recording_ids: Sequence[str]) -> None:
        self._timeline, self._recording_ids = timeline, recording_ids
        reference, hypothesis = timeline.reference, timeline.hypothesis
        pair_counts = reference.speaker_counts * hypothesis.speaker_counts
        if pair_counts.max() > MAX_SPEAKER_PAIRS:
            index = int(pair_counts.argmax())
            raise DercastError(
                f"recording {recording_ids[index]!r} has {reference.speaker_counts[index]:,} reference and "
                f"{hypothesis.speaker_counts[index]:,} hypothesis speakers, over the limit of "
                f"{MAX_SPEAKER_PAIRS:,} pairs; check that the labels identify speakers, not turns",
                code="limit_exceeded",
            )
        self.pair_offsets = np.append(0, np.cumsum(pair_counts))
        row_lengths = hypothesis.speaker_counts[reference.recording_indices]
        first_columns = hypothesis.speaker_offsets[reference.recording_indices]
        # The pair index of reference speaker r and hypothesis speaker h is `_row_offsets[r] + h`.
        self._row_offsets = np.cumsum(row_lengths) - row_lengths - first_columns
        self.reference_speakers, self.hypothesis_speakers = _expand_ranges(first_columns, row_lengths)

    def compute_overlaps(
        self, reference: TurnColumns, hypothesis: TurnColumns, cumulative_time: IntArray
    ) -> FloatArray:
        """Return (pair_count,) nanoseconds in which both speakers are active.

        `cumulative_time` is the (boundary_count,) time that counts before each boundary.
        """
        reference = reference.select_rows(reference.starts.argsort())
        hypothesis = hypothesis.select_rows(hypothesis.starts.argsort())
        # Of two overlapping turns, one starts inside the other.
        outer_references, inner_hypotheses = self._find_starts_inside(reference, hypothesis.starts, True)
        outer_hypotheses, inner_references = self._find_starts_inside(hypothesis, reference.starts, False)
        reference = reference.select_rows(np.append(outer_references, inner_references))
        hypothesis = hypothesis.select_rows(np.append(inner_hypotheses, outer_hypotheses))
        starts, ends = (
            np.maximum(reference.starts, hypothesis.starts),
            np.minimum(reference.ends, hypothesis.ends),
        )
        pair_indices = self._row_offsets[reference.speakers] + hypothesis.speakers
        durations = cumulative_time[ends] - cumulative_time[starts]
        return np.bincount(pair_indices, durations, self.pair_offsets[-1]).astype(np.float64, copy=False)

    def _find_starts_inside(
        self, turns: TurnColumns, sorted_starts: IntArray, include_equal_start: bool
    ) -> tuple[IntArray, IntArray]:
        """Return each (index in `turns`, index in `sorted_starts`) with the start inside the turn."""
        timeline = self._timeline
        preceding_counts = np.cumsum(np.bincount(sorted_starts + 1, minlength=len(timeline.boundaries) + 1))
        first_indices = preceding_counts[turns.starts if include_equal_start else turns.starts + 1]
        match_counts = preceding_counts[turns.ends] - first_indices
        if match_counts.sum() > MAX_TURN_PAIRS:
            index = timeline.boundaries[turns.starts[match_counts.argmax()]] // timeline.stride
            raise DercastError(
                f"recording {self._recording_ids[index]!r} has over {MAX_TURN_PAIRS:,} pairs of overlapping "
                "turns; check that different recordings have different ids",
                code="limit_exceeded",
            )
        return _expand_ranges(first_indices, match_counts)

    def get_matrix(self, values: FloatArray, recording_index: int) -> FloatArray:
        """Return one recording's part of the (pair_count,) `values` as a matrix."""
        return values[self.pair_offsets[recording_index] : self.pair_offsets[recording_index + 1]].reshape(
            self._timeline.reference.speaker_counts[recording_index],
            self._timeline.hypothesis.speaker_counts[recording_index],
        )

    def solve_mappings(self, weights: FloatArray) -> IntArray:
        """Return the ascending pair indices of every recording's optimal mapping, without zero weights."""
        recording_count = len(self._recording_ids)
        assignments = [solve_assignment(self.get_matrix(weights, index)) for index in range(recording_count)]
        rows, columns = map(np.concatenate, zip(*assignments, strict=True))
        recording_indices = np.repeat(np.arange(recording_count), [len(pairs[0]) for pairs in assignments])
        row_lengths = self._timeline.hypothesis.speaker_counts[recording_indices]
        pair_indices: IntArray = self.pair_offsets[recording_indices] + rows * row_lengths + columns
        return pair_indices[weights[pair_indices] > 0]


def _expand_ranges(starts: IntArray, lengths: IntArray) -> tuple[IntArray, IntArray]:
    """Return each (i, value) with value in `range(starts[i], starts[i] + lengths[i])`, as two columns."""
    range_indices = np.repeat(np.arange(len(lengths)), lengths)
    return range_indices, np.arange(len(range_indices)) + (starts - np.cumsum(lengths) + lengths)[
        range_indices
    ]


def count_correct_speakers(timeline: BatchTimeline, reference: TurnColumns, mapped: TurnColumns) -> IntArray:
    """Count, in each elementary interval, the reference turns matched by a `mapped` turn of that speaker."""
    columns = [(reference.starts, reference), (reference.ends, reference)]
    columns += [(mapped.starts, mapped), (mapped.ends, mapped)]
    # Events are sorted by speaker, then time. The two low bits identify the column.
    packed = [turns.speakers << 34 | times << 2 | index for index, (times, turns) in enumerate(columns)]
    events = np.sort(np.concatenate(packed))
    column_indices, boundary_indices = events & 3, events >> 2 & 0xFFFFFFFF
    reference_counts = np.cumsum(np.array([1, -1, 0, 0])[column_indices])
    hypothesis_counts = np.cumsum(np.array([0, 0, 1, -1])[column_indices])
    correct_counts = np.minimum(reference_counts, hypothesis_counts)[:-1]
    return timeline.count_active_turns(boundary_indices[:-1], boundary_indices[1:], correct_counts)
