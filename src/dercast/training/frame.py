"""Fitting the frame model's ensemble, from scratch or by fine-tuning."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dercast.core.mlp import Layers
from dercast.core.types import FloatArray, IntArray
from dercast.error_models import mlp
from dercast.error_models.mlp import Ensemble
from dercast.features.frames import RECORDING_PREFIX
from dercast.training.examples import FrameExample
from dercast.training.optimizer import (
    LossGradient,
    OptimizerConfig,
    build_index_sampler,
    build_noise_sampler,
    initialize_layers,
    train_mlp,
)
from dercast.utils.progress import track_progress

NO_FOLD = -1
"""The fold index of an example that every fold trains on."""

_HIDDEN_SIZES = (128, 64)
_HYPOTHESIS_STYLE = ".*_turns|.*_gaps|(start|end)_speech|overlap_(precision|recall)|.*bridged|differs|extra"
# The standard deviation of the noise on a standardized feature, by the first pattern that is in its name. The
# rows of a speaker share their errors, so features that can identify a recording or a speaker get the most.
_NOISE_SCALES = {
    f"^{RECORDING_PREFIX}({_HYPOTHESIS_STYLE})": 0.7,
    f"^{RECORDING_PREFIX}": 2.5,
    "disagreement|similarity|purity|density|margin|(label|window)_fraction": 0.6,
    "cosine|speaker_|local_duration|centroid": 2.0,
    "": 0.4,
}
# The MISS target is rare and divided by MAX_MISSED_SPEAKERS, so it needs a larger weight.
_CROSS_ENTROPY_WEIGHTS = np.array([1, 1, 1, 1, 3, 0.5], np.float32)
_HUBER_DELTA = 0.02
_FULL_SCHEDULE_ROWS = 1_000_000


@dataclass(frozen=True)
class Stage:
    """A run of the optimizer, on batches of `example_count` hypotheses with `row_count` rows of each."""

    optimizer: OptimizerConfig
    example_count: int = 512
    row_count: int = 1
    rate_loss_weight: float = 0.0
    """Of the Huber loss on each hypothesis's DER and confusion rate, beside the rows' cross-entropy."""


FROM_SCRATCH = (
    Stage(OptimizerConfig(3e-3, 3500, weight_decay=0.4)),
    Stage(OptimizerConfig(6e-4, 400, weight_decay=0.4), 16, 64, rate_loss_weight=0.5),
)
FINE_TUNING = (Stage(OptimizerConfig(6e-4, 120), 8, 48, rate_loss_weight=0.5),)
PROTOCOL_FINE_TUNING = (Stage(OptimizerConfig(1e-3, 200), 8, 48, rate_loss_weight=0.5),)


class FittedEnsembles(NamedTuple):
    ensemble: Ensemble
    fold_ensembles: list[Ensemble]
    """By fold index, each trained without that fold."""


@dataclass(frozen=True)
class TrainingData:
    """The rows of all examples, in order."""

    inputs: FloatArray
    """(row_count, feature_count) standardized, in float16."""
    targets: FloatArray
    """(row_count, head_count, OUTPUT_COUNT)"""
    boundaries: IntArray
    """(example_count + 1,) each example's first row."""
    noise_scales: FloatArray

    @classmethod
    def from_examples(cls, ensemble: Ensemble, examples: Sequence[FrameExample]) -> TrainingData:
        boundaries = np.cumsum([0, *(len(example.features) for example in examples)])
        inputs = np.empty((boundaries[-1], len(ensemble.features)), np.float16)
        for example, rows in zip(examples, np.split(inputs, boundaries[1:-1]), strict=True):
            rows[:] = ensemble.standardize_features(example.feature_names, example.features)
        noise_scales = np.array(
            [
                next(scale for pattern, scale in _NOISE_SCALES.items() if re.search(pattern, name))
                for name in ensemble.features
            ]
        )
        return cls(
            inputs, np.concatenate([example.targets for example in examples]), boundaries, noise_scales
        )


def scale_stages(stages: Sequence[Stage], examples: Sequence[FrameExample]) -> list[Stage]:
    """Shorten `stages` for few `examples`, which more steps would overfit."""
    fraction = min(max(sum(len(example.features) for example in examples) / _FULL_SCHEDULE_ROWS, 0.1), 1)
    return [
        replace(
            stage, optimizer=replace(stage.optimizer, step_count=round(stage.optimizer.step_count * fraction))
        )
        for stage in stages
    ]


