"""`diarize --system auto`: estimate a hypothesis, then run the fallback diarizer if it is escalated."""

import io
import pickle
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

from dercast.audio import AudioOptions
from dercast.core.errors import DercastError
from dercast.datasets.recordings import Recording
from dercast.datasets.sources import ReadOptions, TurnsIndex, match_sources
from dercast.diarization.options import PipelineOptions
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.estimation.routing_policy import (
    DEFAULT_FALLBACK_DIARIZER,
    Decision,
    RoutingEstimate,
    RoutingPolicy,
)
from dercast.execution.checkpoint import Provenance
from dercast.execution.diarization_job import (
    DiarizationJob,
    DiarizationResult,
    DiarizationStore,
    RoutedDiarization,
)
from dercast.execution.estimation_job import ModelOptions
from dercast.execution.executor import ExecutionOptions, run_tasks
from dercast.routing.options import RoutingOptions
from dercast.routing.stages import (
    FirstStageResult,
    Stages,
    StageTask,
    fingerprint_external_diarizer,
    run_external_diarizer,
)
from dercast.utils.progress import track_progress


@dataclass(slots=True)
class _RecordingState:
    """One recording's progress through the cascade.

    The provenances are taken before the work, so that the next run repeats a file that changes meanwhile.

    Attributes:
        spool_offset: The position of its pickled `FirstStageResult` in the spool file, if it has one there.
    """

    recording: Recording
    first_provenance: Provenance
    fallback_provenance: Provenance
    estimate_provenance: Provenance
    estimate: RoutingEstimate | None = None
    spool_offset: int | None = None

    def get_provenance(self, escalated: bool) -> Provenance:
        return self.fallback_provenance if escalated else self.first_provenance

    def load_first_result(self, spool: IO[bytes]) -> FirstStageResult | None:
        if self.spool_offset is None:
            return None
        spool.seek(self.spool_offset)
        first_result: FirstStageResult = pickle.load(spool)
        return first_result


