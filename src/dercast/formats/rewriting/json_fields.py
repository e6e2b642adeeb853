"""Reading and replacing the times, speaker and text of a JSON segment or word, under any vendor's names.

Every function returns a copy and leaves its argument unchanged.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from dercast.core.revision import count_characters, split_words
from dercast.formats.errors import ParseError
from dercast.formats.json.values import Json
from dercast.formats.rewriting.base import format_time_like
from dercast.formats.segments import parse_label, parse_time

type Path = tuple[str | int, ...]

# Keys are lowercase and without underscores. Each entry is start, end, duration and ticks per second.
_SPAN_FIELDS = (
    ("offsetinticks", "", "durationinticks", 10**7),
    ("offsetmilliseconds", "", "durationmilliseconds", 1000),
    ("offset", "", "duration", None),
    ("start", "end", "duration", None),
    ("starttime", "endtime", "duration", None),
    ("startms", "endms", "durationms", 1000),
    ("beginoffsetmillis", "endoffsetmillis", "", 1000),
    ("starttimeseconds", "endtimeseconds", "", 1),
    ("startoffset", "endoffset", "", None),
    ("from", "to", "", None),
    ("ts", "endts", "", None),
    ("timestamp.0", "timestamp.1", "", None),
    ("timestamp", "endtimestamp", "", None),
    ("offsets.from", "offsets.to", "", 1000),
    ("timestamps.from", "timestamps.to", "", None),
    ("value.start", "value.end", "", None),
)
_SPEAKER_FIELDS = (
    *("speaker", "speakerid", "speakerlabel", "speakername", "spk", "speakertag"),
    *("participantid", "participantrole", "alternatives.0.speaker", "value.labels.0", "labels.0"),
)
_TEXT_KEYS = ("text", "transcript", "punctuatedword", "word", "words", "content", "body", "sentence", "value")
_TEXT_KEYS += ("display", "displaytext", "lexical", "itn", "maskeditn", "rawtext", "textseg", "char")  # type: ignore[assignment]
WORD_ARRAY_KEYS = ("words", "displaywords", "items", "elements", "sentences", "tokens", "chars", "timestamp")
_CONTAINER_KEYS = ("nbest", "alternatives", "value")
_TOKEN = re.compile(r"\S*\w|\S")
_CLOCK_RANGE = re.compile(r"([\d:.,]+)(\s*(?:-->|[-\u2013])\s*)([\d:.,]+)")
_ISO_DURATION = re.compile(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


class Span(NamedTuple):
    start: float
    end: float | None


class _SpanPaths(NamedTuple):
    start: Path
    end: Path | None
    duration: Path | None
    ticks_per_second: int | None


def normalize_key(key: str) -> str:
    return key.lower().replace("_", "")


def _resolve_path(keys: Sequence[str], field: str) -> Path | None:
    first, *steps = field.split(".")
    key = next((key for key in keys if first and normalize_key(key) == first), None)
    return None if key is None else (key, *(int(step) if step.isdigit() else step for step in steps))


@lru_cache(1024)
def _list_span_paths(keys: tuple[str, ...]) -> list[_SpanPaths]:
    return [
        _SpanPaths(start_path, _resolve_path(keys, end), _resolve_path(keys, duration), ticks_per_second)
        for start, end, duration, ticks_per_second in _SPAN_FIELDS
        if (start_path := _resolve_path(keys, start))
    ]


@lru_cache(1024)
def _list_paths(keys: tuple[str, ...], fields: tuple[str, ...]) -> list[Path]:
    return [path for field in fields if (path := _resolve_path(keys, field))]


def get_value(node: Json, path: Path | None) -> Json:
    for step in path or ():
        if isinstance(step, int):
            node = node[step] if isinstance(node, list) and step < len(node) else None
        else:
            node = node.get(step) if isinstance(node, dict) else None
    return node if path else None


def replace_value(node: Json, path: Path, value: Json) -> Json:
    if not path:
        return value
    copy = node.copy()
    copy[path[0]] = replace_value(node[path[0]], path[1:], value)
    return copy


def _decode_time(value: Json, ticks_per_second: int) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value / ticks_per_second
    try:
        if isinstance(value, dict) and value.keys() <= {"seconds", "nanos"}:
            return parse_time(value.get("seconds", 0), "") + parse_time(value.get("nanos", 0), "") / 1e9
        if isinstance(value, str) and (iso := _ISO_DURATION.fullmatch(value)):
            return sum(parse_time(part, "") * 60**power for power, part in enumerate(iso.groups("0")[::-1]))
        if isinstance(value, str):
            return parse_time(value.removesuffix("s"), "", 1 if value.endswith("s") else ticks_per_second)
    except ParseError:  # A field with a time's name can contain anything, such as a date.
        pass
    return None


def _encode_time(template: Json, seconds: float, ticks_per_second: int) -> Json:
    if (old := _decode_time(template, ticks_per_second)) is None or abs(old - seconds) < 1e-7:
        return template
    if isinstance(template, dict):
        whole, nanos = divmod(round(seconds * 1e9), 10**9)
        return {"seconds": type(template.get("seconds", 0))(whole), "nanos": nanos}
    if isinstance(template, str):
        return format_time_like(template, seconds * (1 if re.search("[:sS]", template) else ticks_per_second))
    value = round(seconds * ticks_per_second, 6)
    return round(value) if isinstance(template, int) and (ticks_per_second > 1 or not value % 1) else value


def _iterate_spans(node: Json, ticks_per_second: int) -> Iterator[tuple[Span, _SpanPaths]]:
    """Yield each notation of the node's times. `ticks_per_second` is for fields that state no unit."""
    candidates = _list_span_paths(tuple(node)) if isinstance(node, dict) else []
    if isinstance(node, list) and len(node) in (2, 3):  # [start, end] or [word, start, end]
        candidates = [_SpanPaths((len(node) - 2,), (len(node) - 1,), None, None)]
    for paths in candidates:
        ticks, value = paths.ticks_per_second or ticks_per_second, get_value(node, paths.start)
        if isinstance(value, str) and (match := _CLOCK_RANGE.fullmatch(value)) and ":" in value:
            value, end = match[1], _decode_time(match[3], ticks)
        else:
            end = _decode_time(get_value(node, paths.end), ticks)
        if (start := _decode_time(value, ticks)) is not None:
            if end is None and (duration := _decode_time(get_value(node, paths.duration), ticks)) is not None:
                end = start + duration
            yield Span(start, end), paths._replace(ticks_per_second=ticks)


