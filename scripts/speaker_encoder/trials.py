"""Speaker verification trials within one recording."""

import numpy as np
import onnxruntime

from speaker_encoder.corpora import LABEL_RATE, Recording, read_samples
from speaker_encoder.features import compute_mel_power
from speaker_encoder.network import MEL_FRAMES_PER_FRAME

FRAME_RATE = 10


def select_segments(
    recording: Recording, frame_count: int, max_count: int = 10
) -> tuple[np.ndarray, np.ndarray]:
    """Start frames and speakers of up to `max_count` disjoint segments of `frame_count` frames a speaker."""
    generator = np.random.default_rng(0)
    stride = LABEL_RATE // FRAME_RATE
    starts, speakers = [], []
    for speaker, segments in recording.segments.items():
        candidates = [
            frame
            for start, stop in segments
            for frame in range(-(-start // stride), stop // stride - frame_count, frame_count + FRAME_RATE)
        ]
        selected = generator.permutation(candidates)[:max_count].tolist()
        starts += selected
        speakers += [speaker] * len(selected)
    return np.array(starts, int), np.array(speakers)


def score_pairs(embeddings: np.ndarray, speakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's cosine similarity, and whether it is one speaker."""
    normalized = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    rows, columns = np.triu_indices(len(speakers), 1)
    return (normalized @ normalized.T)[rows, columns], speakers[rows] == speakers[columns]


def compute_equal_error_rate(scores: np.ndarray, is_target: np.ndarray) -> float:
    sorted_targets = is_target[np.argsort(scores)]
    miss_rates = np.cumsum(sorted_targets) / sorted_targets.sum()
    false_alarm_rates = 1 - np.cumsum(~sorted_targets) / (~sorted_targets).sum()
    return float(np.maximum(miss_rates, false_alarm_rates).min())


def evaluate_encoder(session: onnxruntime.InferenceSession, recordings: list[Recording]) -> dict[int, float]:
    """The equal error rate over the pooled trials of `recordings`, by segment duration in seconds."""
    trials = {2: [], 1: []}
    for recording in recordings:
        mel_power = compute_mel_power(read_samples(recording.path)).numpy()
        padded = np.pad(mel_power, ((0, -len(mel_power) % MEL_FRAMES_PER_FRAME), (0, 0)))
        [[frames]] = session.run(None, {"mel_power": padded[None]})
        for seconds, pairs in trials.items():
            starts, speakers = select_segments(recording, seconds * FRAME_RATE)
            if len(set(speakers)) > 1:
                sums = [frames[start : start + seconds * FRAME_RATE].sum(0) for start in starts]
                pairs.append(score_pairs(np.array(sums), speakers))
    return {
        seconds: compute_equal_error_rate(*map(np.concatenate, zip(*pairs, strict=True)))
        for seconds, pairs in trials.items()
    }
