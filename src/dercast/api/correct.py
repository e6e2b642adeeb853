"""`dercast.correct`: apply the confident suggestions, and write each hypothesis in its own format."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from dercast.audio import AudioOptions, Track
from dercast.core.errors import DercastError
from dercast.core.revision import Revision
from dercast.core.types import StrPath
from dercast.correction.edits import apply_edits
from dercast.correction.outputs import check_extension, get_extension
from dercast.correction.planning import plan_edits
from dercast.correction.results import Correction
from dercast.datasets.discovery import find_recordings
from dercast.datasets.recordings import AudioSources, Recording, is_path, iterate_input_paths
from dercast.datasets.sources import ReadOptions, TurnsIndex
from dercast.estimation.estimator import Estimator
from dercast.execution.correction_job import CorrectionJob, CorrectionTask, Reassignment
from dercast.execution.estimation_job import ModelOptions
from dercast.execution.executor import ExecutionOptions, run_tasks_in_order
from dercast.formats.registry import TimeUnit
from dercast.formats.rewriting import SourceRecording, open_document
from dercast.utils.output_files import OutputFile, OutputGuard, check_unique_file_names, make_file_name
from dercast.utils.progress import track_progress


def correct(
    audio: AudioSources,
    hypothesis: StrPath,
    output: StrPath | None = None,
    *,
    min_probability: float | None = None,
    format: str | None = None,
    time_unit: TimeUnit | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    track: Track | None = None,
    model: StrPath | Estimator = "default",
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Correction]:
    """Correct the speakers and a time offset of each recording's hypothesis, and return the changes.

    With several recordings, one that fails has the status `error`; a single recording's failure is raised.

    Args:
        audio: Files or directories, or one open file or array.
        hypothesis: A file or a directory. It is never modified.
        output: A file, or a directory that gets `<id>` with the extension of each hypothesis.
            If `None`, nothing is written.
        min_probability: The probability that a suggestion needs to be applied. By default it must be
            more probable than the current speaker, or reach 0.6 if there is little to correct.

    `estimate_many` documents the other arguments.
    """
    _validate_arguments(hypothesis, min_probability)
    recordings = find_recordings(audio)
    run = _CorrectionRun(recordings, Path(hypothesis), ReadOptions(format, time_unit, defer_time_unit=True))
    if output is not None:
        inputs = [*iterate_input_paths(recordings.values()), *run.index.iterate_paths(), model]
        run.prepare_outputs(output, OutputGuard(inputs, overwrite=overwrite))
    job = CorrectionJob(
        ModelOptions(model, features=False), AudioOptions(sample_rate, channel, track), min_probability
    )
    runtime = model.networks if isinstance(model, Estimator) else None
    execution = ExecutionOptions(networks, device, jobs, scheduler, runtime)
    job.model_options.load_estimator(execution.load_runtime()).check_suggests_speakers()
    with closing(run_tasks_in_order(job, run.iterate_tasks(), execution)) as outcomes:
        for task, outcome in track_progress(outcomes, "Recordings", len(run.paths)):
            run.apply_outcome(task.recording, outcome)
    return run.finish()


def _validate_arguments(hypothesis: object, min_probability: float | None) -> None:
    if not is_path(hypothesis):
        message = f"`hypothesis` must be the path of a file or a directory, got {type(hypothesis).__name__}"
        raise DercastError(message, code="invalid_parameter", parameter="hypothesis")
    if min_probability is not None and not 0.5 <= min_probability <= 1:
        raise DercastError(
            f"`min_probability` must be in [0.5, 1], got {min_probability}",
            code="invalid_parameter",
            parameter="min_probability",
            value=min_probability,
        )


class _CorrectionRun:
    """The files of one run. Every input and output is checked before any audio is analyzed.

    Attributes:
        paths: By recording id, the file of each hypothesis that can be corrected.
    """

    def __init__(self, recordings: Mapping[str, Recording], hypothesis: Path, options: ReadOptions) -> None:
        self._recordings = list(recordings.values())
        self._open_document = lru_cache(2)(lambda p: open_document(p, options.format, options.time_unit))
        self._results: dict[str, Correction] = {}
        self._outputs: dict[str, OutputFile] = {}
        self._single_output: OutputFile | None = None
        self._revisions: dict[SourceRecording, Revision] = {}
        self.paths: dict[str, Path] = {}
        self.index = TurnsIndex(hypothesis, options)
        self.index.match_recordings(recordings)
        self.index.check_matches(recordings)
        for recording in self._recordings:
            try:
                self._locate_hypothesis(recording, hypothesis)
            except DercastError as error:
                self._record_error(recording, error)

    def _locate_hypothesis(self, recording: Recording, hypothesis: Path) -> None:
        turns = self.index.get_turns(recording)
        if isinstance(turns, DercastError):
            raise turns
        if turns is None:
            message = f"{hypothesis} has no turns with this id"
            self._results[recording.id] = Correction(recording.id, None, "no-hypothesis", message=message)
        else:
            path, _ = self.index.get_location(recording)
            self._open_document(path)
            self.paths[recording.id] = path

    def _record_error(self, recording: Recording, error: DercastError) -> None:
        if len(self._recordings) == 1:
            raise error
        path = self.paths.get(recording.id)
        self._results[recording.id] = Correction(
            recording.id, str(path) if path else None, "error", message=error.cli_message, code=error.code
        )

    def prepare_outputs(self, output: StrPath, guard: OutputGuard) -> None:
        path = Path(output)
        if path.is_dir() or not (path.suffix or path.exists()) or os.fspath(output).endswith(("/", os.sep)):
            check_unique_file_names(self.paths)
            for recording_id, source in self.paths.items():
                file_name = make_file_name(recording_id, get_extension(source))
                self._outputs[recording_id] = guard.prepare(path / file_name, "correct")
        elif len(sources := set(self.paths.values())) > 1:
            message = f"`output` must be a directory for {len(sources)} hypothesis files, got {path}"
            raise DercastError(message, code="invalid_parameter", parameter="output", value=str(path))
        elif sources:
            check_extension(path, sources.pop())
            self._single_output = guard.prepare(path, "correct")

    def iterate_tasks(self) -> Iterator[CorrectionTask]:
        for recording in self._recordings:
            if path := self.paths.get(recording.id):
                turns, differing_id = self.index.get_match(recording)
                if isinstance(turns, DercastError):
                    self._record_error(recording, turns)
                elif turns is not None:
                    yield CorrectionTask(recording, turns, path.name, differing_id)

    def apply_outcome(self, recording: Recording, outcome: Reassignment | DercastError) -> None:
        try:
            if isinstance(outcome, DercastError):
                raise outcome
            self._results[recording.id] = self._apply_estimate(recording, outcome)
        except DercastError as error:
            self._record_error(recording, error)

    def _apply_estimate(self, recording: Recording, reassignment: Reassignment) -> Correction:
        estimate, (path, entry_id) = reassignment.estimate, self.index.get_location(recording)
        document = self._open_document(path)
        source = document.select(entry_id, estimate.duration)
        changes, edits = plan_edits(
            source.turns, reassignment.parts, reassignment.offset, lambda index: source.get_turn(index)[1]
        )
        revision = apply_edits(source.turns, edits, source.words)
        if output := self._outputs.get(recording.id):
            output.write(document.rewrite({source: revision}, is_exclusive=True))
        elif output := self._single_output:
            self._revisions[source] = revision
        notes = (*estimate.notes, *([document.rewriter.note] if edits and document.rewriter.note else []))
        result = Correction(recording.id, str(path), estimate.status, tuple(changes), notes=notes)
        return replace(result, output=str(output.path) if output else None, message=estimate.message)

    def finish(self) -> list[Correction]:
        """Write the file that the recordings share, if there is one, and return the results in order."""
        if self._single_output and self._revisions:
            self._single_output.write(next(iter(self._revisions)).document.rewrite(self._revisions))
        return [self._results[recording.id] for recording in self._recordings]
