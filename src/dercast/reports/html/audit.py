"""The page of an audit."""

from typing import Any

from dercast.auditing.results import Audit, AuditedHypothesis
from dercast.reports.audit import (
    COLUMN_DEFINITIONS,
    describe_difference,
    format_audit_protocol,
    format_group,
    format_interval,
    format_label_count,
    format_points,
    list_audit_notes,
)
from dercast.reports.formatting import ERROR_LABELS
from dercast.reports.html.document import COMPONENT_COLUMNS, Column, Page, Row

_MAX_GROUP_DIFFERENCES = 20


def build_audit_page(audit: Audit) -> Page:
    columns = [
        *(Column(audit.by or "Hypothesis", "text"), Column("Hypothesis", "text")),
        *(Column("Audited DER", "bar"), Column("95% interval", "text"), Column("Labeled", "text")),
        *COMPONENT_COLUMNS,
        *(Column("Labels only", "rate"), Column("Estimates only", "rate"), Column("Bias", "text")),
    ]
    has_hypothesis_column = audit.by and len(audit.hypotheses) > 1
    rows = [
        Row(
            [
                format_group(item) if audit.by else item.hypothesis,
                item.hypothesis if has_hypothesis_column else None,
                *(item.der, format_interval(item.interval), format_label_count(item)),
                *(getattr(item, kind) for kind in ERROR_LABELS),
                *(item.labels_only_der, item.estimated_der, format_points(item.bias)),
            ]
        )
        for item in (*audit.hypotheses, *audit.groups)
    ]
    group_findings = [
        f"{format_group(item)}: {describe_difference(item)}"
        for item in audit.group_differences
        if item.better
    ]
    audited = sorted(
        (item for item in audit.hypotheses if item.der is not None), key=lambda item: item.der or 0
    )
    return Page(
        title="Audited diarization error" + (f" by {audit.by}" if audit.by else ""),
        subtitle="Every recording's estimate, corrected by a random sample of references",
        headlines=list(map(_build_headline, audited)),
        columns=columns,
        rows=rows,
        notes=[*map(describe_difference, audit.differences), *list_audit_notes(audit)],
        footnotes=[*group_findings[:_MAX_GROUP_DIFFERENCES], COLUMN_DEFINITIONS],
        metadata=[("Protocol", format_audit_protocol(audit))],
    )


def _build_headline(item: AuditedHypothesis) -> dict[str, Any]:
    return {
        "label": f"Audited DER of {item.hypothesis}",
        "der": item.der,
        "interval": item.interval,
        "interval_label": "95% interval",
        "interval_decimals": 1,
        "components": {kind: getattr(item, kind) for kind in ERROR_LABELS},
        "caption": f"{format_label_count(item)} recordings labeled",
    }
