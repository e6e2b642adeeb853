"""A resumable directory with output files for each recording."""

import io
import json
import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dercast.core.types import StrPath
from dercast.execution.checkpoint.provenance import Provenance
from dercast.utils.atomic_write import encode_content, translate_write_errors
from dercast.utils.output_files import OutputExistsError, OutputFile, OutputGuard, make_file_name
from dercast.utils.output_signatures import compute_file_signature, compute_signature

logger = logging.getLogger("dercast")

MANIFEST_NAME = ".dercast"
BACKUP_DIRECTORY_NAME = ".replaced"
_FORMAT = 1


class OutputDirectory:
    """Output files, and a hidden manifest of each one's signature and provenance.

    The manifest distinguishes a current file from a stale one, and both from a reference or a corrected copy.
    It is append-only, so concurrent runs may share the directory. A line is `[1, "file", signature, audio,
    inputs]`, `[1, "note", fingerprint, *metadata]` or `[1, "settings", settings_digest, fingerprint]`.
    A file whose audio has changed is copied to the subdirectory `.replaced` before it is replaced.

    Args:
        directory: Created at the first write.
        kind: Part of each signature, so one kind of output never replaces another.
        guard: Supplies the run's inputs and `overwrite`.
    """

    def __init__(self, directory: StrPath, kind: str, guard: OutputGuard) -> None:
        self.directory = Path(directory)
        self._kind, self._guard = kind, guard
        self._manifest_path = self.directory / MANIFEST_NAME
        self._provenance_by_signature: dict[str, Provenance] = {}
        self._metadata_by_fingerprint: dict[str, list[Any]] = {}
        self._fingerprint_by_settings_digest: dict[str, str] = {}
        self._has_backups = False
        with (
            translate_write_errors(directory),
            suppress(FileNotFoundError),
            self._manifest_path.open("rb") as file,
        ):
            for line in file:
                with suppress(AttributeError, TypeError, ValueError):  # A line truncated by a kill.
                    version, record_type, key, *values = json.loads(line)
                    if (version, record_type) == (_FORMAT, "file"):
                        saved = self._provenance_by_signature[key] = Provenance.parse(*values)
                        self._fingerprint_by_settings_digest[saved.settings_digest] = saved.fingerprint
                    elif (version, record_type) == (_FORMAT, "note"):
                        self._metadata_by_fingerprint[key] = values
                    elif (version, record_type) == (_FORMAT, "settings"):
                        [self._fingerprint_by_settings_digest[key]] = values

    def get_path(self, recording_id: str, suffix: str) -> Path:
        return self.directory / make_file_name(recording_id, suffix)

    def is_up_to_date(self, path: Path, provenance: Provenance) -> bool:
        """Whether `path` exists, is unedited, and was computed from the same inputs."""
        saved = self._provenance_by_signature.get(self._read_signature(path) or "")
        return saved is not None and provenance.can_reuse(saved)

    def check(self, path: Path, provenance: Provenance, new_signature: str | None = None) -> None:
        """Raise if writing `path` would lose data. `new_signature` is that of the new content, if known."""
        self._guard.prepare(path, self._kind, defer_check=True)
        if self._guard.overwrite or (signature := self._read_signature(path)) is None:
            return
        if saved := self._provenance_by_signature.get(signature):
            provenance.check_may_replace(saved, f"{path}:")
        elif signature != new_signature:
            raise OutputExistsError(path)

    def write(self, path: Path, text: str, provenance: Provenance) -> Path:
        content = encode_content(text)
        signature = compute_signature(self._kind, path, io.BytesIO(content))
        self.check(path, provenance, signature)
        self._back_up_file(path, provenance, signature)
        serialized = provenance.serialize()
        saved = Provenance.parse(provenance.audio, serialized)
        if self._provenance_by_signature.get(signature) != saved:
            # The manifest is written first, so the file is recognized after a kill at any point.
            self._append("file", signature, [provenance.audio, serialized])
            self._provenance_by_signature[signature] = saved
        OutputFile(path, self._kind, overwrite=True, is_signed=False).write(content)
        return path

    def get_metadata(self, provenance: Provenance) -> list[Any] | None:
        """Return the values that an earlier run saved for the same inputs."""
        fingerprint = provenance.fingerprint
        if provenance.is_audio_unreachable:
            fingerprint = self._fingerprint_by_settings_digest.get(provenance.settings_digest, fingerprint)
        return self._metadata_by_fingerprint.get(fingerprint)

    def set_metadata(self, provenance: Provenance, values: Sequence[object]) -> None:
        """Save a few JSON values for a later run."""
        self._append("note", provenance.fingerprint, values)
        self._append("settings", provenance.settings_digest, [provenance.fingerprint])

    def _back_up_file(self, path: Path, provenance: Provenance, new_signature: str) -> None:
        signature = self._read_signature(path) or ""
        saved = self._provenance_by_signature.get(signature)
        if (
            self._guard.overwrite
            or signature == new_signature
            or not (saved and provenance.needs_backup(saved))
        ):
            return
        backup_path = self.directory / BACKUP_DIRECTORY_NAME / saved.fingerprint / path.name
        with translate_write_errors(backup_path):
            backup_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, backup_path)
        if not self._has_backups:
            message = "Saved files whose audio may have changed are moved to %s"
            logger.warning(message, self.directory / BACKUP_DIRECTORY_NAME)
        self._has_backups = True

    def _append(self, record_type: str, key: str, values: Sequence[object]) -> None:
        with translate_write_errors(self._manifest_path):
            self.directory.mkdir(parents=True, exist_ok=True)
            with self._manifest_path.open("ab") as file:
                # The newline comes first, since a kill may have truncated the last line.
                file.write(b"\n" + json.dumps([_FORMAT, record_type, key, *values]).encode())

    def _read_signature(self, path: Path) -> str | None:
        with translate_write_errors(path):
            return compute_file_signature(self._kind, path) if path.is_file() else None
