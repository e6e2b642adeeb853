"""Rebuild the built-in turns-only model, and print its cross-validated accuracy.

Usage: python scripts/build_turns_model.py DATA WORK [--output FILE]

Use the WORK of scripts/build_default_model.py, for the hypotheses of the real conversations.
"""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import datasets
import field_hypotheses
import numpy as np

from dercast.error_models.base import Prediction
from dercast.error_models.registry import load_model
from dercast.error_models.serialization import BUILTIN_MODEL_DIRECTORY
from dercast.error_models.turns import TurnStatistics
from dercast.evaluation.loading import score_hypothesis
from dercast.evaluation.metrics import Accuracy
from dercast.formats.rttm import read_rttm
from dercast.formats.uem import read_uem
from dercast.scoring import Protocol, score_recording
from dercast.training.turns import (
    DomainMargins,
    TurnsExample,
    convert_to_transcript,
    fit_margins,
    predict_out_of_fold,
    set_domain_margins,
    train_fold_models,
    train_turns_model,
)

TRAINING_SYSTEM = "pyannote31"
OTHER_SYSTEMS = {
    "voxconverse-test": ("vbx", "diart", "diaper"),
    "ami-test": ("vbx", "diart", "diaper"),
    "ami-doverlap": ("vb", "sc", "rpn", "doverlap"),
}
# Each family is held out together. DOVER-Lap's hypothesis is a vote among the other three of its family.
SYSTEM_FAMILIES = (("vbx",), ("diart",), ("diaper",), OTHER_SYSTEMS["ami-doverlap"])
# The published hypotheses include this meeting, which would otherwise be in two folds.
DUPLICATE_GROUP = "ami_EN2002"
COMPONENTS = ("miss", "false_alarm", "confusion")


def get_group(recording_id: str) -> str:
    """Remove the microphone from an AMI id, and the clip number from an AVA-AVD id."""
    return re.sub(r"\.Mix-Headset$|_c_0\d$", "", recording_id)


