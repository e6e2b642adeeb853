"""The interface of a format's rewriter, and the text operations that rewriters share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import accumulate

from dercast.core.revision import Revision, Word, count_characters
from dercast.core.turns import Turns
from dercast.formats.errors import ParseError
from dercast.formats.input_file import InputFile
from dercast.formats.segments import Segment
from dercast.formats.transcript import Transcript


@dataclass(frozen=True)
class RecordingChange:
    """One recording's corrections. Times are seconds, before the revision's offset."""

    replacements: Sequence[tuple[Segment, Sequence[Segment]]]
    """Each input segment, with or without a speaker, and the consecutive parts that replace it."""
    revision: Revision
    ticks_per_second: int
    """1000 if the file's bare numbers were read as milliseconds."""

    def is_changed(self, segment: Segment, parts: Sequence[Segment]) -> bool:
        return bool(self.revision.offset) or len(parts) > 1 or parts[0].speaker != segment.speaker

    def shift_segment(self, segment: Segment) -> Segment:
        shift_time = self.revision.shift_time
        return segment._replace(start=shift_time(segment.start), end=shift_time(segment.end))


class Rewriter(ABC):
    """Parses one file, and then produces any number of corrected versions of its text."""

    note: str | None = None
    """What the format's output does not preserve."""

    def __init__(self, file: InputFile, format: str) -> None:
        self.file, self.format = file, format
        self.recordings, self.is_unit_stated = self._parse_recordings()

    def _parse_recordings(self) -> tuple[dict[str, tuple[Turns, list[Segment]]], bool]:
        transcript = self._parse_transcript()
        return transcript.build_sourced_recordings(self.file.default_id), transcript.is_unit_stated

    def _parse_transcript(self) -> Transcript:
        transcript: Transcript = import_module(f"dercast.formats.{self.format}").parse_turns(self.file)
        return transcript

    def escape_speaker(self, label: str) -> str:
        """Return the form of a new label that the format can store."""
        module = import_module(f"dercast.formats.{self.format}")
        return str(getattr(module, "escape_speaker", str)(label))

    def list_timed_words(self, segment: Segment) -> Sequence[Word]:
        """Return the words of a segment in seconds, if the file has their times."""
        return [Word(word.start, word.text or "") for word in segment.words]

    @abstractmethod
    def rewrite(self, changes: Mapping[str, RecordingChange], is_exclusive: bool) -> str:
        """Return the text with `changes` applied. With `is_exclusive`, other recordings are omitted."""


def format_time_like(template: str, value: float) -> str:
    """Format `value` in the notation of `template`: 1.50, 1,5, 1.5s, PT1.5S or 00:01.500."""
    mark = "," if re.search(r",\d+s?$", template) else "."
    fraction = re.search(r"[.,](\d+)s?$", template, re.I)
    if ":" in template:
        seconds, milliseconds = divmod(round(value * 1000), 1000)
        width = max(len(template.lstrip("-").partition(":")[0]), 1)
        clock = f"{seconds // 60:0{width}}:{seconds % 60:02}"
        if template.count(":") > 1 or seconds >= 3600:
            clock = f"{seconds // 3600:0{width}}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{mark}{milliseconds:03}" if fraction or milliseconds else clock
    whole, _, decimals = f"{value:.6f}".rstrip("0").partition(".")
    decimals = decimals.ljust(min(len(fraction[1]), 6) if fraction else 0, "0")
    number = whole + (mark + decimals if decimals else "")
    return f"PT{number}S" if template.startswith("PT") else number + "s" * template.endswith("s")


def count_leading_characters(parts: Sequence[Segment]) -> list[int]:
    """Return the number of text characters before each part, and then their total."""
    return [0, *accumulate(count_characters(part.text) for part in parts)]


def build_unwritable_error(reason: str) -> ParseError:
    message = f"{reason}; convert it to JSON with 'dercast convert', and correct that file"
    return ParseError(message, code="unwritable_format")
