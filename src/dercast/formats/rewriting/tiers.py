"""Praat and ELAN files. A correction moves speech between tiers, so they are rebuilt from the turns."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dercast.formats import textgrid
from dercast.formats.labels import NO_SPEAKER
from dercast.formats.rewriting.base import RecordingChange, Rewriter
from dercast.formats.segments import Segment, merge_words
from dercast.formats.transcript import build_turns
from dercast.formats.xml import parse_xml

_NOTE = "the output has a tier for each speaker; other tiers are not copied"


def _list_segments(changes: Mapping[str, RecordingChange]) -> list[Segment]:
    [change] = changes.values()
    return [change.shift_segment(part) for _, parts in change.replacements for part in parts]


class TextGridRewriter(Rewriter):
    note = _NOTE

    def rewrite(self, changes: Mapping[str, RecordingChange], is_exclusive: bool) -> str:
        [scale] = [change.ticks_per_second for change in changes.values()]
        segments = [s._replace(start=s.start * scale, end=s.end * scale) for s in _list_segments(changes)]
        return textgrid.format_turns(build_turns(segments))


class ElanRewriter(Rewriter):
    note = _NOTE

    def rewrite(self, changes: Mapping[str, RecordingChange], is_exclusive: bool) -> str:
        original = parse_xml(self.file.text)
        root = Element(original.tag, original.attrib)
        root.extend([*original.iterfind("LICENSE"), *original.iterfind("HEADER")])
        time_order = SubElement(root, "TIME_ORDER")
        segments_by_speaker: dict[str, list[Segment]] = {}
        for segment in _list_segments(changes):
            if segment.end > segment.start:
                segments_by_speaker.setdefault(segment.speaker or NO_SPEAKER, []).append(segment)

        def add_time_slot(time: float) -> str:
            slot_id = f"ts{len(time_order) + 1}"
            SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(round(time * 1000)))
            return slot_id

        for speaker, segments in segments_by_speaker.items():
            tier = SubElement(
                root, "TIER", LINGUISTIC_TYPE_REF="speech", PARTICIPANT=speaker, TIER_ID=speaker
            )
            # A tier's annotations may touch but not overlap.
            for segment in merge_words(segments, max_pause=-1e-9):
                annotation = SubElement(
                    SubElement(tier, "ANNOTATION"),
                    "ALIGNABLE_ANNOTATION",
                    ANNOTATION_ID=f"a{len(time_order) // 2 + 1}",
                    TIME_SLOT_REF1=add_time_slot(segment.start),
                    TIME_SLOT_REF2=add_time_slot(segment.end),
                )
                SubElement(annotation, "ANNOTATION_VALUE").text = segment.text
        for last_id in root.iterfind("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']"):
            last_id.text = str(len(time_order) // 2)
        SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="speech", TIME_ALIGNABLE="true")
        indent(root, "    ")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
