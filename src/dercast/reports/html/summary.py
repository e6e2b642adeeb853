"""The page of a summary, with its trend plot."""

from typing import Any

from dercast.estimation.summary import Summary, split_series
from dercast.estimation.trend import compute_positions
from dercast.reports.formatting import format_percent, pluralize
from dercast.reports.html.document import Column, Page, Row
from dercast.reports.html.estimates import METRIC_COLUMNS, build_pooled_headline, get_metric_cells
from dercast.reports.messages import (
    build_model_metadata,
    build_pooling_notes,
    build_summary_notes,
    describe_changes,
    format_cause_counts,
    format_change,
    format_group_name,
    format_status_counts,
    format_worst_recordings,
    get_group_label,
)

_MAX_LIST_ITEMS = 3


def build_summary_page(summary: Summary) -> Page:
    has_hypothesis_column = summary.by and len(summary.overall) > 1
    rows = [
        Row(
            [
                get_group_label(summary, group),
                group.hypothesis if has_hypothesis_column else None,
                *get_metric_cells(group.pooled)[:2],
                format_change(group.pooled),
                *get_metric_cells(group.pooled)[2:],
                format_status_counts(group.pooled.statuses),
                format_cause_counts(group.pooled)[:_MAX_LIST_ITEMS] or None,
                format_worst_recordings(group.pooled)[:_MAX_LIST_ITEMS] or None,
            ]
        )
        for group in summary.groups or summary.overall
    ]
    name_columns = [Column(summary.by or "Hypothesis", "text"), Column("Hypothesis", "text")]
    list_columns = [Column(label, "list") for label in ("Results", "Main causes", "Worst recordings")]
    estimated_groups = [group for group in summary.overall if group.pooled.der is not None]
    estimated_groups.sort(key=lambda group: group.pooled.der or 0.0)
    return Page(
        title="Estimated diarization error" + (f" by {summary.by}" if summary.by else ""),
        subtitle=pluralize(sum(group.pooled.recordings for group in summary.overall), "result"),
        headlines=[build_pooled_headline(group.hypothesis, group.pooled) for group in estimated_groups],
        columns=[
            *name_columns,
            *METRIC_COLUMNS[:2],
            Column("Change", "text"),
            *METRIC_COLUMNS[2:],
            *list_columns,
        ],
        rows=rows,
        notes=build_summary_notes(summary),
        footnotes=build_pooling_notes([group.pooled for group in summary.overall]),
        metadata=build_model_metadata(summary.model, summary.protocol),
        trend=_build_trend(summary),
    )


def _build_trend(summary: Summary) -> dict[str, Any]:
    """Return the `trend` of `assets/trend.js`."""
    series = split_series(summary.groups)
    plotted_groups = [group for groups in series.values() for group in groups]
    plotted_values = {group.value for group in plotted_groups}
    values = list(
        dict.fromkeys(str(group.value) for group in summary.groups if group.value in plotted_values)
    )
    worst, findings = None, describe_changes(summary)
    if len(plotted_groups) > 1:
        worst = max(plotted_groups, key=lambda group: group.pooled.der or 0.0)
        findings.insert(
            0, f"Worst: {format_group_name(summary, worst)}, at {format_percent(worst.pooled.der)}."
        )
    return {
        "groups": values,
        "positions": compute_positions(values),
        "findings": findings,
        "series": [
            {
                "name": name,
                "points": [
                    {"group": group.value, "is_worst": group is worst}
                    | {field: getattr(group.pooled, field) for field in ("der", "interval", "change")}
                    for group in groups
                ],
            }
            for name, groups in series.items()
        ],
    }
