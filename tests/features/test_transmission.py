import numpy as np
import pytest
from faults import delay_samples, drop_packets

from dercast.audio import SAMPLE_RATE
from dercast.features.transmission import compute_dropout_rate, compute_echo_gain, compute_returned_echo_gain
from dercast.simulation import effects


@pytest.fixture(scope="module")
def excerpt(speech):
    return speech[5 * SAMPLE_RATE : 13 * SAMPLE_RATE]


@pytest.mark.parametrize("loss_rate", [0, 0.1, 0.3])
def test_dropout_rate_counts_gaps(loss_rate, excerpt):
    expected = 50 * loss_rate  # 50 packets a second, and a gap follows this fraction of the received ones.
    assert compute_dropout_rate(drop_packets(excerpt, loss_rate)) == pytest.approx(expected, rel=0.35)


def test_dropouts_survive_a_codec(excerpt):
    assert compute_dropout_rate(effects.apply_codec(drop_packets(excerpt), "opus-24k")) > 2


@pytest.mark.parametrize(("gain", "delay"), [(0, 0.2), (0.2, 0.06), (0.5, 0.3), (-0.3, 0.9)])
def test_echo_gain_is_recovered(gain, delay, excerpt):
    echo = gain * delay_samples(excerpt, delay)
    assert compute_echo_gain(excerpt + echo) == pytest.approx(abs(gain), rel=0.25)
    assert compute_returned_echo_gain(excerpt, echo) == pytest.approx(abs(gain), rel=0.25)
    assert compute_returned_echo_gain(echo, excerpt) == 0


def test_hum_is_not_echo(excerpt):
    buzz = 0.02 * (np.arange(len(excerpt)) % 320 < 40)
    assert compute_echo_gain(excerpt + buzz) < 0.1
