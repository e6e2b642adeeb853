"""Label Studio's JSON and JSON-MIN exports of audio regions: a task for each recording."""

import re
from urllib.parse import unquote

from dercast.formats.errors import ParseError
from dercast.formats.ids import get_ids_from_paths
from dercast.formats.json.layout import Vendor
from dercast.formats.json.values import Json, get_field, get_items, get_records
from dercast.formats.labels import is_placeholder, is_sound
from dercast.formats.segments import Segment, parse_segment
from dercast.formats.transcript import Transcript

_UPLOAD_PREFIX = re.compile(r"(/data/)?upload/\d+/[0-9a-f]{8}-")


def _is_label_studio(document: Json) -> bool:
    results = get_items(document, "[].annotations[].result[]|[].predictions[].result[]") or ()
    return any(get_field(item.value, "value.labels") for item in results) or any(
        map(_get_minimal_regions, get_records(document))
    )


def _get_minimal_regions(task: Json) -> list[Json]:
    """Return the regions of a JSON-MIN task, which are under the name of the Labels tag."""
    if get_field(task, "annotation_id|annotator|audio") is None:
        return []
    arrays = (value for value in task.values() if get_field(value, "0.labels") and get_field(value, "0.end"))
    return next(arrays, [])


def _parse_tasks(document: Json) -> Transcript:
    tasks = get_records(document)
    paths = list(map(_get_audio_path, tasks))
    ids = get_ids_from_paths(filter(None, paths))
    recordings: dict[str | None, list[Segment]] = {}
    notes = set()
    for number, (task, path) in enumerate(zip(tasks, paths, strict=True), 1):
        annotations = [entry for entry in task.get("annotations") or () if not entry.get("wascancelled")]
        annotations = [entry for entry in annotations if entry.get("groundtruth")] or annotations
        annotations = annotations or task.get("predictions") or []
        if len(annotations) > 1:
            notes.add("a task has several annotations and no single ground truth, so the last was read")
        regions = _merge_results(annotations[-1]["result"]) if annotations else _get_minimal_regions(task)
        if not annotations and not regions:  # not annotated, which is different from silent
            continue
        if ids.get(path) in recordings:
            message = "a second task or annotation for the same audio; export only one"
            raise ParseError(message, f"task {number}", code="duplicate_id")
        recordings[ids.get(path)] = [
            parse_segment(
                region["start"],
                region["end"],
                None if is_placeholder(label) or label.lower() == "speech" else label,
                get_field(region, "text.0"),
                location=f"task {number}",
                source=getattr(region, "source", None),
            )
            for region in regions
            for label in region.get("labels") or ["?"]
            if not is_sound(label)
        ]
    return Transcript(recordings, notes=tuple(notes))


def _merge_results(results: Json) -> list[Json]:
    """Merge a region's labels and its transcription, which are separate results with one id."""
    regions: dict[object, Json] = {}
    for index, result in enumerate(results):
        if get_field(result, "value.start") is not None:
            value: dict[str, Json] = result["value"]
            regions.setdefault(result.get("id", index), value).update(value)
    return list(regions.values())


def _get_audio_path(task: Json) -> str:
    url = str(get_field(task.get("data", task), "audio|audio_url|url|video") or "")
    return _UPLOAD_PREFIX.sub("", unquote(url.partition("?d=")[2] or url.partition("?")[0]))


VENDOR = Vendor(detect=_is_label_studio, parse=_parse_tasks)
