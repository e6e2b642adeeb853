"""The lines that a reviewer sees: the input's turns after the edits so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dercast.core.intervals import Segments, as_segments
from dercast.core.revision import Revision
from dercast.core.types import BoolArray, FloatArray
from dercast.correction.edits import Edit, Relabel, Rename, Split

type Decision = Sequence[Edit]
"""The edits that one undo removes."""


class Line(NamedTuple):
    """An input turn, or a part of one that was split."""

    turn_index: int
    start: float
    end: float
    speaker: str
    text: str | None
    is_confirmed: bool


@dataclass(frozen=True)
class Transcript:
    lines: Sequence[Line]
    """In input order."""
    renames: Sequence[Rename]

    @classmethod
    def from_revision(cls, revision: Revision, edits: Sequence[Edit]) -> Self:
        """A `Relabel` at a line's start confirms it, even with the same speaker, until the line is split."""
        relabel_indices, split_indices = (
            {
                (edit.turn_index, edit.time): index
                for index, edit in enumerate(edits)
                if isinstance(edit, kind)
            }
            for kind in (Relabel, Split)
        )
        lines = [
            Line(
                index,
                *part,
                relabel_indices.get((index, part.start), -1) > split_indices.get((index, part.end), -1),
            )
            for index, parts in enumerate(revision.parts)
            for part in parts
        ]
        return cls(lines, [edit for edit in edits if isinstance(edit, Rename)])

    @cached_property
    def segments(self) -> Segments:
        return as_segments([(line.start, line.end) for line in self.lines])

    @cached_property
    def durations(self) -> FloatArray:
        return self.segments[:, 1] - self.segments[:, 0]

    @cached_property
    def is_confirmed(self) -> BoolArray:
        return np.array([line.is_confirmed for line in self.lines])

    def resolve_label(self, label: str) -> str:
        """Return the current name of a label of the input or of its suggestions."""
        for rename in self.renames:
            label = rename.new_speaker if label == rename.speaker else label
        return label
