"""The JSON Lines file of `estimate --output`."""

import json
import logging
import os
import stat
import time
from array import array
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.result_file import SavedEstimate, format_result_line, read_result_lines
from dercast.execution.checkpoint.provenance import Provenance
from dercast.formats.ids import normalize_id
from dercast.utils.atomic_write import (
    get_file_status,
    is_stream,
    open_atomic_path,
    open_for_append,
    translate_write_errors,
)
from dercast.utils.output_files import OutputGuard

logger = logging.getLogger("dercast")

_MAX_REWRITE_TIME_FRACTION = 0.05


class ResultCheckpoint:
    """One line for each recording and hypothesis, at every moment. Locked until it is closed.

    A result for a new key is appended at once. One that supersedes a saved line waits for the next atomic
    rewrite of the file; rewrites are spaced to take at most 5% of the run. A kill in between leaves the
    saved line, to be recomputed. A FIFO or device receives every result and resumes nothing.
    A superseded `ok` line whose audio has changed is first appended to `<path>.replaced`.

    Args:
        path: The results file. A file with any other content is rejected, even with `overwrite`.
        guard: Supplies the run's inputs and `overwrite`.
    """

    def __init__(self, path: StrPath, guard: OutputGuard) -> None:
        self._path = guard.prepare(path, "estimate results", defer_check=True).path.absolute()
        self._overwrite = guard.overwrite
        self._line_index_by_key: dict[tuple[str, str | None], int] = {}
        self._line_offsets = array("q")
        self._replacement_by_line_index: dict[int, bytes] = {}
        self._next_rewrite_time = 0.0
        self._backup_path = self._path.with_name(f"{self._path.name}.replaced")
        self._backup_lines: list[bytes] = []
        self._backup_count = 0
        self._has_unreachable_audio = False
        with ExitStack() as stack, translate_write_errors(path):
            self._stream = None
            if is_stream(get_file_status(path)):
                self._stream = stack.enter_context(open_for_append(path))
            else:
                stack.enter_context(acquire_lock(self._path))
                self._build_index()
                stack.callback(self._rewrite)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        with translate_write_errors(self._path):
            self._cleanup.close()
        if self._backup_count:
            message = "%s: moved %d saved results whose audio may have changed to %s"
            logger.warning(message, self._path.name, self._backup_count, self._backup_path.name)
            self._backup_count = 0

    def check(self, recording_id: str, hypotheses: Iterable[str], provenance: Provenance) -> None:
        """Raise if a result from `provenance` may not replace the saved one of any of `hypotheses`."""
        for hypothesis in hypotheses:
            if saved := self._read_record(recording_id, hypothesis):
                self._check_may_replace(saved, provenance)

    def load(
        self, recording_id: str, hypotheses: Iterable[str], provenance: Provenance
    ) -> list[SavedEstimate] | None:
        """Return the saved result of each of `hypotheses`, or None if any is missing, stale or an error."""
        results = []
        for hypothesis in hypotheses:
            saved = self._read_record(recording_id, hypothesis)
            if not saved or saved["status"] == "error" or not provenance.can_reuse(_get_provenance(saved)):
                return None
            results.append(SavedEstimate.from_dict(saved))
        if provenance.is_audio_unreachable and not self._has_unreachable_audio:
            self._has_unreachable_audio = True
            logger.warning("Using the saved results of unreachable audio, such as %s", provenance.audio)
        return results

    def save(self, results: Sequence[SavedEstimate]) -> None:
        """Save each result, unless the saved one is `ok` and it is not, or it is an error."""
        for result in results:
            line = f"{format_result_line(result)}\n".encode()
            key = normalize_id(result.id), result.hypothesis
            saved = self._read_record(result.id, result.hypothesis)
            if saved is None:
                self._append(key, line)
            elif self._supersedes(result, saved):
                provenance = Provenance.parse(result.audio, result.inputs)
                self._check_may_replace(saved, provenance)
                if (
                    saved["status"] == "ok"
                    and saved.get("inputs") != result.inputs
                    and not self._overwrite
                    and provenance.needs_backup(_get_provenance(saved))
                ):
                    self._backup_lines.append(f"{json.dumps(saved)}\n".encode())
                self._replacement_by_line_index[self._line_index_by_key[key]] = line
            else:
                message = "%s: kept the saved result of %r, since the new one has the status %s"
                logger.warning(message, self._path.name, result.id, result.status)
        if time.monotonic() >= self._next_rewrite_time:
            self._rewrite()

    def update_decisions(self, results: Sequence[SavedEstimate]) -> None:
        """Save again each of `results` that is already saved with another `decision`."""
        for result in results:
            saved = self._read_record(result.id, result.hypothesis)
            decision = result.decision._asdict() if result.decision else None
            if saved and saved["status"] == result.status and saved.get("decision") != decision:
                self.save([result])

    def _supersedes(self, result: SavedEstimate, saved: dict[str, Any]) -> bool:
        if result.status == "error":
            return bool(saved["status"] == "error")
        return result.status == "ok" or saved["status"] != "ok"

    def _check_may_replace(self, saved: dict[str, Any], provenance: Provenance) -> None:
        if not self._overwrite and saved["status"] not in ("error", "no-hypothesis"):
            description = f"{self._path}: the saved result of {saved['id']!r}"
            provenance.check_may_replace(_get_provenance(saved), description)

    def _build_index(self) -> None:
        """Validate and index every line, and repair a last line that a kill truncated."""
        self._path.open("ab").close()
        offset, line, result = 0, b"\n", None
        try:
            for result, line in read_result_lines(self._path):
                if result:
                    self._line_index_by_key[normalize_id(result.id), result.hypothesis] = len(
                        self._line_offsets
                    )
                self._line_offsets.append(offset)
                offset += len(line)
        except DercastError as error:
            raise error.with_message(f"{error}, or a new file (this one is unchanged)") from None
        if not line.endswith(b"\n"):
            with self._path.open("ab") as file:
                if result:
                    file.write(b"\n")
                else:
                    file.truncate(self._line_offsets.pop())

    def _read_record(self, recording_id: str, hypothesis: str | None) -> dict[str, Any] | None:
        line_index = self._line_index_by_key.get((normalize_id(recording_id), hypothesis))
        if line_index is None:
            return None
        line = self._replacement_by_line_index.get(line_index)
        if line is None:
            with self._path.open("rb") as file:
                file.seek(self._line_offsets[line_index])
                line = file.readline()
        record: dict[str, Any] = json.loads(line)
        return record

    def _append(self, key: tuple[str, str | None], line: bytes) -> None:
        with translate_write_errors(self._path):
            if self._stream:
                self._stream.write(line)
                self._stream.flush()
                return
            with self._path.open("ab") as file:
                offset = file.tell()
                file.write(line)
        self._line_index_by_key[key] = len(self._line_offsets)
        self._line_offsets.append(offset)

    def _write_backup(self) -> None:
        if not self._backup_lines:
            return
        mode = stat.S_IMODE(self._path.stat().st_mode)
        with (
            translate_write_errors(self._backup_path),
            open(self._backup_path, "ab", opener=partial(os.open, mode=mode)) as file,
        ):
            file.writelines(self._backup_lines)
            file.flush()
            os.fsync(file.fileno())
        self._backup_count += len(self._backup_lines)
        self._backup_lines = []

    def _rewrite(self) -> None:
        if not self._replacement_by_line_index:
            return
        start_time = time.monotonic()
        self._write_backup()
        line_offsets = array("q")
        with (
            open_atomic_path(self._path) as temporary_path,
            self._path.open("rb") as old_file,
            temporary_path.open("wb") as new_file,
        ):
            for line_index, line in enumerate(old_file):
                line_offsets.append(new_file.tell())
                new_file.write(self._replacement_by_line_index.get(line_index, line))
            new_file.flush()
            os.fsync(new_file.fileno())  # A power failure after the rename must not leave an empty file.
        self._line_offsets, self._replacement_by_line_index = line_offsets, {}
        self._next_rewrite_time = start_time + (time.monotonic() - start_time) / _MAX_REWRITE_TIME_FRACTION


def _get_provenance(record: dict[str, Any]) -> Provenance:
    return Provenance.parse(record.get("audio"), record.get("inputs"))


def acquire_lock(path: Path) -> Any:
    from filelock import FileLock, Timeout  # Slow to import.

    real_path = path.resolve()
    real_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(real_path.with_name(f".{real_path.name}.lock"), thread_local=False).acquire(timeout=0)
    except Timeout:
        raise DercastError(
            f"{path}: another run is writing to it; wait, or specify another `output`", code="output_locked"
        ) from None
