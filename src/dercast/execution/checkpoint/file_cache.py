"""Intermediate values that a run can recompute."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dercast.utils.atomic_write import write_atomically


@dataclass(frozen=True)
class FileCache:
    """A file for each key. Writes are atomic, so processes may share `directory`.

    An entry that is missing, unreadable or invalid JSON loads as None.
    """

    directory: Path

    def load_bytes(self, name: str) -> bytes | None:
        try:
            return (self.directory / name).read_bytes()
        except OSError:
            return None

    def save_bytes(self, name: str, content: bytes) -> None:
        write_atomically(self.directory / name, content)

    def load_json(self, key: str) -> Any:
        try:
            return json.loads(self.load_bytes(f"{key}.json") or b"null")
        except ValueError, RecursionError:
            return None

    def save_json(self, key: str, value: object) -> None:
        self.save_bytes(f"{key}.json", json.dumps(value).encode())
