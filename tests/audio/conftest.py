import numpy as np
import pytest

from dercast.audio import SAMPLE_RATE, load_audio


@pytest.fixture(scope="session")
def speech(example):
    """Six seconds of the example, with two speakers."""
    return load_audio(example).read(2 * SAMPLE_RATE, 8 * SAMPLE_RATE)


@pytest.fixture
def call_channels(speech):
    """(2, samples): the first speaker on one channel, and the second on the other."""
    is_first_half = np.arange(len(speech)) < 3 * SAMPLE_RATE
    return np.stack([speech * is_first_half, speech * ~is_first_half])
