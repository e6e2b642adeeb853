"""The frame model's training pipeline: linkage, examples, ensembles, calibration and the model file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dercast.core.mlp import Mlp
from dercast.error_models.calibration import Calibration
from dercast.error_models.frame import FrameModel, FrameParameters
from dercast.error_models.mlp import Ensemble
from dercast.error_models.serialization import ModelFile
from dercast.evaluation.metrics import Accuracy
from dercast.execution.executor import ExecutionOptions
from dercast.scoring import Protocol
from dercast.training import frame, metadata
from dercast.training.cache import TrainingCache
from dercast.training.calibration import CalibrationSet, build_feature_bank, fit_intervals, fit_ood_threshold
from dercast.training.examples import FrameExample, TrainingSet, collect_examples, collect_linkage_examples
from dercast.training.frame import Stage
from dercast.training.linkage import collect_pairs, fit_linkage
from dercast.training.localization import collect_localization_data, fit_localization
from dercast.training.sampling import SamplingPlan
from dercast.utils.threads import limit_blas_threads

# Keys of the accuracy report.
CROSS_VALIDATED = "cross-validated"
BEFORE_FINE_TUNING, AFTER_FINE_TUNING = "before adapting", "after adapting, cross-validated"


@dataclass(frozen=True)
class TrainingConfig:
    name: str
    protocols: Sequence[Protocol] = (Protocol(),)
    """The ensemble gets a head for each. With `base_model`, there must be one."""
    base_model: FrameModel | None = None
    """Supplies all but the ensemble's weights, the conformal quantile and the OOD data.
    None fits everything, which needs hundreds of recordings in sets that each have a `corpus`."""
    fine_tune: bool = False
    """Start from the ensemble of `base_model`, and keep it unchanged if cross-validation shows no gain."""
    cache_directory: Path | None = None
    execution: ExecutionOptions = field(default_factory=ExecutionOptions)
    description: Mapping[str, Any] = field(default_factory=dict)
    """Added to the model file's `training` field."""

    @property
    def changes_protocol(self) -> bool:
        """Whether the model is fine-tuned to a protocol that it has no head for."""
        if not (self.fine_tune and self.base_model):
            return False
        return metadata.serialize_protocol(self.protocols[0]) not in self.base_model.file.protocols


class FrameTrainingResult(NamedTuple):
    model: ModelFile
    accuracy: Mapping[str, Accuracy]
    fold_models: Mapping[str, ModelFile]
    """Without a base model: for each corpus, the model of which no part was fitted to it."""


def train_frame_model(training_sets: Sequence[TrainingSet], config: TrainingConfig) -> FrameTrainingResult:
    """Train and calibrate a frame model. The names of `training_sets` must be distinct."""
    metadata.validate_group_count(item.group for one in training_sets for item in one.items)
    base = config.base_model
    linkages = {} if base else fit_linkages(training_sets, config)
    examples = collect_all_examples(training_sets, linkages, config)
    metadata.validate_group_count(example.group for example in examples)
    plan = SamplingPlan.from_examples(training_sets, examples)
    with limit_blas_threads():
        if base:
            return _train_from_base(base, plan, config)
        return _train_everything(training_sets, linkages, plan, config)


def fit_linkages(training_sets: Sequence[TrainingSet], config: TrainingConfig) -> dict[str | None, Mlp]:
    """Fit a linkage without each corpus, to extract that corpus's features; and under None, one with all."""
    pairs = []
    for one in training_sets:
        examples = collect_linkage_examples(one, config.execution, config.cache_directory)
        pairs += [(one.corpus, one.weight / len(examples), example) for example in examples]
    with limit_blas_threads():
        sampled = collect_pairs([example for *_, example in pairs])
        weighted = [
            (corpus, rows._replace(weights=rows.weights * weight))
            for (corpus, weight, _), rows in zip(pairs, sampled, strict=True)
        ]
        return {
            held_out: fit_linkage(
                [rows for corpus, rows in weighted if held_out is None or corpus != held_out]
            )
            for held_out in dict.fromkeys([None, *(one.corpus for one in training_sets)])
        }


def collect_all_examples(
    training_sets: Sequence[TrainingSet], linkages: Mapping[str | None, Mlp], config: TrainingConfig
) -> list[FrameExample]:
    examples = []
    for one in training_sets:
        linkage = config.base_model.parameters.linkage if config.base_model else linkages[one.corpus]
        examples += collect_examples(one, config.protocols, linkage, config.execution, config.cache_directory)
    return examples


def _fit_ensembles(
    initial: Ensemble, plan: SamplingPlan, stages: Sequence[Stage]
) -> tuple[frame.FittedEnsembles, CalibrationSet]:
    """Also return the out-of-fold predictions of `plan.held_out`."""
    fitted = frame.fit_ensembles(initial, plan.examples, plan.weights, plan.fold_indices, stages)
    held_out = plan.held_out
    ensembles = (fitted.fold_ensembles[fold] for fold in held_out.fold_indices)
    return fitted, CalibrationSet.from_examples(zip(held_out.examples, ensembles, strict=True))


