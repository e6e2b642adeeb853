"""Choosing the recordings to label."""

import gzip
import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dercast.auditing.design import Design
from dercast.auditing.population import Population, PopulationBuilder
from dercast.auditing.regression import MIN_LABELS
from dercast.core.display import Displayable
from dercast.core.errors import DercastError
from dercast.estimation.results import Estimate

FORMAT = 1
MAX_LABELS = 100_000


class SampledRecording(NamedTuple):
    """`duration` is in seconds: the estimated speaker time if the audio was not read."""

    id: str
    audio: str | None
    inclusion_probability: float
    duration: float
    group: str | None


@dataclass(frozen=True)
class Sample(Displayable):
    """The recordings to label, in the order in which they were drawn.

    Attributes:
        recording_count: The size of the population.
        hours: The duration of `recordings`.
        expected_precision: Half the anticipated width of the 95% interval, or None if there will be none.
        group_counts: The number of `recordings` with each value of `by`.
    """

    recordings: tuple[SampledRecording, ...]
    recording_count: int
    hours: float
    total_hours: float
    expected_precision: float | None
    seed: int
    by: str | None
    group_counts: Mapping[str, int]
    fingerprints: tuple[str, str]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **vars(self), "recordings": [row._asdict() for row in self.recordings]}

    def _get_summary(self) -> dict[str, Any]:
        return {
            "recordings": len(self.recordings),
            "recording_count": self.recording_count,
            "hours": self.hours,
            "expected_precision": self.expected_precision,
        }

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [row._asdict() for row in self.recordings]


def build_design(population: Population) -> Design:
    """Return the design with a stratum for each of the population's groups."""
    groups = population.split_by_group(np.arange(len(population.keys)))
    return Design(population.totals, population.mean_ders, [indices for indices in groups if len(indices)])


def draw_sample(
    estimates: Iterable[Estimate], source_name: str, size: int | float, seed: int, by: str | None
) -> Sample:
    """Draw a sample. `size` is a count if it is an int, and otherwise the half-width to reach, as a rate."""
    builder, compressed_names = PopulationBuilder(by), io.BytesIO()
    with gzip.open(compressed_names, "wt", compresslevel=1, encoding="ascii") as file:
        for estimate in estimates:
            builder.add(estimate)
            file.write(json.dumps([estimate.id, estimate.audio]) + "\n")
    population = builder.build_population(source_name)
    del builder
    design, recording_count = build_design(population), len(population.keys)
    count = min(size, recording_count) if isinstance(size, int) else design.find_count(size)
    _validate_count(count, len(design.stratum_indices), by)
    indices, probabilities = design.draw_sample(count, seed), design.compute_probabilities(count)

    positions = set(population.positions[indices].tolist())
    compressed_names.seek(0)
    with gzip.open(compressed_names, "rb") as lines:
        names = {position: json.loads(line) for position, line in enumerate(lines) if position in positions}
    recordings = tuple(
        SampledRecording(
            id=names[population.positions[index]][0],
            audio=names[population.positions[index]][1],
            inclusion_probability=float(probabilities[index]),
            duration=round(float(population.durations[index]), 3),
            group=population.group_values[population.group_indices[index]] if by else None,
        )
        for index in indices.tolist()
    )
    groups = zip(population.group_values, population.split_by_group(indices), strict=True)
    notes = list(population.notes)
    if size > recording_count:
        notes.append(f"There are only {recording_count:,} recordings, so the sample is all of them.")
    if (expected_precision := design.predict_precision(count)) is None:
        min_count = design.find_count(np.inf)
        notes.append(f"This sample is too small for an interval, which needs {min_count:,} labels.")
    if by and count < (min_count := sum(min(len(group), MIN_LABELS) for group in design.stratum_indices)):
        notes.append(f"An interval for every {by} needs {min_count:,} labels.")
    return Sample(
        recordings=recordings,
        recording_count=recording_count,
        hours=float(population.durations[indices].sum() / 3600),
        total_hours=float(population.durations.sum() / 3600),
        expected_precision=expected_precision,
        seed=seed,
        by=by,
        group_counts={value: len(members) for value, members in groups} if by else {},
        fingerprints=population.fingerprints,
        notes=tuple(notes),
    )


def _validate_count(count: int, stratum_count: int, by: str | None) -> None:
    if count < stratum_count:
        message = (
            f"`count` must be at least {stratum_count:,}, a label for each {by}, got {count}; or omit `by` "
            "here, and pass it only to the audit"
        )
        raise DercastError(message, code="invalid_parameter", parameter="count", value=count)
    if count > MAX_LABELS:
        message = (
            f"a sample has at most {MAX_LABELS:,} recordings, and this one would have {count:,}; "
            "lower `count`, or raise `precision`"
        )
        raise DercastError(message, code="limit_exceeded", parameter="count", value=count)
