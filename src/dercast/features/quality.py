"""Signal quality measurements: level, noise, reverberation, clipping, bandwidth, dropouts and echo.

Only the level depends on the gain. Each is the median over a few 10 s excerpts, so its cost is independent of
the recording's duration and one atypical excerpt does not determine it.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, AudioBuffer, Samples
from dercast.audio.mixing import LEVEL_FRAME_SAMPLES, find_loud_frames, power_to_db
from dercast.core.intervals import Segments, compute_cumulative_duration, contains_times
from dercast.core.types import BoolArray, FloatArray, IntArray
from dercast.features.speech_activity import find_speech_regions
from dercast.features.transmission import compute_dropout_rate, compute_echo_gain, compute_returned_echo_gain
from dercast.pretrained.segmentation import WINDOW_SAMPLES
from dercast.pretrained.vad import SILERO_CHUNK_SAMPLES

_MAX_PAUSE_PROBABILITY = 0.15  # Silero's speech probability.
_MAX_EXCERPT_COUNT = 7
_MIN_EXCERPT_SECONDS = 2.0
_MIN_CHANNEL_SPEECH_FRACTION = 0.15
_MIN_CROSSTALK_LOSS_DB = 10.0

_FFT_SIZE, _HOP_SAMPLES = 512, 128  # 32 ms and 8 ms.
_FFT_WINDOW = np.hanning(_FFT_SIZE).astype(np.float32)
_BAND_EDGES = np.array([100, 300, 600, 1000, 1600, 2400, 3400, 4400, 7200]) * _FFT_SIZE // SAMPLE_RATE
_TELEPHONE_BANDS = slice(1, 6)  # 300 to 3400 Hz, which every recording contains.
_SUBBAND_HZ = 250  # The resolution of the bandwidth.
_BINS_PER_SUBBAND = _SUBBAND_HZ * _FFT_SIZE // SAMPLE_RATE
_MIN_OCCUPIED_DB = -24.0
_SHORT_DECAY_HOPS, _LONG_DECAY_HOPS = 6, 25  # 50 ms and 200 ms.


class SignalQuality(NamedTuple):
    speech_fraction: float
    level: float
    """The active level, in dBFS."""
    stationary_snr: float
    """dB between `level` and the noise floor, which is the 10th percentile of each band's power."""
    pause_snr: float
    """dB between `level` and the mean power in speech pauses, which includes non-stationary noise."""
    energy_decay: float
    """dB by which the level falls in the 50 ms after an offset. Reverberation and noise both lower it."""
    rise_to_decay_ratio: float
    """Level rise over level decay in 200 ms. Reverberation raises it; noise does not."""
    clipping_ratio: float
    """Of the samples within 12 dB of the peak, the fraction within 6 dB. It is robust to lossy codecs."""
    bandwidth: float
    """The upper band edge, in Hz."""
    high_band_level: float
    """The peak level above 6.5 kHz, in dB relative to the middle frequencies."""
    dropout_rate: float
    """Gaps per second of speech."""
    echo_gain: float
    """The relative amplitude of a delayed copy of the speech."""
    returned_echo_gain: float
    """The same, for a copy on the other channel of a call."""


