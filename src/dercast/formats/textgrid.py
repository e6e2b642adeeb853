"""Praat TextGrids. The long, short and binary forms contain the same values in the same order."""

import io
import re
import struct

from dercast.core.turns import Turns
from dercast.formats.errors import ParseError, UnknownFormatError, truncate_repr
from dercast.formats.input_file import InputFile
from dercast.formats.labels import NO_SPEAKER
from dercast.formats.segments import Segment, get_segments, merge_words, parse_label, parse_segment
from dercast.formats.tiers import Tier, extract_speech, is_silence
from dercast.formats.transcript import Transcript

_BINARY_SIGNATURE = b"ooBinaryFile"


class _TextReader:
    """Follows Praat's rule: only quoted text, free-standing numbers and flags count, and ! starts a comment.

    praatio's reader fails on a time such as 1e-05, and accepts a truncated file.
    """

    _VALUE = re.compile(r'"(?:[^"]++|"")*+"|![^\n]*|<\w+>|(?<![^\s=])[-+]?\d[^\s"!]*')

    def __init__(self, text: str) -> None:
        self._values = (match[0] for match in self._VALUE.finditer(text) if match[0][0] != "!")

    def read_text(self) -> str:
        value = next(self._values, "")
        if not value.startswith('"'):
            raise ValueError
        return value[1:-1].replace('""', '"')

    read_class_name = read_text

    def read_time(self) -> float:
        return float(next(self._values, ""))

    def read_count(self) -> int:
        return int(next(self._values, ""))

    def read_flag(self) -> bool:
        return bool(["<absent>", "<exists>"].index(next(self._values, "")))

    def is_at_end(self) -> bool:
        return next(self._values, None) is None


class _BinaryReader:
    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data.removeprefix(_BINARY_SIGNATURE))

    def _read_number(self, layout: str) -> float:
        number: float = struct.unpack(layout, self._file.read(struct.calcsize(layout)))[0]
        return number

    def _read_bytes(self, size: int) -> bytes:
        data: bytes = struct.unpack(f"{size}s", self._file.read(size))[0]
        return data

    def read_class_name(self) -> str:
        return self._read_bytes(int(self._read_number("B"))).decode("ascii")

    def read_text(self) -> str:
        if (size := int(self._read_number(">H"))) != 0xFFFF:
            return self._read_bytes(size).decode("latin-1")
        # The size counts characters, and one outside the basic plane takes two code units.
        units = bytearray()
        for _ in range(int(self._read_number(">H"))):
            units += self._read_bytes(2)
            if 0xD8 <= units[-2] <= 0xDB:
                units += self._read_bytes(2)
        return units.decode("utf-16-be")

    def read_time(self) -> float:
        return self._read_number(">d")

    def read_count(self) -> int:
        return int(self._read_number(">I"))

    def read_flag(self) -> bool:
        return bool(self._read_number("B"))

    def is_at_end(self) -> bool:
        return not self._file.read(1)


def parse_turns(file: InputFile) -> Transcript:
    try:
        reader = _BinaryReader(file.data) if file.is_binary else _TextReader(file.text)
        is_praat = file.is_binary or reader.read_text().startswith("ooTextFile")
        if not is_praat or reader.read_class_name() != "TextGrid":
            raise UnknownFormatError("unknown format: not a TextGrid")
        reader.read_time(), reader.read_time()
        tiers = [_read_tier(reader) for _ in range(reader.read_count() if reader.read_flag() else 0)]
        if not reader.is_at_end():
            raise ValueError
    except ValueError, struct.error:
        raise ParseError("the TextGrid is truncated or damaged; save it again from Praat") from None
    return Transcript({None: extract_speech([tier for tier in tiers if tier])})


def _read_tier(reader: _TextReader | _BinaryReader) -> Tier | None:
    """Read an interval tier, or skip a point tier."""
    class_name, name = reader.read_class_name(), parse_label(reader.read_text()) or ""
    reader.read_time(), reader.read_time()
    if class_name == "TextTier":
        for _ in range(reader.read_count()):
            reader.read_time(), reader.read_text()
        return None
    if class_name != "IntervalTier":
        raise ValueError
    segments = []
    for number in range(1, reader.read_count() + 1):
        start, end, label = reader.read_time(), reader.read_time(), reader.read_text()
        if label.strip():
            location = f"tier {truncate_repr(name)}, interval {number}"
            segments.append(parse_segment(start, end, None, label, location=location))
    return Tier(name, segments)


def format_turns(turns: Turns) -> str:
    """Write a tier for each speaker. An interval's label is its text, or else the speaker."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    segments_by_speaker: dict[str, list[Segment]] = {}
    for segment in get_segments(turns):
        if segment.end > segment.start:
            segments_by_speaker.setdefault(segment.speaker or NO_SPEAKER, []).append(segment)
    tiers = [_build_tier(speaker, segments) for speaker, segments in segments_by_speaker.items()]
    expected = sorted((*segment[:2], tier.name) for tier in tiers for segment in tier.segments)
    read_back = sorted((*segment[:2], segment.speaker or "") for segment in extract_speech(tiers))
    if NO_SPEAKER not in segments_by_speaker and (not tiers or read_back != expected):
        tiers.append(Tier(NO_SPEAKER, []))
    extent = {"xmin": 0, "xmax": max((end for _, end, _ in expected), default=1.0)}
    tier_dicts = [
        {
            "class": "IntervalTier",
            "name": name,
            **extent,
            "entries": [(segment.start, segment.end, segment.text) for segment in segments],
        }
        for name, segments, _ in tiers
    ]
    grid = {**extent, "tiers": tier_dicts}
    return str(getTextgridAsStr(grid, "long_textgrid", True, minimumIntervalLength=None))


def _build_tier(speaker: str, segments: list[Segment]) -> Tier:
    default_label = "speech" if is_silence(speaker) else speaker
    # A tier's intervals may touch but not overlap.
    intervals = [
        Segment(start, end, None, text if text and not is_silence(text) else default_label)
        for start, end, _, text, *_ in merge_words(segments, max_pause=-1e-9)
    ]
    return Tier(speaker, intervals)
