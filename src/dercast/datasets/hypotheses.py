"""The hypotheses of a run, each with a unique name."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from dercast.core.errors import DercastError
from dercast.datasets.recordings import DEFAULT_RECORDING_ID, Recording
from dercast.datasets.sources import ReadOptions, TurnsIndex
from dercast.formats import TurnsSource
from dercast.formats.ids import normalize_id

type HypothesisSources = TurnsSource | Sequence[TurnsSource]


def read_hypotheses(
    sources: HypothesisSources | None,
    read_options: ReadOptions = ReadOptions(),  # noqa: B008
) -> dict[str, TurnsIndex]:
    """Return each hypothesis by name. A list is several hypotheses, unless it is a list of turns."""
    indexes = [TurnsIndex(source, read_options) for source in split_sources(sources)]
    return dict(zip(build_hypothesis_names([index.path for index in indexes]), indexes, strict=True))


def build_hypothesis_names(paths: Sequence[Path | None]) -> list[str]:
    """Name each hypothesis by its path, or by its position if it is a Python value."""
    path_names = iter(build_source_names([path for path in paths if path]))
    return [
        next(path_names) if path else f"hypothesis {number}" if len(paths) > 1 else "hypothesis"
        for number, path in enumerate(paths, 1)
    ]


def list_hypothesis_recordings(hypotheses: Mapping[str, TurnsIndex]) -> dict[str, Recording]:
    """Return, by normalized id, a recording without audio for each id in any of the `hypotheses`."""
    recordings: dict[str, Recording] = {}
    for index in hypotheses.values():
        for recording_id in index.get_ids():
            recordings.setdefault(
                normalize_id(recording_id), Recording(recording_id or DEFAULT_RECORDING_ID, None)
            )
    return recordings


def build_source_names(paths: Sequence[Path]) -> list[str]:
    """Return each path's name without its extension, with as much more of the path as makes it unique."""
    absolute_paths = [path.resolve() if path.name in ("", "..") else path.absolute() for path in paths]
    stem_paths = [
        path if path.is_dir() else path.with_name(Path(path.name.removesuffix(".gz")).stem)
        for path in absolute_paths
    ]
    unique_paths = [
        stem_path if stem_paths.count(stem_path) == 1 else path
        for stem_path, path in zip(stem_paths, absolute_paths, strict=True)
    ]
    if duplicate := next((path for path in unique_paths if unique_paths.count(path) > 1), None):
        raise DercastError(
            f"{duplicate}: passed twice as `hypothesis`; pass each hypothesis once",
            code="invalid_parameter",
            parameter="hypothesis",
            value=str(duplicate),
        )

    def build_name(path: Path) -> str:
        other_parts = [other.parts for other in unique_paths if other != path]
        depth = next(n for n in count(1) if all(parts[-n:] != path.parts[-n:] for parts in other_parts))
        return "/".join(path.parts[-depth:])

    return [build_name(path) for path in unique_paths]


def split_sources(sources: Any) -> list[TurnsSource]:
    """Return the sources in a list, unless it is a list of turns, which is one source."""
    if sources is None:
        return []
    is_list = isinstance(sources, list | tuple) and sources and not _is_turn(sources[0])
    return list(sources) if is_list else [sources]


def _is_turn(value: Any) -> bool:
    """Whether the first element of a list is a turn, as opposed to a whole hypothesis."""
    if isinstance(value, Mapping):
        from dercast.formats.values import is_record

        return is_record(value)
    if isinstance(value, list | tuple | np.ndarray):
        return len(value) > 0 and not (isinstance(value[0], Mapping) or _is_turn(value[0]))
    return hasattr(value, "speaker") and not hasattr(value, "columns")
