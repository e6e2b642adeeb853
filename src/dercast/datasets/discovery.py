"""The recordings of a run, from files, directories and manifests, each with a unique id."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dercast.audio import find_audio_files
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.manifest import read_manifest
from dercast.datasets.recordings import (
    DEFAULT_RECORDING_ID,
    MANIFEST_SUFFIXES,
    AudioSources,
    Recording,
    is_in_memory,
    is_path,
)
from dercast.formats.ids import normalize_id


def find_recordings(audio: AudioSources | None, manifest: StrPath | None = None) -> dict[str, Recording]:
    """Return the recordings by normalized id, in argument order. A file that is listed twice counts once."""
    recordings: dict[str, Recording] = {}
    for recording in _iterate_recordings(audio, manifest):
        first = recordings.setdefault(normalize_id(recording.id), recording)
        if first is not recording and first != recording:
            paths = " and ".join(str(one.path or "in-memory audio") for one in (first, recording))
            raise DercastError(
                f"{paths} have the same id, {recording.id!r}; "
                "rename one, or assign unique ids in a manifest's 'id' column",
                code="duplicate_id",
            )
    if not recordings:
        raise DercastError(
            "no recordings were specified; pass audio files, directories or a manifest",
            code="invalid_parameter",
            parameter="audio",
        )
    return recordings


def _iterate_recordings(audio: Any, manifest: StrPath | None) -> Iterator[Recording]:
    if is_in_memory(audio):
        audio = io.BytesIO(audio) if isinstance(audio, bytes | bytearray | memoryview) else audio
        name = getattr(audio, "name", None)
        yield Recording(Path(name).stem if isinstance(name, str) else DEFAULT_RECORDING_ID, audio)
    elif audio is not None:
        is_collection = isinstance(audio, Iterable) and not isinstance(audio, str | bytes)
        for source in audio if is_collection else [audio]:
            if not is_path(source):
                raise DercastError(
                    f"audio must be paths, an open file, bytes or an array, got {type(source).__name__}",
                    code="invalid_parameter",
                    parameter="audio",
                )
            for path in find_audio_files(source):
                if path.suffix.lower() in MANIFEST_SUFFIXES:
                    yield from read_manifest(path)
                else:
                    yield Recording(path.stem, path.absolute())
    if manifest is not None:
        yield from read_manifest(Path(manifest))
