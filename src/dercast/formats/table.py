"""The rows of a CSV or TSV file as a spreadsheet saves it."""

import io
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dercast.core.types import StrPath
from dercast.formats.errors import ParseError, UnknownFormatError, annotate_error_source, truncate_repr
from dercast.formats.input_file import decode_text, read_bytes

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 100
_MAX_COLUMNS = 1000


class TableRow(NamedTuple):
    line: int
    cells: dict[str, str]
    """The text of every named column: under its key in `columns` if it has one, else under its heading."""


def read_table(
    path: StrPath, columns: Mapping[str, Collection[str]], required: Collection[str] = ()
) -> list[TableRow]:
    """Return the rows under the header, which is the line near the top that names most of `columns`.

    Args:
        path: A CSV or TSV file.
        columns: Each column's key and its other headings in order of preference, such as
            {"audio": ["path"]}. Case, spaces and punctuation in a heading are ignored.
        required: The keys that the header must have.
    """
    with annotate_error_source(path):
        text, notes, _ = decode_text(read_bytes(Path(path)))
        for note in notes:
            logging.getLogger("dercast").warning("%s: %s", path, note)
        return parse_table(text, columns, required)[1]


def parse_table(
    text: str, columns: Mapping[str, Collection[str]], required: Collection[str] = (), expected: str = ""
) -> tuple[list[str], list[TableRow]]:
    """Return the column keys and the rows. `expected` describes the columns if the header is missing."""
    from dercast.formats.spreadsheet import unescape_formula

    lines = io.StringIO(text).readlines()
    aliases = _build_aliases(columns)
    header = _find_header(lines, aliases, required)
    if header is None:
        expected = expected or ", ".join(required or columns)
        raise UnknownFormatError(f"no header row; add one that names the columns {expected}")
    header_line, delimiter, headings = header
    keys = _get_column_keys(headings, aliases)
    if len(keys) > _MAX_COLUMNS:
        message = f"more than {_MAX_COLUMNS} columns; remove some"
        raise ParseError(message, f"line {header_line}", code="limit_exceeded")
    normalized = list(map(_normalize_heading, headings))
    for key in columns:
        if key in keys and normalized.count(normalized[keys.index(key)]) > 1:
            raise ParseError(f"two columns have the heading for {key}; remove one", f"line {header_line}")
    try:
        records = list(_iterate_records(lines[header_line:], delimiter, header_line))
    except ParseError:
        if delimiter != "\t":
            raise
        # Programs, unlike spreadsheets, write TSV without quoting, so a quotation mark is plain text.
        records = list(_iterate_records(lines[header_line:], delimiter, header_line, is_quoted=False))
    empty_row = dict.fromkeys(filter(None, keys), "")
    rows = []
    for line_number, cells in records:
        if any(cells[len(keys) :]):
            remedy = f"quote any cell that contains {truncate_repr(delimiter)}"
            raise ParseError(
                f"{len(cells)} cells under {len(keys)} headings; {remedy}", f"line {line_number}"
            )
        if any(cells) and cells != headings:
            values = {key: unescape_formula(cell) for key, cell in zip(keys, cells, strict=False) if key}
            rows.append(TableRow(line_number, empty_row | values))
    return keys, rows


def find_layout(text: str, columns: Mapping[str, Collection[str]]) -> tuple[int, str, list[str]]:
    """Return the header's last line number, the delimiter and the column keys of a table that parses."""
    aliases = _build_aliases(columns)
    header = _find_header(io.StringIO(text).readlines(), aliases, ())
    assert header
    return header[0], header[1], _get_column_keys(header[2], aliases)


def _build_aliases(columns: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    return {key: [_normalize_heading(name) for name in (key, *others)] for key, others in columns.items()}


def _find_header(
    lines: Sequence[str], aliases: Mapping[str, Collection[str]], required: Collection[str]
) -> tuple[int, str, list[str]] | None:
    """Return the number of the header's last line, the delimiter and the headings."""
    candidates = []
    for index in islice((index for index, line in enumerate(lines) if line.strip()), _MAX_TITLE_LINES):
        for delimiter in _DELIMITERS:
            with suppress(ParseError):
                # A quoted heading may span several lines.
                headings = next(_iterate_records(lines[index : index + 10], delimiter, index))[1]
                known_keys = set(_get_column_keys(headings[: _MAX_COLUMNS + 1], aliases)) & set(aliases)
                if known_keys and known_keys >= set(required):
                    last_line = index + 1 + sum(heading.count("\n") for heading in headings)
                    candidates.append((len(known_keys), -last_line, len(headings), delimiter, headings))
    if not candidates:
        return None
    _, negated_last_line, _, delimiter, headings = max(candidates, key=lambda candidate: candidate[:3])
    return -negated_last_line, delimiter, headings


def _iterate_records(
    lines: Sequence[str], delimiter: str, line_offset: int, is_quoted: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and its cells."""
    import csv

    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line_number = line_offset + 1
    try:
        for cells in reader:
            yield line_number, [cell.strip() for cell in cells]
            line_number = line_offset + reader.line_num + 1
    except csv.Error as error:
        raise ParseError(
            f"not valid CSV ({error}); check its quotation marks", f"line {line_number}"
        ) from None


def _get_column_keys(headings: Sequence[str], aliases: Mapping[str, Collection[str]]) -> list[str]:
    keys = list(headings)
    indices = {_normalize_heading(heading): index for index, heading in enumerate(headings)}
    for key, names in aliases.items():
        if (name := next((name for name in names if name in indices), None)) is not None:
            keys[indices.pop(name)] = key
    return keys


def _normalize_heading(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())
