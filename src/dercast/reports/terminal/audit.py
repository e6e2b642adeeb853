"""A sample, an audit and a comparison of estimates as terminal text."""

from collections.abc import Callable, Sequence

from dercast.auditing.comparison import EstimateComparison
from dercast.auditing.results import Audit, AuditedHypothesis
from dercast.auditing.sampling import Sample
from dercast.reports.audit import (
    COLUMN_DEFINITIONS,
    describe_difference,
    format_audit_protocol,
    format_difference_interval,
    format_group,
    format_interval,
    format_label_count,
    format_points,
    list_audit_notes,
)
from dercast.reports.formatting import (
    ERROR_LABELS,
    format_percent,
    format_protocol,
    format_table,
    pluralize,
    wrap_text,
)


def format_sample(sample: Sample) -> str:
    lines = [
        f"Label {len(sample.recordings):,} of {pluralize(sample.recording_count, 'recording')}: "
        f"{sample.hours:,.2f} of {sample.total_hours:,.2f} hours."
    ]
    if len(sample.recordings) == sample.recording_count:
        lines.append("With every recording labeled, the DER will be exact.")
    elif sample.expected_precision is not None:
        lines.append(
            f"Expected precision: the DER within about {100 * sample.expected_precision:.1f} points (95% "
            "interval), if the estimates are as accurate as usual."
        )
    rows = [[value or "(no value)", f"{count:,}"] for value, count in sample.group_counts.items()]
    table = format_table([sample.by, "Recordings"], rows) if sample.by else ""
    return _join_sections([_wrap_lines(lines), table, _wrap_lines(sample.notes)])


def format_audit(audit: Audit) -> str:
    """Format the DER, its components, its baselines, and the differences."""
    name_header = [*([audit.by] if audit.by else []), "Hypothesis"]

    def format_items(
        title: str, header: list[str], get_cells: Callable[[AuditedHypothesis], list[str]]
    ) -> str:
        rows = [
            [*([format_group(item)] if audit.by else []), item.hypothesis or "-", *get_cells(item)]
            for item in (*audit.groups, *audit.hypotheses)
        ]
        body_count = len(audit.groups) or len(rows)
        table = format_table(
            [*name_header, *header],
            rows[:body_count],
            footer=rows[body_count:],
            text_columns=range(len(name_header)),
        )
        return f"{title}\n{table}"

    sections = [
        format_items(
            "Audited DER:",
            ["DER", "95% interval", "Labeled"],
            lambda item: [format_percent(item.der), format_interval(item.interval), format_label_count(item)],
        ),
        _wrap_lines([describe_difference(difference) for difference in audit.differences]),
        _format_group_differences(audit),
        format_items(
            "Components, with 95% intervals:",
            list(ERROR_LABELS.values()),
            lambda item: [
                _format_rate(getattr(item, kind), item.component_intervals[kind]) for kind in ERROR_LABELS
            ],
        ),
        format_items(
            "For comparison:",
            ["Labels only", "Estimates only", "Bias"],
            lambda item: [
                _format_rate(item.labels_only_der, item.labels_only_interval),
                format_percent(item.estimated_der),
                format_points(item.bias),
            ],
        ),
        _wrap_lines(
            [*list_audit_notes(audit), COLUMN_DEFINITIONS, f"Protocol: {format_audit_protocol(audit)}"]
        ),
    ]
    return _join_sections(sections)


def format_estimate_comparison(comparison: EstimateComparison) -> str:
    rows = [[str(comparison.baseline), format_percent(comparison.systems[comparison.baseline]), *"---"]]
    rows += (
        [
            str(item.system),
            format_percent(comparison.systems[item.system]),
            format_points(item.der),
            format_difference_interval(item.interval),
            f"{item.better:,} of {item.recordings:,}",
        ]
        for item in comparison.differences
    )
    title = f"Unaudited estimates on {pluralize(comparison.recordings, 'recording')}, differences in points:"
    table = format_table(["Hypothesis", "Estimated DER", "Difference", "95% interval", "Lower on"], rows)
    notes = [
        "These differences are unaudited: no reference was used, and the estimator may favor one system's "
        "kind of error. To decide, label a few recordings with 'dercast sample' and 'dercast audit'.",
        *comparison.notes,
        f"Model: {comparison.model} ({format_protocol(comparison.protocol)})",
    ]
    return _join_sections([f"{title}\n{table}", _wrap_lines(notes)])


def _format_group_differences(audit: Audit) -> str:
    rows = [
        [
            format_group(item),
            f"{item.hypothesis} - {item.baseline}",
            format_points(item.der),
            format_difference_interval(item.interval),
            item.better or "-",
        ]
        for item in audit.group_differences
    ]
    header = [audit.by or "", "Difference", "Points", "95% interval", "Better"]
    return format_table(header, rows, text_columns=(0, 1, 4)) if rows else ""


def _format_rate(rate: float | None, interval: tuple[float, float] | None) -> str:
    return format_percent(rate) + (f" ({format_interval(interval).removesuffix('%')})" if interval else "")


def _wrap_lines(paragraphs: Sequence[str]) -> str:
    return "\n".join(map(wrap_text, paragraphs))


def _join_sections(sections: Sequence[str]) -> str:
    return "\n\n".join(filter(None, sections))
