"""A request's files, stored under their own names while a worker reads them."""

import ntpath
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from filelock import FileLock
from starlette.datastructures import UploadFile

from dercast.audio.decoding import read_min_duration
from dercast.audio.limits import build_audio_error, validate_duration
from dercast.core.errors import DercastError
from dercast.datasets.recordings import MANIFEST_SUFFIXES

_DIRECTORY_PREFIX = "dercast-upload-"
_LOCK_NAME = "lock"
_MAX_NAME_BYTES = 240
_UNSAFE_CHARACTERS = re.compile(r'[\x00-\x1f\x7f<>:"|?*]' if os.name == "nt" else r"[\x00-\x1f\x7f]")


def get_file_name(field: str, upload: UploadFile) -> str:
    """Return the last component of the client's file name, which gives the recording's id and the format."""
    name = _UNSAFE_CHARACTERS.sub("_", PureWindowsPath(f"./{upload.filename or ''}").name)
    name = name.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
    if not name.strip(". ") or (os.name == "nt" and ntpath.isreserved(name)):
        return field
    return name


def validate_audio(upload: UploadFile, max_duration: float) -> None:
    """Reject a manifest, and audio whose header declares over `max_duration` seconds. Blocks."""
    name = get_file_name("audio", upload)
    if Path(name).suffix.lower() in MANIFEST_SUFFIXES:
        raise build_audio_error(name, "is a manifest or turns; upload the recording itself as `audio`")
    try:
        duration = read_min_duration(upload.file, name)
    except DercastError:
        return  # A worker decides, since some formats are recognized only by the stored file's extension.
    validate_duration(duration, name, max_duration)


@contextmanager
def create_upload_directory() -> Iterator[Path]:
    """Yield a private directory, which is locked until it is removed."""
    with tempfile.TemporaryDirectory(prefix=_DIRECTORY_PREFIX) as name, FileLock(Path(name, _LOCK_NAME)):
        yield Path(name)


def store_uploads(uploads: Mapping[str, UploadFile], directory: Path) -> dict[str, Path]:
    """Move each field's upload to `directory/<field>/<file name>`, and return those paths. Blocks."""
    paths = {field: directory / field / get_file_name(field, upload) for field, upload in uploads.items()}
    try:
        for field, path in paths.items():
            path.parent.mkdir()
            with uploads[field].file as source, path.open("xb") as file:
                source.seek(0)
                shutil.copyfileobj(source, file)
    except OSError as error:
        raise DercastError(f"cannot store the upload: {error.strerror}", code="write_failed") from error
    return paths


def remove_orphaned_uploads() -> None:
    """Remove the directories of a server that was killed. A running server's directories are locked."""
    for lock_path in Path(tempfile.gettempdir()).glob(f"{_DIRECTORY_PREFIX}*/{_LOCK_NAME}"):
        with suppress(OSError):  # Includes filelock's Timeout.
            with FileLock(lock_path, blocking=False):
                pass
            shutil.rmtree(lock_path.parent)
