import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast.auditing.design import Design


def build_design(totals, stratum_count=1):
    totals = np.array(totals, float)
    ders = np.random.default_rng(0).uniform(0, 0.6, len(totals))
    return Design(
        totals, ders, [np.arange(start, len(totals), stratum_count) for start in range(stratum_count)]
    )


@pytest.mark.parametrize(("count", "stratum_count"), [(1, 1), (4, 1), (9, 1), (5, 2)])
def test_recorded_probabilities_are_the_frequencies_of_selection(count, stratum_count):
    design = build_design([3000, 900, 400, 400, 100, 80, 60, 60, 30, 30, 20, 10], stratum_count)
    draws = np.concatenate([design.draw_sample(count, seed) for seed in range(3000)])
    probabilities = design.compute_probabilities(count)
    standard_errors = np.sqrt(probabilities * (1 - probabilities) / 3000)
    assert np.all(np.abs(np.bincount(draws, minlength=12) / 3000 - probabilities) <= 4 * standard_errors)


@given(st.lists(st.sampled_from([0.1, 1, 30, 30.5, 3600]), min_size=3, max_size=20), st.integers(1, 3))
def test_every_sample_extends_the_smaller_ones(totals, stratum_count):
    design = build_design(totals, stratum_count)
    order = design.draw_sample(len(totals), seed=1).tolist()
    assert sorted(order) == list(range(len(totals)))
    for count in range(stratum_count, len(totals) + 1):
        probabilities = design.compute_probabilities(count)
        assert design.draw_sample(count, seed=1).tolist() == order[:count]
        assert probabilities.sum() == pytest.approx(count)
        assert 0 < probabilities.min() <= probabilities.max() <= 1
        assert set(np.flatnonzero(probabilities == 1)) <= set(order[:count])


def test_precision_selects_the_smallest_sufficient_count():
    design = build_design(np.random.default_rng(0).lognormal(4, 1, 500))
    count = design.find_count(0.02)
    assert design.predict_precision(count) <= 0.02 < design.predict_precision(count - 1)
