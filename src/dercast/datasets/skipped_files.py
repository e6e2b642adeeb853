"""Distinguish a recording that a directory omits from one whose file was skipped for its unknown format."""

import os
from collections.abc import Collection
from pathlib import Path

from dercast.core.errors import DercastError
from dercast.datasets.matching import match_ids
from dercast.formats import read_turns
from dercast.formats.input_file import strip_gzip_suffix


def find_skipped_file_errors(
    source: object, format: str | None, source_ids: Collection[str], recording_ids: Collection[str]
) -> dict[str, DercastError]:
    """Return the read error of each file that is named after a recording with no match in `source_ids`.

    The keys are from `recording_ids`. The result is empty unless `source` is a directory.
    """
    if not (isinstance(source, str | os.PathLike) and Path(source).is_dir()):
        return {}
    if not (missing_ids := set(recording_ids) - match_ids(recording_ids, source_ids).keys()):
        return {}
    from dercast.formats.directory import find_turns_files  # Scoring two files starts without it.

    paths = {strip_gzip_suffix(path).stem: path for path in find_turns_files(Path(source), format)}
    errors = {}
    for recording_id, stem in match_ids(missing_ids, paths).items():
        try:
            read_turns(paths[stem], format, defer_time_unit=True)
        except DercastError as error:
            errors[recording_id] = error.with_message(str(error))
    return errors
