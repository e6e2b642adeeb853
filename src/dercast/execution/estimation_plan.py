"""Resolve the arguments of `estimate` to recordings and hypotheses, and build their tasks on demand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dercast.core.embeddings import Embeddings
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.datasets.discovery import find_recordings
from dercast.datasets.hypotheses import HypothesisSources, list_hypothesis_recordings, read_hypotheses
from dercast.datasets.manifest import find_turns_columns
from dercast.datasets.recordings import AudioSources, Recording, is_path, iterate_input_paths
from dercast.datasets.sources import ManifestTurns, ReadOptions, TurnsIndex, UemIndex
from dercast.diarization.options import PipelineOptions
from dercast.diarization.pipeline import DiarizationPipeline
from dercast.execution.checkpoint import Provenance
from dercast.execution.estimation_job import EstimationJob, EstimationTask, Hypothesis
from dercast.execution.executor import ExecutionOptions
from dercast.formats.uem import UemSource

type EmbeddingsSource = StrPath | Embeddings | Mapping[str, Any]

MANIFEST_HYPOTHESIS_NAME = "manifest"
"""Independent of the manifest's file name, so that results from different manifests can be pooled."""


@dataclass(frozen=True)
class EstimationInputs:
    """What to estimate. `estimate_many` documents the fields."""

    audio: AudioSources | None
    hypothesis: HypothesisSources | None
    manifest: StrPath | None
    uem: UemSource | None
    embeddings: EmbeddingsSource | None
    read_options: ReadOptions
    system: str | DiarizationPipeline | None
    pipeline_options: PipelineOptions

    @property
    def has_audio(self) -> bool:
        return self.audio is not None or self.manifest is not None


