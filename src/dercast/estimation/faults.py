"""Faults that are not one turn's incorrect label, derived from the suggestions and the alignment."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from dercast.error_models.base import SpeakerChange
from dercast.estimation.results import Fault, TurnWithRisk

_MIN_PROBABILITY = 0.5
_MIN_SECOND_VOICE_SECONDS = 5.0
_MIN_SECOND_VOICE_FRACTION = 0.1


def find_faults(
    turns: Sequence[TurnWithRisk], changes: Sequence[SpeakerChange], offset: float | None
) -> tuple[Fault, ...]:
    """Return the faults of labels, then those of turns. An `offset` makes all others unreliable."""
    if offset is not None:
        direction = "early" if offset > 0 else "late"
        return (Fault("offset", f"every turn is {abs(offset):.1f} s {direction}"),)
    changes = [change for change in changes if change.probability >= _MIN_PROBABILITY]
    faults = list(_find_label_faults(turns, changes))
    for index, start, end, speaker, probability in changes:
        label = turns[index].speaker
        message = f"a turn of {label} changes speaker: {start:.1f} to {end:.1f} s is probably {speaker}"
        faults.append(Fault("speaker_change", message, probability, label, speaker, index, start, end))
    return tuple(faults)


def _find_label_faults(turns: Sequence[TurnWithRisk], changes: Sequence[SpeakerChange]) -> Iterator[Fault]:
    seconds: defaultdict[str, float] = defaultdict(float)
    suggested: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    change_counts = Counter(change.turn_index for change in changes)
    for index, turn in enumerate(turns):
        seconds[turn.speaker] += turn.end - turn.start
        if turn.suggested_speaker and turn.suggestion_probability and not change_counts[index]:
            pair = turn.speaker, turn.suggested_speaker
            suggested[pair].append((turn.end - turn.start, turn.suggestion_probability))
    for index, start, end, speaker, probability in changes:
        suggested[turns[index].speaker, speaker].append((end - start, probability))

    for (label, other), spans in sorted(suggested.items()):
        if other in seconds:
            probability = sum(duration * value for duration, value in spans) / (seconds[label] or 1)
            if probability >= _MIN_PROBABILITY:
                message = f"{label} and {other} are probably one person"
                yield Fault("same_speaker", message, round(probability, 4), label, other)
            continue
        spans = [span for span in spans if span[1] >= _MIN_PROBABILITY]
        total = sum(duration for duration, _ in spans)
        if total >= max(_MIN_SECOND_VOICE_SECONDS, _MIN_SECOND_VOICE_FRACTION * seconds[label]):
            probability = sum(duration * value for duration, value in spans) / total
            message = (
                f"{label} is probably two people: {total:.0f} of its {seconds[label]:.0f} s "
                f"are a voice with no label ({other})"
            )
            yield Fault("mixed_speakers", message, round(probability, 4), label, other)
