"""The frame model's input: a matrix with a row for each active speaker in each frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dercast.core.intervals import find_true_runs
from dercast.core.mlp import Mlp
from dercast.core.types import FloatArray, IntArray
from dercast.features.acoustic import AcousticFrameFeatures, smooth_column
from dercast.features.augmentation import Augmentation, extract_augmentations
from dercast.features.boundaries import extract_boundary_features
from dercast.features.clusters import BANDS, extract_cluster_features
from dercast.features.embedding_context import CLUSTERING_THRESHOLDS, compute_entropy
from dercast.features.frame_index import (
    FRAME_SECONDS,
    FrameIndex,
    compute_group_means,
    compute_moving_average,
    compute_weighted_mean,
)
from dercast.features.inputs import EstimationInput
from dercast.features.neighbors import extract_neighbor_features
from dercast.features.speaker import SIMILARITY_MIDPOINTS, LabelAssignment, extract_speaker_features
from dercast.features.turn_embeddings import extract_turn_embedding_features

RECORDING_PREFIX = "recording_"
"""Starts the name of each feature that is constant over the rows."""

type Columns = dict[str, FloatArray]

_DISAGREEMENTS = [f"disagreement_{threshold}" for threshold in CLUSTERING_THRESHOLDS]
_SUBSEGMENT_COSINES = ["subsegment_cosine_margin", "subsegment_cosine_assigned"]
_LABEL_FRACTIONS = ["local_label_fraction", "window_fraction"]
_TURN_MEANS = ["local_activity", "local_disagreement", *_SUBSEGMENT_COSINES, *_DISAGREEMENTS[1:3]]
_SPEAKER_MEANS = ["local_disagreement", *_LABEL_FRACTIONS, *_SUBSEGMENT_COSINES, *_DISAGREEMENTS]
_LINKAGE_TURN_MEANS = [
    "linkage_disagreement_medium",
    "label_purity_direct",
    "short_cosine_margin",
    "spectral_disagreement",
    "neighbor_purity",
]
_LINKAGE_MEANS = [
    *(f"linkage_disagreement_{band}" for band in (*BANDS, "nearest")),
    *("label_purity_direct", "label_similarity_direct", "relative_density_direct", "label_similarity_tree"),
    *("short_cosine_margin", "long_cosine_assigned"),
    *("spectral_disagreement", "neighbor_purity", "neighbor_purity_gain", "label_similarity_far"),
]


class FeatureColumns(NamedTuple):
    """The features under one augmentation, each stored at the level at which it varies."""

    by_row: Columns
    """For the rows that have a speaker; they are 0 in the others."""
    by_frame: Columns
    by_recording: dict[str, float]


@dataclass(frozen=True)
class FeatureMatrix:
    """Rows are assembled on request, since all those of a long recording would fill hundreds of MiB."""

    index: FrameIndex
    augmentations: list[FeatureColumns]

    @cached_property
    def names(self) -> list[str]:
        by_row, by_frame, by_recording = self.augmentations[0]
        return [*by_row, *by_frame, *(RECORDING_PREFIX + name for name in by_recording)]

    def get_rows(self, rows: IntArray) -> FloatArray:
        """Return (augmentation_count, len(rows), feature_count). `rows` must ascend."""
        values = np.zeros((len(self.augmentations), len(self.names), len(rows)), np.float32)
        speaker_rows, frames = rows[rows < len(self.index.turn_indices)], self.index.frame_indices[rows]
        for matrix, (by_row, by_frame, by_recording) in zip(values, self.augmentations, strict=True):
            matrix[: len(by_row), : len(speaker_rows)] = [column[speaker_rows] for column in by_row.values()]
            matrix[len(by_row) : -len(by_recording)] = [column[frames] for column in by_frame.values()]
            matrix[-len(by_recording) :] = np.array(list(by_recording.values()))[:, None]
        return values.swapaxes(1, 2)


def extract_frame_features(inputs: EstimationInput, linkage: Mlp | None = None) -> FeatureMatrix:
    """Without a model's learned `linkage`, the features that need it or the frame encoder are omitted."""
    index = FrameIndex.from_input(inputs)
    augmentations = inputs.analysis.get_derived(extract_augmentations, linkage)
    return FeatureMatrix(index, [_extract_columns(inputs, index, one) for one in augmentations])


