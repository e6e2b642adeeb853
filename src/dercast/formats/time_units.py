"""Deciding whether times without a stated unit are seconds or milliseconds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from dercast.core.errors import DercastError
from dercast.formats.registry import TIME_UNITS, TimeUnit

if TYPE_CHECKING:
    from dercast.core.intervals import Segments
    from dercast.core.turns import TimeUnitStatus, Turns

# Ratios of the last end time to the audio's duration. 30 is near the geometric mean of 1 and 1,000.
_MAX_SECONDS_RATIO = 2
_MIN_MILLISECONDS_RATIO = 30
_SECONDS_PER_DAY = 86_400


def classify_times(recordings: Iterable[Segments]) -> TimeUnitStatus:
    """Classify the (n, 2) unitless start and end times of one file's recordings.

    Returns:
        "known" if the median turn is too short to be milliseconds, "ambiguous" if it is implausibly long
        as seconds, and otherwise "assumed".
    """
    import numpy as np

    arrays = [segments for segments in recordings if len(segments)]
    times = np.concatenate(arrays) if arrays else np.zeros((1, 2))
    durations = times[:, 1] - times[:, 0]
    median = np.partition(durations, len(durations) // 2)[len(durations) // 2]
    if median < 10:
        return "known"
    are_integers = not (times % 1).any()
    end = times.max()
    if median < 100:  # as milliseconds these are frames or phones, which are many and have integer times
        if not are_integers or end <= 1000:
            return "known"
        return "ambiguous" if end > _SECONDS_PER_DAY else "assumed"
    # One turn that spans a recording of up to 5 hours is an ordinary hypothesis.
    is_long = end > (1000 if max(map(len, arrays)) > 1 else 18_000)
    return "ambiguous" if is_long and (are_integers or median >= 600 or end > 10_000) else "assumed"


def validate_time_unit(time_unit: object) -> None:
    if time_unit is not None and time_unit not in TIME_UNITS:
        message = f"`time_unit` must be 's' or 'ms', got {time_unit!r}"
        raise DercastError(message, code="invalid_parameter", parameter="time_unit", value=time_unit)


def resolve_time_unit(
    recordings: Mapping[str, Turns], source: object, time_unit: TimeUnit | None = None, *, defer: bool = False
) -> dict[str, Turns]:
    """Apply `time_unit` to the unitless times of one file's recordings.

    "ms" does not apply to turns that are too short to be milliseconds, so that one option serves a
    reference and a hypothesis in different units. Without `time_unit`, ambiguous times raise an error that
    starts with `source`, unless `defer` leaves the decision to `fit_to_audio`.
    """
    status = classify_times(turns.segments for turns in recordings.values())
    if status != "known" and time_unit == "ms":
        recordings = {key: _convert_milliseconds(turns) for key, turns in recordings.items()}
    elif time_unit == "ms":
        note = "times were read as seconds, because the turns are too short to be milliseconds"
        recordings = {
            key: replace(turns, notes=(*turns.notes, note)) if turns else turns
            for key, turns in recordings.items()
        }
    elif status != "known" and time_unit is None and defer:
        return {key: replace(turns, time_unit_status=status) for key, turns in recordings.items()}
    elif status == "ambiguous" and time_unit is None:
        raise _make_ambiguity_error(source, max(turns.end for turns in recordings.values()))
    _validate_end(recordings.values(), source)
    return dict(recordings)


def fit_to_audio(turns: Turns, duration: float | None) -> Turns:
    """Decide what a reader deferred: the time unit, and the end of a last turn that has only a start.

    Args:
        turns: Read with `defer_time_unit=True`. Other turns are returned unchanged.
        duration: Of the whole audio in seconds, or None if there is no audio.
    """
    if turns.time_unit_status != "known":
        ratio = turns.end / duration if duration else None
        if ratio and ratio > _MIN_MILLISECONDS_RATIO:
            note = f"times were read as milliseconds: they reach {turns.end:.0f} in {duration:g} s of audio"
            turns = replace(_convert_milliseconds(turns), notes=(*turns.notes, note))
        elif turns.time_unit_status == "ambiguous" and turns and (not ratio or ratio > _MAX_SECONDS_RATIO):
            raise _make_ambiguity_error("the turns", turns.end)
        turns = replace(turns, time_unit_status="known")
        _validate_end([turns], "the turns")
    if turns.has_open_end and duration:
        segments = turns.segments.copy()
        last_index = len(segments) - 1 - segments[::-1, 0].argmax()
        segments[last_index, 1] = max(duration, segments[last_index, 0])
        turns = replace(turns, segments=segments, has_open_end=False)
    return turns


def _convert_milliseconds(turns: Turns) -> Turns:
    return replace(
        turns,
        segments=(turns.segments / 1000).round(9),
        noscore_segments=(turns.noscore_segments / 1000).round(9),
        unlabeled_turns=tuple(
            turn._replace(start=round(turn.start / 1000, 9), end=round(turn.end / 1000, 9))
            for turn in turns.unlabeled_turns
        ),
    )


def _validate_end(recordings: Iterable[Turns], source: object) -> None:
    import numpy as np

    from dercast.core.turns import MAX_SECONDS

    end = np.concatenate([[0.0], *(turns.segments[:, 1] for turns in recordings)]).max()
    if end > MAX_SECONDS:
        raise DercastError(
            f"{source}: the time {end:g} is over the limit of {MAX_SECONDS:,} s; "
            "count seconds from the start of the recording",
            code="limit_exceeded",
        )


def _make_ambiguity_error(source: object, end: float) -> DercastError:
    return DercastError(
        f"{source}: the times may be milliseconds, since as seconds they end at "
        f"{end / 3600:.1f} h; pass `time_unit='ms'` or `time_unit='s'`",
        code="ambiguous_time_unit",
        parameter="time_unit",
    )
