"""A file of turns that is open for correction."""

import codecs
import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.revision import Revision, Word, list_words
from dercast.core.turns import Turn, Turns
from dercast.core.types import StrPath
from dercast.formats.errors import UnknownFormatError, annotate_error_source, truncate_repr
from dercast.formats.ids import escape_labels, select_recording
from dercast.formats.input_file import InputFile, read_bytes
from dercast.formats.parsing import SUPPORTED_FORMATS_HINT, detect_format, finish_recordings, validate_format
from dercast.formats.registry import JSON_VENDORS, TimeUnit
from dercast.formats.rewriting.base import RecordingChange, Rewriter, build_unwritable_error
from dercast.formats.segments import Segment, parse_label
from dercast.formats.time_units import fit_to_audio, validate_time_unit

_REWRITERS = {
    "rttm": "lines.RttmRewriter",
    "stm": "lines.StmRewriter",
    "audacity": "lines.AudacityRewriter",
    "csv": "lines.CsvRewriter",
    "otter": "otter.OtterRewriter",
    "vtt": "subtitles.SubtitleRewriter",
    "srt": "subtitles.SubtitleRewriter",
    "json": "json.JsonRewriter",
    "textgrid": "tiers.TextGridRewriter",
    "elan": "tiers.ElanRewriter",
}
# Some formats store whole seconds.
_READ_BACK_TOLERANCE_SECONDS = 0.5


def open_document(path: StrPath, format: str | None = None, time_unit: TimeUnit | None = None) -> Document:
    """Read a file of turns, or raise `DercastError` with the code `unwritable_format`."""
    path, format = Path(path), validate_format(format)
    validate_time_unit(time_unit)
    with annotate_error_source(path):
        file = InputFile(path, read_bytes(path), format, time_unit)
        try:
            format = "json" if format in JSON_VENDORS else format or detect_format(file)
            if format is None or (not file.is_binary and not file.text.strip()):
                format = "rttm"  # A blank file is a recording with no speech.
            if format not in _REWRITERS:
                raise build_unwritable_error("a Word document cannot be written")
            module_name, class_name = _REWRITERS[format].split(".")
            rewriter = getattr(import_module(f"{__package__}.{module_name}"), class_name)(file, format)
        except UnknownFormatError as error:
            raise UnknownFormatError(f"{error}; {SUPPORTED_FORMATS_HINT}") from None
        if any(_are_speakers_channels(segments) for _, segments in rewriter.recordings.values()):
            raise build_unwritable_error("its speakers are audio channels, which a correction cannot change")
    return Document(rewriter)


def _are_speakers_channels(segments: Sequence[Segment]) -> bool:
    """Whether the labels are derived from channels, or each of several channels has one label."""
    pairs = {((s.words[0] if s.words else s).channel, s.speaker) for s in segments if s.speaker}
    channels, speakers = {channel for channel, _ in pairs}, {speaker for _, speaker in pairs}
    return (None not in channels and len(pairs) == len(channels) == len(speakers) > 1) or any(
        speaker.startswith((f"channel_{channel}", f"{channel}_speaker_")) for channel, speaker in pairs
    )


class Document:
    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter, self.path = rewriter, rewriter.file.path
        raw = {key: turns for key, (turns, _) in rewriter.recordings.items()}
        self._turns = finish_recordings(rewriter.file, raw, rewriter.is_unit_stated, defer_time_unit=True)
        self._turns = self._turns or {rewriter.file.default_id: Turns(has_explicit_id=False)}
        self.ids = list(self._turns)

    def select(self, recording_id: str | None = None, duration: float | None = None) -> SourceRecording:
        """Return the only recording, else that with `recording_id`, fitted to audio of `duration` seconds."""
        key = recording_id if recording_id in self._turns else None
        if (key := key or select_recording({key: key for key in self.ids}, recording_id or "")) is None:
            message = f"{self.path}: none of its {len(self.ids)} recordings has the id {recording_id!r}"
            raise DercastError(message, code="id_mismatch")
        turns = fit_to_audio(self._turns[key], duration)
        raw_turns, segments = self.rewriter.recordings.get(key, (turns, []))
        # Only the unit changes the start times. An open end may have changed too.
        column = 0 if raw_turns.has_open_end else slice(None)
        is_converted = not np.array_equal(raw_turns.segments[:, column], turns.segments[:, column])
        if is_converted:
            segments = list(map(_convert_milliseconds, segments))
        return SourceRecording(self, key, turns, segments, 1000 if is_converted else 1)

    def rewrite(self, revisions: Mapping[SourceRecording, Revision], *, is_exclusive: bool = False) -> bytes:
        """Return the corrected file. With `is_exclusive`, it has only the recordings in `revisions`."""
        changes = {source.id: source.build_change(revision) for source, revision in revisions.items()}
        is_exclusive = is_exclusive and len(changes) < len(self.ids)
        data = self.rewriter.file.data
        if is_exclusive or any(c.is_changed(*pair) for c in changes.values() for pair in c.replacements):
            data = self._encode_text(self.rewriter.rewrite(changes, is_exclusive))
            self._verify_output(data, changes)
        return gzip.compress(data, mtime=0) if self.path.suffix.lower() == ".gz" else data

    def _encode_text(self, text: str) -> bytes:
        """Use the input's line endings and, if it has all the characters, its encoding."""
        file = self.rewriter.file
        if file.is_binary:
            return text.encode()
        encoding = file.decoded.encoding
        if "\r\n" in file.data[:65536].decode(encoding, "ignore"):
            text = text.replace("\n", "\r\n")
        if encoding.lower() == "utf-8-sig" and not file.data.startswith(codecs.BOM_UTF8):
            encoding = "utf-8"
        try:
            return text.encode(encoding)
        except UnicodeEncodeError:
            return text.encode(errors="backslashreplace")

    def _verify_output(self, data: bytes, changes: Mapping[str, RecordingChange]) -> None:
        """Raise unless `data` reads back with the corrected speakers. Readers infer what is a name."""
        rewriter = self.rewriter
        with annotate_error_source(f"the corrected {self.path.name}"):
            recordings = type(rewriter)(replace(rewriter.file, data=data), rewriter.format).recordings
            for recording_id, change in changes.items():
                turns, _ = select_recording(recordings, recording_id) or (Turns(), [])
                if (turn := _find_missing_turn(change, turns)) is not None:
                    raise build_unwritable_error(
                        f"{truncate_repr(turn.speaker)} at {turn.start:g} s would not be read as a speaker"
                    )


