"""The default second stage of the cascade: `light` at a smaller step, with a threshold for each recording.

A telephone channel or a shared room moves all of a recording's embeddings closer, and noise moves them apart,
so any fixed threshold merges speakers in some recordings and splits them in others.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.diarization.agglomerative import AgglomerativeDiarizer
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.diarization.registry import create_diarizer

# Tuned on training conversations; the second with CAM++.
_GE2E_BASE_THRESHOLD, _FILTERBANK_BASE_THRESHOLD = 0.96, 0.73


@dataclass(frozen=True)
class AdaptiveThresholdPipeline(DiarizationPipeline):
    """Without `threshold`, uses the geometric mean of a base threshold and the embeddings' RMS distance."""

    step: float | None = 2.5
    anchor: float | None = None
    """The base threshold. Saved fingerprints include this name."""

    def __call__(self, analysis: AudioAnalysis) -> Diarization:
        pipeline = DiarizationPipeline(*(getattr(self, field.name) for field in fields(DiarizationPipeline)))
        diarizer = create_diarizer(pipeline)
        if self.threshold is None and isinstance(diarizer, AgglomerativeDiarizer):
            default = _GE2E_BASE_THRESHOLD if self.embedder == "ge2e" else _FILTERBANK_BASE_THRESHOLD
            rms_distance = _compute_rms_distance(diarizer, analysis)
            pipeline = replace(pipeline, threshold=((self.anchor or default) * rms_distance) ** 0.5)
        return replace(pipeline(analysis), system=self)


def _compute_rms_distance(diarizer: AgglomerativeDiarizer, analysis: AudioAnalysis) -> float:
    """Return the root mean square distance between two of the embeddings that are clustered."""
    embeddings = diarizer.get_embeddings(analysis)
    vectors = embeddings.vectors[diarizer.clustering_config.find_reliable(embeddings)]
    return float(np.sqrt(2 * vectors.var(axis=0, ddof=1).sum())) if len(vectors) > 1 else 1.0
