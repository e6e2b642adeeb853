import numpy as np
import pytest

from dercast.error_models import mlp
from dercast.training import frame


def test_rate_gradient_matches_a_finite_difference():
    rng = np.random.default_rng(0)
    has_speaker, shape = np.arange(24) % 6 > 0, (4, 6, 2, mlp.OUTPUT_COUNT)
    logits, target_logits = rng.normal(size=(2, 24, 2 * mlp.OUTPUT_COUNT)) + np.tile([2, 0, 0, 0, -3, 0], 2)
    targets = mlp.compute_probabilities(target_logits, has_speaker).reshape(shape)

    def compute_rates(probabilities):
        correct, false_alarm, confusion, _, miss, _ = np.moveaxis(probabilities.mean(axis=1), -1, 0)
        miss = miss * mlp.MAX_MISSED_SPEAKERS
        return np.array([miss + false_alarm + confusion, confusion]) / (correct + confusion + miss + 0.02)

    def compute_loss(logits):
        rates = compute_rates(mlp.compute_probabilities(logits, has_speaker).reshape(shape))
        errors = np.abs(rates - compute_rates(targets))
        return np.where(errors < 0.02, errors**2 / 0.04, errors - 0.01).sum() / shape[0]

    gradient = frame.compute_loss_gradient(targets, 1, logits) - frame.compute_loss_gradient(
        targets, 0, logits
    )
    step = 1e-6 * rng.normal(size=logits.shape)
    assert compute_loss(logits + step) - compute_loss(logits) == pytest.approx(
        (gradient * step).sum(), rel=1e-3
    )
