"""Statistics of a hypothesis's turns, without audio: durations, pauses, overlap, changes and speakers.

A `*_rate` is a count per minute of speech. `speech` is each speaker's merged segments, `turns` is all of them
sorted by start, and `support` is their union.
"""

from typing import SupportsFloat

import numpy as np

from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_cumulative_duration,
    compute_total_duration,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)
from dercast.core.turns import Turns
from dercast.core.types import FloatArray, IntArray

# Times are often rounded to 10 ms, so adjacent turns can be this many seconds apart.
_ROUNDING_TOLERANCE = 0.0105
_MAX_ABRUPT_GAP_SECONDS = 0.04
_WINDOW_SECONDS = 10.0
_SAMPLED_TIME_COUNT = 2000


def extract_scored_speech(turns: Turns, uem: Segments | None = None) -> list[Segments]:
    """Return each speaker's merged speech, on a time axis with the unscored intervals removed."""
    speech = _merge_speaker_segments(turns)
    if uem is not None or len(turns.noscore_segments):
        extent = as_segments([0, turns.end]) if uem is None else merge_intervals(uem)
        scored = subtract_intervals(extent, merge_intervals(turns.noscore_segments))
        remapped = [compute_cumulative_duration(scored, intersect_intervals(item, scored)) for item in speech]
        speech = [merge_intervals(as_segments(segments), _ROUNDING_TOLERANCE) for segments in remapped]
    speech = [segments[_compute_durations(segments) > 0] for segments in speech]
    return sorted((segments for segments in speech if len(segments)), key=lambda segments: segments.tolist())


def is_on_frame_grid(turns: Turns, step_seconds: float) -> bool:
    """Return whether there are at least 10 boundaries, and their phases modulo `step_seconds` agree."""
    phases = np.unique(np.vstack([as_segments([]), *_merge_speaker_segments(turns)])) / step_seconds
    return len(phases) >= 10 and bool(abs(np.exp(2j * np.pi * phases).mean()) > 0.9)


def compute_turn_statistics(speech: list[Segments]) -> dict[str, float]:
    """Return finite, non-negative features of a non-empty result of `extract_scored_speech`."""
    turns = np.concatenate(speech)
    speakers = np.repeat(np.arange(len(speech)), [len(segments) for segments in speech])
    order = np.lexsort((speakers, turns[:, 1], turns[:, 0]))
    turns, speakers = turns[order], speakers[order]
    support, overlaps = merge_intervals(turns), _find_overlaps(turns)
    features = (
        _describe_durations(turns, support)
        | _describe_pauses(speech, support)
        | _describe_overlaps(turns, support, overlaps)
        | _describe_changes(turns, speakers, support)
        | _describe_speakers(speech, support, overlaps)
        | _describe_context(speech, turns, support)
    )
    return {name: max(value, 0.0) for name, value in features.items()}


def _merge_speaker_segments(turns: Turns) -> list[Segments]:
    return [merge_intervals(item, _ROUNDING_TOLERANCE) for item in turns.get_speaker_segments().values()]


def _compute_durations(segments: Segments) -> FloatArray:
    # Rounding makes threshold comparisons invariant to a constant time shift.
    return np.round(segments[:, 1] - segments[:, 0], 6)


def _compute_coverage(merged: Segments, queries: FloatArray) -> FloatArray:
    """Return the seconds of `merged` inside each of the (count, 2) `queries`."""
    return np.diff(compute_cumulative_duration(merged, queries))[:, 0]


def _compute_weighted_duration(segments: Segments) -> float:
    """Return the duration-weighted mean duration."""
    return float(np.average(np.diff(segments), weights=np.diff(segments)))


def _compute_rate(count: SupportsFloat, support: Segments) -> float:
    return 60 * float(count) / compute_total_duration(support)


def _find_gaps(merged: Segments) -> Segments:
    return merged.ravel()[1:-1].reshape(-1, 2)


def _find_overlaps(turns: Segments) -> Segments:
    running_max_end = np.maximum.accumulate(turns[:, 1])
    overlaps = merge_intervals(
        np.column_stack([turns[1:, 0], np.minimum(turns[1:, 1], running_max_end[:-1])])
    )
    return overlaps[_compute_durations(overlaps) > _ROUNDING_TOLERANCE]


