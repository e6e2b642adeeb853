"""Results as CSV. Rates are fractions and times are seconds."""

import json
from collections.abc import Collection, Mapping
from typing import IO, TYPE_CHECKING

from dercast.formats.spreadsheet import format_csv
from dercast.reports.formatting import ERROR_LABELS, format_protocol

if TYPE_CHECKING:  # `score --csv` must not import the estimator.
    from dercast.estimation.aggregation import AggregateEstimate
    from dercast.estimation.results import Estimate
    from dercast.estimation.summary import Summary
    from dercast.scoring.results import Scores

NOTE_SEPARATOR = " | "
_METRIC_HEADER = ("total", "der", "interval_low", "interval_high", *ERROR_LABELS)
_ESTIMATE_HEADER = (
    *("id", "hypothesis", "status", "duration", *_METRIC_HEADER),
    *("main_cause", "causes", "rank", "model", "protocol", "message", "notes", "code", "offset"),
)
TURNS_HEADER = (
    *("id", "hypothesis", "start", "end", "speaker", "risk"),
    *("suggested_speaker", "suggestion_probability", "faults", "text"),
)


class EstimateCsvWriter:
    """A row for each estimate, in order, followed by any routing decision and the manifest's columns.

    The header is unknown until the last estimate, so rows are buffered in `spool_file`.
    """

    def __init__(self, spool_file: IO[str]) -> None:
        self._spool_file = spool_file
        self._extra_headings: dict[str, None] = {}

    def add(self, estimate: Estimate) -> None:
        from dercast.estimation.aggregation import get_main_cause

        cells = [
            *(estimate.id, estimate.hypothesis, estimate.status, estimate.duration),
            *_get_metric_cells(estimate),
            get_main_cause(estimate),
            " ".join(advice.cause for advice in estimate.advice or ()),
            *(estimate.rank, estimate.model, format_protocol(estimate.protocol), estimate.message),
            *(NOTE_SEPARATOR.join(estimate.notes), estimate.code, estimate.offset),
        ]
        columns = estimate.decision._asdict() if estimate.decision else {}
        reserved_names = (*_ESTIMATE_HEADER, *columns)
        for name, value in estimate.columns.items():
            columns[_get_manifest_heading(name, reserved_names)] = value
        self._extra_headings |= dict.fromkeys(columns)
        print(json.dumps([cells, columns]), file=self._spool_file)

    def write(self, file: IO[str]) -> None:
        file.write(format_csv([[*_ESTIMATE_HEADER, *self._extra_headings]]))
        self._spool_file.seek(0)
        for cells, columns in map(json.loads, self._spool_file):
            file.write(format_csv([[*cells, *map(columns.get, self._extra_headings)]]))


def format_turns_csv(estimate: Estimate) -> str:
    """Return a row under `TURNS_HEADER` for each turn, with the faults of the turn and of its label."""
    messages: dict[int | str | None, list[str]] = {}
    for fault in estimate.faults or ():
        messages.setdefault(fault.speaker if fault.turn_index is None else fault.turn_index, []).append(
            fault.message
        )
    return format_csv(
        [
            *(
                estimate.id,
                estimate.hypothesis,
                *turn[:4],
                turn.suggested_speaker,
                turn.suggestion_probability,
            ),
            NOTE_SEPARATOR.join(
                text for key in (None, turn.speaker, index) for text in messages.get(key, ())
            ),
            turn.text,
        ]
        for index, turn in enumerate(estimate.turns or ())
    )


def format_scores_csv(result: Scores | Mapping[str, Scores]) -> str:
    """Return a row for each recording, then the pooled row. Every row repeats the protocol.

    The rows of several hypotheses follow one another, with a first column `hypothesis`.
    """
    is_table = isinstance(result, Mapping)
    rows: list[list[object]] = []
    for name, scores in result.items() if isinstance(result, Mapping) else [("", result)]:
        protocol, overall = scores.protocol.to_dict(), scores.to_row()
        rows = rows or [["hypothesis", "id", *overall, *protocol, "notes"]]
        rows += (
            [
                name,
                score.id,
                *map(score.to_row().get, overall),
                *protocol.values(),
                NOTE_SEPARATOR.join(score.notes),
            ]
            for score in scores.recordings
        )
        rows.append([name, "overall", *overall.values(), *protocol.values(), ""])
    return format_csv(rows if is_table else [row[1:] for row in rows])


def format_summary_csv(summary: Summary) -> str:
    """Return a row for each group, without totals, so that a spreadsheet can sum the rows."""
    from dercast.reports.messages import STATUSES, format_cause_counts, format_worst_recordings

    header = ["hypothesis", "recordings", *STATUSES, *_METRIC_HEADER, "causes", "worst", "model", "protocol"]
    header += ["recordings_with_notes", "change"]
    rows: list[list[object]] = [[_get_manifest_heading(summary.by or "", header), *header]]
    rows += (
        [
            *(value, hypothesis, pooled.recordings),
            *(pooled.statuses.get(status, 0) for status in STATUSES),
            *_get_metric_cells(pooled),
            *("; ".join(format_cause_counts(pooled)), "; ".join(format_worst_recordings(pooled))),
            *(summary.model, format_protocol(summary.protocol), pooled.recordings_with_notes, pooled.change),
        ]
        for value, hypothesis, pooled in summary.groups or summary.overall
    )
    return format_csv(rows if summary.by else [row[1:] for row in rows])


def _get_metric_cells(metrics: Estimate | AggregateEstimate) -> list[float | None]:
    low, high = metrics.interval or (None, None)
    return [metrics.total, metrics.der, low, high, metrics.miss, metrics.false_alarm, metrics.confusion]


def _get_manifest_heading(name: str, reserved_names: Collection[str]) -> str:
    return f"manifest_{name}" if name in reserved_names else name
