"""Formats with a line or a row for each turn. Only the corrected fields change."""

import csv
import io
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

from dercast.core.turns import Turns
from dercast.formats.csv import COLUMNS
from dercast.formats.ids import format_rttm_field
from dercast.formats.nist import iterate_fields
from dercast.formats.rewriting.base import RecordingChange, Rewriter, format_time_like
from dercast.formats.rttm import parse_rttm
from dercast.formats.segments import Segment, parse_label
from dercast.formats.spreadsheet import escape_formula
from dercast.formats.table import find_layout


class _LineRewriter(Rewriter):
    """A segment's `source` is the number of its first line."""

    header_line_count = 0

    @cached_property
    def _lines(self) -> list[str]:
        return self.file.text.split("\n")

    def rewrite(self, changes: Mapping[str, RecordingChange], is_exclusive: bool) -> str:
        lines: dict[int, str] = dict(
            enumerate(self._lines[: self.header_line_count if is_exclusive else None])
        )
        for change in changes.values():
            for segment, parts in change.replacements:
                index = cast("int", segment.source) - 1
                record = self._get_record(index)
                for continuation in range(1, record.count("\n") + 1):
                    lines.pop(index + continuation, None)
                if change.is_changed(segment, parts):
                    parts = list(map(change.shift_segment, parts))
                    record = "\n".join(self._format_parts(record, segment, parts, change.ticks_per_second))
                lines[index] = record
        return "\n".join(lines.values()) + "\n" * is_exclusive

    def _get_record(self, index: int) -> str:
        return self._lines[index]

    @abstractmethod
    def _format_parts(
        self, record: str, segment: Segment, parts: Sequence[Segment], ticks_per_second: int
    ) -> Iterable[str]:
        """Return the records that replace `record`, which `segment` was read from."""


def _replace_fields(line: str, values: Mapping[int, str | float], text_index: int | None = None) -> str:
    """Replace whitespace-separated fields by index. The field at `text_index` extends to the line's end."""
    tokens = re.split(r"(\S+)", line)
    for index, value in values.items():
        position = 2 * index + 1
        if position < len(tokens):
            stop = len(tokens) if index == text_index else position + 1
            tokens[position:stop] = [
                value if isinstance(value, str) else _format_time(tokens[position], value)
            ]
    return "".join(tokens)


def _format_time(field: str, value: float) -> str:
    """Keep `field` if it has this value, whatever its precision."""
    is_equal = re.fullmatch(r"\d+\.\d+", field) and abs(float(field) - value) < 1e-8
    return field if is_equal else format_time_like(field, value)


class RttmRewriter(_LineRewriter):
    def _parse_recordings(self) -> tuple[dict[str, tuple[Turns, list[Segment]]], bool]:
        recordings = {key: (turns, list[Segment]()) for key, turns in parse_rttm(self.file.text).items()}
        for number, fields in iterate_fields(self._lines):
            if (line_type := fields[0].upper()) in ("SPEAKER", "NOSCORE"):
                start, speaker = float(fields[3]), fields[7] if line_type == "SPEAKER" else None
                recordings[fields[1]][1].append(
                    Segment(start, start + float(fields[4]), speaker, source=number)
                )
        return recordings, False

    def escape_speaker(self, label: str) -> str:
        return format_rttm_field(label)

    def _format_parts(
        self, record: str, segment: Segment, parts: Sequence[Segment], ticks_per_second: int
    ) -> Iterable[str]:
        for start, end, speaker, *_ in parts:
            times = {3: start * ticks_per_second, 4: (end - start) * ticks_per_second}
            yield _replace_fields(record, {**times, **({7: speaker} if speaker else {})})


class StmRewriter(_LineRewriter):
    def escape_speaker(self, label: str) -> str:
        return format_rttm_field(label)

    def _format_parts(
        self, record: str, segment: Segment, parts: Sequence[Segment], ticks_per_second: int
    ) -> Iterable[str]:
        # The text follows the optional field of tags.
        text_index = len(record.partition(";;")[0].split()) - len((segment.text or "").split())
        for start, end, speaker, text, *_ in parts:
            values: dict[int, str | float] = {3: start * ticks_per_second, 4: end * ticks_per_second}
            values |= {2: speaker} if speaker else {}
            values |= {text_index: text} if text and len(parts) > 1 else {}
            yield _replace_fields(record, values, text_index)


class AudacityRewriter(_LineRewriter):
    def _format_parts(
        self, record: str, segment: Segment, parts: Sequence[Segment], ticks_per_second: int
    ) -> Iterable[str]:
        label = "".join(record.split(None, 2)[2:])
        tag = re.match(r"\[\[.+?\]\](?!\])( ?)(.*)", label)
        for start, end, speaker, text, *_ in parts:
            values: dict[int, str | float] = {0: start * ticks_per_second, 1: end * ticks_per_second}
            if speaker and tag:
                values[2] = f"[[{speaker}]]{tag[1]}{text or '' if len(parts) > 1 else tag[2]}"
            elif speaker:
                values[2] = speaker
            yield _replace_fields(record, values, 2)


class CsvRewriter(_LineRewriter):
    def _parse_recordings(self) -> tuple[dict[str, tuple[Turns, list[Segment]]], bool]:
        recordings = super()._parse_recordings()
        self.header_line_count, self._delimiter, self._keys = find_layout(self.file.text, COLUMNS)
        return recordings

    def _read_row(self, lines: Iterable[str]) -> tuple[list[str], int] | None:
        """Return the first row's cells and line count, or None if a quotation mark is plain text (TSV)."""
        terminated = (f"{line}\n" for line in lines)
        reader = csv.reader(terminated, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            return None

    def _get_record(self, index: int) -> str:
        row = self._read_row(map(self._lines.__getitem__, range(index, len(self._lines))))
        return "\n".join(self._lines[index : index + (row[1] if row else 1)])

    def _format_parts(
        self, record: str, segment: Segment, parts: Sequence[Segment], ticks_per_second: int
    ) -> Iterable[str]:
        row = self._read_row(record.split("\n"))
        original = row[0] if row else record.split(self._delimiter)
        speaker_key = "speaker" if "speaker" in self._keys else "label"
        are_plain_milliseconds = "start_ms" in self._keys and "start" not in self._keys
        for part in parts:
            times = {"start": part.start, "end": part.end, "duration": part.end - part.start}
            cells = list(original)
            for column, (key, cell) in enumerate(zip(self._keys, original, strict=False)):
                field, _, unit = key.partition("_")
                if key == speaker_key and part.speaker not in (None, parse_label(cell)):
                    cells[column] = str(escape_formula(part.speaker))
                elif key == "text" and len(parts) > 1:
                    cells[column] = str(escape_formula(part.text or ""))
                elif key in COLUMNS and field in times and cell.strip() and part[:2] != segment[:2]:
                    is_milliseconds = unit == "ms" or (are_plain_milliseconds and not unit)
                    scale = 1 if ":" in cell else 1000 if is_milliseconds else ticks_per_second
                    cells[column] = format_time_like(cell.strip(), times[field] * scale)
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=self._delimiter, lineterminator="\n").writerow(cells)
            is_quoted = row and (self._delimiter != "\t" or re.search(r'(^|\t)"', record))
            yield buffer.getvalue()[:-1] if is_quoted else self._delimiter.join(cells)
