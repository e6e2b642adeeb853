"""Recording ids and speaker labels as identifiers: comparing, deriving and escaping them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from dercast.formats.errors import ParseError

_MEDIA_EXTENSION = re.compile(
    r"\.(wav|flac|mp[34]|m4a|aac|og[ga]|opus|webm|mkv|mov|sph|aiff?|wma|rttm)$", re.I
)


def format_rttm_field(text: str) -> str:
    """Return an id or label as one RTTM field, with underscores for whitespace."""
    return "_".join(text.replace(";;", "__").split()) or "_"


def normalize_id(recording_id: str) -> str:
    """Return the key under which ids are equal: RTTM has no spaces, and macOS file names are in NFD."""
    return format_rttm_field(unicodedata.normalize("NFC", recording_id))


def select_recording[T](values: Mapping[str, T], recording_id: str) -> T | None:
    """Return the only entry of `values`, else the one with `recording_id`, else None."""
    if len(values) == 1:
        return next(iter(values.values()))
    if recording_id in values:
        return values[recording_id]
    key = normalize_id(recording_id)
    return next((value for other_id, value in values.items() if normalize_id(other_id) == key), None)


def get_ids_from_paths(paths: Iterable[str]) -> dict[str, str]:
    """Map each audio path or URL to its stem. Equal stems in two directories raise `ParseError`."""
    ids = {}
    first_paths: dict[str, tuple[str, str]] = {}
    for path in dict.fromkeys(paths):
        directory, _, name = path.replace("\\", "/").removeprefix("./").rpartition("/")
        ids[path] = _MEDIA_EXTENSION.sub("", name)
        # A bare file name may be shorthand for a path elsewhere in the file.
        if directory and (first := first_paths.setdefault(ids[path], (directory, path)))[0] != directory:
            raise ParseError(
                f"{first[1][:200]!r} and {path[:200]!r} would have the same recording id; "
                "rename one, or give each a distinct id",
                code="duplicate_id",
            )
    return ids


def escape_labels(labels: Iterable[str], escape: Callable[[str], str] = format_rttm_field) -> dict[str, str]:
    """Map each label to a distinct escaped form. Labels that `escape` leaves unchanged have priority."""
    escaped = {label: escape(label) for label in labels}
    used = {label for label, form in escaped.items() if label == form}
    for label, form in escaped.items():
        if label != form:
            number = 1
            while escaped[label] in used:
                number += 1
                escaped[label] = f"{form}_{number}"
            used.add(escaped[label])
    return escaped
