"""Pairing estimates with exact scores, and summarizing their accuracy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.datasets.labeled import log_skipped
from dercast.datasets.matching import format_id_list
from dercast.diarization import Diarization
from dercast.error_models.training_overlap import TRAINING_OVERLAP_NOTE, compute_reference_fingerprint
from dercast.estimation.results import Estimate
from dercast.evaluation.cost_curve import CostCurves
from dercast.evaluation.loading import LabeledItem, LoadedRecording, map_recordings, score_hypothesis
from dercast.evaluation.metrics import Accuracy
from dercast.execution.estimation_job import ModelOptions
from dercast.execution.executor import ExecutionOptions
from dercast.formats.ids import normalize_id
from dercast.scoring import Protocol, Score

FORMAT = 1


class EvaluationRecord(NamedTuple):
    """One hypothesis's estimate, and its exact score under the same protocol."""

    id: str
    group: str
    hypothesis: str
    estimate: Estimate
    score: Score
    in_training_set: bool = False


@dataclass(frozen=True)
class Evaluation(Displayable):
    """The field names are the JSON keys."""

    model: str | None
    protocol: Mapping[str, float | str]
    outputs: tuple[EvaluationRecord, ...]
    hypotheses: Mapping[str, Accuracy]
    overall: Accuracy
    escalation: CostCurves | None
    """Set if there are exactly two hypotheses."""
    notes: tuple[str, ...] = ()

    @classmethod
    def from_records(cls, records: Sequence[EvaluationRecord], hypothesis_names: Sequence[str]) -> Self:
        usable = _select_usable(records)
        if len(models := {str(record.estimate.model) for record in usable}) > 1:
            raise DercastError(
                f"`estimates` are of several models ({format_id_list(models)}); pass those of one model",
                code="invalid_results",
                parameter="estimates",
            )
        by_name = {name: [r for r in usable if r.hypothesis == name] for name in hypothesis_names}
        accuracies = {name: _compute_accuracy(subset) for name, subset in by_name.items() if subset}
        overall = _compute_accuracy(usable) if len(accuracies) > 1 else accuracies[usable[0].hypothesis]
        cost_curves = None
        if len(hypothesis_names) == 2:
            first, second = hypothesis_names
            scores = {record.id: record.score for record in records if record.hypothesis == second}
            rows = [(r.estimate, r.score, scores[r.id]) for r in by_name[first] if r.id in scores]
            cost_curves = CostCurves.from_scores(first, second, rows) if rows else None
        estimate, notes = usable[0].estimate, _describe_training_overlap(usable)
        return cls(
            estimate.model, estimate.protocol or {}, tuple(usable), accuracies, overall, cost_curves, notes
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "model": self.model,
            "protocol": dict(self.protocol),
            "notes": list(self.notes),
            "overall": self.overall.to_dict(),
            "hypotheses": {name: accuracy.to_dict() for name, accuracy in self.hypotheses.items()},
            "escalation": self.escalation and self.escalation.to_dict(),
            "outputs": [
                {
                    "id": record.id,
                    "hypothesis": record.hypothesis,
                    "estimated": record.estimate.der,
                    "true": record.score.der,
                    "in_training_set": record.in_training_set,
                    "notes": list(record.estimate.notes),
                }
                for record in self.outputs
            ],
        }

    def _get_summary(self) -> dict[str, Any]:
        return {"model": self.model, "outputs": len(self.outputs), "pearson": self.overall.pearson.value}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return list(self.to_dict()["outputs"])


def _select_usable(records: Sequence[EvaluationRecord]) -> list[EvaluationRecord]:
    """Return the records with both a true and an estimated DER, and log the others."""
    usable, skipped_ids = [], dict[str, set[str]]()
    for record in records:
        if not record.score.total:
            skipped_ids.setdefault("no reference speech", set()).add(record.id)
        elif record.estimate.der is None:
            reason = f"no estimate of {record.hypothesis} ({record.estimate.status})"
            skipped_ids.setdefault(reason, set()).add(record.id)
        else:
            usable.append(record)
    log_skipped(skipped_ids)
    if not usable:
        raise DercastError(
            "no hypothesis has both an estimate and reference speech; check the ids and `uem`",
            code="id_mismatch",
        )
    return usable


