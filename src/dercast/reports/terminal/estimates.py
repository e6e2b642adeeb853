"""Estimates as terminal text."""

import heapq
import math
from collections.abc import Iterable, Sequence

from dercast.estimation.aggregation import (
    AggregateEstimate,
    EstimateSummary,
    RunAccumulator,
    get_main_cause,
    get_pooling_name,
)
from dercast.estimation.results import Estimate
from dercast.reports.formatting import (
    ERROR_LABELS,
    format_percent,
    format_protocol,
    format_table,
    format_timestamp,
    truncate_middle,
    wrap_text,
)
from dercast.reports.messages import (
    MIN_AUDIBLE_SECONDS,
    build_diagnostics,
    build_pooling_notes,
    describe_largest_error,
    get_failure_message,
)
from dercast.reports.notes import NoteCollector
from dercast.reports.suggestions import describe_faults, format_suggestion
from dercast.reports.terminal.decisions import DecisionCollector

MAX_ROWS = 50
MAX_TURNS = 5
MAX_FAILURES = 10
_MAX_TURN_TEXT_LENGTH = 100
_METRIC_HEADER = ("DER", "90% interval", *ERROR_LABELS.values(), "Main cause")

type MetricRow = tuple[Sequence[str], Estimate | EstimateSummary | AggregateEstimate]


def format_estimates(estimates: Iterable[Estimate]) -> str:
    """Format one recording in detail, or the worst of many with their pooled estimate.

    `estimates` is consumed once, and only what will be printed is kept.
    """
    run, notes = RunAccumulator(MAX_ROWS), NoteCollector()
    first_recording: list[Estimate] = []
    has_several_recordings = False
    failures: dict[str, list[str]] = {}
    hypothesis_names: set[str | None] = set()
    decisions = DecisionCollector()
    for estimate in estimates:
        has_several_recordings |= bool(first_recording) and estimate.id != first_recording[0].id
        if not has_several_recordings:
            first_recording.append(estimate)
        run.add(estimate)
        hypothesis_names.add(get_pooling_name(estimate))
        name = f"{estimate.id} ({estimate.hypothesis})" if estimate.hypothesis else estimate.id
        notes.add(name, estimate.notes)
        decisions.add(name, estimate.decision)
        if estimate.status != "ok" and run.statuses[estimate.status] <= MAX_FAILURES:
            failures.setdefault(estimate.status, []).append(f"{name}: {get_failure_message(estimate)}")

    if has_several_recordings:
        sections = [*_format_batch(run, len(hypothesis_names) > 1), _wrap_each(notes.format_notes())]
    else:
        sections = _format_recording(first_recording)
    sections.append(decisions.format_decisions())
    for status, messages in sorted(failures.items()):
        omitted_count = run.statuses[status] - len(messages)
        lines = _wrap_each(messages + ([f"and {omitted_count:,} more"] if omitted_count else []), "- ")
        sections.append(f"No estimate, status {status} ({run.statuses[status]:,}):\n{lines}")
    models = [
        f"{model} ({format_protocol(protocol)})" if protocol else model
        for model, protocol in run.protocol_by_model.items()
        if model
    ]
    return "\n\n".join(filter(None, [*sections, _wrap_each(models, "Model: ")])) or "No recordings."


def format_metrics_table(
    title: str, name_header: Sequence[str], rows: Sequence[MetricRow], footer: Sequence[MetricRow] = ()
) -> str:
    """Format each row's names, then its metrics, under `title`. A metric that no row has is omitted."""
    header = [*name_header, *_METRIC_HEADER]
    cells = [[*names, *_format_metrics(metrics)] for names, metrics in (*rows, *footer)]
    name_count = len(name_header)
    indices = [
        index
        for index in range(len(header))
        if index <= name_count or any(row[index] != "-" for row in cells)
    ]
    cells = [[row[index] for index in indices] for row in cells]
    table = format_table(
        [header[index] for index in indices],
        cells[: len(rows)],
        footer=cells[len(rows) :],
        text_columns=range(name_count),
    )
    suffix = ", with 90% prediction intervals:" if name_count + 1 in indices else ":"
    return f"{wrap_text(title + suffix)}\n{table}"


def _format_metrics(metrics: Estimate | EstimateSummary | AggregateEstimate) -> list[str]:
    interval = f"{100 * metrics.interval[0]:.0f}-{metrics.interval[1]:.0%}" if metrics.interval else "-"
    components = [format_percent(getattr(metrics, kind)) for kind in ERROR_LABELS]
    cause = get_main_cause(metrics) if isinstance(metrics, Estimate) else metrics.cause
    return [format_percent(metrics.der), interval, *components, cause or "-"]


