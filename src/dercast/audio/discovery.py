"""Find the media files among files and directories."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from dercast.core.errors import DercastError
from dercast.core.types import StrPath

_EXTENSIONS = """
    3g2 3gp aac ac3 aif aifc aiff amr ape asf au avi awb bwf caf flac flv gsm m2ts m4a m4b m4v mka mkv
    mov mp2 mp3 mp4 mpeg mpg mpga mts oga ogg ogv opus rf64 sph spx ts w64 wav wave weba webm wma wmv wv
"""
SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())


def find_audio_files(paths: StrPath | Iterable[StrPath]) -> Iterator[Path]:
    """Yield each file in `paths`, and the media files below each directory, sorted by name.

    A file is yielded even if it is missing or has another extension: loading it reports the error.
    """
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.is_dir():
            yield path
            continue
        files = _walk_directory(path, ancestors=frozenset())
        if (first_file := next(files, None)) is None:
            raise DercastError(
                f"{path}: contains no audio files; pass a directory of recordings, or the files",
                code="no_recordings",
            )
        yield first_file
        yield from files


def _walk_directory(directory: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    resolved = directory.resolve()
    if resolved in ancestors:  # A symlink cycle.
        return
    try:
        with os.scandir(directory) as entries:
            # Hidden files are not recordings, such as the "._call.wav" that macOS writes beside "call.wav".
            names = sorted((entry.name, entry.is_dir()) for entry in entries if entry.name[0] != ".")
    except OSError as error:
        raise DercastError(
            f"{directory}: cannot be listed ({error.strerror}); check its permissions", code="unreadable_file"
        ) from error
    for name, is_directory in names:
        path = directory / name
        if is_directory:
            yield from _walk_directory(path, ancestors | {resolved})
        elif path.suffix.lower() in SUFFIXES:
            yield path
