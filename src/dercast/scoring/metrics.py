"""DER, JER and the optional metrics of each recording."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b

import numpy as np

from dercast.core.intervals import Segments
from dercast.core.turns import Turns
from dercast.scoring.alignment import Alignment
from dercast.scoring.protocol import Protocol
from dercast.scoring.results import RecordingScore
from dercast.scoring.timeline import MAX_BATCH_RECORDINGS, BatchTimeline, ScoringInput

# Enough turns to make NumPy's overhead per call negligible, and few enough to stay in the CPU cache.
_BATCH_TURN_COUNT = 8_000


def score_recording(
    reference: Turns,
    hypothesis: Turns,
    *,
    uem: Segments | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
    convention: str | None = None,
) -> RecordingScore:
    """Score one recording. `uem` is (count, 2) seconds; the other options are `Protocol`'s."""
    protocol = Protocol(collar, skip_overlap, convention or "default", uem is not None)
    return score_recordings([ScoringInput("recording", reference, hypothesis, uem)], protocol)[0]


def score_recordings(
    inputs: Sequence[ScoringInput],
    protocol: Protocol,
    metric_groups: Sequence[str] = (),
    keep_inputs: bool = False,
) -> list[RecordingScore]:
    """`metric_groups` are keys of `counts.COUNTS_TYPE_BY_GROUP`. `keep_inputs` sets each score's `source`."""
    return [
        score
        for batch in _split_batches(inputs)
        for score in _score_batch(batch, protocol, metric_groups, keep_inputs)
    ]


def _split_batches(inputs: Sequence[ScoringInput]) -> Iterator[Sequence[ScoringInput]]:
    start = turn_count = 0
    for end, recording in enumerate(inputs, 1):
        turn_count += len(recording.reference) + len(recording.hypothesis)
        if turn_count >= _BATCH_TURN_COUNT or end - start == MAX_BATCH_RECORDINGS or end == len(inputs):
            yield inputs[start:end]
            start, turn_count = end, 0


def _score_batch(
    inputs: Sequence[ScoringInput], protocol: Protocol, metric_groups: Sequence[str], keep_inputs: bool
) -> Iterator[RecordingScore]:
    alignment = Alignment(inputs, protocol)
    error_seconds = alignment.compute_error_seconds(alignment.pair_indices).tolist()
    speaker_counts, jaccard_errors = (column.tolist() for column in alignment.compute_jaccard_errors())
    label_pairs = alignment.get_label_pairs(alignment.pair_indices)
    reference_fingerprints = _compute_reference_fingerprints(alignment.timeline, inputs)
    if metric_groups:
        from dercast.scoring.counting import compute_metric_counts  # Plain scoring starts faster without it.

        counts = compute_metric_counts(alignment, metric_groups)
    for index, recording in enumerate(inputs):
        total, miss, false_alarm, confusion = error_seconds[index]
        yield RecordingScore(
            total,
            miss,
            false_alarm,
            confusion,
            speaker_counts[index],
            jaccard_errors[index],
            counts=counts[index] if metric_groups else {},
            id=recording.id,
            pairs=label_pairs[index],
            protocol=protocol,
            notes=recording.notes,
            source=recording if keep_inputs else None,
            reference_fingerprint=reference_fingerprints[index],
            uem_fingerprint=None
            if recording.uem is None
            else _compute_digest(_encode_segments(recording.uem)),
        )


def _compute_reference_fingerprints(timeline: BatchTimeline, inputs: Sequence[ScoringInput]) -> list[str]:
    """Digest each reference's turns and NOSCORE segments, independently of the order of its lines."""
    reference = timeline.reference
    starts, ends, speakers = reference.original.sort_by_speaker()
    recording_indices = reference.recording_indices[speakers]
    origins = timeline.origins[recording_indices]
    local_speakers = speakers - reference.speaker_offsets[recording_indices]
    columns = [timeline.boundaries[starts] - origins, timeline.boundaries[ends] - origins, local_speakers]
    rows = np.column_stack(columns).astype("<i8", copy=False)
    offsets = np.searchsorted(recording_indices, np.arange(len(inputs) + 1)).tolist()
    return [
        _compute_digest(rows[start:end].tobytes() + _encode_segments(recording.reference.noscore_segments))
        for recording, start, end in zip(inputs, offsets, offsets[1:], strict=False)
    ]


def _encode_segments(segments: Segments) -> bytes:
    return segments.astype("<f8", copy=False).tobytes()


def _compute_digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()
