"""What a result was computed from, and the rule for replacing a saved result."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from dercast.core.embeddings import Embeddings
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.version import __version__

_SAMPLED_BLOCK_COUNT = 16
_SAMPLED_BLOCK_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Provenance:
    """The inputs of one result.

    Attributes:
        audio: The audio's absolute path; None for audio in memory, or no audio.
        fingerprint: "<audio bytes>-<digest>", which changes when any input or dercast's version does.
        optional_inputs: Which of "audio" and "embeddings" were used.
        content_digest: Identifies the audio after it moves. Only a saved result has one.
        settings_digest: Of the audio's path and every other input. Unlike `fingerprint`, it is the same
            while the audio is unreachable.
        is_audio_unreachable: Whether `audio` is a path that cannot be found now.
    """

    audio: str | None
    fingerprint: str
    optional_inputs: tuple[str, ...] = ()
    content_digest: str = ""
    settings_digest: str = ""
    is_audio_unreachable: bool = False

    @classmethod
    def from_inputs(cls, audio: object, *inputs: object, has_embeddings: bool = False) -> Self:
        """Fingerprint JSON values, arrays, dataclasses and files (`Path`), without reading any file.

        A dataclass is digested with its field names, so renaming a field invalidates saved results.
        """
        path = audio if isinstance(audio, Path) else None
        signature = get_file_signature(path) if path else None
        version_json, audio_json, *input_json = (
            json.dumps(value, default=_to_json_value) for value in (__version__, audio, *inputs)
        )
        fingerprint = (
            f"{signature[0] if signature else 0}-{_hash_array(version_json, audio_json, *input_json)}"
        )
        optional_inputs = ("audio",) * (audio is not None) + ("embeddings",) * has_embeddings
        if path is None:
            return cls(None, fingerprint, optional_inputs)
        settings_digest = _hash_array(version_json, json.dumps(str(path)), *input_json)
        return cls(str(path), fingerprint, optional_inputs, "", settings_digest, signature is None)

    @classmethod
    def parse(cls, audio: str | None, serialized: str | None) -> Self:
        """Invert `serialize`. Version 0.1.0 stored the fingerprint alone."""
        fingerprint, content_digest, optional_inputs, settings_digest, *_ = f"{serialized or ''}:::".split(
            ":"
        )
        names = optional_inputs.split("+") if optional_inputs else ["audio"] * bool(audio)
        return cls(audio, fingerprint, tuple(names), content_digest, settings_digest)

    def serialize(self) -> str:
        """Return the string that is saved with a result. Reads 64 KiB of the audio."""
        if not self.optional_inputs:
            return self.fingerprint
        content_digest, names = _compute_content_digest(self.audio), "+".join(self.optional_inputs)
        return f"{self.fingerprint}:{content_digest}:{names}:{self.settings_digest}"

    def can_reuse(self, saved: Provenance) -> bool:
        """Whether `saved` has the same inputs. Unreachable audio counts as unchanged."""
        return saved.fingerprint == self.fingerprint or (
            self.is_audio_unreachable and saved.settings_digest == self.settings_digest
        )

    def needs_backup(self, saved: Provenance) -> bool:
        """Whether `saved` may be of another recording, because no digest shows that the audio is the same.

        Edited audio and a new recording at the same path are indistinguishable.
        """
        return saved.audio is not None and (
            not saved.content_digest or saved.content_digest != _compute_content_digest(self.audio)
        )

    def check_may_replace(self, saved: Provenance, description: str) -> None:
        """Raise unless `saved` is of the same recording and used no input that this omits.

        `description` names the saved result at the start of the message.
        """
        if omitted := [name for name in saved.optional_inputs if name not in self.optional_inputs]:
            cause = f"was computed with the {' and '.join(omitted)}, which this run omits; add that input"
        elif self._is_other_recording(saved):
            cause = f"is of another recording with this id, {saved.audio}; change the id in a manifest"
        else:
            return
        raise DercastError(
            f"{description} {cause}, specify another output, or pass `overwrite=True`",
            code="checkpoint_conflict",
        )

    def _is_other_recording(self, saved: Provenance) -> bool:
        """A file edited in place is the same recording. At another path, only the same content is."""
        if saved.audio is None or saved.audio == self.audio:
            return False
        if self.audio is None:
            return True
        if not (content_digest := _compute_content_digest(self.audio)):
            return False  # Unreachable audio gives an error, which replaces nothing.
        if os.path.realpath(saved.audio) == os.path.realpath(self.audio):
            return False
        if saved_digest := saved.content_digest or _compute_content_digest(saved.audio):
            return saved_digest != content_digest
        return saved.fingerprint.partition("-")[0] != self.fingerprint.partition("-")[0]


def get_file_signature(path: Path) -> tuple[int, int, int] | None:
    """Return the size, modification time and inode change time, or None if `path` is unreachable."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _hash_array(*json_items: str) -> str:
    return hashlib.sha256(f"[{', '.join(json_items)}]".encode()).hexdigest()[:20]


def _compute_content_digest(audio: str | None) -> str:
    """Digest the size and evenly spaced blocks of a regular file. Empty if it cannot be read."""
    if audio is None or not Path(audio).is_file():
        return ""
    try:
        with Path(audio).open("rb", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            digest = hashlib.sha256(str(size).encode())
            for index in range(_SAMPLED_BLOCK_COUNT):
                file.seek(max(0, size - _SAMPLED_BLOCK_BYTES) * index // (_SAMPLED_BLOCK_COUNT - 1))
                digest.update(file.read(_SAMPLED_BLOCK_BYTES))
    except OSError:
        return ""
    return digest.hexdigest()[:16]


def _to_json_value(value: Any) -> object:
    if isinstance(value, Path):
        return str(value), get_file_signature(value)
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Exception):
        return str(value)
    if isinstance(value, Turns):
        columns = value.segments, value.speakers, value.texts, value.noscore_segments
        return dict(zip(("spans", "speakers", "texts", "unknown"), columns, strict=True))  # Format 1's keys.
    if isinstance(value, Embeddings):
        return {"spans" if name == "segments" else name: field for name, field in vars(value).items()}
    if is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return os.urandom(16).hex()  # An opaque value, such as an open file, never counts as unchanged.
