"""The frame model's on-disk training cache."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dercast.core.turns import Turns
from dercast.evaluation.loading import LabeledItem, LoadedRecording
from dercast.execution.checkpoint import FileCache, Provenance

_METADATA_KEY = "metadata"


@dataclass(frozen=True)
class TrainingCache:
    """Entries are keyed by their inputs, not by the code, so delete a subdirectory when its code changes.

    `analyses` has the pretrained models' outputs, `hypotheses` the augmented hypotheses, and `examples` the
    sampled features and targets. With `directory=None` nothing is cached.
    """

    directory: Path | None

    @contextmanager
    def reuse_analysis(self, recording: LoadedRecording) -> Iterator[None]:
        """Import the saved model outputs into `recording.analysis`, and afterward save any new ones."""
        key = _compute_key(recording.item)
        recording.analysis.import_cache(saved := self._load_arrays("analyses", key))
        yield
        if len(arrays := recording.analysis.export_cache()) > len(saved):
            self._save_arrays("analyses", key, arrays)

    def get_hypotheses(
        self, item: LabeledItem, generate: Callable[[], list[tuple[str, Turns]]]
    ) -> list[tuple[str, Turns]]:
        """Return the saved augmented hypotheses of `item`, or else generate and save them."""
        if not self.directory:
            return generate()
        cache, key = FileCache(self.directory / "hypotheses"), _compute_key(item, item.id, item.reference)
        if (saved := cache.load_json(key)) is None:
            saved = [[name, [turn[:3] for turn in turns]] for name, turns in generate()]
            cache.save_json(key, saved)
        return [(name, Turns.from_tuples(turns)) for name, turns in saved]

    def load_examples(self, item: LabeledItem, *options: object) -> list[dict[str, Any]] | None:
        """Return the records that `save_examples` wrote for the same `item` and `options`."""
        if not (arrays := self._load_arrays("examples", _compute_examples_key(item, options))):
            return None
        records: list[dict[str, Any]] = json.loads(arrays.pop(_METADATA_KEY).tobytes())
        for key, array in arrays.items():
            index, name = key.split(".")
            records[int(index)][name] = array
        return records

    def save_examples(
        self, records: Sequence[Mapping[str, Any]], item: LabeledItem, *options: object
    ) -> None:
        """Each value in `records` must be an array or JSON-serializable."""
        metadata: list[dict[str, Any]] = [{} for _ in records]
        arrays = {}
        for index, record in enumerate(records):
            for name, value in record.items():
                if isinstance(value, np.ndarray):
                    arrays[f"{index}.{name}"] = value
                else:
                    metadata[index][name] = value
        arrays[_METADATA_KEY] = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
        self._save_arrays("examples", _compute_examples_key(item, options), arrays)

    def _load_arrays(self, subdirectory: str, key: str) -> dict[str, Any]:
        content = self.directory and FileCache(self.directory / subdirectory).load_bytes(f"{key}.npz")
        return dict(np.load(io.BytesIO(content))) if content else {}

    def _save_arrays(self, subdirectory: str, key: str, arrays: Mapping[str, Any]) -> None:
        if self.directory:
            np.savez(stream := io.BytesIO(), allow_pickle=False, **arrays)
            FileCache(self.directory / subdirectory).save_bytes(f"{key}.npz", stream.getvalue())


def _compute_key(item: LabeledItem, *inputs: object) -> str:
    return Provenance.from_inputs(item.audio, item.track, *inputs).fingerprint


def _compute_examples_key(item: LabeledItem, options: Sequence[object]) -> str:
    return _compute_key(item, item.id, item.reference, item.uem, item.hypotheses, *options)
