"""Test-time augmentation: a short recording is also analyzed under circular shifts.

The segmentation of a window is sensitive to the window's position and to codec noise. That variance averages
out over the windows of a long recording; a short one needs several window alignments.
"""

from dataclasses import replace
from typing import NamedTuple

from dercast.analysis import NON_OVERLAPPING_STEP, AudioAnalysis
from dercast.audio import SAMPLE_RATE
from dercast.core.mlp import Mlp
from dercast.features.acoustic import AcousticFrameFeatures, extract_acoustic_features
from dercast.features.boundaries import extract_context_features
from dercast.features.clusters import ClusterContext
from dercast.features.embedding_context import SpeakerEmbeddingContext, build_embedding_context
from dercast.features.frame_index import compute_frame_times
from dercast.features.linkage import LocalSpeakers
from dercast.features.neighbors import NeighborGraph
from dercast.pretrained.segmentation import WINDOW_SAMPLES, compute_window_starts

_MAX_AUGMENTATION_COUNT = 4
_MAX_WINDOW_COUNT = 16  # Over all augmentations, unless the unshifted audio alone has more.


class Augmentation(NamedTuple):
    """The hypothesis-independent features under one shift, aligned to the unshifted frames."""

    acoustic: AcousticFrameFeatures
    embeddings: SpeakerEmbeddingContext
    clusters: ClusterContext | None = None
    graph: NeighborGraph | None = None


def get_augmentation_shifts(analysis: AudioAnalysis) -> list[int]:
    """Return the nonzero circular shifts, in samples."""
    sample_count = analysis.audio.sample_count
    window_count = len(compute_window_starts(sample_count, NON_OVERLAPPING_STEP))
    count = min(_MAX_WINDOW_COUNT // window_count, _MAX_AUGMENTATION_COUNT)
    return sorted({index * min(sample_count, WINDOW_SAMPLES) // count for index in range(1, count)} - {0})


def extract_augmentations(analysis: AudioAnalysis, linkage: Mlp | None = None) -> list[Augmentation]:
    """Return the features of the unshifted audio, then those of each shift.

    A model with a learned `linkage` gets its clusterings too, and needs no shifts.
    """
    if linkage is None:
        return [extract_augmentation(analysis, shift) for shift in (0, *get_augmentation_shifts(analysis))]
    acoustic, embeddings, *_ = extract_augmentation(analysis, 0)
    speakers = LocalSpeakers.from_frames(acoustic, embeddings, analysis.frame_embeddings)
    acoustic = replace(acoustic, columns=acoustic.columns | extract_context_features(acoustic))
    graph = NeighborGraph.from_frames(acoustic, embeddings, analysis.frame_embeddings)
    return [Augmentation(acoustic, embeddings, ClusterContext.from_speakers(speakers, linkage), graph)]


def extract_augmentation(analysis: AudioAnalysis, shift: int) -> Augmentation:
    shifted = analysis.get_shifted(shift)
    frame_times = (compute_frame_times(analysis.duration) + shift / SAMPLE_RATE) % analysis.duration
    acoustic = extract_acoustic_features(analysis, shifted.get_segmentation(), frame_times)
    return Augmentation(acoustic, build_embedding_context(shifted, acoustic, frame_times))
