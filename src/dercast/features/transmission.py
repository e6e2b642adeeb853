"""Measurements of two transmission faults in an excerpt of speech: dropouts and echo."""

import numpy as np

from dercast.audio import SAMPLE_RATE, Samples
from dercast.audio.mixing import power_to_db
from dercast.core.types import FloatArray

_HOP_SAMPLES = 40  # 2.5 ms.
_EDGE_HOPS, _GAP_HOPS = 3, 4  # The durations of the levels beside a gap's edge: outside it, and inside.
_LOUD_RANGE_DB = 22.0
_MIN_LOUD_SECONDS = 2.0
_DEEP_GAP_DB, _SHALLOW_GAP_DB = 35.0, 20.0
_MIN_SHALLOW_GAP_RATE = 2.5  # Plosives and noise gates cause fewer shallow gaps per second.

_ECHO_BAND_HZ = np.array([300, 3400])
_ECHO_FFT_SIZE = 1 << 17  # 8.2 s.
_ECHO_BINS = slice(*_ECHO_BAND_HZ * _ECHO_FFT_SIZE // SAMPLE_RATE)
_LAG_RATE = SAMPLE_RATE // 2  # Lags per second, which oversamples the band.
_MIN_LAG, _MAX_LAG = _LAG_RATE // 20, _LAG_RATE  # 50 ms, below which a reflection is reverberation, and 1 s.
_MIN_PEAK_PROMINENCE = 5.0


def compute_dropout_rate(samples: Samples) -> float:
    """Return the number of gaps with two abrupt edges, per second of loud sound.

    A lossy codec partly fills the gaps, so shallow ones count too if they are too frequent to be natural.
    """
    hop_count = len(samples) // _HOP_SAMPLES
    powers = samples[: hop_count * _HOP_SAMPLES].reshape(hop_count, -1).var(axis=1)
    levels = _compute_moving_level(powers, _EDGE_HOPS)
    min_level = float(np.percentile(levels, 95)) - _LOUD_RANGE_DB
    loud_seconds = np.count_nonzero(levels > min_level) * _HOP_SAMPLES / SAMPLE_RATE
    offsets, onsets = _compute_level_drops(powers, min_level), _compute_level_drops(powers[::-1], min_level)
    deep_rate, shallow_rate = (
        min(np.count_nonzero(np.diff(drops > depth)) // 2 for drops in (offsets, onsets))
        / max(loud_seconds, _MIN_LOUD_SECONDS)
        for depth in (_DEEP_GAP_DB, _SHALLOW_GAP_DB)
    )
    return float(shallow_rate if shallow_rate >= _MIN_SHALLOW_GAP_RATE else deep_rate)


def _compute_moving_level(powers: FloatArray, hop_count: int) -> FloatArray:
    return power_to_db(np.convolve(powers, np.ones(hop_count) / hop_count, "valid"))


def _compute_level_drops(powers: FloatArray, min_level: float) -> FloatArray:
    """Return the dB by which the level falls across each hop, or 0 where it starts below `min_level`."""
    after = _compute_moving_level(powers, _GAP_HOPS)[_EDGE_HOPS + 1 :]
    before = _compute_moving_level(powers, _EDGE_HOPS)[: len(after)]
    return np.asarray((before - after) * (before > min_level))


def compute_echo_gain(samples: Samples) -> float:
    """Return the relative amplitude of a delayed copy in `samples`, which is a peak of the cepstrum."""
    log_power = np.log(np.abs(_compute_spectrum(samples)) ** 2 + 1e-12)
    return _find_echo_peak(log_power - log_power.mean())


def compute_returned_echo_gain(samples: Samples, other_samples: Samples) -> float:
    """Return the relative amplitude of a delayed copy of `samples` in `other_samples`."""
    source, target = _compute_spectrum(samples), _compute_spectrum(other_samples)
    source_power = np.abs(source) ** 2
    weights = 1 / (source_power + np.abs(target) ** 2 + 1e-12)
    return _find_echo_peak(
        target * source.conj() * weights / max(float(np.mean(source_power * weights)), 1e-6)
    )


def _compute_spectrum(samples: Samples) -> np.ndarray:
    return np.fft.rfft(samples, _ECHO_FFT_SIZE, norm="ortho")[_ECHO_BINS]


def _find_echo_peak(spectrum: FloatArray) -> float:
    """Return the highest peak of the inverse transform of `spectrum`, or 0 if it is not prominent."""
    lag_count = _ECHO_FFT_SIZE * _LAG_RATE // SAMPLE_RATE
    gains = np.abs(np.fft.ifft(spectrum, lag_count)[:_MAX_LAG]) * (lag_count / len(spectrum))
    lag = _MIN_LAG + int(gains[_MIN_LAG:].argmax())
    # A sustained tone has a peak at every multiple of its period, so none of them is prominent.
    if gains[lag] <= _MIN_PEAK_PROMINENCE * np.percentile(gains[lag - _MIN_LAG : lag + _MIN_LAG], 90):
        return 0.0
    return min(float(gains[lag]), 1.0)
