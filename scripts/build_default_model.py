"""Rebuild the built-in default model.

Usage: python scripts/build_default_model.py DATA WORK [--jobs N] [--output FILE]

Fill WORK/hypotheses first, by run_external_diarizers.py and run_campplus_diarizers.py. WORK keeps the derived
sets and the training cache, so an interrupted run resumes. WORK/folds receives the model that leaves out each
corpus, for scripts/evaluate_default_model.py. After changing a feature, delete WORK/cache/examples.
"""

from pathlib import Path

import datasets
import derived_datasets

from dercast.error_models.serialization import BUILTIN_MODEL_DIRECTORY
from dercast.execution.executor import ExecutionOptions
from dercast.reports.terminal.evaluation import format_accuracies
from dercast.scoring import Protocol
from dercast.training.examples import TrainingSet
from dercast.training.pipeline import TrainingConfig, train_frame_model

PROTOCOLS = [Protocol(collar, skip_overlap) for skip_overlap in (False, True) for collar in (0.0, 0.25)]
# Each real corpus has weight 1, divided among its recordings as they are, degraded and remixed.
DERIVED_WEIGHTS = {"degraded": 0.35, "remixed": 0.2}
SIMULATED_WEIGHTS = {"simulated-fit": 2.0, "simulated-moving": 0.5}


def list_training_sets(data_directory: Path, work_directory: Path) -> list[TrainingSet]:
    sets = []
    options = {"calibrate": False, "fine_step_fraction": 0.1, "max_augmented_rows": 160}
    for corpus in datasets.FIELD_CORPORA:
        items = datasets.load_field_items(data_directory, work_directory, corpus)
        # Calls are many and alike, so fewer rows of each are enough.
        row_counts = {"max_rows": 300, "max_augmented_rows": 130} if corpus == "harper-valley" else {}
        sets.append(
            TrainingSet(corpus, items, 1 - sum(DERIVED_WEIGHTS.values()), corpus=corpus, **row_counts)
        )
        for kind, weight in DERIVED_WEIGHTS.items():
            directory = derived_datasets.derive_set(data_directory, work_directory, f"{kind}-{corpus}")
            items = [
                item for item in datasets.load_items(directory) if item.group not in datasets.ENCODER_GROUPS
            ]
            sets.append(TrainingSet(directory.name, items, weight, corpus=corpus, **options))
    for name, weight in SIMULATED_WEIGHTS.items():
        items = datasets.load_items(derived_datasets.derive_set(data_directory, work_directory, name))
        sets.append(TrainingSet(name, items, weight, **options))
    # The frame encoder was trained on most of these voices, so only the external hypotheses are used.
    items = datasets.load_supplied_items(data_directory, "simulated")
    return [
        *sets,
        TrainingSet(
            "simulated", items, 0.6, augment=False, corpus="simulated", calibrate=False, max_rows=600
        ),
    ]


def build_config(work_directory: Path, jobs: int | None) -> TrainingConfig:
    return TrainingConfig(
        "default",
        PROTOCOLS,
        cache_directory=work_directory / "cache",
        execution=ExecutionOptions(jobs=jobs),
        description={
            "data": "six corpora of real conversations, also degraded and remixed, and simulated ones"
        },
    )


def main() -> None:
    parser = datasets.build_parser(__doc__)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--output", type=Path, default=BUILTIN_MODEL_DIRECTORY / "default.dercast")
    args = parser.parse_args()
    result = train_frame_model(list_training_sets(args.data, args.work), build_config(args.work, args.jobs))
    result.model.save(args.output)
    for corpus, model in result.fold_models.items():
        model.save(args.work / "folds" / f"{corpus}.dercast")
    print(result.model.label, result.model.training, format_accuracies(result.accuracy), sep="\n\n")


if __name__ == "__main__":
    main()
