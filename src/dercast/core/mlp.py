"""The forward pass of a multilayer perceptron (MLP), and its storage as named arrays."""

from dataclasses import dataclass

import numpy as np

from dercast.core.types import FloatArray

type Layers = list[tuple[FloatArray, FloatArray]]
"""Each layer's (input_size, output_size) weights and (output_size,) biases."""


def compute_activations(layers: Layers, inputs: FloatArray) -> list[FloatArray]:
    """Return `inputs`, each hidden layer's ReLU output, and the logits."""
    activations = [inputs]
    for weights, biases in layers:
        if len(activations) > 1:
            np.maximum(activations[-1], 0, out=activations[-1])
        activations.append(activations[-1] @ weights + biases)
    return activations


def compute_sigmoid(logits: FloatArray) -> FloatArray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def compute_softmax(logits: FloatArray, axis: int = -1) -> FloatArray:
    weights = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return np.asarray(weights / weights.sum(axis=axis, keepdims=True))


def standardize(values: FloatArray, mean: FloatArray, scale: FloatArray) -> FloatArray:
    """Return z-scores clipped to ±5, so that input unlike any in training has a bounded effect."""
    return np.asarray(((values - mean) / scale).clip(-5, 5), np.float32)


@dataclass(frozen=True, eq=False)
class Mlp:
    """One network with the standardization of its input."""

    feature_mean: FloatArray
    feature_scale: FloatArray
    layers: Layers

    def compute_logits(self, values: FloatArray) -> FloatArray:
        """Map (row_count, feature_count) to (row_count, output_count)."""
        return compute_activations(self.layers, standardize(values, self.feature_mean, self.feature_scale))[
            -1
        ]
