"""A result as an HTML fragment of bounded size, with no script and no style sheet."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from dercast.core.display import Displayable
from dercast.core.intervals import merge_intervals
from dercast.reports.formatting import (
    escape_control_characters,
    format_percent,
    format_timestamp,
    pluralize,
    truncate_middle,
)
from dercast.reports.notebook.tables import flatten_row, get_summary, get_type_name
from dercast.reports.notebook.timeline import Lane, Timeline, build_timeline

_MAX_ROWS = 10
_MAX_NOTES = 5
_MAX_CELL_LENGTH = 120
_MAX_NOTE_LENGTH = 400
_TIMELINE_RESOLUTION = 2000
_TICK_COUNT = 5
_RATE_NAMES = {"der", "jer", "interval", "estimated_der"}


def render_html(result: Displayable) -> str:
    summary = " &middot; ".join(
        f"{_escape_text(name.upper() if name in ('der', 'jer') else name.replace('_', ' '))} "
        f"<b>{_escape_text(_format_value(value, name in _RATE_NAMES))}</b>"
        for name, value in get_summary(result).items()
    )
    parts = [f"<p><b>{get_type_name(result)}</b> &middot; {summary}</p>"]
    if timeline := build_timeline(result):
        parts.append(_render_timeline(timeline))
    notes = [*getattr(result, "notes", ()), *(item.message for item in getattr(result, "advice", None) or ())]
    parts += (f"<p>{_escape_text(note, _MAX_NOTE_LENGTH)}</p>" for note in notes[:_MAX_NOTES])
    if len(notes) > _MAX_NOTES:
        parts.append(f"<p>and {pluralize(len(notes) - _MAX_NOTES, 'more note')}</p>")
    if rows := result._get_table_rows():
        table = _render_table(rows)
        count = pluralize(len(rows), "row")
        parts.append(f"<details><summary>{count}</summary>{table}</details>" if timeline else table)
    # These classes stop MathJax from typesetting text between dollar signs.
    return f'<div class="dercast tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _escape_text(text: str, max_length: int = _MAX_CELL_LENGTH) -> str:
    return escape(truncate_middle(escape_control_characters(text), max_length))


def _format_value(value: Any, is_rate: bool = False) -> str:
    match value:
        case None:
            return ""
        case float():
            return format_percent(value) if is_rate else f"{value:.3f}"
        case tuple():
            return " to ".join(_format_value(item, is_rate) for item in value)
        case Mapping():
            return ", ".join(f"{key}: {_format_value(item, is_rate) or '-'}" for key, item in value.items())
    return str(value)


def _render_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Render the first rows' scalar columns, except those that are empty."""
    visible_rows = list(map(flatten_row, rows[:_MAX_ROWS]))
    columns = dict.fromkeys(
        name for row in visible_rows for name, value in row.items() if isinstance(value, str | int | float)
    )
    lines = ["".join(f"<th>{_escape_text(name)}</th>" for name in columns)]
    lines += (
        "".join(f"<td>{_escape_text(_format_value(row.get(name)))}</td>" for name in columns)
        for row in visible_rows
    )
    table = f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
    if omitted_count := len(rows) - len(visible_rows):
        table += f"<p>and {pluralize(omitted_count, 'more row')} in <code>to_dataframe()</code></p>"
    return table


def _render_timeline(timeline: Timeline) -> str:
    ticks = "".join(
        f"<span>{format_timestamp(timeline.duration * index / (_TICK_COUNT - 1))}</span>"
        for index in range(_TICK_COUNT)
    )
    lanes = "".join(_render_lane(lane, timeline.duration) for lane in timeline.lanes)
    return (
        '<div style="display:grid;grid-template-columns:max-content 1fr;gap:3px 8px;align-items:center;'
        f'max-width:60em;font-size:12px">{lanes}<span></span>'
        f'<div style="display:flex;justify-content:space-between">{ticks}</div></div>'
    )


def _render_lane(lane: Lane, duration: float) -> str:
    """Gaps narrower than the resolution are filled, which bounds the size of the path."""
    segments = merge_intervals(lane.segments * _TIMELINE_RESOLUTION / duration, gap=1)
    path = "".join(f"M{start:.1f} 0v1H{end:.1f}V0z" for start, end in segments.tolist())
    label = escape(lane.label)
    return (
        f'<span>{label}</span><svg role="img" aria-label="{label}" width="100%" height="14" '
        f'viewBox="0 0 {_TIMELINE_RESOLUTION} 1" preserveAspectRatio="none" '
        f'style="background:#8791a426;height:14px"><path d="{path}" fill="{lane.color}"/></svg>'
    )
