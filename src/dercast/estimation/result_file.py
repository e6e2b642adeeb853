"""Saved estimates: a JSON line for each recording and hypothesis."""

import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.estimation.results import FORMAT, Estimate, Status

log = logging.getLogger("dercast")

_MAX_LINE_BYTES = 256 << 20
_LINE_PREFIX = b'{"format": '
_OMITTED_IF_NONE = ("uem", "unrated_turns")
_NUMERIC_FIELDS = ("duration", "total", "der", "miss", "false_alarm", "confusion")


@dataclass(frozen=True)
class SavedEstimate(Estimate):
    """An estimate as a run saves it.

    Attributes:
        inputs: A fingerprint of what it was computed from, by which a resumed run knows if it is up to date.
        uem: The (start, end) regions that were estimated, or None for the whole recording.
        unrated_turns: The hypothesis's (start, end, speaker), if `turns` is None. An audit scores them.
    """

    inputs: str | None = None
    uem: Sequence[Sequence[float]] | None = None
    unrated_turns: Sequence[Sequence[Any]] | None = None

    def to_dict(self) -> dict[str, Any]:
        values = super().to_dict()
        return {
            key: value for key, value in values.items() if value is not None or key not in _OMITTED_IF_NONE
        }


def format_result_line(estimate: Estimate) -> str:
    """Return the JSON line without a newline. It is ASCII, so it is valid under any terminal encoding."""
    return json.dumps(estimate.to_dict(), allow_nan=False)


def read_results(path: StrPath) -> Iterator[SavedEstimate]:
    """Yield each saved estimate. A last line that a kill truncated is skipped."""
    return (estimate for estimate, _ in read_result_lines(path) if estimate)


def read_result_lines(path: StrPath) -> Iterator[tuple[SavedEstimate | None, bytes]]:
    """Yield each line's estimate and bytes. The estimate is `None` for a blank or truncated last line."""
    try:
        with Path(path).open("rb") as file:
            for line_number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), 1):
                yield _parse_line(line, f"{path}, line {line_number}") if line.strip() else None, line
    except OSError as error:
        raise DercastError(
            f"{path}: cannot be read ({error.strerror}); check the path", code="unreadable_file"
        ) from error


def is_result_file(path: StrPath) -> bool:
    """Return whether `path` is a regular file whose first line is an estimate. A pipe is not consumed."""
    if not Path(path).is_file():
        return False
    try:
        with Path(path).open("rb") as file:
            entry = json.loads(file.readline(_MAX_LINE_BYTES))
    except OSError, ValueError, RecursionError:
        return False
    return isinstance(entry, dict) and "status" in entry


def _parse_line(line: bytes, location: str) -> SavedEstimate | None:
    def build_error(problem: str) -> DercastError:
        return DercastError(f"{location}: {problem}", code="invalid_results")

    not_an_estimate = "not a dercast estimate; pass a file that 'dercast estimate --output' wrote"
    try:
        entry = json.loads(line)
    except ValueError, RecursionError:
        is_complete = line.endswith(b"\n") or len(line) == _MAX_LINE_BYTES
        if is_complete or not _LINE_PREFIX.startswith(line[: len(_LINE_PREFIX)]):
            raise build_error(not_an_estimate) from None
        log.info("%s: truncated, and skipped", location)
        return None
    try:
        if entry["format"] > FORMAT:
            raise build_error(f"format {entry['format']} is newer than this dercast reads; upgrade dercast")
        estimate = SavedEstimate.from_dict(entry)
    except AttributeError, KeyError, TypeError:
        raise build_error(not_an_estimate) from None
    if not _has_valid_fields(estimate):
        raise build_error("a value is missing or has the wrong type; correct or remove the line")
    return estimate


def _has_valid_fields(estimate: SavedEstimate) -> bool:
    numbers = [getattr(estimate, name) for name in _NUMERIC_FIELDS]
    optional_texts = [estimate.hypothesis, estimate.model, estimate.message, estimate.audio, estimate.inputs]
    texts = [estimate.id, *estimate.notes, *(advice.cause for advice in estimate.advice or ())]
    mappings = [estimate.columns, estimate.features, estimate.protocol or {}]
    return (
        estimate.status in get_args(Status)
        and (estimate.der is not None) == (estimate.status == "ok")
        and all(number is None or _is_non_negative_number(number) for number in numbers)
        and all(text is None or isinstance(text, str) for text in optional_texts)
        and all(isinstance(text, str) for text in texts)
        and (estimate.interval is None or [*map(_is_non_negative_number, estimate.interval)] == [True, True])
        and all(isinstance(mapping, Mapping) for mapping in mappings)
    )


def _is_non_negative_number(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf
