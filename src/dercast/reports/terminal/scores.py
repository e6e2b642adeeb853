"""Exact scores, their explanations and their comparison as terminal text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from typing import TYPE_CHECKING, Any

from dercast.reports.formatting import (
    escape_control_characters,
    format_metric,
    format_percent,
    format_table,
    pluralize,
    wrap_text,
)
from dercast.reports.notes import NoteCollector

if TYPE_CHECKING:
    from dercast.scoring.comparison import Comparison, Difference
    from dercast.scoring.explanation import Explanation, ScoredInterval, SpeakerPair
    from dercast.scoring.results import RecordingScore, Score, Scores

MAX_ROWS = 50
WORST_ROW_COUNT = 20
"""The number of rows shown when there are more than `MAX_ROWS` recordings."""
MIN_BOOTSTRAP_RECORDINGS = 10
_METRIC_HEADER = ["total s", "miss s", "false alarm s", "confusion s", "DER", "JER"]
_TABLE_WIDTH = 100
_METRICS_PER_TABLE = 5


def format_scores(scores: Scores) -> str:
    recordings, notes = list(scores.recordings), NoteCollector()
    for score in recordings:
        notes.add(score.id, score.notes)
    sections = [_format_explanation(*pair) for pair in zip(recordings, scores.explanations, strict=False)]
    if len(recordings) > MAX_ROWS:
        recordings = sorted(recordings, key=lambda score: -score.error)[:WORST_ROW_COUNT]
        sections.append(
            f"The {WORST_ROW_COUNT} of {len(scores.recordings):,} recordings with the most error "
            "(--csv and --json list all):"
        )
    rows = [_format_score_row(score.id, score) for score in recordings]
    footer = [_format_score_row("overall", scores)]
    sections.append(format_table(["recording", *_METRIC_HEADER], rows, footer=footer, width=_TABLE_WIDTH))
    sections += _format_metric_tables(recordings, scores)
    if len(recordings) == 1 and recordings[0].pairs and not scores.explanations:
        sections.append(wrap_text(", ".join(map(" -> ".join, recordings[0].pairs)), "Mapping: "))
    sections.append("\n".join(map(wrap_text, notes.format_notes())))
    return "\n\n".join(filter(None, [*sections, _format_full_protocol(scores.protocol.to_dict())]))


def format_score_table(scores_by_name: Mapping[str, Scores]) -> str:
    """Format the overall scores of several hypotheses, which share one protocol."""
    sections, notes = [], NoteCollector()
    for name, scores in scores_by_name.items():
        for score in scores.recordings:
            notes.add(f"{score.id} ({name})", score.notes)
        if scores.explanations:
            sections.append(f"Hypothesis {escape_control_characters(name)}")
            sections += map(_format_explanation, scores.recordings, scores.explanations, strict=True)
    sections.append(_format_system_table("hypothesis", scores_by_name))
    sections.append("\n".join(map(wrap_text, notes.format_notes())))
    return "\n\n".join(filter(None, [*sections, _format_full_protocol(scores.protocol.to_dict())]))


def _format_system_table(heading: str, score_by_name: Mapping[str, Score]) -> str:
    """Format a row for each system, or, with optional metrics, a column for each."""
    metrics = [score.metrics for score in score_by_name.values()]
    metric_names = list(dict.fromkeys(name for values in metrics for name in values))
    rows = [[heading, *_METRIC_HEADER, *metric_names]]
    for (name, score), values in zip(score_by_name.items(), metrics, strict=True):
        rows.append(
            _format_score_row(name, score) + [format_metric(key, values.get(key)) for key in metric_names]
        )
    header, *body = zip(*rows, strict=True) if metric_names else rows
    return format_table(header, body, width=_TABLE_WIDTH)


def _format_metric_tables(recordings: Sequence[RecordingScore], overall: Score) -> list[str]:
    """Format the optional metrics, in as many tables as their columns need."""
    if not overall.counts:
        return []
    if len(recordings) == 1:
        rows = [[name, format_metric(name, value)] for name, value in overall.metrics.items()]
        return [format_table(["metric", "value"], rows)]
    values = [*((score.id, score.metrics) for score in recordings), ("overall", overall.metrics)]
    tables = []
    for names in batched(overall.metrics, _METRICS_PER_TABLE, strict=False):
        *rows, footer = ([key, *(format_metric(name, row[name]) for name in names)] for key, row in values)
        header = ["recording", *names]
        tables.append(format_table(header, rows, footer=[footer], width=_TABLE_WIDTH))
    return tables


def format_comparison(comparison: Comparison) -> str:
    sections = [_format_system_table("system", comparison.systems)]
    sections += [_format_difference(comparison, difference) for difference in comparison.differences]
    if 1 < comparison.recordings < MIN_BOOTSTRAP_RECORDINGS:
        sections.append(
            f"With only {comparison.recordings} recordings, a bootstrap interval is too narrow to trust."
        )
    return "\n\n".join([*sections, _format_full_protocol(comparison.protocol)])


def _format_score_row(name: str, score: Score) -> list[str]:
    seconds = (score.total, score.miss, score.false_alarm, score.confusion)
    return [
        name,
        *(f"{value:.2f}" for value in seconds),
        format_percent(score.der, 2),
        format_percent(score.jer, 2),
    ]


def _format_full_protocol(protocol: Mapping[str, Any]) -> str:
    template = (
        "{tool} {version}, {convention} convention; region: {region}; collar: {collar} s on each side; "
        "overlap: {overlap}; boundaries: {boundaries}; mapping: {mapping}."
    )
    return wrap_text(template.format_map(defaultdict(lambda: "unknown", protocol)), "Protocol: ")


def _format_explanation(score: RecordingScore, explanation: Explanation) -> str:
    mappings = [
        wrap_text(_format_mapping(explanation.pairs, score.confusion), "Mapping:   "),
        wrap_text(_format_mapping(explanation.runner_up, explanation.runner_up_confusion), "Runner-up: "),
    ]
    rows = [
        [
            _format_seconds(interval.start),
            _format_seconds(interval.end),
            ", ".join(interval.reference),
            ", ".join(interval.hypothesis),
            _format_interval_errors(interval),
        ]
        for interval in explanation.intervals
    ]
    header = ["from", "to", "reference", "hypothesis", "result"]
    table = format_table(header, rows, text_columns=(2, 3, 4), width=2 * _TABLE_WIDTH)
    miss, false_alarm, confusion, error, total = map(
        _format_seconds, (score.miss, score.false_alarm, score.confusion, score.error, score.total)
    )
    formula = (
        f"DER = ({miss} missed + {false_alarm} false alarm + {confusion} confused) / {total} s of reference "
        f"speech\n    = {error} / {total}"
    )
    formula += ", which is undefined" if score.der is None else f" = {round(100 * score.der, 2):g}%"
    return "\n\n".join(
        [f"Recording {escape_control_characters(score.id)}", "\n".join(mappings), table, formula]
    )


def _format_mapping(pairs: Iterable[SpeakerPair], confusion: float | None) -> str:
    if confusion is None:
        return "none"
    entries = (
        f"{pair.hypothesis} -> {pair.reference} ({_format_seconds(pair.shared)} s shared)" for pair in pairs
    )
    return f"{', '.join(entries) or 'none'}: {_format_seconds(confusion)} s of confusion"


def _format_interval_errors(interval: ScoredInterval) -> str:
    counts = {
        "correct": interval.correct,
        "missed": interval.miss,
        "false alarm": interval.false_alarm,
        "confused": interval.confusion,
    }
    is_single = sum(counts.values()) == 1
    return (
        ", ".join(kind if is_single else f"{count} {kind}" for kind, count in counts.items() if count)
        or "silence"
    )


def _format_seconds(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".")


def _format_difference(comparison: Comparison, difference: Difference) -> str:
    if difference.interval is None:
        interval_text = "One recording gives no interval."
    else:
        low, high = difference.interval
        conclusion = "better" if high < 0 else "worse" if low > 0 else "no clear difference"
        if comparison.recordings < MIN_BOOTSTRAP_RECORDINGS:
            conclusion = "too few recordings to tell"
        interval_text = (
            f"95% interval {_format_points(low)} to {_format_points(high)} (paired bootstrap): {conclusion}."
        )
    lines = [
        wrap_text(
            f"{difference.system} against {comparison.baseline}: DER {_format_points(difference.der)} points"
        ),
        wrap_text(interval_text, "  "),
        f"  Miss {_format_points(difference.miss)}, false alarm {_format_points(difference.false_alarm)}, "
        f"confusion {_format_points(difference.confusion)}.",
        f"  Of {pluralize(comparison.recordings, 'recording')}, {difference.better:,} got better and "
        f"{difference.worse:,} worse.",
    ]
    rows = [
        [
            delta.id,
            format_percent(delta.baseline_der, 2),
            format_percent(delta.der, 2),
            f"{delta.seconds:+.2f}",
            _format_points(delta.contribution),
        ]
        for delta in difference.moved
    ]
    if rows:
        lines += ["", format_table(["largest change", "DER before", "DER after", "error s", "points"], rows)]
    return "\n".join(lines)


def _format_points(rate: float) -> str:
    return f"{100 * rate:+.2f}"