def _train_from_base(base: FrameModel, plan: SamplingPlan, config: TrainingConfig) -> FrameTrainingResult:
    protocol = metadata.serialize_protocol(config.protocols[0])
    head, protocols = 0, base.file.protocols
    for index, other in enumerate(protocols):  # Start from a head that also leaves some time unscored.
        if (other["overlap"], bool(other["collar"])) == (protocol["overlap"], bool(protocol["collar"])):
            head = index
    ensemble, calibration = base.parameters.ensemble.select_head(head), base.parameters.calibration
    interval, initial = calibration.intervals[head], ensemble
    stages: Sequence[Stage] = frame.PROTOCOL_FINE_TUNING if config.changes_protocol else frame.FINE_TUNING
    if not config.fine_tune:
        initial, stages = replace(ensemble, members=[]), frame.scale_stages(frame.FROM_SCRATCH, plan.examples)
    elif config.changes_protocol and protocols[head] == metadata.serialize_protocol(Protocol()):
        initial = frame.reinitialize_unscored_logit(ensemble)
    fitted, predictions = _fit_ensembles(initial, plan, stages)
    typical, predictions = plan.select_examples(plan.is_typical), predictions.select_rows(plan.is_typical)
    accuracy, training, fingerprints = (
        {CROSS_VALIDATED: predictions.compute_accuracy()},
        {},
        tuple[str, ...](),
    )
    bank = build_feature_bank(ensemble, plan.examples)
    if config.fine_tune:
        base_predictions = CalibrationSet.from_examples((example, ensemble) for example in typical.examples)
        before, after = base_predictions.compute_accuracy(interval), accuracy[CROSS_VALIDATED]
        accuracy = {BEFORE_FINE_TUNING: before, AFTER_FINE_TUNING: after}
        improved = (after.mae.value or 0) < (before.mae.value or 0)
        ensemble, predictions = (fitted.ensemble, predictions) if improved else (ensemble, base_predictions)
        training = {"adapted_from": base.file.label, "adapting_helped": improved}
        fingerprints, bank = (
            base.file.training_fingerprints,
            np.vstack([calibration.training_feature_bank, bank]),
        )
    else:
        ensemble = fitted.ensemble
        threshold = np.maximum(calibration.ood_threshold, _fit_ood_threshold(ensemble, plan))
        calibration = replace(calibration, ood_threshold=threshold)
    interval = predictions.conformalize(interval, 0, np.ones(len(typical.examples)))
    calibration = replace(calibration, intervals=(interval,), training_feature_bank=bank)
    parameters = replace(base.parameters, ensemble=ensemble, calibration=calibration)
    model = _build_model_file(parameters, plan.examples, config, training, fingerprints)
    return FrameTrainingResult(model, accuracy, {})


def _train_everything(
    training_sets: Sequence[TrainingSet],
    linkages: Mapping[str | None, Mlp],
    plan: SamplingPlan,
    config: TrainingConfig,
) -> FrameTrainingResult:
    initial = frame.fit_standardization(plan.examples, plan.examples[0].feature_names)
    fitted, predictions = _fit_ensembles(initial, plan, frame.FROM_SCRATCH)
    held_out, cache = plan.held_out, TrainingCache(config.cache_directory)
    localization = []
    for one in training_sets:
        if one.calibrate and one.corpus:
            ensembles = {item.id: fitted.fold_ensembles[plan.corpora.index(one.corpus)] for item in one.items}
            data = collect_localization_data(
                one, ensembles, linkages[one.corpus], config.protocols[0], config.execution, cache
            )
            localization += [(one.corpus, rows) for recording in data.values() for rows in recording]
    ood_threshold = _fit_ood_threshold(initial, plan)
    intervals = [fit_intervals(predictions, head, held_out) for head in range(len(config.protocols))]

    def build_model(corpus: str | None) -> ModelFile:
        """Fit the calibration to the out-of-fold predictions, without those of `corpus`."""
        fold = plan.corpora.index(corpus) if corpus else None
        region_threshold, turn_weights, scorer = fit_localization(
            [rows for name, rows in localization if name != corpus]
        )
        examples = plan.select_examples(plan.fold_indices != fold).examples
        bank = build_feature_bank(initial, examples)
        calibration = Calibration(
            tuple(one[fold] for one in intervals), bank, ood_threshold, region_threshold, turn_weights
        )
        ensemble = fitted.ensemble if fold is None else fitted.fold_ensembles[fold]
        return _build_model_file(
            FrameParameters(ensemble, calibration, linkages[corpus], scorer), examples, config, {}, ()
        )

    accuracy = {CROSS_VALIDATED: predictions.select_rows(held_out.is_typical).compute_accuracy()}
    return FrameTrainingResult(
        build_model(None), accuracy, {corpus: build_model(corpus) for corpus in plan.corpora}
    )


def _fit_ood_threshold(ensemble: Ensemble, plan: SamplingPlan) -> np.ndarray:
    banks = {
        fold: build_feature_bank(ensemble, plan.select_examples(plan.fold_indices == fold).examples)
        for fold in np.unique(plan.fold_indices).tolist()
    }
    return fit_ood_threshold(banks)


def _build_model_file(
    parameters: FrameParameters,
    examples: Sequence[FrameExample],
    config: TrainingConfig,
    training: Mapping[str, Any],
    inherited_fingerprints: Sequence[str],
) -> ModelFile:
    protocol, *other_protocols = map(metadata.serialize_protocol, config.protocols)
    return ModelFile(
        kind="frames",
        name=config.name,
        features=parameters.ensemble.features,
        embedder="ge2e",
        protocol=protocol,
        training={**config.description, **metadata.summarize_examples(examples), **training},
        settings={"other_protocols": other_protocols} if other_protocols else {},
        arrays=parameters.to_arrays(),
        training_fingerprints=metadata.collect_fingerprints(examples, inherited_fingerprints),
    )
