"""A sample as CSV. Each row's `design` cell is text that a spreadsheet does not round or reformat."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from dercast.auditing.population import Population, compute_recording_key
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.matching import format_id_list
from dercast.formats import read_table
from dercast.formats.spreadsheet import format_csv

if TYPE_CHECKING:
    from dercast.auditing.sampling import Sample

_DESIGN_CELL = re.compile(
    r"v1_(?P<sample>(?P<ids>[0-9a-f]{8})_(?P<estimates>[0-9a-f]{8})_seed\d+_n(?P<count>\d{1,9}))"
    r"_(?P<key>[0-9a-f]{16})_p(?P<probability>\d(\.\d+)?(e-\d+)?)"
)
_SPREADSHEET_VALUE = re.compile(r"[-+\d.,:/% ]*([a-z]{3}[-\d ]*|e[-+]?\d+|[ap]m)?|true|false", re.IGNORECASE)
_MAX_ROUNDING_ERROR = 0.051


class SampleRow(NamedTuple):
    """`fingerprints` are those of the population that was sampled, or None if the row has no `design`."""

    id: str
    key: int
    probability: float
    fingerprints: tuple[str, str] | None


def format_sample_csv(sample: Sample) -> str:
    prefix = f"v1_{'_'.join(sample.fingerprints)}_seed{sample.seed}_n{len(sample.recordings)}"
    rows: list[list[object]] = [["id", "audio", "inclusion_probability", "duration", "group", "design"]]
    for recording in sample.recordings:
        probability = recording.inclusion_probability
        design = f"{prefix}_{compute_recording_key(recording.id):016x}_p{probability:.9g}"
        rows.append([recording.id, recording.audio, probability, recording.duration, recording.group, design])
    return format_csv(rows if sample.by else [row[:4] + row[5:] for row in rows])


def get_sample_rows(sample: Sample) -> list[SampleRow]:
    return [
        SampleRow(item.id, compute_recording_key(item.id), item.inclusion_probability, sample.fingerprints)
        for item in sample.recordings
    ]


def read_sample(path: StrPath) -> list[SampleRow]:
    """Return the rows in any order. Raises `DercastError` if rows were added, removed or repeated."""
    columns = {"id": [], "inclusion_probability": ["probability"], "design": []}
    table = read_table(path, columns, required=["id", "inclusion_probability"])
    has_design = any(cells.get("design") for _, cells in table)
    rows: dict[int, SampleRow] = {}
    first_design: re.Match[str] | None = None
    for line_number, cells in table:
        location = f"{path}, line {line_number}"
        probability = _parse_probability(cells["inclusion_probability"], location)
        row = SampleRow(cells["id"], compute_recording_key(cells["id"]), probability, None)
        if has_design:
            design = _DESIGN_CELL.fullmatch(cells["design"])
            first_design = first_design or design
            if not design or not first_design or design["sample"] != first_design["sample"]:
                raise _build_error(location, "its design cell is damaged, or belongs to another sample")
            if abs(float(design["probability"]) - probability) > _MAX_ROUNDING_ERROR:
                raise _build_error(location, "its inclusion_probability was changed")
            fingerprints = design["ids"], design["estimates"]
            row = SampleRow(row.id, int(design["key"], 16), float(design["probability"]), fingerprints)
        if not 0 < row.probability <= 1:
            raise _build_error(location, f"inclusion_probability must be in (0, 1], got {row.probability}")
        if rows.setdefault(row.key, row) is not row:
            raise _build_error(location, f"recording {row.id!r} is listed twice")
    if not rows:
        raise _build_error(str(path), "lists no recordings")
    if first_design and len(rows) != (count := int(first_design["count"])):
        problem = f"has {len(rows)} of its {count} rows, and omitting a sampled recording biases the result"
        raise _build_error(str(path), problem)
    return list(rows.values())


def validate_sample(
    path: StrPath, rows: Sequence[SampleRow], population: Population, allow_new_estimates: bool
) -> None:
    """Raise `DercastError` unless `rows` were drawn from `population`."""
    unknown_ids = [row.id for row in rows if population.find_index(row.key) is None]
    id_digest, estimate_digest = rows[0].fingerprints or population.fingerprints
    if unknown_ids or id_digest != population.fingerprints[0]:
        cause = f"these lack {format_id_list(unknown_ids)}" if unknown_ids else "their recordings differ"
        raise DercastError(
            f"{path}: was drawn from other results ({cause}); pass the results that it was drawn from, or "
            "draw a new sample",
            code="sample_mismatch",
        )
    if estimate_digest != population.fingerprints[1] and not allow_new_estimates:
        raise DercastError(
            f"{path}: was drawn from other results (the same recordings, but other estimates or hypotheses); "
            "pass the results that it was drawn from, or `allow_new_estimates=True` if no label was used to "
            "build these hypotheses or their model",
            code="sample_mismatch",
        )


def validate_ids(path: StrPath, rows: Iterable[SampleRow], id_by_key: dict[int, str]) -> None:
    """Raise if an id was replaced. A spreadsheet rewrites only numbers, dates and booleans, or non-ASCII."""
    for row in rows:
        expected_id = id_by_key[row.key]
        is_rewritten = not expected_id.isascii() or _SPREADSHEET_VALUE.fullmatch(row.id)
        if compute_recording_key(row.id) != row.key and not is_rewritten:
            problem = f"{expected_id!r} was replaced by {row.id!r}, which biases the result"
            raise _build_error(str(path), problem)


def _parse_probability(cell: str, location: str) -> float:
    try:
        value = float(cell.replace(",", ".").removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        value = -1.0
    if not 0 <= value <= 1:
        raise _build_error(location, f"inclusion_probability must be a number in (0, 1], got {cell[:50]!r}")
    return value


def _build_error(location: str, problem: str) -> DercastError:
    message = f"{location}: {problem}; restore the file by repeating the same 'dercast sample' command"
    return DercastError(message, code="invalid_sample")
