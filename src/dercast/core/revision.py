"""The corrected form of one recording's turns, which the writers apply to the input file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dercast.core.turns import Turn, Turns

# Chinese, Japanese and Thai have no spaces, so each of their letters is a word.
_UNSPACED = "\u0e01-\u0e2e\u3041-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\S[^\s{_UNSPACED}]*\s*")


class Word(NamedTuple):
    """`text` includes the whitespace that follows the word."""

    start: float
    text: str


@dataclass(frozen=True)
class Revision:
    """Times in `parts` are the input's; `shift_time` gives the corrected ones."""

    parts: Sequence[tuple[Turn, ...]]
    """For each input turn, the consecutive turns that replace it."""
    offset: float = 0.0
    renames: Mapping[str, str] = field(default_factory=dict)
    """The new label of each input label that was renamed or merged."""

    def shift_time(self, time: float) -> float:
        return max(round(time + self.offset, 9), 0.0)

    def to_turns(self) -> Turns:
        return Turns.from_tuples(
            part._replace(start=self.shift_time(part.start), end=self.shift_time(part.end))
            for parts in self.parts
            for part in parts
        )


def count_characters(text: str | None) -> int:
    """Count the characters other than whitespace, which is the same before and after normalization."""
    return sum(map(len, (text or "").split()))


def split_words(text: str) -> list[str]:
    """Return the words, each with the whitespace that follows it."""
    return _WORD.findall(text)


def list_words(turn: Turn, timed_words: Sequence[Word] = ()) -> tuple[Word, ...]:
    """Split the turn's text, with start times that are interpolated between those of `timed_words`."""
    texts = split_words(turn.text or "")
    if not texts:
        return ()
    anchors = timed_words or [Word(turn.start, turn.text or "")]
    anchor_positions = np.cumsum([0, *(count_characters(word.text) or 1 for word in anchors)])
    positions = np.array([0, *accumulate(map(count_characters, texts))])
    anchor_times = np.maximum.accumulate([*(word.start for word in anchors), turn.end])
    starts = np.interp(positions / positions[-1], anchor_positions / anchor_positions[-1], anchor_times)
    return tuple(map(Word, starts.clip(turn.start, turn.end).round(3).tolist()[:-1], texts, strict=True))
