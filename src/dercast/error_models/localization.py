"""Error localization: the regions that are probably incorrect, and each input turn's risk.

`probabilities` is one head's (row_count, OUTPUT_COUNT) prediction for the rows of `index`.
"""

from itertools import chain, groupby, pairwise

import numpy as np

from dercast.core.intervals import Segments, contains_times, find_true_runs
from dercast.core.mlp import compute_sigmoid
from dercast.core.types import FloatArray, IntArray
from dercast.error_models.base import COMPONENTS, Region
from dercast.error_models.mlp import ANY_ERROR, CORRECT, UNSCORED, compute_expected_errors
from dercast.features.frame_index import FRAME_SECONDS, FrameIndex, compute_logit, compute_moving_average
from dercast.features.inputs import EstimationInput

TURN_FEATURE_COUNT = 7
MIN_REGION_SECONDS = 0.5
"""A shorter region is too short to listen to."""


def compute_frame_risks(index: FrameIndex, probabilities: FloatArray) -> FloatArray:
    """Return each frame's probability of any error, smoothed over 3 frames to avoid fragmented regions."""
    risks = index.sum_by_frame(probabilities[:, ANY_ERROR]) / np.maximum(index.row_counts, 1)
    smoothed = compute_moving_average(risks, 3 * FRAME_SECONDS - 1e-6)
    return np.asarray((risks + smoothed) / 2 * (index.row_counts > 0))


def compute_frame_errors(index: FrameIndex, probabilities: FloatArray) -> FloatArray:
    """Return (frame_count, 2) expected errors and reference speakers, whose sums have the DER as ratio."""
    miss, false_alarm, confusion = compute_expected_errors(probabilities).T
    columns = miss + false_alarm + confusion, probabilities[:, CORRECT] + miss + confusion
    return np.column_stack([index.sum_by_frame(column) for column in columns]).astype(np.float16)


def find_error_regions(
    index: FrameIndex, probabilities: FloatArray, risk_threshold: float, scored_intervals: Segments
) -> tuple[Region, ...]:
    """Return the runs of frames above `risk_threshold`, divided where the largest error component changes."""
    risks = compute_frame_risks(index, probabilities)
    errors = np.array([index.sum_by_frame(column) for column in compute_expected_errors(probabilities).T])
    min_frames, end = round(MIN_REGION_SECONDS / FRAME_SECONDS), float(scored_intervals[-1, 1])
    regions = []
    for run_start, run_stop in find_true_runs(risks > risk_threshold).tolist():
        boundaries = [run_start]
        changes = run_start + 1 + np.flatnonzero(np.diff(errors[:, run_start:run_stop].argmax(axis=0)))
        for change in changes.tolist():
            if min(change - boundaries[-1], run_stop - change) >= min_frames:
                boundaries.append(change)
        for component, parts in groupby(
            pairwise([*boundaries, run_stop]), lambda part: errors[:, slice(*part)].sum(axis=1).argmax()
        ):
            (start, *_, stop) = chain(*parts)
            times = round(start * FRAME_SECONDS, 3), round(min(stop * FRAME_SECONDS, end), 3)
            if round(times[1] - times[0], 3) >= MIN_REGION_SECONDS:
                regions.append(
                    Region(*times, COMPONENTS[component], round(float(risks[start:stop].mean()), 4))
                )
    return tuple(regions)


def find_turn_rows(inputs: EstimationInput, index: FrameIndex) -> IntArray:
    """Return the (turn_count, 2) start and stop of each input turn's rows; equal if it has none."""
    segments, frame_count = inputs.turns.segments, len(index.times)
    speaker_lookup = {speaker: position for position, speaker in enumerate(inputs.speech_by_speaker)}
    speakers = np.array([speaker_lookup.get(speaker, -1) for speaker in inputs.turns.speakers], np.intp)
    row_speakers = index.speaker_indices[index.speaker_rows]
    row_keys = row_speakers * frame_count + index.frame_indices[index.speaker_rows]
    starts, stops = np.searchsorted(
        row_keys, speakers * frame_count + np.searchsorted(index.times, segments.T)
    )

    # A scored turn that falls between two frame centers uses its speaker's nearest row, if there is one.
    speaker_starts, speaker_stops = np.searchsorted(row_speakers, [speakers, speakers + 1])
    is_scored = contains_times(inputs.scored_intervals, segments[:, 0])
    uses_nearest = (starts == stops) & (speaker_starts < speaker_stops) & is_scored
    turn_keys = speakers * frame_count + segments[:, 0] / FRAME_SECONDS
    nearest = np.searchsorted((row_keys[1:] + row_keys[:-1]) / 2, turn_keys).clip(
        speaker_starts, speaker_stops - 1
    )
    starts, stops = np.where(uses_nearest, nearest, starts), np.where(uses_nearest, nearest + 1, stops)
    return np.where((speakers >= 0)[:, None], np.column_stack([starts, stops]), 0)


def extract_turn_features(turn_rows: IntArray, probabilities: FloatArray) -> FloatArray:
    """Return (turn_count, TURN_FEATURE_COUNT) features; NaN for a turn with no rows."""
    starts, stops = turn_rows.T
    sums = np.cumsum(probabilities[:, :UNSCORED], axis=0, dtype=np.float64)
    sums = np.vstack([np.zeros(3), sums])
    correct, false_alarm, confusion = (sums[stops] - sums[starts]).T + 1e-9
    confusion_logit = compute_logit(confusion / (correct + confusion))
    false_alarm_logit = compute_logit(false_alarm / (correct + false_alarm))
    log_length = np.log1p((stops - starts).clip(0, 100))
    # A partial false alarm does not make the speaker incorrect, but a turn with no speech at all does.
    no_speech_logit = np.maximum(false_alarm_logit - 1, 0)
    columns = [
        np.ones(len(starts)),
        confusion_logit,
        false_alarm_logit,
        log_length,
        confusion_logit * log_length,
    ]
    features = np.column_stack([*columns, no_speech_logit, no_speech_logit * log_length])
    features[starts == stops] = np.nan
    return features


def predict_turn_risks(turn_features: FloatArray, weights: FloatArray) -> FloatArray:
    """Apply a logistic regression. The risk is NaN where the features are."""
    return compute_sigmoid(turn_features @ weights)
