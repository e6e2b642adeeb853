"""RTTM: `SPEAKER id channel start duration <NA> <NA> speaker <NA> <NA>`, one line for each turn."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from dercast.core.intervals import Segments, as_segments, merge_intervals
from dercast.core.turns import MAX_SECONDS, Turns
from dercast.core.types import StrPath
from dercast.formats.errors import ParseError, annotate_error_source, truncate_repr
from dercast.formats.ids import escape_labels
from dercast.formats.input_file import InputFile, read_text
from dercast.formats.nist import format_seconds, iterate_fields, parse_seconds
from dercast.formats.registry import TimeUnit
from dercast.formats.time_units import resolve_time_unit

# NIST's line types that contain no speaker turns.
_IGNORED_TYPES = {"SPKR-INFO", "SEGMENT", "LEXEME", "NON-LEX", "NON-SPEECH", "NO_RT_METADATA"}
_IGNORED_TYPES |= {"A/P", "CB", "EDIT", "FILLER", "IP", "SU"}
_ABSENT = r"(?i:<?n/?a>?|nan|null|none|[-_])"
_NUMBER = r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?"
# An integer above 1 is not a confidence but the second half of a label such as "Speaker 2".
# Regular files never need these patterns, so they are compiled on first use.
_CONFIDENCE = rf"{_ABSENT}|[01]|(?!\d+$){_NUMBER}\*?"
_SPLIT_LABEL = r"(?i:speaker|spkr?) [01]"
_LOOKAHEAD = rf"{_ABSENT}|{_NUMBER}"

# A time may yet turn out to be milliseconds, so the limit proper is applied later.
_MAX_TIME_VALUE = 1000 * MAX_SECONDS
_BLOCK_CHARACTERS = 1 << 17
_COLUMNS = [
    ("type", "S8"),
    ("id", "O"),
    ("channel", "S8"),
    ("start", "f8"),
    ("duration", "f8"),
    ("word", "S8"),
    ("subtype", "S8"),
    ("speaker", "O"),
    ("confidence", "S8"),
    ("lookahead", "S8"),
]
# Eight bytes compare fastest as one integer.
_SPEAKER, _NA = np.array(["SPEAKER", "<NA>"], "S8").view(np.uint64)
_FIXED_FIELDS = {"type": _SPEAKER, "word": _NA, "confidence": _NA, "lookahead": _NA}


class _Block(NamedTuple):
    ids: list[str]
    times: Segments
    """(turn_count, 2) starts and durations."""
    speakers: list[str]


def read_rttm(path: StrPath, *, time_unit: TimeUnit | None = None) -> dict[str, Turns]:
    """Return each recording's turns in file order. NOSCORE lines become its `noscore_segments`."""
    with annotate_error_source(path):
        return resolve_time_unit(parse_rttm(read_text(path)), path, time_unit)


def parse_turns(file: InputFile) -> dict[str, Turns]:
    return parse_rttm(file.text)


def parse_rttm(text: str) -> dict[str, Turns]:
    """Parse RTTM text, leaving the times in the unit in which they are written."""
    runs: dict[str, list[tuple[Segments, tuple[str, ...]]]] = {}
    noscore_times: dict[str, list[tuple[float, float]]] = {}
    for first_line_number, lines in _iterate_blocks(text):
        block = _parse_regular_block(lines) or _parse_block(lines, first_line_number, noscore_times)
        # Interning stores one string for each label, instead of one for each turn.
        segments, speakers = _convert_durations(block.times), tuple(map(sys.intern, block.speakers))
        start = 0
        for recording_id, run in groupby(block.ids):
            end = start + len(list(run))
            runs.setdefault(recording_id, []).append((segments[start:end], speakers[start:end]))
            start = end
    recordings = {recording_id: _concatenate_runs(parts) for recording_id, parts in runs.items()}
    for recording_id, times in noscore_times.items():
        noscore = merge_intervals(_convert_durations(as_segments(times)))
        recordings[recording_id] = replace(recordings.get(recording_id, Turns()), noscore_segments=noscore)
    return recordings


def _concatenate_runs(runs: list[tuple[Segments, tuple[str, ...]]]) -> Turns:
    if len(runs) == 1:
        return Turns(*runs[0])
    segments, speakers = zip(*runs, strict=True)
    return Turns(np.concatenate(segments), tuple(chain.from_iterable(speakers)))


