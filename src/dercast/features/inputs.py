"""The input of feature extraction and of every error model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dercast.analysis import AudioAnalysis
from dercast.core.embeddings import Embeddings
from dercast.core.errors import DercastError
from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_total_duration,
    intersect_intervals,
    merge_intervals,
)
from dercast.core.turns import Turns
from dercast.diarization import Diarization, DiarizationPipeline

MAX_SPEAKER_COUNT = 1000
MAX_SPEAKER_HOURS = 48
# A system's last embedding may come from a padded window.
_MAX_EMBEDDING_OVERRUN_SECONDS = 30.0


@dataclass(frozen=True)
class EstimationInput:
    """One hypothesis for one recording."""

    optional_analysis: AudioAnalysis | None
    """`None` if there is no audio, which only a model with `requires_audio=False` accepts."""
    turns: Turns
    uem: Segments | None = None
    system: DiarizationPipeline | None = None
    """The built-in diarizer that produced `turns`, if any."""
    embeddings: Embeddings | None = None
    """The embeddings of the system that produced `turns`, if known."""
    full_dnsmos: bool = False
    """Whether DNSMOS scores every window instead of a sample."""

    @classmethod
    def from_hypothesis(
        cls,
        analysis: AudioAnalysis | None,
        hypothesis: Turns | Diarization,
        uem: Segments | None = None,
        embeddings: Embeddings | None = None,
    ) -> Self:
        """`embeddings` take precedence over those of a `Diarization`."""
        if analysis and embeddings:
            end = float(embeddings.segments.max(initial=0))
            _validate_end(analysis, f"{embeddings.source}: the times", end, _MAX_EMBEDDING_OVERRUN_SECONDS)
        if isinstance(hypothesis, Turns):
            return cls(analysis, hypothesis, uem, None, embeddings)
        return cls(analysis, hypothesis.turns, uem, hypothesis.system, embeddings or hypothesis.embeddings)

    @property
    def analysis(self) -> AudioAnalysis:
        assert self.optional_analysis, "audio features were requested from an input without audio"
        return self.optional_analysis

    @cached_property
    def scored_intervals(self) -> Segments:
        """The UEM clipped to the audio, or the whole recording."""
        duration = self.analysis.duration
        return merge_intervals(as_segments([0, duration]) if self.uem is None else self.uem.clip(0, duration))

    @cached_property
    def speech_by_speaker(self) -> dict[str, Segments]:
        """Each speaker's merged speech inside `scored_intervals`; speakers with none are omitted."""
        scored_speech = {
            speaker: intersect_intervals(segments, self.scored_intervals)
            for speaker, segments in self.turns.get_speaker_segments().items()
        }
        return {speaker: segments for speaker, segments in scored_speech.items() if len(segments)}

    @property
    def speech(self) -> list[Segments]:
        """The values of `speech_by_speaker`, in an order independent of labels and line order."""
        return list(self.speech_by_speaker.values())


def validate_turns(analysis: AudioAnalysis, turns: Turns, name: str, offset: float = 0.0) -> None:
    """Reject `turns` that exceed the limits, or that end after the audio even if shifted by `offset` seconds.

    `name` identifies them in errors.
    """
    # Diarizers pad their last window and recognizers round up, so a small overrun is normal.
    _validate_end(
        analysis, f"{name}: its turns", turns.end, max(2.0, 0.01 * analysis.duration) + max(-offset, 0)
    )
    if len(set(turns.speakers)) > MAX_SPEAKER_COUNT:
        raise DercastError(
            f"{name}: has over {MAX_SPEAKER_COUNT:,} speakers in {analysis.audio.name}; "
            "check that its speaker column contains speakers, not line numbers or text",
            code="limit_exceeded",
        )
    if sum(map(compute_total_duration, turns.get_speaker_segments().values())) > MAX_SPEAKER_HOURS * 3600:
        raise DercastError(
            f"{name}: its speakers talk for over {MAX_SPEAKER_HOURS} hours in {analysis.audio.name}; "
            "check its end times, or split the recording",
            code="limit_exceeded",
        )


def _validate_end(analysis: AudioAnalysis, subject: str, end: float, max_overrun: float) -> None:
    if end > analysis.duration + max_overrun:
        raise DercastError(
            f"{subject} run to {end:.1f} s, but {analysis.audio.name} ends at "
            f"{analysis.duration:.1f} s; check that they are the same recording, with times in seconds",
            code="hypothesis_mismatch",
        )
