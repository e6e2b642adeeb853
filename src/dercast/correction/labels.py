"""Labels for speakers that are missing from a hypothesis."""

import re
from collections.abc import Collection
from itertools import count
from string import ascii_uppercase


def name_new_speaker(labels: Collection[str]) -> str:
    """Return an unused label that continues the numbering or lettering of `labels`, if they have one."""
    matches = [match for label in labels if (match := re.fullmatch(r"(\D*)([0-9]{1,9}|\b[A-Y])", label))]
    if len(matches) == len(labels) and len({(match[1], match[2].isdigit()) for match in matches}) == 1:
        prefix, suffixes = matches[0][1], [match[2] for match in matches]
        if suffixes[0].isdigit():
            return f"{prefix}{max(map(int, suffixes)) + 1:0{min(map(len, suffixes))}}"
        return prefix + ascii_uppercase[ascii_uppercase.index(max(suffixes)) + 1]
    # Among capitalized names, a subtitle reader takes a lowercase one for text.
    prefix = "New_speaker" if any(label[:1].isupper() for label in labels) else "new_speaker"
    return next(label for number in count(1) if (label := f"{prefix}_{number}") not in labels)
