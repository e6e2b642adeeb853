"""CSV or TSV with a row for each turn."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from dercast.core.turns import Turns
from dercast.formats.errors import ParseError, UnknownFormatError, annotate_error_location, truncate_repr
from dercast.formats.ids import get_ids_from_paths
from dercast.formats.input_file import InputFile
from dercast.formats.segments import Segment, label_by_channel, parse_segment
from dercast.formats.spreadsheet import format_csv
from dercast.formats.table import TableRow, parse_table
from dercast.formats.transcript import Transcript

_TIME_HEADINGS = {
    "start": ("start", "begin", "onset", "from", "tmin", "xmin"),
    "end": ("end", "stop", "finish", "to", "tmax", "xmax"),
    "duration": ("duration", "dur", "length"),
}
# The suffix of a time column's key says whether its heading states seconds, milliseconds or neither.
_UNIT_HEADINGS = {
    "_s": ("s", "sec", "secs", "seconds", "in seconds"),
    "_ms": ("ms", "msec", "millis", "milliseconds"),
    "": ("", "hh:mm:ss", "h:mm:ss", "mm:ss", "hh:mm:ss.ms", "ss.msec"),
}
COLUMNS = {
    **{
        field + suffix: [f"{name}{word}{unit}" for name in names for word in ("", "time") for unit in units]
        for field, names in _TIME_HEADINGS.items()
        for suffix, units in _UNIT_HEADINGS.items()
    },
    "speaker": ["speaker id", "speaker label", "speaker name", "spk", "spk id", "participant", "who"],
    "label": ["name"],
    "channel": [],
    "text": ["transcript", "transcription", "utterance", "words", "sentence", "content"],
    "recording": ["recording id", "file id", "session id", "session", "uri", "call id", "meeting id"],
    "file": ["file name", "audio", "audio file", "path"],
    "id": [],
}
_EXPECTED_COLUMNS = "start, end (or duration) and speaker"
_TOTAL = re.compile(r"(grand )?totals?:?", re.I)
# How data frames, spreadsheets and whisper.cpp write a missing value. NA and null are valid labels.
_MISSING_VALUES = {"N/A", "n/a", "#N/A", "<NA>", "?"}
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}([.,' \u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def parse_turns(file: InputFile) -> Transcript:
    keys, rows = parse_table(file.text, COLUMNS, expected=_EXPECTED_COLUMNS)
    time_keys = {
        field: key
        for field in _TIME_HEADINGS
        if (key := next((field + suffix for suffix in _UNIT_HEADINGS if field + suffix in keys), None))
    }
    if "start" not in time_keys or len(time_keys) == 1:
        missing = "end or duration" if "start" in time_keys else "start"
        raise UnknownFormatError(f"unknown layout, with no {missing} column; expected {_EXPECTED_COLUMNS}")
    speaker_key = "speaker" if "speaker" in keys else "label"
    other_keys = [key for key in keys if key and key not in COLUMNS]
    if speaker_key not in keys and "channel" not in keys and (other_keys or "text" not in keys):
        hint = f"if {truncate_repr(other_keys[0])} or another is one, rename it" if other_keys else "add one"
        raise ParseError(f"unknown layout, with no speaker column; {hint}", code="no_speakers")
    if rows and _is_total_row(rows[-1], rows[:-1]):
        rows.pop()
    milliseconds_keys = {key for key in time_keys.values() if key.endswith("_ms")}
    if "start_ms" in milliseconds_keys:  # it states the unit for a plain "end" or "duration" too
        milliseconds_keys |= {"end", "duration"}
    time_cells = [row.cells[key] for row in rows for key in time_keys.values()]
    decimal_marks = _detect_decimal_marks(time_cells)
    # Only the cells of a unitless column can be milliseconds that `time_unit` declares.
    may_be_milliseconds = file.time_unit == "ms" and time_keys["start"] == "start"

    def parse_row(row: TableRow) -> Segment | None:
        # A row with only an id is a recording with no speech.
        if not any(row.cells.get(key) for key in (*time_keys.values(), speaker_key)):
            return None
        use_duration = "duration" in time_keys and not row.cells.get(time_keys.get("end", ""))
        times = {}
        with annotate_error_location(f"line {row.line}"):
            for field in ("start", "duration" if use_duration else "end"):
                key = time_keys[field]
                time = _parse_number(
                    row.cells[key], decimal_marks, may_be_milliseconds or key in milliseconds_keys
                )
                times[field] = time / 1000 if isinstance(time, float) and key in milliseconds_keys else time
        speaker = row.cells.get(speaker_key)
        return parse_segment(
            times["start"],
            times.get("end"),
            None if speaker in _MISSING_VALUES else speaker,
            row.cells.get("text"),
            duration=times.get("duration"),
            channel=row.cells.get("channel"),
            location=f"line {row.line}",
            source=row.line,
        )

    segments = list(map(parse_row, rows))
    recordings: dict[str | None, list[Segment]] = {}
    for recording_id, segment in zip(_get_recording_ids(keys, rows, segments), segments, strict=True):
        recordings.setdefault(recording_id, []).extend([segment] if segment else [])
    return Transcript(
        {recording_id: label_by_channel(segments) for recording_id, segments in recordings.items()},
        is_unit_stated=time_keys["start"] != "start" or any(":" in cell for cell in time_cells),
    )


def _is_total_row(last_row: TableRow, other_rows: Sequence[TableRow]) -> bool:
    key, cell = next(((key, cell) for key, cell in last_row.cells.items() if cell), ("", ""))
    return bool(_TOTAL.fullmatch(cell)) and all(row.cells[key] != cell for row in other_rows)


def _detect_decimal_marks(cells: Sequence[str]) -> set[str]:
    """Return the marks that the file uses where they cannot be thousands separators."""
    unambiguous = (cell for cell in cells if ":" not in cell and not _AMBIGUOUS_NUMBER.fullmatch(cell))
    return {match[1] for cell in unambiguous if (match := re.search(r"([.,])\d+$", cell[-40:]))}


def _parse_number(cell: str, decimal_marks: set[str], is_milliseconds: bool) -> float | str:
    """Return the cell's number, or its text if it has none."""
    cell = unicodedata.normalize("NFKC", cell)
    number = cell if is_milliseconds else cell.removesuffix("s").strip()
    if _AMBIGUOUS_NUMBER.fullmatch(number):
        if decimal_marks - {number[-4]} or (is_milliseconds and not decimal_marks):
            raise ParseError(f"{truncate_repr(cell)} can be read two ways; remove thousands separators")
    elif grouped := _GROUPED_NUMBER.fullmatch(number):
        number = number.replace(grouped[1], "")
    try:
        return float(number.replace(",", "."))
    except ValueError:
        return cell