def _describe_durations(turns: Segments, support: Segments) -> dict[str, float]:
    durations, rounded = turns[:, 1] - turns[:, 0], _compute_durations(turns)
    return {
        "mean_speech_segment_duration": _compute_weighted_duration(support),
        "speech_seconds": compute_total_duration(support),
        "turn_rate": _compute_rate(len(turns), support),
        "very_short_turn_rate": _compute_rate((rounded < 0.1).sum(), support),
        "short_turn_rate": _compute_rate(((rounded >= 0.1) & (rounded < 0.5)).sum(), support),
        "time_in_turns_under_1s": float(durations[rounded < 1].sum() / durations.sum()),
        "time_in_turns_under_3s": float(durations[rounded < 3].sum() / durations.sum()),
        "time_in_turns_over_10s": float(durations[rounded > 10].sum() / durations.sum()),
        "geometric_mean_turn_duration": float(np.exp(np.average(np.log(durations), weights=durations))),
    }


def _describe_pauses(speech: list[Segments], support: Segments) -> dict[str, float]:
    silences = _compute_durations(_find_gaps(support))
    speaker_gaps = np.concatenate([_find_gaps(segments) for segments in speech])
    gap_durations = _compute_durations(speaker_gaps)
    is_pause = (gap_durations >= 0.15) & (gap_durations < 1)
    is_silent = _compute_coverage(support, speaker_gaps) < _ROUNDING_TOLERANCE
    extent = support[-1, 1] - support[0, 0]
    return {
        "silence_fraction": float(silences.sum() / extent),
        "long_silence_fraction": float(silences[silences > 2].sum() / extent),
        "silence_rate": _compute_rate((silences > _MAX_ABRUPT_GAP_SECONDS).sum(), support),
        "dropout_rate": _compute_rate((gap_durations < 0.15).sum(), support),
        "speaker_pause_rate": _compute_rate(is_pause.sum(), support),
        "silent_pause_rate": _compute_rate((is_pause & is_silent).sum(), support),
    }


def _describe_overlaps(turns: Segments, support: Segments, overlaps: Segments) -> dict[str, float]:
    durations, speech_seconds = _compute_durations(overlaps), compute_total_duration(support)
    is_covered = _compute_coverage(overlaps, turns) >= _compute_durations(turns) - 1e-4
    return {
        "overlap_fraction": compute_total_duration(overlaps) / speech_seconds,
        "overlap_rate": _compute_rate(len(overlaps), support),
        "short_overlap_rate": _compute_rate((durations < 0.2).sum(), support),
        "long_overlap_fraction": float(durations[durations > 1.5].sum()) / speech_seconds,
        "covered_turn_rate": _compute_rate(is_covered.sum(), support),
    }


