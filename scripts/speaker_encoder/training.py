"""Additive-margin softmax training, and normalization of the embedding space."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn, update_bn

from speaker_encoder.augmentation import CROP_FRAMES, BatchSampler
from speaker_encoder.features import BAND_COUNT
from speaker_encoder.network import DIMENSIONS, SpeakerEncoder

BATCH_SIZE = 96
CROPS_PER_SEQUENCE = 4
LOGIT_SCALE, MARGIN = 30, 0.15


class Muon(torch.optim.Optimizer):
    """Orthogonalized Nesterov momentum, in float32: PyTorch's uses bfloat16, which is slow on most CPUs."""

    def __init__(self, matrices: list[nn.Parameter], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:
        [group] = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.mul_(0.9).add_(matrix.grad)
            update = orthogonalize_matrix(matrix.grad + 0.9 * momentum)
            matrix.mul_(1 - 0.05 * group["lr"]).sub_(update, alpha=group["lr"])


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Four Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def draw_sequences(sampler: BatchSampler) -> tuple[Tensor, Tensor]:
    """Concatenated crops, so that a frame near a boundary has another speaker in its receptive field."""
    mel_power, classes = sampler.draw_batch(BATCH_SIZE)
    return mel_power.reshape(-1, CROPS_PER_SEQUENCE * CROP_FRAMES, BAND_COUNT), classes


def compute_loss(frames: Tensor, prototypes: Tensor, classes: Tensor, margin: float) -> Tensor:
    """The loss of each crop, plus that of a random 0.5 to 1.2 s of it at half the weight and `margin`."""
    crop_count, frame_count, _ = frames.shape
    lengths = torch.randint(5, 13, (crop_count, 1))
    offsets = torch.arange(frame_count) - (torch.rand(crop_count, 1) * (frame_count - lengths + 1)).long()
    is_selected = (offsets >= 0) & (offsets < lengths)
    is_target = classes[:, None] == torch.arange(len(prototypes))
    loss = torch.zeros(())
    for sums, weight in ((frames.sum(1), 1), ((frames * is_selected[..., None]).sum(1), 0.5)):
        cosines = functional.normalize(sums) @ functional.normalize(prototypes).T
        loss += weight * functional.cross_entropy(
            LOGIT_SCALE * (cosines - weight * margin * is_target), classes
        )
    return loss


def train_encoder(sampler: BatchSampler, step_count: int) -> SpeakerEncoder:
    """Return the exponential moving average of the weights."""
    encoder = SpeakerEncoder()
    prototypes = nn.Parameter(0.1 * torch.randn(sampler.class_count, DIMENSIONS))
    layers = (encoder.stem, encoder.short_context, encoder.long_context, encoder.expansion)
    matrices = [layer.linear.weight for layer in layers]
    other_parameters = [parameter for parameter in encoder.parameters() if parameter not in set(matrices)]
    groups = [{"params": other_parameters, "lr": 4e-3}, {"params": [prototypes], "lr": 1e-2}]
    optimizers = [Muon(matrices, lr=0.02), torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.05)]
    schedulers = [
        torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(step / 30, 1, (1 - step / step_count) / 0.7)
        )
        for optimizer in optimizers
    ]
    averaged = AveragedModel(encoder, multi_avg_fn=get_ema_multi_avg_fn(0.95))
    for step in range(step_count):
        sequences, classes = draw_sequences(sampler)
        frames = encoder(sequences).reshape(BATCH_SIZE, -1, DIMENSIONS)
        loss = compute_loss(frames, prototypes, classes, MARGIN * min(step / step_count / 0.4, 1))
        loss.backward()
        for optimizer, scheduler in zip(optimizers, schedulers, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
        if step % 10 == 0:
            averaged.update_parameters(encoder)
        if step % 300 == 0:
            print(f"step {step} of {step_count}: loss {loss.item():.2f}", flush=True)
    update_bn((draw_sequences(sampler) for _ in range(10)), averaged)
    return averaged.module.eval()


@torch.no_grad()
def normalize_projection(encoder: SpeakerEncoder, sampler: BatchSampler) -> None:
    """Fold centering, within-speaker whitening and a scale to a mean frame norm of 1 into the last layer."""
    batches = [sampler.draw_clean_batch(100) for _ in range(40)]
    outputs = [encoder.compute_frames(mel_power) for mel_power, _ in batches]
    vectors, weights = (torch.cat(tensors) for tensors in zip(*outputs, strict=True))
    embeddings = (vectors * weights).sum(1) / weights.sum(1)
    one_hot = functional.one_hot(torch.cat([indices for _, indices in batches])).float()
    speaker_means = one_hot.T @ embeddings / one_hot.sum(0).clamp(min=1)[:, None]
    variances, axes = torch.linalg.eigh(torch.cov((embeddings - one_hot @ speaker_means).T))
    transform = (axes * (variances + 0.3 * variances.mean()).rsqrt()).T
    mean = embeddings.mean(0)
    transform /= (((vectors - mean) * weights) @ transform.T).norm(dim=2).mean()
    encoder.projection.weight.copy_(transform @ encoder.projection.weight)
    encoder.projection.bias.copy_(transform @ (encoder.projection.bias - mean))
