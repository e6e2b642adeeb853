"""`experiment`: the paper's whole experiment, from directories of audio and references."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dercast.audio import Track
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.hypotheses import build_source_names
from dercast.datasets.labeled import convert_to_list, find_items, iterate_input_paths
from dercast.datasets.references import read_corpus_references
from dercast.evaluation.loading import LabeledItem, build_pipelines
from dercast.execution.executor import ExecutionOptions
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource
from dercast.reports.plots import render_experiment_plot
from dercast.reports.terminal.evaluation import format_experiment
from dercast.scoring import Protocol
from dercast.training.experiment import Experiment, evaluate_targets, list_deviations
from dercast.training.metadata import validate_group_count
from dercast.training.paper_examples import PaperExample, collect_paper_examples
from dercast.utils.output_files import OutputGuard

DEFAULT_TARGETS = ("pyannote", "wespeaker")
CACHE_DIRECTORY_NAME = "measurements"
_OUTPUT_NAMES = ("results.txt", "results.json", "estimated-against-true.png")


def experiment(
    *,
    train: StrPath | Sequence[StrPath],
    test: StrPath | Sequence[StrPath],
    output: StrPath,
    hypothesis: StrPath | Sequence[StrPath] = (),
    system: str | Sequence[str] = (),
    embedder: StrPath = "ge2e",
    embeddings: StrPath | Sequence[StrPath] = (),
    uem: UemSource | None = None,
    group: str | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
    full_dnsmos: bool = False,
    track: Track | None = None,
    time_unit: TimeUnit | None = None,
    overwrite: bool = False,
    networks: StrPath | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Experiment:
    """Train a regressor for each target on the `train` directories, and evaluate it on each `test` directory.

    The targets are each built-in `system` and each `hypothesis`; by default, the paper's two pipelines.
    The directory `output` receives the tables and the plot, and a second run resumes from it.
    """
    directory, protocol = Path(output), Protocol(collar, skip_overlap)
    pipelines = build_pipelines(system or (() if hypothesis else DEFAULT_TARGETS), embedder)

    def find_corpus_items(corpus: StrPath) -> list[LabeledItem]:
        return find_items(
            corpus,
            read_corpus_references(Path(corpus)),
            hypothesis,
            pipelines=pipelines,
            uem=uem,
            embeddings=embeddings,
            group=group,
            track=track,
            time_unit=time_unit,
        )

    training_sets = [find_corpus_items(corpus) for corpus in convert_to_list(train)]
    training_items = [item for items in training_sets for item in items]
    test_paths = [Path(corpus) for corpus in convert_to_list(test)]
    test_sets = dict(zip(build_source_names(test_paths), map(find_corpus_items, test_paths), strict=True))
    _validate_split(training_items, test_sets, match_by_id=bool(hypothesis or group))
    all_items = [*training_items, *(item for items in test_sets.values() for item in items)]
    guard = OutputGuard([hypothesis, uem, embedder, *iterate_input_paths(all_items)], overwrite=overwrite)
    # A cache marks a directory of an earlier run, whose unsigned files pass if their content is reproduced.
    is_resumed = (directory / CACHE_DIRECTORY_NAME).is_dir()
    output_files = [
        guard.prepare(directory / name, f"experiment {name}", is_report=True, defer_check=is_resumed)
        for name in _OUTPUT_NAMES
    ]
    execution = ExecutionOptions(networks, device, jobs, scheduler)

    def collect_examples(items: Sequence[LabeledItem]) -> list[PaperExample]:
        return collect_paper_examples(
            items,
            protocol,
            execution,
            full_dnsmos=full_dnsmos,
            cache_directory=directory / CACHE_DIRECTORY_NAME,
        )

    # Each directory is collected separately, because two of them may use the same ids.
    training_examples = [example for items in training_sets for example in collect_examples(items)]
    test_examples = {name: collect_examples(items) for name, items in test_sets.items()}
    pooled = [example for examples in test_examples.values() for example in examples]
    if len(test_examples) > 1:
        test_examples["all test sets"] = pooled
    deviations = list_deviations(training_examples, pooled, protocol, full_dnsmos)
    result = Experiment(evaluate_targets(training_examples, test_examples), deviations)
    # The pooled set's points would hide all the others.
    plotted = replace(
        result, outcomes=tuple(target for target in result.outcomes if target.test in test_sets)
    )
    text_file, json_file, plot_file = output_files
    text_file.write(format_experiment(result) + "\n")
    json_file.write(json.dumps(result.to_dict(), allow_nan=False))
    plot_file.write(render_experiment_plot(plotted))
    return result


def _validate_split(
    training_items: Sequence[LabeledItem], test_sets: Mapping[str, Sequence[LabeledItem]], match_by_id: bool
) -> None:
    """Two corpora may use the same ids, which is a conflict only if hypotheses or groups depend on ids."""
    if not test_sets:
        raise DercastError(
            "`test` must name at least one directory", code="invalid_parameter", parameter="test"
        )
    validate_group_count(item.group for item in training_items)

    def get_identity(item: LabeledItem) -> object:
        return item.group if match_by_id else (item.id, item.audio.stat().st_size)

    training_identities = set(map(get_identity, training_items))
    for name, items in test_sets.items():
        if duplicate := next((item for item in items if get_identity(item) in training_identities), None):
            raise DercastError(
                f"{name}: {duplicate.id} is in the training set too, or its group is; remove it from one set",
                code="duplicate_id",
                parameter="test",
                value=name,
            )
