"""`audit`: a corpus's DER from its estimates and a labeled sample."""

from collections.abc import Mapping

import numpy as np

from dercast.api.saved_results import (
    ResultPaths,
    ResultSources,
    format_result_paths,
    iterate_results,
    list_result_paths,
    list_result_sources,
)
from dercast.auditing.analysis import LabeledPopulation
from dercast.auditing.labeling import SampleScorer, index_by_key
from dercast.auditing.population import Population, PopulationBuilder
from dercast.auditing.results import Audit
from dercast.auditing.sample_file import (
    SampleRow,
    get_sample_rows,
    read_sample,
    validate_ids,
    validate_sample,
)
from dercast.auditing.sampling import Sample
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.datasets.hypotheses import HypothesisSources, build_source_names, split_sources
from dercast.datasets.matching import format_id_list
from dercast.formats import load_recordings
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource, load_uem
from dercast.reports.audit import format_audit_csv
from dercast.reports.html.audit import build_audit_page
from dercast.reports.html.document import write_page
from dercast.scoring import Protocol, Score
from dercast.utils.output_files import OutputGuard


def audit(
    results: ResultSources,
    *,
    reference: HypothesisSources,
    sample: StrPath | Sample | None = None,
    random: bool = False,
    by: str | None = None,
    collar: float | None = None,
    skip_overlap: bool | None = None,
    uem: UemSource | None = None,
    hypothesis: ResultPaths = (),
    time_unit: TimeUnit | None = None,
    allow_new_estimates: bool = False,
    csv: StrPath | None = None,
    report: StrPath | None = None,
    overwrite: bool = False,
) -> Audit:
    """Estimate each hypothesis's DER on all recordings, with a 95% interval. No audio is read.

    Args:
        results: JSON Lines files that `estimate` wrote, or estimates.
        reference: The sample's references: a file, a directory, a mapping from ids to turns, or a list.
        sample: The CSV file that `sample` wrote for `results`, or what it returned.
        random: Instead of `sample`, states that every recording was equally likely to get a reference.
        by: A manifest column to group by.
        collar: The seconds to exclude on each side of a reference boundary; by default, as estimated.
        skip_overlap: Whether to exclude overlapped reference speech; by default, as estimated.
        uem: The regions to score. Results keep the UEM that they were estimated with.
        hypothesis: The files or directories that were estimated, for results that have no turns.
        time_unit: The unit of times that are bare numbers in `reference` and `hypothesis`.
        allow_new_estimates: Accept other estimates or hypotheses of the recordings that were sampled from.
        csv: A file to write, with a row for each hypothesis, difference and group.
        report: An HTML file to write.
        overwrite: Replace `csv` and `report` even if dercast did not write them, or they were edited.
    """
    if (sample is not None) == random:
        raise DercastError(
            "pass either `sample`, or `random=True` if the labeled recordings were chosen at random with "
            "equal probability; any other choice biases the result",
            code="invalid_parameter",
            parameter="sample",
        )
    Protocol(collar or 0.0)  # Rejects an invalid collar before the results are read.
    paths, hypothesis_paths = list_result_sources(results), list_result_paths(hypothesis)
    guard = OutputGuard([paths, sample, reference, uem, hypothesis_paths], overwrite=overwrite)
    csv_output = None if csv is None else guard.prepare(csv, "audit csv", is_report=True)
    page_output = None if report is None else guard.prepare(report, "audit html", is_report=True)

    if isinstance(sample, Sample):
        rows, sample = get_sample_rows(sample), "the sample"
    else:
        rows = [] if sample is None else read_sample(sample)
    references = _load_references(reference, time_unit)
    scorer = SampleScorer(
        references=index_by_key(references),
        hypotheses={
            name: index_by_key(load_recordings(path, time_unit=time_unit, defer_time_unit=True))
            for name, path in zip(build_source_names(hypothesis_paths), hypothesis_paths, strict=True)
        },
        uem=None if uem is None else index_by_key(load_uem(uem)),
        collar=collar,
        skip_overlap=skip_overlap,
    )
    builder, sampled_keys = PopulationBuilder(by), {row.key for row in rows} or scorer.references.keys()
    for _, estimate in iterate_results(paths):
        if (key := builder.add(estimate)) in sampled_keys:
            scorer.add(estimate, key)
    population = builder.build_population(format_result_paths(paths))
    del builder

    notes = [*population.notes, *scorer.list_notes()]
    if sample is not None:
        validate_sample(sample, rows, population, allow_new_estimates)
        validate_ids(sample, rows, scorer.ids)
        if rows[0].fingerprints is None:
            notes.append("The sample has no design column, so its origin and completeness were not checked.")
    elif scorer.ids:
        rows = [
            SampleRow(name, key, len(scorer.ids) / len(population.keys), None)
            for key, name in scorer.ids.items()
        ]
        notes.append("The result is valid only if the labeled recordings were chosen at random.")
    else:
        message = f"no id of `reference` ({format_id_list(references)}) has a result; use the results' ids"
        raise DercastError(message, code="id_mismatch", parameter="reference")
    used_turns = {id(scorer.references.get(key)) for key in scorer.ids}
    if unused_ids := [name for name, turns in references.items() if id(turns) not in used_turns]:
        notes.append(
            f"References that are not used, because they are not sampled: {format_id_list(unused_ids)}."
        )
    result = _compute_audit(population, rows, scorer, by, notes)
    if csv_output:
        csv_output.write(format_audit_csv(result))
    if page_output:
        write_page(page_output, build_audit_page(result))
    return result


