"""The real recordings and hypotheses on which scripts/evaluate_default_model.py reports accuracy."""

from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import datasets

from dercast.evaluation.loading import LabeledItem
from dercast.training.cache import TrainingCache

BUILTIN_SYSTEMS = ("light", "pyannote-pipeline", "wespeaker-pipeline")


def load_corpora(data_directory: Path, work_directory: Path) -> dict[str, list[LabeledItem]]:
    """Return each corpus's items with the external systems' and the cached built-in systems' hypotheses."""
    cache = TrainingCache(work_directory / "cache")

    def fail_uncached() -> NoReturn:
        raise SystemExit(f"{cache.directory} is incomplete; run scripts/build_default_model.py first")

    def add_builtin_hypotheses(item: LabeledItem) -> LabeledItem:
        builtin = {
            name: turns
            for name, turns in cache.get_hypotheses(item, fail_uncached)
            if name in BUILTIN_SYSTEMS
        }
        external = {name: turns for name, turns in item.hypotheses.items() if not name.endswith("-retuned")}
        return replace(item, hypotheses=external | builtin)

    return {
        corpus: [
            add_builtin_hypotheses(item)
            for item in datasets.load_field_items(data_directory, work_directory, corpus)
            if item.hypotheses or corpus != "harper-valley"
        ]
        for corpus in datasets.FIELD_CORPORA
    }
