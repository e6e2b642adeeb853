"""Diarizers that segment windows, embed their local speakers, and cluster those agglomeratively."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from dercast.analysis import NON_OVERLAPPING_STEP, AudioAnalysis
from dercast.core.embeddings import Embeddings
from dercast.core.types import IntArray
from dercast.diarization.aggregation import aggregate_windows
from dercast.diarization.clustering import AgglomerativeClustering, ClusteringConfig
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.pretrained.embedding import LocalSpeakerEmbeddings


class AgglomerativeDiarizer:
    label: ClassVar[str]
    clustering_config: ClassVar[ClusteringConfig]
    default_step: ClassVar[float]
    robust_frontend: ClassVar[bool]
    ge2e_threshold: ClassVar[float]
    """Tuned on training conversations."""
    filterbank_threshold: ClassVar[float]
    """The default for any other encoder."""

    def __init__(self, pipeline: DiarizationPipeline) -> None:
        self._pipeline = pipeline
        self._step = pipeline.resolve_step(self.default_step, maximum=NON_OVERLAPPING_STEP)

    @property
    def description(self) -> str:
        return f"{self.label} with {Path(self._pipeline.embedder).stem}"

    def diarize(self, analysis: AudioAnalysis) -> Diarization:
        embeddings, labels = self.get_embeddings(analysis), self.cluster_local_speakers(analysis)
        segmentation = analysis.get_segmentation(self._step, robust_frontend=self.robust_frontend)
        turns = aggregate_windows(
            segmentation, embeddings.speaker_indices, labels, analysis.duration, self._pipeline.speaker_bounds
        )
        encoder_name = analysis.get_encoder(self._pipeline.embedder).name
        return Diarization(
            turns, self._pipeline, Embeddings(embeddings.vectors, embeddings.segments, encoder_name, labels)
        )

    def get_embeddings(self, analysis: AudioAnalysis) -> LocalSpeakerEmbeddings:
        """Return one embedding for each active local speaker."""
        embedder = self._pipeline.embedder
        return analysis.get_local_embeddings(
            self._step, embedder, robust_frontend=self.robust_frontend
        ).pooled

    def cluster_local_speakers(self, analysis: AudioAnalysis) -> IntArray:
        """Return the cluster of each row of `get_embeddings`."""
        pipeline, threshold = self._pipeline, self._pipeline.threshold
        if threshold is None:
            threshold = self.ge2e_threshold if pipeline.embedder == "ge2e" else self.filterbank_threshold
        # The dendrogram does not depend on the threshold.
        clustering = analysis.get_derived(_build_clustering, type(self), replace(pipeline, threshold=None))
        return clustering.assign_labels(threshold, pipeline.speaker_bounds)


class LightDiarizer(AgglomerativeDiarizer):
    """One segmentation pass, and average linkage."""

    label = "light"
    clustering_config = ClusteringConfig("average", min_duration=2.0, min_cluster_size=12)
    default_step = NON_OVERLAPPING_STEP
    robust_frontend = True
    ge2e_threshold = 0.98
    filterbank_threshold = 0.94


class PyannoteDiarizer(AgglomerativeDiarizer):
    """pyannote.audio's 3.1 pipeline, with the published segmentation model."""

    label = "pyannote recipe"
    # pyannote.audio 4 runs the pipeline with this `min_duration`; version 3 clustered every local speaker.
    clustering_config = ClusteringConfig("centroid", min_duration=2.0, min_cluster_size=12)
    default_step = 1.0
    robust_frontend = False
    ge2e_threshold = 0.75
    filterbank_threshold = 0.7045654963945799  # Published, for WeSpeaker's model.


def _build_clustering(
    analysis: AudioAnalysis, diarizer_class: type[AgglomerativeDiarizer], pipeline: DiarizationPipeline
) -> AgglomerativeClustering:
    embeddings = diarizer_class(pipeline).get_embeddings(analysis)
    return AgglomerativeClustering(embeddings, diarizer_class.clustering_config, pipeline.speaker_bounds[0])
