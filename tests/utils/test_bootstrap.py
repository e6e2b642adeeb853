import numpy as np
import pytest

from dercast.utils import bootstrap


def test_the_bootstrap_matches_theory_and_keeps_groups_together():
    values = np.random.default_rng(1).normal(size=400)
    low, high = bootstrap.compute_confidence_interval(lambda rows: values[rows].mean(), range(400))
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    copies, groups = np.repeat(values, 4), np.repeat(np.arange(400), 4).tolist()
    assert bootstrap.compute_confidence_interval(lambda rows: copies[rows].mean(), groups) == pytest.approx(
        (low, high)
    )
