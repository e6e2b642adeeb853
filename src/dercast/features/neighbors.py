"""Features from a nearest-neighbor graph of the sub-segments.

The segmentation can take two similar voices for one local speaker, and then no clustering of local speakers
separates them. Sub-segments are short enough to have one voice each, and their ranks, unlike their cosines,
do not depend on how similar a recording's voices are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dercast.core.embeddings import l2_normalize, sum_by_group
from dercast.core.mlp import compute_softmax
from dercast.core.types import FloatArray, IntArray
from dercast.diarization.clustering import subsample_indices
from dercast.features.acoustic import AcousticFrameFeatures
from dercast.features.embedding_context import SpeakerEmbeddingContext, compute_entropy
from dercast.features.speaker import LabelAssignment, extract_density_features
from dercast.scoring.assignment import solve_assignment

_MAX_NODE_COUNT = 800
_MIN_NODE_FRAMES = 6
_MAX_CLUSTER_COUNT = 16
_CLUSTERING_COUNT = 3
_DIFFUSION_STEPS = {"near": 4, "far": 24}


@dataclass(frozen=True)
class NeighborGraph:
    """`segment_count` counts the sub-segments, and a last one that stands for none."""

    subsegment_indices: IntArray
    """(frame_count, 3) each local speaker's sub-segment."""
    neighbor_indices: IntArray
    """(segment_count, neighbor_count) the most similar sub-segments of other windows."""
    coordinates: dict[str, FloatArray]
    """(segment_count, dimension) unit vectors, whose dot product is high if a random walk connects them."""
    clusterings: list[tuple[float, FloatArray]]
    """For each of the largest eigengaps, a weight and a (segment_count, cluster_count) posterior."""
    recording_features: dict[str, float]

    @classmethod
    def from_frames(
        cls, acoustic: AcousticFrameFeatures, context: SpeakerEmbeddingContext, frame_embeddings: FloatArray
    ) -> Self:
        count, frames = len(context.subsegment_vectors), np.arange(len(frame_embeddings))
        subsegment_indices, slots = context.subsegment_indices % count, acoustic.local_activity.argmax(axis=1)
        frame_segments = subsegment_indices[frames, slots]
        weights = acoustic.local_activity[frames, slots] * acoustic.count_probabilities[:, 1]
        sums = sum_by_group(frame_embeddings * weights[:, None].astype(np.float32), frame_segments, count)
        sizes, windows = np.bincount(frame_segments, weights, count), np.zeros(count, np.intp)
        windows[frame_segments], sizes[-1] = acoustic.window_indices, 0
        nodes = subsample_indices(
            np.flatnonzero(sizes >= min(_MIN_NODE_FRAMES, sizes.max())), _MAX_NODE_COUNT
        )
        vectors = np.hstack([context.subsegment_vectors, l2_normalize(sums)], dtype=np.float32)
        vectors = l2_normalize(vectors - 0.8 * vectors[nodes].mean(axis=0))
        # Within a window, neighbors would only repeat what the segmentation says.
        cosines = vectors @ vectors[nodes].T - np.float32(0.3) * (windows[:, None] == windows[nodes])
        cosines[nodes, np.arange(len(nodes))] = -2
        neighbor_count = min(int(np.clip(np.sqrt(len(nodes)) * 0.7, 2, 12)), len(nodes))
        neighbors = np.argpartition(cosines, -neighbor_count, axis=1)[:, -neighbor_count:]

        adjacency = np.eye(len(nodes))
        np.put_along_axis(adjacency, neighbors[nodes], 1, axis=1)
        adjacency += adjacency.T
        scales = adjacency.sum(axis=1) ** -0.5
        eigenvalues, eigenvectors = np.linalg.eigh(adjacency * scales * scales[:, None])
        eigenvalues = np.r_[eigenvalues[::-1], np.zeros(_MAX_CLUSTER_COUNT)][: _MAX_CLUSTER_COUNT + 1].clip(0)
        node_basis = (eigenvectors[:, ::-1] * scales[:, None])[:, :_MAX_CLUSTER_COUNT].astype(np.float32)
        basis = node_basis[neighbors].mean(axis=1)
        coordinates = {
            name: l2_normalize(basis * eigenvalues[: basis.shape[1]] ** steps)
            for name, steps in _DIFFUSION_STEPS.items()
        }
        gaps = -np.diff(eigenvalues**8)[: basis.shape[1]]
        counts = np.argsort(-gaps, kind="stable")[:_CLUSTERING_COUNT] + 1
        gap_weights = gaps[counts - 1] ** 2 / (gaps[counts - 1] ** 2).sum()
        clusterings = [
            (float(weight), _cluster_spectrally(basis[:, :cluster_count], nodes))
            for weight, cluster_count in zip(gap_weights, counts, strict=True)
        ]
        features = {
            "spectral_entropy": sum(
                weight * compute_entropy(sizes @ posterior) for weight, posterior in clusterings
            ),
            "spectral_gap": float(gaps.max()),
            "spectral_connectivity": float(1 - eigenvalues[1] + 1e-9) ** 0.5,
            "neighbor_count": float(min(neighbor_count, 8)),
        }
        return cls(subsegment_indices, nodes[neighbors], coordinates, clusterings, features)


