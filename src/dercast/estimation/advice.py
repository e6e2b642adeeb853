"""Diagnosing audio quality issues, each with a recommendation."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.audio.mixing import LEVEL_FRAME_SAMPLES
from dercast.core.embeddings import l2_normalize, sum_by_group
from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_total_duration,
    contains_times,
    intersect_intervals,
)
from dercast.diarization import DiarizationPipeline
from dercast.diarization.agglomerative import LightDiarizer
from dercast.estimation.advice_rules import RULES, select_signal_measurements
from dercast.estimation.results import Advice
from dercast.features.muting import MAX_SILENT_LEVEL_DB, find_muted_intervals
from dercast.features.quality import measure_signal_quality
from dercast.features.speech_activity import compute_speech_duration

_MIN_MAIN_SPEAKER_FRACTION = 0.1  # Of the speech, clipped to between 5 s and 30 s.
_MIN_MUTED_SECONDS = 2.0


class _Measurement(NamedTuple):
    cause: str
    value: float
    channel: int | None = None

    @property
    def severity(self) -> float:
        return RULES[self.cause].compute_severity(self.value)


def compute_advice(
    analysis: AudioAnalysis, scored_intervals: Segments, expect: Collection[str]
) -> tuple[Advice, ...]:
    """Return the issues in `scored_intervals` whose cause is not in `expect`, most severe first."""
    return _build_advice(analysis.get_derived(_measure_causes, scored_intervals), expect)


def compute_muted_advice(
    audio: AudioBuffer, scored_intervals: Segments, expect: Collection[str]
) -> tuple[Advice, ...]:
    """Like `compute_advice`, for the one cause that requires no speech."""
    return _build_advice(_measure_muting(audio, scored_intervals), expect)


def _build_advice(measurements: list[_Measurement], expect: Collection[str]) -> tuple[Advice, ...]:
    """Return one item for each cause. It has a channel if no other channel has the same issue."""
    issues_by_cause: dict[str, list[_Measurement]] = {}
    for measurement in sorted(measurements, key=lambda measurement: -measurement.severity):
        if measurement.severity > 0 and measurement.cause not in expect:
            issues_by_cause.setdefault(measurement.cause, []).append(measurement)
    advice = []
    for cause, issues in issues_by_cause.items():
        rule, value = RULES[cause], issues[0].value
        channel = issues[0].channel if len({issue.channel for issue in issues}) == 1 else None
        advice.append(
            Advice(cause, rule.format_message(value, channel), rule.measurement, round(value, 3), channel)
        )
    return tuple(advice)


def _measure_causes(analysis: AudioAnalysis, scored_intervals: Segments) -> list[_Measurement]:
    """Return the measurements of every cause that can be measured."""
    measurements = _measure_muting(analysis.audio, scored_intervals) + _measure_signal(
        analysis, scored_intervals
    )
    speech_seconds, overlap_seconds = compute_speech_duration(analysis, scored_intervals)
    # The segmentation model detects an echo as a second speaker.
    if speech_seconds and not any(item.cause == "echo" and item.severity > 0 for item in measurements):
        measurements.append(_Measurement("overlap", overlap_seconds / speech_seconds))
    if (similarity := _compute_max_speaker_similarity(analysis, scored_intervals)) is not None:
        measurements.append(_Measurement("similar-voices", similarity))
    return measurements


def _measure_signal(analysis: AudioAnalysis, scored_intervals: Segments) -> list[_Measurement]:
    """Measure each side of a call with separate channels, and otherwise the mono mix."""
    audio, measurements = analysis.audio, []
    for index in range(audio.channel_count) if audio.has_separate_channels else [None]:
        if quality := measure_signal_quality(analysis, scored_intervals, index):
            channel = None if index is None else index + 1
            measurements += [
                _Measurement(*item, channel) for item in select_signal_measurements(quality).items()
            ]
            if index is not None and quality.returned_echo_gain:
                measurements.append(_Measurement("echo", quality.returned_echo_gain, 2 - index))
    return measurements


def _measure_muting(audio: AudioBuffer, scored_intervals: Segments) -> list[_Measurement]:
    levels = audio.compute_channel_levels()
    if len(levels) > 2:  # Unused surround channels are silent.
        levels = levels.max(axis=0, keepdims=True)
    # The silence before a video's sound starts was inserted by the decoder.
    recorded_intervals = intersect_intervals(
        scored_intervals, as_segments([audio.start_time, audio.duration])
    )
    measurements = []
    for index, intervals in enumerate(find_muted_intervals(levels, LEVEL_FRAME_SAMPLES / SAMPLE_RATE)):
        is_always_silent = (levels[index] < MAX_SILENT_LEVEL_DB).all()
        muted = recorded_intervals if is_always_silent else intersect_intervals(intervals, recorded_intervals)
        if (seconds := compute_total_duration(muted)) >= _MIN_MUTED_SECONDS:
            measurements.append(_Measurement("muted", seconds, index + 1 if len(levels) > 1 else None))
    return measurements


def _compute_max_speaker_similarity(analysis: AudioAnalysis, scored_intervals: Segments) -> float | None:
    """Return the maximum cosine between the main speakers that the `light` diarizer finds."""
    embeddings = analysis.get_local_embeddings().pooled
    labels = LightDiarizer(DiarizationPipeline()).cluster_local_speakers(analysis)
    is_scored = contains_times(scored_intervals, embeddings.segments.mean(axis=1))
    weights = embeddings.durations * embeddings.non_overlapped * is_scored
    seconds = np.bincount(labels, weights)
    is_main = seconds >= np.clip(_MIN_MAIN_SPEAKER_FRACTION * seconds.sum(), 5, 30)
    if is_main.sum() < 2:
        return None
    centroids = l2_normalize(
        sum_by_group(embeddings.vectors * weights[:, None], labels, len(seconds))[is_main]
    )
    return float((centroids @ centroids.T)[np.triu_indices(len(centroids), 1)].max())
