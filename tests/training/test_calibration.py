import numpy as np
import pytest

from dercast.training.calibration import CalibrationSet, fit_interval


def test_interval_is_asymmetric_and_covers_easy_and_hard_hypotheses():
    rng, count = np.random.default_rng(0), 6000
    is_hard = rng.random(count) < 0.5
    # The true DER is seldom far below the estimate, and often far above it.
    residuals = (rng.exponential(size=count) - 0.7) * np.where(is_hard, 0.08, 0.02)
    features = np.column_stack([np.ones(count), is_hard])
    predictions = CalibrationSet(
        np.full((count, 1, 3), 0.1), 0.3 + residuals[:, None], features[:, None], np.arange(count)
    )
    is_training = np.arange(count) % 2 == 0
    training, weights = predictions.select_rows(is_training), np.ones(count // 2)
    interval = training.conformalize(fit_interval(training, 0, weights), 0, weights)
    for level in (0, 1):
        lower, upper = interval.predict_interval(0.3, np.array([1, level]))
        true_der = predictions.true_der[~is_training & (is_hard == level)]
        assert np.mean((lower <= true_der) & (true_der <= upper)) == pytest.approx(0.9, abs=0.04)
        assert upper - 0.3 > 2 * (0.3 - lower)
