"""Training examples of the frame model: sampled feature rows and their targets, for each hypothesis."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dercast.core.mlp import Mlp
from dercast.core.types import BoolArray, FloatArray
from dercast.error_models.training_overlap import compute_training_fingerprints
from dercast.evaluation.loading import LabeledItem, LoadedRecording, map_recordings
from dercast.execution.executor import ExecutionOptions
from dercast.features.frames import extract_frame_features
from dercast.features.inputs import EstimationInput
from dercast.scoring import Protocol
from dercast.training.augmentation import corrupt_hypotheses, run_systems
from dercast.training.cache import TrainingCache
from dercast.training.frame_labels import compute_frame_labels
from dercast.training.linkage import LinkageExample

_INVERSE_GOLDEN_RATIO = 0.6180339887498949
_LONG_RECORDING_SECONDS = 150


@dataclass(frozen=True)
class TrainingSet:
    """Labeled recordings, each with any number of supplied hypotheses, and how they are sampled."""

    name: str
    items: Sequence[LabeledItem]
    weight: float = 1.0
    """Its total sampling weight relative to other sets, whatever its size."""
    augment: bool = True
    """Also train on the hypotheses of `training.augmentation`."""
    fine_step_fraction: float = 0.5
    """See `run_systems`."""
    calibrate: bool = True
    """Whether its hypotheses are typical enough to set the intervals' coverage and the turns' risks."""
    corpus: str | None = None
    """Sets of one corpus are held out together, and one with None never is; see `SamplingPlan.corpora`."""
    max_rows: int = 1200
    """Rows sampled from each supplied hypothesis."""
    max_augmented_rows: int = 300
    """Rows sampled from each augmented hypothesis; three times as many from a long recording."""


@dataclass(frozen=True, eq=False)
class FrameExample:
    """One hypothesis of one recording."""

    dataset: str
    id: str
    group: str
    hypothesis: str
    is_augmented: bool
    duration: float
    true_rates: FloatArray
    """(protocol_count, 3) miss, false alarm and confusion; NaN where a protocol scores no speech."""
    stride: float
    """The number of feature matrix rows that each sampled row represents."""
    fingerprints: Sequence[str]
    feature_names: list[str]
    features: FloatArray
    """(row_count, feature_count) float16."""
    targets: FloatArray
    """(row_count, protocol_count, OUTPUT_COUNT) float16."""
    has_speaker: BoolArray

    @property
    def der(self) -> float:
        """The true DER under the first protocol, capped at 1."""
        return min(float(self.true_rates[0].sum()), 1.0)


def collect_linkage_examples(
    training_set: TrainingSet, execution: ExecutionOptions, cache_directory: Path | None
) -> list[LinkageExample]:
    cache = TrainingCache(cache_directory)

    def load_saved(item: LabeledItem) -> LinkageExample | None:
        records = cache.load_examples(item, "linkage")
        return LinkageExample(**records[0]) if records else None

    def save(item: LabeledItem, example: LinkageExample) -> None:
        cache.save_examples([example._asdict()], item, "linkage")

    function = partial(_build_linkage_example, cache)
    return list(map_recordings(function, training_set.items, execution, load_saved=load_saved, save=save))


def _build_linkage_example(cache: TrainingCache, recording: LoadedRecording) -> LinkageExample:
    with cache.reuse_analysis(recording):
        return LinkageExample.from_recording(recording)


def collect_examples(
    training_set: TrainingSet,
    protocols: Sequence[Protocol],
    linkage: Mlp | None,
    execution: ExecutionOptions,
    cache_directory: Path | None = None,
) -> list[FrameExample]:
    """Return an example for each hypothesis whose DER is defined, in the order of the items.

    With `cache_directory`, finished recordings are not computed again; see `TrainingCache`.
    """
    cache = TrainingCache(cache_directory)
    sampling = (training_set.augment, training_set.max_rows, training_set.max_augmented_rows)
    options = (*protocols, *sampling, linkage and linkage.layers[-1][0].tolist())

    def load_saved(item: LabeledItem) -> list[FrameExample] | None:
        records = cache.load_examples(item, *options)
        return None if records is None else [FrameExample(**record) for record in records]

    def save(item: LabeledItem, examples: list[FrameExample]) -> None:
        cache.save_examples([vars(example) for example in examples], item, *options)

    # Workers receive the set without its items, which would be pickled with every task.
    function = partial(_build_examples, replace(training_set, items=()), protocols, linkage, cache)
    results = map_recordings(function, training_set.items, execution, load_saved=load_saved, save=save)
    return [
        replace(example, dataset=training_set.name, group=item.group)
        for item, examples in zip(training_set.items, results, strict=True)
        for example in examples
    ]


def iterate_inputs(
    recording: LoadedRecording, training_set: TrainingSet, cache: TrainingCache
) -> Iterator[tuple[str, bool, EstimationInput]]:
    """Yield (name, is_augmented, inputs) for the supplied and then the augmented hypotheses."""
    item, analysis, seed = recording.item, recording.analysis, zlib.crc32(recording.item.id.encode())
    with cache.reuse_analysis(recording):
        supplied = {name: recording.build_input(name) for name in item.hypotheses}
        yield from ((name, False, inputs) for name, inputs in supplied.items())
        if training_set.augment:
            systems = cache.get_hypotheses(
                item, partial(run_systems, analysis, item.reference, seed, training_set.fine_step_fraction)
            )
            sources = [*(turns for _, turns in systems), *(inputs.turns for inputs in supplied.values())]
            for name, turns in systems + corrupt_hypotheses(item.reference, sources, analysis.duration, seed):
                yield name, True, EstimationInput.from_hypothesis(analysis, turns, recording.scored_intervals)


def _build_examples(
    training_set: TrainingSet,
    protocols: Sequence[Protocol],
    linkage: Mlp | None,
    cache: TrainingCache,
    recording: LoadedRecording,
) -> list[FrameExample]:
    item, duration = recording.item, recording.analysis.duration
    fingerprints = compute_training_fingerprints(recording.analysis, item.reference)
    max_augmented_rows = training_set.max_augmented_rows * (1 if duration < _LONG_RECORDING_SECONDS else 3)
    examples = []
    for name, is_augmented, inputs in iterate_inputs(recording, training_set, cache):
        matrix = extract_frame_features(inputs, linkage)
        labels = [
            compute_frame_labels(inputs, matrix.index, item.reference, protocol) for protocol in protocols
        ]
        row_count = len(matrix.index.frame_indices)
        if not row_count or np.isnan(labels[0].rates).any():
            continue
        # A low-discrepancy sequence samples evenly, and cannot alias with periodic turns.
        max_rows = max_augmented_rows if is_augmented else training_set.max_rows
        rows = np.flatnonzero(np.arange(row_count) * _INVERSE_GOLDEN_RATIO % 1 < max_rows / row_count)
        # Consecutive rows cycle through the test-time augmentations.
        sampled, positions = matrix.get_rows(rows), np.arange(len(rows))
        examples.append(
            FrameExample(
                dataset=training_set.name,
                id=item.id,
                group=item.group,
                hypothesis=name,
                is_augmented=is_augmented,
                duration=duration,
                true_rates=np.array([one.rates for one in labels]),
                stride=row_count / len(rows),
                fingerprints=fingerprints,
                feature_names=matrix.names,
                features=sampled[positions % len(sampled), positions].astype(np.float16),
                targets=np.stack([one.targets[rows] for one in labels], axis=1).astype(np.float16),
                has_speaker=matrix.index.speaker_indices[rows] >= 0,
            )
        )
    return examples
