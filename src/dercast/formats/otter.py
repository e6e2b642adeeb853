"""Otter's text export: a heading such as `Ann Lee  1:05` above each paragraph, with no end times."""

import re

from dercast.formats.errors import UnknownFormatError
from dercast.formats.input_file import InputFile
from dercast.formats.labels import is_placeholder, is_sentence, is_speaker_code
from dercast.formats.segments import OPEN_END, parse_segment
from dercast.formats.transcript import Transcript

_HEADING = re.compile(r"(?:(\S.{0,80}?)(\s{1,20}))?((?:\d{1,3}:)?\d{1,3}:\d\d)(?:\s+(.*))?")
_FOOTER = re.compile(r"Transcribed by \S*otter\.ai\S*|.{1,80} (started|stopped) transcription")


def parse_turns(file: InputFile) -> Transcript:
    return parse_paragraphs(file.text)


def parse_paragraphs(text: str) -> Transcript:
    """Parse paragraphs that each start with a speaker and a start time. Text before the first is a title."""
    paragraphs: list[tuple[int, re.Match[str], list[str]]] = []
    is_paragraph_start = True
    for line_number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if (match := _HEADING.fullmatch(line)) and _is_heading(match, is_paragraph_start, bool(paragraphs)):
            paragraphs.append((line_number, match, [match[4] or ""]))
        elif paragraphs and not _FOOTER.fullmatch(line):
            paragraphs[-1][2].append(line)
        is_paragraph_start = not line
    segments = [
        parse_segment(
            match[3],
            OPEN_END,
            None if is_placeholder(match[1] or "?") else match[1],
            " ".join(lines),
            location=f"line {line_number}",
            source=(line_number, match),
        )
        for line_number, match, lines in paragraphs
    ]
    if not any(segment.text for segment in segments):
        raise UnknownFormatError("unknown layout, with no headings such as 'Ann Lee  1:05' above paragraphs")
    return Transcript({None: segments}, is_unit_stated=True)


def _is_heading(match: re.Match[str], is_paragraph_start: bool, has_previous: bool) -> bool:
    """Tell a heading from a date in the title or a sentence that ends with a time of day."""
    name, gap, time, rest = match.groups()
    if name is None:
        # A bare time in the title is the meeting's duration; a transcript starts in its first minute.
        return is_paragraph_start and not rest and (has_previous or not time[:-3].strip("0:"))
    if re.search(r"\b\d{4}\b.{0,12}$|\u2022", name) and re.search(r"[,/\u2022]|\d[.-]\d", name):
        return False
    if gap != " ":
        return True
    is_name = is_speaker_code(name) or not (is_sentence(name) or name.split()[-1].islower() or ":" in name)
    return is_paragraph_start and not rest and is_name
