"""Find who spoke when, in one recording or many."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from dercast.audio import AudioOptions, AudioSource, Track
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.discovery import find_recordings
from dercast.datasets.recordings import AudioSources, Recording, is_single_recording
from dercast.diarization.options import PipelineOptions
from dercast.diarization.pipeline import Diarization, DiarizationPipeline
from dercast.execution.diarization_job import (
    DiarizationJob,
    DiarizationResult,
    DiarizationRunner,
    DiarizationStore,
)
from dercast.execution.executor import ExecutionOptions
from dercast.formats import TurnsSource
from dercast.formats.registry import TimeUnit
from dercast.routing.options import DiarizerCallback, RoutingOptions


def diarize(
    audio: AudioSource,
    *,
    system: str | DiarizationPipeline | None = None,
    embedder: StrPath | None = None,
    step: float | None = None,
    threshold: float | None = None,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    budget: float | None = None,
    escalate_above: float | None = None,
    escalate_confusion: float | None = None,
    model: StrPath | None = None,
    hypothesis: TurnsSource | None = None,
    robust: DiarizerCallback | DiarizationPipeline | None = None,
    robust_command: str | Sequence[StrPath] | None = None,
    robust_timeout: float | None = None,
    time_unit: TimeUnit | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    track: Track | None = None,
    output: StrPath | None = None,
    format: str = "rttm",
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Diarization:
    """Diarize one recording: a path, an open binary file, or an array with its `sample_rate`.

    `diarize_many` documents the other arguments.

    Raises:
        DercastError: If the recording or an argument cannot be used.
    """
    if not is_single_recording(audio):
        raise DercastError(
            "diarize() takes one recording; use diarize_many() for a directory, list or manifest",
            code="invalid_parameter",
            parameter="audio",
        )
    [result] = _start_run(
        find_recordings(audio),
        partial(DiarizationStore, output, format, overwrite=overwrite),
        system,
        PipelineOptions(embedder, step, threshold, num_speakers, min_speakers, max_speakers),
        RoutingOptions(
            budget,
            escalate_above,
            escalate_confusion,
            model,
            hypothesis,
            robust,
            robust_command,
            robust_timeout,
            time_unit,
        ),
        AudioOptions(sample_rate, channel, track),
        ExecutionOptions(networks, device, jobs, scheduler),
    )
    if result.error:
        raise result.error
    assert result.diarization
    return result.diarization


def diarize_many(
    audio: AudioSources | None = None,
    *,
    manifest: StrPath | None = None,
    system: str | DiarizationPipeline | None = None,
    embedder: StrPath | None = None,
    step: float | None = None,
    threshold: float | None = None,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    budget: float | None = None,
    escalate_above: float | None = None,
    escalate_confusion: float | None = None,
    model: StrPath | None = None,
    hypothesis: TurnsSource | None = None,
    robust: DiarizerCallback | DiarizationPipeline | None = None,
    robust_command: str | Sequence[StrPath] | None = None,
    robust_timeout: float | None = None,
    time_unit: TimeUnit | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    track: Track | None = None,
    output: StrPath | None = None,
    format: str = "rttm",
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[DiarizationResult]:
    """Return an iterator over a result for each recording, in the order in which they finish.

    Invalid arguments raise `DercastError` at once; the work is done as the iterator is consumed. A recording
    that fails has an `error`, and the run continues.

    Args:
        audio: Files, directories or manifests.
        manifest: A CSV or TSV table with an "audio" column, or NeMo's JSON lines.
        system: A built-in diarizer; by default `light`. `auto` runs `light`, estimates its error and runs a
            fallback diarizer where that should pay; each result then has a `decision`.
        embedder, step, threshold: Override the settings of `system`, or of `auto`'s fallback diarizer.
        num_speakers, min_speakers, max_speakers: Bounds on each recording's speaker count.
        budget: The fraction of the audio's duration to escalate, in order of predicted gain.
        escalate_above, escalate_confusion: The estimated DER, or confusion, above which a recording is
            escalated.
        hypothesis: A file, a directory or turns that `auto` starts from, instead of `light`.
        model: The name or file of the error model that `auto` uses.
        robust: The fallback diarizer. A function takes a recording and returns its turns; it is called on
            the consuming thread, for one recording at a time.
        robust_command: The fallback diarizer as a program and its arguments, run without a shell. It receives
            the path in `{audio}`, and prints the turns or writes them to `{output}`.
        robust_timeout: The seconds after which `robust_command` is killed; by default, never.
        time_unit: The unit of the times in `hypothesis` and from the fallback, where it cannot be detected.
        sample_rate: An array's sample rate, in Hz.
        channel, track: The channel and the audio track to use, counted from 1. By default they are mixed.
        output: A directory for `<id>.rttm`, or another `format`. Up-to-date files are not computed again.
        overwrite: Whether to replace files that are not dercast's unedited output. Inputs never are.
        networks, device: As for `Estimator`.
        jobs: The number of cores to use; by default, all.
        scheduler: The address of a Dask scheduler to run on.
    """
    return _start_run(
        find_recordings(audio, manifest),
        partial(DiarizationStore, output, format, overwrite=overwrite),
        system,
        PipelineOptions(embedder, step, threshold, num_speakers, min_speakers, max_speakers),
        RoutingOptions(
            budget,
            escalate_above,
            escalate_confusion,
            model,
            hypothesis,
            robust,
            robust_command,
            robust_timeout,
            time_unit,
        ),
        AudioOptions(sample_rate, channel, track),
        ExecutionOptions(networks, device, jobs, scheduler),
    )


def _start_run(
    recordings: Mapping[str, Recording],
    open_store: Callable[..., DiarizationStore],
    system: str | DiarizationPipeline | None,
    pipeline_options: PipelineOptions,
    routing_options: RoutingOptions,
    audio_options: AudioOptions,
    execution: ExecutionOptions,
) -> Iterator[DiarizationResult]:
    if system == "auto" or (system is None and routing_options.implies_routing):
        from dercast.routing.runner import CascadeRunner  # Imports the error models.

        runner = CascadeRunner(recordings, routing_options, pipeline_options, audio_options, execution)
        return runner.run(recordings.values(), open_store(recordings.values(), runner.iterate_input_paths()))
    for parameter, value in vars(routing_options).items():
        if value is not None:
            raise DercastError(
                f"`{parameter}` requires `system='auto'`",
                code="invalid_parameter",
                parameter=parameter,
                value=value,
            )
    job = DiarizationJob(pipeline_options.build_pipeline(system or "light"), audio_options)
    return DiarizationRunner(job, execution).run(recordings.values(), open_store(recordings.values()))
