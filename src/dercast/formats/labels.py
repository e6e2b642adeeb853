"""Distinguishing speaker labels from transcribed text and from placeholders."""

import re
from collections.abc import Collection

NO_SPEAKER = "(no speaker)"
"""The label of unlabeled speech in a written format that requires one."""

_SPEAKER_CODE = r"(?i:(speaker|spkr?|s)[ _-]?\d+|(speaker|spkr?)[ _-][a-z])|[A-Z]"
_PLACEHOLDER = (
    r"(?i)[<(\[]?((unknown|unidentified|unk|no|multiple|several)([ _-]?(speakers?|voices?|user))?"
    r"|(speaker|spk)[ _-]?(\?+|unknown|unk|uu|none|-1)|\?+|overlap(ping|ped)?([ _-]speech)?|cross-?talk"
    r"|inaudible|pause|silence)[>)\]]?"
)
_SOUND = (
    r"(?i)(background )?(music|noise|applause|laugh(s|ter|ing)?|cough(s|ing)?|sighs?|chuckles?|silence"
    r"|non-?[ _]?speech)( playing)?"
)


def is_speaker_code(label: str) -> bool:
    """Whether `label` is a generated one, such as SPEAKER_00, S1 or A."""
    return bool(re.fullmatch(_SPEAKER_CODE, label))


def is_placeholder(label: str) -> bool:
    """Whether `label` marks an unknown voice, overlap or a pause instead of naming a speaker."""
    return label == "UU" or (label.lower() != "no" and bool(re.fullmatch(_PLACEHOLDER, label)))


def is_sound(label: str) -> bool:
    return bool(re.fullmatch(_SOUND, label))


def is_sentence(text: str) -> bool:
    words = text.split()
    lowercase_count = sum(word.islower() and len(word) > 1 for word in words[1:])
    return len(words) > 4 or 2 * lowercase_count >= len(words) or text[-1] in ".,?!\u3002\u3001\uff1f\uff01"


def are_speaker_names(labels: Collection[str]) -> bool:
    """Whether free-text labels name speakers. Taking text for names would invent a speaker per segment."""
    distinct = set(labels)
    if all(is_speaker_code(label) or label.isdigit() for label in distinct):
        return True
    if len(distinct) > min(50, max(10, 0.8 * len(labels))):
        return False
    return 2 * sum(map(is_sentence, distinct)) < len(distinct) or len(labels) >= 3 * len(distinct)
