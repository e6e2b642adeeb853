"""The immutable type for who spoke when in a recording."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from dercast.core.display import Plottable
from dercast.core.intervals import Segments, as_segments, merge_intervals, subtract_intervals

if TYPE_CHECKING:
    from pyannote.core import Annotation

MAX_SECONDS = 10**7
"""The largest time that a turn may have."""

_NO_SEGMENTS = as_segments([])

type TimeUnitStatus = Literal["known", "assumed", "ambiguous"]


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str
    text: str | None = None


class UnlabeledTurn(NamedTuple):
    """Speech with no speaker label. `position` is the number of labeled turns before it in its file."""

    start: float
    end: float
    text: str | None
    position: int


@dataclass(frozen=True, eq=False)
class Turns(Plottable):
    """One recording's turns in input order, stored as columns. Equality ignores how they were read."""

    segments: Segments = field(default_factory=lambda: _NO_SEGMENTS)
    """(turn_count, 2) start and end times in seconds."""
    speakers: tuple[str, ...] = ()
    texts: tuple[str | None, ...] | None = None
    noscore_segments: Segments = field(default_factory=lambda: _NO_SEGMENTS)
    """Merged intervals that are marked as not scored or that contain `unlabeled_turns`."""
    unlabeled_turns: tuple[UnlabeledTurn, ...] = ()
    notes: tuple[str, ...] = ()
    """What the reader repaired or inferred, for the notes of a result."""
    has_explicit_id: bool = True
    """False if the recording id came from a file name or a default, not from the content."""
    linked_paths: tuple[str, ...] = ()
    """The files that a NeMo manifest pointed to, which are inputs too."""
    time_unit_status: TimeUnitStatus = "known"
    """Unless "known", the times may be milliseconds, and `formats.fit_to_audio` decides."""
    has_open_end: bool = False
    """Whether the input has no end time for its last turn, which `formats.fit_to_audio` then sets."""

    def __post_init__(self) -> None:
        self.segments.flags.writeable = False
        self.noscore_segments.flags.writeable = False

    @classmethod
    def from_tuples(cls, turns: Iterable[Turn | tuple[float, float, str]]) -> Self:
        rows = [Turn(*turn) for turn in turns]
        texts = tuple(row.text for row in rows)
        segments = as_segments([row[:2] for row in rows])
        return cls(segments, tuple(row.speaker for row in rows), texts if any(texts) else None)

    @classmethod
    def from_speaker_segments(cls, speaker_segments: Mapping[str, Segments]) -> Self:
        """Build turns, sorted by time, from each speaker's (n, 2) segments."""
        return cls.from_tuples(
            sorted(
                (start, end, speaker)
                for speaker, segments in speaker_segments.items()
                for start, end in segments.tolist()
            )
        )

    def get_speaker_segments(self) -> dict[str, Segments]:
        """Return each speaker's merged segments, in an order independent of labels and turn order."""
        indices_by_speaker: dict[str, list[int]] = {}
        for index, speaker in enumerate(self.speakers):
            indices_by_speaker.setdefault(speaker, []).append(index)
        merged = (
            (speaker, merge_intervals(self.segments[indices]))
            for speaker, indices in indices_by_speaker.items()
        )
        return dict(sorted((item for item in merged if len(item[1])), key=lambda item: item[1].tolist()))

    def get_rows(self) -> list[tuple[float, float, str | None, str | None]]:
        """Return (start, end, speaker, text) of labeled and unlabeled turns in input order.

        No-score segments that no unlabeled turn covers come last.
        """
        rows: list[tuple[float, float, str | None, str | None]] = list(self)
        if not len(self.noscore_segments):
            return rows
        for start, end, text, position in reversed(self.unlabeled_turns):
            rows.insert(position, (start, end, None, text))
        covered = merge_intervals(as_segments([turn[:2] for turn in self.unlabeled_turns]))
        remainder = subtract_intervals(self.noscore_segments, covered)
        return rows + [(start, end, None, None) for start, end in remainder.tolist()]

    def to_dict(self) -> dict[str, Any]:
        """Return `{"turns": [{start, end, speaker, text}]}`, which every function accepts as turns."""
        return {"turns": self._get_table_rows()}

    def to_annotation(self, uri: str | None = None) -> Annotation:
        """Return a `pyannote.core.Annotation` of the labeled turns, with each turn's index as its track."""
        from dercast.core.optional import import_optional

        core = import_optional("pyannote.core", "to_annotation()")
        records = ((core.Segment(*turn[:2]), index, turn.speaker) for index, turn in enumerate(self))
        return core.Annotation.from_records(records, uri=uri)

    @property
    def end(self) -> float:
        return float(self.segments[:, 1].max(initial=0.0))

    def __len__(self) -> int:
        return len(self.speakers)

    def __iter__(self) -> Iterator[Turn]:
        texts = self.texts or (None,) * len(self)
        for (start, end), speaker, text in zip(self.segments.tolist(), self.speakers, texts, strict=True):
            yield Turn(start, end, speaker, text)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Turns):
            return NotImplemented
        return list(self) == list(other) and np.array_equal(self.noscore_segments, other.noscore_segments)

    def _get_summary(self) -> dict[str, Any]:
        return {"turns": len(self), "speakers": len(set(self.speakers)), "end": self.end}

    def _get_table_rows(self) -> list[dict[str, Any]]:
        return [dict(zip(Turn._fields, row, strict=True)) for row in self.get_rows()]

    def _get_table_columns(self) -> tuple[str, ...]:
        return Turn._fields
