"""dercast's own JSON of turns."""

import json
from collections.abc import Mapping

from dercast.core.turns import Turns
from dercast.formats.errors import ParseError, truncate_repr
from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import Json, get_field, get_records
from dercast.formats.segments import Segment, parse_label
from dercast.formats.transcript import Transcript

FORMAT_VERSION = 1

_TURNS = Layout("turns[]", keeps_placeholders=True)


def _parse_recordings(document: Json) -> Transcript:
    recordings: dict[str | None, list[Segment]] = {}
    for record in get_records(document):
        if record["format"] != FORMAT_VERSION:
            raise ParseError(f"format {truncate_repr(record['format'])} is not supported; upgrade dercast")
        for recording in record["recordings"]:
            if not isinstance(recording["turns"], list):
                raise TypeError
            segments = _TURNS.parse(recording).recordings.get(None, [])
            recordings.setdefault(parse_label(recording.get("id")), []).extend(segments)
    return Transcript(recordings, is_unit_stated=True)


VENDOR = Vendor(
    detect=lambda document: get_field(document, "content|0.content") == "turns", parse=_parse_recordings
)


def format_turns(recordings: Mapping[str, Turns]) -> str:
    entries = [
        {
            "id": recording_id,
            "turns": [
                {
                    "start": round(start, 9),
                    "end": round(end, 9),
                    "speaker": speaker,
                    **({"text": text} if text else {}),
                }
                for start, end, speaker, text in turns.get_rows()
            ],
        }
        for recording_id, turns in recordings.items()
    ]
    document = {"format": FORMAT_VERSION, "content": "turns", "recordings": entries}
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"
