"""One recording's timeline as lanes of colored segments, for both the HTML view and the plot."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dercast.core.intervals import Segments, as_segments, compute_total_duration, merge_intervals
from dercast.core.turns import Turns
from dercast.estimation.results import Estimate
from dercast.reports.formatting import ERROR_LABELS, escape_control_characters, truncate_middle
from dercast.scoring.alignment import Alignment
from dercast.scoring.error_timeline import build_error_timeline
from dercast.scoring.results import RecordingScore, Scores

ERROR_COLORS = {"miss": "#c97f00", "false_alarm": "#8b52d9", "confusion": "#d93a54"}
_SPEAKER_COLORS = ("#3b74e0", "#12998a", "#5e9a36", "#2398c4", "#86705a", "#5566b8")
_NEUTRAL_COLOR = "#8791a4"
_MAX_SPEAKER_LANES = 12
_MAX_LABEL_LENGTH = 32


class Lane(NamedTuple):
    label: str
    color: str
    segments: Segments
    """Merged."""


class Timeline(NamedTuple):
    duration: float
    lanes: list[Lane]


def build_timeline(result: object) -> Timeline | None:
    """Return None unless `result` has the turns of exactly one recording."""
    duration = None
    match result:
        case Estimate(status="ok"):
            turns = Turns.from_tuples(turn[:3] for turn in result.get_turns())
            duration, lanes = result.duration, _build_speaker_lanes(turns)
            if result.regions is not None:
                lanes += _build_error_lanes(
                    [region[:2] for region in result.regions if region.kind == kind] for kind in ERROR_LABELS
                )
        case Scores(recordings=[score]):
            return build_timeline(score)
        case RecordingScore():
            lanes = _build_score_lanes(result)
        case Turns():
            lanes = _build_speaker_lanes(result)
        case object(turns=Turns() as turns):
            lanes = _build_speaker_lanes(turns)
        case _:
            return None
    end = max((float(lane.segments.max(initial=0)) for lane in lanes), default=0.0)
    return Timeline(max(duration or 0.0, end), lanes) if duration or end else None


def format_label(text: str) -> str:
    return truncate_middle(escape_control_characters(text), _MAX_LABEL_LENGTH)


def _build_score_lanes(score: RecordingScore) -> list[Lane]:
    if score.source is None or score.protocol is None:
        return []
    reference, hypothesis = score.source.reference, score.source.hypothesis
    colors = _assign_colors(reference)
    mapped_colors = {label: colors.get(speaker, _NEUTRAL_COLOR) for label, speaker in score.pairs}
    errors = build_error_timeline(Alignment([score.source], score.protocol))
    times = np.column_stack([errors.start, errors.end])
    return [
        *_build_speaker_lanes(reference, "reference: "),
        *_build_speaker_lanes(hypothesis, "hypothesis: ", mapped_colors),
        *_build_error_lanes(times[getattr(errors, kind) > 0] for kind in ERROR_LABELS),
    ]


def _assign_colors(turns: Turns) -> dict[str, str]:
    speakers = enumerate(dict.fromkeys(turns.speakers))
    return {speaker: _SPEAKER_COLORS[index % len(_SPEAKER_COLORS)] for index, speaker in speakers}


def _build_speaker_lanes(
    turns: Turns, prefix: str = "", colors: Mapping[str, str] | None = None
) -> list[Lane]:
    """Return a lane for each speaker. Past `_MAX_SPEAKER_LANES`, those with the least speech share one."""
    colors = _assign_colors(turns) if colors is None else colors
    segments = turns.get_speaker_segments()
    ranked = sorted(segments, key=lambda speaker: -compute_total_duration(segments[speaker]))
    others = [segments.pop(speaker) for speaker in ranked[_MAX_SPEAKER_LANES:]]
    lanes = [
        Lane(format_label(prefix + speaker), colors.get(speaker, _NEUTRAL_COLOR), speaker_segments)
        for speaker, speaker_segments in segments.items()
    ]
    if others:
        lanes.append(Lane(f"{prefix}{len(others)} more", _NEUTRAL_COLOR, merge_intervals(np.vstack(others))))
    return lanes


def _build_error_lanes(segments_by_kind: Iterable[Segments | Sequence[Sequence[float]]]) -> list[Lane]:
    return [
        Lane(label, ERROR_COLORS[kind], merge_intervals(as_segments(segments)))
        for (kind, label), segments in zip(ERROR_LABELS.items(), segments_by_kind, strict=True)
    ]
