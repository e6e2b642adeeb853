"""Rebuild the built-in paper model, print its accuracy, and run the paper's experiment.

Usage: python scripts/build_paper_model.py DATA WORK [--jobs N] [--output FILE] [--dnsmos-windows N]

Use the WORK of scripts/build_default_model.py: the hypotheses are those of scripts/evaluate_default_model.py.
WORK/paper keeps the features, so an interrupted run resumes, and receives the experiment's plot. DNSMOS is
computed once for each recording, on the segments of `light`, and shared by the recording's hypotheses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import datasets
import field_hypotheses
import numpy as np

from dercast.diarization import DiarizationPipeline
from dercast.error_models.paper import GENERAL_REGRESSOR
from dercast.error_models.serialization import BUILTIN_MODEL_DIRECTORY
from dercast.evaluation.loading import LabeledItem, LoadedRecording, map_recordings
from dercast.execution.executor import ExecutionOptions
from dercast.features.inputs import EstimationInput
from dercast.features.paper import compute_dnsmos
from dercast.reports.plots import render_experiment_plot
from dercast.reports.terminal.evaluation import format_experiment
from dercast.scoring import Protocol
from dercast.training import paper
from dercast.training.cache import TrainingCache
from dercast.training.experiment import Experiment, evaluate_targets, list_deviations
from dercast.training.paper_examples import PaperExample, build_paper_example

TARGET_PIPELINES = {
    "pyannote-pipeline": DiarizationPipeline("pyannote", step=2.5),
    "wespeaker-pipeline": DiarizationPipeline("wespeaker"),
}
SIMULATED = "simulated"
SIMULATED_STRIDE = 14

type Corpora = Mapping[str, Sequence[PaperExample]]


def build_examples(
    cache: TrainingCache, dnsmos_windows: int, recording: LoadedRecording
) -> list[PaperExample]:
    analysis, intervals = recording.analysis, recording.scored_intervals
    with cache.reuse_analysis(recording):
        hypotheses = {name: recording.build_input(name) for name in recording.item.hypotheses}
        # Cached hypotheses have no embeddings, which the regressor of each target needs.
        for name in hypotheses.keys() & TARGET_PIPELINES.keys():
            diarization = TARGET_PIPELINES[name](analysis)
            hypotheses[name] = EstimationInput.from_hypothesis(analysis, diarization, intervals)
        hypotheses["light"] = EstimationInput(analysis, DiarizationPipeline()(analysis).turns, intervals)
        dnsmos = compute_dnsmos(hypotheses["light"], dnsmos_windows)
        return [
            build_paper_example(recording, name, inputs, Protocol(), dnsmos)
            for name, inputs in hypotheses.items()
        ]


def collect_corpora(
    data_directory: Path, work_directory: Path, dnsmos_windows: int, jobs: int | None
) -> Corpora:
    item_lists = field_hypotheses.load_corpora(data_directory, work_directory)
    item_lists[SIMULATED] = datasets.load_supplied_items(data_directory, SIMULATED)[::SIMULATED_STRIDE]
    cache, example_cache = TrainingCache(work_directory / "cache"), TrainingCache(work_directory / "paper")

    def load_saved(item: LabeledItem) -> list[PaperExample] | None:
        records = example_cache.load_examples(item, dnsmos_windows)
        return records and [PaperExample.from_dict(record) for record in records]

    def save(item: LabeledItem, examples: list[PaperExample]) -> None:
        example_cache.save_examples([asdict(example) for example in examples], item, dnsmos_windows)

    corpora = {}
    for corpus, items in item_lists.items():
        function = partial(build_examples, cache, dnsmos_windows)
        results = map_recordings(
            function, items, ExecutionOptions(jobs=jobs), load_saved=load_saved, save=save
        )
        corpora[corpus] = [example for examples in results for example in examples if example.score.total]
    return corpora


def predict_left_out_corpus(corpora: Corpora, corpus: str) -> np.ndarray:
    """Return (2, example_count) estimates, by the general regressor and by each example's target's."""
    training = [example for name, examples in corpora.items() if name != corpus for example in examples]
    test = corpora[corpus]
    regressors = {
        name: paper.fit_svr([example for example in training if name in example.features], name)[0]
        for name in {example.target for example in test}
    }
    return np.transpose(
        [
            [paper.predict_der(regressors[name], [one], name)[0] for name in (GENERAL_REGRESSOR, one.target)]
            for one in test
        ]
    )


def format_accuracy(label: str, corpora: Corpora, estimates: Mapping[str, np.ndarray]) -> str:
    """The corpora in `estimates` are weighted equally."""
    estimated = np.concatenate(list(estimates.values()))
    true_der = np.concatenate([paper.stack_true_der(corpora[corpus]) for corpus in estimates])
    weights = np.concatenate([np.full(len(values), 1 / len(values)) for values in estimates.values()])
    covariance = np.cov(estimated, true_der, aweights=weights)
    correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    errors = 100 * (estimated - true_der)
    mae, bias = np.average([np.abs(errors), errors], axis=1, weights=weights)
    return f"| {label} | {len(errors)} | {correlation:.3f} | {mae:.1f} | {bias:+.1f} |"


def run_experiment(corpora: Corpora) -> Experiment:
    """As in the paper, the training and test sets are from the same corpora. Their groups alternate."""
    training, test = [], []
    for corpus in datasets.FIELD_CORPORA:
        test_groups = sorted({example.group for example in corpora[corpus]})[1::2]
        for example in corpora[corpus]:
            if example.hypothesis in TARGET_PIPELINES:
                (test if example.group in test_groups else training).append(example)
    deviations = list_deviations(training, test, Protocol(), full_dnsmos=False)
    return Experiment(evaluate_targets(training, {"real conversations": test}), deviations)


def main() -> None:
    parser = datasets.build_parser(__doc__)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--output", type=Path, default=BUILTIN_MODEL_DIRECTORY / "paper.dercast")
    parser.add_argument("--dnsmos-windows", type=int, default=2, help="for each recording")
    args = parser.parse_args()
    corpora = collect_corpora(args.data, args.work, args.dnsmos_windows, args.jobs)
    model = paper.train_paper_model(
        [one for examples in corpora.values() for one in examples], Protocol(), "paper"
    )
    data = "six corpora of real conversations, and simulated ones"
    model = replace(model, training={"data": data, **model.training})
    model.save(args.output)
    print(model.label, model.training, model.settings, sep="\n", end="\n\n")

    print("| Leaving out each corpus | Count | r | MAE | Bias |")
    estimates = {corpus: predict_left_out_corpus(corpora, corpus) for corpus in datasets.FIELD_CORPORA}
    for row, label in enumerate(("the general regressor", "each target's regressor")):
        print(format_accuracy(label, corpora, {corpus: values[row] for corpus, values in estimates.items()}))
    for corpus, values in estimates.items():
        print(format_accuracy(corpus, corpora, {corpus: values[1]}))

    experiment = run_experiment(corpora)
    print(f"\n{format_experiment(experiment)}")
    (args.work / "paper/experiment.png").write_bytes(render_experiment_plot(experiment))


if __name__ == "__main__":
    main()
