"""Merging the recordings of many files of turns."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.formats.errors import UnknownFormatError
from dercast.formats.ids import normalize_id
from dercast.formats.input_file import strip_gzip_suffix
from dercast.formats.parsing import SUPPORTED_FORMATS_HINT, read_turns_file, validate_format
from dercast.formats.registry import FORMATS, TimeUnit, get_formats_for_extension
from dercast.formats.time_units import validate_time_unit

# Pseudo-labels have these beside their RTTM files, with the same turns.
LHOTSE_MANIFEST_NAME = "cuts.jsonl"
NEMO_MANIFEST_NAME = "nemo.jsonl"


class TurnsEntry(NamedTuple):
    """A recording and its file. A file that cannot be read is one entry, with the file's stem as its id."""

    id: str
    turns: Turns | DercastError
    path: Path


def iterate_turns_entries(
    directory: Path,
    format: str | None = None,
    *,
    time_unit: TimeUnit | None = None,
    defer_time_unit: bool = False,
) -> Iterator[TurnsEntry]:
    """Yield the recordings in and below `directory`, holding one file in memory at a time.

    Files in no known format are skipped. Raises `DercastError` if two files have the same recording id or
    if there are no recordings. The other parameters are those of `read_turns`.
    """
    format = validate_format(format)
    validate_time_unit(time_unit)
    paths = find_turns_files(directory, format)
    is_empty = True
    for entry in _merge_files(paths, format, time_unit, defer_time_unit, allow_identical=False):
        is_empty = False
        yield entry
    if is_empty:
        message = f"{directory}: contains no {format or 'known'} files of turns; {SUPPORTED_FORMATS_HINT}"
        raise DercastError(message, code="unknown_format")


def read_turns_files(
    paths: Iterable[Path],
    format: str | None = None,
    *,
    time_unit: TimeUnit | None = None,
    defer_time_unit: bool = False,
    allow_identical: bool = False,
) -> dict[str, TurnsEntry]:
    """Return the entries of `paths` by normalized id. `allow_identical` accepts repeats with equal turns."""
    entries = _merge_files(list(paths), format, time_unit, defer_time_unit, allow_identical)
    return {normalize_id(entry.id): entry for entry in entries}


def collect_turns(entries: Iterable[TurnsEntry]) -> dict[str, Turns]:
    """Return the turns by id, or raise the error of the first file that cannot be read."""
    recordings = {}
    for recording_id, turns, _ in entries:
        if isinstance(turns, DercastError):
            raise turns
        recordings[recording_id] = turns
    return recordings


def _merge_files(
    paths: list[Path],
    format: str | None,
    time_unit: TimeUnit | None,
    defer_time_unit: bool,
    allow_identical: bool,
) -> Iterator[TurnsEntry]:
    has_only_text = all(_get_extension(path) == ".txt" for path in paths)
    # For each normalized id: its file, whether that format is secondary, and turns to compare repeats with.
    seen: dict[str, tuple[Path, bool, Turns | None]] = {}
    for path in sorted(paths, key=_may_be_secondary):
        is_text = _get_extension(path) in (".txt", ".docx")
        stem = strip_gzip_suffix(path).stem
        try:
            file_format, recordings = read_turns_file(
                path, format, time_unit, defer_time_unit, is_in_directory=True
            )
        except DercastError as error:
            if error.code == UnknownFormatError.code:
                if not is_text:
                    reason = str(error).removesuffix(f"; {SUPPORTED_FORMATS_HINT}")
                    logging.getLogger("dercast").info("Skipping %s", reason)
            elif not (_may_be_secondary(path) and normalize_id(stem) in seen):
                # A copy, because the traceback would keep the file's content in memory.
                yield TurnsEntry(stem, error.with_message(str(error)), path)
            continue
        # Among files of another format, an empty text file is not a recording with no speech.
        if is_text and not has_only_text and not any(recordings.values()):
            continue
        is_secondary = file_format is not None and FORMATS[file_format].is_secondary
        for recording_id, turns in recordings.items():
            first_path, is_first_secondary, first_turns = seen.setdefault(
                normalize_id(recording_id), (path, is_secondary, turns if allow_identical else None)
            )
            if first_path == path:
                yield TurnsEntry(recording_id, turns, path)
            elif not (
                (is_secondary and not is_first_secondary)
                or (first_turns is not None and _sort_turns(first_turns) == _sort_turns(turns))
            ):
                raise DercastError(
                    f"{path}: the recording {recording_id[:80]!r} is in {first_path} too; "
                    "keep one of them, or choose one kind of file with `format`",
                    code="duplicate_id",
                )


def _sort_turns(turns: Turns) -> list[tuple[float, float, str]]:
    return sorted(turn[:3] for turn in turns)


def _may_be_secondary(path: Path) -> bool:
    return any(FORMATS[name].is_secondary for name in get_formats_for_extension(_get_extension(path)))


def find_turns_files(directory: Path, format: str | None) -> list[Path]:
    """Return the files in and below `directory` that have an extension of `format`, or of any format."""
    paths = []
    for parent, subdirectories, names in os.walk(directory, onerror=_raise_walk_error):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        if ".dercast" in names and LHOTSE_MANIFEST_NAME in names:
            names = [name for name in names if name not in (LHOTSE_MANIFEST_NAME, NEMO_MANIFEST_NAME)]
        paths += [Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))]
    paths = [path for path in paths if path.stem.upper() not in ("README", "LICENSE", "LICENCE")]
    specs = FORMATS.values() if format is None else [FORMATS.get(format, FORMATS["json"])]
    extensions = {extension.lower() for spec in specs for extension in spec.extensions}
    matching = [path for path in paths if _get_extension(path) in extensions]
    return matching or [path for path in paths if _get_extension(path) == ".txt"]


def _raise_walk_error(error: OSError) -> None:
    message = f"{error.filename}: cannot be read ({error.strerror}); check its permissions"
    raise DercastError(message, code="io_error")


def _get_extension(path: Path) -> str:
    return strip_gzip_suffix(path).suffix.lower()