def _convert_milliseconds(segment: Segment) -> Segment:
    return segment._replace(
        start=round(segment.start / 1000, 9),
        end=round(segment.end / 1000, 9),
        words=tuple(map(_convert_milliseconds, segment.words)),
    )


def _find_missing_turn(change: RecordingChange, actual: Turns) -> Turn | None:
    """Return a corrected turn during which its speaker has no speech in `actual`."""
    speech = {key: value / change.ticks_per_second for key, value in actual.get_speaker_segments().items()}
    for turn in change.revision.to_turns():
        segments = speech.get(turn.speaker, np.zeros((0, 2)))
        index = segments[:, 1].searchsorted(turn.start - _READ_BACK_TOLERANCE_SECONDS)
        is_found = index < len(segments) and segments[index, 0] <= turn.end + _READ_BACK_TOLERANCE_SECONDS
        if not is_found and turn.end - turn.start > _READ_BACK_TOLERANCE_SECONDS:
            return turn
    return None


@dataclass(frozen=True, eq=False)
class SourceRecording:
    """One recording of a document. `segments` are its turns' sources and its speech without a speaker."""

    document: Document
    id: str
    turns: Turns
    segments: Sequence[Segment]
    ticks_per_second: int

    @cached_property
    def words(self) -> Sequence[Sequence[Word]]:
        """Each turn's words, with the file's times if it has them, else interpolated ones."""
        return _LazyWords(self)

    @cached_property
    def _labeled_segments(self) -> list[tuple[Turn, Segment]]:
        labeled = (segment for segment in self.segments if segment.speaker is not None)
        return list(zip(self.turns, labeled, strict=True))

    def get_turn(self, index: int) -> tuple[Turn, Sequence[Word]]:
        """Return a turn, and the words for which the file has times."""
        turn, segment = self._labeled_segments[index]
        return turn, self.document.rewriter.list_timed_words(segment)

    def build_change(self, revision: Revision) -> RecordingChange:
        """Pair the revision's turns with their sources, and escape its new labels."""
        existing = set(self.turns.speakers)

        def escape_speaker(label: str) -> str:
            if label in existing:
                return label
            return self.document.rewriter.escape_speaker(parse_label(" ".join(label.split())) or "_")

        speakers = (part.speaker for parts in revision.parts for part in parts)
        labels = escape_labels([*existing, *speakers, *revision.renames.values()], escape_speaker)
        revision = Revision(
            [
                tuple(part._replace(speaker=labels[part.speaker]) for part in parts)
                for parts in revision.parts
            ],
            revision.offset,
            {old: labels[new] for old, new in revision.renames.items()},
        )
        remaining_parts = iter(revision.parts)
        replacements = [
            (segment, [segment] if segment.speaker is None else [Segment(*p) for p in next(remaining_parts)])
            for segment in self.segments
        ]
        return RecordingChange(replacements, revision, self.ticks_per_second)


class _LazyWords(Sequence[Sequence[Word]]):
    def __init__(self, source: SourceRecording) -> None:
        self._source = source

    def __len__(self) -> int:
        return len(self._source.turns)

    def __getitem__(self, index: Any) -> Any:
        return list_words(*self._source.get_turn(index))
