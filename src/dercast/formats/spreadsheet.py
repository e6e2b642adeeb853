"""CSV whose text cells a spreadsheet does not evaluate as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Existing apostrophes are escaped too, so that removing one always restores the text.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])")


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Format `rows` as CSV. Only strings are escaped, so pass numbers as numbers. None is an empty cell."""
    buffer = io.StringIO()
    for row in rows:
        # The writer quotes only the line breaks that are in its own terminator.
        csv.writer(buffer, lineterminator="\r\n").writerow(map(escape_formula, row))
        buffer.seek(buffer.tell() - 2)
        buffer.write("\n")
    buffer.truncate()
    return buffer.getvalue()


def unescape_formula(cell: str) -> str:
    """Undo the escaping of `format_csv`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
