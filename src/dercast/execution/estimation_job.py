"""The work that `estimate` does on one recording. Jobs and tasks are picklable, for worker processes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from dercast.analysis import AudioAnalysis
from dercast.audio import AudioOptions
from dercast.core.embeddings import Embeddings, load_embeddings
from dercast.core.errors import DercastError
from dercast.core.intervals import Segments
from dercast.core.turns import MAX_SECONDS, Turns
from dercast.core.types import StrPath
from dercast.datasets.recordings import Recording
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.error_models.registry import BUILTIN_MODEL_NAMES
from dercast.estimation.estimator import Estimator
from dercast.estimation.result_file import SavedEstimate
from dercast.estimation.results import Estimate
from dercast.estimation.routing_policy import RoutingPolicy
from dercast.execution.checkpoint import Provenance, get_file_signature
from dercast.execution.decisions import add_decisions
from dercast.execution.executor import RECORDING_ERRORS, to_dercast_error
from dercast.formats import fit_to_audio
from dercast.pretrained import InferenceRuntime
from dercast.utils.threads import limit_blas_threads

type Hypothesis = Turns | DiarizationPipeline | DercastError | None
"""The turns, the pipeline that makes them, the error that prevents reading them, or `None` if missing."""


@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `Estimator`, or a loaded one as `model`."""

    model: StrPath | Estimator = "default"
    expect: Collection[str] = ()
    full_dnsmos: bool = False
    features: bool = True
    collar: float | None = None
    skip_overlap: bool = False

    def __post_init__(self) -> None:
        causes = [self.expect] if isinstance(self.expect, str) else self.expect
        object.__setattr__(self, "expect", tuple(sorted(causes)))
        if not isinstance(self.model, Estimator) and self.model not in BUILTIN_MODEL_NAMES:
            # A cluster's workers have another working directory.
            object.__setattr__(self, "model", Path(self.model).absolute())

    def load_estimator(self, runtime: InferenceRuntime) -> Estimator:
        """Return the estimator, which each process loads once for each version of the model's file."""
        if isinstance(self.model, Estimator):
            return self.model
        file_signature = get_file_signature(self.model) if isinstance(self.model, Path) else None
        return _load_estimator(self, runtime, file_signature)


@lru_cache(4)
def _load_estimator(options: ModelOptions, runtime: InferenceRuntime, file_signature: object) -> Estimator:
    return Estimator(**vars(options), networks=runtime)


