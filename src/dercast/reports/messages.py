"""Text that the terminal, the page and the CSV share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, get_args

from dercast.estimation.aggregation import AggregateEstimate, is_high
from dercast.estimation.results import Estimate, Region, Status
from dercast.estimation.summary import Group, Summary
from dercast.reports.formatting import ERROR_LABELS, format_percent, format_protocol, format_timestamp

STATUSES: tuple[str, ...] = get_args(Status)
MIN_AUDIBLE_SECONDS = 0.2
"""A shorter turn is too brief to check by ear, so it is listed last whatever its risk."""
_MAX_MICROPHONE_TEST_SECONDS = 60.0
_MAX_CLUSTER_GAP_SECONDS = 3.0
_MAX_LOCATIONS = 3
_MAX_CHANGES = 5
_MIN_CLUSTER_RATIO = 0.1  # Of the error in the largest cluster.
_DEFAULT_MESSAGES = {
    "no-speech": "no speech was found",
    "no-hypothesis": "the hypothesis has no such recording",
}
_ERROR_DEFINITIONS = {
    "miss": "speech that the hypothesis omits",
    "false_alarm": "hypothesis turns where no speech, or fewer speakers, were detected",
    "confusion": "speech assigned to the wrong speaker",
}


class Diagnostics(NamedTuple):
    heading: str
    items: list[tuple[str, str]]
    """Each cause, with its recommendation or measurement."""


def build_diagnostics(estimate: Estimate) -> Diagnostics | None:
    """Return the audio quality issues: as recommendations if the estimate is high, else as measurements."""
    if not estimate.advice:
        return None
    recommendations = [(advice.cause, advice.message) for advice in estimate.advice]
    # Muted speech is lost, however well the remainder is diarized.
    if is_high(estimate) or any(advice.cause == "muted" for advice in estimate.advice):
        return Diagnostics("What to change in the audio, most important first:", recommendations)
    is_short = estimate.duration is not None and estimate.duration <= _MAX_MICROPHONE_TEST_SECONDS
    if is_short and len({turn.speaker for turn in estimate.turns or ()}) == 1:
        heading = "One speaker is easy to diarize. If this is a microphone test for a meeting:"
        return Diagnostics(heading, recommendations)
    measurements = [(advice.cause, f"{advice.measurement} {advice.value:.4g}") for advice in estimate.advice]
    return Diagnostics("Also measured; the estimate is low, so nothing needs changing:", measurements)


def describe_largest_error(estimate: Estimate) -> str | None:
    """Say which component of a high estimate is largest, and where. Return None for other estimates."""
    if not is_high(estimate) or estimate.miss is None:
        return None
    kind = max(ERROR_LABELS, key=lambda kind: getattr(estimate, kind))
    rate = getattr(estimate, kind)
    description = (
        f"The largest component is {ERROR_LABELS[kind].lower()}, at {format_percent(rate)}: "
        f"{_ERROR_DEFINITIONS[kind]}."
    )
    if estimate.regions is None:
        return description
    clusters = _cluster_regions(region for region in estimate.regions if region.kind == kind)[:_MAX_LOCATIONS]
    if not clusters:
        return f"{description} It is spread thinly over the recording; no region stands out."
    clusters = [cluster for cluster in clusters if cluster[2] >= _MIN_CLUSTER_RATIO * clusters[0][2]]
    locations = ", ".join(
        f"{format_timestamp(start)}-{format_timestamp(end)}" for start, end, _ in sorted(clusters)
    )
    if sum(seconds for *_, seconds in clusters) >= rate * (estimate.total or 0.0) / 2:
        return f"{description} Most of it is at {locations}."
    return f"{description} It is spread over the recording, and is densest at {locations}."


def _cluster_regions(regions: Iterable[Region]) -> list[tuple[float, float, float]]:
    """Merge nearby regions into (start, end, expected seconds of error), by descending error."""
    clusters: list[tuple[float, float, float]] = []
    for region in sorted(regions):
        is_near = clusters and region.start - clusters[-1][1] <= _MAX_CLUSTER_GAP_SECONDS
        start, end, seconds = clusters.pop() if is_near else (region.start, region.end, 0.0)
        clusters.append((start, max(end, region.end), seconds + region.risk * (region.end - region.start)))
    return sorted(clusters, key=lambda cluster: -cluster[2])


def get_failure_message(estimate: Estimate) -> str:
    return estimate.message or _DEFAULT_MESSAGES.get(estimate.status, estimate.status)


def build_model_metadata(model: str | None, protocol: Mapping[str, object] | None) -> list[tuple[str, str]]:
    return [
        (name, value) for name, value in [("Model", model), ("Protocol", format_protocol(protocol))] if value
    ]


def build_pooling_notes(aggregates: Sequence[AggregateEstimate]) -> list[str]:
    notes = []
    if any(aggregate.interval for aggregate in aggregates):
        notes.append(
            "A pooled interval narrows with the number of recordings, down to the estimator's bias on an "
            "unseen corpus. To remove that bias, label a few with 'dercast sample' and 'dercast audit'."
        )
    if len({aggregate.statuses["ok"] for aggregate in aggregates if aggregate.der is not None}) > 1:
        notes.append("The pooled estimates cover different recordings, so they do not rank the hypotheses.")
    return notes


def build_summary_notes(summary: Summary) -> list[str]:
    notes = []
    if summary.repeats:
        notes.append(f"Repeated results, each counted again: {summary.repeats:,}. Pass each run once.")
    if count := sum(group.pooled.recordings_with_notes for group in summary.overall):
        notes.append(f'Results with notes: {count:,}. Read their "notes" in the results file.')
    return notes


def describe_changes(summary: Summary) -> list[str]:
    """Return a sentence for each of the latest groups that differ from those before."""
    groups = [group for group in summary.groups if group.pooled.change is not None]
    sentences = [
        f"{format_group_name(summary, group)} is {100 * abs(change):.1f} points "
        f"{'higher' if change > 0 else 'lower'} than those before it."
        for group in groups[-_MAX_CHANGES:]
        if (change := group.pooled.change)
    ]
    omitted_count = len(groups) - len(sentences)
    return [
        *sentences,
        *([f"Earlier changes, marked in the table: {omitted_count:,}."] if omitted_count else []),
    ]


def format_change(aggregate: AggregateEstimate) -> str | None:
    return None if aggregate.change is None else f"{100 * aggregate.change:+.1f}"


def format_group_name(summary: Summary, group: Group) -> str:
    """Return the group's label, with its hypothesis if there are several."""
    suffix = f" ({group.hypothesis})" if summary.by and len(summary.overall) > 1 else ""
    return get_group_label(summary, group) + suffix


def get_group_label(summary: Summary, group: Group) -> str:
    if not summary.by:
        return group.hypothesis or "-"
    return "All" if group.value is None else group.value or "(no value)"


def format_status_counts(statuses: Mapping[str, int]) -> list[str]:
    return [f"{statuses[status]:,} {status}" for status in STATUSES if status in statuses]


def format_cause_counts(aggregate: AggregateEstimate) -> list[str]:
    return [f"{cause} ({count:,})" for cause, count in aggregate.causes.items()]


def format_worst_recordings(aggregate: AggregateEstimate) -> list[str]:
    return [f"{recording.id} ({format_percent(recording.der, 0)})" for recording in aggregate.worst]
