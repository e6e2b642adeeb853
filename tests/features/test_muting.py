import numpy as np
import pytest

from dercast.features.muting import find_muted_intervals

LEVELS = {"s": -25.0, "n": -70.0, ".": -120.0}  # Speech, a noise floor and digital silence.


def find_intervals(*channels):
    """Each character of `channels` is one second."""
    levels = np.array([[LEVELS[character] for character in channel] for channel in channels])
    return [intervals.tolist() for intervals in find_muted_intervals(levels, 1.0)]


@pytest.mark.parametrize(
    ("channel", "expected"),
    [
        ("sssss" + "n" * 60, []),
        ("ssnss" + "." * 7 + "s", []),
        ("ssnss" + "." * 8 + "s", [[5, 13]]),
        ("..ssnss" + "." * 8, [[7, 15]]),
        ("sss.sss" + "." * 11, []),
        ("sss.sss" + "." * 12, [[7, 19]]),
        ("ss.s" + "n" * 120 + "." * 8, [[124, 132]]),
    ],
)
def test_timeout_depends_on_earlier_pauses(channel, expected):
    assert find_intervals(channel) == [expected]


@pytest.mark.parametrize(("seconds", "expected"), [(59, []), (60, [[7, 67]])])
def test_gated_side_may_listen_for_a_minute(seconds, expected):
    assert find_intervals("sss.sss" + "." * seconds, "n" * 7 + "s" * seconds) == [expected, []]


def test_side_that_never_has_sound_is_muted():
    assert find_intervals("s" * 20, "." * 20) == [[], [[0, 20]]]
