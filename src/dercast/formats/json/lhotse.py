"""Lhotse's supervisions, alone or in cuts. A mixed cut is a recording of its own."""

from collections.abc import Iterator

from dercast.formats.errors import annotate_error_location
from dercast.formats.json.layout import Vendor
from dercast.formats.json.values import Json, get_field, get_records
from dercast.formats.segments import Segment, label_by_channel, parse_label, parse_segment, parse_time
from dercast.formats.transcript import Transcript


def _is_lhotse(document: Json) -> bool:
    record = next(iter(get_records(document)), None)
    is_supervision = all(get_field(record, key) is not None for key in ("recording_id", "start", "duration"))
    return is_supervision or get_field(record, "supervisions|tracks.0.cut") is not None


def _parse_records(document: Json) -> Transcript:
    recordings: dict[str | None, list[Segment]] = {}
    for number, record in enumerate(get_records(document), 1):
        location = f"entry {number}"
        with annotate_error_location(location):
            mix_id = parse_label(record["id"]) if "tracks" in record else None
            if mix_id:
                recordings.setdefault(mix_id, [])
            # A cut's supervisions are relative to its start, and may begin before it.
            offset = parse_time(record["start"], "start") if "supervisions" in record else 0
            for supervision, start in _iterate_supervisions(record, offset):
                channel = (
                    None
                    if mix_id or isinstance(supervision.get("channel"), list)
                    else supervision.get("channel")
                )
                segment = parse_segment(
                    start,
                    None,
                    supervision.get("speaker"),
                    supervision.get("text"),
                    duration=supervision["duration"],
                    channel=channel,
                    location=location,
                    source=supervision.source,
                )
                recordings.setdefault(mix_id or parse_label(supervision["recordingid"]), []).append(segment)
    return Transcript({key: label_by_channel(segments) for key, segments in recordings.items()})


def _iterate_supervisions(record: Json, offset: float) -> Iterator[tuple[Json, float]]:
    """Yield each supervision and its start, given the start of `record` as `offset` in seconds."""
    if "tracks" in record:
        for track in record["tracks"]:
            if not track.get("mute"):
                yield from _iterate_supervisions(
                    track["cut"], offset + parse_time(track.get("offset", 0), "offset")
                )
    elif "supervisions" in record:
        for supervision in record["supervisions"]:
            yield supervision, offset + parse_time(supervision.get("start"), "start")
    elif record.get("type") != "PaddingCut" and "featvalue" not in record:
        yield record, offset + parse_time(record.get("start"), "start")


VENDOR = Vendor(detect=_is_lhotse, parse=_parse_records)
