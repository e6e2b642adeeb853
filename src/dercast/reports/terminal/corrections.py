"""Corrections as terminal text."""

from collections.abc import Iterable

from dercast.correction.planning import Change
from dercast.correction.results import Correction
from dercast.reports.formatting import (
    format_percent,
    format_table,
    format_timestamp,
    pluralize,
    truncate_middle,
    wrap_text,
)

_MAX_TEXT_LENGTH = 100


def format_corrections(corrections: Iterable[Correction]) -> str:
    """List every change of each recording that has no error."""
    return "\n\n".join(_format_correction(item) for item in corrections if item.status != "error")


def _format_correction(correction: Correction) -> str:
    summary = correction.message or (
        pluralize(len(correction.changes), "change") if correction.changes else "no changes"
    )
    destination = f"; wrote {correction.output}" if correction.output else ""
    lines = [wrap_text(f"{correction.id}: {summary}{destination}")]
    rows = []
    for change in correction.changes:
        if change.start is None or change.end is None:
            lines.append(wrap_text(_describe_global_change(change), "- "))
        else:
            times = map(format_timestamp, (max(change.start, 0), max(change.end, 0)))
            text = truncate_middle(change.text or "", _MAX_TEXT_LENGTH)
            speakers = change.speaker or "", change.new_speaker or ""
            rows.append([*times, format_percent(change.probability, 0), change.kind, *speakers, text])
    if rows:
        header = ["Start", "End", "Probability", "Change", "From", "To", "Text"]
        header = header if any(row[-1] for row in rows) else header[:-1]
        lines.append(
            format_table(header, [row[: len(header)] for row in rows], text_columns=range(3, len(header)))
        )
    return "\n".join([*lines, *(wrap_text(note, "Note: ") for note in correction.notes)])


def _describe_global_change(change: Change) -> str:
    if change.kind == "shift":
        return f"shifted every time by {change.seconds:+.2f} s"
    return f"merged {change.speaker} into {change.new_speaker} ({format_percent(change.probability, 0)})"
