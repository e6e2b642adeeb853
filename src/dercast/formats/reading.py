"""Reading the turns of a file or a directory."""

from pathlib import Path
from typing import TYPE_CHECKING

from dercast.core.types import StrPath
from dercast.formats.parsing import read_turns_file
from dercast.formats.registry import TimeUnit

if TYPE_CHECKING:
    from dercast.core.turns import Turns


def read_turns(
    path: StrPath,
    format: str | None = None,
    *,
    time_unit: TimeUnit | None = None,
    defer_time_unit: bool = False,
) -> dict[str, Turns]:
    """Return each recording's turns by id, from a file or a directory.

    Args:
        path: A file, or a directory that is searched recursively.
        format: One of `READABLE_FORMATS`. By default it is detected from the extension and the content.
        time_unit: The unit of times for which the file states none.
        defer_time_unit: Leave an ambiguous unit to `fit_to_audio`, which the caller must then apply.
    """
    path = Path(path)
    if not path.is_dir():
        return read_turns_file(path, format, time_unit, defer_time_unit)[1]
    from dercast.formats.directory import collect_turns, iterate_turns_entries

    return collect_turns(
        iterate_turns_entries(path, format, time_unit=time_unit, defer_time_unit=defer_time_unit)
    )
