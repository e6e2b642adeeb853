import json

import numpy as np
import pytest
from scipy import stats

from dercast.evaluation.metrics import Accuracy, compute_coverage


def test_metrics_match_scipy_on_capped_rates():
    estimated_der, true_der = np.random.default_rng(0).uniform(0, 1.3, (2, 40))
    accuracy = Accuracy.from_estimates(estimated_der, true_der, [str(index) for index in range(40)])
    estimated_der, true_der = estimated_der.clip(0, 1), true_der.clip(0, 1)
    assert accuracy.pearson.value == pytest.approx(stats.pearsonr(estimated_der, true_der)[0])
    assert accuracy.spearman.value == pytest.approx(stats.spearmanr(estimated_der, true_der)[0])
    assert accuracy.baseline_rmse.value == pytest.approx(true_der.std())
    residuals = estimated_der - true_der
    expected_interval = residuals.mean() + 1.96 * stats.sem(residuals) * np.array([-1, 1])
    assert accuracy.bias.interval == pytest.approx(expected_interval, abs=0.02)


def test_copies_of_a_recording_do_not_narrow_the_intervals():
    estimated_der, true_der = np.random.default_rng(0).uniform(size=(2, 12))

    def compute_accuracy(copy_count):
        estimates = np.tile(estimated_der, copy_count)
        intervals = estimates[:, None] + [-0.3, 0.3]
        return Accuracy.from_estimates(
            estimates, np.tile(true_der, copy_count), list("abcdefghijkl" * copy_count), intervals
        )

    single, triple = compute_accuracy(1), compute_accuracy(3)
    assert triple.mae.interval == pytest.approx(single.mae.interval)
    assert triple.coverage.interval == pytest.approx(single.coverage.interval)


@pytest.mark.parametrize(("covered_count", "count"), [(5, 5), (0, 5), (1, 1), (27, 30)])
def test_coverage_has_the_exact_binomial_interval(covered_count, count):
    coverage = compute_coverage(np.arange(count) < covered_count, [str(index) for index in range(count)])
    assert coverage.value == covered_count / count
    assert coverage.interval == pytest.approx(tuple(stats.binomtest(covered_count, count).proportion_ci()))


def test_one_hypothesis_has_no_correlation_and_no_nan():
    accuracy = Accuracy.from_estimates(np.array([0.3]), np.array([0.2]), ["a"])
    assert accuracy.pearson == (None, None)
    assert json.loads(json.dumps(accuracy.to_dict(), allow_nan=False))["mae"]["interval"] is None
