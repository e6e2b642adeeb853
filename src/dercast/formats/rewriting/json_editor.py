"""Editing one recording's JSON. A vendor repeats a speaker in several arrays, and all are corrected."""

import math
import re
import uuid
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from dercast.formats.json.values import Json
from dercast.formats.rewriting import json_fields as fields
from dercast.formats.rewriting.base import (
    RecordingChange,
    count_leading_characters,
)
from dercast.formats.rewriting.json_fields import ContentRange, Span
from dercast.formats.segments import Segment

# Arrays whose elements are timed even without a speaker. Elsewhere, "start" may be a character offset.
_TIMED_ARRAY_KEYS = {
    *fields.WORD_ARRAY_KEYS,
    "wordsegments",
    "timestamps",
    "chunks",
    "paragraphs",
    "chapters",
}
_TIMED_ARRAY_KEYS |= {"segments", "utterances", "audiosegments", "result", "results", "transcription"}


type _SpeakerMap = Mapping[str | None, str | None]


def list_source_items(segment: Segment) -> Sequence[Segment]:
    """Return the segment if it is one object, or else the words that it was merged from."""
    return [segment] if segment.source is not None else segment.words


def infer_ticks_per_second(segments: Sequence[Segment]) -> int:
    """Return the unit of bare numbers, by comparing one object's duration with its segment's."""
    for segment in segments:
        for item in list_source_items(segment):
            span = fields.read_span(item.source, 1)
            if span and span.end is not None and item.end > item.start:
                return 1000 if span.end - span.start > 30 * (item.end - item.start) else 1
    return 1


def _list_ranges(parts: Sequence[Segment]) -> list[ContentRange]:
    times = [-math.inf, *(part.start for part in parts[1:]), math.inf]
    positions: Sequence[float] = count_leading_characters(parts)
    if not positions[-1]:
        positions = [*(part.start - parts[0].start for part in parts), parts[-1].end - parts[0].start]
    fractions = [position / (positions[-1] or 1) for position in positions]
    return list(map(ContentRange, pairwise(fractions), pairwise(times), strict=True))


def _build_key(span: Span | Segment, speaker: str | None = None) -> tuple[float, float, str | None]:
    return round(span.start, 3), round(span.end or 0.0, 3), speaker


