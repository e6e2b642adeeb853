"""WebVTT and SubRip. Names and times are replaced in the text, so styles, notes and settings survive."""

import html
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from dercast.formats.errors import ParseError
from dercast.formats.rewriting.base import (
    RecordingChange,
    Rewriter,
    count_leading_characters,
    format_time_like,
)
from dercast.formats.segments import Segment, parse_time
from dercast.formats.subtitles import parse_subtitles
from dercast.formats.teams import pad_milliseconds

_TIME = r"-?(?:\d+:)?\d+:\d+[.,]\d+"
_TIMING = rf"[ \t]*{_TIME}[ \t]*-->"
_CUE = re.compile(
    rf"(?m)^(?:(?P<id>(?<=\n\n)(?!.*-->).*\S.*|[ \t]*\d+[ \t]*)\n)?"
    rf"(?P<timing>[ \t]*(?P<start>{_TIME})(?P<arrow>[ \t]*-->[ \t]*)(?P<end>{_TIME})(?P<settings>.*))"
    rf"(?P<payload>(?:\n(?!(?:\d+\n)?{_TIMING}).*\S.*)*)"
)
_INLINE_TIME = re.compile(rf"(?<=<){_TIME}(?=>)")
_TAG = r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}"
_TOKEN = re.compile(rf"(?P<tag>{_TAG})|(?P<time><{_TIME}>)|&#?\w+;|(?s:.)")
_EMPTY_ELEMENT = re.compile(r"<([a-uw-z]\w*)[^<>]*></\1>", re.I)


class _Prefix(NamedTuple):
    """The markup that names a speaker. `fragments` surround each occurrence of the name."""

    fragments: Sequence[str]
    name: str
    """As it is written."""

    def format_name(self, name: str) -> str:
        return name.join(self.fragments)


class _Span(NamedTuple):
    """The text of one speaker in a cue."""

    segment: Segment
    parts: Sequence[Segment]
    prefix: _Prefix | None
    body: str


@dataclass(frozen=True)
class _Cue:
    match: re.Match[str]
    times: tuple[float, float]
    lead: str = ""
    """The payload before the first span."""
    spans: Sequence[_Span] = field(default_factory=list)


class SubtitleRewriter(Rewriter):
    def rewrite(self, changes: Mapping[str, RecordingChange], is_exclusive: bool) -> str:
        [change] = changes.values()
        cues = _find_cues(self.file.text, change)
        expected = [part.speaker for _, parts in change.replacements for part in parts if part.speaker]
        # Readers infer from frequencies what is a name and whether it carries on, which edits can change.
        for naming in ("unchanged", "every_cue", "tagged"):
            writer = _CueWriter(cues, change, naming, is_escaped=self.format == "vtt")
            fragments, position = [], 0
            for cue in cues:
                fragments += [self.file.text[position : cue.match.start()], writer.format_cue(cue)]
                position = cue.match.end()
            text = "".join([*fragments, self.file.text[position:]])
            if self._read_speakers(text) == expected:
                break
        return text

    def _read_speakers(self, text: str) -> list[str] | None:
        try:
            segments = parse_subtitles(text, "vtt" if self.format == "vtt" else "srt").recordings[None]
        except ParseError:
            return None
        return [segment.speaker for segment in segments if segment.speaker and segment.start <= segment.end]


def _find_cues(text: str, change: RecordingChange) -> list[_Cue]:
    """Locate the cues in `text`, and pair them with their segments by their times."""
    groups: dict[tuple[float, float], deque[list[tuple[Segment, Sequence[Segment]]]]] = defaultdict(deque)
    for _, group in groupby(change.replacements, lambda pair: pair[0].location):
        pairs = list(group)
        groups[round(pairs[0][0].start, 3), round(pairs[0][0].end, 3)].append(pairs)
    cues = []
    for match in _CUE.finditer(text):
        timing = f"{match['start']} --> {match['end']}"
        timing = pad_milliseconds(timing) if re.match(r"\d:\d:", timing) or "," not in timing else timing
        start, end = (
            0.0 if "-" in time else round(parse_time(time, "time"), 3) for time in timing.split(" --> ")
        )
        queue = groups[start, end]
        cue = _Cue(match, (start, end), match["payload"][1:])
        cues.append(_find_spans(cue, queue.popleft()) if queue and cue.lead else cue)
    return cues


def _find_spans(cue: _Cue, pairs: Sequence[tuple[Segment, Sequence[Segment]]]) -> _Cue:
    payload, position = cue.lead, 0
    located: list[tuple[int, int, _Span]] = []
    for segment, parts in pairs:
        if segment.speaker is None:
            continue
        name_pattern, prefix_pattern = _compile_patterns(segment.speaker)
        if match := prefix_pattern.search(payload, position):
            fragments = [match["before"], *name_pattern.split(match["after"])]
            located.append(
                (match.start(), match.end(), _Span(segment, parts, _Prefix(fragments, match["name"]), ""))
            )
            position = match.end()
        elif not located:
            located.append((0, 0, _Span(segment, parts, None, "")))
    starts = [*(start for start, _, _ in located), len(payload)]
    spans = [
        span._replace(body=payload[end:stop])
        for (_, end, span), stop in zip(located, starts[1:], strict=True)
    ]
    return replace(cue, lead=payload[: starts[0]], spans=spans)


