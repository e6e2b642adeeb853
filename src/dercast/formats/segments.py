"""The segments that parsers produce, and the operations on them that several formats share."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import NamedTuple

from dercast.core.turns import MAX_SECONDS, Turns
from dercast.formats.errors import ParseError, annotate_error_location, truncate_repr

MAX_PAUSE_SECONDS = 0.5
"""The longest pause inside a turn that is built from words."""

OPEN_END = object()
"""The `end` to pass to `parse_segment` for a segment that lasts until the next one starts."""

_CLOCK_TIME = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]?\d(?:[.,]\d+)?)")


class Segment(NamedTuple):
    """A turn, cue or word. Its times may still be negative or reversed, and an open end is NaN."""

    start: float
    end: float
    speaker: str | None
    text: str | None = None
    channel: str | None = None
    location: str = ""
    """For messages, such as "line 3"."""
    source: object = None
    """The JSON object or cue that the segment was read from."""
    words: tuple[Segment, ...] = ()
    """The words that `merge_words` built it from."""
    is_subword: bool = False
    """Whether its text continues the previous word without a space."""


def parse_segment(
    start: object,
    end: object,
    speaker: object,
    text: object = None,
    *,
    duration: object = None,
    channel: object = None,
    ticks_per_second: float = 1,
    location: str = "",
    source: object = None,
) -> Segment:
    """Convert raw field values. `duration` is used if `end` is None."""
    with annotate_error_location(location):
        start_time = parse_time(start, "start", ticks_per_second)
        if end is None and duration is not None:
            end_time = round(start_time + parse_time(duration, "duration", ticks_per_second), 9)
        else:
            end_time = math.nan if end is OPEN_END else parse_time(end, "end", ticks_per_second)
        text = " ".join(text.split()) if isinstance(text, str) else None
        return Segment(
            start_time, end_time, parse_label(speaker), text or None, parse_label(channel), location, source
        )


def parse_time(value: object, field_name: str, ticks_per_second: float = 1) -> float:
    """Parse a number of ticks, or a clock time such as 1:02.5, to seconds."""
    if value is None or value == "":
        raise ParseError(f"the {field_name} is missing; every turn needs its times")
    if isinstance(value, str) and (clock := _CLOCK_TIME.fullmatch(value.strip())):
        return round(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")), 9)
    try:
        seconds = math.nan if isinstance(value, bool) else float(value) / ticks_per_second  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        seconds = math.nan
    if math.isnan(seconds):
        raise ParseError(f"the {field_name} {truncate_repr(value)} is not a time; expected seconds")
    # The value may yet turn out to be milliseconds, so the limit proper is applied later.
    if abs(seconds) > 1000 * MAX_SECONDS:
        raise ParseError(f"the {field_name} {truncate_repr(value)} is over the limit of {MAX_SECONDS:,} s")
    # Rounded to the nanosecond, so that a turn at 1.1 for 2.2 ends where the turn at 3.3 starts.
    return round(seconds, 9)


def parse_label(value: object) -> str | None:
    """Return a speaker, channel or recording label as normalized text, or None if it is empty."""
    if isinstance(value, str):
        # The same name can be typed with composed or decomposed accents, and with no-break spaces.
        return re.sub("[\xa0\u2007\u202f]", " ", unicodedata.normalize("NFC", value)).strip() or None
    if isinstance(value, float):
        # A data frame stores integers as floats, and missing values as NaN.
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ParseError(f"{truncate_repr(value)} is not a label; expected text or a number")
    return str(value)


def get_segments(turns: Turns) -> list[Segment]:
    return [Segment(*row) for row in turns.get_rows()]


def has_speakers(segments: Iterable[Segment]) -> bool:
    return any(segment.speaker is not None for segment in segments)


def label_by_channel(
    segments: Sequence[Segment], *, is_multichannel: bool = False, are_labels_per_channel: bool = False
) -> list[Segment]:
    """Use channels as speakers in a multichannel recording that has no speaker labels.

    Args:
        segments: One recording's segments.
        is_multichannel: True if the file says so, even though only one channel may have speech.
        are_labels_per_channel: True if speaker 0 on one channel is not speaker 0 on another.
    """
    is_multichannel = is_multichannel or len({segment.channel for segment in segments} - {None}) > 1
    is_diarized = has_speakers(segments)
    if not is_multichannel or (is_diarized and not are_labels_per_channel):
        return list(segments)

    def get_speaker(segment: Segment) -> str | None:
        if segment.channel is None or (is_diarized and segment.speaker is None):
            return segment.speaker
        channel = f"channel_{segment.channel}" if segment.channel.isdigit() else segment.channel
        return f"{channel}_speaker_{segment.speaker}" if is_diarized else channel

    return [segment._replace(speaker=get_speaker(segment)) for segment in segments]


def merge_words(words: Iterable[Segment], max_pause: float = MAX_PAUSE_SECONDS) -> list[Segment]:
    """Append each word to its speaker's last turn after a short pause in which no other speaker starts."""
    groups: list[list[Segment]] = []
    last_groups: dict[str | None, tuple[list[Segment], float]] = {}
    previous = None
    for word in sorted(words, key=lambda word: word.start):
        group, end = last_groups.get(word.speaker, ([], -math.inf))
        is_interrupted = previous and previous.speaker != word.speaker and end <= previous.start < word.start
        if is_interrupted or round(word.start - end, 9) > max_pause:
            groups.append(group := [])
        group.append(word)
        last_groups[word.speaker] = group, max(end, word.end)
        previous = word
    return [
        Segment(
            group[0].start,
            max(word.end for word in group),
            group[0].speaker,
            join_texts(group),
            words=tuple(group),
        )
        for group in groups
    ]


def join_texts(words: Iterable[Segment]) -> str | None:
    """Join the words' texts with spaces, except in Chinese and Japanese and before subwords."""
    parts: list[str] = []
    for word in words:
        if word.text:
            if (
                parts
                and not word.is_subword
                and not (is_unspaced(parts[-1][-1]) and is_unspaced(word.text[0]))
            ):
                parts.append(" ")
            parts.append(word.text)
    return "".join(parts) or None


def is_unspaced(character: str) -> bool:
    """Whether `character` is Chinese or Japanese, which are written without spaces."""
    return unicodedata.east_asian_width(character) in "WF" and not "\uac00" <= character <= "\ud7af"
