"""Changes of speaker inside a turn: the parts of it in which confusion is more likely than not."""

from collections.abc import Sequence

import numpy as np

from dercast.core.intervals import find_true_runs
from dercast.core.turns import Turns
from dercast.core.types import FloatArray, IntArray
from dercast.error_models.base import SpeakerChange, Suggestion
from dercast.error_models.mlp import UNSCORED
from dercast.features.frame_index import FRAME_SECONDS, FrameIndex, compute_moving_average

_MIN_PART_ROWS = 7
_SMOOTHING_SECONDS = 0.8
_MIN_CONFUSION = 0.5


def find_confused_parts(turn_rows: IntArray, probabilities: FloatArray) -> IntArray:
    """Return (part_count, 3): the turn's index, start row and stop row. No part is a whole turn."""
    correct, _, confusion = probabilities[:, :UNSCORED].T
    parts = []
    for turn, (start, stop) in enumerate(turn_rows.tolist()):
        if stop - start < 2 * _MIN_PART_ROWS or (confusion[start:stop] <= correct[start:stop] / 2).all():
            continue
        errors, matches = (
            compute_moving_average(values[start:stop], _SMOOTHING_SECONDS) for values in (confusion, correct)
        )
        is_confused = errors > _MIN_CONFUSION * (errors + matches)
        for value in (True, False):  # Absorb the short runs of each kind, those of confusion first.
            for run_start, run_stop in find_true_runs(is_confused == value).tolist():
                is_confused[run_start:run_stop] ^= run_stop - run_start < _MIN_PART_ROWS
        if not is_confused.all():
            parts += [(turn, *run) for run in (start + find_true_runs(is_confused)).tolist()]
    return np.array(parts, np.intp).reshape(-1, 3)


def build_speaker_changes(
    turns: Turns,
    index: FrameIndex,
    turn_rows: IntArray,
    parts: IntArray,
    suggestions: Sequence[Suggestion | None],
) -> tuple[SpeakerChange, ...]:
    """Convert the `parts` that have a suggestion to seconds. A part at a turn's edge takes its exact time."""
    changes = []
    for (turn, start_row, stop_row), suggestion in zip(parts.tolist(), suggestions, strict=True):
        if suggestion:
            start, end = turns.segments[turn].tolist()
            if start_row > turn_rows[turn, 0]:
                start = round(int(index.frame_indices[start_row]) * FRAME_SECONDS, 3)
            if stop_row < turn_rows[turn, 1]:
                end = round(int(index.frame_indices[stop_row]) * FRAME_SECONDS, 3)
            changes.append(SpeakerChange(turn, start, end, *suggestion))
    return tuple(changes)
