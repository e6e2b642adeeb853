"""Edits of one recording's turns. Every turn index and time refers to the input, before any edit."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from dercast.core.errors import DercastError
from dercast.core.revision import Revision, Word, list_words
from dercast.core.turns import MAX_SECONDS, Turn, Turns

MAX_LABEL_LENGTH = 200


@dataclass(frozen=True)
class Relabel:
    """Set a turn's speaker: that of the part that contains `time`, or by default of all its parts."""

    turn_index: int
    speaker: str
    time: float | None = None


@dataclass(frozen=True)
class Split:
    """Divide a turn at `time`. The second part's text starts at `word_index`, or at the nearest word."""

    turn_index: int
    time: float
    word_index: int | None = None


@dataclass(frozen=True)
class Rename:
    """Replace a label everywhere, which merges two speakers if `new_speaker` exists."""

    speaker: str
    new_speaker: str


@dataclass(frozen=True)
class Shift:
    """Add `seconds` to every time."""

    seconds: float


type Edit = Relabel | Split | Rename | Shift

_EDIT_TYPES: dict[str, type[Edit]] = {"relabel": Relabel, "split": Split, "rename": Rename, "shift": Shift}


class _Boundary(NamedTuple):
    """The start of a part of a turn."""

    time: float
    word_index: int
    speaker: str


def serialize_edit(edit: Edit) -> dict[str, Any]:
    return {"kind": type(edit).__name__.lower(), **asdict(edit)}


def parse_edit(data: object) -> Edit:
    """Invert `serialize_edit` on untrusted JSON."""
    if not isinstance(data, Mapping) or str(data.get("kind")) not in _EDIT_TYPES:
        raise _build_error(f"an edit must be an object whose kind is one of {', '.join(_EDIT_TYPES)}")
    values = {name: value for name, value in data.items() if name != "kind" and value is not None}
    for name, value in values.items():
        if not _is_valid_field(name, value):
            raise _build_error(f"the edit's {name[:40]} is invalid: {value!r:.60}")
    try:
        return _EDIT_TYPES[data["kind"]](**values)
    except TypeError:
        raise _build_error(f"a {data['kind']} edit cannot have the fields {sorted(values)!r:.200}") from None


def _is_valid_field(name: str, value: object) -> bool:
    if name.endswith("speaker"):
        return isinstance(value, str) and bool(value.strip()) and len(value) <= MAX_LABEL_LENGTH
    if name.endswith("index"):
        return type(value) is int
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= MAX_SECONDS


def apply_edits(
    turns: Turns, edits: Iterable[Edit], words: Sequence[Sequence[Word]] | None = None
) -> Revision:
    """Apply `edits` in order. `words` has each turn's words; by default their times are interpolated."""
    rows = list(turns)
    boundaries = [[_Boundary(turn.start, 0, turn.speaker)] for turn in rows]
    labels = {speaker: speaker for speaker in turns.speakers}
    offset = 0.0

    def get_words(index: int) -> Sequence[Word]:
        return list_words(rows[index]) if words is None else words[index]

    for edit in edits:
        if isinstance(edit, Relabel | Split) and not 0 <= edit.turn_index < len(rows):
            raise _build_error(f"turn_index must be in [0, {len(rows)}), got {edit.turn_index}")
        match edit:
            case Relabel(index, speaker, time):
                parts = boundaries[index]
                for position in range(len(parts)) if time is None else [_find_part(parts, time)]:
                    parts[position] = parts[position]._replace(speaker=speaker)
            case Split(index):
                _insert_boundary(boundaries[index], rows[index], get_words(index), edit)
            case Rename(old, new):
                labels = {label: new if current == old else current for label, current in labels.items()}
                for parts in boundaries:
                    parts[:] = [part._replace(speaker=new) if part.speaker == old else part for part in parts]
            case Shift(seconds):
                offset = round(offset + seconds, 9)
    return Revision(
        [
            _build_parts(turn, parts, get_words(index))
            if len(parts) > 1
            else (turn._replace(speaker=parts[0].speaker),)
            for index, (turn, parts) in enumerate(zip(rows, boundaries, strict=True))
        ],
        offset,
        {label: current for label, current in labels.items() if label != current},
    )


def _find_part(boundaries: Sequence[_Boundary], time: float) -> int:
    return max(bisect_right(boundaries, time, key=lambda boundary: boundary.time) - 1, 0)


def _insert_boundary(boundaries: list[_Boundary], turn: Turn, words: Sequence[Word], split: Split) -> None:
    position = _find_part(boundaries, split.time)
    previous = boundaries[position]
    if not previous.time < split.time < turn.end:
        raise _build_error(f"a split's time must be in ({previous.time:g}, {turn.end:g}), got {split.time:g}")
    word_index = 0
    if words:
        stop = boundaries[position + 1].word_index if position + 1 < len(boundaries) else len(words)
        candidates = range(previous.word_index + 1, stop)
        if not candidates or split.word_index not in (None, *candidates):
            raise _build_error(f"a split at {split.time:g} s must leave at least one word in each part")
        word_index = split.word_index or min(candidates, key=lambda i: abs(words[i].start - split.time))
    boundaries.insert(position + 1, _Boundary(split.time, word_index, previous.speaker))


def _build_parts(turn: Turn, boundaries: Sequence[_Boundary], words: Sequence[Word]) -> tuple[Turn, ...]:
    ends = [*boundaries[1:], _Boundary(turn.end, len(words), "")]
    return tuple(
        Turn(
            start.time,
            end.time,
            start.speaker,
            "".join(word.text for word in words[start.word_index : end.word_index]).strip() or None,
        )
        for start, end in zip(boundaries, ends, strict=True)
    )


def _build_error(message: str) -> DercastError:
    return DercastError(message, code="invalid_edit")
