"""A recording of a run, and the kinds of audio source."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from dercast.audio import AudioSource
from dercast.core.types import StrPath

type AudioSources = AudioSource | Iterable[StrPath]

MANIFEST_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
DEFAULT_RECORDING_ID = "recording"


@dataclass(frozen=True, slots=True)
class Recording:
    """One recording. Every attribute after `audio` comes from a manifest's row.

    Attributes:
        audio: An absolute path, or a Python caller's samples or open file. `None` in a turns-only run.
        excerpt: (start, end) of the part to estimate, in seconds.
        columns: The row's other columns.
    """

    id: str
    audio: AudioSource | None
    hypothesis: Path | None = None
    uem: Path | None = None
    excerpt: tuple[float, float] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    manifest: Path | None = field(default=None, compare=False)

    @property
    def path(self) -> Path | None:
        return self.audio if isinstance(self.audio, Path) else None

    @property
    def location(self) -> str | None:
        """The audio's path as results store it."""
        return str(self.path) if self.path else None


def is_path(source: object) -> TypeGuard[StrPath]:
    return isinstance(source, str | os.PathLike)


def is_in_memory(audio: object) -> bool:
    return isinstance(audio, np.ndarray | bytes | bytearray | memoryview) or hasattr(audio, "read")


def is_single_recording(audio: Any) -> bool:
    """Return whether `audio` is one recording, and not a directory, a manifest or a list."""
    if not is_path(audio):
        return is_in_memory(audio)
    return not Path(audio).is_dir() and Path(audio).suffix.lower() not in MANIFEST_SUFFIXES


def iterate_input_paths(recordings: Iterable[Recording]) -> Iterator[object]:
    """Yield the recordings' audio, files and manifests, as the inputs of an `OutputGuard`."""
    manifests = set()
    for recording in recordings:
        yield from (recording.audio, recording.hypothesis, recording.uem)
        manifests.add(recording.manifest)
    yield from manifests