def _cluster_spectrally(basis: FloatArray, nodes: IntArray) -> FloatArray:
    """Return (segment_count, cluster_count) posteriors, by k-means from pivots that are nearly orthogonal."""
    points, residuals, pivots = l2_normalize(basis), basis[nodes].astype(float), []
    for _ in range(basis.shape[1]):
        pivots.append(np.linalg.norm(residuals, axis=1).argmax())
        direction = l2_normalize(residuals[pivots[-1]])
        residuals -= np.outer(residuals @ direction, direction)
    centroids = points[nodes[pivots]]
    for _ in range(4):
        centroids = l2_normalize(compute_softmax(10 * points[nodes] @ centroids.T).T @ points[nodes])
    return compute_softmax(6 * points @ centroids.T)


def extract_neighbor_features(
    graph: NeighborGraph, assignment: LabelAssignment, frame_indices: IntArray
) -> dict[str, FloatArray]:
    """Return (row_count,) values by feature name. `frame_indices` are those of the same rows."""
    speakers, candidates = assignment.speakers, graph.subsegment_indices[frame_indices]
    segments, shape = (
        candidates[np.arange(len(speakers)), assignment.slots],
        (len(graph.neighbor_indices), assignment.cooccurrence.shape[1]),
    )
    pair_indices = (candidates * shape[1] + speakers[:, None]).ravel()
    frames = (
        np.bincount(pair_indices, assignment.activity.ravel(), shape[0] * shape[1])
        .reshape(shape)
        .astype(np.float32)
    )
    frames[-1] = 0
    agreement = np.zeros(shape, np.float32)
    for weight, posterior in graph.clusterings:
        clusters, matched_speakers = solve_assignment(posterior.T @ frames)
        agreement[:, matched_speakers] += weight * posterior[:, clusters]
    fractions = frames / (frames.sum(axis=1, keepdims=True) + 1e-3)
    purities = fractions[graph.neighbor_indices[segments], speakers[:, None]].mean(axis=1)
    label_frames = frames.sum(axis=0)
    chance = (label_frames / (label_frames.sum() + 1e-3))[speakers]
    columns = {
        "spectral_disagreement": assignment.compute_disagreement(agreement[candidates, speakers[:, None]]),
        "neighbor_purity": purities,
        "neighbor_purity_gain": ((purities - chance) / (1.02 - chance)).clip(-1),
    }
    for name, coordinates in graph.coordinates.items():
        densities = np.maximum(coordinates @ (coordinates.T @ frames), 0)
        columns |= extract_density_features(name, densities, label_frames, segments, speakers)
    return columns
