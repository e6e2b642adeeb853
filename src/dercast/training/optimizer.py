"""AdamW training of one MLP on any loss. scikit-learn's MLPs support only fixed losses and hard targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from dercast.core.mlp import Layers, Mlp, compute_activations, compute_sigmoid, standardize
from dercast.core.types import BoolArray, FloatArray, IntArray

type LossGradient = Callable[[FloatArray], FloatArray]
"""Maps a batch's logits to the gradient of its loss with respect to them."""

_WARMUP_STEPS = 50
_BATCH_SIZE = 512


@dataclass(frozen=True)
class OptimizerConfig:
    learning_rate: float
    """It warms up over 50 steps and decays linearly to 0."""
    step_count: int
    weight_decay: float = 0.0


def initialize_layers(sizes: Sequence[int], rng: Generator) -> Layers:
    """`sizes` are those of the input, each hidden layer and the output."""
    return [
        (rng.normal(0, fan_in**-0.5, (fan_in, fan_out)).astype(np.float32), np.zeros(fan_out, np.float32))
        for fan_in, fan_out in pairwise(sizes)
    ]


def train_mlp(
    initial_layers: Layers,
    sample_batch: Callable[[], tuple[FloatArray, LossGradient]],
    config: OptimizerConfig,
) -> Layers:
    """Return new layers. `sample_batch` gives each step's (row_count, input_size) inputs and its loss."""
    layers = [(weights.copy(), biases.copy()) for weights, biases in initial_layers]
    parameters = [array for layer in layers for array in layer]
    first_moments, second_moments = ([np.zeros_like(array) for array in parameters] for _ in range(2))
    for step in range(1, config.step_count + 1):
        inputs, compute_loss_gradient = sample_batch()
        activations = compute_activations(layers, inputs)
        gradients = compute_gradients(
            layers, activations, compute_loss_gradient(activations[-1]).astype(np.float32)
        )
        step_size = config.learning_rate * min(step / _WARMUP_STEPS, 1 - (step - 1) / config.step_count)
        for array, gradient, first, second in zip(
            parameters, gradients, first_moments, second_moments, strict=True
        ):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient * gradient - second)
            update = first / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
            array -= step_size * (update + (config.weight_decay * array if array.ndim > 1 else 0))
            # The values of dead units would decay into subnormal numbers, which are many times slower.
            if step % 100 == 0:
                for values in (first, second, array):
                    values[np.abs(values) < 1e-20] = 0
    return layers


def compute_gradients(
    layers: Layers, activations: list[FloatArray], output_gradient: FloatArray
) -> list[FloatArray]:
    """Backpropagate `output_gradient`, and return each layer's weight and bias gradients in one list."""
    gradients: list[FloatArray] = []
    for depth in reversed(range(len(layers))):
        gradients[:0] = activations[depth].T @ output_gradient, output_gradient.sum(axis=0)
        if depth:
            output_gradient = (output_gradient @ layers[depth][0].T) * (activations[depth] > 0)
    return gradients


def build_index_sampler(weights: FloatArray, rng: Generator) -> Callable[[int], IntArray]:
    """Return a function that draws a given number of indices, in proportion to `weights`."""
    cumulative = np.cumsum(weights, dtype=np.float64)
    return lambda count: np.searchsorted(
        cumulative, np.sort(rng.uniform(0, cumulative[-1], count)), side="right"
    )


def build_noise_sampler(scales: FloatArray, row_count: int, rng: Generator) -> Callable[[], FloatArray]:
    """Return a function that gives (row_count, len(scales)) Gaussian noise, from a pool for speed."""
    pool = rng.standard_normal((16 * row_count, len(scales)), np.float32) * scales.astype(np.float32)
    return lambda: pool[rng.integers(len(pool) - row_count) :][:row_count]


def fit_mlp(
    features: FloatArray,
    weights: FloatArray,
    compute_row_gradients: Callable[[FloatArray, IntArray], FloatArray],
    sizes: Sequence[int],
    noise_scales: FloatArray | float,
    config: OptimizerConfig,
) -> Mlp:
    """Fit a small network to (row_count, feature_count) `features`, drawn in proportion to `weights`.

    Args:
        compute_row_gradients: Maps a batch's logits and its row indices to each row's loss gradient.
        sizes: Of the hidden layers and the output.
        noise_scales: The standard deviation of the noise that regularizes each standardized feature.
    """
    rng, mean, scale = np.random.default_rng(0), features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs, sample_rows = standardize(features, mean, scale), build_index_sampler(weights, rng)
    sample_noise = build_noise_sampler(np.broadcast_to(noise_scales, mean.shape), _BATCH_SIZE, rng)

    def sample_batch() -> tuple[FloatArray, LossGradient]:
        rows = sample_rows(_BATCH_SIZE)
        return inputs[rows] + sample_noise(), lambda logits: compute_row_gradients(logits, rows) / _BATCH_SIZE

    return Mlp(mean, scale, train_mlp(initialize_layers([len(mean), *sizes], rng), sample_batch, config))


def fit_classifier(features: FloatArray, labels: BoolArray, weights: FloatArray) -> Mlp:
    """Fit a network whose one logit gives the probability of `labels`."""

    def compute_row_gradients(logits: FloatArray, rows: IntArray) -> FloatArray:
        return compute_sigmoid(logits) - labels[rows, None]

    config = OptimizerConfig(5e-3, 1500, weight_decay=0.3)
    return fit_mlp(features, weights, compute_row_gradients, (48, 24, 1), 0.12, config)
