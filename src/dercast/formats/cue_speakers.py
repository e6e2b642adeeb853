"""Finding the speakers of subtitle cues: in voice tags, at the start of lines, or in an earlier cue."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from dercast.formats.errors import UnknownFormatError
from dercast.formats.labels import (
    NO_SPEAKER,
    are_speaker_names,
    is_placeholder,
    is_sentence,
    is_sound,
    is_speaker_code,
)
from dercast.formats.segments import Segment, parse_label

CARRY_FORWARD_NOTE = "speakers are named only when they change, so each name was carried forward"

# The ways to start a line with a name. Each pattern captures the name and the rest of the line.
_LEAD = r"\s*(?:[-\u2013\u2014]|>>)?\s*"
_TAGGED = re.compile(_LEAD + r"\[([^\]]{1,80})\]: ?(.*)")  # WhisperX
_PREFIXES = (
    re.compile(_LEAD + r"([^:\uff1a]{1,80}?) ?(?::\s|:$|\uff1a)(.*)"),  # Zoom, Podcast Namespace
    re.compile(_LEAD + r"\[([^\]]{1,80})\]\s*(.*)"),  # Deepgram
    re.compile(_LEAD + r"\(((?:[^()]|\([^()]*\)){1,80})\):?\s*(.*)"),  # Google Meet, whisper.cpp
    re.compile(r"\s*((?i:speaker)[ _]\d+)\s*()"),  # on a line of its own
)
_PAUSE = re.compile(r"[(\[](\.+|(\d+ \w+ (de |di |of )?)?paus[ae]|silence|blank_audio)[)\]]", re.I)
_SOUND_DESCRIPTION = re.compile(r"\[[^\]]*\]|\([^)]*\)|[\u266a\u266b\s]+")
_DISCOURSE_WORD = re.compile(
    r"note|warning|example|tip|remember|first|second|third|finally|so|and|but|okay|ok|well|see|look|listen"
    r"|(step|part|chapter|number|rule) \w+|p\.?s\.?|update|source|reminder|agenda|summary|important",
    re.I,
)


class CuePart(NamedTuple):
    """The text in a cue that follows one name, or that has none."""

    cue: Segment
    name: str | None
    text: str


def assign_speakers(parts: Sequence[CuePart]) -> tuple[list[Segment], tuple[str, ...]]:
    """Return a segment for each speaker in each cue, and notes on what was inferred."""
    # Voice tags and WhisperX's tags are normally on every cue, so one cue without is not a convention.
    min_nameless_count = 2
    if not any(part.name for part in parts):
        parts, pattern = _split_at_names(parts)
        min_nameless_count = 2 if pattern is _TAGGED else 1
    parts = [part for part in map(_clean_part, parts) if not _PAUSE.fullmatch(part.text)]
    speech = (part for part in parts if part.name or _is_speech(part))
    names = [next(cue_parts).name for _, cue_parts in groupby(speech, lambda part: part.cue.location)]
    should_carry = is_named_only_at_changes(names, min_nameless_count)
    segments = []
    previous_speaker = None
    for part in parts:
        speaker = None
        if part.name:
            speaker = previous_speaker = None if is_placeholder(part.name) else part.name
        elif part.text.startswith(">>"):  # broadcast captions mark an unnamed change of speaker this way
            previous_speaker = None
        elif should_carry and _is_speech(part):
            speaker = previous_speaker
        # The writer fills a cue that has no text with its label.
        text = None if part.text in (part.name, NO_SPEAKER, "") else part.text
        segments.append(part.cue._replace(speaker=speaker, text=text))
    return segments, (CARRY_FORWARD_NOTE,) * should_carry


def is_named_only_at_changes(names: Sequence[str | None], min_nameless_count: int) -> bool:
    """Whether nameless cues continue the previous speaker, given each speech cue's name or None.

    They do if they are over a tenth of the cues (over a fifth if there is only one), and outnumber the cues
    that repeat the previous name.
    """
    named = [name for name in names if name]
    nameless_count = len(names) - len(named)
    repeat_count = sum(first == second for first, second in pairwise(named))
    return (
        bool(named)
        and nameless_count >= min_nameless_count
        and nameless_count > max(repeat_count, len(names) / (5 if nameless_count == 1 else 10))
    )


def _is_speech(part: CuePart) -> bool:
    return not _SOUND_DESCRIPTION.fullmatch(part.text.strip())


def _clean_part(part: CuePart) -> CuePart:
    """Normalize whitespace, and remove noScribe's // around overlap and a name repeated in the text."""
    name, text = parse_label(" ".join((part.name or "").split())), " ".join(part.text.split())
    if name and name.startswith("//"):
        name, text = name.removeprefix("//") or "?", text.removeprefix("//").removesuffix("//")
    return CuePart(part.cue, name, text.removeprefix(f"{name}:").strip() if name else text)


