"""Checks of whether an estimate is meaningful for its input. Each returns notes or raises."""

from dercast.core.errors import DercastError
from dercast.core.intervals import compute_total_duration, contains_times
from dercast.features.acoustic import compute_speech_probabilities
from dercast.features.alignment import Alignment, measure_alignment
from dercast.features.frame_index import compute_frame_times
from dercast.features.inputs import EstimationInput, validate_turns

_LITTLE_SPEECH_SECONDS = 10.0
_LITTLE_SPEECH_FRACTION = 0.15
_SEPARATE_CHANNELS_NOTE = (
    "each channel seems to contain one speaker: `dercast diarize --system channels` gives a nearly free "
    "reference, for `dercast score` or `dercast train --from default`"
)


def check_alignment(inputs: EstimationInput, name: str, other_id: str | None) -> float | None:
    """Return the hypothesis's time offset, if it has one, or reject a hypothesis of another recording.

    Args:
        inputs: The audio and the hypothesis.
        name: Identifies the hypothesis in errors.
        other_id: The hypothesis's recording id, if it differs from the audio's. With equal ids, turns that
            do not follow the audio are a bad hypothesis and are not rejected.
    """
    analysis, alignment = inputs.analysis, Alignment()
    if not inputs.system:  # A built-in diarizer's turns come from this audio.
        is_scored = contains_times(inputs.scored_intervals, compute_frame_times(analysis.duration))
        probabilities = analysis.get_derived(compute_speech_probabilities)
        alignment = measure_alignment(probabilities, inputs.turns.segments, is_scored)
    validate_turns(analysis, inputs.turns, name, alignment.offset or 0.0)
    if alignment.is_mismatch and other_id is not None:
        raise DercastError(
            f"{name}: its recording id is {other_id!r}, and its speech does not follow the speech in "
            f"{analysis.audio.name}; pass the hypothesis of this recording, or give both the same id "
            "if it is the right one",
            code="hypothesis_mismatch",
            parameter="hypothesis",
            value=name,
        )
    return alignment.offset


def list_input_notes(inputs: EstimationInput, speech_seconds: float, offset: float | None) -> list[str]:
    """Return the warnings about an input in which `speech_seconds` of speech were detected."""
    audio, notes = inputs.analysis.audio, []
    if offset is not None:
        note = (
            f"the hypothesis has a time offset: its turns are {abs(offset):.1f} s "
            f"{'early' if offset > 0 else 'late'}, which this estimate counts as error; "
            f"{'add' if offset > 0 else 'subtract'} {abs(offset):.1f} s to align them"
        )
        if audio.start_time and abs(offset - audio.start_time) < 0.5:
            note += f" (the file's sound starts at {audio.start_time:.1f} s)"
        notes.append(note)
    scored_seconds = compute_total_duration(inputs.scored_intervals)
    if speech_seconds < max(_LITTLE_SPEECH_SECONDS, _LITTLE_SPEECH_FRACTION * scored_seconds):
        notes.append(
            f"little speech was found, only {speech_seconds:.1f} s in {scored_seconds:.1f} s of audio; "
            "DER is relative to the speech, so short errors make it high"
        )
    if audio.has_separate_channels and not (inputs.system and inputs.system.name == "channels"):
        notes.append(_SEPARATE_CHANNELS_NOTE)
    return notes
