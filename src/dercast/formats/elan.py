"""ELAN annotation files."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

from dercast.formats.errors import ParseError, UnknownFormatError, truncate_repr
from dercast.formats.input_file import InputFile
from dercast.formats.segments import Segment, join_texts, parse_label, parse_segment
from dercast.formats.tiers import Tier, extract_speech
from dercast.formats.transcript import Transcript
from dercast.formats.xml import parse_xml


def parse_turns(file: InputFile) -> Transcript:
    root = parse_xml(file.text)
    if root.tag != "ANNOTATION_DOCUMENT":
        raise UnknownFormatError("unknown format: XML that is not an ELAN document")
    if any("frames" in header.get("TIME_UNITS", "") for header in root.iterfind("HEADER")):
        raise ParseError("its times are in video frames; save it again from ELAN, which uses milliseconds")
    slot_times = {
        slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    # A dependent tier subdivides or comments on its parent's annotations, so it adds no speech.
    tiers = [_parse_tier(tier, slot_times) for tier in root.iterfind("TIER") if not tier.get("PARENT_REF")]
    return Transcript({None: extract_speech(tiers)}, is_unit_stated=True)


def _parse_tier(tier: Element, slot_times: Mapping[str | None, str | None]) -> Tier:
    name = parse_label(tier.get("TIER_ID")) or ""
    segments = []
    # Annotations that meet at a slot with no time are joined into one segment.
    start, parts = None, []
    annotations = tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
    for annotation in annotations:
        start = start or slot_times.get(annotation.get("TIME_SLOT_REF1"))
        parts.append(Segment(0, 0, None, annotation.findtext("ANNOTATION_VALUE")))
        end_slot = annotation.get("TIME_SLOT_REF2")
        if (end := slot_times.get(end_slot)) or end_slot not in slot_times or annotation is annotations[-1]:
            location = (
                f"tier {truncate_repr(name)}, annotation {truncate_repr(annotation.get('ANNOTATION_ID'))}"
            )
            segments.append(
                parse_segment(start, end, None, join_texts(parts), ticks_per_second=1000, location=location)
            )
            start, parts = None, []
    return Tier(name, segments, parse_label(tier.get("PARTICIPANT")) or "")
