"""A batch of recordings, concatenated on one timeline of integer nanoseconds.

One timeline lets a single NumPy call serve many recordings. Integers make sums exact, so neither the order
of the turns nor a shift in time can change a result. An elementary interval is the time between two
consecutive boundaries, in which no turn starts or ends.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.intervals import Segments
from dercast.core.turns import MAX_SECONDS, Turns
from dercast.core.types import FloatArray, IntArray

NANOSECONDS_PER_SECOND = 10**9
MAX_NANOSECONDS = MAX_SECONDS * NANOSECONDS_PER_SECOND
MAX_BATCH_RECORDINGS = 512
"""This many times `MAX_NANOSECONDS` fits in 63 bits."""


class ScoringInput(NamedTuple):
    """One recording to score. `notes` are copied to its score."""

    id: str
    reference: Turns
    hypothesis: Turns
    uem: Segments | None = None
    notes: tuple[str, ...] = ()


class Intervals(NamedTuple):
    """Start and end times on the timeline, in nanoseconds."""

    starts: IntArray
    ends: IntArray


class TurnColumns(NamedTuple):
    """(turn_count,) arrays. Times are indices of boundaries; speakers are numbered across the batch."""

    starts: IntArray
    ends: IntArray
    speakers: IntArray

    def select_rows(self, rows: np.ndarray) -> TurnColumns:
        return TurnColumns(self.starts[rows], self.ends[rows], self.speakers[rows])

    def drop_empty_turns(self) -> TurnColumns:
        return self.select_rows(self.starts < self.ends)

    def sort_by_speaker(self) -> TurnColumns:
        """Sort each speaker's starts and ends independently, which preserves the turn count at any time."""
        # With the speaker in the high bits, one sort orders by both.
        starts, ends = (np.sort(self.speakers << 32 | column) for column in (self.starts, self.ends))
        return TurnColumns(starts & 0xFFFFFFFF, ends & 0xFFFFFFFF, starts >> 32)


class SpeakerTurns(NamedTuple):
    """The references, or the hypotheses, of a batch."""

    original: TurnColumns
    """As in the input, including turns of zero duration."""
    merged: TurnColumns
    """With each speaker's overlapping turns merged. Turns that only touch stay separate."""
    labels: list[str]
    speaker_counts: IntArray
    """(recording_count,)"""

    @property
    def speaker_offsets(self) -> IntArray:
        """(recording_count,) index of each recording's first speaker."""
        return np.asarray(np.cumsum(self.speaker_counts) - self.speaker_counts)

    @property
    def recording_indices(self) -> IntArray:
        """(speaker_count,) recording of each speaker."""
        return np.repeat(np.arange(len(self.speaker_counts)), self.speaker_counts)

    def compute_speaker_durations(self, cumulative_time: IntArray) -> np.ndarray:
        """Return (speaker_count,) nanoseconds, given the time that counts before each boundary."""
        starts, ends, speakers = self.merged
        return np.bincount(speakers, cumulative_time[ends] - cumulative_time[starts], len(self.labels))


class BatchTimeline:
    """Reference and hypothesis turns, indexed by their sorted, distinct `boundaries`.

    Recording i occupies `stride` nanoseconds from `origins[i]`, which is `boundaries[origin_indices[i]]`.
    """

    def __init__(self, inputs: Sequence[ScoringInput], ties_by_name: bool) -> None:
        references = [recording.reference for recording in inputs]
        hypotheses = [recording.hypothesis for recording in inputs]
        turn_counts = np.array([[len(turns.speakers) for turns in side] for side in (references, hypotheses)])
        recording_indices = np.repeat(np.tile(np.arange(len(inputs)), 2), turn_counts.ravel())
        segments = np.concatenate([turns.segments for turns in references + hypotheses])
        _validate_segments(segments, recording_indices, inputs)
        starts, ends = _to_nanoseconds(segments[:, 0]), _to_nanoseconds(segments[:, 1])
        self.stride = int(ends.max(initial=0)) + 1
        self.origins = np.arange(len(inputs) + 1) * self.stride
        offsets = recording_indices * self.stride
        self.boundaries, boundary_indices = np.unique(
            np.concatenate([starts + offsets, ends + offsets, self.origins]), return_inverse=True
        )
        self.origin_indices = boundary_indices[2 * len(segments) :]
        starts, ends = boundary_indices[: 2 * len(segments)].reshape(2, -1)
        split = turn_counts[0].sum()
        self.reference = _build_speaker_turns(references, starts[:split], ends[:split], ties_by_name)
        self.hypothesis = _build_speaker_turns(hypotheses, starts[split:], ends[split:], ties_by_name)

    def convert_segments(self, segments: Sequence[Segments]) -> Intervals:
        """Convert each recording's segments from seconds, clipped to the end of the batch's last turn."""
        origins = np.repeat(self.origins[:-1], list(map(len, segments)))
        times = np.minimum(_to_nanoseconds(np.clip(np.concatenate(segments), 0, MAX_SECONDS)), self.stride)
        return Intervals(times[:, 0] + origins, times[:, 1] + origins)

    def count_active_turns(
        self, starts: IntArray, ends: IntArray, weights: IntArray | None = None
    ) -> IntArray:
        """Count the turns, given by boundary indices, that cover each elementary interval."""
        boundary_count = len(self.boundaries)
        steps = np.bincount(starts, weights, boundary_count) - np.bincount(ends, weights, boundary_count)
        return np.cumsum(steps[:-1], dtype=np.int64)

    def sum_seconds(self, columns: Iterable[np.ndarray], cumulative_time: IntArray) -> FloatArray:
        """Return (recording_count, column_count) sums of each elementary interval's value times duration."""
        durations = np.diff(cumulative_time).astype(np.float64)
        totals = [np.add.reduceat(column * durations, self.origin_indices[:-1]) for column in columns]
        return np.column_stack(totals) / NANOSECONDS_PER_SECOND


