"""What NIST's text formats (RTTM, UEM, STM) have in common: lines of whitespace-separated fields."""

import math
from collections.abc import Iterable, Iterator

from dercast.formats.errors import ParseError, truncate_repr


def iterate_fields(lines: Iterable[str], first_line_number: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and fields of each line that is neither blank nor a comment."""
    for line_number, line in enumerate(lines, first_line_number):
        # Concatenated files keep their byte-order marks.
        fields = line.lstrip("\ufeff").partition(";;")[0].split()
        if fields and not fields[0].startswith((";", "#")):
            yield line_number, fields


def parse_seconds(field: str, field_name: str) -> float:
    """Parse a finite, non-negative time. `field_name` is for the error message."""
    try:
        value = float(field)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in field:
        raise ParseError(
            f"{field_name} {truncate_repr(field)} is not a number; write seconds with a decimal point"
        )
    if value < 0:
        raise ParseError(f"negative {field_name} ({field[:40]}); correct or remove the line")
    return value


def format_seconds(value: float) -> str:
    """Format with 3 to 9 decimals, so that the scorer's nanoseconds survive."""
    digits = f"{value + 0.0:.9f}"
    return digits[:-6] + digits[-6:].rstrip("0")
