"""JSON and JSON Lines of every vendor."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from dercast.core.revision import Word
from dercast.formats.cue_speakers import CARRY_FORWARD_NOTE
from dercast.formats.json import nemo, parse_document
from dercast.formats.json.values import Json, parse_json
from dercast.formats.rewriting import json_fields as fields
from dercast.formats.rewriting.base import (
    RecordingChange,
    Rewriter,
    build_unwritable_error,
)
from dercast.formats.rewriting.json_editor import RecordingEditor, infer_ticks_per_second, list_source_items
from dercast.formats.segments import Segment
from dercast.formats.transcript import Transcript


class JsonRewriter(Rewriter):
    def _parse_transcript(self) -> Transcript:
        self._value = parse_json(self.file.text)
        vendor_name = None if self.file.format == "json" else self.file.format
        if vendor_name == "nemo" or (vendor_name is None and nemo.is_manifest(self._value)):
            raise build_unwritable_error("a NeMo manifest only points to turns")
        return parse_document(self._value, vendor_name)

    def list_timed_words(self, segment: Segment) -> Sequence[Word]:
        if segment.words or not isinstance(segment.source, dict):
            return super().list_timed_words(segment)
        ticks_per_second, start = infer_ticks_per_second([segment]), segment.start
        words, is_timed = [], False
        for word in fields.find_words(segment.source):
            if span := fields.read_span(word, ticks_per_second):
                start, is_timed = span.start, True
            words.append(Word(start, fields.read_text(word) or ""))
            start = (span and span.end) or start
        return words if is_timed else []

    def rewrite(self, changes: Mapping[str, RecordingChange], is_exclusive: bool) -> str:
        editors = {
            key: RecordingEditor(change, CARRY_FORWARD_NOTE in self.recordings[key][0].notes)
            for key, change in changes.items()
        }

        def edit_child(value: Json, key: str = "") -> list[Json]:
            """Return what replaces an element or a member's value: nothing, or several if it is split."""
            owners = self._owners.get(id(value), ())
            if len(owners) == 1:
                editor = editors.get(next(iter(owners)))
                return editor.edit_element(value, key, {}) if editor else [] if is_exclusive else [value]
            if owners and isinstance(value, list):
                return [[new for child in value for new in edit_child(child, key)]]
            if owners:
                return [{name: new for name, child in value.items() for new in edit_child(child, name)}]
            return [value]

        values = edit_child(self._value)
        is_array = self.file.text.lstrip().startswith("[")
        return self._format_values(values[0] if isinstance(self._value, list) and not is_array else values)

    @cached_property
    def _owners(self) -> dict[int, set[str]]:
        """By the `id` of each object and array, the recordings that have a segment in it."""
        owners = {
            id(item.source): {recording_id}
            for recording_id, (_, segments) in self.recordings.items()
            for segment in segments
            for item in list_source_items(segment)
        }

        def collect_owners(value: Json) -> set[str]:
            if id(value) not in owners and isinstance(value, dict | list):
                children = value.values() if isinstance(value, dict) else value
                owners[id(value)] = set().union(*map(collect_owners, children))
            return owners.get(id(value), set())

        collect_owners(self._value)
        return owners

    def _format_values(self, values: Sequence[Json]) -> str:
        """Serialize one document, or JSON Lines, with the input's indentation, separators and escaping."""
        text = self.file.text.lstrip()
        indent = re.match(r"[\[{]\n([ \t]*)", text)
        is_compact = not re.match(r'[^"]*"[^"]*": ', text)
        lines = (
            json.dumps(
                value,
                indent=indent[1] if indent else None,
                separators=("," if indent or is_compact else ", ", ":" if is_compact else ": "),
                ensure_ascii=text.isascii(),
            )
            for value in values
        )
        return "\n".join(lines) + "\n" * text.endswith("\n")
