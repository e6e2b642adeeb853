"""Assigning speakers to Praat and ELAN annotations: by participant, by label or by tier name."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from dercast.formats.labels import NO_SPEAKER, are_speaker_names, is_placeholder, is_speaker_code
from dercast.formats.segments import Segment, merge_words

_SPEAKER_TIER = re.compile(r"speakers?([ _-]?(id|label|name|turn)s?)?|spkr?|diari[sz]ation|turns?|who", re.I)
_TEXT_TIER = re.compile(r"words?|text|transcript(ion)?|sentences?|utterances?|ortho(graphy)?", re.I)
_NON_SPEECH_TIER = re.compile(
    r"phones?|phonemes?|syllables?|notes?|comments?|translation|gloss|noises?|events?|music|gestures?|gaze"
    # Tiers that organize the annotation work, as in the ACLEW templates.
    r"|(code|context|on_off|remember-me|sampl(es?|ing)|clips?|chunks?|topics?|activity|to_?do)(_\w+)?",
    re.I,
)
_UNNAMED_TIER = re.compile(r"default|tier[ _]?\d*|silences|", re.I)
_CODED_TIER = re.compile(r"[A-Z]{1,3}\d{1,2}")
_GROUP_PARTICIPANT = re.compile(
    r"all|various|many|others?|none|n/?a|-+|group.*|(student|adult|participant|speaker|kid)s|children", re.I
)
_SILENCE = re.compile(r"[<\[(]?(sil|silent|silence|pause|non-?speech)[>\])]?|sp|[#_]", re.I)
_MIN_WINDOW_SECONDS = 10


class Tier(NamedTuple):
    name: str
    segments: Sequence[Segment]
    """The annotations, with each one's label as its text."""
    participant: str = ""


def is_silence(label: str) -> bool:
    return bool(_SILENCE.fullmatch(label))


def extract_speech(tiers: Sequence[Tier]) -> list[Segment]:
    """Return the speech on `tiers` with its speakers, sorted by start time."""
    tiers = [
        tier._replace(segments=[segment for segment in tier.segments if not is_silence(segment.text or "")])
        for tier in tiers
    ]
    if any(tier.name == NO_SPEAKER for tier in tiers):
        # The TextGrid writer adds this tier wherever the rules below would misread its file.
        segments = [segment for tier in tiers for segment in _assign_speaker(tier, tier.name)]
    else:
        tiers = [tier for tier in tiers if not _NON_SPEECH_TIER.fullmatch(_get_tier_type(tier))]
        segments = _infer_speakers([tier for tier in tiers if not _is_window_tier(tier, tiers)])
    return sorted(segments, key=lambda segment: segment.start)


def _infer_speakers(tiers: Sequence[Tier]) -> list[Segment]:
    candidates = [tier for tier in tiers if tier.participant or not _TEXT_TIER.fullmatch(tier.name)]
    if label_tiers := _select_label_tiers(candidates):
        return [
            segment._replace(speaker=segment.text, text=None)
            for tier in label_tiers
            for segment in tier.segments
        ]
    candidates = [tier for tier in candidates if tier.segments]
    speaker_tiers = [
        tier for tier in candidates if tier.participant or not _UNNAMED_TIER.fullmatch(tier.name)
    ]
    if not speaker_tiers and len(candidates) > 1:
        speaker_tiers = candidates
    if not speaker_tiers:
        return [segment for tier in tiers for segment in tier.segments]
    segments = []
    for tier in speaker_tiers:
        names_one_person = tier.participant and not _is_group(tier.participant, speaker_tiers)
        labeled = _assign_speaker(
            tier, tier.participant if names_one_person else tier.name.removesuffix(" - words")
        )
        segments += merge_words(labeled) if tier.name.endswith(" - words") else labeled
    return segments


def _is_group(participant: str, tiers: Sequence[Tier]) -> bool:
    """Whether the tiers that share `participant` are different people."""
    shared = [tier for tier in tiers if tier.participant == participant]
    if len(shared) < 2:
        return False
    if is_placeholder(participant) or _GROUP_PARTICIPANT.fullmatch(participant):
        return True
    if any(_get_tier_type(tier) != tier.name or _TEXT_TIER.fullmatch(tier.name) for tier in shared):
        return False
    if all(is_speaker_code(tier.name) or _CODED_TIER.fullmatch(tier.name) for tier in shared):
        return True
    # One person's annotations may nest or coincide, but they do not overlap in part.
    times = sorted(segment[:2] for tier in shared for segment in tier.segments)
    return any(first[0] < second[0] < first[1] < second[1] for first, second in pairwise(times))


def _is_window_tier(tier: Tier, tiers: Sequence[Tier]) -> bool:
    """Whether `tier` marks sampling windows: long, untranscribed, and around other tiers' speech."""
    if (
        tier.participant
        or is_speaker_code(tier.name)
        or _CODED_TIER.fullmatch(tier.name)
        or not tier.segments
    ):
        return False
    if not all(
        (segment.text or "0").isdigit() and segment.end - segment.start >= _MIN_WINDOW_SECONDS
        for segment in tier.segments
    ):
        return False
    windows = sorted(segment[:2] for segment in tier.segments)
    starts = [
        segment.start for other in tiers for segment in other.segments if not (segment.text or "0").isdigit()
    ]
    inside_count = sum(
        (index := bisect_left(windows, (start, float("inf")))) > 0 and start < windows[index - 1][1]
        for start in starts
    )
    return 2 * inside_count > len(starts)


def _select_label_tiers(tiers: Sequence[Tier]) -> Sequence[Tier]:
    """Return the tiers whose labels are speakers."""
    if any(tier.participant or tier.name.endswith(" - words") for tier in tiers):
        return []
    named_tiers = [tier for tier in tiers if _SPEAKER_TIER.fullmatch(tier.name)]
    if (labels := _get_labels(named_tiers)) and are_speaker_names(labels):
        return named_tiers
    labels = _get_labels(tiers)
    if len(tiers) == 1 and not is_speaker_code(tiers[0].name) and labels and are_speaker_names(labels):
        return tiers if len(set(labels)) > 1 or is_speaker_code(labels[0]) else []
    return tiers if len(set(labels)) > 1 and all(map(is_speaker_code, labels)) else []


def _get_labels(tiers: Sequence[Tier]) -> list[str]:
    return [segment.text for tier in tiers for segment in tier.segments if segment.text]


def _get_tier_type(tier: Tier) -> str:
    """Return the name without its speaker, as in "Ann - phones", "gaze@Ann" or "Ann_gesture"."""
    name = tier.name.rpartition(" - ")[2].partition("@")[0]
    return name.removeprefix(tier.participant).removesuffix(tier.participant).strip(" _-")


def _assign_speaker(tier: Tier, name: str) -> list[Segment]:
    speaker = None if name == NO_SPEAKER else name
    return [
        segment._replace(speaker=speaker, text=None if segment.text == name else segment.text)
        for segment in tier.segments
    ]
