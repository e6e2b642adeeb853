"""Migration of format 1 model files. Format 2 changes the names of features, arrays and settings only."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from dercast.error_models.serialization import ModelFile

# By model kind. A key matches whole words of a name, so "dissent" also renames "turn_dissent_0.82".
_FEATURE_RENAMES = {
    "frames": {
        "core_share": "relative_density",
        "cosine_between_voices": "cosine_between_local",
        "cosine_within_voice": "cosine_within_local",
        "dissent": "disagreement",
        "label_share": "label_purity",
        "level_swing": "level_std",
        "like_label": "label_similarity",
        "nobody": "no_speaker",
        "output": "hypothesis",
        "output_speakers": "hypothesis_speaker_entropy",
        "output_turns": "hypothesis_turn_rate",
        "piece_margin": "subsegment_cosine_margin",
        "piece_own": "subsegment_cosine_assigned",
        "piece_rival": "subsegment_cosine_other",
        "quiet_level": "level_floor",
        "share": "fraction",
        "silero_alone": "silero_only",
        "speaker_nearest": "speaker_nearest_cosine",
        "speaker_nearest_larger": "speaker_nearest_larger_cosine",
        "speaker_run_together": "speaker_merged_fraction",
        "speaker_told_apart": "speaker_separated_fraction",
        "speakers_heard": "cluster_entropy",
        "sureness": "cluster_confidence",
        "voice_margin": "local_cosine_margin",
        "voice_own": "local_cosine_assigned",
        "voice_rival": "local_cosine_other",
        "voice_seconds": "local_duration",
        "voice_seconds_here": "local_duration",
        "voice_share": "local_label_fraction",
        "voice_weight": "local_centroid_weight",
        "voices_cosine": "cosine_mean",
        "voices_spread": "cosine_std",
    },
    "turns": {
        "abrupt_spread": "abrupt_window_rate",
        "abrupt_stake": "abrupt_at_risk_fraction",
        "brief": "short",
        "crowded": "three_speaker",
        "flicker": "very_short",
        "flicker_rate": "very_short_turn_rate",
        "least_alone": "min_non_overlapped_duration",
        "least_overlapped": "min_overlapped_fraction",
        "least_share": "min_speaker_fraction",
        "longest_turn": "max_turn_duration",
        "main_overlapped": "dominant_overlapped_fraction",
        "most_overlapped": "max_overlapped_fraction",
        "others_share": "nondominant_fraction",
        "others_within": "other_speakers_within",
        "overlap_against_chance": "overlap_to_chance_ratio",
        "own_pause": "speaker_pause",
        "scrappiest_turn": "min_mean_turn_duration",
        "scrappy": "fragmented",
        "seldom_alone": "little_non_overlapped",
        "share": "fraction",
        "solid": "long_turn",
        "speakers": "speaker_count",
        "stay": "active_extent",
        "talk_during_stay": "speech_in_active_extent",
        "typical_stretch": "mean_speech_segment_duration",
        "typical_turn": "geometric_mean_turn_duration",
    },
}
_ARRAY_RENAMES = {
    "frames": {
        "centre": "feature_mean",
        "scale": "feature_scale",
        "spread_weights": "interval0.weights0",
        "margin": "interval0.conformal_quantile",
        "known_sounds": "training_feature_bank",
        "farthest": "ood_threshold",
        "flag_above": "region_threshold",
    },
    "paper": {
        "own": "user_embeddings",
        "worst": "fill_values",
        "mean": "feature_mean",
        "scale": "feature_scale",
        "support": "support_vectors",
        "weights": "dual_coefficients",
    },
    "turns": {
        "knee": "log_knee",
        "scale": "feature_scale",
        "support": "support_vectors",
        "weights": "dual_coefficients",
    },
}
_SETTING_RENAMES = {
    "own": "user_embeddings",
    "outputs": "hypotheses",
    "margins": "interval_margins",
    "farthest": "ood_threshold",
}


def migrate_format_1[File: ModelFile](file: File) -> File:
    """Return the format 2 equivalent of `file`. Its `training` summary is unchanged."""
    array_renames = _ARRAY_RENAMES.get(file.kind, {})
    arrays = {
        ".".join(array_renames.get(part, part) for part in name.split(".")): array
        for name, array in file.arrays.items()
    }
    if (weights := arrays.get("interval0.weights0")) is not None:  # The interval was symmetric.
        arrays |= {
            "interval0.weights0": np.stack([weights, weights], axis=-1),
            "interval0.biases0": np.zeros(2),
        }
    if "turn_weights" in arrays:  # The last two turn features did not exist.
        arrays["turn_weights"] = np.append(arrays["turn_weights"], [0, 0])
    features = [migrate_feature_name(file.kind, name) for name in file.features]
    return replace(file, features=features, settings=_rename_keys(file.settings), arrays=arrays)


def migrate_feature_name(kind: str, name: str) -> str:
    """Return the format 2 name of the format 1 feature `name` of a model of that `kind`."""
    if not (renames := _FEATURE_RENAMES.get(kind)):
        return name
    phrases = "|".join(sorted(renames, key=len, reverse=True))
    return re.sub(rf"(?<![a-z])({phrases})(?![a-z])", lambda match: renames[match[0]], name)


def _rename_keys(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {_SETTING_RENAMES.get(key, key): _rename_keys(item) for key, item in value.items()}
