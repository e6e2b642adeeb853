"""Loading turns from whatever a Python caller passes."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.formats.errors import ParseError, annotate_error_source, truncate_repr
from dercast.formats.ids import select_recording
from dercast.formats.reading import read_turns
from dercast.formats.registry import TimeUnit
from dercast.formats.time_units import resolve_time_unit, validate_time_unit

if TYPE_CHECKING:
    from dercast.core.turns import Turns


class Annotation(Protocol):
    """pyannote.core's class of that name."""

    def itertracks(self, yield_label: bool = ...) -> Iterable[Any]: ...


class PipelineResult(Protocol):
    """What a pyannote.audio 4 pipeline returns."""

    @property
    def speaker_diarization(self) -> Annotation: ...


class ResultWithTurns(Protocol):
    """An `Estimate` or a `Diarization`."""

    @property
    def turns(self) -> Any: ...


class DataFrame(Protocol):
    """The class of that name in pandas or Polars."""

    @property
    def columns(self) -> Any: ...


type _Rows = Iterable[tuple[Any, ...] | Mapping[str, Any]]
type _SingleSource = StrPath | Turns | _Rows | Annotation | PipelineResult | ResultWithTurns | DataFrame
type TurnsSource = _SingleSource | Mapping[str, Any]
"""A mapping is parsed JSON, or has a source for each recording id."""


def load_recordings(
    source: TurnsSource,
    *,
    name: str = "recording",
    format: str | None = None,
    time_unit: TimeUnit | None = None,
    defer_time_unit: bool = False,
) -> dict[str, Turns]:
    """Return each recording's turns by id.

    `name` is the id of turns that have none. The other parameters are those of `read_turns`.
    """
    from dercast.core.turns import Turns

    if isinstance(source, str | os.PathLike):
        return read_turns(source, format, time_unit=time_unit, defer_time_unit=defer_time_unit)
    from dercast.formats import values

    validate_time_unit(time_unit)
    if isinstance(source, Mapping) and source.keys() >= {"format", "status", "turns"}:  # `Estimate.to_dict`.
        source = source["turns"]
    if isinstance(source, Mapping):
        if (recordings := values.load_document(source, name, format, time_unit, defer_time_unit)) is not None:
            return recordings
        recordings = {}
        for key, value in source.items():
            candidates = load_recordings(
                value, name=str(key), format=format, time_unit=time_unit, defer_time_unit=defer_time_unit
            )
            if (turns := select_recording(candidates, str(key))) is None:
                message = f"{key}: not among the {len(candidates)} recordings passed for it; check the id"
                raise DercastError(message, code="id_mismatch")
            recordings[str(key)] = replace(turns, has_explicit_id=True)
        return recordings
    if hasattr(source, "turns"):
        source = values.extract_turns(source)
    if isinstance(source, Turns):
        return {name: replace(source, has_explicit_id=False)}
    if hasattr(source, "columns"):
        return values.load_dataframe(source, name, time_unit, defer_time_unit)
    annotation = getattr(source, "speaker_diarization", source)
    rows: Any = source
    if isinstance(rows, Iterable) and not hasattr(annotation, "itertracks"):
        rows = list(rows)
        if rows and isinstance(rows[0], Mapping):
            return values.load_document(rows, name, format, time_unit, defer_time_unit) or {}
    uri = None
    if hasattr(annotation, "itertracks"):
        uri = getattr(annotation, "uri", None)
        tracks = annotation.itertracks(yield_label=True)
        rows = [(segment.start, segment.end, str(label)) for segment, _, label in tracks]
    name = str(uri or name)
    with annotate_error_source(name):
        turns = replace(_parse_rows(rows), has_explicit_id=bool(uri))
    # These values are documented as seconds, so only `time_unit` or the audio overrides that.
    turns = resolve_time_unit(
        {name: turns}, name, time_unit or (None if defer_time_unit else "s"), defer=True
    )[name]
    return {
        name: replace(turns, time_unit_status="assumed") if turns.time_unit_status == "ambiguous" else turns
    }


def _parse_rows(rows: object) -> Turns:
    from dercast.formats.segments import parse_segment
    from dercast.formats.transcript import build_turns, validate_times

    if not isinstance(rows, Iterable):
        raise ParseError(f"expected a path or (start, end, speaker) tuples, got {type(rows).__name__}")
    segments = []
    for number, row in enumerate(rows, 1):
        if hasattr(row, "speaker") and hasattr(row, "start") and hasattr(row, "end"):  # An estimate's turn.
            row = row.start, row.end, row.speaker, getattr(row, "text", None)
        is_sequence = isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping)
        if not is_sequence or len(fields := tuple(row)) not in (3, 4):
            raise ParseError(f"expected (start, end, speaker), got {truncate_repr(row)}", f"turn {number}")
        segments.append(parse_segment(*fields, location=f"turn {number}"))
        validate_times(segments[-1])
    return build_turns(segments)
