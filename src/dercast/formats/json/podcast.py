"""The Podcast Namespace's JSON transcript, whose segments are phrases or words, with optional end times."""

from dataclasses import replace
from itertools import accumulate

from dercast.formats.cue_speakers import CARRY_FORWARD_NOTE, is_named_only_at_changes
from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import Json, get_field, get_items
from dercast.formats.transcript import Transcript

_SEGMENTS = Layout("segments[]", "startTime", "endTime", text="body", is_end_optional=True, are_words=None)


def _parse_segments(document: Json) -> Transcript:
    transcript = _SEGMENTS.parse(document)
    names = [get_field(item.value, "speaker") for item in get_items(document, _SEGMENTS.items) or ()]
    if not is_named_only_at_changes(names, min_nameless_count=2):
        return transcript
    segments = accumulate(
        transcript.recordings[None],
        lambda previous, segment: (
            segment
            if segment.speaker or get_field(segment.source, "speaker")
            else segment._replace(speaker=previous.speaker)
        ),
    )
    return replace(transcript, recordings={None: list(segments)}, notes=(CARRY_FORWARD_NOTE,))


VENDOR = Vendor(detect=_SEGMENTS.matches, parse=_parse_segments, is_generic=True)
