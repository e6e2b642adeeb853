"""Parsed JSON and DataFrames. Each is serialized and read as a file, so that both follow the same rules."""

import json
import math
import os
import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.formats.errors import ParseError, UnknownFormatError, annotate_error_source
from dercast.formats.input_file import InputFile
from dercast.formats.parsing import parse_input_file, validate_format
from dercast.formats.registry import JSON_VENDORS, TimeUnit
from dercast.formats.spreadsheet import format_csv

# The keys, in lowercase letters only, of an element of a top-level JSON array in any layout.
_RECORD_KEYS = {"start", "starttime", "startms", "speaker", "annotations", "sentenceinfo"}
_RECORD_KEYS |= {"supervisions", "tracks"}


def is_record(value: object) -> bool:
    """Whether `value` is one element of a JSON array of turns, and not a whole hypothesis."""
    return isinstance(value, Mapping) and any(
        re.sub("[^a-z]", "", str(key).lower()) in _RECORD_KEYS for key in value
    )


def extract_turns(result: Any) -> Any:
    """Return the turns of an `Estimate` or a `Diarization`."""
    if getattr(result, "status", "ok") != "ok":
        message = f"{result.id}: an estimate with the status {result.status!r} has no turns"
        raise DercastError(message, code="invalid_turns")
    return result.get_turns() if hasattr(result, "get_turns") else result.turns


def load_dataframe(frame: Any, name: str, time_unit: TimeUnit | None, defer: bool) -> dict[str, Turns]:
    """Read a pandas or Polars DataFrame as CSV. Each named level of a pandas index is a column."""
    if hasattr(frame, "to_dicts"):
        records = frame.to_dicts()
    else:
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if not records:
        return {name: Turns(has_explicit_id=False)}
    rows: list[list[object]] = [list(map(str, frame.columns))]
    rows += (list(map(_convert_cell, row.values())) for row in records)
    file = InputFile(Path("DataFrame"), format_csv(rows).encode(errors="replace"), "csv", time_unit, False)
    with annotate_error_source("the DataFrame (as CSV, whose line 2 is its first row)"):
        return parse_input_file(file, name, defer)[1]


def load_document(
    value: Any, name: str, format: str | None, time_unit: TimeUnit | None, defer: bool
) -> dict[str, Turns] | None:
    """Read a list or a mapping as JSON. Return None if it is a mapping from recording ids to sources."""
    is_mapping = isinstance(value, Mapping)
    if is_mapping and not any(map(_may_be_json_container, value.values())):
        return None
    may_be_sources = is_mapping and not any(
        isinstance(item, int | float | None) or (isinstance(item, str) and not os.path.exists(item))  # noqa: PTH110
        for item in value.values()
    )
    vendor = format if (format := validate_format(format)) in JSON_VENDORS else None
    with annotate_error_source(name):
        try:
            content = json.dumps(value, default=_convert_to_json, skipkeys=True).encode()
        except (ValueError, RecursionError) as error:
            raise ParseError(f"not a JSON value ({error})") from None
        try:
            file = InputFile(Path(name), content, vendor or "json", time_unit, False)
            return parse_input_file(file, name, defer)[1]
        except ParseError as error:
            if may_be_sources and (vendor or isinstance(error, UnknownFormatError)):
                return None
            raise


def _may_be_json_container(value: object) -> bool:
    """Every JSON layout has an object or an array of objects, unlike paths, `Turns` and tuples."""
    return isinstance(value, Mapping) or (
        isinstance(value, list) and all(isinstance(item, Mapping) for item in value[:1])
    )


def _convert_to_json(value: Any) -> object:
    """Convert NumPy values, mappings and durations. Any other object becomes its text."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _convert_cell(value: object) -> object:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # A column of integer labels with a missing value is stored as floats.
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    return " ".join(value.split()) if isinstance(value, str) else value
