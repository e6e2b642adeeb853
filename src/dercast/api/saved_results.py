"""The results that `summarize`, `sample`, `audit` and `evaluate` take: files, or estimates from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.result_file import SavedEstimate, read_results
from dercast.estimation.results import Estimate
from dercast.utils.progress import track_progress

type ResultPaths = StrPath | Iterable[StrPath]
type ResultSources = StrPath | Estimate | Iterable[StrPath | Estimate]

_VALUES_NAME = "the estimates"


def list_result_paths(results: ResultPaths) -> list[Path]:
    """Return the paths, with a file that is listed twice only once."""
    paths = [Path(path) for path in ([results] if isinstance(results, str | os.PathLike) else results)]
    return list({path.resolve(): path for path in paths}.values())


def list_result_sources(results: ResultSources) -> list[Path | Estimate]:
    """Return the paths, as `list_result_paths` does, and then the estimates."""
    is_collection = isinstance(results, Iterable) and not isinstance(results, str | Mapping)
    sources: list[Any] = list(results) if is_collection else [results]  # type: ignore[arg-type]
    for source in sources:
        if not isinstance(source, str | os.PathLike | Estimate):
            raise DercastError(
                f"`results` must be paths or estimates, got {type(source).__name__}",
                code="invalid_parameter",
                parameter="results",
            )
    paths = list_result_paths(source for source in sources if not isinstance(source, Estimate))
    return [*paths, *(source for source in sources if isinstance(source, Estimate))]


def iterate_results(sources: Iterable[Path | Estimate]) -> Iterable[tuple[str, SavedEstimate]]:
    """Yield each result with its file's name."""

    def read_source(source: Path | Estimate) -> Iterator[tuple[str, SavedEstimate]]:
        if isinstance(source, Estimate):
            yield _VALUES_NAME, SavedEstimate(**vars(source))
        else:
            yield from ((str(source), estimate) for estimate in read_results(source))

    return track_progress((result for source in sources for result in read_source(source)), "Reading results")


def format_result_paths(sources: Sequence[Path | Estimate]) -> str:
    names = [str(source) for source in sources if isinstance(source, Path)] or [_VALUES_NAME]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