def fit_standardization(examples: Sequence[FrameExample], feature_names: list[str]) -> Ensemble:
    """Return an ensemble with the means and scales of `feature_names`, and no members."""
    columns = [examples[0].feature_names.index(name) for name in feature_names]
    sample = np.concatenate(
        [example.features[:: 1 + len(example.features) // 20, columns] for example in examples],
        dtype=np.float32,
    )
    return Ensemble(feature_names, sample.mean(axis=0), np.maximum(sample.std(axis=0), 1e-2), [])


def fit_ensembles(
    initial: Ensemble,
    examples: Sequence[FrameExample],
    weights: FloatArray,
    fold_indices: IntArray,
    stages: Sequence[Stage],
) -> FittedEnsembles:
    """Train once without each fold.

    If `initial` has members, they are fine-tuned, and once more on all examples. If it has none, each fold
    trains one new member, and the final ensemble consists of those members.

    Args:
        weights: (example_count,) sampling weights.
        fold_indices: (example_count,) from 0, or `NO_FOLD`.
    """
    data, rng = TrainingData.from_examples(initial, examples), np.random.default_rng(0)
    sizes = [len(initial.features), *_HIDDEN_SIZES, data.targets[0].size]

    def fit_examples(example_weights: FloatArray) -> Ensemble:
        members = list(initial.members) or [initialize_layers(sizes, rng)]
        for stage in stages:
            members = [fit_member(layers, data, example_weights, stage, rng) for layers in members]
        return replace(initial, members=members)

    folds = track_progress(range(fold_indices.max() + 1), "Training folds")
    fold_ensembles = [fit_examples(weights * (fold_indices != fold)) for fold in folds]
    if initial.members:
        return FittedEnsembles(fit_examples(weights), fold_ensembles)
    members = [ensemble.members[0] for ensemble in fold_ensembles]
    return FittedEnsembles(replace(initial, members=members), fold_ensembles)


def fit_member(
    layers: Layers, data: TrainingData, weights: FloatArray, stage: Stage, rng: np.random.Generator
) -> Layers:
    """Train one network on examples that are drawn in proportion to (example_count,) `weights`."""
    sample_examples, batch_size = build_index_sampler(weights, rng), stage.example_count * stage.row_count
    sample_noise = build_noise_sampler(data.noise_scales, batch_size, rng)
    row_counts = np.diff(data.boundaries)

    def sample_batch() -> tuple[FloatArray, LossGradient]:
        examples = sample_examples(stage.example_count)[:, None]
        # Rows are sorted by speaker and time, so evenly spaced ones represent the hypothesis best.
        positions = (
            np.arange(stage.row_count) + rng.random((len(examples), stage.row_count))
        ) / stage.row_count
        rows = data.boundaries[examples] + (positions * row_counts[examples]).astype(np.intp)
        targets = data.targets[rows].astype(np.float32)
        inputs = data.inputs[rows.ravel()].astype(np.float32) + sample_noise()
        return inputs, partial(compute_loss_gradient, targets, stage.rate_loss_weight)

    return train_mlp(layers, sample_batch, stage.optimizer)


def compute_loss_gradient(targets: FloatArray, rate_loss_weight: float, logits: FloatArray) -> FloatArray:
    """`targets` is (example_count, row_count, head_count, OUTPUT_COUNT); `logits` has their rows, flat."""
    has_speaker = targets[:, :, 0, : mlp.MISS].sum(axis=2).ravel() > 0.5
    probabilities = mlp.compute_probabilities(logits, has_speaker).reshape(targets.shape)
    gradient = (probabilities - targets) * _CROSS_ENTROPY_WEIGHTS
    if rate_loss_weight:
        gradient += rate_loss_weight * _compute_rate_gradient(probabilities, targets)
    return gradient.reshape(logits.shape) / len(logits)


def _compute_rate_gradient(probabilities: FloatArray, targets: FloatArray) -> FloatArray:
    """Return the gradient with respect to the logits of the Huber loss on the DER and the confusion rate."""
    error_weights, total_weights = (
        np.zeros((2, mlp.OUTPUT_COUNT), np.float32),
        np.zeros(mlp.OUTPUT_COUNT, np.float32),
    )
    error_weights[:, mlp.CONFUSION] = total_weights[[mlp.CORRECT, mlp.CONFUSION]] = 1
    error_weights[0, mlp.FALSE_ALARM] = 1
    error_weights[0, mlp.MISS] = total_weights[mlp.MISS] = mlp.MAX_MISSED_SPEAKERS
    means = np.array([probabilities.mean(axis=1, keepdims=True), targets.mean(axis=1, keepdims=True)])
    totals = (means @ total_weights)[..., None] + 0.02
    rates, true_rates = means @ error_weights.T / totals
    slopes = ((np.minimum(rates, 1) - np.minimum(true_rates, 1)) / _HUBER_DELTA).clip(-1, 1)
    gradient = (
        slopes @ error_weights - (slopes * np.minimum(rates, 1)).sum(axis=-1, keepdims=True) * total_weights
    )
    gradient = probabilities * gradient / np.maximum(totals[0], 0.2)
    softmax, sigmoid = np.s_[..., : mlp.MISS], np.s_[..., mlp.MISS :]
    gradient[softmax] -= probabilities[softmax] * gradient[softmax].sum(axis=-1, keepdims=True)
    gradient[sigmoid] *= 1 - probabilities[sigmoid]
    return np.asarray(gradient)


def reinitialize_unscored_logit(ensemble: Ensemble) -> Ensemble:
    """Copy each member's CORRECT output weights to UNSCORED, with the bias lowered by 2.

    Without a collar UNSCORED has no positive targets, so its logit saturates and fine-tunes slowly.
    """
    members = []
    for *hidden_layers, output_layer in ensemble.members:
        weights, biases = (array.copy() for array in output_layer)
        weights[:, mlp.UNSCORED], biases[mlp.UNSCORED] = weights[:, mlp.CORRECT], biases[mlp.CORRECT] - 2
        members.append([*hidden_layers, (weights, biases)])
    return replace(ensemble, members=members)
