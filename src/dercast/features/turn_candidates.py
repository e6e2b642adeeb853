"""Features of the labels that a turn could have instead of its own."""

from typing import NamedTuple

import numpy as np

from dercast.core.embeddings import l2_normalize
from dercast.core.types import FloatArray, IntArray
from dercast.features.acoustic import AcousticFrameFeatures
from dercast.features.clusters import BANDS, ClusterContext
from dercast.features.frame_index import FrameIndex, compute_logit
from dercast.features.speaker import LabelAssignment
from dercast.features.turn_embeddings import compute_row_weights, sum_label_embeddings
from dercast.scoring.assignment import solve_assignment

_LABEL_FEATURE_COUNT = 10
CANDIDATE_FEATURE_COUNT = 3 * _LABEL_FEATURE_COUNT + 4 + len(BANDS)

_MAX_LABEL_CANDIDATES = 3


class TurnCandidates(NamedTuple):
    """A row for each candidate of each turn."""

    turn_indices: IntArray
    speaker_indices: IntArray
    """An index into `EstimationInput.speech`. Each higher index stands for one speaker who has no label."""
    features: FloatArray
    """(row_count, CANDIDATE_FEATURE_COUNT)"""


def extract_turn_candidates(
    index: FrameIndex,
    acoustic: AcousticFrameFeatures,
    clusters: ClusterContext,
    frame_embeddings: FloatArray,
    turn_rows: dict[int, slice],
    risks: FloatArray,
) -> TurnCandidates:
    """Describe the most similar other labels of each turn in `turn_rows`, and a new label.

    Args:
        turn_rows: By input turn, its rows of `index`, which have one speaker.
        risks: (turn_count,) the probability that each input turn's speaker is incorrect.
    """
    turns: list[int] = []
    speakers: list[int] = []
    features = [np.zeros((0, CANDIDATE_FEATURE_COUNT), np.float32)]
    evidence = _LabelEvidence(index, acoustic, clusters, frame_embeddings) if turn_rows else None
    for turn, rows in turn_rows.items():
        assert evidence
        speaker, (values, new_speaker) = index.speaker_indices[rows.start], evidence.describe_turn(rows)
        unmatched = 1 - values[:, : len(BANDS)].sum(axis=0)
        order = np.argsort(-values[: index.speaker_count, : len(BANDS) + 3].sum(axis=1), kind="stable")
        others = order[order != speaker][:_MAX_LABEL_CANDIDATES]
        candidates = np.vstack([values[others], np.zeros(_LABEL_FEATURE_COUNT)])
        summary = [
            compute_logit(risks[turn]),
            np.log(min(rows.stop - rows.start, 100)),
            len(others),
            *unmatched,
        ]
        shared = np.r_[values[speaker], summary]
        is_new = np.arange(len(candidates)) == len(others)
        margins = candidates - candidates.max(axis=0)
        features.append(np.column_stack([is_new, candidates, margins, np.tile(shared, (len(candidates), 1))]))
        turns += [turn] * len(candidates)
        speakers += [*others.tolist(), index.speaker_count + new_speaker]
    return TurnCandidates(
        np.array(turns, np.intp), np.array(speakers, np.intp), np.vstack(features, dtype=np.float32)
    )


class _LabelEvidence:
    """What one hypothesis's turns are compared with."""

    def __init__(
        self,
        index: FrameIndex,
        acoustic: AcousticFrameFeatures,
        clusters: ClusterContext,
        frame_embeddings: FloatArray,
    ) -> None:
        self._index, self._frame_embeddings = index, frame_embeddings
        self._vectors = clusters.speakers.vectors[0]
        assignment = LabelAssignment.from_index(index, acoustic, len(self._vectors))
        self._local_speakers = assignment.local_speakers
        self._row_weights = compute_row_weights(index, acoustic)
        self._label_frames = assignment.non_overlapped.sum(axis=0)
        self._label_sums = sum_label_embeddings(index, self._row_weights, frame_embeddings)
        self._centroids = l2_normalize(assignment.non_overlapped.T @ self._vectors)
        self._duplicates = clusters.compare_labels(assignment)
        agreements, densities = (
            clusters.compute_agreements(assignment),
            clusters.compute_densities(assignment, "direct"),
        )
        self._local_values = np.stack(
            [
                *(agreements[band].mean(axis=0) for band in BANDS.values()),
                densities / (densities.sum(axis=1, keepdims=True) + 1e-3),
                densities / (self._label_frames + 1),
            ],
            axis=2,
            dtype=np.float32,
        )
        self._new_speakers = _find_unlabeled_clusters(clusters, assignment)
        self._row_keys = assignment.speakers * len(index.times) + index.frame_indices[index.speaker_rows]

    def describe_turn(self, rows: slice) -> tuple[FloatArray, int]:
        """Return (speaker_count, _LABEL_FEATURE_COUNT), and the nearest cluster that has no label."""
        index, speaker = self._index, self._index.speaker_indices[rows.start]
        frames, row_weights = index.frame_indices[rows], self._row_weights[rows]
        local_speakers, positions = np.unique(self._local_speakers[rows], return_inverse=True)
        weights = np.bincount(positions, row_weights) / row_weights.sum()
        turn_sum, label_sums = row_weights @ self._frame_embeddings[frames], self._label_sums.copy()
        label_sums[speaker] -= 0.999 * turn_sum
        label_keys = np.arange(len(label_sums)) * len(index.times)
        starts, stops = np.searchsorted(self._row_keys, [label_keys + frames[0], label_keys + frames[-1] + 1])
        values = [
            np.tensordot(weights, self._local_values[local_speakers], 1),
            l2_normalize(label_sums) @ turn_sum / (np.linalg.norm(turn_sum) + 1e-9),
            self._centroids @ (weights @ self._vectors[local_speakers]),
            self._duplicates[speaker],
            np.sqrt(self._label_frames / (self._label_frames.sum() + 1)),
            (stops - starts) / len(frames),
        ]
        return np.column_stack(values), int((weights @ self._new_speakers[local_speakers]).argmax())


def _find_unlabeled_clusters(clusters: ClusterContext, assignment: LabelAssignment) -> FloatArray:
    """Return (local_count, cluster_count) posteriors of the clusters that map to no label.

    They come from the medium clustering or, if all its clusters have labels, from the next finer one.
    """
    for position in clusters.posterior_indices[BANDS["medium"].start + 1 :: -1]:
        posterior = clusters.posteriors[position]
        overlaps = posterior.T @ assignment.cooccurrence
        matched, labels = solve_assignment(overlaps)
        unmatched = np.delete(posterior, matched[overlaps[matched, labels] > 0], axis=1)
        if unmatched.size:
            return np.asarray(unmatched)
    return np.ones((len(posterior), 1))
