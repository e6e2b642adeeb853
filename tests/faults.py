"""Simulated audio faults, for the tests of advice and of the monitor."""

import numpy as np

from dercast.audio import SAMPLE_RATE
from dercast.simulation import effects


def generate_white_noise(sample_count):
    return np.random.default_rng(0).normal(size=sample_count).astype(np.float32)


def add_reverberation(speech):
    """Convolve with a synthetic impulse response with an RT60 of 2 s."""
    response = generate_white_noise(2 * SAMPLE_RATE) * np.logspace(0, -3, 2 * SAMPLE_RATE, dtype=np.float32)
    return effects.normalize_level(effects.apply_reverberation(speech, response), -24)


def drop_packets(speech, loss_rate=0.3):
    return (
        speech
        * (np.random.default_rng(0).random(len(speech) // 320 + 1) > loss_rate).repeat(320)[: len(speech)]
    )


def delay_samples(speech, seconds):
    return np.pad(speech, (round(seconds * SAMPLE_RATE), 0))[: len(speech)]


def build_call(speech, noise_level=-70):
    """Return two channels that speak in turns of 5 s, each over its own noise floor."""
    is_first = np.arange(len(speech)) // (5 * SAMPLE_RATE) % 2 == 0
    noise = effects.normalize_level(generate_white_noise(2 * len(speech)), noise_level).reshape(2, -1)
    return np.stack([speech * is_first, speech * ~is_first]) + noise


SIGNAL_FAULTS = {
    "noise": lambda speech: effects.add_noise(speech, generate_white_noise(len(speech)), 3),
    "reverberation": add_reverberation,
    "clipping": lambda speech: effects.apply_clipping(speech, 0.15),
    "narrowband": lambda speech: effects.apply_codec(effects.apply_telephone_band(speech), "mu-law"),
    "low-level": lambda speech: speech * effects.decibels_to_amplitude(-35),
    "dropouts": drop_packets,
    "echo": lambda speech: speech + 0.5 * delay_samples(speech, 0.25),
}
