"""Azure AI Speech: batch transcription, fast transcription and Video Indexer."""

import re
from dataclasses import replace

from dercast.formats.errors import ParseError, truncate_repr
from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import Json, get_field

_FAILURE_STATUSES = {"nomatch", "initialsilencetimeout", "babbletimeout", "error", "failure"}
_ISO_DURATION = re.compile(r"PT(?=\d)(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d+)?)S)?")


def _parse_iso_duration(value: Json, field_name: str) -> float:
    if not (match := _ISO_DURATION.fullmatch(str(value))):
        raise ParseError(f"the {field_name} {truncate_repr(value)} is not a time such as PT1M2.5S")
    hours, minutes, seconds = map(float, match.groups("0"))
    return hours * 3600 + minutes * 60 + seconds


_PHRASES = Layout(
    "recognizedPhrases[]|phrases[]",
    end="",
    text="nBest.0.display|text",
    is_skipped=lambda item: str(get_field(item, "recognitionStatus")).lower() in _FAILURE_STATUSES,
    label_scope="channel",
)

VENDOR = Vendor(
    (
        replace(_PHRASES, start="offsetInTicks", duration="durationInTicks", ticks_per_second=10_000_000),
        replace(_PHRASES, start="offsetMilliseconds", duration="durationMilliseconds", ticks_per_second=1000),
        replace(
            _PHRASES,
            start="offset",
            duration="duration",
            ticks_per_second=1,
            convert_time=_parse_iso_duration,
        ),
    )
)
