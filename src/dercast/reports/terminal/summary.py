"""A summary as terminal text."""

from collections.abc import Sequence

from dercast.estimation.summary import Group, Summary
from dercast.reports.formatting import format_percent, format_table, wrap_text
from dercast.reports.messages import (
    STATUSES,
    build_model_metadata,
    build_pooling_notes,
    build_summary_notes,
    describe_changes,
    format_cause_counts,
    format_change,
    format_group_name,
    format_status_counts,
    get_group_label,
)
from dercast.reports.terminal.estimates import format_metrics_table

_MAX_CAUSES = 2
_MAX_ALERT_GROUPS = 10
_MAX_WORST_RECORDINGS = 3


def format_alert(summary: Summary, groups: Sequence[Group], max_der: float) -> str:
    """List the last of `groups`, which failed the limit `max_der`."""
    group_count = len(summary.groups or summary.overall)
    lines = [f"{len(groups):,} of {group_count:,} fail --fail-above {100 * max_der:.4g}%:"]
    lines += (
        wrap_text(
            f"{format_group_name(summary, group)}: {format_percent(group.pooled.der)} "
            f"({', '.join(format_status_counts(group.pooled.statuses))})",
            "- ",
        )
        for group in groups[-_MAX_ALERT_GROUPS:]
    )
    return "\n".join(lines)


def format_summary(summary: Summary) -> str:
    """Format three tables: the pooled estimates, the status counts and the worst recordings."""
    title, header = "Estimated DER", [summary.by or "Hypothesis"]
    if summary.by and len(summary.overall) > 1:
        header.append("Hypothesis")
    elif summary.by:
        title += f" of hypothesis {summary.overall[0].hypothesis}"
    rows = [
        ([get_group_label(summary, group), group.hypothesis or "-"][: len(header)], group.pooled)
        for group in (*summary.groups, *summary.overall)
    ]
    body_count = len(summary.groups) or len(rows)
    statuses = [status for status in STATUSES if any(status in pooled.statuses for _, pooled in rows)]
    count_rows = [
        [
            *names,
            *(f"{pooled.statuses.get(status, 0):,}" for status in statuses),
            ", ".join(format_cause_counts(pooled)[:_MAX_CAUSES]) or "-",
        ]
        for names, pooled in rows
    ]
    worst_rows = [
        [*names, recording.id, format_percent(recording.der), recording.cause or "-"]
        for names, pooled in rows[:body_count]
        for recording in pooled.worst[:_MAX_WORST_RECORDINGS]
    ]
    metric_header, metric_rows = header, rows
    if changes := describe_changes(summary):
        metric_header = [*header, "Change"]
        metric_rows = [([*names, format_change(pooled) or ""], pooled) for names, pooled in rows]
    sections = [
        format_metrics_table(title, metric_header, metric_rows[:body_count], metric_rows[body_count:]),
        "\n".join(map(wrap_text, changes)),
        format_table(
            [*header, *statuses, "Main causes"],
            count_rows[:body_count],
            footer=count_rows[body_count:],
            text_columns=[*range(len(header)), len(header) + len(statuses)],
        ),
    ]
    if worst_rows:
        worst_header = [*header, "Worst recordings", "DER", "Main cause"]
        sections.append(format_table(worst_header, worst_rows, text_columns=range(len(header) + 1)))
    footnotes = [
        *build_summary_notes(summary),
        *build_pooling_notes([group.pooled for group in summary.overall]),
        *(f"{name}: {value}" for name, value in build_model_metadata(summary.model, summary.protocol)),
    ]
    return "\n\n".join(filter(None, [*sections, "\n".join(map(wrap_text, footnotes))]))
