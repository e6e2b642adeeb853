"""The word diarization error rate (El Shafey, Soltau and Shafran, 2019)."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, compress, groupby

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.intervals import Segments, as_segments, contains_times, merge_intervals
from dercast.core.turns import MAX_SECONDS, Turns
from dercast.formats.segments import is_unspaced
from dercast.scoring.assignment import solve_assignment
from dercast.scoring.counts import WordCounts
from dercast.scoring.exclusions import subtract_noscore_segments
from dercast.scoring.timeline import ScoringInput

MAX_WORDS = 200_000
_CHECKPOINT_INTERVAL = 512

type _Column = tuple[int, int, int]
"""Bit i of each is set where row i + 1 of the distance matrix is 1 more than the cell to its left, 1 more
than the cell above, and 1 less than the cell above."""


def count_word_speaker_errors(recording: ScoringInput) -> WordCounts:
    """Align the words, and map the speakers one to one so that the most aligned words agree."""
    if not (
        recording.reference.texts and (recording.hypothesis.texts or recording.hypothesis.unlabeled_turns)
    ):
        return WordCounts(0, 0)
    region = as_segments([0, MAX_SECONDS]) if recording.uem is None else recording.uem.clip(max=MAX_SECONDS)
    region = subtract_noscore_segments(merge_intervals(region), recording.reference)
    reference_words, reference_speakers = _list_words(recording.reference, region)
    hypothesis_words, hypothesis_speakers = _list_words(recording.hypothesis, region)
    if (word_count := max(len(reference_words), len(hypothesis_words))) > MAX_WORDS:
        raise DercastError(
            f"recording {recording.id!r} has {word_count:,} words, over the limit of {MAX_WORDS:,} for the "
            "word diarization error rate; split the recording, or omit wder from `metrics`",
            code="limit_exceeded",
        )
    pair_counts = Counter(
        (reference_speakers[row], hypothesis_speakers[column])
        for row, column in align_words(reference_words, hypothesis_words)
    )
    reference_indices, hypothesis_indices = (
        {label: index for index, label in enumerate(set(turns.speakers))}
        for turns in (recording.reference, recording.hypothesis)
    )
    matrix = np.zeros((len(reference_indices), len(hypothesis_indices)))
    for (reference_speaker, hypothesis_speaker), count in pair_counts.items():
        if reference_speaker is not None and hypothesis_speaker is not None:
            matrix[reference_indices[reference_speaker], hypothesis_indices[hypothesis_speaker]] = count
    return WordCounts(pair_counts.total(), pair_counts.total() - int(matrix[solve_assignment(matrix)].sum()))


def _list_words(turns: Turns, region: Segments) -> tuple[list[str], list[str | None]]:
    """Return the words in `region` and their speakers, by turn start. A turn's words are spaced evenly."""
    words: list[str] = []
    speakers: list[str | None] = []
    times: list[float] = []
    for start, end, speaker, text in sorted(turns.get_rows(), key=lambda row: row[0]):
        turn_words = [word for token in (text or "").split() for word in _normalize_token(token)]
        words += turn_words
        speakers += [speaker] * len(turn_words)
        times += [start + (end - start) * (index + 0.5) / len(turn_words) for index in range(len(turn_words))]
    is_scored = contains_times(region, np.array(times)).tolist()
    return list(compress(words, is_scored)), list(compress(speakers, is_scored))


@lru_cache(maxsize=2**14)
def _normalize_token(token: str) -> tuple[str, ...]:
    """Fold the case and remove punctuation. Each Chinese or Japanese character is a word."""
    characters = unicodedata.normalize("NFKC", token).casefold()
    runs = groupby((item for item in characters if unicodedata.category(item)[0] != "P"), is_unspaced)
    return tuple(word for is_split, run in runs for word in (run if is_split else ["".join(run)]))


def align_words(reference: Sequence[str], hypothesis: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield, last first, the indices of the correct and substituted words of a Levenshtein alignment.

    Ties change the error rate, so they are broken as in DiarizationLM: from the end, an insertion is
    preferred to a deletion, and that to a pair. Edit distance libraries break them otherwise.
    Columns are computed by Myers' bit-parallel algorithm, and recomputed from checkpoints to save memory.
    """
    match_masks = dict.fromkeys(hypothesis, 0)
    for row, word in enumerate(reference):
        if word in match_masks:
            match_masks[word] |= 1 << row
    all_rows = (1 << len(reference)) - 1

    def compute_next_column(column: _Column, word: str) -> _Column:
        _, vertical_plus, vertical_minus = column
        matches = match_masks[word]
        diagonal_zero = (
            (((matches & vertical_plus) + vertical_plus) ^ vertical_plus) | matches | vertical_minus
        )
        horizontal_plus = vertical_minus | ((diagonal_zero | vertical_plus) ^ all_rows)
        shifted_plus, shifted_minus = horizontal_plus << 1 | 1, (diagonal_zero & vertical_plus) << 1
        vertical_plus = (shifted_minus | ((diagonal_zero | shifted_plus) ^ all_rows)) & all_rows
        return horizontal_plus, vertical_plus, shifted_plus & diagonal_zero & all_rows

    columns = accumulate(hypothesis, compute_next_column, initial=(0, all_rows, 0))
    checkpoints = [item for item in enumerate(columns) if item[0] % _CHECKPOINT_INTERVAL == 0]
    row = len(reference) - 1
    for offset, checkpoint in reversed(checkpoints):
        words = hypothesis[offset : offset + _CHECKPOINT_INTERVAL]
        block = list(accumulate(words, compute_next_column, initial=checkpoint))[1:]
        while block and row >= 0:
            horizontal_plus, vertical_plus, _ = block[-1]
            if horizontal_plus >> row & 1:
                block.pop()
            elif vertical_plus >> row & 1:
                row -= 1
            else:
                block.pop()
                yield row, offset + len(block)
                row -= 1
