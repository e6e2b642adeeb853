"""The speaker encoder: a time-delay network with a receptive field of 0.28 s."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from speaker_encoder.features import BAND_COUNT

DIMENSIONS = 128
MEL_FRAMES_PER_FRAME = 10
POWER_FLOOR = 3e-8


class DenseLayer(nn.Module):
    """A linear map of each time step, batch normalization and ReLU."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(input_size, output_size, bias=False)
        self.normalization = nn.BatchNorm1d(output_size)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.normalization(self.linear(inputs).flatten(0, 1)).relu()
        return outputs.reshape(inputs.shape[0], -1, self.linear.out_features)


def stack_context(inputs: Tensor, dilation: int) -> Tensor:
    """Concatenate each time step with those `dilation` steps before and after it."""
    padded = functional.pad(inputs, (0, 0, dilation, dilation))
    return torch.cat([padded[:, : -2 * dilation], inputs, padded[:, 2 * dilation :]], dim=2)


class SpeakerEncoder(nn.Module):
    """Mel power (batch, 10 * frames, bands) to vectors (batch, frames, `DIMENSIONS`).

    The normalized sum of a segment's vectors is its embedding: each includes its attention weight.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = DenseLayer(4 * BAND_COUNT, 128)
        self.short_context = DenseLayer(3 * 128, 128)
        self.long_context = DenseLayer(3 * 128, 128)
        self.expansion = DenseLayer(128, 384)
        self.pooled = DenseLayer(384, 384)
        self.attention = nn.Linear(384, 1)
        self.projection = nn.Linear(384, DIMENSIONS)

    def compute_frames(self, mel_power: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's unweighted vector, and its attention weight."""
        batch_size = mel_power.shape[0]
        log_mel = functional.pad((torch.log(mel_power + POWER_FLOOR) + 10) / 4, (0, 0, 1, 1))
        # Four mel frames at a stride of two.
        pairs = [part.reshape(batch_size, -1, 2 * BAND_COUNT) for part in (log_mel[:, :-2], log_mel[:, 2:])]
        hidden = self.stem(torch.cat(pairs, dim=2))
        hidden = hidden + self.short_context(stack_context(hidden, 1))
        hidden = hidden + self.long_context(stack_context(hidden, 3))
        hidden = self.expansion(hidden).reshape(batch_size, -1, MEL_FRAMES_PER_FRAME // 2, 384).mean(2)
        hidden = hidden + self.pooled(hidden)
        return self.projection(hidden), torch.sigmoid(self.attention(hidden))

    def forward(self, mel_power: Tensor) -> Tensor:
        vectors, weights = self.compute_frames(mel_power)
        return vectors * weights
