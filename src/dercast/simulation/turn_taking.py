"""Turn-taking: excerpts of real references, adapted to a target duration and speaker count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_total_duration,
    merge_intervals,
    subtract_intervals,
)
from dercast.core.turns import Turns
from dercast.core.types import IntArray

MIN_TURN_SECONDS = 0.2
_MIN_GAP_SECONDS = 0.1
_CANDIDATE_COUNT = 24


@dataclass(frozen=True, eq=False)
class TurnTemplate:
    """The turn-taking of one real recording."""

    name: str
    segments: Segments
    speaker_indices: IntArray
    duration: float

    @classmethod
    def from_turns(cls, name: str, turns: Turns) -> Self:
        speech = [_clean_segments(segments) for segments in turns.get_speaker_segments().values()]
        speaker_indices = np.repeat(np.arange(len(speech)), [len(segments) for segments in speech])
        return cls(name, np.concatenate([as_segments([]), *speech]), speaker_indices, turns.end)

    def extract_excerpt(self, start: float, duration: float) -> TurnTemplate:
        segments = np.clip(self.segments - start, 0, duration)
        mask = segments[:, 1] - segments[:, 0] >= MIN_TURN_SECONDS
        speaker_indices = np.unique(self.speaker_indices[mask], return_inverse=True)[1]
        return TurnTemplate(f"{self.name}@{start:.0f}", segments[mask], speaker_indices, duration)


@dataclass(frozen=True)
class TurnTakingConfig:
    """The target statistics of a conversation. Times are in seconds."""

    duration: float
    speaker_count: int
    overlap_fraction: float | None = None
    """The fraction of speaker time that overlaps other speech; None accepts any."""
    backchannels_per_minute: float = 0.0
    silences: Sequence[tuple[float, float]] = ()
    """(start, end) segments from which all speech is removed."""


def sample_turns(
    template_sets: Sequence[Sequence[TurnTemplate]], config: TurnTakingConfig, rng: Generator
) -> tuple[list[Segments], list[str]]:
    """Return each speaker's segments, and the names of the template excerpts that they came from.

    Each of `template_sets` is sampled equally often.
    """
    segment_parts, speaker_parts, names = [], [], []
    offset = 0.0
    while config.duration - offset >= min(config.duration, 2.0):
        excerpt = _select_excerpt(template_sets, config, config.duration - offset, rng)
        segment_parts.append(excerpt.segments + offset)
        # Speakers beyond `speaker_count` are mapped onto the others.
        permutation = rng.permutation(config.speaker_count)
        speaker_parts.append(permutation[excerpt.speaker_indices % config.speaker_count])
        names.append(excerpt.name)
        offset += excerpt.duration
    segments, speaker_indices = np.concatenate(segment_parts), np.concatenate(speaker_parts)
    speech = [_clean_segments(segments[speaker_indices == index]) for index in range(config.speaker_count)]
    if config.speaker_count > 1:
        speech = _add_backchannels(speech, config.backchannels_per_minute, rng)
    if config.silences:
        silences = merge_intervals(as_segments(config.silences))
        speech = [_clean_segments(subtract_intervals(segments, silences)) for segments in speech]
    return _fill_silent_speakers(speech, rng), names


def _clean_segments(segments: Segments) -> Segments:
    segments = merge_intervals(segments, _MIN_GAP_SECONDS)
    return segments[segments[:, 1] - segments[:, 0] >= MIN_TURN_SECONDS]


def _select_excerpt(
    template_sets: Sequence[Sequence[TurnTemplate]], config: TurnTakingConfig, duration: float, rng: Generator
) -> TurnTemplate:
    """Return the random excerpt of at most `duration` seconds that is closest to `config`."""

    def sample_excerpt() -> TurnTemplate:
        templates = template_sets[int(rng.integers(len(template_sets)))]
        template = templates[int(rng.integers(len(templates)))]
        excerpt_duration = min(duration, template.duration)
        return template.extract_excerpt(
            rng.uniform(0, template.duration - excerpt_duration), excerpt_duration
        )

    def compute_distance(excerpt: TurnTemplate) -> float:
        if not len(excerpt.segments):
            return np.inf
        speech_seconds = compute_total_duration(merge_intervals(excerpt.segments))
        overlap = 1 - speech_seconds / compute_total_duration(excerpt.segments)
        return float(
            abs(excerpt.speaker_indices.max() + 1 - config.speaker_count)
            + (0 if config.overlap_fraction is None else 15 * abs(overlap - config.overlap_fraction))
            + 2 * (1 - excerpt.duration / duration)
            + 5 * max(0, 0.5 - speech_seconds / excerpt.duration)
        )

    return min((sample_excerpt() for _ in range(_CANDIDATE_COUNT)), key=compute_distance)


def _add_backchannels(speech: list[Segments], per_minute: float, rng: Generator) -> list[Segments]:
    merged = merge_intervals(np.concatenate(speech))
    if not len(merged):
        return speech
    count = rng.poisson(per_minute * compute_total_duration(merged) / 60)
    durations = merged[:, 1] - merged[:, 0]
    starts = rng.uniform(*merged[rng.choice(len(merged), count, p=durations / durations.sum())].T)
    added = np.column_stack([starts, np.minimum(starts + rng.lognormal(-0.3, 0.7, count), merged[-1, 1])])
    speaker_indices = rng.integers(len(speech), size=count)
    return [
        _clean_segments(np.concatenate([segments, added[speaker_indices == index]]))
        for index, segments in enumerate(speech)
    ]


def _fill_silent_speakers(speech: list[Segments], rng: Generator) -> list[Segments]:
    """Reassign some of the dominant speaker's segments to each speaker who has none."""
    speech = list(speech)
    for silent in [index for index, segments in enumerate(speech) if not len(segments)]:
        dominant = int(np.argmax([compute_total_duration(segments) for segments in speech]))
        segments = speech[dominant]
        if len(segments) > 1:
            count = max(1, int(len(segments) * rng.uniform(0.2, 0.5)))
            indices = np.arange(count) + rng.integers(len(segments) - count + 1)
            speech[silent], speech[dominant] = segments[indices], np.delete(segments, indices, axis=0)
        elif compute_total_duration(segments) > 3 * MIN_TURN_SECONDS:
            start, end = segments[0]
            boundary = start + (end - start) * rng.uniform(0.35, 0.65)
            speech[dominant], speech[silent] = as_segments([start, boundary]), as_segments([boundary, end])
    return speech
