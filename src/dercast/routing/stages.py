"""The cascade's work on one recording: a hypothesis with its estimate, then perhaps the fallback diarizer."""

import inspect
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dercast.analysis import AnalysisCache, AudioAnalysis
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.datasets.recordings import Recording
from dercast.datasets.sources import ReadOptions, TurnsMatch
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.estimation.checks import check_alignment
from dercast.estimation.estimator import Estimator
from dercast.estimation.routing_policy import RoutingEstimate, RoutingPolicy
from dercast.execution.diarization_job import DiarizationJob
from dercast.execution.estimation_job import ModelOptions
from dercast.features.inputs import EstimationInput
from dercast.formats import fit_to_audio
from dercast.pretrained import InferenceRuntime
from dercast.routing.command import DiarizerCommand
from dercast.routing.options import ExternalDiarizer


class StageTask(NamedTuple):
    """One recording's input to a stage.

    Attributes:
        hypothesis: The caller's turns, or `None` if the first stage is `light`.
        escalated: For the second stage, whether to run the fallback diarizer or repeat the first stage's.
        cache: Model outputs from the first stage.
    """

    recording: Recording
    hypothesis: TurnsMatch | None
    escalated: bool = False
    cache: AnalysisCache | None = None


class FirstStageResult(NamedTuple):
    """The outcome of `Stages.run_first`.

    Attributes:
        estimate: Of the first stage's hypothesis.
        diarization: The fallback diarizer's if `escalated`, and otherwise the first stage's.
        cache: Model outputs that the fallback diarizer can reuse if it runs later.
    """

    estimate: RoutingEstimate
    diarization: Diarization
    escalated: bool = False
    cache: AnalysisCache | None = None


@dataclass(frozen=True)
class Stages:
    """Picklable, for worker processes. `fallback` is `None` if it is the caller's, which runs inline."""

    light_job: DiarizationJob
    fallback: DiarizationPipeline | None
    policy: RoutingPolicy
    model_options: ModelOptions

    def run_first(self, task: StageTask, runtime: InferenceRuntime) -> FirstStageResult:
        """Run `fallback` too if the decision does not depend on other recordings."""
        analysis = self.light_job.analyze_audio(task.recording, runtime)
        diarization = self._build_first_diarization(task, analysis)
        estimate = self._estimate(analysis, diarization)
        if not (self.fallback and self.policy.decide(estimate).escalated):
            return FirstStageResult(estimate, diarization)
        if self.policy.needs_ranking:
            return FirstStageResult(estimate, diarization, cache=analysis.export_cache())
        return FirstStageResult(estimate, self._run_fallback(task, analysis), escalated=True)

    def run_second(self, task: StageTask, runtime: InferenceRuntime) -> Diarization:
        analysis = self.light_job.analyze_audio(task.recording, runtime)
        analysis.import_cache(task.cache or {})
        return (self._run_fallback if task.escalated else self._build_first_diarization)(task, analysis)

    def compares_stages(self, task: StageTask) -> bool:
        """Return whether estimates select an escalated result. `budget=1` on `light` estimates nothing."""
        return bool(self.fallback) and not (self.policy.escalates_all and task.hypothesis is None)

    def _build_first_diarization(self, task: StageTask, analysis: AudioAnalysis) -> Diarization:
        if task.hypothesis is None:
            return self.light_job.pipeline(analysis)
        source, differing_id = task.hypothesis
        if isinstance(source, DercastError):
            raise source.with_message(str(source))  # A copy: tasks may share the error.
        turns = fit_to_audio(source or Turns(), analysis.duration)
        check_alignment(EstimationInput(analysis, turns), "the hypothesis", differing_id)
        return Diarization(turns, None, notes=(*analysis.audio.notes, *turns.notes))

    def _run_fallback(self, task: StageTask, analysis: AudioAnalysis) -> Diarization:
        """The fallback is often the worse one on real audio, so the lower estimate selects the result."""
        assert self.fallback
        diarization = self.fallback(analysis)
        if not self.compares_stages(task):
            return diarization
        first = self._build_first_diarization(task, analysis)
        first_der, fallback_der = (self._estimate(analysis, one).der for one in (first, diarization))
        if first_der is None or (fallback_der is not None and fallback_der < first_der):
            return diarization
        note = f"the first hypothesis was kept, because the estimated DER of {self.fallback} is not lower"
        return replace(first, notes=(*first.notes, note))

    def _estimate(self, analysis: AudioAnalysis, diarization: Diarization) -> RoutingEstimate:
        estimator = self.model_options.load_estimator(analysis.runtime)
        return compute_routing_estimate(estimator, analysis, diarization)


def compute_routing_estimate(
    estimator: Estimator, analysis: AudioAnalysis, diarization: Diarization
) -> RoutingEstimate:
    """Run the error model alone, without the cost of the advice and the paper's features."""
    analysis.audio.check_quantization()
    if not (len(diarization.turns) if diarization.system else estimator.has_speech(analysis)):
        return RoutingEstimate(analysis.duration)
    if not len(diarization.turns):
        return RoutingEstimate.from_empty_hypothesis(analysis.duration)
    prediction = estimator.model.predict(EstimationInput.from_hypothesis(analysis, diarization))
    confusion = prediction.components[2] if prediction.components else None
    return RoutingEstimate(
        analysis.duration, prediction.total, prediction.der, confusion, analysis.audio.has_separate_channels
    )


def run_external_diarizer(
    diarizer: ExternalDiarizer,
    recording: Recording,
    read_options: ReadOptions,
    estimate: RoutingEstimate | None,
) -> Diarization:
    """Raise `DercastError` if `diarizer` fails. `estimate` is the first stage's, if that ran."""
    if isinstance(diarizer, DiarizerCommand):
        turns = diarizer.diarize(recording, read_options)
        if not len(turns) and estimate and estimate.der is not None:
            raise DercastError(
                "`robust_command` returned no turns, but the recording has speech; it must print them, or "
                "write them to {output}",
                code="diarizer_failed",
            )
    else:
        if seek := getattr(recording.audio, "seek", None):
            seek(0)
        try:
            source: Any = diarizer(recording.audio)
        except Exception as error:  # The caller's code, such as a request to a service: the run continues.
            raise DercastError(f"the robust function failed: {error!r}", code="diarizer_failed") from error
        [turns] = read_options.load({recording.id: source}).values()
    turns = fit_to_audio(turns, estimate.duration if estimate else None)
    return Diarization(turns, None, notes=turns.notes)


def fingerprint_external_diarizer(diarizer: Any) -> str:
    """Return text that is stable across runs until a command's arguments or a function's source change."""
    if isinstance(diarizer, DiarizerCommand):
        return repr(diarizer.arguments)
    fingerprint = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(diarizer))
    with suppress(OSError, TypeError):
        fingerprint += inspect.getsource(diarizer)
    return fingerprint