def _describe_changes(turns: Segments, speakers: IntArray, support: Segments) -> dict[str, float]:
    """An abrupt change has neither pause nor overlap, which suggests one person split between labels."""
    starts, durations = turns[:, 0], _compute_durations(turns)
    change_count = int(np.count_nonzero(np.diff(speakers)))
    ends = np.r_[-np.inf, np.sort(turns[:, 1]), np.inf]
    next_ends = np.searchsorted(ends, starts)
    end_distances = np.minimum(starts - ends[next_ends - 1], ends[next_ends] - starts).round(6)
    is_abrupt = (end_distances < _MAX_ABRUPT_GAP_SECONDS) & (durations > _MAX_ABRUPT_GAP_SECONDS)
    elapsed = (starts - starts[0]).round(6)
    seconds, abrupt_counts = np.bincount(speakers, durations), np.bincount(speakers, is_abrupt)
    # If two labels are one person, the duration of the smaller counts as confusion.
    at_risk = np.minimum(seconds, seconds.sum() - seconds) * (1 - np.exp(-20 * abrupt_counts / seconds))
    window_speakers = np.unique(np.column_stack([(elapsed // _WINDOW_SECONDS).astype(int), speakers]), axis=0)
    speakers_per_window = np.unique(window_speakers[:, 0], return_counts=True)[1]
    return {
        "change_rate": _compute_rate(change_count, support),
        "long_turn_change_rate": _compute_rate(np.count_nonzero(np.diff(speakers[durations > 1])), support),
        "change_fraction": change_count / len(turns),
        "abrupt_rate": _compute_rate(is_abrupt.sum(), support),
        "abrupt_fraction": float(is_abrupt.sum()) / (change_count + 1),
        "abrupt_window_rate": _compute_rate(len(np.unique(elapsed[is_abrupt] // 3)), support),
        "abrupt_at_risk_fraction": float(at_risk.sum() / seconds.sum()),
        "three_speaker_window_fraction": float((speakers_per_window > 2).mean()),
    }


def _describe_speakers(speech: list[Segments], support: Segments, overlaps: Segments) -> dict[str, float]:
    """A label that is mostly overlapped or fragmented suggests speakers that were not separated."""
    seconds = np.array([compute_total_duration(segments) for segments in speech])
    fractions = seconds / seconds.sum()
    overlapped = np.array([_compute_coverage(overlaps, segments).sum() for segments in speech]) / seconds
    mean_durations = np.array([_compute_weighted_duration(segments) for segments in speech])
    chance_overlap = (seconds.sum() ** 2 - seconds @ seconds) / compute_total_duration(support)
    active_extents = np.array([segments[-1, 1] - segments[0, 0] for segments in speech])
    non_overlapped_seconds = (seconds * (1 - overlapped)).round(6)
    return {
        "speaker_count": float(len(speech)),
        "effective_speaker_count": float(np.exp(-(fractions * np.log(fractions)).sum())),
        "nondominant_fraction": float(1 - fractions.max()),
        "min_speaker_fraction": float(fractions.min()),
        "seconds_per_speaker": float(fractions @ seconds),
        "max_overlapped_fraction": float(overlapped.max()),
        "min_overlapped_fraction": float(overlapped.min()),
        "dominant_overlapped_fraction": float(overlapped[fractions.round(9).argmax()]),
        "overlap_to_chance_ratio": float(seconds @ overlapped / (chance_overlap + 1)),
        "little_non_overlapped_fraction": float(fractions[non_overlapped_seconds < 10].sum()),
        "max_turn_duration": float(fractions @ [np.diff(segments).max() for segments in speech]),
        "min_non_overlapped_duration": float(non_overlapped_seconds.min()),
        "active_extent_fraction": float(fractions @ active_extents / (support[-1, 1] - support[0, 0])),
        "speech_in_active_extent": float(fractions @ (seconds / active_extents)),
        "min_mean_turn_duration": float(mean_durations.min()),
        "fragmented_fraction": float(fractions[mean_durations.round(6) < 2].sum()),
    }


def _describe_context(speech: list[Segments], turns: Segments, support: Segments) -> dict[str, float]:
    """Measure the very short turns and gaps, other speakers and silence around a random instant of speech."""
    gaps = np.concatenate([_find_gaps(segments) for segments in speech])
    very_short = np.concatenate(
        [turns[_compute_durations(turns) < 0.15], gaps[_compute_durations(gaps) < 0.1]]
    )
    phrases = np.concatenate([merge_intervals(segments.round(6), 0.3001) for segments in speech])
    speaker_seconds = compute_total_duration(turns)
    features = {"phrase_rate": _compute_rate((_compute_durations(phrases) > 0.3).sum(), support)}
    for radius in (1, 4):
        dilated = merge_intervals(very_short + np.array([-radius, radius]))
        features[f"very_short_within_{radius}s"] = (
            float(_compute_coverage(dilated, turns).sum()) / speaker_seconds
        )
    times = [
        _sample_times(
            segments, round(_SAMPLED_TIME_COUNT * compute_total_duration(segments) / speaker_seconds) + 1
        )
        for segments in speech
    ]
    speakers = np.repeat(np.arange(len(speech)), [len(speaker_times) for speaker_times in times])
    for width in (1, 3, 10, 30):
        windows = np.concatenate(times)[:, None] + np.array([-width, width]) / 2
        same_speaker, all_speakers = np.zeros((2, len(windows)))
        for speaker, segments in enumerate(speech):
            coverage = _compute_coverage(segments, windows)
            same_speaker += coverage * (speakers == speaker)
            all_speakers += coverage
        features[f"other_speakers_within_{width}s"] = float(1 - (same_speaker / all_speakers).mean())
        windows = windows.clip(support[0, 0], support[-1, 1])
        silence = np.diff(windows)[:, 0] - _compute_coverage(support, windows)
        features[f"silence_within_{width}s"] = float(silence.mean() / width)
    return features


def _sample_times(segments: Segments, count: int) -> FloatArray:
    """Return `count` times, evenly spaced over the concatenation of `segments`."""
    cumulative = np.cumsum(np.diff(segments))
    targets = (np.arange(count) + 0.5) * cumulative[-1] / count
    rows = np.searchsorted(cumulative.round(6), targets.round(6))
    return np.asarray(segments[rows, 1] - (cumulative[rows] - targets))
