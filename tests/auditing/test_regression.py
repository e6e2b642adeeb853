"""The estimator on simulated corpora, with skewed errors and lengths that differ a hundredfold."""

import numpy as np
import pytest

from dercast.auditing.design import Design
from dercast.auditing.regression import Labels, estimate_rate

RECORDING_COUNT = 200
rng = np.random.default_rng(0)
TOTALS = np.exp(rng.uniform(np.log(20), np.log(2000), RECORDING_COUNT))
DERS = np.minimum(rng.lognormal(-1.8, 0.7, RECORDING_COUNT), 1.5)
ESTIMATED_TOTALS = TOTALS * rng.lognormal(0, 0.1, RECORDING_COUNT)
GOOD_ESTIMATES = 0.05 + 0.7 * DERS * rng.lognormal(0, 0.25, RECORDING_COUNT)
ESTIMATES = {
    "good": GOOD_ESTIMATES,
    "shifted": GOOD_ESTIMATES + 0.15,
    "noise": rng.uniform(0, 0.6, RECORDING_COUNT),
}
TRUE_DER = TOTALS @ DERS / TOTALS.sum()


def repeat_audit(estimates, count, is_uniform=False):
    """Return (3, repetition_count): the DER and its bounds."""
    design = Design(ESTIMATED_TOTALS, estimates, [np.arange(RECORDING_COUNT)])
    if is_uniform:
        design = Design(np.ones(RECORDING_COUNT), np.ones(RECORDING_COUNT), design.stratum_indices)
    probabilities, rows = design.compute_probabilities(count), []
    for seed in range(600):
        indices = design.draw_sample(count, seed)
        labels = Labels(indices, probabilities[indices], TOTALS[indices], (TOTALS * DERS)[indices])
        der, interval, _ = estimate_rate(ESTIMATED_TOTALS, estimates, labels)
        rows.append((der, *interval))
    return np.transpose(rows)


@pytest.mark.parametrize("count", [10, 50])
@pytest.mark.parametrize("kind", ESTIMATES)
def test_the_interval_covers_whatever_the_estimates(kind, count):
    ders, lows, highs = repeat_audit(ESTIMATES[kind], count)
    assert np.mean((lows <= TRUE_DER) & (highs >= TRUE_DER)) >= 0.92
    assert abs(ders.mean() - TRUE_DER) < 0.25 * ders.std()


def test_ten_labels_with_estimates_beat_thirty_uniform_labels_without():
    ders, lows, highs = repeat_audit(GOOD_ESTIMATES, 10)
    plain_ders, plain_lows, plain_highs = repeat_audit(np.zeros(RECORDING_COUNT), 30, is_uniform=True)
    assert ders.std() < plain_ders.std()
    assert np.mean(highs - lows) < np.mean(plain_highs - plain_lows)


def test_a_census_is_exact():
    labels = Labels(np.arange(3), np.ones(3), TOTALS[:3], TOTALS[:3] * 0.25)
    assert estimate_rate(ESTIMATED_TOTALS[:3], GOOD_ESTIMATES[:3], labels) == (0.25, (0.25, 0.25), 0)


@pytest.mark.parametrize("speech_count", [0, 1])
@pytest.mark.parametrize("recording_count", [6, 7, 50])
def test_silent_labels_give_no_interval(speech_count, recording_count):
    totals = 10.0 * (np.arange(6) < speech_count)
    labels = Labels(np.arange(6), np.full(6, 6 / recording_count), totals, totals / 10)
    result = estimate_rate(np.ones(recording_count), np.zeros(recording_count), labels)
    assert result.rate == (pytest.approx(0.1) if speech_count else None)
    assert (result.interval is None) == (recording_count > 6 or not speech_count)