class RecordingEditor:
    """Applies one recording's change to the objects that belong to it."""

    def __init__(self, change: RecordingChange, are_names_carried: bool) -> None:
        self._are_names_carried = are_names_carried
        self._revision = change.revision
        self._ticks = infer_ticks_per_second([segment for segment, _ in change.replacements])
        self._parts_by_id: dict[int, tuple[Segment, Sequence[Segment]]] = {}
        self._speakers_by_word: dict[tuple[float, float, str | None], str | None] = {}
        self._splits_by_span: dict[tuple[float, float, str | None], tuple[Segment, Sequence[Segment]]] = {}
        self._timelines: dict[str | None, list[Segment]] = {}
        self._speaker_fields: dict[str | None, dict[fields.Path, Json]] = {}
        self._next_id = 0
        for segment, parts in change.replacements:
            self._index_segment(segment, parts)
        for timeline in self._timelines.values():
            timeline.sort(key=lambda part: part.start)

    def _index_segment(self, segment: Segment, parts: Sequence[Segment]) -> None:
        self._timelines.setdefault(segment.speaker, []).extend(parts)
        if len(parts) > 1:
            self._splits_by_span[_build_key(segment)] = segment, parts
        items = list_source_items(segment)
        if segment.speaker not in self._speaker_fields and (
            item_speaker_fields := fields.read_speaker_fields(items[0].source)
        ):
            self._speaker_fields[segment.speaker] = item_speaker_fields
        if isinstance(segment.source, dict):
            self._parts_by_id[id(segment.source)] = segment, parts
            if type(number := segment.source.get("id")) is int:
                self._next_id = max(self._next_id, number + 1)
            words = fields.find_words(segment.source)
        else:
            words = [
                {"text": word.text, "start": word.start * self._ticks, "segment": word} for word in items
            ]
        for part, content_range in zip(parts, _list_ranges(parts), strict=True):
            for word in fields.slice_words(words, content_range, self._ticks) if len(parts) > 1 else words:
                if segment.source is None:
                    item = word["segment"]
                    self._parts_by_id[id(item.source)] = item, [item._replace(speaker=part.speaker)]
                    self._speakers_by_word[_build_key(item, item.speaker)] = part.speaker
                elif (speaker := fields.read_speaker(word)) and (span := fields.read_span(word, self._ticks)):
                    new_speaker = part.speaker if speaker == segment.speaker else self._rename(speaker)
                    self._speakers_by_word[_build_key(span, speaker)] = new_speaker

    def _rename(self, speaker: str | None) -> str | None:
        return self._revision.renames.get(speaker or "", speaker)

    def edit_element(self, node: Json, key: str, inherited: _SpeakerMap) -> list[Json]:
        """Return the corrected copies of `node`, an element of the array named `key`.

        `inherited` maps the speaker of the enclosing segment, or of the previous word, to the corrected one.
        """
        is_timed = fields.normalize_key(key) in _TIMED_ARRAY_KEYS
        if not isinstance(node, dict):
            is_span = (
                is_timed and isinstance(node, list) and not any(isinstance(c, dict | list) for c in node)
            )
            return [self._shift_node(node, 0) if is_span else self._edit_children(node, key, {})]
        speaker, span = fields.read_speaker(node), fields.read_span(node, self._ticks)
        source = self._parts_by_id.get(id(node)) or self._parts_by_id.get(id(node.get("value")))
        if source and not span and self._revision.offset > 0:
            node = fields.insert_zero_start(node)
        if not (source or speaker or (is_timed and span)):
            return [self._edit_children(node, key, inherited)]
        # Lhotse's supervisions are relative to their cut.
        origin = source[0].end - span.end if source and span and span.end is not None else 0.0
        origin = origin if abs(origin) > 1e-6 else 0.0
        segment, parts = source or self._match_parts(node, speaker, span, inherited)
        copies = []
        for part, copy in zip(parts, self._split_node(node, parts, origin), strict=True):
            copy = self._edit_children(copy, key, {segment.speaker: part.speaker})
            if speaker and segment.speaker and part.speaker and part.speaker != speaker:
                copy = self._replace_speaker(copy, speaker, part.speaker)
            elif source and not speaker and part.speaker and self._are_names_carried:
                copy["speaker"] = part.speaker  # The reader carried the previous segment's name forward.
            copies.append(self._shift_node(copy, origin))
        return copies

    def _match_parts(
        self, node: Json, speaker: str | None, span: Span | None, inherited: _SpeakerMap
    ) -> tuple[Segment, Sequence[Segment]]:
        """Return the old and new turns of an object that repeats, groups or subdivides the turns."""
        segment = Segment(span.start if span else 0, (span and span.end) or 0, speaker)
        if (
            span
            and (split := self._splits_by_span.get(_build_key(span)))
            and speaker in (None, split[0].speaker)
        ):
            return split
        if speaker and (words := fields.find_words(node)):
            return segment, list(self._group_words(segment, words))
        new_speaker = self._look_up_speaker(speaker, span) if speaker else None
        return segment, [
            segment._replace(speaker=new_speaker or inherited.get(speaker) or self._rename(speaker))
        ]

    def _group_words(self, segment: Segment, words: Sequence[Json]) -> Iterator[Segment]:
        """Yield a part for each run of words with one corrected speaker. Untimed ones continue a run."""
        rows: list[Segment] = []
        for word in words:
            span = fields.read_span(word, self._ticks)
            speaker = self._look_up_speaker(segment.speaker, span)
            previous = rows[-1] if rows else Segment(segment.start, segment.start, None)
            times = (span.start, span.end or span.start) if span else (previous.end, previous.end)
            rows.append(Segment(*times, speaker or previous.speaker, fields.read_text(word)))
        first = next((row.speaker for row in rows if row.speaker), self._rename(segment.speaker))
        for speaker, group in groupby(rows, lambda row: row.speaker or first):
            run = list(group)
            yield Segment(run[0].start, run[-1].end, speaker, "".join(row.text or "" for row in run))

    def _look_up_speaker(self, speaker: str | None, span: Span | None) -> str | None:
        if span is None:
            return None
        if (key := _build_key(span, speaker)) in self._speakers_by_word:
            return self._speakers_by_word[key]
        timeline, time = self._timelines.get(speaker, []), fields.get_midpoint(span)
        index = bisect_right(timeline, time, key=lambda part: part.start) - 1
        return timeline[index].speaker if index >= 0 and time <= timeline[index].end else None

    def _split_node(self, node: Json, parts: Sequence[Segment], origin: float) -> Iterator[Json]:
        if len(parts) == 1:
            yield node
            return
        for index, (part, content_range) in enumerate(zip(parts, _list_ranges(parts), strict=True)):
            copy = fields.slice_content(node, content_range, self._ticks)

            def convert(span: Span, index: int = index, part: Segment = part) -> Span:
                is_last = index == len(parts) - 1
                return Span(
                    part.start - origin if index else span.start, span.end if is_last else part.end - origin
                )

            copy = fields.map_span(copy, self._ticks, convert)
            if index and type(node.get("id")) is int:
                copy["id"], self._next_id = self._next_id, self._next_id + 1
            elif index and isinstance(node.get("id"), str):
                copy["id"] = _derive_id(node["id"], str(index + 1))
            yield copy

    def _edit_children(self, node: Json, key: str, inherited: _SpeakerMap) -> Json:
        if isinstance(node, dict):
            return {name: self._edit_children(child, name, inherited) for name, child in node.items()}
        if not isinstance(node, list):
            return node
        numbers = (child.get("id") for child in node if isinstance(child, dict))
        self._next_id = max([self._next_id, *(number + 1 for number in numbers if type(number) is int)])
        elements: list[Json] = []
        previous: dict[str | None, str | None] = {}
        for child in node:
            # Speechmatics' speaker is in the word's alternatives, which `_replace_speaker` has access to.
            is_field = fields.normalize_key(key) == "alternatives" and fields.read_speaker(child)
            elements += [child] if is_field else self.edit_element(child, key, inherited or previous)
            if not inherited and (speaker := fields.read_speaker(child)):
                previous = {speaker: fields.read_speaker(elements[-1])}
        return elements

    def _shift_node(self, node: Json, origin: float) -> Json:
        if not self._revision.offset:
            return node

        def shift_time(time: float) -> float:
            return self._revision.shift_time(time + origin) - origin

        return fields.map_span(
            node,
            self._ticks,
            lambda span: Span(shift_time(span.start), None if span.end is None else shift_time(span.end)),
        )

    def _replace_speaker(self, node: Json, old: str, new: str) -> Json:
        """Copy the fields of an existing speaker. A new label takes the type of the value it replaces."""
        existing, is_renamed = self._speaker_fields.get(new, {}), self._rename(old) == new
        for path, value in fields.read_speaker_fields(node).items():
            is_label = fields.parse_speaker(value) == old
            if path in existing:
                value = existing[path]
            elif isinstance(value, dict):
                value = {**value, "name": new}
                value |= {"id": _derive_id(str(uuid.NIL), new)} if "id" in value and not is_renamed else {}
            elif is_label or (isinstance(value, str) and not is_renamed):
                value = (
                    int(new) if not isinstance(value, str) and re.fullmatch(r"0|[1-9]\d{0,8}", new) else new
                )
            node = fields.replace_value(node, path, value)
        return node


def _derive_id(old_id: str, suffix: str) -> str:
    """Return a new id, which is a UUID if `old_id` is one."""
    if not re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", old_id):
        return f"{old_id}-{suffix}"
    new_id = str(uuid.uuid5(uuid.UUID(old_id), suffix))
    return new_id if old_id.islower() else new_id.upper()
