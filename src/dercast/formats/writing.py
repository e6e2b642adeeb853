"""Formatting turns in a named format."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.formats.ids import escape_labels, format_rttm_field
from dercast.formats.labels import NO_SPEAKER
from dercast.formats.registry import FORMATS, WRITABLE_FORMATS
from dercast.utils.atomic_write import write_atomically

if TYPE_CHECKING:
    from dercast.core.turns import Turns


def write_turns(path: StrPath, recordings: Mapping[str, Turns], format: str | None = None) -> None:
    """Write a file that dercast owns. A path that a user names goes through `OutputGuard` instead."""
    write_atomically(path, format_turns(recordings, format or get_output_format(path)))


def get_output_format(path: StrPath) -> str:
    """Return the writable format that has the extension of `path`."""
    for format, extension in WRITABLE_FORMATS.items():
        if Path(path).suffix.lower() == extension.lower():
            return format
    message = f"{path}: the extension must be one of {', '.join(WRITABLE_FORMATS.values())}"
    raise DercastError(message, code="invalid_parameter", parameter="output", value=str(path))


def format_turns(recordings: Mapping[str, Turns], format: str) -> str:
    """Return the content of a file in `format`. Ids and labels are escaped so that they stay distinct."""
    format = format.lower()
    if format not in WRITABLE_FORMATS:
        message = f"`to` must be one of {', '.join(WRITABLE_FORMATS)}, got {format!r}"
        raise DercastError(message, code="invalid_parameter", parameter="to", value=format)
    has_ids = FORMATS[format].has_recording_ids
    if not has_ids and len(recordings) != 1:
        message = f"a {format} file contains one recording, got {len(recordings)}; write to a directory"
        raise DercastError(message, code="invalid_parameter", parameter="to", value=format)
    module = import_module(f"dercast.formats.{format}")

    def escape_speaker(label: str) -> str:
        label = _escape_whitespace(label)
        return str(module.escape_speaker(label)) if hasattr(module, "escape_speaker") else label

    escaped = {}
    for recording_id, escaped_id in escape_labels(recordings, _escape_whitespace).items():
        turns = recordings[recording_id]
        labels = escape_labels(turns.speakers, escape_speaker)
        escaped[escaped_id] = replace(turns, speakers=tuple(labels[speaker] for speaker in turns.speakers))
    text: str = module.format_turns(escaped) if has_ids else module.format_turns(*escaped.values())
    # A file name or a JSON escape can contain a lone surrogate, which UTF-8 cannot encode.
    return text.encode(errors="backslashreplace").decode()


def _escape_whitespace(label: str) -> str:
    """Escape a label that a reader would normalize, or take for no speaker."""
    is_stable = label == " ".join(label.split()) and label not in ("", NO_SPEAKER)
    return label if is_stable else format_rttm_field(label)
