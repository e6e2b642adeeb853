"""NeMo manifests: a JSON object for each audio file or excerpt, with the paths of its RTTM and UEM."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from dercast.formats.errors import ParseError, annotate_error_location, annotate_error_source

_MAX_LINE_BYTES = 16 << 20

_are_manifests_enabled = True


class ManifestError(ParseError):
    code = "invalid_manifest"


class NemoEntry(NamedTuple):
    line: int
    id: str
    """The entry's uniq_id, else the stem of its audio."""
    audio: Path
    rttm: Path | None
    uem: Path | None
    excerpt: tuple[float, float] | None
    """Start and end in seconds, or None for the whole file. The end is infinite without a duration."""
    label: str | None
    text: str | None
    metadata: dict[str, str]
    """The other non-null fields, as text."""

    @property
    def audio_stem(self) -> str:
        return PureWindowsPath(self.audio).stem


def read_nemo_manifest(path: Path, aliases: Mapping[str, str] = {}) -> Iterator[NemoEntry]:
    """Yield the entry on each line. `aliases` maps other accepted keys to NeMo's."""
    directory = path.absolute().parent
    with annotate_error_source(path):
        try:
            with path.open("rb") as file:
                for line_number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), 1):
                    if line.strip():
                        with annotate_error_location(f"line {line_number}"):
                            entry = parse_nemo_entry(_parse_line(line), line_number, directory, aliases)
                        yield entry
        except OSError as error:
            code = "file_not_found" if isinstance(error, FileNotFoundError) else "io_error"
            raise ParseError(f"cannot be read ({error.strerror}); check the path", code=code) from None


def parse_nemo_entry(
    record: Mapping[str, Any], line_number: int, directory: Path, aliases: Mapping[str, str] = {}
) -> NemoEntry:
    """Parse one JSON object. Relative paths start at `directory`."""
    fields = {
        aliases.get(key, key): value if isinstance(value, str) else json.dumps(value)
        for key, value in record.items()
        if value is not None
    }
    audio, rttm, uem = (
        resolve_manifest_path(fields.pop(f"{kind}_filepath", ""), directory)
        for kind in ("audio", "rttm", "uem")
    )
    if audio is None:
        raise ManifestError("audio_filepath is missing; a file of turns is passed as `hypothesis` instead")
    recording_id = fields.pop("uniq_id", "").strip() or PureWindowsPath(audio).stem
    excerpt = _parse_excerpt(fields.pop("offset", "0"), fields.pop("duration", "inf"))
    label, text = fields.pop("label", None), fields.pop("text", None)
    metadata = {key: value.strip() for key, value in fields.items() if key}
    return NemoEntry(line_number, recording_id, audio, rttm, uem, excerpt, label, text, metadata)


def disable_manifests() -> None:
    """Reject every path in a manifest of any format, for this whole process, whose inputs are uploads."""
    global _are_manifests_enabled
    _are_manifests_enabled = False


def resolve_manifest_path(cell: str, directory: Path) -> Path | None:
    """Resolve a relative path against `directory`, or the working directory if it exists only there."""
    if not _are_manifests_enabled:
        message = "a manifest refers to other files, which the server does not open; upload the turns instead"
        raise ManifestError(message, code="manifest_not_allowed")
    if not (name := cell.strip()):
        return None
    if "\0" in name:
        raise ManifestError("a path contains a NUL character; correct it")
    # Unlike Path.exists, os.path.exists never raises.
    is_in_working_directory = os.path.exists(name) and not os.path.exists(directory / name)  # noqa: PTH110
    return Path(name).absolute() if is_in_working_directory else directory / name


def _parse_line(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        record = None
    if not isinstance(record, dict):
        raise ManifestError(
            "not a manifest, which has a JSON object with audio_filepath on each line; "
            "a file of turns is passed as `hypothesis` instead"
        )
    return record


def _parse_excerpt(offset: str, duration: str) -> tuple[float, float] | None:
    try:
        start, seconds = float(offset), float(duration)
    except ValueError:
        start = seconds = math.nan
    if not (0 <= start < math.inf and seconds > 0):
        raise ManifestError(
            "expected offset >= 0 and duration > 0 in seconds, or null; "
            f"got {offset[:20]!r} and {duration[:20]!r}"
        )
    return None if (start, seconds) == (0, math.inf) else (start, round(start + seconds, 9))
