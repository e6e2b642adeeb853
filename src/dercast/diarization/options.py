"""A command's options as a built-in diarization pipeline."""

from dataclasses import dataclass, replace
from pathlib import Path

from dercast.core.types import StrPath
from dercast.diarization.pipeline import DiarizationPipeline


@dataclass(frozen=True)
class PipelineOptions:
    """Overrides of a `DiarizationPipeline`'s fields. `None` keeps the pipeline's own value."""

    embedder: StrPath | None = None
    step: float | None = None
    threshold: float | None = None
    num_speakers: int | None = None
    min_speakers: int | None = None
    max_speakers: int | None = None

    def keep_speaker_counts(self) -> PipelineOptions:
        """Return the options that describe the recording, without those that tune the pipeline."""
        return replace(self, embedder=None, step=None, threshold=None)

    def build_pipeline(self, system: str | DiarizationPipeline) -> DiarizationPipeline:
        """Apply the overrides to `system`, a pipeline or the name of one."""
        pipeline = system if isinstance(system, DiarizationPipeline) else DiarizationPipeline(system)
        overrides = {name: value for name, value in vars(self).items() if value is not None}
        pipeline = replace(pipeline, **overrides)
        if pipeline.embedder in ("ge2e", "wespeaker"):
            return pipeline
        # A cluster's workers have another working directory.
        return replace(pipeline, embedder=str(Path(pipeline.embedder).absolute()))
