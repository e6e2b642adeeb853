import numpy as np
import pytest

from dercast.core.mlp import compute_activations
from dercast.error_models import mlp
from dercast.training.optimizer import compute_gradients, initialize_layers


def test_gradient_matches_a_finite_difference():
    rng = np.random.default_rng(0)
    layers = [
        (weights.astype(float), biases + 0.1)
        for weights, biases in initialize_layers((5, 4, 3, mlp.OUTPUT_COUNT), rng)
    ]
    inputs, direction = rng.normal(size=(7, 5)), rng.normal(size=(7, mlp.OUTPUT_COUNT))
    activations = compute_activations(layers, inputs)
    gradient = compute_gradients(layers, activations, direction)[0]
    step = 1e-6 * rng.normal(size=gradient.shape)
    perturbed = compute_activations([(layers[0][0] + step, layers[0][1]), *layers[1:]], inputs)
    assert ((perturbed[-1] - activations[-1]) * direction).sum() == pytest.approx(
        (gradient * step).sum(), rel=1e-3
    )
