"""WeSpeaker's VoxConverse pipeline: voice activity detection, 1.5 s sub-segments and spectral clustering."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.core.embeddings import Embeddings, l2_normalize, sum_by_group
from dercast.core.intervals import Segments, as_segments
from dercast.core.turns import Turns
from dercast.core.types import FloatArray, IntArray
from dercast.diarization.aggregation import build_turns
from dercast.diarization.clustering import (
    MAX_CLUSTERED_EMBEDDINGS,
    UNBOUNDED,
    SpeakerBounds,
    subsample_indices,
)
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.pretrained.vad import binarize_speech

DEFAULT_STEP = 0.75
_SUBSEGMENT_SECONDS, _SUBSEGMENT_FRAMES = 1.5, 150
_MIN_SEGMENT_SECONDS = 0.255
_VAD_THRESHOLD = 0.18
_DEFAULT_MAX_SPEAKERS = 20


class SpectralDiarizer:
    def __init__(self, pipeline: DiarizationPipeline) -> None:
        pipeline.reject_options("threshold")
        self._pipeline = pipeline
        self._step = pipeline.resolve_step(DEFAULT_STEP, maximum=_SUBSEGMENT_SECONDS)

    @property
    def description(self) -> str:
        return f"wespeaker recipe with {Path(self._pipeline.embedder).stem}"

    def diarize(self, analysis: AudioAnalysis) -> Diarization:
        embedder = self._pipeline.embedder
        encoder_name = analysis.get_encoder(embedder).name
        speech = binarize_speech(analysis.silero_probabilities, analysis.duration, _VAD_THRESHOLD)
        subsegments = split_subsegments(speech, self._step)
        vectors = analysis.get_segment_embeddings(subsegments, _SUBSEGMENT_FRAMES, embedder)
        labels = cluster_spectrally(vectors, self._pipeline.speaker_bounds)
        turns = merge_subsegments(subsegments, labels, analysis.duration)
        return Diarization(turns, self._pipeline, Embeddings(vectors, subsegments, encoder_name, labels))


def split_subsegments(speech: Segments, step: float) -> Segments:
    """Cover `speech` with sub-segments of up to 1.5 s that start `step` seconds apart."""
    return as_segments(
        [
            (time, min(time + _SUBSEGMENT_SECONDS, end))
            for start, end in speech[speech[:, 1] - speech[:, 0] >= _MIN_SEGMENT_SECONDS].tolist()
            for time in np.arange(start, max(end - _SUBSEGMENT_SECONDS, start) + step - 1e-6, step)
        ]
    )


def cluster_spectrally(vectors: FloatArray, bounds: SpeakerBounds = UNBOUNDED) -> IntArray:
    """Return the cluster of each of (count, dimensions) unit vectors."""
    indices = subsample_indices(np.arange(len(vectors)), MAX_CLUSTERED_EMBEDDINGS)
    if len(indices) <= 2:
        return np.arange(len(indices)) % bounds[0]
    labels = _cluster_by_eigengap(vectors[indices], bounds)
    if len(indices) == len(vectors):
        return labels
    centroids = l2_normalize(sum_by_group(vectors[indices], labels, int(labels.max()) + 1))
    return np.asarray((vectors @ centroids.T).argmax(axis=1))


def _cluster_by_eigengap(vectors: FloatArray, bounds: SpeakerBounds) -> IntArray:
    from scipy.linalg import eigh

    count = len(vectors)
    neighbor_count = min(10, count - 2) if count < 1000 else round(0.01 * count)
    neighbors = np.argpartition(vectors @ vectors.T, -neighbor_count, axis=1)[:, -neighbor_count:]
    laplacian = np.zeros((count, count), np.float32)
    np.put_along_axis(laplacian, neighbors, -0.5, axis=1)
    laplacian += laplacian.T
    np.fill_diagonal(laplacian, 0)
    np.fill_diagonal(laplacian, -laplacian.sum(axis=1))
    min_speakers, max_speakers = bounds[0], bounds[1] or max(_DEFAULT_MAX_SPEAKERS, bounds[0])
    eigenvalues, eigenvectors = eigh(
        laplacian, subset_by_index=(0, min(max_speakers, count - 1)), overwrite_a=True
    )
    gaps = np.diff(eigenvalues)[min_speakers - 1 :]
    speaker_count = min_speakers + int(gaps.argmax()) if len(gaps) else count
    return _run_k_means(eigenvectors[:, :speaker_count], speaker_count)


def _run_k_means(points: FloatArray, cluster_count: int) -> IntArray:
    """Return the best of several runs. scikit-learn's version starts threads that compete with workers."""
    from scipy.cluster.vq import ClusterError, kmeans2

    rng = np.random.default_rng(0)
    best_labels, min_inertia = np.arange(len(points)) * cluster_count // len(points), np.inf
    for _ in range(6 if cluster_count > 1 else 0):
        with suppress(ClusterError):
            centroids, labels = kmeans2(points, cluster_count, minit="++", missing="raise", seed=rng)
            if (inertia := np.square(points - centroids[labels]).sum()) < min_inertia:
                best_labels, min_inertia = labels, inertia
    return best_labels


def merge_subsegments(subsegments: Segments, labels: IntArray, duration: float) -> Turns:
    """Return turns without overlap: a speaker change is at the midpoint of two sub-segments' overlap."""
    segments = subsegments.copy()
    overlaps_next = subsegments[1:, 0] < subsegments[:-1, 1]
    midpoints = (subsegments[1:, 0] + subsegments[:-1, 1])[overlaps_next] / 2
    segments[1:, 0][overlaps_next] = segments[:-1, 1][overlaps_next] = midpoints
    return build_turns([segments[labels == label] for label in np.unique(labels)], duration)
