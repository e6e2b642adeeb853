"""Manifests: a CSV or TSV table of recordings, or NeMo's JSON lines."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from dercast.core.errors import DercastError
from dercast.datasets.recordings import Recording
from dercast.formats import read_table
from dercast.formats.errors import annotate_error_location, annotate_error_source
from dercast.formats.nemo_manifest import read_nemo_manifest, resolve_manifest_path
from dercast.formats.registry import get_formats_for_extension

# Each column's other headings, in order of preference. The first is NeMo's key.
_HEADINGS = {
    "audio": [
        *("audio_filepath", "audio_path", "audio_file", "path", "file", "filepath", "filename", "wav"),
        *("audio_filename", "wav_path", "wav_file", "wav_filename", "media", "video", "recording"),
    ],
    "id": ["uniq_id", "recording_id"],
    "hypothesis": ["rttm_filepath", "rttm"],
    "uem": ["uem_filepath", "uem_path", "uem_file"],
}
_NEMO_ALIASES = {heading: others[0] for key, others in _HEADINGS.items() for heading in (key, *others[1:])}

# Such a column may contain text or a setting instead of a path, so its cell must also name a turns file.
_HYPOTHESIS_HEADING = re.compile(
    r"hyp|transcri|diari[sz]|rttm|turns|segments|subtitle|caption|vtt|srt|predict|output|vendor", re.I
)
_REFERENCE_HEADING = re.compile(r"ref|truth|gold|(?<![a-z])gt(?![a-z])", re.I)


def read_manifest(path: Path) -> Iterator[Recording]:
    """Yield a recording for each row. Relative paths are resolved by `resolve_manifest_path`."""
    read_rows = _read_json_lines if path.suffix.lower() in (".json", ".jsonl") else _read_table_rows
    recordings = read_rows(path, path.absolute().parent)
    if (first := next(recordings, None)) is None:
        raise DercastError(f"{path}: lists no recordings; add a row for each", code="invalid_manifest")
    yield first
    yield from recordings


def find_turns_columns(columns: Mapping[str, str]) -> list[str]:
    """Return the headings of the cells that name a turns file which is not marked as a reference."""
    return [
        heading
        for heading, cell in columns.items()
        if get_formats_for_extension(Path(cell.lower().removesuffix(".gz")).suffix)
        and not _REFERENCE_HEADING.search(heading)
    ]


def _read_json_lines(path: Path, directory: Path) -> Iterator[Recording]:
    for entry in read_nemo_manifest(path, aliases=_NEMO_ALIASES):
        recording = Recording(
            entry.id, entry.audio, entry.rttm, entry.uem, entry.excerpt, entry.metadata, path
        )
        yield recording if entry.rttm else _infer_hypothesis(recording, directory, entry.line)


def _read_table_rows(path: Path, directory: Path) -> Iterator[Recording]:
    for line_number, cells in read_table(path, _HEADINGS, required=["audio"]):
        has_hypothesis_column = "hypothesis" in cells
        with annotate_error_source(path), annotate_error_location(f"line {line_number}"):
            audio, hypothesis, uem = (
                resolve_manifest_path(cells.pop(key, ""), directory) for key in ("audio", "hypothesis", "uem")
            )
        if audio is None:
            raise DercastError(
                f"{path}, line {line_number}: no audio file is specified; a manifest needs one in each row "
                "(to estimate a table of turns, pass it as `hypothesis`)",
                code="invalid_manifest",
            )
        recording_id = cells.pop("id", "") or audio.stem
        recording = Recording(recording_id, audio, hypothesis, uem, None, cells, path)
        yield recording if has_hypothesis_column else _infer_hypothesis(recording, directory, line_number)


def _infer_hypothesis(recording: Recording, directory: Path, line_number: int) -> Recording:
    """Take the hypothesis from a column such as "transcript"."""
    turns_columns = find_turns_columns(recording.columns)
    headings = [
        heading
        for heading, cell in recording.columns.items()
        if _HYPOTHESIS_HEADING.search(heading)
        and not _REFERENCE_HEADING.search(heading)
        and (heading in turns_columns or os.path.isfile(directory / cell))  # noqa: PTH113 (accepts any text)
    ]
    if len(headings) > 1:
        raise DercastError(
            f"{recording.manifest}, line {line_number}: columns {headings[0]!r} and {headings[1]!r} both "
            "name a hypothesis; rename the one to estimate to 'hypothesis'",
            code="invalid_manifest",
        )
    if not headings:
        return recording
    columns = dict(recording.columns)
    hypothesis = resolve_manifest_path(columns.pop(headings[0]), directory)
    return replace(recording, hypothesis=hypothesis, columns=columns)
