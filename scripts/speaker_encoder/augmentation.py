"""Draw batches of crops. Augmentation acts on mel power, which is cheap enough for one CPU core."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from speaker_encoder.features import BAND_COUNT, BAND_EDGES, compute_mel_power

CROP_FRAMES = 160
WARP_FACTORS = (1.0, 0.92, 1.08, 0.84, 1.17)

_CENTERS = BAND_EDGES[1:-1]
_FREQUENCIES = torch.tensor(_CENTERS, dtype=torch.float32)
_WARP_MATRICES = torch.tensor(
    np.array(
        [
            [np.interp(_CENTERS / factor, _CENTERS, row) for row in np.eye(BAND_COUNT)]
            for factor in WARP_FACTORS
        ]
    ),
    dtype=torch.float32,
)
_ORDERS = torch.arange(1, 9)[:, None]
_EQUALIZER_BASIS = torch.cos(torch.pi * _ORDERS * torch.arange(BAND_COUNT) / BAND_COUNT) / _ORDERS**0.7


def draw_uniform(row_count: int, low: float, high: float) -> Tensor:
    return torch.empty(row_count, 1).uniform_(low, high)


def draw_mask(row_count: int, probability: float) -> Tensor:
    return torch.rand(row_count, 1) < probability


def draw_interference_gains(row_count: int, min_snr: float, max_snr: float, probability: float) -> Tensor:
    gains = 10 ** (-draw_uniform(row_count, min_snr, max_snr) / 10)
    return (gains * draw_mask(row_count, probability))[:, None]


def add_reverberation(mel_power: Tensor) -> Tensor:
    """Convolve each band with an exponential decay of random RT60 and direct-to-reverberant ratio."""
    count = len(mel_power)
    rt60_frames = draw_uniform(count, 15, 90)
    decays = functional.normalize(torch.exp(-torch.arange(CROP_FRAMES) * np.log(1e6) / rt60_frames), p=1)
    decays *= 10 ** (draw_uniform(count, -10, 5) / 10)
    decays[:, 0] += 1
    padded = functional.pad(functional.normalize(decays, p=1).flip(1), (0, CROP_FRAMES - 1))
    return padded.unfold(1, CROP_FRAMES, 1).flip(1) @ mel_power


def draw_channel_responses(count: int) -> Tensor:
    """(count, 1, bands) of power gain: a level, a smooth equalizer, and a telephone or wider band-pass."""
    decibels = 3 * torch.randn(count, len(_ORDERS)) @ _EQUALIZER_BASIS * draw_mask(count, 0.5)
    decibels += 4 * torch.randn(count, 1) - 1
    is_telephone = draw_mask(count, 0.25)
    low_cutoffs = torch.where(is_telephone, draw_uniform(count, 60, 350), draw_uniform(count, 10, 80))
    high_cutoffs = torch.where(
        is_telephone, draw_uniform(count, 3300, 4000), draw_uniform(count, 5500, 20000)
    )
    band_pass = torch.sigmoid((high_cutoffs - _FREQUENCIES) / 60) / (1 + (low_cutoffs / _FREQUENCIES) ** 6)
    return (10 ** (decibels / 10) * band_pass)[:, None]


class SpectrogramBank:
    """Spectrograms of unequal length in one tensor, read as random circular crops."""

    def __init__(self, spectrograms: list[Tensor]) -> None:
        self._frames = torch.cat(spectrograms).bfloat16()
        self.lengths = torch.tensor([len(spectrogram) for spectrogram in spectrograms])
        self._offsets = self.lengths.cumsum(0) - self.lengths

    def draw_crops(self, indices: Tensor) -> Tensor:
        lengths = self.lengths[indices, None]
        positions = (torch.randint(2**30, lengths.shape) + torch.arange(CROP_FRAMES)) % lengths
        return self._frames[self._offsets[indices, None] + positions].float()


class BatchSampler:
    """A class is a speaker at one frequency warp: `warp_index * speaker_count + speaker_index`."""

    def __init__(self, speakers: Iterable[tuple[str, np.ndarray]], noises: list[np.ndarray]) -> None:
        labeled = [(corpus, compute_mel_power(samples)) for corpus, samples in speakers]
        self._speech = SpectrogramBank([spectrogram for _, spectrogram in labeled])
        self._noises = SpectrogramBank([compute_mel_power(noise) for noise in noises])
        is_child = torch.tensor([corpus.endswith("child") for corpus, _ in labeled])
        self._speaker_weights = self._speech.lengths.clamp(max=20_000).sqrt() / (1 + is_child)
        self.class_count = len(WARP_FACTORS) * len(labeled)

    def draw_clean_batch(self, crop_count: int) -> tuple[Tensor, Tensor]:
        """Mel power (crops, frames, bands) with no augmentation, and each crop's speaker index."""
        indices = torch.multinomial(self._speaker_weights, crop_count, replacement=True)
        return self._speech.draw_crops(indices), indices

    def draw_batch(self, crop_count: int) -> tuple[Tensor, Tensor]:
        """Augmented mel power (crops, frames, bands), and each crop's class."""
        speech, indices = self.draw_clean_batch(crop_count)
        warp_indices = torch.randint(len(WARP_FACTORS), (crop_count,))
        speech = speech @ _WARP_MATRICES[warp_indices]
        speech[: crop_count // 3] = add_reverberation(speech[: crop_count // 3])
        noise = self._noises.draw_crops(torch.randint(len(self._noises.lengths), (crop_count,)))
        mixture = (
            speech
            + noise * draw_interference_gains(crop_count, 5, 30, probability=0.45)
            + speech.roll(5, 0) * draw_interference_gains(crop_count, 12, 25, probability=0.15)
        )
        return mixture * draw_channel_responses(crop_count), warp_indices * len(
            self._speaker_weights
        ) + indices
