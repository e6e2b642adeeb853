import numpy as np
import pytest

from dercast.error_models.calibration import Calibration, IntervalModel

# The residual scale is 0.02 where the second scale feature is 0, and 0.06 where it is 1.
INTERVAL = IntervalModel([(np.log([[0.02, 0.02], [3.0, 3.0]]), np.zeros(2))])


def sample_residuals(rng, count):
    """Return heavy-tailed, heteroscedastic residuals and their scale features."""
    scale_features = np.column_stack([np.ones(count), rng.integers(2, size=count)])
    return rng.laplace(size=count) * np.where(scale_features[:, 1], 0.06, 0.02), scale_features


def conformalize(residuals, scale_features, group_count, **options):
    return INTERVAL.conformalize(
        residuals, INTERVAL.predict_distances(scale_features), group_count, **options
    )


def compute_covered(calibration, residuals, scale_features):
    lower, upper = np.array([calibration.predict_interval(0.5, row) for row in scale_features]).T
    return (lower <= 0.5 + residuals) & (0.5 + residuals <= upper)


@pytest.mark.parametrize("coverage", [0.8, 0.9])
def test_intervals_reach_target_coverage_at_each_scale(coverage):
    rng = np.random.default_rng(0)
    calibration = conformalize(*sample_residuals(rng, 3000), 3000, coverage=coverage)
    residuals, scale_features = sample_residuals(rng, 6000)
    covered = compute_covered(calibration, residuals, scale_features)
    for level in (0, 1):
        assert covered[scale_features[:, 1] == level].mean() == pytest.approx(coverage, abs=0.02)


@pytest.mark.parametrize("group_size", [1, 10])
def test_coverage_holds_with_few_correlated_groups(group_size):
    rng, coverages = np.random.default_rng(1), []
    for _ in range(500):
        residuals, scale_features = (
            np.repeat(array, group_size, axis=0) for array in sample_residuals(rng, 20)
        )
        quantile = conformalize(residuals, scale_features, group_count=20).conformal_quantile
        coverages.append(1 - np.exp(-quantile))  # The distribution function of an absolute Laplace variable.
    assert 0.895 <= np.mean(coverages) < 0.96


def test_too_few_groups_use_largest_score():
    calibration = conformalize(np.array([0.02, -0.1, 0.04]), np.tile([1, 0], (3, 1)), group_count=3)
    assert calibration.conformal_quantile == pytest.approx(5)


@pytest.mark.parametrize(
    ("der", "expected"), [(0.01, (0, 0.03)), (0.5, (0.48, 0.52)), (1, (0.98, 1.02)), (4, (1.96, 4.08))]
)
def test_interval_is_non_negative_and_scales_above_one(der, expected):
    assert INTERVAL.predict_interval(der, np.array([1, 0])) == pytest.approx(expected)


def test_ood_distance_is_to_nearest_training_recording():
    calibration = Calibration((), np.array([[0.0, 0.0], [3.0, 0.0]]), np.ones(()), np.ones(()), np.zeros(5))
    assert calibration.compute_ood_distance(np.array([3.0, 4.0])) == 4