def read_span(node: Json, ticks_per_second: int) -> Span | None:
    return next((span for span, _ in _iterate_spans(node, ticks_per_second)), None)


def map_span(node: Json, ticks_per_second: int, convert: Callable[[Span], Span]) -> Json:
    """Apply `convert` to every notation of the node's times."""
    for span, paths in list(_iterate_spans(node, ticks_per_second)):
        (start, end), ticks = convert(span), paths.ticks_per_second or 1
        value = get_value(node, paths.start)
        if isinstance(value, str) and (match := _CLOCK_RANGE.fullmatch(value)):
            times = _encode_time(match[1], start, ticks), _encode_time(match[3], end or start, ticks)
            node = replace_value(node, paths.start, match[2].join(times))
            continue
        duration = None if end is None else end - start
        for path, seconds in ((paths.start, start), (paths.end, end), (paths.duration, duration)):
            if path and seconds is not None and (template := get_value(node, path)) is not None:
                node = replace_value(node, path, _encode_time(template, seconds, ticks))
    return node


def insert_zero_start(node: Json) -> Json:
    """Add the start that Google omits where it is zero."""
    for (key,) in _list_paths(tuple(node), ("endtime", "endoffset")):
        if (start_key := str(key).replace("end", "start")) not in node:
            return {start_key: _encode_time(node[key], 0.0, 1), **node}
    return node


