"""Converting reassigned parts to edits of the input, and to the changes that are reported."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from statistics import fmean
from typing import Literal, NamedTuple

from dercast.core.revision import Word, list_words
from dercast.core.turns import Turn, Turns
from dercast.correction.edits import Edit, Relabel, Rename, Shift, Split
from dercast.correction.reassignment import Part

# Speakers mostly change between sentences, so a split prefers a sentence's start that is this much farther.
_TIMED_TOLERANCE_SECONDS = 0.3
_INTERPOLATED_TOLERANCE_SECONDS = 1.0
_SENTENCE_ENDS = ".?!\u0964\u3002\uff01\uff1f"


class Change(NamedTuple):
    """One correction. Times are the input's.

    Attributes:
        kind: `relabel` for a turn, `split` for a part of one, `merge` for all of a label, or `shift`.
        seconds: What a `shift` adds to every time.
    """

    kind: Literal["relabel", "split", "merge", "shift"]
    speaker: str | None = None
    new_speaker: str | None = None
    probability: float | None = None
    turn_index: int | None = None
    start: float | None = None
    end: float | None = None
    text: str | None = None
    seconds: float | None = None


class Plan(NamedTuple):
    changes: list[Change]
    edits: list[Edit]


def plan_edits(
    turns: Turns,
    parts: Sequence[Part],
    offset: float = 0.0,
    get_timed_words: Callable[[int], Sequence[Word]] = lambda index: (),
) -> Plan:
    """Return the changes that give `turns` the speakers of `parts`, and the edits that make them.

    Args:
        parts: Their times include `offset`.
        get_timed_words: Returns a turn's words if the file has their times. Splits are moved to those.
    """
    plan = Plan([Change("shift", seconds=offset)], [Shift(offset)]) if offset else Plan([], [])
    rows, merges = list(turns), _find_merges(turns, parts)
    plan.changes.extend(merges.values())
    plan.edits.extend(Rename(label, str(merge.new_speaker)) for label, merge in merges.items())
    for index, group in groupby(parts, lambda part: part.turn_index):
        turn, turn_parts = rows[index], [part._replace(start=round(part.start - offset, 9)) for part in group]
        if turn.speaker in merges or all(part.speaker == turn.speaker for part in turn_parts):
            continue
        timed_words = get_timed_words(index)
        words = list_words(turn, timed_words)
        starts = _align_parts(turn, turn_parts, words, is_timed=bool(timed_words))
        plan.edits.extend(Split(index, part.start, word_index) for word_index, part in starts[1:])
        end = len(words), turn_parts[-1]._replace(start=turn.end)
        for (first, part), (stop, following) in pairwise([*starts, end]):
            if part.speaker != turn.speaker:
                text = "".join(word.text for word in words[first:stop]).strip() or None
                fields = (
                    turn.speaker,
                    part.speaker,
                    part.probability,
                    index,
                    part.start,
                    following.start,
                    text,
                )
                plan.changes.append(Change("split" if len(starts) > 1 else "relabel", *fields))
                plan.edits.append(Relabel(index, part.speaker, part.start))
    return plan


def _find_merges(turns: Turns, parts: Sequence[Part]) -> dict[str, Change]:
    """Return a change for each label whose several parts all went to one other label that remains."""
    parts_by_label = defaultdict(list)
    for part in parts:
        parts_by_label[turns.speakers[part.turn_index]].append(part)
    targets = {label: {part.speaker for part in group} for label, group in parts_by_label.items()}
    return {
        label: Change("merge", label, target, round(fmean(part.probability or 0 for part in group), 4))
        for label, group in parts_by_label.items()
        if len(group) > 1
        and targets[label] == {target := group[0].speaker} != {label}
        and target in targets.get(target, ())
    }


def _align_parts(
    turn: Turn, parts: Sequence[Part], words: Sequence[Word], is_timed: bool
) -> list[tuple[int | None, Part]]:
    """Return each part's first word index and the part. Parts without a word join their neighbors."""
    word_starts = [turn.start, *(word.start for word in words[1:]), turn.end]
    tolerance = _TIMED_TOLERANCE_SECONDS if is_timed else _INTERPOLATED_TOLERANCE_SECONDS

    def find_word(time: float) -> int:
        def compute_distance(index: int) -> float:
            is_sentence_start = (
                0 < index < len(words) and words[index - 1].text.rstrip()[-1] in _SENTENCE_ENDS
            )
            return abs(word_starts[index] - time) - is_sentence_start * tolerance

        return min(range(len(word_starts)), key=compute_distance)

    starts: list[tuple[int | None, Part]] = [(0, parts[0]._replace(start=turn.start))]
    for part in parts[1:]:
        word_index = find_word(part.start) if words else None
        time = word_starts[word_index] if is_timed and word_index is not None else part.start
        if word_index == len(words) or time >= turn.end:
            break
        if (words and word_index == starts[-1][0]) or time <= starts[-1][1].start:
            word_index, replaced = starts.pop()
            time = replaced.start
        if not starts or starts[-1][1].speaker != part.speaker:
            starts.append((word_index, part._replace(start=time)))
    return starts
