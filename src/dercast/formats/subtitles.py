"""Reading and writing the cues of WebVTT and SubRip."""

import re
from collections.abc import Callable
from typing import Literal

import webvtt

from dercast.core.turns import Turns
from dercast.formats.cue_speakers import CuePart, assign_speakers, is_named_only_at_changes
from dercast.formats.errors import ParseError
from dercast.formats.labels import NO_SPEAKER
from dercast.formats.segments import Segment, get_segments, parse_segment
from dercast.formats.transcript import Transcript

type SubtitleFormat = Literal["vtt", "srt"]

_VOICE_START = re.compile(r"(?=<v[.\s])")
_VOICE_WITH_NO_BREAK_SPACE = re.compile("<v[\xa0\u202f\u3000]")
_TIMING = re.compile(r"->|\d:\d\d[.,:]\d")
_TIMING_IN_TEXT = re.compile(r"(?m)^-?[\w:]{0,9}\d:\d\d[.,]\d{1,3}[^\w<]{1,4}(&gt; ?)?[\d:]{1,9}:\d\d[.,]\d")
_SLIGHTLY_NEGATIVE_START = re.compile(r"(?m)^-((?:0+:)?00:00[.,])\d+(?= *-->)")


def parse_subtitles(text: str, format: SubtitleFormat) -> Transcript:
    # The library rejects a sign, so these starts cannot be left to the shared repair.
    text, negative_count = _SLIGHTLY_NEGATIVE_START.subn(r"\g<1>000", text)
    try:
        document = webvtt.from_string(text.lstrip(), format=format)
    except webvtt.WebVTTError as error:
        title = {"vtt": "WebVTT", "srt": "SubRip"}[format]
        raise ParseError(f"not valid {title} ({str(error)[:80]}); export the subtitles again") from None
    for issue in document.parse_issues:
        # Players skip a broken cue, but here it would count as missed speech.
        if _TIMING.search("\n".join(issue.lines)) and "without text" not in issue.message:
            raise ParseError("a cue's times cannot be read; correct them", f"line {issue.line}")
    parts = [part for number, cue in enumerate(document.captions, 1) for part in _split_voices(cue, number)]
    segments, notes = assign_speakers(parts)
    if negative_count:
        notes += (f"negative start set to 0 in {negative_count} of {len(document.captions)} cues",)
    return Transcript({None: segments}, is_unit_stated=True, notes=notes)


def _split_voices(cue: webvtt.Caption, number: int) -> list[CuePart]:
    """Return a part for each voice span. Each has the cue's times, which are all that the file gives."""
    if _TIMING_IN_TEXT.search(cue.raw_text):
        raise ParseError("the times of the next cue cannot be read; correct them", f"cue {number}")
    times = cue.start_in_milliseconds, cue.end_in_milliseconds
    segment = parse_segment(*times, None, ticks_per_second=1000, location=f"cue {number}", source=cue)
    spans = [cue]
    if _VOICE_WITH_NO_BREAK_SPACE.search(cue.raw_text):
        spans = [cue := webvtt.Caption(text=_VOICE_WITH_NO_BREAK_SPACE.sub("<v ", cue.raw_text))]
    if len(cue.voices) > 1:
        spans = [webvtt.Caption(text=span) for span in _VOICE_START.split(cue.raw_text)]
    parts = [CuePart(segment, span.voices[0] if span.voices else None, span.text) for span in spans]
    # A dash or a tag before the first voice is not speech.
    return [part for part in parts if part.name] or [part for part in parts if part.text.strip()]


def format_subtitles(turns: Turns, format: SubtitleFormat, format_prefix: Callable[[str], str]) -> str:
    """Write a cue for each turn, in whole milliseconds, with `format_prefix(speaker)` before its text."""
    segments = sorted(
        (
            segment
            for segment in get_segments(turns)
            if round(segment.start * 1000) < round(segment.end * 1000)
        ),
        key=lambda segment: segment.start,
    )
    # Unlabeled text is marked only if a reader would otherwise give it to the previous speaker.
    names = [segment.speaker for segment in segments]
    marker = NO_SPEAKER if is_named_only_at_changes(names, min_nameless_count=2) else None
    cues = [_build_cue(segment, marker, format_prefix) for segment in segments]
    return webvtt.WebVTT(captions=cues).to_string(format=format).rstrip("\n") + "\n"


def _build_cue(segment: Segment, marker: str | None, format_prefix: Callable[[str], str]) -> webvtt.Caption:
    start, end = (str(webvtt.Timestamp.from_milliseconds(round(time * 1000))) for time in segment[:2])
    text = " ".join((segment.text or "").split())
    name = segment.speaker or (marker if text else None)
    prefix = format_prefix(name) if name else ""
    return webvtt.Caption(start, end, prefix + webvtt.escape(text or segment.speaker or NO_SPEAKER))