def _load_references(sources: HypothesisSources, time_unit: TimeUnit | None) -> dict[str, Turns]:
    references: dict[str, Turns] = {}
    for source in split_sources(sources):
        for recording_id, turns in load_recordings(source, time_unit=time_unit, defer_time_unit=True).items():
            if references.setdefault(recording_id, turns) != turns:
                message = f"`reference` has two different entries for {recording_id!r}; remove one"
                raise DercastError(message, code="duplicate_id", parameter="reference")
    return references


def _compute_audit(
    population: Population, rows: list[SampleRow], scorer: SampleScorer, by: str | None, notes: list[str]
) -> Audit:
    protocol = scorer.build_protocol(population.protocols[0] if len(population.protocols) == 1 else {})
    recorded_protocol = protocol.to_dict()
    if any(
        recorded_protocol.get(name) != value for item in population.protocols for name, value in item.items()
    ):
        notes.append("The estimates predict another collar or overlap rule, and the bias includes that.")
    indices = np.searchsorted(population.keys, np.array([row.key for row in rows], np.uint64))
    index_by_recording = dict(zip((row.key for row in rows), indices.tolist(), strict=True))
    probabilities = np.zeros(len(population.keys))
    probabilities[indices] = [row.probability for row in rows]
    scores: Mapping[str | None, dict[int, Score]] = {name: {} for name in population.hypotheses}
    for (name, key), score in scorer.compute_scores(protocol).items():
        scores[name][index_by_recording[key]] = score
    labeled = LabeledPopulation(population, probabilities, scores, is_grouped=by is not None)
    hypotheses, differences = list(labeled.audit_hypotheses()), list(labeled.audit_differences())
    if len({item.recording_count for item in hypotheses if item.group is None}) > 1:
        notes.append("The hypotheses cover different recordings. Each difference uses those that both cover.")
    group_ranks: dict[str | None, int] = {value: rank for rank, value in enumerate(population.group_values)}
    hypotheses.sort(key=lambda item: group_ranks.get(item.group, 0))
    differences.sort(key=lambda item: group_ranks.get(item.group, 0))
    return Audit(
        protocol=recorded_protocol,
        by=by,
        hypotheses=tuple(item for item in hypotheses if item.group is None),
        differences=tuple(item for item in differences if item.group is None),
        groups=tuple(item for item in hypotheses if item.group is not None),
        group_differences=tuple(item for item in differences if item.group is not None),
        statuses={name: item.statuses for name, item in population.hypotheses.items()},
        notes=tuple(notes),
    )