def _iterate_blocks(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each block's first line number and lines, so that an irregular line slows only its block."""
    start, line_number = 0, 1
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        lines = text[start:end].split("\n")
        yield line_number, lines
        start, line_number = end, line_number + len(lines) - 1


def _parse_regular_block(lines: list[str]) -> _Block | None:
    """Parse valid SPEAKER lines with NumPy, which is many times faster. Returns None for anything else."""
    field_count = len(lines[0].split())
    if not 8 <= field_count <= 10:
        return None
    columns = _COLUMNS[:field_count]
    try:
        table = np.loadtxt(lines, dtype=columns, comments=None, ndmin=1)
    except ValueError:
        return None
    times = np.column_stack([table["start"], table["duration"]])
    fixed_fields = [(name, value) for name, value in _FIXED_FIELDS.items() if name in dict(columns)]
    is_regular = (
        all((table[name].view(np.uint64) == value).all() for name, value in fixed_fields)
        and 0 <= times.min() <= times.max() <= _MAX_TIME_VALUE
        and ";" not in "".join(lines)  # Comments start with ";;", but one character is found much faster.
    )
    return _Block(table["id"].tolist(), times, table["speaker"].tolist()) if is_regular else None


def _parse_block(
    lines: list[str], first_line_number: int, noscore_times: dict[str, list[tuple[float, float]]]
) -> _Block:
    """Parse any lines, and add the starts and durations of NOSCORE lines to `noscore_times`."""
    ids, times, speakers = [], [], []
    for line_number, fields in iterate_fields(lines, first_line_number):
        line_type = fields[0].upper()
        if line_type in _IGNORED_TYPES:
            continue
        try:
            _validate_fields(line_type, fields)
            pair = parse_seconds(fields[3], "start"), parse_seconds(fields[4], "duration")
            if max(pair) > _MAX_TIME_VALUE:
                raise ParseError(f"{max(pair):g} is over the limit of {MAX_SECONDS:,} s")
        except ParseError as error:
            raise ParseError(str(error), f"line {line_number}") from None
        if line_type == "NOSCORE":
            noscore_times.setdefault(fields[1], []).append(pair)
        else:
            ids.append(fields[1])
            times.append(pair)
            speakers.append(fields[7])
    return _Block(ids, as_segments(times), speakers)


def _validate_fields(line_type: str, fields: list[str]) -> None:
    if line_type not in ("SPEAKER", "NOSCORE"):
        raise ParseError(
            f"{truncate_repr(fields[0])} is not an RTTM line type; "
            "turns start with SPEAKER and comments with ;;"
        )
    hint = "(probably a space in an id or label); replace such spaces with _"
    if len(fields) > 10:
        raise ParseError(f"{len(fields)} fields {hint}")
    if len(fields) < (8 if line_type == "SPEAKER" else 5):
        raise ParseError(
            f"only {len(fields)} fields; a turn is 'SPEAKER id channel start duration <NA> <NA> speaker'"
        )
    for field, pattern in zip(fields[8:], (_CONFIDENCE, _LOOKAHEAD), strict=False):
        if not re.fullmatch(pattern, field):
            raise ParseError(f"{truncate_repr(field)} follows the speaker {hint}")
    if re.fullmatch(_SPLIT_LABEL, " ".join(fields[7:9])):
        raise ParseError(f"{fields[8]!r} follows the speaker {hint}")
    if len(fields) > 5 and fields[6:8] in (["<NA>"], ["<NA>", "<NA>"]) and re.fullmatch(_NUMBER, fields[5]):
        raise ParseError(f"a number follows the duration {hint}")


def _convert_durations(starts_and_durations: Segments) -> Segments:
    # Rounded to the nanosecond, so that a turn at 1.1 for 2.2 ends where the turn at 3.3 starts.
    starts, durations = starts_and_durations.T
    return np.column_stack([starts, starts + durations]).round(9)


def format_rttm(recordings: Mapping[str, Turns]) -> str:
    """Format as RTTM. Whitespace in ids and labels becomes underscores, and distinct ones stay distinct."""
    lines = []
    for recording_id, id_field in escape_labels(recordings).items():
        turns = recordings[recording_id]
        labels = escape_labels(turns.speakers)
        for start, end, speaker, _ in turns.get_rows():
            line_type, label = ("NOSCORE", "<NA>") if speaker is None else ("SPEAKER", labels[speaker])
            times = f"{format_seconds(start)} {format_seconds(round(end, 9) - round(start, 9))}"
            lines.append(f"{line_type} {id_field} 1 {times} <NA> <NA> {label} <NA> <NA>\n")
    return "".join(lines)


format_turns = format_rttm
