"""Atomic file replacement, with no overwrite protection: `output_files` adds that for users' paths."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.utils.signals import unwind_on_termination


@contextmanager
def translate_write_errors(path: StrPath) -> Iterator[None]:
    """Raise an `OSError` from the block as a `DercastError` that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"{path}: cannot be written ({error.strerror or error}); fix that or specify another path"
        raise DercastError(message, code="write_failed") from error


def get_file_status(path: StrPath) -> os.stat_result | None:
    """Return the status of `path`, following symbolic links, or None if it does not exist."""
    try:
        return Path(path).stat()
    except FileNotFoundError:
        return None


def is_stream(status: os.stat_result | None) -> bool:
    """Whether the file is written through rather than replaced: a FIFO, a device or standard output."""
    if status is None or stat.S_ISDIR(status.st_mode):
        return False
    return not stat.S_ISREG(status.st_mode) or _find_standard_descriptor(status) is not None


def open_for_append(path: StrPath) -> BinaryIO:
    """Open `path` to append. /dev/stdout shares the offset of standard output, even if that is a file."""
    status = get_file_status(path)
    if status and (descriptor := _find_standard_descriptor(status)):
        sys.stdout.flush()
        return os.fdopen(os.dup(descriptor), "wb")
    return Path(path).open("ab")


def _find_standard_descriptor(status: os.stat_result) -> int | None:
    for descriptor in (1, 2):
        with suppress(OSError):
            if status.st_ino and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def open_atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield an empty temporary file that replaces `path` if the block succeeds, and is deleted otherwise.

    A symbolic link is followed. An existing file keeps its mode and, where permitted, its owner and group.
    """
    with translate_write_errors(path), unwind_on_termination():
        target_path = Path(os.path.realpath(path))
        temporary_path = target_path.parent / f".{os.urandom(6).hex()}.partial"
        status = get_file_status(target_path)
        if status is None:
            target_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary_path.touch(0o600 if status else 0o666, exist_ok=False)
            yield temporary_path
            if status:
                with suppress(AttributeError, OSError):
                    os.chown(temporary_path, -1, status.st_gid)
                    os.chown(temporary_path, status.st_uid, -1)
                temporary_path.chmod(stat.S_IMODE(status.st_mode))
            temporary_path.replace(target_path)
        except BaseException:
            temporary_path.unlink(missing_ok=True)
            raise


def write_atomically(path: StrPath, content: str | bytes) -> None:
    with open_atomic_path(path) as temporary_path:
        temporary_path.write_bytes(encode_content(content))


def encode_content(content: str | bytes) -> bytes:
    """Encode text as UTF-8. Undecodable bytes of a file name become backslash escapes."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content