class EstimationPlan:
    """A run's recordings and hypotheses. The constructor raises `DercastError` for invalid arguments.

    Attributes:
        recordings: By normalized id, in argument order.
        hypothesis_names: In the order of each recording's results.
    """

    def __init__(self, inputs: EstimationInputs, job: EstimationJob, execution: ExecutionOptions) -> None:
        self.inputs, self.job, self.execution = inputs, job, execution
        self._indexes = read_hypotheses(inputs.hypothesis, inputs.read_options)
        self.recordings = self._find_recordings()
        self._sources: dict[str, TurnsIndex | ManifestTurns | DiarizationPipeline] = dict(self._indexes)
        if any(recording.hypothesis for recording in self.recordings.values()):
            self._add_source(MANIFEST_HYPOTHESIS_NAME, ManifestTurns(self.recordings, inputs.read_options))
        self._pipeline = inputs.pipeline_options.build_pipeline(inputs.system or "light")
        self._is_default_hypothesis = not self._sources and inputs.system is None
        if inputs.system is not None or not self._sources:
            self._add_source(str(self._pipeline), self._pipeline)
        elif self._pipeline != DiarizationPipeline():
            raise DercastError(
                "`embedder`, `step`, `threshold` and the speaker counts configure the built-in diarizer; "
                "pass `system` too, or omit them",
                code="invalid_parameter",
                parameter="system",
            )
        self.hypothesis_names = list(self._sources)
        self._uem_index = UemIndex(inputs.uem, self.recordings)
        self._embeddings = self._resolve_embeddings()
        self._settings = self._describe_settings()

    def build_task(self, recording: Recording) -> EstimationTask:
        """Read the recording's turns. An unreadable input becomes the error of each affected hypothesis."""
        hypotheses: dict[str, Hypothesis] = {}
        differing_ids = {}
        for name, source in self._sources.items():
            if isinstance(source, DiarizationPipeline):
                hypotheses[name] = source
                continue
            hypotheses[name], differing_id = source.get_match(recording)
            if differing_id is not None:
                differing_ids[name] = differing_id
        try:
            uem, embeddings = self._uem_index.get_regions(recording), self._get_embeddings(recording)
        except DercastError as error:
            uem = embeddings = None
            hypotheses = {name: None if turns is None else error for name, turns in hypotheses.items()}
        is_checked = self.job.check_missing and any(turns is None for turns in hypotheses.values())
        provenance = Provenance.from_inputs(
            recording.audio,
            recording.columns,
            hypotheses,
            uem,
            embeddings,
            self._settings,
            *(["check_missing"] if is_checked else []),
            has_embeddings=embeddings is not None,
        )
        notes = self._describe_unused_columns(recording)
        return EstimationTask(recording, hypotheses, provenance, uem, embeddings, differing_ids, notes)

    def iterate_input_paths(self) -> Iterator[object]:
        """Yield everything that the run reads, as the inputs of an `OutputGuard`."""
        yield from iterate_input_paths(self.recordings.values())
        for index in self._indexes.values():
            yield from index.iterate_paths()
        other_inputs = (
            self.inputs.uem,
            self._embeddings,
            self.job.model_options.model,
            self._pipeline.embedder,
        )
        yield from filter(is_path, other_inputs)

    def _find_recordings(self) -> dict[str, Recording]:
        inputs = self.inputs
        if inputs.has_audio:
            recordings = find_recordings(inputs.audio, inputs.manifest)
        elif not (recordings := list_hypothesis_recordings(self._indexes)):
            raise DercastError(
                "nothing to estimate; pass audio, `hypothesis`, or both",
                code="invalid_parameter",
                parameter="audio",
            )
        for index in self._indexes.values():
            index.match_recordings(recordings)
            if inputs.has_audio:
                index.check_matches(recordings)
        return recordings

    def _add_source(self, name: str, source: ManifestTurns | DiarizationPipeline) -> None:
        while name in self._sources:
            name += "'"
        self._sources[name] = source

    def _resolve_embeddings(self) -> Embeddings | Path | None:
        """Return a file, a directory of `<id>.npz` files, or the loaded embeddings."""
        source: Any = self.inputs.embeddings
        if source is None:
            return None
        problem = None
        if len(self._sources) > 1:
            problem = "belong to one hypothesis; estimate each hypothesis in a separate run"
        elif len(self.recordings) > 1 and not (is_path(source) and Path(source).is_dir()):
            problem = "must be a directory with an <id>.npz for each recording if there are several"
        if problem:
            raise DercastError(f"`embeddings` {problem}", code="invalid_parameter", parameter="embeddings")
        if is_path(source):
            return Path(source).absolute()
        return source if isinstance(source, Embeddings) else Embeddings.from_arrays(source)

    def _get_embeddings(self, recording: Recording) -> Embeddings | Path | None:
        source = self._embeddings
        return source / f"{recording.id}.npz" if isinstance(source, Path) and source.is_dir() else source

    def _describe_settings(self) -> list[object]:
        """Return what else results depend on. Loads the models, so that an invalid one fails early."""
        estimator = self.job.model_options.load_estimator(self.execution.load_runtime())
        encoder_name = None
        if self.inputs.has_audio:
            encoder_name = self.execution.get_encoder_name(self._pipeline.embedder)
        else:
            estimator.judge(None, Turns(), id="", hypothesis="")  # Raises if the model requires audio.
        audio_options = self.job.audio_options
        settings: list[object] = [
            estimator.fingerprint,
            encoder_name,
            audio_options.sample_rate,
            audio_options.channel,
        ]
        # Unset options are omitted, so that fingerprints saved before an option existed still match.
        optional_settings = {"track": audio_options.track, "time_unit": self.inputs.read_options.time_unit}
        return settings + [setting for setting in optional_settings.items() if setting[1] is not None]

    def _describe_unused_columns(self, recording: Recording) -> tuple[str, ...]:
        if not self._is_default_hypothesis:
            return ()
        return tuple(
            f"this estimates dercast's built-in diarization, not the file in the manifest's column "
            f"{heading!r}; to estimate that, rename the column to 'hypothesis'"
            for heading in find_turns_columns(recording.columns)
        )
