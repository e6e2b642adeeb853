"""Print the accuracy of the default model on real conversations, leaving out each corpus.

Usage: python scripts/evaluate_default_model.py DATA WORK [--baseline MODEL] [--jobs N]

Run scripts/build_default_model.py with the same WORK first. Each corpus is estimated by the model of which no
part was fitted to it, and counts equally. The sets that no model was fitted to are estimated by the built-in
model. `--baseline` evaluates another model file on the same hypotheses instead.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import datasets
import numpy as np
from sklearn.metrics import roc_auc_score

from dercast.core.turns import Turns
from dercast.diarization.aggregation import build_turns
from dercast.error_models.base import Prediction, build_protocol_fields
from dercast.error_models.registry import load_model
from dercast.evaluation.loading import LabeledItem, LoadedRecording, map_recordings
from dercast.execution.executor import ExecutionOptions
from dercast.features.frame_index import FrameIndex
from dercast.scoring import Protocol
from dercast.training.cache import TrainingCache
from dercast.training.corruptions import merge_main_speakers
from dercast.training.examples import TrainingSet, iterate_inputs
from dercast.training.frame_labels import compute_frame_labels, compute_turn_labels

BUILTIN_SYSTEMS = ("light", "pyannote-pipeline", "wespeaker-pipeline")
REFERENCE, MERGED = "reference", "merged-reference"
COLLAR = 0.25
LONG_SECONDS, LOW_DER = 900, 0.2


@dataclass(frozen=True)
class Record:
    corpus: str
    id: str
    hypothesis: str
    duration: float
    prediction: Prediction
    true_rates: np.ndarray
    collar_error: float
    turns: list[tuple[float, bool]]
    """(risk, is_incorrect) for each turn of at least 1 s."""

    @property
    def true_der(self) -> float:
        return min(self.true_rates.sum(), 1)

    @property
    def error(self) -> float:
        return min(self.prediction.der, 1) - self.true_der

    @property
    def is_covered(self) -> bool:
        return self.prediction.interval[0] <= self.true_der <= self.prediction.interval[1]


def load_models(path: Path | str) -> list:
    """Return the model without and with a collar; the same one twice if it predicts no collar."""
    model, protocol = load_model(path), build_protocol_fields(COLLAR, False)
    return [model, load_model(path, protocol) if protocol in model.file.protocols else model]


def evaluate_recording(
    corpus: str, path: Path | str, cache: TrainingCache, recording: LoadedRecording
) -> list[Record]:
    item, duration, records = recording.item, recording.analysis.duration, []
    (model, collar_model), is_field = load_models(path), corpus in datasets.FIELD_CORPORA
    hypotheses = [
        (name, inputs)
        for name, is_augmented, inputs in iterate_inputs(
            recording, TrainingSet(corpus, (), augment=is_field), cache
        )
        if (name in (*BUILTIN_SYSTEMS, REFERENCE) or not is_augmented) and not name.endswith("-retuned")
    ]
    if is_field and len(speech := list(item.reference.get_speaker_segments().values())) > 1:
        merged: Turns = build_turns(merge_main_speakers(speech, duration, None), duration)
        hypotheses.append((MERGED, replace(hypotheses[0][1], turns=merged)))
    for name, inputs in hypotheses:
        prediction, index = model.predict(inputs), FrameIndex.from_input(inputs)
        labels, collar_labels = (
            compute_frame_labels(inputs, index, item.reference, Protocol(collar)) for collar in (0, COLLAR)
        )
        is_system = name not in (REFERENCE, MERGED)
        collar_der = (
            collar_model.predict(inputs).der if is_system and collar_model is not model else prediction.der
        )
        is_incorrect = compute_turn_labels(inputs, item.reference, labels.mapping).is_incorrect
        turns = [
            (risk, label)
            for turn, risk, label in zip(inputs.turns, prediction.turn_risks, is_incorrect, strict=True)
            if risk is not None and turn.end - turn.start >= 1
        ]
        collar_error = min(collar_der, 1) - min(collar_labels.rates.sum(), 1)
        records.append(Record(corpus, item.id, name, duration, prediction, labels.rates, collar_error, turns))
    return records


def compute_weights(records: Sequence[Record]) -> np.ndarray:
    """Weight the corpora equally."""
    _, corpora, counts = np.unique([one.corpus for one in records], return_inverse=True, return_counts=True)
    return 1 / counts[corpora]


def average_percent(records: Sequence[Record], get_value: Callable[[Record], float]) -> float:
    values = np.ma.masked_invalid([get_value(record) for record in records])
    return 100 * np.ma.average(values, weights=compute_weights(records)) if records else np.nan


def format_row(name: str, records: Sequence[Record]) -> str:
    ders = [[one.true_der + one.error, one.true_der] for one in records]
    covariance = np.cov(np.transpose(ders), aweights=compute_weights(records))
    risks, is_incorrect = np.array([turn for record in records for turn in record.turns]).T
    percentages = [
        average_percent(records, get_value)
        for get_value in (
            lambda one: one.true_der,
            lambda one: abs(one.error),
            lambda one: one.error,
            lambda one: abs(one.prediction.components[2] - one.true_rates[2]),
            lambda one: abs(one.collar_error),
            lambda one: one.is_covered,
            lambda one: min(one.prediction.interval[1], 1) - min(one.prediction.interval[0], 1),
        )
    ]
    correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    cells = [name, len(records), f"{correlation:.3f}", *(f"{value:.1f}" for value in percentages)]
    return f"| {' | '.join(map(str, cells))} | {roc_auc_score(is_incorrect, risks):.3f} |"


def print_report(field_records: Sequence[Record], other_records: Sequence[Record]) -> None:
    systems = [record for record in field_records if record.hypothesis not in (REFERENCE, MERGED)]
    print("| Set | Count | r | DER | MAE | Bias | Confusion MAE | Collar MAE | Coverage | Width | Turn AUC |")
    print(format_row("all corpora", systems))
    for records in (systems, other_records):
        for corpus in dict.fromkeys(record.corpus for record in records):
            print(format_row(corpus, [record for record in records if record.corpus == corpus]))
    for name, count in Counter(record.hypothesis for record in systems).items():
        if count > 1:
            print(format_row(name, [record for record in systems if record.hypothesis == name]))
    print(format_row("long recordings", [one for one in systems if one.duration > LONG_SECONDS]))
    print(format_row("low estimates", [one for one in systems if one.prediction.der < LOW_DER]))
    references, merged = (
        [one for one in field_records if one.hypothesis == name] for name in (REFERENCE, MERGED)
    )
    estimate = average_percent(references, lambda one: one.prediction.der)
    covered = average_percent(references, lambda one: one.prediction.interval[0] == 0)
    print(f"The reference as hypothesis: estimate {estimate:.1f}, 0 inside the interval in {covered:.0f}%")
    seen = average_percent(merged, lambda one: one.prediction.components[2] >= one.true_rates[2] / 2)
    print(f"Main speakers merged: at least half of the confusion is seen in {seen:.0f}%")
    print(f"OOD recordings: {sum(bool(one.prediction.notes) for one in references)} of {len(references)}")
    risks, is_incorrect = np.array([turn for record in systems for turn in record.turns]).T
    bins = np.digitize(risks, [0.05, 0.2, 0.4, 0.6, 0.8])
    rates = [f"{risks[bins == i].mean():.2f}: {is_incorrect[bins == i].mean():.2f}" for i in np.unique(bins)]
    print("Mean turn risk and fraction incorrect, by bin:", ", ".join(rates))


def main() -> None:
    parser = datasets.build_parser(__doc__)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    def evaluate_items(corpus: str, items: Sequence[LabeledItem], model: Path | str) -> list[Record]:
        function = partial(
            evaluate_recording, corpus, args.baseline or model, TrainingCache(args.work / "cache")
        )
        return [
            record
            for records in map_recordings(function, items, ExecutionOptions(jobs=args.jobs))
            for record in records
        ]

    field_records = []
    for corpus in datasets.FIELD_CORPORA:
        items = datasets.load_field_items(args.data, args.work, corpus)
        # Of the calls, only those with hypotheses from several systems.
        items = [item for item in items if item.hypotheses or corpus != "harper-valley"]
        field_records += evaluate_items(corpus, items, args.work / "folds" / f"{corpus}.dercast")
    # That excerpt's speakers are in a training meeting.
    real_items = [
        item for item in datasets.load_supplied_items(args.data, "real") if "ami_tst00" not in item.id
    ]
    simulated_items = datasets.load_supplied_items(args.data, "simulated")
    other_records = evaluate_items("real", real_items, "default")
    other_records += evaluate_items("simulated", simulated_items, args.work / "folds/simulated.dercast")
    print_report(field_records, other_records)


if __name__ == "__main__":
    main()
