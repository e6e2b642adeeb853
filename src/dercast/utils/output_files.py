"""The guard through which every command writes the files that a user names."""

import errno
import io
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.utils.atomic_write import (
    encode_content,
    get_file_status,
    is_stream,
    open_atomic_path,
    open_for_append,
    translate_write_errors,
)
from dercast.utils.output_signatures import (
    compute_file_signature,
    compute_signature,
    has_signature,
    store_signature,
)

type _FileId = tuple[int, int]
"""Device and inode numbers, which hard and symbolic links to a file share."""

_RESERVED_CHARACTERS = re.compile(r'^\.|[\x00-\x1f/\\:*?"<>|]' if os.name == "nt" else r"^\.|[\x00-\x1f/]")


class OutputExistsError(DercastError):
    code = "output_exists"

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: already exists, and was edited or not written by this command; "
            "specify another path, or pass `overwrite=True`"
        )


@dataclass(frozen=True)
class OutputFile:
    """A path that `OutputGuard.prepare` accepted. Each write checks the existing file again."""

    path: Path
    kind: str
    overwrite: bool
    is_signed: bool = True
    """False if the caller records the signature, as `OutputDirectory` does in its manifest."""

    def write(self, content: str | bytes) -> None:
        with self._open_binary() as file:
            file.write(encode_content(content))

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Yield a UTF-8 stream, with no newline translation, that becomes the file if the block succeeds."""
        with (
            self._open_binary() as binary_file,
            io.TextIOWrapper(binary_file, "utf-8", "backslashreplace", newline="") as file,
        ):
            yield file

    def check_replaceable(self, new_signature: str | None = None) -> None:
        """Raise if writing would lose data. `new_signature` is that of the new content, if it is known."""
        with translate_write_errors(self.path):
            status = get_file_status(self.path)
            if self.overwrite or status is None or is_stream(status):
                return
            signature = compute_file_signature(self.kind, self.path)
        if signature != new_signature and not has_signature(self.path, signature):
            raise OutputExistsError(self.path)

    @contextmanager
    def _open_binary(self) -> Iterator[BinaryIO]:
        with translate_write_errors(self.path):
            if is_stream(get_file_status(self.path)):
                with open_for_append(self.path) as stream:
                    yield stream
                return
        with open_atomic_path(self.path) as temporary_path:
            with temporary_path.open("wb") as file:
                yield file
            with temporary_path.open("rb") as written_file:
                signature = compute_signature(self.kind, self.path, written_file)
            self.check_replaceable(signature)
            if self.is_signed:
                store_signature(temporary_path, signature)


class OutputGuard:
    """Decides which files one run may write.

    An input is never replaced. Another existing file is replaced only if it is dercast's unedited output of
    the same kind, if its content is identical, or with `overwrite`.

    Args:
        inputs: The paths that the run reads, consumed only when an output already exists. A directory stands
            for every file below it. Lists and mappings are searched for paths; other values are ignored.
        overwrite: Replace any existing file that is not an input.
    """

    def __init__(self, inputs: Iterable[object] = (), *, overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self._inputs = inputs
        self._kind_by_path: dict[str, str] = {}

    def prepare(
        self, path: StrPath, kind: str, *, is_report: bool = False, defer_check: bool = False
    ) -> OutputFile:
        """Check an output before the work starts, and return the object that writes it.

        Args:
            path: The file to write.
            kind: The command and format, such as "score csv". Changing it disowns existing files.
            is_report: No reader takes the file as input, so it may be rewritten inside an input directory.
            defer_check: Leave `check_replaceable` to the write, when identical content can be recognized.
        """
        output = OutputFile(Path(path), kind, self.overwrite)
        with translate_write_errors(path):
            status = get_file_status(path)
            if is_stream(status):
                if status and stat.S_ISREG(status.st_mode):  # Standard output, redirected to a file.
                    self._check_not_input(output, status, is_report)
                return output
            real_path = os.path.realpath(path)
            if status:
                self._check_not_input(output, status, is_report)
            _check_writable(Path(real_path))
        if self._kind_by_path.setdefault(os.path.normcase(real_path), kind) != kind:
            raise DercastError(
                f"{path}: is specified for two outputs; specify a different path for each",
                code="output_exists",
            )
        if status and not defer_check:
            output.check_replaceable()
        return output

    def write_all(self, content_by_path: Mapping[Path, str | bytes], kind: str) -> None:
        """Write several files, or none if any is rejected."""
        outputs = [self.prepare(path, kind, defer_check=True) for path in content_by_path]
        for output in outputs:
            content = io.BytesIO(encode_content(content_by_path[output.path]))
            output.check_replaceable(compute_signature(kind, output.path, content))
        for output in outputs:
            output.write(content_by_path[output.path])

    def _check_not_input(self, output: OutputFile, status: os.stat_result, is_report: bool) -> None:
        if stat.S_ISDIR(status.st_mode):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        named_ids, discovered_ids = self._input_ids
        file_id = status.st_dev, status.st_ino
        if file_id in named_ids or (
            file_id in discovered_ids
            and not (
                is_report and has_signature(output.path, compute_file_signature(output.kind, output.path))
            )
        ):
            raise DercastError(
                f"{output.path}: is an input of this run, and is never replaced; specify another path",
                code="output_is_input",
            )

    @cached_property
    def _input_ids(self) -> tuple[set[_FileId], set[_FileId]]:
        """The inputs that were named, and those below an input directory."""
        named_ids: set[_FileId] = set()
        discovered_ids: set[_FileId] = set()
        for path in _find_paths(self._inputs):
            _add_file_ids(path, named_ids, discovered_ids)
        return named_ids, discovered_ids


def _find_paths(values: Iterable[object]) -> Iterator[StrPath]:
    for value in values:
        if isinstance(value, str | os.PathLike):
            yield value
        elif isinstance(value, io.IOBase) and isinstance(name := getattr(value, "name", None), str):
            yield name
        elif isinstance(value, Mapping):
            yield from _find_paths(value.values())
        elif isinstance(value, list | tuple) and not (value and isinstance(value[0], int | float)):  # A turn.
            yield from _find_paths(value)


def _add_file_ids(path: StrPath, file_ids: set[_FileId], descendant_ids: set[_FileId]) -> None:
    with suppress(OSError, ValueError):  # An unreadable input is for its reader to report.
        status = os.stat(path)  # noqa: PTH116 (no `Path` for each of 100,000 files)
        if (file_id := (status.st_dev, status.st_ino)) in file_ids:
            return
        file_ids.add(file_id)
        if stat.S_ISDIR(status.st_mode):
            for entry in list(os.scandir(path)):
                _add_file_ids(entry.path, descendant_ids, descendant_ids)


def _check_writable(path: Path) -> None:
    directory = path.parent
    while directory != directory.parent and not directory.exists():
        directory = directory.parent
    if not os.access(directory, os.W_OK):
        raise OSError(errno.EACCES, f"the directory {directory} is not writable")


def make_file_name(recording_id: str, suffix: str) -> str:
    """Return `recording_id + suffix`, with a leading dot and what this system forbids percent-encoded.

    The result is never hidden and never leads out of its directory.
    """
    return _RESERVED_CHARACTERS.sub(lambda match: f"%{ord(match[0]):02X}", recording_id + suffix)


def check_unique_file_names(recording_ids: Iterable[str]) -> None:
    """Raise if two ids share a file name on a file system that ignores case and Unicode normalization."""
    id_by_name: dict[str, str] = {}
    for recording_id in recording_ids:
        name = unicodedata.normalize("NFC", make_file_name(recording_id, "")).casefold()
        if (other_id := id_by_name.setdefault(name, recording_id)) != recording_id:
            raise DercastError(
                f"the ids {other_id!r} and {recording_id!r} would share a file on a case-insensitive file "
                "system; rename one",
                code="duplicate_id",
            )