class CascadeRunner:
    """Saves each estimate in the output directory, so that a killed run or another budget resumes from it."""

    def __init__(
        self,
        recordings: Mapping[str, Recording],
        options: RoutingOptions,
        pipeline_options: PipelineOptions,
        audio_options: AudioOptions,
        execution: ExecutionOptions,
    ) -> None:
        """Raises `DercastError` if the hypothesis, the fallback diarizer or the model cannot be used."""
        self._execution, self._external = execution, options.build_external_diarizer()
        self._read_options = ReadOptions(time_unit=options.time_unit, defer_time_unit=True)
        self._hypothesis = None
        if options.hypothesis is not None:
            self._hypothesis = TurnsIndex(options.hypothesis, self._read_options)
            match_sources(recordings, [self._hypothesis])
        fallback = _build_fallback(options, pipeline_options, is_external=self._external is not None)
        self._policy = RoutingPolicy(
            options.budget, options.escalate_above, options.escalate_confusion, self._hypothesis is None
        )
        light_job = DiarizationJob(
            pipeline_options.keep_speaker_counts().build_pipeline("light"), audio_options
        )
        model_options = ModelOptions(options.model or "default")
        self._stages = Stages(light_job, fallback, self._policy, model_options)
        estimator = model_options.load_estimator(execution.load_runtime())
        model, self._model_fingerprint = estimator.model, estimator.fingerprint
        if not model.requires_audio or (self._policy.needs_confusion and not model.predicts_components):
            raise DercastError(
                f"{options.model}: this model cannot predict a gain; omit `model`, or use a model of the "
                "paper's kind with `escalate_above` alone",
                code="invalid_parameter",
                parameter="model",
                value=options.model,
            )
        # `light`'s settings equal those of a run without routing, so each resumes from the other's files.
        self._first_settings = light_job.describe_settings(execution)
        if fallback:
            self._fallback_settings = DiarizationJob(fallback, audio_options).describe_settings(execution)
        else:
            fingerprint = fingerprint_external_diarizer(self._external)
            self._fallback_settings = (fingerprint, *filter(None, [options.time_unit]))

    def iterate_input_paths(self) -> Iterator[object]:
        """Yield the hypothesis's files, which the output must not replace."""
        yield from self._hypothesis.iterate_paths() if self._hypothesis else ()

    def run(self, recordings: Iterable[Recording], store: DiarizationStore) -> Iterator[DiarizationResult]:
        """Yield each recording's result as soon as it is final."""
        states = []
        for state in map(self._build_state, map(_make_seekable, recordings)):
            try:
                store.check(state.recording, state.first_provenance)
                states.append(state)
            except DercastError as error:
                yield DiarizationResult(state.recording.id, error=error)
        pending = []
        # Under a budget every first result waits for the ranking, and an hour's cache takes megabytes.
        with tempfile.TemporaryFile() as spool:
            for state, decision, first_result in self._iterate_decisions(states, store, spool):
                if isinstance(decision, DercastError):
                    yield DiarizationResult(state.recording.id, error=decision)
                elif result := self._find_result(state, decision, first_result, store):
                    yield result
                else:
                    pending.append((state, decision))
            yield from self._run_second_stage(pending, store, spool)

    def _build_task(self, recording: Recording) -> StageTask:
        return StageTask(recording, self._hypothesis.get_match(recording) if self._hypothesis else None)

    def _build_state(self, recording: Recording) -> _RecordingState:
        first, fallback = self._first_settings, self._fallback_settings
        task = self._build_task(recording)
        if task.hypothesis is not None:
            first += (task.hypothesis,)
        if self._stages.compares_stages(task):
            fallback += (*first, self._model_fingerprint)
        build_provenance = partial(Provenance.from_inputs, recording.audio)
        return _RecordingState(
            recording,
            build_provenance(*first),
            build_provenance(*fallback),
            build_provenance(*first, self._model_fingerprint),
        )

    def _iterate_decisions(
        self, states: list[_RecordingState], store: DiarizationStore, spool: IO[bytes]
    ) -> Iterator[tuple[_RecordingState, Decision | DercastError, FirstStageResult | None]]:
        if self._policy.escalates_all:
            yield from ((state, self._policy.decide(None), None) for state in states)
            return
        for state, outcome in self._run_first_stage(states, store):
            if isinstance(outcome, DercastError):
                yield state, outcome, None
            elif not self._policy.needs_ranking:
                yield state, self._policy.decide(state.estimate), outcome
            elif outcome:
                state.spool_offset = spool.tell()
                pickle.dump(outcome, spool)
        if self._policy.needs_ranking:
            # In argument order, so that ties do not depend on which recording finished first.
            ranked_states = [state for state in states if state.estimate]
            decisions = self._policy.decide_all([state.estimate for state in states if state.estimate])
            for state, decision in zip(ranked_states, decisions, strict=True):
                yield state, decision, state.load_first_result(spool)

    def _run_first_stage(
        self, states: list[_RecordingState], store: DiarizationStore
    ) -> Iterator[tuple[_RecordingState, FirstStageResult | DercastError | None]]:
        """Set each state's `estimate`. The outcome is `None` if that was resumed."""
        pending = {}
        for state in states:
            if values := store.directory and store.directory.get_metadata(state.estimate_provenance):
                state.estimate = RoutingEstimate(*values)
                yield state, None
            else:
                pending[state.recording.id] = state
        tasks = (self._build_task(state.recording) for state in pending.values())
        with closing(run_tasks(self._stages.run_first, tasks, self._execution)) as outcomes:
            for (recording, *_), outcome in track_progress(outcomes, "Estimating", len(pending)):
                state = pending[recording.id]
                if not isinstance(outcome, DercastError):
                    state.estimate = outcome.estimate
                    store.save(recording, state.get_provenance(outcome.escalated), outcome.diarization)
                    if store.directory:
                        store.directory.set_metadata(state.estimate_provenance, outcome.estimate)
                yield state, outcome

    def _find_result(
        self,
        state: _RecordingState,
        decision: Decision,
        first_result: FirstStageResult | None,
        store: DiarizationStore,
    ) -> DiarizationResult | None:
        """Return the result if the selected diarizer has already run, in this run or an earlier one."""
        recording = state.recording
        diarization: Diarization | None
        if first_result and first_result.escalated == decision.escalated:
            diarization, resumed = first_result.diarization, False
        else:
            provenance = state.get_provenance(decision.escalated)
            diarization, resumed = store.load(recording, provenance, self._get_pipeline(decision)), True
        if diarization is None:
            return None
        routed = RoutedDiarization(**vars(diarization), decision=decision)
        return DiarizationResult(recording.id, routed, store.get_path(recording), resumed=resumed)

    def _run_second_stage(
        self, pending: list[tuple[_RecordingState, Decision]], store: DiarizationStore, spool: IO[bytes]
    ) -> Iterator[DiarizationResult]:
        pending_by_id = {state.recording.id: (state, decision) for state, decision in pending}
        with closing(self._iterate_second_outcomes(pending, spool)) as outcomes:
            for recording, outcome in track_progress(outcomes, "Escalating", len(pending)):
                if isinstance(outcome, DercastError):
                    yield DiarizationResult(recording.id, error=outcome)
                    continue
                state, decision = pending_by_id[recording.id]
                routed = RoutedDiarization(**vars(outcome), decision=decision)
                yield store.save(recording, state.get_provenance(decision.escalated), routed)

    def _iterate_second_outcomes(
        self, pending: list[tuple[_RecordingState, Decision]], spool: IO[bytes]
    ) -> Generator[tuple[Recording, Diarization | DercastError]]:
        tasks = (
            self._build_task(state.recording)._replace(
                escalated=decision.escalated,
                cache=first.cache if (first := state.load_first_result(spool)) else None,
            )
            for state, decision in pending
            if not (decision.escalated and self._external)
        )
        with closing(run_tasks(self._stages.run_second, tasks, self._execution)) as outcomes:
            yield from ((task.recording, outcome) for task, outcome in outcomes)
        for state, decision in pending:
            if decision.escalated and self._external:
                recording = state.recording
                try:
                    yield (
                        recording,
                        run_external_diarizer(self._external, recording, self._read_options, state.estimate),
                    )
                except DercastError as error:
                    yield recording, error

    def _get_pipeline(self, decision: Decision) -> DiarizationPipeline | None:
        """Return the diarizer of a saved result, or `None` if it is unknown or the caller's."""
        if self._hypothesis or (decision.escalated and decision.estimate):
            return None
        return self._stages.fallback if decision.escalated else self._stages.light_job.pipeline