@lru_cache(1024)
def _compile_patterns(speaker: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for a repetition of the speaker's name, and for the prefix that contains it."""
    forms = {unicodedata.normalize(form, speaker) for form in ("NFC", "NFD")}
    name = "|".join(
        "".join(
            r"(?:\s|&nbsp;)+"
            if c == " "
            else re.escape(c)
            if c.isascii() and c.isalnum()
            else rf"(?:&#?\w+;|{re.escape(c)})"
            for c in form
        )
        for form in forms
    )
    line_start = rf"^(?:[ \t>\u2013\u2014-]|&gt;|{_TAG})*?[\[(]?"
    line_end_pattern = "|$" if re.fullmatch(r"(?i)speaker[ _]\d+", speaker) else ""
    # noScribe repeats the name after the voice tag.
    prefix = (
        rf"(?m)(?P<before>(?P<voice><v(?:\.[^\s>]*)?\s+(?://)?)|{line_start})(?P<name>{name})(?P<after>"
        rf"(?(voice)\s*>(?:\s*(?://)?(?:{name}):\s*)?"
        rf"|(?:</\w+>)*(?:[\])]:?| ?[:\uff1a]{line_end_pattern})(?:</\w+>)*\s*))"
    )
    return re.compile(rf"(?:{name})(?=:)"), re.compile(prefix)


class _CueWriter:
    """Formats the cues of one file, in order.

    `naming` is "unchanged", "every_cue" to name nameless cues too, or "tagged" to do so as `[Ann]: `.
    """

    def __init__(self, cues: Sequence[_Cue], change: RecordingChange, naming: str, is_escaped: bool) -> None:
        self._change, self._naming, self._is_escaped = change, naming, is_escaped
        spans = [span for cue in cues for span in cue.spans]
        self._written_names = {span.segment.speaker: span.prefix.name for span in spans if span.prefix}
        fragments = next((span.prefix.fragments for span in spans if span.prefix), ["", ": "])
        # A cue that had no name gets the first one's notation, without its styling.
        self._default_prefix = _Prefix(
            [re.sub(rf"(?!<v[.\s]){_TAG}|//", "", fragment) for fragment in fragments], ""
        )
        self._are_ids_numbers = all((cue.match["id"] or "").strip().isdecimal() for cue in cues)
        self._added_count = 0
        self._previous_speaker: str | None = None

    def format_cue(self, cue: _Cue) -> str:
        if all(len(span.parts) == 1 for span in cue.spans):
            payload = cue.lead + "".join(
                self._format_span(span, span.parts[0], span.body) for span in cue.spans
            )
            return self._format_block(cue, 0, cue.times, payload)
        blocks: list[str] = []
        for span in cue.spans:
            for part, body in zip(span.parts, _split_body(span.body, span.parts), strict=True):
                payload = ("" if blocks else cue.lead) + self._format_span(span, part, body)
                blocks.append(self._format_block(cue, len(blocks), (part.start, part.end), payload.rstrip()))
        return "\n\n".join(blocks)

    def _format_span(self, span: _Span, part: Segment, body: str) -> str:
        speaker = part.speaker or ""
        name = self._written_names.get(speaker) or (
            html.escape(speaker, False) if self._is_escaped else speaker
        )
        is_continued = speaker == self._previous_speaker and self._naming == "unchanged"
        self._previous_speaker = speaker
        if self._naming == "tagged" and "<v" not in self._default_prefix.fragments[0]:
            return f"[{name}]: {body}"
        if span.prefix is None:
            return body if is_continued else self._default_prefix.format_name(name) + body
        if speaker == span.segment.speaker:
            name = span.prefix.name
        # A cue without text repeats its label.
        return span.prefix.format_name(name) + (name if body.strip() == span.prefix.name else body)

    def _format_block(self, cue: _Cue, part_index: int, times: tuple[float, float], payload: str) -> str:
        match, revision = cue.match, self._change.revision
        timing, cue_id = match["timing"], match["id"]
        if revision.offset or times != cue.times:
            start, end = (format_time_like(match["start"], revision.shift_time(time)) for time in times)
            timing = f"{start}{match['arrow']}{end}{match['settings']}"
        if revision.offset:
            payload = _INLINE_TIME.sub(
                lambda time: format_time_like(time[0], revision.shift_time(parse_time(time[0], "time"))),
                payload,
            )
        self._added_count += part_index > 0
        if cue_id and self._are_ids_numbers and self._added_count:
            cue_id = str(int(cue_id) + self._added_count)
        elif cue_id and part_index:
            cue_id = f"{cue_id}-{part_index + 1}"
        return "\n".join(filter(None, [cue_id, timing, payload]))


def _split_body(body: str, parts: Sequence[Segment]) -> list[str]:
    """Divide the text among `parts`. Each keeps the tags around its text, so that they stay balanced."""
    if len(parts) == 1 or not parts[0].text:
        return [body] * len(parts)
    limits = count_leading_characters(parts)[1:-1]
    fragments: list[list[str]] = [[] for _ in parts]
    character_count = 0
    for token in _TOKEN.finditer(body):
        if token["tag"]:
            for fragment in fragments:
                fragment.append(token[0])
        elif html.unescape(token[0]).isspace() and character_count in limits:
            continue
        else:
            fragments[sum(character_count >= limit for limit in limits)].append(token[0])
            character_count += not token["time"] and not html.unescape(token[0]).isspace()
    return [_EMPTY_ELEMENT.sub("", _EMPTY_ELEMENT.sub("", "".join(fragment))) for fragment in fragments]
