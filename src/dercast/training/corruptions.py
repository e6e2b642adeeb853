"""Random corruptions of a hypothesis, for error types that the built-in diarizers rarely produce.

Each takes the speakers' segments, the recording's duration in seconds and a random generator. Its result may
be unsorted or out of range; `apply_corruptions` normalizes it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_cumulative_duration,
    compute_total_duration,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)

type Speech = list[Segments]
"""Each speaker's sorted, disjoint segments."""
type Corruption = Callable[[Speech, float, Generator], Speech]


def merge_speakers(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Assign one label to two or more speakers."""
    shuffled = [speech[index] for index in rng.permutation(len(speech))]
    count = 2 + rng.binomial(max(len(speech) - 2, 0), 0.2)
    return [merge_intervals(np.vstack(shuffled[:count])), *shuffled[count:]]


def merge_main_speakers(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Assign one label to the two speakers with the most speech."""
    by_duration = sorted(speech, key=compute_total_duration, reverse=True)
    return [merge_intervals(np.vstack(by_duration[:2])), *by_duration[2:]]


def copy_labels(source: Speech, speech: Speech, duration: float, rng: Generator) -> Speech:
    """Assign each segment its dominant label in `source`, as for a transcript's lines."""
    segments = np.vstack(speech)
    seconds = [np.diff(compute_cumulative_duration(rows, segments))[:, 0] for rows in source]
    labels = np.argmax(seconds, axis=0) if source else np.zeros(len(segments), np.intp)
    return [segments[labels == label] for label in np.unique(labels)]


def split_speaker(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Assign a second label to one speaker, either after a change point or on random turns."""
    index = rng.integers(len(speech))
    segments = speech[index]
    if rng.random() < 0.5:
        change_point = rng.uniform(segments[0, 0], segments[-1, 1])
        moved = intersect_intervals(segments, as_segments([change_point, duration]))
    else:
        moved = _sample_segments(segments, rng.uniform(0.1, 0.5), rng)
    return [*speech[:index], subtract_intervals(segments, moved), *speech[index + 1 :], moved]


def swap_speakers(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Exchange two speakers' labels within a random interval."""
    first, second, *others = (
        (speech[index] for index in rng.permutation(len(speech)))
        if speech[1:]
        else (*speech, as_segments([]))
    )
    interval = as_segments(np.sort(rng.uniform(0, duration, 2)))
    swapped = [
        np.vstack([subtract_intervals(outside, interval), intersect_intervals(inside, interval)])
        for outside, inside in ((first, second), (second, first))
    ]
    return [*swapped, *others]


def relabel_turns(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Assign random turns to other speakers."""
    fraction = rng.choice([0.04, 0.1, 0.2, 0.35, 0.7], p=[0.25, 0.3, 0.25, 0.15, 0.05])
    result = [*speech, as_segments([])] if len(speech) == 1 else list(speech)
    for speaker, segments in enumerate(speech):
        moved = _sample_segments(segments, fraction, rng)
        result[speaker] = subtract_intervals(merge_intervals(result[speaker]), moved)
        targets = (speaker + rng.integers(1, len(result), len(moved))) % len(result)
        result = [np.vstack([existing, moved[targets == index]]) for index, existing in enumerate(result)]
    return result


def delete_speech(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Delete one interval, one speaker, or random turns."""
    variant = rng.random()
    if variant < 0.15:
        interval = as_segments(np.sort(rng.uniform(-0.3, 1.3, 2)) * duration)
        return [subtract_intervals(segments, interval) for segments in speech]
    if variant < 0.3:
        index = rng.integers(len(speech))
        return speech[:index] + speech[index + 1 :]
    fraction = rng.uniform(0.15, 0.8) ** 2
    return [subtract_intervals(segments, _sample_segments(segments, fraction, rng)) for segments in speech]


def insert_false_alarms(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Add segments for an existing or a new speaker, in pauses or at random times."""
    target = rng.integers(len(speech) + 1)
    pauses = subtract_intervals(as_segments([0, duration]), merge_intervals(np.vstack(speech)))
    if rng.random() < 0.6:
        added = pauses[rng.random(len(pauses)) < rng.uniform(0.2, 1.2)]
    else:
        starts = rng.uniform(0, duration, 1 + rng.poisson(duration / 25))
        added = np.column_stack([starts, starts + rng.exponential(2, len(starts))])
    result = [*speech, as_segments([])]
    result[target] = np.vstack([result[target], added])
    return result


def duplicate_turns(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Repeat turns under a second label, as crosstalk between a call's channels does."""
    fraction = min(rng.uniform(0.1, 1.5), 1)
    copies = [_sample_segments(segments, fraction, rng) for segments in speech]
    if len(speech) == 1 or rng.random() < 0.5:
        return speech + copies
    return [np.vstack([segments, copies[index - 1]]) for index, segments in enumerate(speech)]


def jitter_boundaries(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Add Gaussian noise to every boundary, and pad or trim all turns by one amount."""
    deviation, padding = rng.choice([0.02, 0.05, 0.1, 0.25]), rng.normal(0.02, 0.08)
    return [segments + rng.normal(0, deviation, segments.shape) + [-padding, padding] for segments in speech]


def shift_times(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Shift all times by one offset. A large one wraps around, imitating another recording's hypothesis."""
    offset = rng.normal(0, 0.4) if rng.random() < 0.75 else rng.uniform(0.1, 0.9) * duration
    return [np.vstack([segments + offset, segments + offset - duration]) for segments in speech]


def drop_overlap(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Keep only the longest turn's speaker wherever turns overlap."""
    turns = [
        (start - end, start, end, index) for index, rows in enumerate(speech) for start, end in rows.tolist()
    ]
    boundaries = np.unique(np.vstack(speech))
    speaker_indices = np.full(len(boundaries) - 1, -1)
    for _, start, end, index in sorted(turns, reverse=True):
        speaker_indices[np.searchsorted(boundaries, start) : np.searchsorted(boundaries, end)] = index
    intervals = np.column_stack([boundaries[:-1], boundaries[1:]])
    return [intervals[speaker_indices == index] for index in range(len(speech))]


def simulate_transcript(speech: Speech, duration: float, rng: Generator) -> Speech:
    """Remove overlap and very short turns, and bridge pauses between one speaker's consecutive turns."""
    max_gap, min_duration = rng.choice([0.3, 0.5, 1.0, 2.0, 4.0]), rng.choice([0.0, 0.2, 0.5])
    turns = sorted(
        (start, end, index)
        for index, segments in enumerate(drop_overlap(speech, duration, rng))
        for start, end in merge_intervals(segments).tolist()
        if end - start > min_duration
    )
    result: list[list[tuple[float, float]]] = [[] for _ in speech]
    next_turns = [*turns[1:], (np.inf, np.inf, -1)]
    for (start, end, index), (next_start, _, next_index) in zip(turns, next_turns, strict=False):
        result[index].append(
            (start, next_start if next_index == index and next_start - end < max_gap else end)
        )
    return [as_segments(segments) for segments in result]


def _sample_segments(segments: Segments, fraction: float, rng: Generator) -> Segments:
    """Return about `fraction` of `segments`, usually after splitting long ones into phrases."""
    boundaries = np.cumsum(rng.uniform(1.5, 12, int(segments[-1, 1] / 1.5) + 1))
    if rng.random() < 0.6:
        segments = intersect_intervals(
            segments, np.column_stack([np.r_[0, boundaries[:-1] + 1e-6], boundaries])
        )
    return merge_intervals(segments[rng.random(len(segments)) < fraction], gap=1e-5)


CORRUPTION_WEIGHTS: dict[Corruption, float] = {
    merge_speakers: 3,
    split_speaker: 2.5,
    swap_speakers: 1,
    relabel_turns: 3,
    delete_speech: 2,
    insert_false_alarms: 1.5,
    jitter_boundaries: 2,
    shift_times: 0.6,
    drop_overlap: 1,
    simulate_transcript: 1.5,
}


def sample_corruptions(rng: Generator) -> list[Corruption]:
    """Return one to three distinct corruptions, drawn by `CORRUPTION_WEIGHTS`."""
    weights = np.array(list(CORRUPTION_WEIGHTS.values()))
    indices = rng.choice(len(weights), rng.choice([1, 1, 2, 3]), replace=False, p=weights / weights.sum())
    return [list(CORRUPTION_WEIGHTS)[index] for index in indices]


def apply_corruptions(
    speech: Speech, corruptions: Sequence[Corruption], duration: float, rng: Generator
) -> Speech:
    """Apply `corruptions` in order. The result lies in [0, `duration`] and has no empty speaker."""
    for corruption in corruptions:
        corrupted = corruption(speech, duration, rng) if speech else []
        speech = [merged for rows in corrupted if len(merged := merge_intervals(rows.clip(0, duration)))]
    return speech
