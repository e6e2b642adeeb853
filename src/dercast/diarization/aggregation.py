"""Aggregate clustered segmentation windows into turns."""

from collections.abc import Collection, Iterable

import numpy as np

from dercast.core.intervals import Segments, find_true_runs, merge_intervals
from dercast.core.turns import Turns
from dercast.core.types import IntArray
from dercast.diarization.clustering import UNBOUNDED, SpeakerBounds
from dercast.pretrained.segmentation import (
    FRAME_STEP_SAMPLES,
    FRAMES_PER_WINDOW,
    LOCAL_SPEAKER_COUNT,
    Segmentation,
    frames_to_seconds,
)

_OVERRIDING_VOTES = 1000
"""More than the number of windows that cover one frame."""


def aggregate_windows(
    segmentation: Segmentation,
    speaker_indices: IntArray,
    labels: IntArray,
    duration: float,
    bounds: SpeakerBounds = UNBOUNDED,
) -> Turns:
    """In each frame, activate the clusters with the most votes, as many as the windows' mean speaker count.

    Args:
        speaker_indices: (local speakers,), as in `LocalSpeakerEmbeddings`.
        labels: (local speakers,) cluster indices.
        duration: The recording's length in seconds.
    """
    min_speakers, max_speakers = bounds
    offsets = np.rint(segmentation.window_starts / FRAME_STEP_SAMPLES).astype(np.intp)
    frame_count = int(offsets[-1]) + FRAMES_PER_WINDOW
    count_sums, window_counts = np.zeros(frame_count), np.zeros(frame_count)
    for offset, active in zip(offsets, segmentation.active, strict=True):
        count_sums[offset : offset + FRAMES_PER_WINDOW] += active.sum(axis=1)
        window_counts[offset : offset + FRAMES_PER_WINDOW] += 1
    # Adjacent windows leave a few frames uncovered, which copy the nearest covered frame.
    covered = np.flatnonzero(window_counts)
    nearest = covered[np.searchsorted((covered[1:] + covered[:-1]) / 2, np.arange(frame_count))]
    speaker_counts = np.minimum(np.rint(count_sums[nearest] / window_counts[nearest]), max_speakers or 2)

    # With one cluster, the second speaker of an overlap is assigned to an empty cluster.
    clusters = range(max(int(labels.max(initial=0)) + 1, 2))

    def compute_segments(forced_clusters: Collection[int]) -> list[Segments]:
        def get_votes(cluster: int) -> IntArray:
            votes = _count_votes(segmentation, speaker_indices[labels == cluster], offsets)
            votes = votes[nearest] * (speaker_counts > 0)
            if cluster in forced_clusters:
                return np.where((votes == votes.max()) & (votes > 0), _OVERRIDING_VOTES, votes)
            return votes

        first, second = _select_top_two(map(get_votes, clusters), frame_count)
        return [
            frames_to_seconds(
                find_true_runs(
                    (first == cluster) & (speaker_counts > 0) | (second == cluster) & (speaker_counts > 1)
                )
            )
            for cluster in clusters
        ]

    segments = compute_segments(())
    # Overlapping windows can outvote a small cluster everywhere. If it is required, it gets its best frames.
    empty_clusters = [cluster for cluster in clusters if not len(segments[cluster])]
    missing_count = min_speakers - (len(clusters) - len(empty_clusters))
    return build_turns(
        compute_segments(empty_clusters[:missing_count]) if missing_count > 0 else segments, duration
    )


def _select_top_two(votes_by_cluster: Iterable[IntArray], frame_count: int) -> IntArray:
    """Return the (2, frames) leading clusters. The model detects at most two simultaneous speakers."""
    top, top_votes = np.zeros((2, frame_count), np.intp), np.full((2, frame_count), -1, np.int16)
    for cluster, votes in enumerate(votes_by_cluster):
        is_first, is_second = votes > top_votes[0], votes > top_votes[1]
        top[1] = np.where(is_first, top[0], np.where(is_second, cluster, top[1]))
        top_votes[1] = np.where(is_first, top_votes[0], np.maximum(votes, top_votes[1]))
        top[0, is_first], top_votes[0, is_first] = cluster, votes[is_first]
    return top


def _count_votes(segmentation: Segmentation, speaker_indices: IntArray, offsets: IntArray) -> IntArray:
    """Count, for each frame, the windows in which any of these local speakers is active."""
    is_member = np.zeros((len(offsets), LOCAL_SPEAKER_COUNT), bool)
    is_member.flat[speaker_indices] = True
    votes = np.zeros(offsets[-1] + FRAMES_PER_WINDOW, np.int16)
    for window in np.flatnonzero(is_member.any(axis=1)):
        active = segmentation.active[window][:, is_member[window]].any(axis=1)
        votes[offsets[window] : offsets[window] + FRAMES_PER_WINDOW] += active
    return votes


def build_turns(speaker_segments: list[Segments], duration: float) -> Turns:
    """Round times to the millisecond, as RTTM does, and number the speakers in order of first speech."""
    merged = (merge_intervals(segments.clip(0, duration).round(3)) for segments in speaker_segments)
    ordered = sorted((segments for segments in merged if len(segments)), key=lambda segments: segments[0, 0])
    return Turns.from_speaker_segments(
        {f"SPEAKER_{index:02d}": segments for index, segments in enumerate(ordered)}
    )
