"""Channel statistics, and the mono mix that follows from them."""

import numpy as np

from dercast.audio.limits import SAMPLE_RATE, Samples
from dercast.core.types import BoolArray, FloatArray

LEVEL_FRAME_SAMPLES = SAMPLE_RATE // 10

_MIN_SEPARATION_DB = 20.0  # The range of the balance between two channels that carry different speakers.
_MAX_INVERTED_CORRELATION = -0.3  # Unrelated channels correlate a little either way.
_MIN_DYNAMIC_RANGE_DB = (
    4.0  # Hiss and hum never rise this far above their median; speech does, even in noise.
)
_CODEC_LEAKAGE_DB = 60.0  # A channel this far below another is codec leakage.
_MIN_DC_OFFSET = 0.01  # Relative to the RMS. A smaller mean belongs to the signal, not to the recorder.
_MAX_PEAK = 4.0  # Decoders overshoot full scale, but not this far: such floats are on another scale.


class ChannelMeter:
    """Accumulates, block by block, the statistics that determine the mix."""

    def __init__(self) -> None:
        self._sample_count = 0
        self._peak = 0.0
        self._sums: FloatArray = np.zeros(1)
        self._products: FloatArray = np.zeros((1, 1))
        self._frame_powers: list[FloatArray] = []
        self._partial_frame = np.zeros((1, 0), np.float32)

    def add_block(self, block: Samples) -> bool:
        """Measure a (channels, samples) block, and return whether it is finite."""
        # einsum stays on this thread; a matrix product would wake BLAS's threads, which then spin.
        products = np.einsum("it,jt->ij", block, block)
        if not np.isfinite(products).all():
            return False
        self._sample_count += block.shape[1]
        self._products = self._products + products
        self._peak = max(self._peak, float(block.max(initial=0)), -float(block.min(initial=0)))
        self._sums = self._sums + block.sum(axis=1)
        samples = np.hstack([self._partial_frame, block]) if self._partial_frame.size else block
        end = samples.shape[1] // LEVEL_FRAME_SAMPLES * LEVEL_FRAME_SAMPLES
        self._frame_powers.append(compute_frame_powers(samples[:, :end], LEVEL_FRAME_SAMPLES))
        self._partial_frame = samples[:, end:]
        return True

    def compute_mix(self) -> tuple[dict[int, float], float, float]:
        """Return the nonzero weights by channel index, the mix's DC offset, and its RMS about that offset."""
        moments = self._products / self._sample_count
        weights = np.ones(1)
        if len(moments) > 1:
            active = np.flatnonzero(find_active_channels(self.compute_levels()))
            covariance = moments - np.outer(self._sums, self._sums) / self._sample_count**2
            weights = np.zeros(len(moments))
            weights[active] = _compute_mix_weights(covariance[np.ix_(active, active)])
        if self._peak > _MAX_PEAK:
            weights /= self._peak
        nonzero_weights = {index: weight for index, weight in enumerate(weights.tolist()) if weight}
        power, mean = float(weights @ moments @ weights), float(weights @ self._sums) / self._sample_count
        dc_offset = mean if mean**2 > _MIN_DC_OFFSET**2 * power else 0.0
        return nonzero_weights, dc_offset, max(power - dc_offset**2, 0.0) ** 0.5

    def has_separate_channels(self) -> bool:
        levels = self.compute_levels()
        active_levels = levels[find_active_channels(levels)]
        # Only a pair: surround channels differ as much, but are not speakers.
        if len(active_levels) != 2:
            return False
        first, second = active_levels
        # The channels' gains cancel in this sum.
        separation = compute_level_advantage(first, second) + compute_level_advantage(second, first)
        return separation >= _MIN_SEPARATION_DB

    def compute_signal_levels(self, min_db: float) -> list[float]:
        """Return each active channel's median dBFS over its frames above `min_db` and its noise floor.

        A channel without such frames has the level of its loudest one.
        """
        levels = self.compute_levels()
        if not levels.size:
            return []
        return [
            float(np.median(row[row >= min(max(np.percentile(row, 10) + 6, min_db), row.max())]))
            for row in levels[find_active_channels(levels)]
        ]

    def compute_levels(self) -> FloatArray:
        """Return the (channels, frames) dBFS of each `LEVEL_FRAME_SAMPLES`."""
        return power_to_db(np.hstack(self._frame_powers))


def compute_frame_powers(samples: Samples, frame_samples: int) -> FloatArray:
    """Return the (channels, frames) variance of (channels, samples) in consecutive frames."""
    frames = samples.reshape(len(samples), -1, frame_samples)
    powers = np.einsum("cft,cft->cf", frames, frames) / frame_samples - frames.mean(axis=2) ** 2
    return np.asarray(powers).clip(0)


def power_to_db(power: FloatArray | np.floating) -> FloatArray:
    return np.asarray(10 * np.log10(power + 1e-12))


def find_loud_frames(levels: FloatArray) -> BoolArray:
    """Mark the frames of (frames,) dB levels that are near the peak and above the noise floor."""
    if not len(levels):
        return np.zeros(0, bool)
    noise_floor, peak = np.percentile(levels, [10, 99.5])
    return np.asarray(levels > max(peak - 20, noise_floor + 6))


def compute_level_advantage(levels: FloatArray, other_levels: FloatArray) -> float:
    """Return the most dB by which a channel's loud frames exceed another channel's, ignoring outliers."""
    differences = np.sort((levels - other_levels)[find_loud_frames(levels)])
    outlier_count = 3 + len(differences) // 200
    return float(differences[-outlier_count]) if len(differences) > outlier_count else -np.inf


def find_active_channels(levels: FloatArray) -> BoolArray:
    """Mark the channels of (channels, frames) dB levels that may contain speech, or all if none does."""
    if levels.shape[1] >= 10:
        peaks = levels.max(axis=1)
        is_dynamic = peaks > np.median(levels, axis=1) + _MIN_DYNAMIC_RANGE_DB
        active = is_dynamic & (peaks > peaks.max() - _CODEC_LEAKAGE_DB)
        if active.any():
            return np.asarray(active)
    return np.ones(len(levels), bool)


def _compute_mix_weights(covariance: FloatArray) -> FloatArray:
    """Add the channels in phase, scaled so that a source counts once however many channels carry it.

    Copies are therefore averaged, and the two sides of a call are summed.
    """
    powers = covariance.diagonal()
    signs = np.zeros(len(covariance))
    for index, row in enumerate(covariance):
        scale = max(powers[index] * (signs @ covariance @ signs), 0) ** 0.5
        signs[index] = -1 if row @ signs < _MAX_INVERTED_CORRELATION * scale else 1
    # Pivoted Cholesky: loudest first, each channel adds the power that earlier ones do not explain.
    independent_power, residual = 0.0, covariance
    while (power := float(residual.diagonal().max())) > max(float(powers.max()) * 1e-6, 1e-20):
        pivot_row = residual[residual.diagonal().argmax()]
        independent_power += power
        residual = residual - np.outer(pivot_row, pivot_row) / power
    sum_power = signs @ covariance @ signs
    gain = (independent_power / sum_power) ** 0.5 if sum_power > independent_power > 0 else 1
    return np.asarray(signs * gain)
