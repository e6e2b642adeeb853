"""An audit as CSV, and the sentences that its terminal text and page share."""

from dercast.auditing.results import Audit, AuditedDifference, AuditedHypothesis, Interval
from dercast.formats.spreadsheet import format_csv
from dercast.reports.formatting import ERROR_LABELS, format_protocol, pluralize

COLUMN_DEFINITIONS = (
    "Labels only: the same labels without the estimates. Estimates only: no labels. "
    "Bias: the estimates-only DER minus the audited DER, in points."
)


def format_points(difference: float | None) -> str:
    return "-" if difference is None else f"{100 * difference:+z.1f}"


def format_interval(interval: Interval) -> str:
    return "-" if interval is None else f"{100 * interval[0]:.1f}-{interval[1]:.1%}"


def format_difference_interval(interval: Interval) -> str:
    return "-" if interval is None else " to ".join(map(format_points, interval))


def format_group(item: AuditedHypothesis | AuditedDifference) -> str:
    return "All" if item.group is None else item.group or "(no value)"


def format_label_count(item: AuditedHypothesis | AuditedDifference) -> str:
    return f"{item.labeled_count:,} of {item.recording_count:,}"


def describe_difference(difference: AuditedDifference) -> str:
    """State whether one hypothesis is better."""
    names = f"{difference.hypothesis} and {difference.baseline}"
    if difference.der is None or difference.interval is None:
        return f"{names} cannot be compared: {describe_missing_interval(difference)}."
    low, high = difference.interval
    if difference.better is None:
        return (
            f"Neither of {names} is shown to be better: {difference.hypothesis} minus {difference.baseline} "
            f"is {format_points(difference.der)} points "
            f"(95% interval {format_difference_interval((low, high))})."
        )
    worse = difference.baseline if high < 0 else difference.hypothesis
    low, high = sorted((abs(low), abs(high)))
    return (
        f"{difference.better} is better than {worse}: its DER is {100 * abs(difference.der):.1f} points "
        f"lower (95% interval {100 * low:.1f} to {100 * high:.1f})."
    )


def describe_missing_interval(item: AuditedHypothesis | AuditedDifference) -> str:
    if not item.recording_count:
        return "every result is an error"
    if not item.labels_needed:
        return "there is no reference speech to score"
    return (
        f"an interval needs at least {pluralize(item.labeled_count + item.labels_needed, 'label')}, "
        f"{item.labels_needed} more"
    )


def list_audit_notes(audit: Audit) -> list[str]:
    """Return the audit's notes, after those on missing intervals."""
    notes = [
        f"No interval for {item.hypothesis}: {describe_missing_interval(item)}."
        for item in audit.hypotheses
        if item.interval is None
    ]
    needed = {format_group(item): item.labels_needed for item in audit.groups if item.labels_needed}
    if needed:
        counts = ", ".join(f"{count} in {group!r}" for group, count in list(needed.items())[:10])
        notes.append(
            f"Groups with too few labels for an interval: {len(needed):,}. Further labels needed: {counts}"
            f"{', ...' if len(needed) > 10 else '.'}"
        )
    if len(audit.differences) > 1 or audit.group_differences:
        notes.append("Each interval is 95% by itself, so one in 20 differences may be a chance finding.")
    return [*notes, *audit.notes]


def format_audit_protocol(audit: Audit) -> str:
    return format_protocol({name: audit.protocol[name] for name in ("collar", "overlap", "region")})


def format_audit_csv(audit: Audit) -> str:
    """Return a row for each hypothesis and group. A row with a `baseline` is a difference."""
    rows = []
    items: list[AuditedHypothesis | AuditedDifference] = [*audit.hypotheses, *audit.differences]
    items += [*audit.groups, *audit.group_differences]
    for item in items:
        row = dict(vars(item))
        row["scope"] = "overall" if item.group is None else "group"
        intervals = {"interval": item.interval, "labels_only": row.get("labels_only_interval")}
        for name, interval in (intervals | row.get("component_intervals", {})).items():
            row[f"{name}_low"], row[f"{name}_high"] = interval or (None, None)
        rows.append(row | {"protocol": format_audit_protocol(audit)})
    header = [
        *("scope", "group", "hypothesis", "baseline", "recording_count", "labeled_count", "labels_needed"),
        *("der", "interval_low", "interval_high", "better"),
        *(kind + suffix for kind in ERROR_LABELS for suffix in ("", "_low", "_high")),
        *("labels_only_der", "labels_only_low", "labels_only_high", "estimated_der", "bias", "protocol"),
    ]
    return format_csv([header, *([row.get(name) for name in header] for row in rows)])