def load_training_examples(data_directory: Path) -> list[TurnsExample]:
    with (data_directory / "outcomes/scores.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    hypotheses = {path.stem: read_rttm(path) for path in (data_directory / "outcomes").glob("*.rttm")}
    return [
        TurnsExample(
            TRAINING_SYSTEM,
            row["corpus"],
            get_group(row["recording"]),
            TurnStatistics.from_turns(hypotheses[row["corpus"]][row["recording"]]),
            tuple(float(row[component]) / float(row["total"]) for component in COMPONENTS),
        )
        for row in rows
    ]


def load_field_examples(data_directory: Path, work_directory: Path) -> list[TurnsExample]:
    """Each corpus is one group, so that a fold leaves it out whole."""
    examples = []
    for corpus, items in field_hypotheses.load_corpora(data_directory, work_directory).items():
        for item in (item for item in items if item.group != DUPLICATE_GROUP):
            for system, turns in item.hypotheses.items():
                score = score_hypothesis(item, turns, Protocol())
                if statistics := TurnStatistics.from_turns(turns):
                    rates = tuple(getattr(score, component) / score.total for component in COMPONENTS)
                    examples.append(TurnsExample(system, f"field/{corpus}", corpus, statistics, rates))
    return examples


def load_other_examples(data_directory: Path, *, as_transcripts: bool) -> list[TurnsExample]:
    examples = []
    for corpus, systems in OTHER_SYSTEMS.items():
        directory = data_directory / "scoring" / corpus
        references, uems = read_rttm(directory / "ref.rttm"), read_uem(directory / "all.uem")
        for system in systems:
            for name, hypothesis in read_rttm(directory / f"{system}.rttm").items():
                turns = convert_to_transcript(hypothesis) if as_transcripts else hypothesis
                score = score_recording(references[name], turns, uem=uems[name])
                rates = tuple(getattr(score, component) / score.total for component in COMPONENTS)
                statistics = TurnStatistics.from_turns(turns, uems[name])
                examples.append(TurnsExample(system, corpus, get_group(name), statistics, rates))
    return examples


def format_row(label: str, examples: Sequence[TurnsExample], predictions: Sequence[Prediction]) -> str:
    true_der = np.array([example.der for example in examples])
    estimated_der = np.array([prediction.der for prediction in predictions])
    intervals = np.array([prediction.interval for prediction in predictions])
    accuracy = Accuracy.from_estimates(
        estimated_der, true_der, [example.group for example in examples], intervals
    )
    cells = [
        label,
        str(len(examples)),
        f"{100 * true_der.mean():.1f}",
        f"{accuracy.pearson.value:.3f}",
        f"{100 * accuracy.mae.value:.1f}",
        f"{100 * accuracy.baseline_mae.value:.1f}",
        f"{100 * accuracy.bias.value:+.1f}",
        f"{accuracy.coverage.value:.0%}",
        f"{100 * np.diff(intervals).mean():.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = datasets.build_parser(__doc__)
    parser.add_argument("--baseline", type=Path, help="a model file to evaluate on the same conversations")
    parser.add_argument("--output", type=Path, default=BUILTIN_MODEL_DIRECTORY / "turns-only.dercast")
    args = parser.parse_args()
    examples, field = load_training_examples(args.data), load_field_examples(args.data, args.work)
    others, transcripts = (load_other_examples(args.data, as_transcripts=flag) for flag in (False, True))
    fold_models = train_fold_models(examples + field)

    def fit_domain_margins(held_out_systems: Sequence[str] = ()) -> DomainMargins:
        subsets = (
            [e for e in domain if e.system not in held_out_systems] for domain in (others, transcripts)
        )
        return DomainMargins(*(fit_margins(fold_models, subset) for subset in subsets))

    def print_row(label: str, subset: Sequence[TurnsExample], margins: DomainMargins) -> None:
        print(format_row(label, subset, predict_out_of_fold(fold_models, subset, margins)))

    final_margins = fit_domain_margins()
    set_domain_margins(train_turns_model(examples + field), final_margins).save(args.output)
    print("| Hypotheses | Count | Mean DER | r | MAE | MAE of their mean | Bias | Coverage | Width |")
    print("\npyannote 3.1, five folds")
    print_row(
        "VoxConverse and MSDWild",
        [e for e in examples if e.corpus in ("voxconverse", "msdwild")],
        final_margins,
    )
    for corpus in dict.fromkeys(example.corpus for example in examples):
        print_row(corpus, [example for example in examples if example.corpus == corpus], final_margins)
    print_row("All", examples, final_margins)

    print("\nConversations, leaving out each corpus")
    baseline = args.baseline and load_model(args.baseline)
    for label in ("All", *dict.fromkeys(label for e in field for label in (e.corpus, e.system))):
        subset = [example for example in field if label in ("All", example.corpus, example.system)]
        if len({example.der for example in subset}) > 1:
            print_row(label, subset, final_margins)
            if baseline:
                predictions = [baseline.predict_from_statistics(example.statistics) for example in subset]
                print(format_row("the same, baseline", subset, predictions))

    print("\nOther systems, with margins fitted without their family, and with the final margins")
    for family in SYSTEM_FAMILIES:
        margins = fit_domain_margins(family)
        for system, corpus in dict.fromkeys((e.system, e.corpus) for e in others if e.system in family):
            subset = [example for example in others if (example.system, example.corpus) == (system, corpus)]
            print_row(f"{system}, {corpus}", subset, margins)
            print_row("the same, final margins", subset, final_margins)
        print_row(
            f"{' '.join(family)} as transcripts", [e for e in transcripts if e.system in family], margins
        )

    print("\nFraction classified as a transcript")
    for label, subset in (
        (TRAINING_SYSTEM, examples),
        ("other systems", others),
        ("transcripts", transcripts),
    ):
        notes = [prediction.notes[0] for prediction in predict_out_of_fold(fold_models, subset)]
        print(f"{label}: {np.mean(['transcript' in note for note in notes]):.1%}")


if __name__ == "__main__":
    main()
