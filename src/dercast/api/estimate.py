"""Estimate a diarization's error rate without a reference, for one recording or many."""

import logging
from collections.abc import Collection, Iterator

from dercast.api.estimation_batch import run_batch
from dercast.api.exports import OutputOptions, open_exports
from dercast.audio import AudioOptions, AudioSource, Track
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.hypotheses import HypothesisSources
from dercast.datasets.recordings import AudioSources, is_single_recording
from dercast.datasets.sources import ReadOptions
from dercast.diarization.options import PipelineOptions
from dercast.diarization.pipeline import DiarizationPipeline
from dercast.estimation.estimator import Estimator
from dercast.estimation.results import Estimate
from dercast.estimation.routing_policy import RoutingPolicy
from dercast.execution.estimation_job import EstimationJob, ModelOptions
from dercast.execution.estimation_plan import EmbeddingsSource, EstimationInputs, EstimationPlan
from dercast.execution.executor import ExecutionOptions
from dercast.formats import TurnsSource
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource

log = logging.getLogger("dercast")

_NOT_SINGLE_MESSAGE = "estimate() takes one recording and one hypothesis; use estimate_many() for several"


def estimate(
    audio: AudioSource | None = None,
    hypothesis: TurnsSource | None = None,
    *,
    uem: UemSource | None = None,
    format: str | None = None,
    time_unit: TimeUnit | None = None,
    embeddings: EmbeddingsSource | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    track: Track | None = None,
    model: StrPath | Estimator = "default",
    expect: Collection[str] = (),
    collar: float | None = None,
    skip_overlap: bool = False,
    full_dnsmos: bool = False,
    features: bool = True,
    escalate_above: float | None = None,
    escalate_confusion: float | None = None,
    system: str | DiarizationPipeline | None = None,
    embedder: StrPath | None = None,
    step: float | None = None,
    threshold: float | None = None,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    output: StrPath | None = None,
    report: StrPath | None = None,
    embed_audio: bool = False,
    csv: StrPath | None = None,
    turns_csv: StrPath | None = None,
    labels: StrPath | None = None,
    trusted: StrPath | None = None,
    max_risk: float | None = None,
    min_duration: float | None = None,
    keep_fraction: float | None = None,
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Estimate:
    """Estimate one hypothesis's DER on one recording. Any number of threads may call this at once.

    Args:
        audio: A path, an open binary file, a file's bytes, or an array with its `sample_rate`. If `None`,
            the turns-only model is used.
        hypothesis: A file, `Turns`, (start, end, speaker) tuples, parsed JSON, a DataFrame or a pyannote
            result. If `None`, the audio is diarized by `system`.

    `estimate_many` documents the other arguments.

    Raises:
        DercastError: If an input or argument cannot be used.
    """
    if audio is not None and not is_single_recording(audio):
        raise DercastError(_NOT_SINGLE_MESSAGE, code="invalid_parameter", parameter="audio")
    read_options = ReadOptions(format, time_unit, defer_time_unit=True)
    pipeline_options = PipelineOptions(embedder, step, threshold, num_speakers, min_speakers, max_speakers)
    outputs = OutputOptions(
        output,
        report,
        embed_audio,
        csv,
        labels,
        trusted,
        max_risk,
        overwrite,
        turns_csv=turns_csv,
        min_duration=min_duration,
        keep_fraction=keep_fraction,
    )
    plan = _build_plan(
        EstimationInputs(audio, hypothesis, None, uem, embeddings, read_options, system, pipeline_options),
        EstimationJob(
            ModelOptions(model, expect, full_dnsmos, features, collar, skip_overlap),
            AudioOptions(sample_rate, channel, track),
            routing_policy=RoutingPolicy(None, escalate_above, escalate_confusion),
        ),
        ExecutionOptions(networks, device, jobs, scheduler),
        outputs,
    )
    if len(plan.recordings) > 1 or len(plan.hypothesis_names) > 1:
        raise DercastError(_NOT_SINGLE_MESSAGE, code="invalid_parameter", parameter="hypothesis")
    if output is not None or scheduler is not None:
        [result] = run_batch(plan, outputs)
        if result.code is not None:
            raise DercastError(str(result.message), code=result.code)
        return result
    [task] = map(plan.build_task, plan.recordings.values())
    with open_exports(outputs, plan, outputs.build_guard(plan)) as export_results:
        result = plan.job.estimate_single(task, plan.execution.limit_for_single_recording().load_runtime())
        export_results(task, [result])
    return result


def estimate_many(
    audio: AudioSources | None = None,
    hypothesis: HypothesisSources | None = None,
    *,
    manifest: StrPath | None = None,
    check_missing: bool = False,
    uem: UemSource | None = None,
    format: str | None = None,
    time_unit: TimeUnit | None = None,
    embeddings: EmbeddingsSource | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    track: Track | None = None,
    model: StrPath | Estimator = "default",
    expect: Collection[str] = (),
    collar: float | None = None,
    skip_overlap: bool = False,
    full_dnsmos: bool = False,
    features: bool = True,
    budget: float | None = None,
    escalate_above: float | None = None,
    escalate_confusion: float | None = None,
    system: str | DiarizationPipeline | None = None,
    embedder: StrPath | None = None,
    step: float | None = None,
    threshold: float | None = None,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    output: StrPath | None = None,
    report: StrPath | None = None,
    embed_audio: bool = False,
    csv: StrPath | None = None,
    turns_csv: StrPath | None = None,
    labels: StrPath | None = None,
    trusted: StrPath | None = None,
    max_risk: float | None = None,
    min_duration: float | None = None,
    keep_fraction: float | None = None,
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Estimate]:
    """Return an iterator over an estimate for each recording and hypothesis, in argument order.

    Invalid arguments raise `DercastError` at once; the work is done as the iterator is consumed. A recording
    that fails has the status `error` and a `code`, and the run continues.

    Args:
        audio: Files, directories or manifests. If `None`, the turns-only model is used.
        hypothesis: A file, a directory or turns; or a list of those, which are ranked.
        manifest: A CSV or TSV table with an "audio" column, or NeMo's JSON lines.
        check_missing: Whether to decode each recording that is missing from a hypothesis, and report
            `no-speech` instead of `no-hypothesis` if it contains no speech.
        uem: The regions to estimate: a file, (start, end) pairs in seconds, or a mapping from ids to pairs.
        format, time_unit: The hypothesis's, where they cannot be detected.
        embeddings: The diarizer's speaker embeddings: an .npz file, a directory of `<id>.npz`, or arrays.
        sample_rate: An array's sample rate, in Hz.
        channel, track: The channel and the audio track to use, counted from 1. By default they are mixed.
        model: A built-in model's name, a model file, or a loaded `Estimator`.
        expect, collar, skip_overlap, full_dnsmos, features, networks, device: As for `Estimator`.
        escalate_above, escalate_confusion: Add a `decision`, to escalate above this DER or confusion.
        budget: Add a `decision`, to escalate this fraction of the audio in order of estimated error. No
            estimate is yielded until all are computed.
        system: The built-in diarizer to estimate; `light` if there is no other hypothesis.
        embedder, step, threshold, num_speakers, min_speakers, max_speakers: Override `system`'s settings.
        output: A JSON lines file that results are saved to as they finish, and resumed from.
        report, csv: An HTML page and a table, written after the last estimate has been consumed.
        turns_csv: A table with a row for each turn: its risk, suggested speaker and faults.
        embed_audio: Whether `report` contains the audio instead of linking to it.
        labels: A directory for Audacity labels of the risky regions.
        trusted: A directory for pseudo-labels: the reliable chunks as RTTM, UEM, and Lhotse and NeMo
            manifests. The manifests are written after the last estimate has been consumed.
        max_risk, min_duration: A chunk's maximum expected DER (0.2) and minimum length in seconds (10).
        keep_fraction: Instead of `max_risk`, the fraction of the whole run's speech to keep.
        overwrite: Whether to replace files that are not dercast's unedited output. Inputs never are.
        jobs: The number of cores to use; by default, all.
        scheduler: The address of a Dask scheduler to run on.
    """
    read_options = ReadOptions(format, time_unit, defer_time_unit=True)
    pipeline_options = PipelineOptions(embedder, step, threshold, num_speakers, min_speakers, max_speakers)
    outputs = OutputOptions(
        output,
        report,
        embed_audio,
        csv,
        labels,
        trusted,
        max_risk,
        overwrite,
        turns_csv=turns_csv,
        min_duration=min_duration,
        keep_fraction=keep_fraction,
    )
    policy = RoutingPolicy(budget, escalate_above, escalate_confusion)
    plan = _build_plan(
        EstimationInputs(
            audio, hypothesis, manifest, uem, embeddings, read_options, system, pipeline_options
        ),
        EstimationJob(
            ModelOptions(model, expect, full_dnsmos, features, collar, skip_overlap),
            AudioOptions(sample_rate, channel, track),
            check_missing or policy.has_rule,
            policy,
        ),
        ExecutionOptions(networks, device, jobs, scheduler),
        outputs,
    )
    return run_batch(plan, outputs)


def _build_plan(
    inputs: EstimationInputs, job: EstimationJob, execution: ExecutionOptions, outputs: OutputOptions
) -> EstimationPlan:
    """Reject arguments that contradict each other, and resolve the inputs."""
    if not inputs.has_audio:
        _reject_arguments(
            "requires audio or `manifest`",
            system=inputs.system,
            embeddings=inputs.embeddings,
            channel=job.audio_options.channel,
            track=job.audio_options.track,
            labels=outputs.labels,
            trusted=outputs.trusted,
        )
    model_options = job.model_options
    if isinstance(model_options.model, Estimator):
        _reject_arguments(
            "cannot be combined with a loaded Estimator, which runs in this process with its own settings",
            networks=None
            if execution.model_directory == ExecutionOptions().model_directory
            else execution.model_directory,
            device=None if execution.device == "cpu" else execution.device,
            scheduler=execution.scheduler,
            expect=model_options.expect or None,
            collar=model_options.collar,
            skip_overlap=model_options.skip_overlap or None,
            full_dnsmos=model_options.full_dnsmos or None,
            features=None if model_options.features else False,
        )
        execution = ExecutionOptions(jobs=execution.jobs, runtime=model_options.model.networks)
    plan = EstimationPlan(inputs, job, execution)
    if job.routing_policy.needs_confusion:
        estimator = model_options.load_estimator(execution.load_runtime())
        if not estimator.model.predicts_components:
            _reject_arguments(
                "requires a model that predicts confusion; pass `escalate_above`, or omit `model`",
                escalate_confusion=job.routing_policy.escalate_confusion,
            )
    if not inputs.has_audio:
        log.info("No audio was passed, so the turns-only model is used.")
    return plan


def _reject_arguments(reason: str, **arguments: object) -> None:
    """Raise `DercastError` for the first of `arguments` that is not `None`."""
    for parameter, value in arguments.items():
        if value is not None:
            raise DercastError(
                f"`{parameter}` {reason}", code="invalid_parameter", parameter=parameter, value=value
            )
