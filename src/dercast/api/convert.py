"""`dercast.convert`: turns from any readable format to any writable one."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.formats import WRITABLE_FORMATS, TimeUnit, TurnsSource, format_turns, load_recordings
from dercast.formats.writing import get_output_format
from dercast.utils.output_files import OutputGuard, check_unique_file_names, make_file_name


def convert(
    source: TurnsSource,
    output: StrPath | None = None,
    *,
    to: str | None = None,
    format: str | None = None,
    time_unit: TimeUnit | None = None,
    overwrite: bool = False,
) -> dict[str, Turns]:
    """Read turns, write them to `output` if it is specified, and return each recording's turns by id.

    Args:
        source: A file, a directory, Python turns, or a mapping from ids to those.
        output: A file, or a directory that gets a file for each recording.
        to: The format to write. By default that of the extension of `output`, or RTTM for a directory.
        format: The format of `source`. By default it is detected.
        time_unit: "s" or "ms", for times whose unit `source` does not state.
        overwrite: Replace files that were edited or not written by `convert`. An input is never replaced.
    """
    path = Path(output or "")
    is_directory = path.is_dir() or not path.suffix or os.fspath(output or "").endswith(("/", os.sep))
    to = (to or ("rttm" if is_directory else get_output_format(path))).lower()
    name = "recording" if is_directory else path.stem
    recordings = load_recordings(source, name=name, format=format, time_unit=time_unit)
    for note in dict.fromkeys(note for turns in recordings.values() for note in turns.notes):
        logging.getLogger("dercast").warning("%s", note)
    if output is None:
        return recordings
    if is_directory:
        check_unique_file_names(recordings)
        texts = {key: format_turns({key: turns}, to) for key, turns in recordings.items()}
        files = {path / make_file_name(key, WRITABLE_FORMATS[to]): text for key, text in texts.items()}
    else:
        files = {path: format_turns(recordings, to)}
    OutputGuard(_iterate_inputs(source, recordings), overwrite=overwrite).write_all(files, f"convert {to}")
    return recordings


def _iterate_inputs(source: TurnsSource, recordings: dict[str, Turns]) -> Iterator[object]:
    yield source
    for turns in recordings.values():
        yield from turns.linked_paths