def _extract_columns(
    inputs: EstimationInput, index: FrameIndex, augmentation: Augmentation
) -> FeatureColumns:
    acoustic, context, clusters, graph = augmentation
    assignment = LabelAssignment.from_index(index, acoustic, len(context.vectors))
    row_columns = _convert_to_float32(extract_speaker_features(index, assignment, context))
    row_columns |= _compute_context_means(index, row_columns, _TURN_MEANS, _SPEAKER_MEANS)
    row_columns |= _extract_turn_features(index, acoustic)
    frame_columns = acoustic.columns | _convert_to_float32(
        _extract_count_features(index, acoustic, row_columns)
    )
    frame_columns |= _extract_gap_features(index, acoustic)
    constants = context.recording_features | _extract_recording_features(index, frame_columns, row_columns)
    if clusters and graph:
        columns = _convert_to_float32(extract_cluster_features(clusters, assignment))
        columns |= extract_neighbor_features(graph, assignment, index.frame_indices[index.speaker_rows])
        columns |= extract_turn_embedding_features(index, acoustic, inputs.analysis.frame_embeddings)
        row_columns |= columns | _compute_context_means(index, columns, _LINKAGE_TURN_MEANS, _LINKAGE_MEANS)
        boundary_columns, boundary_constants = extract_boundary_features(index, acoustic)
        frame_columns |= boundary_columns
        constants |= clusters.recording_features | graph.recording_features | boundary_constants
        weights = np.ones(len(index.turn_indices))
        for name in (*_LINKAGE_MEANS, "speaker_larger_duplicate_probability"):
            mean = compute_weighted_mean(columns[name], weights)
            constants[name] = max(mean, 0) ** 0.5 if "disagreement" in name else mean
    return FeatureColumns(row_columns, frame_columns, constants)


def _convert_to_float32(columns: Columns) -> Columns:
    return {name: np.ascontiguousarray(column, np.float32) for name, column in columns.items()}


def _compute_context_means(
    index: FrameIndex, columns: Columns, turn_names: list[str], speaker_names: list[str]
) -> Columns:
    """Return the means over each row's turn and speaker, since errors are correlated within both."""
    speakers = index.speaker_indices[index.speaker_rows]
    turn_means = {
        f"turn_{name}": compute_group_means(columns[name], index.turn_indices).astype(np.float32)
        for name in turn_names
    }
    return turn_means | {
        f"speaker_{name}": compute_group_means(columns[name], speakers).astype(np.float32)
        for name in speaker_names
    }


def _extract_turn_features(index: FrameIndex, acoustic: AcousticFrameFeatures) -> Columns:
    frames, speakers = index.frame_indices[index.speaker_rows], index.speaker_indices[index.speaker_rows]
    starts, ends = index.turn_segments[index.turn_indices].T
    is_overlapped = (index.active_speaker_counts[frames] > 1).astype(float)
    return {
        "since_turn_start": _compress_duration(index.times[frames] - starts, 5),
        "until_turn_end": _compress_duration(ends - index.times[frames], 5),
        "turn_length": _compress_duration(ends - starts, 15),
        "turn_silero": compute_group_means(acoustic.columns["silero"][frames], index.turn_indices),
        "turn_overlapped": compute_group_means(is_overlapped, index.turn_indices),
        "speaker_fraction": np.sqrt(np.bincount(speakers)[speakers] / max(len(speakers), 1)),
        "speaker_overlapped": compute_group_means(is_overlapped, speakers),
    }


def _compress_duration(seconds: FloatArray, max_seconds: float) -> FloatArray:
    return np.asarray(np.log1p(seconds.clip(0, max_seconds) / FRAME_SECONDS))


def _extract_count_features(index: FrameIndex, acoustic: AcousticFrameFeatures, rows: Columns) -> Columns:
    """Compare the hypothesis's active speaker count in each frame with the detected count."""
    counts, silero = index.active_speaker_counts, acoustic.columns["silero"]
    excess = counts[:, None] - np.arange(3)
    expected_errors = {
        "miss": (acoustic.count_probabilities * np.maximum(-excess, 0)).sum(axis=1),
        "false_alarm": (acoustic.count_probabilities * np.maximum(excess, 0)).sum(axis=1),
        "confusion": index.sum_by_frame(rows["local_disagreement"]),
    }
    columns = {"no_speaker": (counts == 0).astype(float), "extra_speakers": (counts - 1.0).clip(0, 3)}
    for name, values in expected_errors.items():
        values = np.minimum(values, 3) * (index.row_counts > 0)
        columns |= {name: values} | smooth_column(name, values)
    disagreement = np.minimum(index.sum_by_frame(rows[_DISAGREEMENTS[2]]), 2)
    start_frames = np.searchsorted(index.times[:-1], index.turn_segments[:, 0])
    return columns | {
        "silero_miss": silero * (counts == 0),
        "silero_false_alarm": (1 - silero) * (counts > 0),
        "disagreement_6s": compute_moving_average(disagreement, 6),
        "hypothesis_speech_1s": compute_moving_average(counts > 0, 1),
        "hypothesis_overlap_6s": compute_moving_average(counts > 1, 6),
        "turns_6s": np.sqrt(compute_moving_average(np.bincount(start_frames, minlength=len(counts)), 6)),
    }