def _to_nanoseconds(seconds: FloatArray) -> IntArray:
    return np.rint(seconds * NANOSECONDS_PER_SECOND).astype(np.int64)


def _validate_segments(
    segments: Segments, recording_indices: IntArray, inputs: Sequence[ScoringInput]
) -> None:
    is_valid = (segments[:, 0] >= 0) & (segments[:, 0] <= segments[:, 1]) & (segments[:, 1] <= MAX_SECONDS)
    if not is_valid.all():
        row = is_valid.argmin()
        raise DercastError(
            f"recording {inputs[recording_indices[row]].id!r} has a turn from {segments[row, 0]} to "
            f"{segments[row, 1]}; expected 0 <= start <= end <= {MAX_SECONDS:,} seconds",
            code="invalid_turns",
        )


def _build_speaker_turns(
    recordings: list[Turns], starts: IntArray, ends: IntArray, ties_by_name: bool
) -> SpeakerTurns:
    labels: list[str] = []
    speaker_counts, speaker_indices = [], []
    for turns in recordings:
        index_by_label = {
            label: index for index, label in enumerate(sorted(set(turns.speakers)), len(labels))
        }
        speaker_indices.append(map(index_by_label.__getitem__, turns.speakers))
        speaker_counts.append(len(index_by_label))
        labels += index_by_label
    original = TurnColumns(
        starts, ends, np.fromiter(chain.from_iterable(speaker_indices), np.int64, len(starts))
    )
    speaker_turns = SpeakerTurns(original, _merge_turns(original), labels, np.array(speaker_counts))
    return speaker_turns if ties_by_name else _renumber_by_onset(speaker_turns)


def _merge_turns(turns: TurnColumns) -> TurnColumns:
    starts, ends, speakers = turns.drop_empty_turns().sort_by_speaker()
    # There is a gap wherever the k-th end is no later than the (k + 1)-th start.
    is_gap = np.ones(len(starts) + 1, dtype=bool)
    is_gap[1:-1] = (starts[1:] >= ends[:-1]) | (speakers[1:] != speakers[:-1])
    return TurnColumns(starts[is_gap[:-1]], ends[is_gap[1:]], speakers[is_gap[1:]])


def _renumber_by_onset(turns: SpeakerTurns) -> SpeakerTurns:
    """Number the speakers by their first onset, so that labels never break a tie."""
    starts, ends, speakers = turns.merged
    speaker_count = len(turns.labels)
    onsets = np.full(speaker_count, np.iinfo(np.int64).max)
    np.minimum.at(onsets, speakers, starts)
    # Among speakers with the same onset, a sum of square roots serves as a hash of their turns.
    turn_hashes = np.sqrt(starts - onsets[speakers]) + np.pi * np.sqrt(ends - onsets[speakers])
    merged_hashes = np.bincount(speakers, turn_hashes, speaker_count)
    # Speakers with identical speech can still differ in empty or repeated turns, which fingerprints include.
    original_starts, original_ends, original_speakers = turns.original
    original_hashes = np.sqrt(original_starts + 1) + np.pi * np.sqrt(original_ends + 1)
    original_hashes = np.bincount(original_speakers, np.rint(original_hashes * 2**20), speaker_count)
    order = np.lexsort((original_hashes, merged_hashes, onsets, turns.recording_indices))
    new_indices = order.argsort()
    return SpeakerTurns(
        turns.original._replace(speakers=new_indices[turns.original.speakers]),
        turns.merged._replace(speakers=new_indices[speakers]),
        [turns.labels[index] for index in order.tolist()],
        turns.speaker_counts,
    )
