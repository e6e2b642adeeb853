"""Diarizers, all built on one `AudioAnalysis`. Importing this package loads neither NumPy nor a model."""

from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.diarization.registry import SYSTEMS, Diarizer

__all__ = ["SYSTEMS", "Diarization", "DiarizationPipeline", "Diarizer"]
