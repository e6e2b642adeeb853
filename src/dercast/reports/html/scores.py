"""The page of exact scores: reference against hypothesis."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from dercast.core.intervals import as_segments, merge_intervals, subtract_intervals
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.reports.formatting import (
    ERROR_LABELS,
    escape_control_characters,
    format_metric,
    format_percent,
    pluralize,
)
from dercast.reports.html.document import COMPONENT_COLUMNS, Column, Page, Row, redact_paths, serialize_json
from dercast.scoring import Protocol, RecordingScore, Score
from dercast.scoring.alignment import Alignment
from dercast.scoring.explanation import ScoredInterval, build_scored_intervals
from dercast.scoring.results import Scores
from dercast.scoring.timeline import ScoringInput

_NO_SCORED_SPEECH = "the reference has no scored speech, so DER is undefined"


def build_scores_page(
    scores: Scores, inputs: Sequence[ScoringInput], audio: Mapping[str, StrPath] | None = None
) -> Page:
    """`inputs` correspond to `scores.recordings`, and `audio` maps recording ids to the files to play."""
    pairs = sorted(
        zip(scores.recordings, inputs, strict=True),
        key=lambda pair: (pair[0].der is None, -(pair[0].der or 0)),
    )
    name_columns = [Column("Recording", "text"), Column("DER", "bar")]
    return Page(
        title="Diarization error",
        subtitle=f"{pluralize(len(inputs), 'recording')}, scored against a reference",
        headlines=[_build_headline("Overall DER", scores)],
        columns=[*name_columns, *COMPONENT_COLUMNS, Column("JER", "rate"), Column("Notes", "list")],
        rows=[
            _build_row(score, turns, scores.protocol, (audio or {}).get(score.id)) for score, turns in pairs
        ],
        sort_column=1,
        metadata=_build_metadata(scores, scores.protocol),
    )


def _build_headline(label: str, score: Score) -> dict[str, Any]:
    components = {kind: getattr(score, kind) / score.total for kind in ERROR_LABELS} if score.total else None
    caption = f"JER {format_percent(score.jer)}, over {score.total:,.1f} s of reference speaker time"
    return {"label": label, "der": score.der, "components": components, "caption": caption}


def _build_row(score: RecordingScore, turns: ScoringInput, protocol: Protocol, audio: StrPath | None) -> Row:
    intervals = build_scored_intervals(Alignment([turns], protocol))
    duration = max(turns.reference.end, turns.hypothesis.end)
    scored_segments = merge_intervals(as_segments([(interval.start, interval.end) for interval in intervals]))
    recording_id, headline = escape_control_characters(score.id), _build_headline("DER", score)
    notes = [*score.notes, *([] if score.total else [_NO_SCORED_SPEECH])]
    regions, confusions = _locate_errors(intervals, score.mapping)
    detail = redact_paths({"id": recording_id, "notes": notes}) | {
        "duration": duration,
        "headline": headline,
        "reference": _serialize_turns(turns.reference),
        "turns": _serialize_turns(turns.hypothesis),
        "mapping": score.pairs,
        "regions": regions,
        "confusions": confusions,
        "unscored": subtract_intervals(merge_intervals(as_segments([0, duration])), scored_segments)
        .round(3)
        .tolist(),
        "metadata": _build_metadata(score, protocol),
    }
    components = map((headline["components"] or {}).get, ERROR_LABELS)
    cells = [recording_id, score.der, *components, score.jer, notes or None]
    return Row(cells, serialize_json(detail), score.id, audio, duration)


def _locate_errors(
    intervals: Sequence[ScoredInterval], mapping: Mapping[str, str]
) -> tuple[list[list[Any]], list[tuple[str, float]]]:
    """Return the error regions, and the seconds of confusion for each pair of speakers, largest first.

    A region is [start, end, kind, None, description]. Where overlap makes the confused pair ambiguous, the
    seconds are divided equally among the candidates, so that they sum to the score's confusion.
    """
    segments: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    confusion_seconds: defaultdict[str, float] = defaultdict(float)

    def describe_confusion(speaker: str, label: str) -> str:
        mapping_text = f"mapped to {mapping[label]}" if label in mapping else "unmapped"
        return f"{speaker} labeled as {label} ({mapping_text})"

    for interval in intervals:
        speakers = list(
            Counter(interval.reference)
            - Counter(mapping[label] for label in interval.hypothesis if label in mapping)
        )
        labels = [
            label
            for label in dict.fromkeys(interval.hypothesis)
            if mapping.get(label) not in interval.reference
        ]
        # A label's own overlapping turns count separately under some conventions, so `labels` can be empty.
        confused_pairs = [
            describe_confusion(*pair) for pair in product(speakers, labels or interval.hypothesis)
        ]
        for kind, names in {"miss": speakers, "false_alarm": labels, "confusion": confused_pairs}.items():
            if getattr(interval, kind):
                segments[kind, ", ".join(names)].append((interval.start, interval.end))
        for description in confused_pairs if interval.confusion else ():
            confusion_seconds[description] += (
                interval.confusion * (interval.end - interval.start) / len(confused_pairs)
            )
    regions = [
        [round(start, 3), round(end, 3), kind, None, description]
        for (kind, description), times in segments.items()
        for start, end in merge_intervals(as_segments(times)).tolist()
    ]
    return regions, sorted(confusion_seconds.items(), key=lambda item: -item[1])


def _serialize_turns(turns: Turns) -> list[tuple[float, float, str]]:
    return [(round(turn.start, 3), round(turn.end, 3), turn.speaker) for turn in turns]


def _build_metadata(score: Score, protocol: Protocol) -> list[tuple[str, str]]:
    settings = protocol.to_dict().items()
    return [(name, format_metric(name, value)) for name, value in score.metrics.items()] + [
        (name.replace("_", " ").capitalize().replace("Jer", "JER"), str(value)) for name, value in settings
    ]
