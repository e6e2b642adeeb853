"""Run one diarization pipeline over recordings, and store their turns."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from dercast.analysis import AudioAnalysis
from dercast.audio import AudioOptions
from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.recordings import Recording, iterate_input_paths
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.estimation.routing_policy import Decision
from dercast.execution.checkpoint import OutputDirectory, Provenance
from dercast.execution.executor import ExecutionOptions, run_tasks
from dercast.formats import WRITABLE_FORMATS, format_turns, read_turns
from dercast.pretrained import InferenceRuntime
from dercast.utils.output_files import OutputGuard, check_unique_file_names
from dercast.utils.progress import track_progress


@dataclass(frozen=True)
class RoutedDiarization(Diarization):
    """A diarization by the `auto` system. Its `system` is `None` unless known to be a built-in diarizer."""

    decision: Decision | None = None


@dataclass(frozen=True)
class DiarizationResult(Displayable):
    """One recording's diarization, or the error that prevented it.

    Attributes:
        path: The file in the output directory.
        resumed: Whether the turns were read from an earlier run's file.
    """

    id: str
    diarization: Diarization | None = None
    path: Path | None = None
    error: DercastError | None = None
    resumed: bool = False

    @property
    def decision(self) -> Decision | None:
        """Whether the `auto` system escalated the recording, and why."""
        return self.diarization.decision if isinstance(self.diarization, RoutedDiarization) else None

    def _get_summary(self) -> dict[str, Any]:
        summary = self.diarization._get_summary() if self.diarization else {"error": str(self.error)}
        return {"id": self.id, **summary}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return self.diarization._get_table_rows() if self.diarization else []

    def to_dict(self) -> dict[str, Any]:
        values = self.diarization.to_dict() if self.diarization else {}
        if self.error:
            values |= {"code": self.error.code, "message": self.error.cli_message}
        return {"id": self.id, "path": self.path and str(self.path), "resumed": self.resumed, **values}


@dataclass(frozen=True)
class DiarizationJob:
    """The work on one recording. It is picklable, for worker processes."""

    pipeline: DiarizationPipeline
    audio_options: AudioOptions

    def __call__(self, recording: Recording, runtime: InferenceRuntime) -> Diarization:
        return self.pipeline(self.analyze_audio(recording, runtime))

    def analyze_audio(self, recording: Recording, runtime: InferenceRuntime) -> AudioAnalysis:
        assert recording.audio is not None
        return AudioAnalysis(self.audio_options.load(recording.audio), runtime)

    def describe_settings(self, execution: ExecutionOptions) -> tuple[object, ...]:
        """Return what a result depends on besides the audio. Raises if the encoder cannot be loaded."""
        # Saved fingerprints depend on these keys and their order.
        settings = {"system": self.pipeline, **vars(self.audio_options)}
        if self.audio_options.track is None:
            del settings["track"]
        return settings, execution.get_encoder_name(self.pipeline.embedder)


class DiarizationStore:
    """A run's output directory. If `directory` is `None`, nothing is saved and nothing is resumed."""

    def __init__(
        self,
        directory: StrPath | None,
        format: str,
        recordings: Collection[Recording],
        other_inputs: Iterable[object] = (),
        *,
        overwrite: bool,
    ) -> None:
        if format not in WRITABLE_FORMATS:
            raise DercastError(
                f"`format` must be one of {', '.join(WRITABLE_FORMATS)}, got {format!r}",
                code="invalid_parameter",
                parameter="format",
                value=format,
            )
        self._format = format
        self.directory: OutputDirectory | None = None
        if directory is not None:
            check_unique_file_names(recording.id for recording in recordings)
            guard = OutputGuard(chain(iterate_input_paths(recordings), other_inputs), overwrite=overwrite)
            self.directory = OutputDirectory(directory, "diarize", guard)

    def get_path(self, recording: Recording) -> Path | None:
        return (
            self.directory.get_path(recording.id, WRITABLE_FORMATS[self._format]) if self.directory else None
        )

    def check(self, recording: Recording, provenance: Provenance) -> None:
        """Raise `DercastError` if the recording's file must not be replaced."""
        if self.directory and (path := self.get_path(recording)):
            self.directory.check(path, provenance)

    def load(
        self, recording: Recording, provenance: Provenance, pipeline: DiarizationPipeline | None
    ) -> Diarization | None:
        """Return the saved diarization if it is up to date."""
        path = self.get_path(recording)
        if not (self.directory and path and self.directory.is_up_to_date(path, provenance)):
            return None
        [turns] = read_turns(path, self._format, time_unit="s").values()
        return Diarization(turns, pipeline, notes=tuple(self.directory.get_metadata(provenance) or ()))

    def save(
        self, recording: Recording, provenance: Provenance, diarization: Diarization
    ) -> DiarizationResult:
        path = self.get_path(recording)
        if self.directory and path:
            if diarization.notes:
                self.directory.set_metadata(provenance, diarization.notes)
            self.directory.write(
                path, format_turns({recording.id: diarization.turns}, self._format), provenance
            )
        return DiarizationResult(recording.id, diarization, path)


class DiarizationRunner:
    """Maps one job over recordings."""

    def __init__(self, job: DiarizationJob, execution: ExecutionOptions) -> None:
        self._job, self._execution = job, execution
        self._settings = job.describe_settings(execution)

    def run(self, recordings: Collection[Recording], store: DiarizationStore) -> Iterator[DiarizationResult]:
        """Yield the resumed and rejected recordings' results, then the others' as they finish."""
        pending, provenances = [], {}
        for recording in recordings:
            # Taken before the work, so that a file that changes meanwhile is diarized again by the next run.
            provenance = Provenance.from_inputs(recording.audio, *self._settings)
            try:
                store.check(recording, provenance)
                saved = store.load(recording, provenance, self._job.pipeline)
            except DercastError as error:
                yield DiarizationResult(recording.id, error=error)
                continue
            if saved:
                yield DiarizationResult(recording.id, saved, store.get_path(recording), resumed=True)
            else:
                pending.append(recording)
                provenances[recording.id] = provenance
        with closing(run_tasks(self._job, pending, self._execution)) as outcomes:
            for recording, outcome in track_progress(outcomes, "Recordings", len(pending)):
                if isinstance(outcome, DercastError):
                    yield DiarizationResult(recording.id, error=outcome)
                else:
                    yield store.save(recording, provenances.pop(recording.id), outcome)