def _describe_training_overlap(records: Sequence[EvaluationRecord]) -> tuple[str, ...]:
    if not (ids := {record.id for record in records if record.in_training_set}):
        return ()
    return (
        f"The model was trained on {len(ids)} of these {len({record.id for record in records})} recordings "
        f"({format_id_list(ids)}), so these metrics are optimistic. Evaluate it on other recordings.",
    )


def _compute_accuracy(records: Sequence[EvaluationRecord]) -> Accuracy:
    intervals = [record.estimate.interval for record in records]
    return Accuracy.from_estimates(
        np.array([record.estimate.der for record in records]),
        np.array([record.score.der for record in records]),
        [record.group for record in records],
        np.array(intervals) if all(intervals) else None,
    )


def estimate_and_score(
    items: Sequence[LabeledItem], model_options: ModelOptions, execution: ExecutionOptions
) -> list[EvaluationRecord]:
    """Estimate and score every hypothesis, from its turns alone if `items` have no audio."""
    estimator = model_options.load_estimator(execution.load_runtime())  # An invalid model fails here, once.
    if items[0].audio is not None:
        results = map_recordings(partial(_evaluate_recording, model_options), items, execution)
        return [record for records in results for record in records]
    return [
        _build_record(
            item, name, turns, estimator.judge(None, turns, id=item.id, hypothesis=name, uem=item.uem)
        )
        for item in items
        for name, turns in _get_hypothesis_turns(item).items()
    ]


def _evaluate_recording(model_options: ModelOptions, recording: LoadedRecording) -> list[EvaluationRecord]:
    estimator, item = model_options.load_estimator(recording.analysis.runtime), recording.item
    records = []
    for name in item.hypotheses:
        inputs = recording.build_input(name)
        estimate = estimator.judge(
            recording.analysis,
            Diarization(inputs.turns, inputs.system) if inputs.system else inputs.turns,
            id=item.id,
            hypothesis=name,
            uem=recording.scored_intervals,
            embeddings=inputs.embeddings,
            hypothesis_id=item.differing_ids.get(name),
        )
        fingerprints = estimator.model.file.training_fingerprints
        records.append(_build_record(item, name, inputs.turns, estimate, fingerprints))
    return records


def score_saved_estimates(
    items: Sequence[LabeledItem], estimates: Iterable[Estimate], source_name: str
) -> list[EvaluationRecord]:
    """Score the hypotheses of saved `estimates`. A single hypothesis on each side pairs under any name."""
    saved = {
        (normalize_id(estimate.id), estimate.hypothesis): _drop_details(estimate)
        for estimate in estimates
        if estimate.hypothesis
    }
    saved_names, names = {name for _, name in saved}, {name for item in items for name in item.hypotheses}
    only_name = min(saved_names) if len(saved_names) == len(names) == 1 else None
    if not only_name and (unknown_names := names - saved_names):
        raise DercastError(
            f"{source_name}: has no estimates of {format_id_list(unknown_names)}, only of "
            f"{format_id_list(saved_names) or 'nothing'}; pass each `hypothesis` that was estimated, under "
            "the same name",
            code="id_mismatch",
        )
    records = []
    for item in items:
        for name, turns in _get_hypothesis_turns(item).items():
            missing = Estimate(item.id, name, "error", message="not saved")
            estimate = saved.get((normalize_id(item.id), only_name or name), missing)
            records.append(_build_record(item, name, turns, estimate))
    return records


def _get_hypothesis_turns(item: LabeledItem) -> dict[str, Turns]:
    return {name: turns for name, turns in item.hypotheses.items() if isinstance(turns, Turns)}


def _build_record(
    item: LabeledItem,
    name: str,
    turns: Turns,
    estimate: Estimate,
    training_fingerprints: Collection[str] = (),
) -> EvaluationRecord:
    settings = estimate.protocol or {}
    protocol = Protocol(float(settings.get("collar", 0.0)), settings.get("overlap") == "skipped")
    in_training_set = (
        TRAINING_OVERLAP_NOTE in estimate.notes
        or compute_reference_fingerprint(item.reference) in training_fingerprints
    )
    score = score_hypothesis(item, turns, protocol)
    return EvaluationRecord(item.id, item.group, name, _drop_details(estimate), score, in_training_set)


def _drop_details(estimate: Estimate) -> Estimate:
    """Remove the fields whose size grows with the recording."""
    return replace(estimate, regions=None, turns=None)
