"""The speech that the segmentation model detects, independent of any hypothesis."""

from typing import NamedTuple

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.core.intervals import (
    Segments,
    as_segments,
    contains_times,
    find_true_runs,
    intersect_intervals,
    merge_intervals,
)
from dercast.pretrained.segmentation import FRAME_SECONDS

_MAX_PAUSE_SECONDS = 2.0


class SpeechDuration(NamedTuple):
    """Durations in seconds. Their sum is the speaker time."""

    speech: float
    overlap: float


def compute_speech_duration(analysis: AudioAnalysis, scored_intervals: Segments) -> SpeechDuration:
    segmentation = analysis.get_segmentation()
    speaker_counts = segmentation.active.sum(axis=2)[
        contains_times(scored_intervals, segmentation.frame_times)
    ]
    frame_counts = (int(np.count_nonzero(speaker_counts >= count)) for count in (1, 2))
    return SpeechDuration(*(count * FRAME_SECONDS for count in frame_counts))


def find_speech_regions(analysis: AudioAnalysis) -> Segments:
    """Return the speech that both detectors find, with pauses of up to 2 s bridged.

    The segmentation model alone classifies some music as speech.
    """
    segmentation = analysis.get_segmentation()
    runs = find_true_runs(segmentation.active.any(axis=2).ravel())
    segments = merge_intervals(as_segments(segmentation.frame_times.ravel()[runs - [0, 1]]))
    return merge_intervals(intersect_intervals(segments, analysis.silero_speech_segments), _MAX_PAUSE_SECONDS)
