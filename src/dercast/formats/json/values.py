"""Parsing JSON text, and addressing values by paths that ignore the case and underscores of keys."""

import json
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from dercast.formats.errors import NestingDepthError, ParseError
from dercast.formats.registry import MAX_NESTING_DEPTH

type Json = Any

SCHEMA_ERRORS = (AttributeError, LookupError, OverflowError, TypeError)
"""What indexing a document raises when its shape differs from its vendor's schema."""

_WHITESPACE = re.compile(r"\s*")


class JsonObject(dict[str, Json]):
    """A copy of the object `source` with normalized keys."""

    __slots__ = ("source",)
    source: dict[str, Json]


class Item(NamedTuple):
    """An element of an array. `parent` is the element of the enclosing array, or the document."""

    value: Json
    parent: Json = None
    parent_index: int = 0


def parse_json(text: str) -> Json:
    """Parse one document, or return the list of several that follow one another, as in JSON Lines."""
    decoder = json.JSONDecoder()
    documents = []
    position = 0
    try:
        while (whitespace := _WHITESPACE.match(text, position)) and whitespace.end() < len(text):
            document, position = decoder.raw_decode(text, whitespace.end())
            documents.append(document)
    except json.JSONDecodeError as error:
        message = f"not valid JSON ({error.msg}); if it is truncated, save it again"
        raise ParseError(message, f"line {error.lineno}") from None
    except RecursionError:
        raise NestingDepthError from None
    except ValueError:
        raise ParseError("contains a number with thousands of digits; correct it") from None
    return documents[0] if len(documents) == 1 else documents


def normalize_keys(value: Json, depth: int = 0) -> Json:
    """Copy `value` with every object as a `JsonObject`.

    A vendor's REST service, client libraries and portals spell one key startTime, start_time or StartTime.
    """
    if not isinstance(value, (dict, list, tuple)):
        return value
    if depth >= MAX_NESTING_DEPTH:
        raise NestingDepthError
    if not isinstance(value, dict):
        return [normalize_keys(child, depth + 1) for child in value]
    copy = JsonObject({_normalize_key(key): normalize_keys(child, depth + 1) for key, child in value.items()})
    copy.source = value
    return copy


def get_field(value: Json, paths: str, item: Item | None = None) -> Json:
    """Return the first non-null value at `paths`, or None.

    Alternatives are separated by "|" and steps by ".", and a number indexes an array. A path that starts
    with "^" is relative to `item.parent`, and "#" is `item.parent_index`.
    """
    for origin, steps in _compile_paths(paths):
        node = value
        if origin and item:
            node = item.parent if origin == "^" else item.parent_index
        for step in steps:
            if isinstance(node, dict):
                node = node.get(step)
            else:
                node = (
                    node[int(step)]
                    if isinstance(node, list) and step.isdigit() and int(step) < len(node)
                    else None
                )
        if node is not None:
            return node
    return None


def get_items(document: Json, paths: str) -> list[Item] | None:
    """Return the elements at the first of `paths` that has any, such as "results[].words[]|words[]".

    A leading "[]" is the document itself, as an array or as one record. Returns None if no array exists.
    """
    items: list[Item] | None = None
    for path in paths.split("|"):
        parents = [Item(document)]
        exists = False
        for field in path.split("[]")[:-1]:
            arrays = [
                (
                    index,
                    parent.value,
                    get_field(parent.value, field.lstrip(".")) if field else get_records(parent.value),
                )
                for index, parent in enumerate(parents)
            ]
            arrays = [entry for entry in arrays if isinstance(entry[2], list)]
            exists = bool(arrays) or (exists and not parents)
            parents = [Item(value, parent, index) for index, parent, array in arrays for value in array]
        if parents:
            return parents
        items = [] if exists else items
    return items


def get_records(document: Json) -> list[Json]:
    return document if isinstance(document, list) else [document]


def iterate_objects(value: Json, is_element: bool = False) -> Iterator[tuple[JsonObject, bool]]:
    """Yield every object in `value`, and whether it is an element of an array."""
    if isinstance(value, JsonObject):
        yield value, is_element
        for child in value.values():
            yield from iterate_objects(child)
    elif isinstance(value, list):
        for child in value:
            yield from iterate_objects(child, True)


@lru_cache(4096)
def _normalize_key(key: object) -> str:
    return key.lower().replace("_", "") if isinstance(key, str) and key.isidentifier() else str(key)


@cache
def _compile_paths(paths: str) -> list[tuple[str, list[str]]]:
    return [
        (path[0] if path[0] in "^#" else "", [_normalize_key(step) for step in re.findall(r"\w+", path)])
        for path in paths.split("|")
        if path
    ]
