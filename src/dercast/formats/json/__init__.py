"""JSON and JSON Lines: detecting the vendor of a document. Each vendor is a module of this package."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from dercast.core.turns import Turns
from dercast.formats.errors import NoSpeakersError, ParseError, UnknownFormatError, truncate_repr
from dercast.formats.input_file import InputFile
from dercast.formats.json import nemo
from dercast.formats.json.dercast import format_turns
from dercast.formats.json.layout import Layout, Vendor
from dercast.formats.json.values import (
    SCHEMA_ERRORS,
    Json,
    get_field,
    get_items,
    get_records,
    iterate_objects,
    normalize_keys,
    parse_json,
)
from dercast.formats.registry import JSON_VENDORS
from dercast.formats.transcript import Transcript

__all__ = ["format_turns", "parse_document", "parse_turns"]

_UNFINISHED_STATUSES = {"error", "failed", "canceled", "rejected", "queued", "processing", "created"}
_UNFINISHED_STATUSES |= {"pending", "running", "in_progress"}
_TEXT_KEYS = {"text", "transcript", "fulltranscript", "content", "word", "body", "display", "value"}
# The keys of segments and words in transcripts that were made without diarization.
_UNDIARIZED_KEYS = {"id", "seek", "start", "end", "starttime", "endtime", "duration", "type", "channel"}
_UNDIARIZED_KEYS |= {"speaker", "speakerid", "words", "chars", "language", "punctuatedword", *_TEXT_KEYS}
_UNDIARIZED_KEYS |= {"temperature", "confidence", "score", "probability", "nospeechprob", "logprob"}


def parse_turns(file: InputFile) -> Transcript | dict[str, Turns]:
    value = parse_json(file.text)
    vendor_name = None if file.format == "json" else file.format
    if vendor_name == "nemo" or (vendor_name is None and nemo.is_manifest(value)):
        if file.is_in_directory and vendor_name is None:
            raise UnknownFormatError("a NeMo manifest, which is read only when it is named")
        return nemo.read_manifest_turns(get_records(value), file)
    return parse_document(value, vendor_name)


def parse_document(value: Json, vendor_name: str | None = None) -> Transcript:
    """Parse a decoded JSON value. Each segment's `source` is its object in `value`, which is not modified.

    Without `vendor_name`, the first vendor and layout that match and have speakers are used.
    """
    document = normalize_keys(value)
    _validate_job_status(document)
    names = [vendor_name] if vendor_name else [name for name in JSON_VENDORS if name != "nemo"]
    unlabeled = None
    for name in names:
        vendor = _load_vendor(name)
        try:
            for transcript in _iterate_transcripts(vendor, document, is_named=bool(vendor_name)):
                if transcript.has_speakers:
                    return transcript
                if unlabeled is None and (
                    vendor_name or not vendor.is_generic or _is_undiarized(transcript, document)
                ):
                    unlabeled = transcript
        except SCHEMA_ERRORS:
            raise ParseError(f"does not follow the schema of {name} JSON; pass the file unedited") from None
    if unlabeled is not None:
        return unlabeled
    if not _has_content(document):
        layouts = (layout for name in names for layout in _load_vendor(name).layouts)
        if document == [] or any(get_items(document, layout.items) == [] for layout in layouts):
            return Transcript({})
    elif isinstance(document, dict) and document.keys() <= {
        "text",
        "usage",
        "language",
        "duration",
        "logprobs",
    }:
        raise NoSpeakersError
    if vendor_name:
        raise ParseError(
            f"does not follow the schema of {vendor_name} JSON; omit `format` to detect the layout"
        )
    raise UnknownFormatError("unknown JSON layout")


def _load_vendor(name: str) -> Vendor:
    vendor: Vendor = import_module(f"{__name__}.{name.replace('-', '_')}").VENDOR
    return vendor


def _iterate_transcripts(vendor: Vendor, document: Json, *, is_named: bool) -> Iterator[Transcript]:
    if (vendor.parse or not is_named) and not vendor.detect(document):
        return
    if vendor.parse:
        yield vendor.parse(document)
    layouts: tuple[Layout, ...] = vendor.layouts
    if is_named and layouts and isinstance(document, list):  # the vendor's array, saved without its envelope
        layouts += (replace(layouts[0], items="[]"),)
    for layout in layouts:
        if layout.matches(document):
            yield layout.parse(document)


def _validate_job_status(document: Json) -> None:
    status = get_field(document, "status|job_status|job.status")
    is_job = get_field(document, "job_id|job_name|audio_url|request_id|created_on|job.id") is not None
    if is_job and str(status).lower() in _UNFINISHED_STATUSES:
        raise ParseError(f"the job's status is {truncate_repr(status)}; save the result of a finished job")


def _has_content(document: Json) -> bool:
    """Whether the document has any text, or an array element that could be a timed segment."""
    return any(
        any(isinstance(node.get(key), str) and node[key].strip() for key in _TEXT_KEYS)
        or (is_element and sum(isinstance(child, int | float) for child in node.values()) > 1)
        or (is_element and any("speaker" in key and child for key, child in node.items()))
        for node, is_element in iterate_objects(document)
    )


def _is_undiarized(transcript: Transcript, document: Json) -> bool:
    """Whether a transcript without speakers has no unread field that could contain them."""
    if any(
        key not in _UNDIARIZED_KEYS and isinstance(child, str | int | dict)
        for segments in transcript.recordings.values()
        for segment in segments
        for key, child in (normalize_keys(segment.source) or {}).items()
    ):
        return False
    return not any(
        child and ("speaker" in key or "diariz" in key) and key not in _UNDIARIZED_KEYS
        for node, _ in iterate_objects(document)
        for key, child in node.items()
    )