def measure_signal_quality(
    analysis: AudioAnalysis, scored_intervals: Segments, channel_index: int | None = None
) -> SignalQuality | None:
    """Measure the mono mix, or the channel at `channel_index` of a call with separate channels.

    Return `None` for digital silence, and for under 2 s of scored audio.
    """
    audio, segmentation = analysis.audio, analysis.get_segmentation()
    # The segmentation model detects low-level speech that Silero misses, but it bridges short pauses.
    is_speech = segmentation.active.any(axis=2)
    if channel_index is not None:
        levels = audio.compute_channel_levels()
        frames = (segmentation.frame_times * SAMPLE_RATE / LEVEL_FRAME_SAMPLES).astype(np.intp)
        is_active = find_loud_frames(levels[channel_index]) & ~find_crosstalk_frames(levels)[channel_index]
        is_speech &= is_active.take(frames, mode="clip")
    speech_fractions = is_speech.mean(axis=1)
    windows = (segmentation.window_starts[:, None] + [0, WINDOW_SAMPLES]) / SAMPLE_RATE
    scored_seconds = np.diff(compute_cumulative_duration(scored_intervals, windows))[:, 0]
    is_candidate = scored_seconds >= max(float(scored_seconds.max()) / 2, _MIN_EXCERPT_SECONDS)
    if channel_index is not None:
        is_candidate &= speech_fractions >= _MIN_CHANNEL_SPEECH_FRACTION
    candidates = np.flatnonzero(is_candidate)
    speech_regions = find_speech_regions(analysis)
    measurements = []
    for window in candidates[_select_excerpts(speech_fractions[candidates])]:
        start = int(segmentation.window_starts[window])
        samples, other_samples = _read_excerpt(audio, start, channel_index)
        if np.ptp(samples) > 1e-6:
            chunk_starts = np.arange(start, start + len(samples), SILERO_CHUNK_SAMPLES)
            is_pause = (
                analysis.silero_probabilities[chunk_starts // SILERO_CHUNK_SAMPLES] < _MAX_PAUSE_PROBABILITY
            )
            # Sound outside the speech regions, such as a music intro, is not background to the speech.
            is_pause &= contains_times(speech_regions, chunk_starts / SAMPLE_RATE)
            measurements.append(
                measure_excerpt(samples, is_pause, float(speech_fractions[window]), other_samples)
            )
    if not measurements:
        return None
    # An excerpt may contain no fricative, so the bandwidth is an upper quantile.
    bandwidth = np.quantile([excerpt.bandwidth for excerpt in measurements], 0.7, method="higher")
    return SignalQuality(*np.median(measurements, axis=0).tolist())._replace(bandwidth=float(bandwidth))


def find_crosstalk_frames(levels: FloatArray) -> BoolArray:
    """Mark the (channels, frames) dB `levels` that are far enough below another channel to be its leakage."""
    return np.asarray(levels < levels.max(axis=0) - _MIN_CROSSTALK_LOSS_DB)


def _read_excerpt(audio: AudioBuffer, start: int, index: int | None) -> tuple[Samples, Samples | None]:
    """Return a window of the mix or of the channel at `index`, and of the other channel of a pair."""
    stop = min(start + WINDOW_SAMPLES, audio.sample_count)
    if index is None:
        return audio.read(start, stop), None
    other_samples = audio.read_channel(1 - index, start, stop) if audio.channel_count == 2 else None
    return audio.read_channel(index, start, stop), other_samples


def _select_excerpts(speech_fractions: FloatArray) -> IntArray:
    """Return evenly spaced indices of the windows with at least half the maximum speech fraction."""
    candidates = np.flatnonzero(speech_fractions >= speech_fractions.max(initial=0) / 2)
    positions = np.linspace(0, len(candidates) - 1, min(len(candidates), _MAX_EXCERPT_COUNT))
    return candidates[positions.round().astype(np.intp)]


def measure_excerpt(
    samples: Samples, is_pause: BoolArray, speech_fraction: float, other_samples: Samples | None = None
) -> SignalQuality:
    """Measure 2 to 10 s of `samples`, which must not be constant.

    Args:
        is_pause: One value for each `SILERO_CHUNK_SAMPLES` of `samples`.
        speech_fraction: Passed through to the result.
        other_samples: The other side of a call, in which to measure `returned_echo_gain`.
    """
    samples = samples - samples.mean()
    scale = float(samples.std())
    frames = sliding_window_view(samples / scale, _FFT_SIZE)[::_HOP_SAMPLES] * _FFT_WINDOW
    stft = np.fft.rfft(frames, norm="ortho")  # The default norm computes in float64, at a third of the speed.
    power = (stft.real**2 + stft.imag**2) / (np.square(_FFT_WINDOW).sum() / 2)
    bands = sliding_window_view(np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1], 4, axis=0).mean(axis=2)
    total = bands.sum(axis=1)
    level = float(power_to_db(total[total >= np.percentile(total, 95) / 100].mean()))
    is_pause = is_pause.repeat(SILERO_CHUNK_SAMPLES // _HOP_SAMPLES)
    is_pause = is_pause[(len(is_pause) - len(total)) // 2 :][: len(total)]
    # Under 1 s of pauses is too little evidence, so the remainder of the second counts as silent.
    pause_power = total[is_pause].sum() / np.maximum(is_pause.sum(), SAMPLE_RATE / _HOP_SAMPLES)
    levels = power_to_db(bands[:, _TELEPHONE_BANDS])
    rise, decay = _compute_decay(levels[::-1], _LONG_DECAY_HOPS), _compute_decay(levels, _LONG_DECAY_HOPS)
    peaks = _compute_subband_peaks(power)
    return SignalQuality(
        speech_fraction=speech_fraction,
        level=float(level + 20 * np.log10(scale)),
        stationary_snr=float(level - power_to_db(np.percentile(bands, 10, axis=0).sum())),
        pause_snr=float(level - power_to_db(pause_power)),
        energy_decay=_compute_decay(levels, _SHORT_DECAY_HOPS),
        rise_to_decay_ratio=rise / max(decay, 1.0),
        clipping_ratio=_compute_clipping_ratio(samples),
        bandwidth=float((np.flatnonzero(peaks >= _MIN_OCCUPIED_DB)[-1] + 1) * _SUBBAND_HZ),
        high_band_level=float(peaks[6500 // _SUBBAND_HZ : -1].max()),
        dropout_rate=compute_dropout_rate(samples),
        echo_gain=compute_echo_gain(samples),
        returned_echo_gain=0.0
        if other_samples is None
        else compute_returned_echo_gain(samples, other_samples),
    )


def _compute_decay(levels: FloatArray, hop_count: int) -> float:
    """Return the 90th percentile of the drop from loud frames over `hop_count` hops, averaged over bands.

    `levels` is (hops, bands), in dB.
    """
    drops = levels[:-hop_count] - levels[hop_count:]
    is_loud = levels[:-hop_count] >= np.percentile(levels[:-hop_count], 95, axis=0) - 12
    return float(
        np.mean([np.percentile(drop[mask], 90) for drop, mask in zip(drops.T, is_loud.T, strict=True)])
    )


def _compute_clipping_ratio(samples: Samples) -> float:
    magnitudes = np.abs(samples)
    peak = np.quantile(magnitudes[::3], 0.999)
    return int(np.count_nonzero(magnitudes > peak / 2)) / max(int(np.count_nonzero(magnitudes > peak / 4)), 1)


def _compute_subband_peaks(power: FloatArray) -> FloatArray:
    """Return each sub-band's peak level, in dB relative to those from 1.5 to 3.25 kHz."""
    subbands = power[:, :-1].reshape(len(power), -1, _BINS_PER_SUBBAND).sum(axis=2)
    peaks = power_to_db(np.percentile(subbands, 98, axis=0))
    return np.asarray(peaks - np.median(peaks[1500 // _SUBBAND_HZ : 3250 // _SUBBAND_HZ]))
