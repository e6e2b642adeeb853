"""Assembles a page into one HTML file: JSON data blocks, and the scripts in `assets` that render them."""

import base64
import hashlib
import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, Literal, NamedTuple

from dercast.audio import AudioOptions
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.reports.formatting import ERROR_LABELS
from dercast.reports.html.audio import build_audio_link, encode_mp3
from dercast.utils.output_files import OutputFile
from dercast.utils.progress import track_progress
from dercast.version import __version__

MAX_EMBEDDED_HOURS = 12
_IMPORT_STATEMENT = re.compile(r'^import .* from "\./(\w+\.js)";\n', re.MULTILINE)
# The directories of a POSIX, Windows or UNC path that starts a word. Their names may contain spaces.
_ABSOLUTE_DIRECTORY = re.compile(
    r"""(?<![^\s'"(\[=]) (?:file://|[A-Za-z]:)? [/\\]{1,4}
        (?: (?:(?![:;]\ )[^/\\\n]){1,255} (?<![\s'"(\[=]) [/\\]+ )+""",
    re.VERBOSE,
)


class Column(NamedTuple):
    label: str
    kind: Literal["text", "list", "rate", "bar", "interval"]


COMPONENT_COLUMNS = [Column(label, "rate") for label in ERROR_LABELS.values()]


class Row(NamedTuple):
    """A row of the overview table, and the recording view that it opens."""

    cells: list[Any]
    detail: str | None = None
    """The view's data, from `serialize_json`: text takes far less memory than the lists behind it."""
    recording_id: str | None = None
    audio: StrPath | None = None
    duration: float = 0.0


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    headlines: Sequence[dict[str, Any]]
    columns: Sequence[Column]
    rows: Sequence[Row]
    sort_column: int | None = None
    """The index of the column by which `rows` are already in descending order."""
    notes: Sequence[str] = ()
    """Shown above the results."""
    footnotes: Sequence[str] = ()
    metadata: Sequence[tuple[str, str]] = ()
    trend: dict[str, Any] | None = None


def redact_paths(value: Any) -> Any:
    """Reduce each absolute path in the strings of a JSON value to its last component."""
    if isinstance(value, str):
        return _ABSOLUTE_DIRECTORY.sub("", value)
    if isinstance(value, dict):
        return {key: redact_paths(item) for key, item in value.items()}
    return list(map(redact_paths, value)) if isinstance(value, list | tuple) else value


def serialize_json(value: object) -> str:
    """Return JSON that cannot close the script element that contains it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def bundle_scripts(entry_name: str) -> str:
    """Concatenate an ES module in `assets` after those it imports, as one classic script.

    Imports must be on one line and unaliased, and top-level names must be unique across modules.
    """
    sources: dict[str, str] = {}

    def add_module(name: str) -> None:
        source = read_asset(name)
        for imported_name in _IMPORT_STATEMENT.findall(source):
            if imported_name not in sources:
                add_module(imported_name)
        sources[name] = re.sub("^export ", "", _IMPORT_STATEMENT.sub("", source), flags=re.MULTILINE)

    add_module(entry_name)
    return '"use strict";\n' + "\n".join(sources.values())


def read_asset(name: str) -> str:
    return (files("dercast.reports") / "assets" / name).read_text(encoding="utf-8")


def write_page(
    output: OutputFile, page: Page, *, embed_audio: bool = False, audio_options: AudioOptions | None = None
) -> None:
    """Write `page`. Its audio is linked by relative paths, or with `embed_audio` copied into it."""
    directory = None if embed_audio else output.path.absolute().parent
    with output.open_text() as file:
        file.writelines(render_page(page, directory, audio_options or AudioOptions()))


def render_page(page: Page, directory: Path | None, audio_options: AudioOptions) -> Iterator[str]:
    """Yield the HTML in chunks. Audio is linked relative to `directory`, or embedded if that is None."""
    durations = {row.audio: row.duration for row in page.rows if row.audio}
    if directory is None and (hours := sum(durations.values()) / 3600) > MAX_EMBEDDED_HOURS:
        raise DercastError(
            f"`embed_audio` accepts up to {MAX_EMBEDDED_HOURS} hours of audio, got {hours:.1f}; "
            "omit it, or report on fewer recordings",
            code="limit_exceeded",
            parameter="embed_audio",
            value=True,
        )
    style, script = read_asset("page.css"), bundle_scripts("report.js")
    head = Template(read_asset("head.html"))
    yield head.substitute(
        style=style, style_hash=compute_csp_hash(style), script_hash=compute_csp_hash(script)
    )
    links = (
        None
        if directory is None
        else [build_audio_link(Path(path), directory, audio_options) for path in durations]
    )
    if links and None in links:
        logging.getLogger("dercast").warning(
            "The report does not link audio whose path would name your home directory or another drive; "
            "write the report beside the audio, or pass --embed-audio"
        )
    overview = redact_paths(_build_overview(page, list(durations)))
    yield _format_data_block("page", serialize_json(overview | {"links": links}))
    # With a block for each recording, the browser parses only the one on display.
    for index, row in enumerate(page.rows):
        if row.detail:
            yield _format_data_block(f"detail-{index}", row.detail)
    if directory is None:
        for index, path in enumerate(track_progress(list(durations), "Embedding audio")):
            encoded = base64.b64encode(encode_mp3(path, audio_options)).decode()
            yield _format_data_block(f"audio-{index}", encoded, "text/plain")
    yield f"<script>{script}</script>\n</body>\n</html>\n"


def _build_overview(page: Page, audio_paths: Sequence[StrPath]) -> dict[str, Any]:
    """Return `pageData` of `assets/page_data.js`, without the columns that are empty in every row."""
    audio_indices: dict[StrPath | None, int] = {path: index for index, path in enumerate(audio_paths)}
    recording_indices = {row.recording_id: index for index, row in enumerate(page.rows)}
    indices = [
        index for index in range(len(page.columns)) if any(row.cells[index] is not None for row in page.rows)
    ]
    return vars(page) | {
        "version": __version__,
        "columns": [page.columns[index]._asdict() for index in indices],
        "sort_column": indices.index(page.sort_column) if page.sort_column in indices else None,
        "rows": [
            {
                "cells": [row.cells[index] for index in indices],
                "recording": recording_indices[row.recording_id],
                "audio": audio_indices.get(row.audio),
            }
            for row in page.rows
        ],
    }


def _format_data_block(element_id: str, content: str, media_type: str = "application/json") -> str:
    return f'<script type="{media_type}" id="{element_id}">{content}</script>\n'


def compute_csp_hash(content: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()