@dataclass(frozen=True, eq=False)
class EstimationTask:
    """One recording's inputs.

    Attributes:
        hypotheses: By name.
        provenance: What the results are computed from.
        differing_ids: By hypothesis name, its id where that differs from the recording's.
        notes: Added to each result's notes.
    """

    recording: Recording
    hypotheses: Mapping[str, Hypothesis]
    provenance: Provenance
    uem: Segments | None = None
    embeddings: Embeddings | Path | None = None
    differing_ids: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class EstimationJob:
    """The options that all of a run's tasks share.

    Attributes:
        check_missing: Whether a recording that is missing from a hypothesis is checked for speech.
        routing_policy: The rule of each result's `decision`.
    """

    model_options: ModelOptions
    audio_options: AudioOptions
    check_missing: bool = False
    routing_policy: RoutingPolicy = field(default_factory=RoutingPolicy)

    def __call__(self, task: EstimationTask, runtime: InferenceRuntime) -> list[SavedEstimate]:
        """Return a result for each hypothesis, from one analysis. A failed one has the status `error`."""
        estimator = self.model_options.load_estimator(runtime)
        analysis = self._analyze_audio(estimator, task)
        estimates = []
        for name in task.hypotheses:
            try:
                estimates.append(self._estimate_hypothesis(estimator, analysis, task, name))
            except RECORDING_ERRORS as error:
                estimates.append(Estimate.from_error(task.recording.id, name, to_dercast_error(error)))
        return _build_results(task, estimates)

    @limit_blas_threads()
    def estimate_single(self, task: EstimationTask, runtime: InferenceRuntime) -> SavedEstimate:
        """Return the result of the task's only hypothesis, or raise `DercastError`."""
        [name] = task.hypotheses
        estimator = self.model_options.load_estimator(runtime)
        estimate = self._estimate_hypothesis(estimator, self._analyze_audio(estimator, task), task, name)
        return add_decisions(self.routing_policy, _build_results(task, [estimate]))[0]

    def _analyze_audio(self, estimator: Estimator, task: EstimationTask) -> AudioAnalysis | None:
        is_needed = any(
            self.check_missing if hypothesis is None else not isinstance(hypothesis, DercastError)
            for hypothesis in task.hypotheses.values()
        )
        if task.recording.audio is None or not is_needed:
            return None
        return estimator.analyse(task.recording.audio, **vars(self.audio_options))

    def _estimate_hypothesis(
        self, estimator: Estimator, analysis: AudioAnalysis | None, task: EstimationTask, name: str
    ) -> Estimate:
        hypothesis, embeddings = task.hypotheses[name], task.embeddings
        diarization: Turns | Diarization
        if isinstance(hypothesis, DercastError):
            # A copy: tasks may share the error, and a traceback would keep the analysis alive.
            raise to_dercast_error(hypothesis)
        if isinstance(hypothesis, Turns):
            diarization = fit_to_audio(hypothesis, analysis.duration if analysis else None)
        elif isinstance(hypothesis, DiarizationPipeline):
            assert analysis, "a pipeline is only planned for a recording with audio"
            diarization = hypothesis(analysis)
        elif self.check_missing and analysis and not estimator.has_speech(analysis, task.uem):
            diarization = Turns()  # RTTM has no line for a recording without speech.
        else:
            duration = analysis.duration if self.check_missing and analysis else None
            return replace(_build_missing_estimate(task, name), duration=duration)
        estimate = estimator.judge(
            analysis,
            diarization,
            id=task.recording.id,
            hypothesis=name,
            uem=task.uem,
            embeddings=load_embeddings(embeddings) if isinstance(embeddings, Path) else embeddings,
            hypothesis_id=task.differing_ids.get(name),
        )
        turns = diarization if isinstance(diarization, Turns) else diarization.turns
        unrated_turns = [list(turn[:3]) for turn in turns] if estimate.turns is None else None
        uem = None if task.uem is None else task.uem.clip(max=MAX_SECONDS).tolist()
        return SavedEstimate(**vars(estimate), uem=uem, unrated_turns=unrated_turns)


def build_error_results(task: EstimationTask, error: DercastError) -> list[SavedEstimate]:
    """Return the results of a task whose audio could not be analyzed."""
    estimates = [
        _build_missing_estimate(task, name)
        if hypothesis is None
        else Estimate.from_error(task.recording.id, name, error)
        for name, hypothesis in task.hypotheses.items()
    ]
    return _build_results(task, estimates)


def _build_missing_estimate(task: EstimationTask, name: str) -> Estimate:
    return Estimate(task.recording.id, name, "no-hypothesis", message=f"{name} has no turns with this id")


def _build_results(task: EstimationTask, estimates: list[Estimate]) -> list[SavedEstimate]:
    """Rank the estimates, and add the recording's metadata and provenance."""
    recording, inputs = task.recording, task.provenance.serialize()
    ders = [estimate.der for estimate in estimates if estimate.der is not None]
    results = []
    for estimate in estimates:
        rank = None
        if len(estimates) > 1 and estimate.der is not None:
            rank = 1 + sum(der < estimate.der for der in ders)
        result = replace(SavedEstimate(**vars(estimate)), inputs=inputs)
        notes = (*estimate.notes, *task.notes)
        results.append(
            replace(result, rank=rank, notes=notes, audio=recording.location, columns=recording.columns)
        )
    return results
