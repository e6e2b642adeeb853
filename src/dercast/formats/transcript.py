"""A parser's result, and the rules that every format shares for building `Turns` from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from dercast.core.intervals import as_segments, merge_intervals
from dercast.core.turns import MAX_SECONDS, Turn, Turns, UnlabeledTurn
from dercast.formats.errors import NoSpeakersError, ParseError
from dercast.formats.segments import MAX_PAUSE_SECONDS, Segment, has_speakers, merge_words
from dercast.formats.time_units import classify_times

_CLAMP_LIMIT_SECONDS = 1
_MAX_REVERSED_FRACTION = 0.1
_CHARACTERS_PER_SECOND = 15


@dataclass(frozen=True)
class Transcript:
    recordings: Mapping[str | None, Sequence[Segment]]
    """Segments by recording id. The key is None if the content has no id."""
    is_unit_stated: bool = False
    """Whether the file states its time unit, in a field name or by using clock times."""
    are_words: bool = False
    """Whether the segments are words, which are merged into turns."""
    notes: tuple[str, ...] = ()

    @property
    def has_speakers(self) -> bool:
        return any(map(has_speakers, self.recordings.values()))

    def build_recordings(self, default_id: str) -> dict[str, Turns]:
        """Return the turns by id, in the time unit of the segments."""
        return {key: turns for key, (turns, _) in self.build_sourced_recordings(default_id).items()}

    def build_sourced_recordings(self, default_id: str) -> dict[str, tuple[Turns, list[Segment]]]:
        """Repair the times and merge words. Returns, by id, the turns and the segment of each one."""
        if any(self.recordings.values()) and not self.has_speakers:
            raise NoSpeakersError
        times = (
            as_segments([segment[:2] for segment in segments if segment.start <= segment.end])
            for segments in self.recordings.values()
        )
        ticks_per_second = 1 if self.is_unit_stated or classify_times(times) == "known" else 1000
        self._validate_times(ticks_per_second)
        recordings = {}
        for recording_id, segments in self.recordings.items():
            segments, notes = _repair_times(segments)
            last = max(reversed(segments), key=lambda segment: segment.start, default=None)
            if any(math.isnan(segment.end) for segment in segments):
                segments = _fill_open_ends(segments)
                notes.append("a turn with only a start time lasts until the next one starts, pauses included")
            if self.are_words:
                segments = merge_words(segments, MAX_PAUSE_SECONDS * ticks_per_second)
            turns = replace(
                build_turns(segments),
                notes=(*self.notes, *notes),
                has_explicit_id=recording_id is not None,
                has_open_end=bool(last and last.speaker and math.isnan(last.end) and not self.are_words),
            )
            recordings[recording_id or default_id] = turns, segments
        return recordings

    def _validate_times(self, ticks_per_second: int) -> None:
        """Raise for what `_repair_times` must not repair. Many reversed segments mean a misread field."""
        segments = [segment for recording in self.recordings.values() for segment in recording]
        reversed_count = sum(segment.end < segment.start for segment in segments)
        can_drop = len(segments) > 1 and reversed_count <= max(1, _MAX_REVERSED_FRACTION * len(segments))
        for segment in segments:
            if segment.end < segment.start:
                if not can_drop:
                    validate_times(segment)
            elif segment.start <= -_CLAMP_LIMIT_SECONDS * ticks_per_second:
                validate_times(segment)
            if self.is_unit_stated and max(segment[:2]) > MAX_SECONDS:
                message = f"the time {max(segment[:2]):g} is over the limit of {MAX_SECONDS:,} s"
                raise ParseError(message, segment.location, code="limit_exceeded")


def validate_times(segment: Segment) -> None:
    start, end = segment[:2]
    if end < start:
        message = f"the end ({end:g}) is before the start ({start:g}); correct or remove it"
        raise ParseError(message, segment.location)
    if start < 0:
        message = f"the start ({start:g}) is negative; count from the start of the recording"
        raise ParseError(message, segment.location)


def build_turns(segments: Sequence[Segment]) -> Turns:
    labeled: list[Turn] = []
    unlabeled = []
    for start, end, speaker, text, *_ in segments:
        if speaker is None:
            unlabeled.append(UnlabeledTurn(start, end, text, len(labeled)))
        else:
            labeled.append(Turn(start, end, speaker, text))
    return replace(
        Turns.from_tuples(labeled),
        noscore_segments=merge_intervals(as_segments([turn[:2] for turn in unlabeled])),
        unlabeled_turns=tuple(unlabeled),
    )


def _repair_times(segments: Sequence[Segment]) -> tuple[list[Segment], list[str]]:
    """Drop reversed segments and clamp negative times. Returns the segments and a note for each repair."""
    repaired, dropped, clamped = [], [], []
    for segment in segments:
        if segment.end < segment.start:
            dropped.append(segment)
        elif segment.start < 0:
            clamped.append(segment)
            repaired.append(segment._replace(start=0.0, end=0.0 if segment.end < 0 else segment.end))
        else:
            repaired.append(segment)
    repairs = (dropped, "dropped, because the end is before the start"), (clamped, "negative start set to 0")
    return repaired, [
        f"{affected[0].location}{f' and {len(affected) - 1} more' if len(affected) > 1 else ''}: {repair}"
        for affected, repair in repairs
        if affected
    ]


def _fill_open_ends(segments: Sequence[Segment]) -> list[Segment]:
    """End each open segment at the next start, and the last after the time that its text takes to say."""
    filled = list(segments)
    order = sorted(range(len(segments)), key=lambda index: segments[index].start)
    groups = [(start, list(indices)) for start, indices in groupby(order, lambda i: segments[i].start)]
    for group_index, (start, indices) in enumerate(groups):
        indices = [index for index in indices if math.isnan(segments[index].end)]
        durations = [max(1, len(segments[index].text or "") / _CHARACTERS_PER_SECOND) for index in indices]
        # Start times are in whole seconds, so several turns can share one; they divide the interval.
        is_last = group_index + 1 == len(groups)
        scale = 1 if is_last or not indices else (groups[group_index + 1][0] - start) / sum(durations)
        for index, duration in zip(indices, durations, strict=True):
            end = start + duration * scale
            filled[index] = segments[index]._replace(start=round(start, 3), end=round(end, 3))
            start = end
    return filled
