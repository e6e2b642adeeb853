"""Text formatting. Every command imports this module, so `wcwidth` loads only for non-ASCII text."""

import shutil
import textwrap
import unicodedata
from collections.abc import Collection, Mapping, Sequence

WIDTH = 80
ERROR_LABELS = {"miss": "Miss", "false_alarm": "False alarm", "confusion": "Confusion"}
_COLUMN_GAP = 2
_MIN_TEXT_COLUMN_WIDTH = 6
# These reorder the surrounding text, so a name could change how the numbers in its row read.
_BIDI_CONTROLS = frozenset("\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def escape_control_characters(text: str) -> str:
    """Return `text` on one line, with backslash escapes for characters that a terminal interprets."""
    if text.isprintable():
        return text
    return "".join(ascii(character)[1:-1] if _is_control(character) else character for character in text)


def measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies. It must have no control characters."""
    if text.isascii():
        return len(text)
    import wcwidth

    return wcwidth.width(text)


def truncate_middle(text: str, max_length: int) -> str:
    """Replace the middle of `text` with an ellipsis if it has more than `max_length` characters."""
    side_length = (max_length - 3) // 2
    return text if len(text) <= max_length else f"{text[:side_length]}...{text[-side_length:]}"


def wrap_text(text: str, prefix: str = "") -> str:
    """Escape `text` and wrap it to `WIDTH`, with a hanging indent after `prefix`."""
    lines = _wrap_lines(escape_control_characters(text), WIDTH - len(prefix))
    return prefix + ("\n" + " " * len(prefix)).join(lines)


def format_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    *,
    text_columns: Collection[int] = (0,),
    footer: Sequence[Sequence[str]] = (),
    width: int = WIDTH,
) -> str:
    """Escape the cells and align them in columns, with no final newline.

    No cell is truncated. In a table that is too wide, headings take two lines, and after a cell that
    overflows its column, the row continues on the next line.

    Args:
        text_columns: Indices of the left-aligned columns, which are narrowed until the table fits.
        footer: Rows to print below a rule.
        width: The maximum line width, unless the terminal is wider.
    """
    width = max(width, shutil.get_terminal_size((width, 0)).columns)
    cells = [[escape_control_characters(cell) for cell in row] for row in (header, *rows, *footer)]
    available_width = width - _COLUMN_GAP * (len(header) - 1)
    widths = _measure_columns(cells, width)
    if sum(widths) > available_width:
        split_headings = [heading.rpartition(" ") for heading in cells[0]]
        cells[:1] = [[parts[0] for parts in split_headings], [parts[2] for parts in split_headings]]
        widths = _measure_columns(cells, width)
    while text_columns and sum(widths) > available_width:
        widest_index = max(text_columns, key=widths.__getitem__)
        if widths[widest_index] <= _MIN_TEXT_COLUMN_WIDTH:
            break
        widths[widest_index] -= 1
    lines = [_format_row(row, widths, text_columns, width) for row in cells]
    if footer:
        lines.insert(-len(footer), (" " * _COLUMN_GAP).join("-" * size for size in widths))
    return "\n".join(filter(None, lines))


def format_percent(rate: float | None, decimals: int = 1) -> str:
    return "-" if rate is None else f"{rate:.{decimals}%}"


def format_metric(name: str, value: float | None) -> str:
    """Format one of `Score.metrics`: a rate as a percentage, and any other as a number."""
    is_rate = name in ("purity", "coverage", "wder") or name.startswith(("detection", "ident", "overlap"))
    return format_percent(value, 2) if is_rate or value is None else f"{value:.3f}"


def format_timestamp(seconds: float) -> str:
    """Return a time as media players show it: 1:02.5, or 1:01:02.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def format_protocol(protocol: Mapping[str, object] | None) -> str:
    settings = (protocol or {}).items()
    return ", ".join(f"{name} {value}{' s' if name == 'collar' else ''}" for name, value in settings)


def pluralize(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in {"Cc", "Cs", "Zl", "Zp"} or character in _BIDI_CONTROLS


def _measure_columns(rows: Sequence[Sequence[str]], max_width: int) -> list[int]:
    return [min(max(map(measure_width, column)), max_width) for column in zip(*rows, strict=True)]


def _wrap_lines(text: str, width: int) -> list[str]:
    if measure_width(text) <= width:
        return [text]
    if text.isascii():
        return textwrap.wrap(text, width, break_on_hyphens=False) or [""]
    import wcwidth

    return wcwidth.wrap(text, width, break_on_hyphens=False, line_break="ascii") or [""]


def _format_row(
    cells: Sequence[str], widths: Sequence[int], text_columns: Collection[int], max_width: int
) -> str:
    lines, column_start = [""], 0
    for index, (cell, column_width) in enumerate(zip(cells, widths, strict=True)):
        if measure_width(lines[-1]) + _COLUMN_GAP > column_start > 0:
            lines.append("")
        indent = column_start if index in text_columns else column_start + column_width - measure_width(cell)
        first_line, *other_lines = _wrap_lines(cell, max(max_width - indent, column_width, 1))
        lines[-1] += " " * (indent - measure_width(lines[-1])) + first_line
        lines += [" " * indent + line for line in other_lines]
        column_start += column_width + _COLUMN_GAP
    return "\n".join(line.rstrip() for line in lines if line.strip())