def _extract_gap_features(index: FrameIndex, acoustic: AcousticFrameFeatures) -> Columns:
    """Describe the gap around each frame that has no hypothesis speaker. Other frames get 0."""
    is_gap = index.active_speaker_counts == 0
    gaps, frames = find_true_runs(is_gap), np.flatnonzero(is_gap)
    starts, stops = np.repeat(gaps, gaps[:, 1] - gaps[:, 0], axis=0).T
    columns = {}
    for name, values in {
        "gap_length": _compress_duration((stops - starts) * FRAME_SECONDS, 8),
        "since_gap_start": _compress_duration((frames - starts + 1) * FRAME_SECONDS, 4),
        "until_gap_end": _compress_duration((stops - frames) * FRAME_SECONDS, 4),
        "gap_speech": compute_group_means(acoustic.columns["speech"][frames], starts),
        "gap_silero": compute_group_means(acoustic.columns["silero"][frames], starts),
    }.items():
        columns[name] = np.zeros(len(is_gap))
        columns[name][frames] = values
    return dict(columns)


def _extract_recording_features(index: FrameIndex, frames: Columns, rows: Columns) -> dict[str, float]:
    """Return fractions and means only, so that the estimate does not depend on the recording's duration."""
    scored = (index.row_counts > 0).astype(float)
    speech, silero = frames["speech"] * scored, frames["silero"] * scored
    speech_frame_count, is_speech = speech.sum() + 1e-3, frames["speech"] > 0.5
    speaker_row_counts = np.bincount(index.speaker_indices[index.speaker_rows])
    features = {
        "speech": compute_weighted_mean(speech, scored),
        "pause_level": compute_weighted_mean(frames["level"], (scored - speech) * (1 - silero), -15),
        "level_floor": float(np.quantile(frames["level"], 0.05)),
        "level_std": compute_weighted_mean(frames["level_std_1s"], speech),
        "silero_in_speech": compute_weighted_mean(silero, speech),
        "silero_only": min(float((silero * (1 - speech)).sum() / speech_frame_count), 1) ** 0.5,
        "speech_logit": compute_weighted_mean(frames["speech_logit"], speech * is_speech),
        "pause_logit": compute_weighted_mean(frames["speech_logit"], scored * ~is_speech, -1),
        "overlap_logit": compute_weighted_mean(frames["overlap_logit"], speech),
        "entropy": compute_weighted_mean(frames["entropy"], speech),
        "hypothesis_speaker_entropy": compute_entropy(speaker_row_counts.astype(float)),
        "hypothesis_turn_rate": min(len(index.turn_segments) / FRAME_SECONDS / speech_frame_count, 3) ** 0.5,
    }
    for name in ("overlap", "extra_speakers", "miss", "false_alarm", "silero_miss", "silero_false_alarm"):
        features[name] = min(float(frames[name] @ scored / speech_frame_count), 1.5) ** 0.5
    # A hypothesis that follows a detector's decisions also shares its errors.
    for name, probabilities in (("segmentation", frames["speech"]), ("silero", frames["silero"])):
        differs = (probabilities > 0.5) != (index.active_speaker_counts > 0)
        features[f"differs_from_{name}"] = compute_weighted_mean(differs.astype(float), scored) ** 0.5
    weights = np.ones(len(index.turn_indices))
    for name in ("local_disagreement", *_DISAGREEMENTS):
        features[name] = max(compute_weighted_mean(rows[name], weights), 0) ** 0.5
    kernel_names = ("label_purity", "relative_density", "label_similarity")
    for name in (
        *reversed(_SUBSEGMENT_COSINES),
        *_LABEL_FRACTIONS,
        *(f"{name}_{SIMILARITY_MIDPOINTS[1]}" for name in kernel_names),
    ):
        features[name] = compute_weighted_mean(rows[name], weights)
    return features
