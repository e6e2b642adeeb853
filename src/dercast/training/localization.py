"""Fitting the frame model's region threshold, turn risks and speaker suggestions to held-out predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dercast.core.mlp import Mlp, compute_sigmoid
from dercast.core.types import BoolArray, FloatArray
from dercast.error_models.frame import find_candidates
from dercast.error_models.localization import compute_frame_risks, extract_turn_features, find_turn_rows
from dercast.error_models.mlp import ANY_ERROR, Ensemble
from dercast.evaluation.loading import LoadedRecording, map_recordings
from dercast.execution.executor import ExecutionOptions
from dercast.features.frames import extract_frame_features
from dercast.scoring import Protocol
from dercast.training.augmentation import HYPOTHESIS_WEIGHTS, REALISTIC_WEIGHTS
from dercast.training.cache import TrainingCache
from dercast.training.examples import TrainingSet, iterate_inputs
from dercast.training.frame_labels import UNLABELED, compute_frame_labels, compute_turn_labels
from dercast.training.optimizer import fit_classifier

# They teach the faults of a whole speaker or turn, which the built-in diarizers seldom make.
_INCLUDED_CORRUPTIONS = ("relabeled-reference", "merged", "split", "corrupted-hypothesis")


class LocalizationData(NamedTuple):
    """The held-out predictions for one hypothesis."""

    frame_risks: FloatArray
    incorrect_frames: BoolArray
    turn_features: FloatArray
    incorrect_turns: BoolArray
    candidate_features: FloatArray
    correct_candidates: BoolArray
    candidate_weights: FloatArray


def collect_localization_data(
    training_set: TrainingSet,
    ensembles_by_id: Mapping[str, Ensemble],
    linkage: Mlp,
    protocol: Protocol,
    execution: ExecutionOptions,
    cache: TrainingCache,
) -> dict[str, list[LocalizationData]]:
    """Predict every frame and turn of the items in `ensembles_by_id`, each with its out-of-fold ensemble."""
    items = [item for item in training_set.items if item.id in ensembles_by_id]
    function = partial(
        _predict_localization, replace(training_set, items=()), ensembles_by_id, linkage, protocol, cache
    )
    return dict(zip((item.id for item in items), map_recordings(function, items, execution), strict=True))


def _predict_localization(
    training_set: TrainingSet,
    ensembles_by_id: Mapping[str, Ensemble],
    linkage: Mlp,
    protocol: Protocol,
    cache: TrainingCache,
    recording: LoadedRecording,
) -> list[LocalizationData]:
    item, results = recording.item, []
    for name, is_augmented, inputs in iterate_inputs(recording, training_set, cache):
        if is_augmented and name not in (*REALISTIC_WEIGHTS, *_INCLUDED_CORRUPTIONS):
            continue
        matrix = extract_frame_features(inputs, linkage)
        index, rows = matrix.index, ensembles_by_id[item.id].predict_frames(matrix)[:, 0]
        labels = compute_frame_labels(inputs, index, item.reference, protocol)
        turn_labels = compute_turn_labels(inputs, item.reference, labels.mapping)
        turn_rows = find_turn_rows(inputs, index)
        turn_features = extract_turn_features(turn_rows, rows)
        # The turn risks are not fitted yet, so their main feature stands in for them.
        candidates = find_candidates(inputs, index, linkage, turn_rows, compute_sigmoid(turn_features[:, 1]))
        speakers = np.where(
            candidates.speaker_indices < index.speaker_count, candidates.speaker_indices, UNLABELED
        )
        turn_weights = np.sqrt(np.diff(turn_rows)[:, 0].clip(0, 100))
        frames = slice(0 if name in HYPOTHESIS_WEIGHTS.keys() - REALISTIC_WEIGHTS.keys() else None)
        has_rows = turn_weights > 0
        results.append(
            LocalizationData(
                compute_frame_risks(index, rows)[frames],
                index.sum_by_frame(labels.targets[:, ANY_ERROR])[frames] > 0,
                turn_features[has_rows],
                turn_labels.is_incorrect[has_rows],
                candidates.features,
                speakers == turn_labels.true_speakers[candidates.turn_indices],
                turn_weights[candidates.turn_indices] / np.sqrt(turn_weights.sum() + 1),
            )
        )
    return results


def fit_localization(data: Sequence[LocalizationData]) -> tuple[FloatArray, FloatArray, Mlp]:
    """Return the region threshold at which precision equals recall, the turn weights and the scorer."""
    from sklearn.linear_model import LogisticRegression

    pooled = LocalizationData(*map(np.concatenate, zip(*data, strict=True)))
    classifier = LogisticRegression(fit_intercept=False, max_iter=1000).fit(
        pooled.turn_features, pooled.incorrect_turns
    )
    return (
        np.asarray(np.quantile(pooled.frame_risks, 1 - pooled.incorrect_frames.mean())),
        np.asarray(classifier.coef_[0]),
        fit_classifier(pooled.candidate_features, pooled.correct_candidates, pooled.candidate_weights),
    )
