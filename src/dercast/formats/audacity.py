"""Audacity labels: tab-separated start, end and label."""

import re

from dercast.core.turns import Turns
from dercast.formats.errors import ParseError
from dercast.formats.input_file import InputFile
from dercast.formats.labels import NO_SPEAKER, are_speaker_names
from dercast.formats.nist import format_seconds
from dercast.formats.segments import Segment, get_segments, parse_label, parse_segment
from dercast.formats.transcript import Transcript

# WhisperX's label for a speaker and text.
_TAGGED_LABEL = re.compile(r"\[\[(.+?)\]\](?!\]) ?(.*)")


def parse_turns(file: InputFile) -> Transcript:
    segments = []
    for line_number, line in enumerate(file.text.split("\n"), 1):
        # A line that starts with a backslash has the frequency range of the label above.
        if line.strip() and not line.lstrip().startswith(("\\", "#")):
            start, end, label = [*line.split(None, 2), "", ""][:3]
            location = f"line {line_number}"
            if not end:
                raise ParseError("not a label; expected start, end and speaker, separated by tabs", location)
            segment = parse_segment(
                start.replace(",", "."),
                end.replace(",", "."),
                None,
                label,
                location=location,
                source=line_number,
            )
            # Equal times mark a point, which is not speech.
            if segment.end != segment.start:
                segments.append(segment)
    if any(_TAGGED_LABEL.fullmatch(segment.text or "") for segment in segments):
        segments = list(map(_split_tagged_label, segments))
    elif are_speaker_names([segment.text for segment in segments if segment.text]):
        segments = [segment._replace(speaker=parse_label(segment.text), text=None) for segment in segments]
    return Transcript({None: segments})


def _split_tagged_label(segment: Segment) -> Segment:
    if not (match := _TAGGED_LABEL.fullmatch(segment.text or "")):
        return segment
    return segment._replace(
        speaker=None if match[1] == NO_SPEAKER else parse_label(match[1]), text=match[2] or None
    )


def escape_speaker(label: str) -> str:
    return re.sub(r"\](?=\])", "]_", label)


def format_turns(turns: Turns) -> str:
    segments = [segment for segment in get_segments(turns) if segment.end > segment.start]
    has_text = any(segment.text for segment in segments)
    is_plain = not has_text and are_speaker_names(
        [segment.speaker for segment in segments if segment.speaker]
    )
    lines = []
    for start, end, speaker, text, *_ in sorted(segments, key=lambda segment: segment.start):
        text = " ".join((text or "").split())
        if is_plain:
            label = speaker or ""
        elif speaker or text.startswith("[["):
            label = f"[[{speaker or NO_SPEAKER}]] {text}".strip()
        else:
            label = text
        lines.append(f"{format_seconds(start)}\t{format_seconds(end)}\t{label}\n")
    return "".join(lines)
