"""The page of an `estimate` run."""

import heapq
from typing import Any

from dercast.estimation.aggregation import AggregateEstimate, RunAccumulator, get_main_cause, is_high
from dercast.estimation.results import Estimate
from dercast.reports.formatting import ERROR_LABELS, escape_control_characters, pluralize
from dercast.reports.html.document import COMPONENT_COLUMNS, Column, Page, Row, redact_paths, serialize_json
from dercast.reports.messages import (
    MIN_AUDIBLE_SECONDS,
    Diagnostics,
    build_diagnostics,
    build_model_metadata,
    build_pooling_notes,
    describe_largest_error,
    format_status_counts,
    get_failure_message,
)
from dercast.reports.suggestions import describe_faults, format_suggestion

MAX_ROWS = 5_000
"""A page contains this many of the highest estimates, and this many results of each other status."""
METRIC_COLUMNS = [Column("Estimated DER", "bar"), Column("90% interval", "interval"), *COMPONENT_COLUMNS]
_NAME_COLUMNS = [Column("Recording", "text"), Column("Hypothesis", "text")]
_TEXT_COLUMNS = [Column("Main cause", "text"), Column("Notes", "list")]


class EstimatePageBuilder:
    """Builds a page from a stream of estimates, and keeps at most `MAX_ROWS` of each status."""

    def __init__(self) -> None:
        self._run = RunAccumulator(worst_count=0)
        self._worst_heap: list[tuple[float, int, Row]] = []
        self._failure_rows: list[Row] = []

    def add(self, estimate: Estimate) -> None:
        self._run.add(estimate)
        count = self._run.statuses[estimate.status]
        if estimate.der is None:
            if count <= MAX_ROWS:
                self._failure_rows.append(_build_row(estimate))
        elif count <= MAX_ROWS:
            heapq.heappush(self._worst_heap, (estimate.der, -count, _build_row(estimate)))
        elif estimate.der > self._worst_heap[0][0]:
            heapq.heapreplace(self._worst_heap, (estimate.der, -count, _build_row(estimate)))

    def build_page(self) -> Page:
        rows = [row for *_, row in sorted(self._worst_heap, reverse=True)] + self._failure_rows
        aggregates = self._run.compute_aggregates()
        omitted_count = self._run.statuses.total() - len(rows)
        omission_note = (
            f"The table omits {pluralize(omitted_count, 'result')}; the pooled estimates include all."
        )
        models = self._run.protocol_by_model.items()
        return Page(
            title="Estimated diarization error",
            subtitle="Results: " + (", ".join(format_status_counts(self._run.statuses)) or "none"),
            headlines=[build_pooled_headline(name, aggregate) for name, aggregate in aggregates],
            columns=[*_NAME_COLUMNS, *METRIC_COLUMNS, *_TEXT_COLUMNS],
            rows=rows,
            sort_column=len(_NAME_COLUMNS),
            notes=[omission_note] if omitted_count else [],
            footnotes=build_pooling_notes([aggregate for _, aggregate in aggregates]),
            metadata=list(dict.fromkeys(entry for model in models for entry in build_model_metadata(*model))),
        )


def get_metric_cells(metrics: Estimate | AggregateEstimate) -> list[Any]:
    """Return the cells under `METRIC_COLUMNS`."""
    return [metrics.der, metrics.interval, metrics.miss, metrics.false_alarm, metrics.confusion]


def build_pooled_headline(hypothesis: str | None, aggregate: AggregateEstimate) -> dict[str, Any]:
    label = f"Pooled estimate for {hypothesis}" if hypothesis else "Pooled estimate"
    return _build_headline(label, aggregate) | {
        "caption": pluralize(aggregate.statuses.get("ok", 0), "recording")
    }


def _build_headline(label: str, metrics: Estimate | AggregateEstimate) -> dict[str, Any]:
    components = None if metrics.miss is None else {kind: getattr(metrics, kind) for kind in ERROR_LABELS}
    return {"label": label, "der": metrics.der, "interval": metrics.interval, "components": components}


def _build_row(estimate: Estimate) -> Row:
    recording_id = escape_control_characters(estimate.id)
    failure = [f"{estimate.status}: {get_failure_message(estimate)}"] if estimate.der is None else []
    cells = [recording_id, estimate.hypothesis, *get_metric_cells(estimate)]
    cells += [get_main_cause(estimate), [*failure, *estimate.notes] or None]
    if failure:
        return Row(cells)
    turns = estimate.turns or ()
    duration = estimate.duration or max((turn.end for turn in turns), default=0.0)
    diagnostics = build_diagnostics(estimate)
    if estimate.advice == () and not is_high(estimate):
        diagnostics = Diagnostics("No audio quality issue was measured.", [])
    descriptions = {
        "id": recording_id,
        "hypothesis": estimate.hypothesis,
        "notes": estimate.notes,
        "metadata": [*build_model_metadata(estimate.model, estimate.protocol), *estimate.columns.items()],
    }
    detail = redact_paths(descriptions) | {
        "duration": duration,
        "headline": _build_headline("Estimated DER", estimate),
        "turns": [
            [
                round(turn.start, 3),
                round(turn.end, 3),
                turn.speaker,
                turn.risk,
                turn.text,
                format_suggestion(turn),
            ]
            for turn in turns
        ],
        "regions": estimate.regions
        and [[round(start, 3), round(end, 3), kind, risk] for start, end, kind, risk in estimate.regions],
        "faults": describe_faults(estimate, max_change_count=0),
        "changes": [
            [fault.start, fault.end, f"{fault.speaker} → {fault.suggested_speaker}", fault.probability]
            for fault in estimate.faults or ()
            if fault.kind == "speaker_change"
        ],
        "min_audible_seconds": MIN_AUDIBLE_SECONDS,
        "largest_error": describe_largest_error(estimate),
        "diagnostics": diagnostics and diagnostics._asdict(),
        "features": [
            (name, f"{value:.3g}") for name, value in estimate.features.items() if value is not None
        ],
    }
    return Row(cells, serialize_json(detail), estimate.id, estimate.audio, duration)
