"""The scoring algorithm: split time at every boundary, map the speakers, and count them in each interval."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from dercast.core.types import FloatArray, IntArray
from dercast.scoring.exclusions import (
    compute_cumulative_scored_time,
    find_protocol_exclusions,
    find_unannotated_regions,
    merge_regions,
)
from dercast.scoring.mapping import OverlapMatrices, count_correct_speakers
from dercast.scoring.protocol import Protocol
from dercast.scoring.timeline import BatchTimeline, ScoringInput


class Alignment:
    """A batch of hypotheses aligned with their references.

    Attributes:
        unannotated: The regions outside the UEM, or marked NOSCORE.
        excluded: Those, and the collars and overlap that are not scored.
        cumulative_scored_time: (boundary_count,) scored nanoseconds before each boundary.
        weights: (pair_count,) overlap in nanoseconds, which the mapping maximizes.
        pair_indices: The optimal mapping, as indices into `weights`.
    """

    def __init__(self, inputs: Sequence[ScoringInput], protocol: Protocol) -> None:
        self.inputs, self.protocol = inputs, protocol
        self._rules = rules = protocol.rules
        self.timeline = timeline = BatchTimeline(inputs, rules.ties_by_name)
        self.matrices = OverlapMatrices(timeline, [recording.id for recording in inputs])
        self.unannotated = find_unannotated_regions(timeline, inputs, protocol)
        self.excluded = merge_regions(self.unannotated, *find_protocol_exclusions(timeline, protocol))
        self.cumulative_scored_time = mapping_time = compute_cumulative_scored_time(
            timeline.boundaries, self.excluded
        )
        if rules.map_before_removal:
            mapping_time = self.cumulative_annotated_time
        self.reference, self.hypothesis = (
            turns.original.drop_empty_turns() if rules.count_each_turn else turns.merged
            for turns in (timeline.reference, timeline.hypothesis)
        )
        self.weights = self.matrices.compute_overlaps(self.reference, self.hypothesis, mapping_time)
        self.pair_indices = self.matrices.solve_mappings(self.weights)

    @cached_property
    def cumulative_annotated_time(self) -> IntArray:
        """`cumulative_scored_time` before collars and overlap are removed."""
        return compute_cumulative_scored_time(self.timeline.boundaries, self.unannotated)

    @cached_property
    def scored_overlaps(self) -> FloatArray:
        """(pair_count,) scored nanoseconds in which both speakers are active."""
        if self._rules.map_before_removal or self._rules.count_each_turn:
            reference, hypothesis = self.timeline.reference.merged, self.timeline.hypothesis.merged
            return self.matrices.compute_overlaps(reference, hypothesis, self.cumulative_scored_time)
        return self.weights

    def count_errors(self, pair_indices: IntArray) -> tuple[IntArray, IntArray, IntArray, IntArray]:
        """Count reference, missed, false-alarm and confused speakers in each elementary interval."""
        timeline, matrices = self.timeline, self.matrices
        speaker_mapping = np.full(len(timeline.hypothesis.labels), -1)
        speaker_mapping[matrices.hypothesis_speakers[pair_indices]] = matrices.reference_speakers[
            pair_indices
        ]
        mapped = self.hypothesis._replace(speakers=speaker_mapping[self.hypothesis.speakers])
        correct = count_correct_speakers(timeline, self.reference, mapped.select_rows(mapped.speakers >= 0))
        reference = timeline.count_active_turns(self.reference.starts, self.reference.ends)
        hypothesis = timeline.count_active_turns(self.hypothesis.starts, self.hypothesis.ends)
        detected = np.minimum(reference, hypothesis)
        return reference, reference - detected, hypothesis - detected, detected - correct

    def compute_error_seconds(self, pair_indices: IntArray) -> FloatArray:
        """Return (recording_count, 4) scored seconds of reference speech, miss, false alarm and confusion."""
        return self.timeline.sum_seconds(self.count_errors(pair_indices), self.cumulative_scored_time)

    def compute_jaccard_errors(self) -> tuple[IntArray, FloatArray]:
        """Return each recording's count of reference speakers with scored speech, and their errors' sum."""
        reference, matrices = self.timeline.reference, self.matrices
        reference_durations = reference.compute_speaker_durations(self.cumulative_scored_time)
        hypothesis_durations = self.timeline.hypothesis.compute_speaker_durations(self.cumulative_scored_time)
        unions = (
            reference_durations[matrices.reference_speakers]
            + hypothesis_durations[matrices.hypothesis_speakers]
            - self.scored_overlaps
        )
        similarities = self.scored_overlaps / np.maximum(unions, 1)
        pair_indices = (
            self.pair_indices if self._rules.jer_shares_mapping else matrices.solve_mappings(similarities)
        )
        has_speech = reference_durations > 0
        errors = has_speech.astype(np.float64)
        errors[matrices.reference_speakers[pair_indices]] -= similarities[pair_indices]
        recording_count = len(reference.speaker_counts)
        speaker_counts = np.bincount(reference.recording_indices[has_speech], minlength=recording_count)
        return speaker_counts, np.bincount(reference.recording_indices, errors, recording_count).astype(
            np.float64
        )

    def get_label_pairs(self, pair_indices: IntArray) -> list[tuple[tuple[str, str], ...]]:
        """Return each recording's (hypothesis label, reference label) pairs. `pair_indices` must ascend."""
        timeline, matrices = self.timeline, self.matrices
        hypothesis_speakers = matrices.hypothesis_speakers[pair_indices].tolist()
        reference_speakers = matrices.reference_speakers[pair_indices].tolist()
        hypothesis_labels = map(timeline.hypothesis.labels.__getitem__, hypothesis_speakers)
        reference_labels = map(timeline.reference.labels.__getitem__, reference_speakers)
        label_pairs = tuple(zip(hypothesis_labels, reference_labels, strict=True))
        offsets = np.searchsorted(pair_indices, matrices.pair_offsets).tolist()
        return [label_pairs[start:end] for start, end in pairwise(offsets)]