def _wrap_each(paragraphs: Iterable[str], prefix: str = "") -> str:
    return "\n".join(wrap_text(paragraph, prefix) for paragraph in paragraphs)


def _format_batch(run: RunAccumulator, has_several_hypotheses: bool) -> list[str]:
    aggregates = run.compute_aggregates()
    if not aggregates:
        return []
    candidates = (recording for _, aggregate in aggregates for recording in aggregate.worst)
    worst = heapq.nlargest(MAX_ROWS, candidates, key=lambda recording: recording.der)
    header = ["Recording", "Hypothesis"] if has_several_hypotheses else ["Recording"]
    title = "Estimated DER" if has_several_hypotheses else f"Estimated DER of hypothesis {aggregates[0][0]}"
    rows = [([recording.id, recording.hypothesis or ""][: len(header)], recording) for recording in worst]
    footer = [
        ([f"Pooled ({aggregate.recordings:,})", name or ""][: len(header)], aggregate)
        for name, aggregate in aggregates
    ]
    footnotes = build_pooling_notes([aggregate for _, aggregate in aggregates])
    if omitted_count := run.statuses["ok"] - len(rows):
        footnotes.insert(
            0, f"{omitted_count:,} more with lower estimates are pooled but not shown; --csv lists all."
        )
    return [format_metrics_table(title, header, rows, footer), _wrap_each(footnotes)]


def _format_recording(estimates: Sequence[Estimate]) -> list[str]:
    """Format the results of every hypothesis for one recording, and the details of the best."""
    notes = NoteCollector(max_count=math.inf)
    for estimate in estimates:
        notes.add(estimate.hypothesis or estimate.id, estimate.notes)
    ranked = [estimate for estimate in estimates if estimate.status == "ok"]
    ranked.sort(key=lambda estimate: (estimate.der or 0.0, estimate.rank or 0))
    if not ranked:
        return [_wrap_each(notes.format_notes())]
    best = ranked[0]
    if len(estimates) == 1:
        title = f"Estimated DER of hypothesis {best.hypothesis}"
        table, subheading = format_metrics_table(title, ["Recording"], [([best.id], best)]), ""
    else:
        rows = [([f"{item.rank or rank}. {item.hypothesis}"], item) for rank, item in enumerate(ranked, 1)]
        table = format_metrics_table(f"Estimated DER for {best.id}, best first", ["Hypothesis"], rows)
        subheading = wrap_text(f"Details of {best.hypothesis}:")
    largest_error, diagnostics = describe_largest_error(best), build_diagnostics(best)
    details = [wrap_text(largest_error or ""), _format_riskiest_turns(best), _format_faults(best)]
    if diagnostics:
        items = _wrap_each((f"{cause}: {text}" for cause, text in diagnostics.items), "- ")
        details.append(f"{diagnostics.heading}\n{items}")
    return [table, _wrap_each(notes.format_notes()), subheading if any(details) else "", *details]


def _format_riskiest_turns(estimate: Estimate) -> str:
    turns = heapq.nlargest(
        MAX_TURNS,
        (turn for turn in estimate.turns or () if turn.risk is not None),
        key=lambda turn: (turn.end - turn.start >= MIN_AUDIBLE_SECONDS, turn.risk),
    )
    if not turns:
        return ""
    columns = {
        "Start": [format_timestamp(turn.start) for turn in turns],
        "End": [format_timestamp(turn.end) for turn in turns],
        "Risk": [format_percent(turn.risk, 0) for turn in turns],
        "Speaker": [turn.speaker for turn in turns],
        "Suggestion": [format_suggestion(turn) or "" for turn in turns],
        "Text": [
            truncate_middle(" ".join((turn.text or "").split()), _MAX_TURN_TEXT_LENGTH) for turn in turns
        ],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    rows = list(zip(*columns.values(), strict=True))
    table = format_table(list(columns), rows, text_columns=range(3, len(columns)))
    return f"Riskiest turns (the probability that the speaker is wrong):\n{table}"


def _format_faults(estimate: Estimate) -> str:
    if not (descriptions := describe_faults(estimate, MAX_TURNS)):
        return ""
    return "Speaker faults, which 'dercast correct' fixes:\n" + _wrap_each(descriptions, "- ")
