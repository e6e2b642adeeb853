"""Detecting a file's format and parsing its turns."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from dercast.core.errors import DercastError
from dercast.formats.errors import ParseError, UnknownFormatError, annotate_error_source
from dercast.formats.input_file import InputFile, read_bytes, strip_gzip_suffix
from dercast.formats.registry import (
    FORMATS,
    JSON_VENDORS,
    READABLE_FORMATS,
    TimeUnit,
    get_formats_for_extension,
)
from dercast.formats.time_units import resolve_time_unit, validate_time_unit

if TYPE_CHECKING:
    from dercast.core.turns import Turns

SUPPORTED_FORMATS_HINT = (
    "dercast reads RTTM, STM, CSV or TSV, TextGrid, ELAN, Audacity labels, WebVTT, SubRip, Otter text, "
    f"Teams DOCX, and JSON from {', '.join(JSON_VENDORS[:-1])}; specify one with `format`"
)


def read_turns_file(
    path: Path,
    format: str | None,
    time_unit: TimeUnit | None,
    defer_time_unit: bool,
    *,
    is_in_directory: bool = False,
) -> tuple[str | None, dict[str, Turns]]:
    """Return the file's key in `FORMATS` (None if it is blank) and its recordings."""
    format = validate_format(format)
    validate_time_unit(time_unit)
    with annotate_error_source(path):
        file = InputFile(path, read_bytes(path), format, time_unit, is_in_directory)
        return parse_input_file(file, file.default_id, defer_time_unit)


def parse_input_file(
    file: InputFile, default_id: str, defer_time_unit: bool
) -> tuple[str | None, dict[str, Turns]]:
    """Like `read_turns_file`, for content in memory. Raises `ParseError`."""
    from dercast.core.turns import Turns

    silence = {default_id: Turns(has_explicit_id=False)}
    try:
        format = "json" if file.format in JSON_VENDORS else file.format or detect_format(file)
        if format is None or (not file.is_binary and (not file.text or file.text.isspace())):
            return None, silence
        parsed = import_module(f"dercast.formats.{format}").parse_turns(file)
    except UnknownFormatError as error:
        raise UnknownFormatError(f"{error}; {SUPPORTED_FORMATS_HINT}") from None
    # RTTM builds its columns directly, for speed, and NeMo manifests point to RTTM.
    if isinstance(parsed, dict):
        recordings, is_unit_stated = parsed, format != "rttm"
    else:
        recordings, is_unit_stated = parsed.build_recordings(default_id), parsed.is_unit_stated
    return format, finish_recordings(file, recordings, is_unit_stated, defer_time_unit) or silence


def finish_recordings(
    file: InputFile, recordings: dict[str, Turns], is_unit_stated: bool, defer_time_unit: bool
) -> dict[str, Turns]:
    """Resolve the time unit of a parser's recordings, and name the file in their notes."""
    if not is_unit_stated:
        recordings = resolve_time_unit(recordings, file.path, file.time_unit, defer=defer_time_unit)
    file_notes = () if file.is_binary else file.decoded.notes
    for recording_id, turns in recordings.items():
        if notes := (*file_notes, *turns.notes):
            recordings[recording_id] = replace(turns, notes=tuple(f"{file.path.name}: {n}" for n in notes))
    return recordings


def validate_format(format: str | None) -> str | None:
    """Return `format` in lowercase."""
    if format is not None and format.lower() not in READABLE_FORMATS:
        message = f"`format` must be one of {', '.join(READABLE_FORMATS)}, got {format[:40]!r}"
        raise DercastError(message, code="invalid_parameter", parameter="format", value=format)
    return format and format.lower()


def detect_format(file: InputFile) -> str | None:
    """Return the extension's format if its signature matches, else any that matches, else the extension's."""
    extension = strip_gzip_suffix(file.path).suffix.lower()
    expected = [] if extension == ".txt" else get_formats_for_extension(extension)
    try:
        text = file.data[:16].decode("latin-1") if file.is_binary else file.text
    except ParseError:
        if expected:
            raise
        text = "\0"
    if not text or text.isspace():
        return None
    head = text[:4096]
    # These signatures are loose, so they override no extension and exclude binary data.
    excluded = {"csv", "otter", "stm"} if expected or "\0" in head else set()
    for name in (*expected, *(name for name in FORMATS if name not in excluded)):
        if re.search(FORMATS[name].signature, head):
            return name
    if expected:
        return expected[0]
    if "\0" not in head and re.search(r"(?m)^\d[\d.,e+-]*\t\d", head):
        return "audacity"  # damaged labels get an error, whereas other text in a directory is skipped
    raise UnknownFormatError("unknown format")