def _get_recording_ids(
    keys: Sequence[str], rows: Sequence[TableRow], segments: Sequence[Segment | None]
) -> Sequence[str | None]:
    key = next((key for key in ("recording", "file", "id") if key in keys), "")
    ids = [row.cells.get(key, "") for row in rows]
    if not any(ids) or (
        key == "id" and all(segments) and _are_row_ids(ids, [s.start for s in segments if s])
    ):
        return [None] * len(rows)
    if not all(ids):
        raise ParseError(f"the {key} is missing; fill it in on every row", f"line {rows[ids.index('')].line}")
    return list(map(get_ids_from_paths(ids).get, ids)) if key == "file" else ids


def _are_row_ids(ids: Sequence[str], starts: Sequence[float]) -> bool:
    """Whether a column headed "id" identifies rows rather than recordings. Raises if it could be either."""
    distinct_count = len(set(ids))
    is_numeric = "".join(ids).isdigit()
    if distinct_count == 1:
        return len(ids) == 1 and is_numeric
    # Time restarts with each recording, but not with each row.
    never_restarts = starts[0] < starts[-1] and all(first <= second for first, second in pairwise(starts))
    if distinct_count == len(ids):
        if is_numeric or len(set(starts)) > 1:
            return True
    elif not never_restarts or len(list(groupby(ids))) > distinct_count:
        return False
    elif is_numeric and 2 * distinct_count > len(ids):
        return True
    raise ParseError("the id column is ambiguous; head it 'recording' if it names recordings, or else 'row'")


def escape_speaker(label: str) -> str:
    return f"{label}_" if label in _MISSING_VALUES else label


def format_turns(recordings: Mapping[str, Turns]) -> str:
    rows: list[Sequence[object]] = [("recording", "start", "end", "speaker", "text")]
    for recording_id, turns in recordings.items():
        rows += [
            (recording_id, round(start, 9), round(end, 9), speaker, text)
            for start, end, speaker, text in turns.get_rows()
        ] or [(recording_id, None, None, None, None)]
    column_count = 5 if any(row[4] for row in rows[1:]) else 4
    return format_csv(row[:column_count] for row in rows)
