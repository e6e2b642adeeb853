"""Readers and writers of turns. Format modules, and NumPy, are imported only when a file needs them.

To add a format, write a module with `parse_turns` (and `format_turns`), and list it in `registry.FORMATS`.
To add a JSON vendor, write a module in `json` with a `VENDOR`, and list it in `registry.JSON_VENDORS`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dercast.formats.reading import read_turns
from dercast.formats.registry import READABLE_FORMATS, TIME_UNITS, WRITABLE_FORMATS, TimeUnit
from dercast.formats.sources import TurnsSource, load_recordings
from dercast.formats.time_units import fit_to_audio

if TYPE_CHECKING:
    from dercast.formats.table import TableRow, read_table
    from dercast.formats.writing import format_turns, write_turns

# Loaded on first use, so that `score` starts without them.
_MODULE_BY_NAME = {
    "TableRow": "table",
    "read_table": "table",
    "format_turns": "writing",
    "write_turns": "writing",
}

__all__ = [
    "READABLE_FORMATS",
    "TIME_UNITS",
    "WRITABLE_FORMATS",
    "TableRow",
    "TimeUnit",
    "TurnsSource",
    "fit_to_audio",
    "format_turns",
    "load_recordings",
    "read_table",
    "read_turns",
    "write_turns",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
