"""`train`: fit an error model to labeled recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dercast.audio import Track
from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.hypotheses import HypothesisSources
from dercast.datasets.labeled import find_items, iterate_input_paths
from dercast.datasets.recordings import AudioSources
from dercast.error_models.frame import FrameModel
from dercast.error_models.registry import BUILTIN_MODEL_NAMES, load_model
from dercast.error_models.serialization import ModelFile
from dercast.evaluation.loading import LabeledItem, build_pipelines
from dercast.evaluation.metrics import Accuracy
from dercast.execution.executor import ExecutionOptions
from dercast.formats import TurnsSource
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource
from dercast.scoring import Protocol
from dercast.training import paper
from dercast.training.examples import TrainingSet
from dercast.training.metadata import validate_group_count
from dercast.training.paper_examples import collect_paper_examples
from dercast.training.pipeline import CROSS_VALIDATED, TrainingConfig, train_frame_model
from dercast.utils.output_files import OutputGuard

KINDS = ("default", "paper")
_MAX_TOTAL_ROWS = 3_000_000
_MIN_HYPOTHESIS_ROWS, _MAX_HYPOTHESIS_ROWS = 300, 6000


@dataclass(frozen=True)
class TrainingResult(Displayable):
    model: ModelFile
    accuracy: Mapping[str, Accuracy]
    """Cross-validated and, after fine-tuning, also that of the initial model."""

    def to_dict(self) -> dict[str, Any]:
        accuracy = {name: metrics.to_dict() for name, metrics in self.accuracy.items()}
        return {"format": 1, "model": self.model.label, "training": self.model.training, "accuracy": accuracy}

    def _get_summary(self) -> dict[str, Any]:
        return {
            "model": self.model.label,
            "pearson": {name: metrics.pearson.value for name, metrics in self.accuracy.items()},
        }

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [{"name": name, **metrics.to_dict()} for name, metrics in self.accuracy.items()]


def train(
    audio: AudioSources,
    *,
    reference: TurnsSource,
    output: StrPath,
    hypothesis: HypothesisSources | None = None,
    system: str | Sequence[str] = (),
    embedder: StrPath = "ge2e",
    embeddings: StrPath | Sequence[StrPath] = (),
    uem: UemSource | None = None,
    group: str | None = None,
    kind: str = "default",
    from_: StrPath | None = None,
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
) -> TrainingResult:
    """Train on `hypothesis` and on the hypotheses of each built-in `system`, and write the model to `output`.

    Args:
        group: A regular expression. Ids in which it matches the same text stay in one fold.
        kind: `default` for a frame model, or `paper`.
        from_: A frame model to fine-tune: `default` or a file.
        collar: With `skip_overlap`, the scoring protocol whose DER the model predicts.
    """
    if kind not in KINDS:
        message = f"`kind` must be {' or '.join(KINDS)}, got {kind!r}"
        raise DercastError(message, code="invalid_parameter", parameter="kind", value=kind)
    if kind == "paper" and from_ is not None:
        message = "`kind='paper'` is always trained from scratch; omit `from_`"
        raise DercastError(message, code="invalid_parameter", parameter="from_", value=from_)
    if kind != "paper" and (embeddings or full_dnsmos):
        message = "only the paper's model uses `embeddings` and `full_dnsmos`; pass `kind='paper'`"
        raise DercastError(message, code="invalid_parameter", parameter="kind", value=kind)
    protocol, execution = Protocol(collar, skip_overlap), ExecutionOptions(networks, device, jobs, scheduler)
    items = find_items(
        audio,
        reference,
        hypothesis,
        pipelines=build_pipelines(system, embedder),
        uem=uem,
        embeddings=embeddings,
        group=group,
        track=track,
        time_unit=time_unit,
    )
    initial_path = None if from_ in BUILTIN_MODEL_NAMES else from_
    input_paths = [reference, hypothesis, uem, embedder, initial_path, *iterate_input_paths(items)]
    output_file = OutputGuard(input_paths, overwrite=overwrite).prepare(output, "train model", is_report=True)
    config = TrainingConfig(Path(output).stem, [protocol], execution=execution)
    result = (
        _train_paper(items, config, full_dnsmos) if kind == "paper" else _train_frame(items, config, from_)
    )
    output_file.write(result.model.to_bytes())
    return result


def _train_paper(items: Sequence[LabeledItem], config: TrainingConfig, full_dnsmos: bool) -> TrainingResult:
    validate_group_count(item.group for item in items)
    examples = collect_paper_examples(items, config.protocols[0], config.execution, full_dnsmos=full_dnsmos)
    model = paper.train_paper_model(examples, config.protocols[0], config.name)
    groups = [example.group for example in examples]
    accuracy = Accuracy.from_estimates(
        paper.predict_out_of_fold(examples), paper.stack_true_der(examples), groups
    )
    return TrainingResult(model, {CROSS_VALIDATED: accuracy})


def _train_frame(
    items: Sequence[LabeledItem], config: TrainingConfig, from_: StrPath | None
) -> TrainingResult:
    base_model = load_model(from_ or "default")
    if not isinstance(base_model, FrameModel):
        message = f"`from_` must be a model of the default kind, such as default, got {from_}"
        raise DercastError(message, code="invalid_model", parameter="from_", value=from_)
    config = replace(config, base_model=base_model, fine_tune=from_ is not None)
    max_rows = _MAX_TOTAL_ROWS // sum(len(item.hypotheses) for item in items)
    training_set = TrainingSet(
        config.name,
        items,
        # A new protocol needs large updates, which without augmentation would forget rare error types.
        augment=not config.fine_tune or config.changes_protocol,
        max_rows=min(max(max_rows, _MIN_HYPOTHESIS_ROWS), _MAX_HYPOTHESIS_ROWS),
    )
    result = train_frame_model([training_set], config)
    return TrainingResult(result.model, result.accuracy)
