"""MacWhisper: its list of segments, its structured export, and the metadata.json of a .whisper file."""

import re

from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import Json, get_field, get_items

_SEGMENTS = "segments[]|transcripts[]|[]"
_UUID = re.compile(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}")


def _split_time_range(value: Json, field_name: str) -> str | None:
    """Return one side of a range such as 00:04-00:09. A single time is a start."""
    start, *end = re.split(r"\s*(?:-->|[-\u2013])\s*", str(value), maxsplit=1)
    return start if field_name == "start" else next(iter(end), None)


def _is_macwhisper(document: Json) -> bool:
    if re.fullmatch(r"\d+:[\d:.,]+( ?(-->|[-\u2013]) ?[\d:.,]+)?", str(get_field(document, "0.timestamp"))):
        return True
    # The structured export has Whisper's field names, but uppercase UUIDs and integer milliseconds.
    segments = [item.value for item in get_items(document, _SEGMENTS) or ()]
    return bool(segments) and all(
        _UUID.fullmatch(str(get_field(segment, "id"))) and isinstance(get_field(segment, "end"), int)
        for segment in segments
    )


VENDOR = Vendor(
    (
        Layout(_SEGMENTS, speaker="speaker.name|speaker", ticks_per_second=1000),
        Layout("[]", "timestamp", "timestamp", convert_time=_split_time_range, is_end_optional=True),
    ),
    detect=_is_macwhisper,
)
