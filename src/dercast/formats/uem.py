"""UEM: the scored regions of each recording, as lines of `id channel start end`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.intervals import Segments, as_segments, merge_intervals
from dercast.core.types import StrPath
from dercast.formats.errors import ParseError, annotate_error_source
from dercast.formats.ids import escape_labels
from dercast.formats.input_file import read_text
from dercast.formats.nist import format_seconds, iterate_fields, parse_seconds

type _Regions = Segments | Iterable[tuple[float, float]]
type UemSource = StrPath | _Regions | Mapping[str, _Regions]


def load_uem(source: UemSource, *, name: str = "recording") -> dict[str, Segments]:
    """Return merged (n, 2) regions by id, from a path, (start, end) pairs in seconds, or a mapping to pairs.

    `name` is the id of bare pairs.
    """
    if isinstance(source, str | os.PathLike):
        return read_uem(source)
    pairs_by_id: Mapping[str, Any] = source if isinstance(source, Mapping) else {name: source}
    regions = {}
    for recording_id, pairs in pairs_by_id.items():
        try:
            segments = as_segments([(start, end) for start, end in pairs])
        except TypeError, ValueError:
            segments = as_segments([np.nan, np.nan])
        if not np.all((segments[:, 0] >= 0) & (segments[:, 0] <= segments[:, 1])):
            message = (
                f"`uem` of {recording_id!r} must be (start, end) pairs in seconds, with 0 <= start <= end"
            )
            raise DercastError(message, code="invalid_uem", parameter="uem")
        regions[str(recording_id)] = merge_intervals(segments)
    return regions


def read_uem(path: StrPath) -> dict[str, Segments]:
    """Return merged (n, 2) regions by id, from a file or from the .uem files below a directory."""
    path = Path(path)
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() == ".uem")
    regions: dict[str, list[tuple[float, float]]] = {}
    for file in files:
        with annotate_error_source(file):
            for line_number, fields in iterate_fields(read_text(file).split("\n")):
                try:
                    regions.setdefault(fields[0], []).append(_parse_region(fields))
                except ParseError as error:
                    raise ParseError(str(error), f"line {line_number}", code="invalid_uem") from None
    if not regions:
        message = f"{path}: contains no UEM regions; expected lines of 'id channel start end'"
        raise DercastError(message, code="invalid_uem")
    return {
        recording_id: as_segments(pairs)
        if len(pairs) == 1 and pairs[0][0] < pairs[0][1]
        else merge_intervals(as_segments(pairs))
        for recording_id, pairs in regions.items()
    }


def _parse_region(fields: list[str]) -> tuple[float, float]:
    if len(fields) != 4:
        hint = " (probably a space in the id)" if len(fields) == 5 else ""
        raise ParseError(f"{len(fields)} fields{hint}; a UEM line is 'id channel start end'")
    start, end = parse_seconds(fields[2], "start"), parse_seconds(fields[3], "end")
    if end < start:
        raise ParseError(
            f"the end ({end:g}) is before the start ({start:g}); expected an end, not a duration"
        )
    return start, end


def format_uem(regions: Mapping[str, Segments]) -> str:
    ids = escape_labels(regions)
    return "".join(
        f"{ids[recording_id]} 1 {format_seconds(start)} {format_seconds(end)}\n"
        for recording_id, segments in regions.items()
        for start, end in segments.tolist()
    )
