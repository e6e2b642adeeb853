"""The declarations with which a vendor's module describes its JSON."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from dercast.formats.errors import annotate_error_location
from dercast.formats.json.values import Item, Json, get_field, get_items
from dercast.formats.labels import is_placeholder
from dercast.formats.segments import (
    OPEN_END,
    Segment,
    join_texts,
    label_by_channel,
    parse_label,
    parse_segment,
)
from dercast.formats.transcript import Transcript


@dataclass(frozen=True)
class Layout:
    """An array of turns or words. `items` is a path for `get_items`; fields are paths for `get_field`."""

    items: str
    start: str = "start"
    end: str = "end"
    duration: str = ""
    speaker: str = "speaker|speaker_id|speaker_label|speaker_name|spk"
    text: str = "text|transcript|punctuated_word|word"
    channel: str = "channel"
    recording: str = ""
    ticks_per_second: int | None = None
    """None for seconds that no field name states, which are then checked for being milliseconds."""
    convert_time: Callable[[Json, str], Json] | None = None
    """Converts the value of "start", "end" or "duration" to a number or a clock time."""
    is_end_optional: bool = False
    are_words: bool | None = False
    """Whether to merge the items into turns. None merges them if most are single words."""
    are_subwords: bool = False
    """Whether the items' texts carry their own spaces."""
    is_skipped: Callable[[Json], bool] = lambda item: False
    is_punctuation: Callable[[Json], bool] = lambda item: False
    channel_list: str = ""
    """The array that has an element for each channel, including silent ones."""
    label_scope: Literal["recording", "channel", "inferred"] = "recording"
    """Where a speaker label is unique. "inferred" is "channel" if a label occurs on two channels."""
    keeps_placeholders: bool = False
    """Whether labels such as "unknown" are speakers, as in a corpus."""
    text_source: Layout | None = None
    """Words that supply the text of items that have none."""

    def matches(self, document: Json) -> bool:
        """Whether an item has this layout's time fields. This is the positive evidence for a layout."""
        required = (self.start, self.text if self.is_end_optional else f"{self.end}|{self.duration}")
        return any(
            all(get_field(item.value, paths) is not None for paths in required)
            and (self.convert_time or not isinstance(get_field(item.value, self.start), dict | list))
            for item in get_items(document, self.items) or ()
        )

    def parse(self, document: Json) -> Transcript:
        items = get_items(document, self.items) or []
        is_multichannel = len(get_field(document, self.channel_list) or ()) > 1
        recordings = {}
        for recording_id, segments in self._parse_items(items).items():
            pairs = {
                (segment.speaker, segment.channel) for segment in segments if segment.speaker is not None
            }
            is_shared = self.label_scope == "inferred" and len(pairs) > len(dict(pairs))
            if self.text_source:
                words = self.text_source._parse_items(get_items(document, self.text_source.items) or [])
                segments = _assign_texts(segments, words.get(None, []))
            recordings[recording_id] = label_by_channel(
                segments,
                is_multichannel=is_multichannel,
                are_labels_per_channel=is_shared or self.label_scope == "channel",
            )
        are_words = self.are_words
        if are_words is None:
            texts = [segment.text or "" for segments in recordings.values() for segment in segments]
            are_words = sum(0 < len(text) < 20 and " " not in text for text in texts) > 0.8 * len(texts)
        has_clock_times = bool(items) and ":" in str(get_field(items[0].value, self.start))
        return Transcript(recordings, has_clock_times or self.ticks_per_second is not None, are_words)

    def _parse_items(self, items: list[Item]) -> dict[str | None, list[Segment]]:
        recordings: dict[str | None, list[Segment]] = {}
        # The texts of untimed words and punctuation, by the recording and index of the word before them.
        suffixes: dict[tuple[str | None, int], list[Segment]] = {}
        for number, item in enumerate(items, 1):
            if self.is_skipped(item.value):
                continue
            location = f"{'word' if self.are_words else 'segment'} {number}"
            get_value = partial(get_field, item.value, item=item)
            with annotate_error_location(location):
                recording_id = parse_label(get_value(self.recording))
                segments = recordings.setdefault(recording_id, [])
                is_punctuation = self.is_punctuation(item.value)
                if is_punctuation or (
                    self.are_words and None in (get_value(self.start), get_value(self.end))
                ):
                    suffix = parse_segment(0, 0, None, get_value(self.text))._replace(
                        is_subword=is_punctuation
                    )
                    suffixes.setdefault((recording_id, len(segments) - 1), []).append(suffix)
                else:
                    segments.append(
                        self._parse_item(get_value, location, getattr(item.value, "source", None))
                    )
        for (recording_id, index), words in suffixes.items():
            if segments := recordings[recording_id]:
                word = segments[max(index, 0)]
                text = join_texts([word, *words] if index >= 0 else [*words, word])
                segments[max(index, 0)] = word._replace(text=text)
        return recordings

    def _parse_item(self, get_value: Callable[[str], Json], location: str, source: object) -> Segment:
        times = {
            "start": get_value(self.start),
            "end": get_value(self.end),
            "duration": get_value(self.duration),
        }
        if self.convert_time:
            times = {name: value and self.convert_time(value, name) for name, value in times.items()}
        speaker, text = parse_label(get_value(self.speaker)), get_value(self.text)
        segment = parse_segment(
            times["start"],
            OPEN_END if self.is_end_optional and times["end"] is None else times["end"],
            None if speaker and not self.keeps_placeholders and is_placeholder(speaker) else speaker,
            text,
            duration=times["duration"],
            channel=get_value(self.channel),
            ticks_per_second=self.ticks_per_second or 1,
            location=location,
            source=source,
        )
        return (
            segment._replace(is_subword=True)
            if self.are_subwords and not str(text)[:1].isspace()
            else segment
        )


@dataclass(frozen=True)
class Vendor:
    """A tool's JSON: its layouts in order of preference, or a parser where layouts cannot describe it."""

    layouts: tuple[Layout, ...] = ()
    detect: Callable[[Json], object] = lambda document: True
    """Evidence that `parse` requires. Layouts require it too, unless the user names the vendor."""
    parse: Callable[[Json], Transcript] | None = None
    is_generic: bool = False
    """Whether other tools use these field names too, so that no speakers may mean an unknown layout."""


def _assign_texts(segments: list[Segment], words: list[Segment]) -> list[Segment]:
    """Assign each word to the last segment that starts by then, of the word's speaker if it has one."""
    candidates: dict[str | None, list[tuple[float, int]]] = {}
    for start, index in sorted((segment.start, index) for index, segment in enumerate(segments)):
        for speaker in {None, segments[index].speaker}:
            candidates.setdefault(speaker, []).append((start, index))
    assigned: list[list[Segment]] = [[] for _ in segments]
    for word in sorted(words, key=lambda word: word.start):
        if count := bisect_right(candidates.get(word.speaker, []), (word.start, len(segments))):
            assigned[candidates[word.speaker][count - 1][1]].append(word)
    return [
        segment._replace(text=join_texts(words), words=tuple(words))
        for segment, words in zip(segments, assigned, strict=True)
    ]
