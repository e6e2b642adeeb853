"""Frame features of the audio alone: speech and overlap posteriors, voice activity and level."""

from dataclasses import dataclass

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, AudioBuffer
from dercast.core.types import FloatArray, IntArray
from dercast.features.frame_index import (
    FRAME_SECONDS,
    compute_frame_times,
    compute_logit,
    compute_moving_average,
    compute_weighted_mean,
)
from dercast.pretrained.segmentation import (
    FRAME_STEP_SAMPLES,
    POWERSET,
    WINDOW_SAMPLES,
    Segmentation,
    samples_to_frames,
)
from dercast.pretrained.vad import SILERO_CHUNK_SAMPLES

_HOPS_PER_FRAME = 4
_HOP_SAMPLES = round(FRAME_SECONDS * SAMPLE_RATE) // _HOPS_PER_FRAME
_HOPS_PER_BLOCK = 4000


@dataclass(frozen=True)
class AcousticFrameFeatures:
    window_indices: IntArray
    """(frame_count,) each frame's segmentation window."""
    local_activity: FloatArray
    """(frame_count, 3) the probability that each local speaker of the window is active."""
    count_probabilities: FloatArray
    """(frame_count, 3) the probability of 0, 1 and 2 active speakers."""
    columns: dict[str, FloatArray]
    """(frame_count,) values by feature name."""


def extract_acoustic_features(
    analysis: AudioAnalysis, segmentation: Segmentation, frame_times: FloatArray
) -> AcousticFrameFeatures:
    """Resample the model outputs of one augmentation to the recording's frames.

    Args:
        analysis: The unshifted recording.
        segmentation: The segmentation of the circularly shifted audio.
        frame_times: (frame_count,) frame centers in the shifted audio, in seconds.
    """
    log_probabilities = segmentation.log_probabilities
    frame_samples = frame_times * SAMPLE_RATE
    windows = np.minimum(frame_samples // WINDOW_SAMPLES, len(log_probabilities) - 1).astype(np.intp)
    offsets = frame_samples - windows * WINDOW_SAMPLES
    neighbors = [samples_to_frames(offsets + shift * FRAME_STEP_SAMPLES) for shift in (-1, 0, 1)]
    posteriors = np.mean(
        [np.exp(log_probabilities[windows, frames].astype(np.float32)) for frames in neighbors], axis=0
    )
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    counts = np.column_stack([posteriors[:, POWERSET.sum(axis=1) == count].sum(axis=1) for count in range(3)])
    speech, overlap = 1 - counts[:, 0], counts[:, 2]
    entropy = -(posteriors * np.log(posteriors + 1e-6)).sum(axis=1)
    chunks = analysis.robust_silero_probabilities
    chunk_times = (np.arange(len(chunks)) + 0.5) * SILERO_CHUNK_SAMPLES / SAMPLE_RATE
    silero = np.interp(compute_frame_times(analysis.duration), chunk_times, chunks)
    level, level_std = _compute_levels(analysis.audio, len(frame_times))
    level = (level - compute_weighted_mean(level, speech)).clip(-45, 20)
    columns = {
        "speech": speech,
        "speech_logit": compute_logit(speech),
        **_shift_column("speech", speech),
        **smooth_column("speech", speech),
        "overlap": overlap,
        "overlap_logit": compute_logit(overlap),
        **{name: compute_logit(values) for name, values in smooth_column("overlap", overlap).items()},
        "entropy": entropy,
        **smooth_column("entropy", entropy),
        "window_edge": np.minimum(offsets, WINDOW_SAMPLES - offsets).clip(0, 2 * SAMPLE_RATE) / SAMPLE_RATE,
        "silero": silero,
        "silero_logit": compute_logit(silero),
        **_shift_column("silero", silero),
        **smooth_column("silero", silero),
        "level": level,
        **_shift_column("level", level),
        **smooth_column("level", level),
        **smooth_column("level_std", level_std),
    }
    return AcousticFrameFeatures(windows, posteriors @ POWERSET.astype(np.float32), counts, columns)


def compute_speech_probabilities(analysis: AudioAnalysis) -> FloatArray:
    """Return the (frame_count,) mean of both detectors, which is more robust to noise than either."""
    frame_times = compute_frame_times(analysis.duration)
    columns = extract_acoustic_features(analysis, analysis.get_segmentation(), frame_times).columns
    return (columns["speech"] + columns["silero"]) / 2


def smooth_column(name: str, values: FloatArray) -> dict[str, FloatArray]:
    """Return the moving averages of `values` over 1 s and 6 s, by feature name."""
    return {f"{name}_{seconds}s": compute_moving_average(values, seconds) for seconds in (1, 6)}


def _shift_column(name: str, values: FloatArray) -> dict[str, FloatArray]:
    """Return `values` two frames earlier and two frames later, by feature name."""
    padded = np.pad(values, 2, "edge")
    return {f"{name}_before": padded[:-4], f"{name}_after": padded[4:]}


def _compute_levels(audio: AudioBuffer, frame_count: int) -> tuple[FloatArray, FloatArray]:
    """Return each frame's level and the standard deviation of its hops' levels, in dB.

    Noise and reverberation lower the standard deviation.
    """
    power = np.zeros(_HOPS_PER_FRAME * frame_count)
    for start in range(0, len(power), _HOPS_PER_BLOCK):
        stop = min(start + _HOPS_PER_BLOCK, len(power))
        samples = audio.read(start * _HOP_SAMPLES, stop * _HOP_SAMPLES + 4)
        # The band-pass filter [1, 1, -1, -1] removes rumble and the top band, which codecs alter.
        filtered = (samples[3:-1] + samples[2:-2] - samples[1:-3] - samples[:-4]).reshape(-1, _HOP_SAMPLES)
        power[start:stop] = np.einsum("ij,ij->i", filtered, filtered)
    relative_power = (power / (power.mean() + 1e-30) + 1e-4).reshape(frame_count, _HOPS_PER_FRAME)
    return 10 * np.log10(relative_power.mean(axis=1)), 10 * np.log10(relative_power).std(axis=1)
