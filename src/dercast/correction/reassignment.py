"""The rule that applies confident suggestions to the turns' times. It never compares estimated DERs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from dercast.core.turns import Turns
from dercast.correction.labels import name_new_speaker
from dercast.estimation.results import Estimate, Fault, TurnWithRisk

PASS_COUNT = 3
"""Each pass makes the labels purer, and with them the next pass's suggestions."""

_MIN_EXPECTED_GAIN = 0.02
_MIN_ISOLATED_PROBABILITY = 0.6
_MIN_MERGE_PROBABILITY = 0.8


class Part(NamedTuple):
    """An input turn or a part of one. `probability` is that of its last reassignment, if any."""

    turn_index: int
    start: float
    end: float
    speaker: str
    probability: float | None = None


def build_turns(parts: Sequence[Part]) -> Turns:
    return Turns.from_tuples((part.start, part.end, part.speaker) for part in parts)


def reassign_speakers(
    estimate: Estimate, estimate_turns: Callable[[Turns], Estimate], min_probability: float | None = None
) -> list[Part]:
    """Return the parts of the estimate's turns, in order, with their corrected speakers.

    Args:
        estimate_turns: Estimates other turns on the same audio, for the passes after the first.
        min_probability: By default, a suggestion must be more probable than the current label if the
            suggestions together promise 2 points of DER, and must otherwise have a probability of 0.6.
    """
    parts = [Part(index, *turn[:3]) for index, turn in enumerate(estimate.turns or ())]
    used_labels = {part.speaker for part in parts}
    for number in range(1, PASS_COUNT + 1):
        previous, parts = parts, list(_apply_suggestions(parts, estimate, min_probability, used_labels))
        if parts == previous or number == PASS_COUNT:
            break
        estimate = estimate_turns(build_turns(parts))
    return parts


def _apply_suggestions(
    parts: Sequence[Part], estimate: Estimate, min_probability: float | None, used_labels: set[str]
) -> Iterator[Part]:
    """Yield the parts after one pass. The labels of new speakers are added to `used_labels`."""
    turns = estimate.turns or ()
    faults = [fault for fault in estimate.faults or () if (fault.probability or 0) >= (min_probability or 0)]
    merges = _select_merges(faults)
    labels = {part.speaker: part.speaker for part in parts}
    labels |= {label: str(fault.suggested_speaker) for label, fault in merges.items()}
    faults_by_part: dict[int | None, list[Fault]] = {}
    for fault in faults:
        faults_by_part.setdefault(fault.turn_index, []).append(fault)
    expected_gain = sum((turn.end - turn.start) * max(_compute_margin(turn), 0) for turn in turns)
    if min_probability is None and expected_gain <= _MIN_EXPECTED_GAIN * (estimate.total or 0):
        min_probability = _MIN_ISOLATED_PROBABILITY

    def reassign(part: Part, label: str, probability: float | None) -> Part:
        if label not in labels:
            labels[label] = name_new_speaker(used_labels)
            used_labels.add(labels[label])
        return part._replace(speaker=labels[label], probability=probability)

    for index, (part, turn) in enumerate(zip(parts, turns, strict=True)):
        if merge := merges.get(part.speaker):
            part = reassign(part, part.speaker, merge.probability)
        probability = turn.suggestion_probability or 0
        is_confident = (
            _compute_margin(turn) > 0 if min_probability is None else probability >= min_probability
        )
        if changes := {fault.start: fault for fault in faults_by_part.get(index, ())}:
            times = {part.start, part.end, *(t for f in changes.values() for t in (f.start, f.end) if t)}
            for start, end in pairwise(sorted(times)):
                piece, change = part._replace(start=start, end=end), changes.get(start)
                yield reassign(piece, str(change.suggested_speaker), change.probability) if change else piece
        elif turn.suggested_speaker and is_confident:
            yield reassign(part, turn.suggested_speaker, probability)
        else:
            yield part


def _compute_margin(turn: TurnWithRisk) -> float:
    """Return how much more probable the suggested speaker is than the current one."""
    return (turn.suggestion_probability or 0) - (1 - (turn.risk or 0))


def _select_merges(faults: Sequence[Fault]) -> dict[str, Fault]:
    """Return the confident merges by the label that disappears. No merge's target is merged itself."""
    merges: dict[str, Fault] = {}
    for fault in sorted(faults, key=lambda fault: -(fault.probability or 0)):
        if fault.kind == "same_speaker" and (fault.probability or 0) >= _MIN_MERGE_PROBABILITY:
            targets = {merge.suggested_speaker for merge in merges.values()}
            if fault.suggested_speaker not in merges and fault.speaker not in targets:
                merges.setdefault(str(fault.speaker), fault)
    return merges
