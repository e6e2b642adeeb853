"""Training examples of the paper's model: its four features and the exact score, for each hypothesis."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from dercast.core.turns import Turns
from dercast.datasets.labeled import log_skipped
from dercast.error_models.paper import (
    GENERAL_REGRESSOR,
    USER_EMBEDDINGS_REGRESSOR,
    compute_missing_fraction,
    get_dnsmos_window_count,
    get_regressor_name,
)
from dercast.error_models.training_overlap import compute_training_fingerprints
from dercast.evaluation.loading import LabeledItem, LoadedRecording, map_recordings, score_hypothesis
from dercast.execution.checkpoint import FileCache, Provenance
from dercast.execution.executor import ExecutionOptions
from dercast.features.inputs import EstimationInput
from dercast.features.paper import compute_dnsmos, compute_vad_difference_rate
from dercast.features.separation import compute_separation
from dercast.scoring import Protocol, Score

log = logging.getLogger("dercast")
_CACHE_VERSION = 2


@dataclass(frozen=True)
class PaperExample:
    """One hypothesis of one recording. The field names are the keys of `experiment`'s cache."""

    id: str
    group: str
    hypothesis: str
    duration: float
    score: Score
    missing: float
    """The lower bound of the estimate, from `compute_missing_fraction`."""
    encoder: str
    """The encoder of the target system's embeddings."""
    target: str
    """The name of the regressor that estimates this hypothesis."""
    features: Mapping[str, list[float | None]]
    """The four features, by regressor name: for `GENERAL_REGRESSOR` and for `target`."""
    fingerprints: Sequence[str] = ()

    @property
    def der(self) -> float:
        return min(self.score.error / self.score.total, 1.0)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        if record["target"] == "own":  # The name in format 1.
            features = record["features"] | {USER_EMBEDDINGS_REGRESSOR: record["features"]["own"]}
            record = record | {"target": USER_EMBEDDINGS_REGRESSOR, "features": features}
        seconds = (record["score"][key] for key in ("total", "miss", "false_alarm", "confusion"))
        return replace(cls(**record), score=Score(*seconds))


def collect_paper_examples(
    items: Sequence[LabeledItem],
    protocol: Protocol,
    execution: ExecutionOptions,
    *,
    full_dnsmos: bool = False,
    cache_directory: Path | None = None,
) -> list[PaperExample]:
    """Return an example for each hypothesis whose DER is defined. Cached ones are not computed again."""
    cache = cache_directory and FileCache(cache_directory)
    examples: dict[tuple[str, str], PaperExample] = {}

    def compute_key(item: LabeledItem, name: str) -> str:
        hypothesis = item.hypotheses[name]
        encoder_path = None if isinstance(hypothesis, Turns) else Path(hypothesis.embedder)
        inputs = (item.reference, item.uem, hypothesis, encoder_path, item.embedding_paths.get(name))
        options = (protocol, full_dnsmos, *([] if item.track is None else [item.track]))
        return Provenance.from_inputs(
            item.audio, _CACHE_VERSION, item.id, name, *inputs, *options
        ).fingerprint

    def save(item: LabeledItem, results: list[PaperExample]) -> None:
        for example in results:
            examples[item.id, example.hypothesis] = example
            if cache:
                cache.save_json(compute_key(item, example.hypothesis), asdict(example))

    pending_items = []
    for item in items:
        pending = dict(item.hypotheses)
        for name in item.hypotheses:
            if cache and (record := cache.load_json(compute_key(item, name))):
                examples[item.id, name] = PaperExample.from_dict(record)
                del pending[name]
        if pending:
            pending_items.append(replace(item, hypotheses=pending))
    if examples:
        log.info("Resuming: %d of %d recordings are done", len(items) - len(pending_items), len(items))
    list(map_recordings(partial(_build_examples, protocol, full_dnsmos), pending_items, execution, save=save))
    ordered = [
        replace(examples[item.id, name], group=item.group) for item in items for name in item.hypotheses
    ]
    log_skipped({"no reference speech": {example.id for example in ordered if not example.score.total}})
    return [example for example in ordered if example.score.total]


def _build_examples(protocol: Protocol, full_dnsmos: bool, recording: LoadedRecording) -> list[PaperExample]:
    examples = []
    for name in recording.item.hypotheses:
        inputs = recording.build_input(name)
        dnsmos = compute_dnsmos(inputs, None if full_dnsmos else get_dnsmos_window_count(inputs))
        examples.append(build_paper_example(recording, name, inputs, protocol, dnsmos))
    return examples


def build_paper_example(
    recording: LoadedRecording, name: str, inputs: EstimationInput, protocol: Protocol, dnsmos: float | None
) -> PaperExample:
    """The caller computes `dnsmos`, which is most of the cost, and so controls how it is sampled."""
    item, audio_features = recording.item, [compute_vad_difference_rate(inputs), dnsmos]
    score, target = score_hypothesis(item, inputs.turns, protocol), get_regressor_name(inputs)
    regressor_inputs = {GENERAL_REGRESSOR: replace(inputs, embeddings=None), target: inputs}
    return PaperExample(
        id=item.id,
        group=item.group,
        hypothesis=name,
        duration=recording.analysis.duration,
        score=Score(score.total, score.miss, score.false_alarm, score.confusion),
        missing=compute_missing_fraction(inputs),
        encoder=inputs.embeddings.encoder if inputs.embeddings else "ge2e",
        target=target,
        features={
            regressor: [*audio_features, *compute_separation(one)]
            for regressor, one in regressor_inputs.items()
        },
        fingerprints=compute_training_fingerprints(recording.analysis, item.reference),
    )
