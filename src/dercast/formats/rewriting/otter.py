"""Otter's text export. A heading has a speaker and a start time in whole seconds."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import cast

from dercast.formats.rewriting.base import (
    RecordingChange,
    Rewriter,
    count_leading_characters,
    format_time_like,
)


class OtterRewriter(Rewriter):
    def rewrite(self, changes: Mapping[str, RecordingChange], is_exclusive: bool) -> str:
        [change] = changes.values()
        lines = self.file.text.split("\n")
        stop = len(lines)
        for segment, parts in reversed(change.replacements):
            line_number, heading = cast("tuple[int, re.Match[str]]", segment.source)
            start = line_number - 1
            if change.is_changed(segment, parts):
                body = "\n".join(lines[start:stop]).lstrip()[heading.end(3) :]
                indent = body[: len(body) - len(body.lstrip())]
                positions = [match.start() for match in re.finditer(r"\S", body)]
                cuts = [positions[count] for count in count_leading_characters(parts)[1:-1] if positions]
                texts = [body[a:b].strip() for a, b in pairwise([0, *cuts, len(body)])]
                paragraphs = []
                for part, text in zip(parts, texts + [""] * len(parts), strict=False):
                    time = format_time_like(heading[3], round(change.revision.shift_time(part.start)))
                    name = part.speaker or heading[1] or ""
                    paragraphs.append(f"{name}{heading[2] or ''}{time}{indent}{text}")
                lines[start:stop] = [
                    "\n\n".join(paragraphs) + (body[len(body.rstrip()) :] if positions else "")
                ]
            stop = start
        return "\n".join(lines)