def _build_fallback(
    options: RoutingOptions, pipeline_options: PipelineOptions, *, is_external: bool
) -> DiarizationPipeline | None:
    """Return the built-in fallback diarizer, or `None` if `is_external`."""
    if not is_external:
        return pipeline_options.build_pipeline(
            options.robust if isinstance(options.robust, DiarizationPipeline) else DEFAULT_FALLBACK_DIARIZER
        )
    # Speaker counts also configure `light`, which a hypothesis replaces.
    used_options = pipeline_options.keep_speaker_counts() if options.hypothesis is None else PipelineOptions()
    for name, value in vars(pipeline_options).items():
        if value != getattr(used_options, name):
            raise DercastError(
                f"options such as `{name}` configure the built-in diarizers; omit them if the fallback "
                "diarizer is a function or a command",
                code="invalid_parameter",
                parameter=name,
                value=value,
            )
    return None


def _make_seekable(recording: Recording) -> Recording:
    """Buffer a stream, such as a download, in memory: the fallback diarizer may read it again."""
    file: Any = recording.audio
    if (
        hasattr(file, "read")
        and not isinstance(file, io.TextIOBase)
        and not getattr(file, "seekable", bool)()
    ):
        return replace(recording, audio=io.BytesIO(file.read()))
    return recording
