"""The turns that a NeMo manifest points to. It reads other files, so it has no `VENDOR`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from dercast.core.intervals import (
    Segments,
    as_segments,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)
from dercast.core.turns import MAX_SECONDS, Turns
from dercast.formats.errors import ParseError, UnknownFormatError, annotate_error_location, truncate_repr
from dercast.formats.ids import get_ids_from_paths, select_recording
from dercast.formats.input_file import InputFile
from dercast.formats.json.values import Json, get_records
from dercast.formats.nemo_manifest import NemoEntry, parse_nemo_entry
from dercast.formats.rttm import read_rttm
from dercast.formats.segments import Segment, parse_segment
from dercast.formats.transcript import Transcript
from dercast.formats.uem import read_uem


def is_manifest(value: Json) -> bool:
    record = next(iter(get_records(value)), None)
    return isinstance(record, dict) and "audio_filepath" in record


def read_manifest_turns(records: Sequence[Json], file: InputFile) -> dict[str, Turns]:
    """Return the turns of each audio file. Time outside its entries' excerpts and UEM is not scored."""
    entries_by_id: dict[str, list[NemoEntry]] = {}
    for number, record in enumerate(records, 1):
        with annotate_error_location(f"entry {number}"):
            if not isinstance(record, dict):
                raise ParseError(f"expected an object with audio_filepath, got {truncate_repr(record)}")
            entry = parse_nemo_entry(record, number, file.path.parent)
        entries_by_id.setdefault(entry.audio_stem, []).append(entry)
    get_ids_from_paths(
        record["audio_filepath"] for record in records if isinstance(record["audio_filepath"], str)
    )
    read_cached_rttm = cache(lambda path: read_rttm(path, time_unit=file.time_unit) or {"": Turns()})
    read_cached_uem = cache(read_uem)
    recordings: dict[str, Turns] = {}
    for recording_id, entries in entries_by_id.items():
        rttm_entries = [entry for entry in entries if entry.rttm]
        labeled = [_parse_labeled_excerpt(entry) for entry in entries if not entry.rttm]
        if not rttm_entries:
            recordings |= Transcript({recording_id: labeled}, is_unit_stated=True).build_recordings("")
            continue
        regions = []
        for entry in rttm_entries:
            with annotate_error_location(f"entry {entry.line}"):
                if entry.rttm != rttm_entries[0].rttm:
                    raise ParseError(
                        f"a second RTTM for the recording {truncate_repr(recording_id)}; rename its audio"
                    )
                turns = _read_recording(read_cached_rttm, entry.rttm, recording_id)
                region = as_segments(entry.excerpt or (0, math.inf)).clip(max=MAX_SECONDS)
                if entry.uem:
                    region = intersect_intervals(
                        region, _read_recording(read_cached_uem, entry.uem, recording_id)
                    )
                regions.append(region)
        paths = {str(path) for entry in entries for path in (entry.audio, entry.rttm, entry.uem) if path}
        turns = replace(turns, linked_paths=tuple(sorted(paths)))
        recordings[recording_id] = _restrict_turns(turns, regions, any(entry.uem for entry in entries))
    return recordings


def _parse_labeled_excerpt(entry: NemoEntry) -> Segment:
    if entry.label in (None, "infer"):
        message = (
            f"entry {entry.line}: no rttm_filepath, so the manifest contains no turns; pass the RTTM files"
        )
        raise UnknownFormatError(message)
    start, end = entry.excerpt or (0, math.inf)
    return parse_segment(
        start, end if end < math.inf else None, entry.label, entry.text, location=f"entry {entry.line}"
    )


def _restrict_turns(turns: Turns, regions: list[Segments], has_uem: bool) -> Turns:
    outside = subtract_intervals(as_segments([0, MAX_SECONDS]), merge_intervals(np.concatenate(regions)))
    # The usual entry gives the duration of the whole file, which restricts nothing.
    if not has_uem and not (len(outside) and outside[0, 0] < turns.end):
        return turns
    return replace(turns, noscore_segments=merge_intervals(np.concatenate([turns.noscore_segments, outside])))


def _read_recording[T](read: Callable[[Path], Mapping[str, T]], path: Path | None, recording_id: str) -> T:
    if path is None or not path.is_file():
        message = f"{str(path)[-200:]!r} is not a file; make its path relative to the manifest's directory"
        raise ParseError(message, code="file_not_found")
    if (value := select_recording(read(path), recording_id)) is None:
        raise ParseError(
            f"{path} contains no recording {truncate_repr(recording_id)}; use the audio's stem as its id"
        )
    return value
