"""Features of the temporal context: where detected speech and the hypothesis's turns start and end.

They let the model tell a hypothesis's convention, such as bridged pauses, from an error.
"""

import numpy as np

from dercast.core.intervals import merge_intervals
from dercast.core.types import BoolArray, FloatArray
from dercast.features.acoustic import AcousticFrameFeatures
from dercast.features.frame_index import FrameIndex, compute_moving_average, compute_weighted_mean

_MAX_DISTANCE_FRAMES = 30


def extract_context_features(acoustic: AcousticFrameFeatures) -> dict[str, FloatArray]:
    """Return (frame_count,) values by feature name, independent of the hypothesis."""
    frames = np.arange(len(acoustic.window_indices))
    columns = {
        f"{name}_at_{offset:+}": acoustic.columns[name][(frames + offset).clip(0, frames[-1])]
        for name, offsets in (
            ("speech_logit", (-4, -1, 1, 4)),
            ("overlap_logit", (-3, 3)),
            ("level", (-1, 1)),
        )
        for offset in offsets
    }
    since, until = _measure_distances(np.diff(acoustic.columns["speech"] > 0.5, prepend=False))
    columns |= {"since_activity_change": since, "until_activity_change": until}
    slots = np.where(acoustic.local_activity.max(axis=1) > 0.5, acoustic.local_activity.argmax(axis=1), -1)
    active = np.flatnonzero(slots >= 0)
    is_change = np.zeros(len(frames), bool)
    is_change[active[1:]] = (np.diff(slots[active]) != 0) & (np.diff(acoustic.window_indices[active]) == 0)
    return columns | {"local_change_distance": np.minimum(*_measure_distances(is_change))}


def extract_boundary_features(
    index: FrameIndex, acoustic: AcousticFrameFeatures
) -> tuple[dict[str, FloatArray], dict[str, float]]:
    """Return (frame_count,) values and recording-level values, by feature name."""
    counts, columns = index.active_speaker_counts, acoustic.columns
    label_sums = index.sum_by_frame(index.speaker_indices[index.speaker_rows] ** 2 + 1.0)
    active = np.flatnonzero(counts)
    is_change = np.zeros(len(counts), bool)
    is_change[active[1:]] = np.diff(label_sums[active]) != 0
    since, until = _measure_distances(is_change)
    frame_columns = {
        "since_label_change": since,
        "until_label_change": until,
        "hypothesis_overlap_1s": compute_moving_average(counts > 1, 1),
    }

    durations, speech = np.diff(index.turn_segments)[:, 0], merge_intervals(index.turn_segments)
    gaps, is_speech = speech[1:, 0] - speech[:-1, 1], columns["speech"] > 0.5
    start_frames, end_frames = np.searchsorted(index.times[:-1], speech.T)
    is_overlap = columns["overlap"] > 0.5
    features = {
        "short_turns": _compute_fraction(durations < 0.15),
        "subsecond_turns": _compute_fraction(durations < 0.8),
        "short_gaps": _compute_fraction(gaps < 0.12),
        "medium_gaps": _compute_fraction((gaps >= 0.12) & (gaps < 0.3)),
        "long_gaps": _compute_fraction(gaps >= 0.8),
        "start_speech": compute_weighted_mean(columns["speech"][start_frames], np.ones(len(speech)), 0.5),
        "end_speech": compute_weighted_mean(columns["speech"][end_frames], np.ones(len(speech)), 0.5),
        "overlap_precision": compute_weighted_mean(columns["overlap"], (counts > 1).astype(float), 0.5),
        "overlap_recall": _compute_fraction(counts[is_overlap & (index.row_counts > 0)] > 1),
        "pause_bridged": _compute_fraction(counts[~is_speech & (columns["speech_1s"] > 0.4)] > 0),
    }
    return frame_columns, features


def _compute_fraction(condition: BoolArray) -> float:
    """Return the square root of the fraction that is true, which is more sensitive near 0."""
    return float(np.sqrt(condition.sum() / (len(condition) + 1)))


def _measure_distances(is_event: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return each frame's log distance in frames to the previous and to the next event."""
    frames = np.arange(len(is_event))
    events = np.r_[-_MAX_DISTANCE_FRAMES, np.flatnonzero(is_event), len(frames) + _MAX_DISTANCE_FRAMES]
    following = np.searchsorted(events, frames, side="right")
    distances = np.array([frames - events[following - 1], events[following] - frames])
    since, until = np.log1p(distances.clip(0, _MAX_DISTANCE_FRAMES))
    return since, until