def _split_at_names(parts: Sequence[CuePart]) -> tuple[Sequence[CuePart], re.Pattern[str] | None]:
    """Split `parts` by the convention that names most of them. Returns the new parts and that convention."""
    best_parts, best_pattern, best_count = parts, None, 0
    for pattern in (_TAGGED, *_PREFIXES):
        names = _select_names(parts, pattern)
        split_parts = [subpart for part in parts for subpart in _split_part(part, pattern, names)]
        if (named_count := sum(bool(part.name) for part in split_parts)) > best_count:
            best_parts, best_pattern, best_count = split_parts, pattern, named_count
            if pattern is _TAGGED:
                break
    first_words = [part.text.split()[0] for part in parts if _is_speech(part)]
    marked_count = sum(bool(re.search(r"[\d<>{}|@#*=_\[\]():]", word)) for word in first_words)
    if best_pattern is None and marked_count > max(1, len(first_words) / 2):
        raise UnknownFormatError("unknown layout of speaker names; expected '<v Ann>', '[Ann]: ' or 'Ann: '")
    return best_parts, best_pattern


def _select_names(parts: Sequence[CuePart], pattern: re.Pattern[str]) -> Collection[str]:
    """Return what `pattern` captures that names a speaker, rather than being punctuation or a sound."""
    speech = [part for part in parts if _is_speech(part)]
    matches = [list(map(pattern.fullmatch, part.text.strip().split("\n"))) for part in speech]
    counts = Counter(match[1] for lines in matches for match in lines if match and match[1].strip())
    if pattern is _TAGGED:
        return counts
    leading = [lines[0][1] for lines in matches if lines[0] and lines[0][1] in counts]
    leading = [name for name in leading if not is_sound(name) and not _DISCOURSE_WORD.fullmatch(name)]
    codes = {name for name in counts if len(name) > 1 and is_speaker_code(name)}
    names = codes | {name for name in counts if is_placeholder(name) or _resembles_name(name)}
    if 2 * len(leading) > len(speech) and are_speaker_names(leading):
        # Display names take any form. One that is used once is trusted only if nearly every cue has a name.
        names |= {name for name in leading if counts[name] > 1 or len(leading) >= 0.9 * len(speech)}
        return names
    if codes:
        return codes | {name for name in names if counts[name] > 1 or is_placeholder(name)}
    opening = [lines[0][1] if lines[0] else "" for lines in matches[:3]]
    recurring = {name for name in leading if counts[name] > 1 and not is_sentence(name)}
    if opening and opening[0] in recurring:  # this admits lowercase names
        names |= recurring
    # A file that names speakers at each change names one at or near its start, or repeats its names.
    starts_with_name = len(speech) > 2 and opening[0] in names
    are_repeated = sum(counts[name] for name in names) >= 2 * len(names)
    return names if starts_with_name or (len(names) > 1 and (are_repeated or names & set(opening))) else ()


def _resembles_name(text: str) -> bool:
    is_other = is_sentence(text) or is_sound(text) or _DISCOURSE_WORD.fullmatch(text)
    return text[0].isalpha() and not text[0].islower() and not text.split()[-1].islower() and not is_other


def _split_part(part: CuePart, pattern: re.Pattern[str], names: Collection[str]) -> list[CuePart]:
    speaker_blocks: list[tuple[str | None, list[str]]] = []
    is_speech = _is_speech(part)
    for line in part.text.strip().split("\n"):
        if is_speech and (match := pattern.fullmatch(line)) and match[1] in names:
            speaker_blocks.append((match[1], [match[2]]))
        elif speaker_blocks:
            speaker_blocks[-1][1].append(line)
        else:
            speaker_blocks.append((None, [line]))
    return [CuePart(part.cue, name, " ".join(lines)) for name, lines in speaker_blocks]
