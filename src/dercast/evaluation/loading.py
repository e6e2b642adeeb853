"""Decoding and analyzing labeled recordings, in parallel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from dercast.analysis import AudioAnalysis
from dercast.audio import load_audio
from dercast.core.embeddings import load_embeddings
from dercast.core.errors import DercastError
from dercast.core.intervals import (
    Segments,
    as_segments,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.datasets.labeled import DatasetItem, convert_to_list
from dercast.diarization import DiarizationPipeline
from dercast.diarization.options import PipelineOptions
from dercast.execution.executor import ExecutionOptions, run_tasks_in_order
from dercast.features.inputs import EstimationInput, validate_turns
from dercast.formats import fit_to_audio
from dercast.pretrained import InferenceRuntime
from dercast.scoring import Protocol, Score, score_recording
from dercast.utils.progress import track_progress

type LabeledItem = DatasetItem[DiarizationPipeline]


@dataclass(frozen=True, eq=False)
class LoadedRecording:
    item: LabeledItem
    """Its reference is fitted to the audio's duration."""
    analysis: AudioAnalysis
    scored_intervals: Segments
    """The UEM or the whole recording, minus the reference's NOSCORE segments."""

    def build_input(self, name: str) -> EstimationInput:
        """Return the hypothesis `name` as a model input, running its pipeline if it has one."""
        hypothesis = self.item.hypotheses[name]
        if not isinstance(hypothesis, Turns):
            diarization = hypothesis(self.analysis)
            return EstimationInput.from_hypothesis(self.analysis, diarization, self.scored_intervals)
        turns = fit_to_audio(hypothesis, self.analysis.duration)
        validate_turns(self.analysis, turns, name)
        path = self.item.embedding_paths.get(name)
        embeddings = load_embeddings(path) if path else None
        return EstimationInput.from_hypothesis(self.analysis, turns, self.scored_intervals, embeddings)


def build_pipelines(systems: str | Sequence[str], embedder: StrPath = "ge2e") -> list[DiarizationPipeline]:
    options = PipelineOptions(embedder=embedder)
    return [options.build_pipeline(system) for system in dict.fromkeys(convert_to_list(systems))]


def score_hypothesis(item: LabeledItem, hypothesis: Turns, protocol: Protocol) -> Score:
    return score_recording(
        item.reference, hypothesis, uem=item.uem, collar=protocol.collar, skip_overlap=protocol.skip_overlap
    )


def load_recording(item: LabeledItem, runtime: InferenceRuntime) -> LoadedRecording:
    analysis = AudioAnalysis(load_audio(item.audio, track=item.track), runtime)
    reference = fit_to_audio(item.reference, analysis.duration)
    intervals = as_segments([0.0, analysis.duration])
    if item.uem is None:
        validate_turns(analysis, reference, "the reference")
    else:
        intervals = intersect_intervals(intervals, item.uem)
    scored_intervals = subtract_intervals(intervals, merge_intervals(reference.noscore_segments))
    return LoadedRecording(replace(item, reference=reference), analysis, scored_intervals)


def map_recordings[R](
    function: Callable[[LoadedRecording], R],
    items: Sequence[LabeledItem],
    execution: ExecutionOptions,
    *,
    load_saved: Callable[[LabeledItem], R | None] | None = None,
    save: Callable[[LabeledItem, R], None] | None = None,
) -> Iterator[R]:
    """Yield `function(recording)` for each of `items`, in order.

    The first failure is raised, because omitting recordings would bias the result.

    Args:
        function: Must be picklable.
        load_saved: Returns an item's result from an earlier run, or None to compute it.
        save: Called in this process with each new result, as soon as it is computed.
    """

    def save_result(item: LabeledItem, result: R | DercastError) -> None:
        if save and not isinstance(result, DercastError):
            save(item, result)

    task_function = partial(_apply_to_item, function)
    results = run_tasks_in_order(
        task_function, items, execution, on_finish=save_result, load_saved=load_saved
    )
    with closing(results):
        for item, result in track_progress(results, "Recordings", len(items)):
            if isinstance(result, DercastError):
                raise result if item.id in str(result) else result.with_message(f"{item.id}: {result}")
            yield result


def _apply_to_item[R](
    function: Callable[[LoadedRecording], R], item: LabeledItem, runtime: InferenceRuntime
) -> R:
    return function(load_recording(item, runtime))
