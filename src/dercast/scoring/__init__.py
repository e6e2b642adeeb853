"""Exact DER and JER. Needs only NumPy and an assignment solver."""

from dercast.scoring.metrics import score_recording
from dercast.scoring.protocol import Protocol
from dercast.scoring.results import RecordingScore, Score, Scores, aggregate_scores

__all__ = [
    "Protocol",
    "RecordingScore",
    "Score",
    "Scores",
    "aggregate_scores",
    "score_recording",
]