def read_speaker_fields(node: Json) -> dict[Path, Json]:
    """Return the fields that identify the speaker. The first one is the label."""
    paths = _list_paths(tuple(node), _SPEAKER_FIELDS) if isinstance(node, dict) else []
    return {path: value for path in paths if (value := get_value(node, path)) not in (None, "")}


def parse_speaker(value: Json) -> str | None:
    value = value.get("name") if isinstance(value, dict) else value
    return (
        parse_label(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else None
    )


def read_speaker(node: Json) -> str | None:
    return parse_speaker(next(iter(read_speaker_fields(node).values()), None))


def read_text(node: Json) -> str | None:
    paths = _list_paths(tuple(node), _TEXT_KEYS) if isinstance(node, dict) else []
    return next((text for path in paths if isinstance(text := get_value(node, path), str)), None)


def find_words(node: Json) -> list[Json]:
    """Return the node's first array of word objects."""
    fields = (*WORD_ARRAY_KEYS, "nbest.0.words", "nbest.0.displayWords")
    arrays = (get_value(node, path) for path in _list_paths(tuple(node), fields))
    return next((array for array in arrays if isinstance(get_value(array, (0,)), dict)), [])


class ContentRange(NamedTuple):
    """A part of a segment: in fractions of its characters, and in seconds for words without text."""

    fractions: tuple[float, float]
    times: tuple[float, float]


def slice_content(node: Json, content_range: ContentRange, ticks_per_second: int) -> Json:
    """Keep only the text and the words of a segment that are in `content_range`."""
    if isinstance(node, list):
        return [slice_content(child, content_range, ticks_per_second) for child in node]
    if isinstance(node, str):
        words = split_words(node)
        indices = _find_range(list(map(count_characters, words)), content_range.fractions)
        return node[: len(node) - len(node.lstrip())] + "".join(words[indices]).rstrip()
    if not isinstance(node, dict):
        return node
    copy = dict(node)
    for key, value in node.items():
        name = normalize_key(key)
        if name in WORD_ARRAY_KEYS and isinstance(value, list):
            tokens = _TOKEN.findall(read_text(node) or "")
            if len(tokens) == len(value) and all(type(item) is int for item in value):  # Amazon's item ids
                copy[key] = value[_find_range(list(map(len, tokens)), content_range.fractions)]
            elif name != "timestamp" or isinstance(get_value(value, (0,)), list):
                copy[key] = slice_words(value, content_range, ticks_per_second)
        elif name in _TEXT_KEYS or name in _CONTAINER_KEYS:
            copy[key] = slice_content(value, content_range, ticks_per_second)
    return copy


def slice_words(words: list[Json], content_range: ContentRange, ticks_per_second: int) -> list[Json]:
    sizes = [count_characters(read_text(word)) for word in words]
    spans = [] if any(sizes) else [read_span(word, ticks_per_second) for word in words]
    if spans and all(spans):
        start, end = content_range.times
        return [word for word, span in zip(words, spans, strict=True) if start <= get_midpoint(span) < end]  # type: ignore[arg-type]
    return words[_find_range(sizes if any(sizes) else [1] * len(words), content_range.fractions)]


def get_midpoint(span: Span) -> float:
    return (span.start + (span.end or span.start)) / 2


def _find_range(sizes: Sequence[int], fractions: tuple[float, float]) -> slice:
    """Return the items between two fractions of their total size. Empty items stay with the previous one."""
    positions = [0, *accumulate(sizes)]
    start, stop = (
        min(range(len(positions)), key=lambda i: (round(abs(positions[i] - fraction * positions[-1]), 6), -i))
        for fraction in fractions
    )
    return slice(start if fractions[0] else 0, stop)
