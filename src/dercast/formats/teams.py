"""Microsoft Teams' DOCX transcripts, with start times only or, in older exports, with time ranges."""

import io
import re
import zipfile
import zlib

from dercast.formats.errors import ParseError, UnknownFormatError
from dercast.formats.input_file import InputFile, read_within_limit
from dercast.formats.labels import is_placeholder
from dercast.formats.otter import parse_paragraphs
from dercast.formats.segments import parse_segment
from dercast.formats.transcript import Transcript
from dercast.formats.xml import parse_xml

_TIME_RANGE = re.compile(r"(?m)^ *(\d+:\d+:[\d.]+) *--> *(\d+:\d+:[\d.]+) *$")
_WHITESPACE_BY_TAG = {"p": "\n\n", "br": "\n", "cr": "\n", "tab": "\t"}


def parse_turns(file: InputFile) -> Transcript:
    text = pad_milliseconds(_extract_text(file.data))
    _, *fields = _TIME_RANGE.split(text)
    if not fields:
        return parse_paragraphs(text)
    segments = []
    for number, (start, end, body) in enumerate(zip(*[iter(fields)] * 3, strict=True), 1):
        lines = [line for line in body.split("\n") if line.strip()]
        name = lines.pop(0).strip() if len(lines) > 1 else "?"
        speaker = None if is_placeholder(name) else name
        segments.append(parse_segment(start, end, speaker, " ".join(lines), location=f"paragraph {number}"))
    return Transcript({None: segments}, is_unit_stated=True)


def pad_milliseconds(text: str) -> str:
    """Teams pads no field of a time range, so its 0:0:5.70 is 0:0:5.070."""
    return _TIME_RANGE.sub(lambda match: re.sub(r"\.(\d0)\b", r".0\1", match[0]), text)


def _extract_text(data: bytes) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("word/document.xml") as member:
            root = parse_xml(read_within_limit(member))
    except KeyError:
        raise UnknownFormatError("unknown format: a ZIP archive that is not a Word document") from None
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError:
        raise ParseError("truncated or invalid DOCX file; download it again") from None
    parts = []
    for element in root.iter():
        tag = element.tag.rpartition("}")[2]
        if tag == "t":
            parts.append(element.text or "")
        elif tag != "tab" or not element.attrib:  # a tab with attributes defines a tab stop
            parts.append(_WHITESPACE_BY_TAG.get(tag, ""))
    return "".join(parts)
