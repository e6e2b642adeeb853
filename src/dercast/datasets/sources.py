"""Look up each recording's turns and scored regions in files, directories and Python values."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from typing import NamedTuple

from dercast.core.errors import DercastError
from dercast.core.intervals import Segments, as_segments, intersect_intervals
from dercast.core.turns import Turns
from dercast.datasets.matching import build_id_index, format_id_list, match_ids
from dercast.datasets.recordings import DEFAULT_RECORDING_ID, Recording, is_path
from dercast.datasets.skipped_files import find_skipped_file_errors
from dercast.formats import TurnsSource, load_recordings
from dercast.formats.directory import iterate_turns_entries
from dercast.formats.ids import normalize_id
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource, load_uem

_MAX_CACHED_FILES = 8


@dataclass(frozen=True)
class ReadOptions:
    """How turns are read. With `defer_time_unit`, the caller must apply `fit_to_audio` before using them."""

    format: str | None = None
    time_unit: TimeUnit | None = None
    defer_time_unit: bool = False

    def load(self, source: TurnsSource) -> dict[str, Turns]:
        return load_recordings(source, name=DEFAULT_RECORDING_ID, **vars(self))


class TurnsMatch(NamedTuple):
    """One recording's entry in a hypothesis or reference.

    Attributes:
        turns: The turns, the error that prevents reading them, or `None` if there is no entry.
        differing_id: The entry's id, if it was paired with the recording although their ids differ.
    """

    turns: Turns | DercastError | None = None
    differing_id: str | None = None


class TurnsIndex:
    """A hypothesis or reference: a file, a directory of files, or turns from Python.

    A directory's unreadable file is an error of the recording that it is named after, not of the whole run.
    A directory's single-recording files are read again on demand, so memory does not grow with their size.
    """

    def __init__(self, source: TurnsSource, read_options: ReadOptions = ReadOptions()) -> None:
        self.path = Path(source) if is_path(source) else None
        self._read_options = read_options
        self._files: dict[str, str] = {}
        self._entries: dict[str, Turns | DercastError | None] = {}
        self._other_inputs: list[object] = []
        self._matches: dict[str, str] = {}
        self._unmatched_error: DercastError | None = None
        if self.path and self.path.is_dir():
            self._index_directory(self.path)
        else:
            turns_by_id = read_options.load(source)
            self._entries.update(turns_by_id)
            self._other_inputs += [source, *(turns.linked_paths for turns in turns_by_id.values())]

    def get_ids(self) -> Collection[str]:
        return self._entries.keys()

    def iterate_paths(self) -> Iterator[object]:
        """Yield the files that contain the turns, as the inputs of an `OutputGuard`."""
        matched_ids = set(self._matches.values())
        for entry_id, path in self._files.items():
            # An earlier run's `labels` in this directory read as turns too, of no recording.
            if entry_id in matched_ids or not path.endswith(".labels.txt"):
                yield path
        yield from self._other_inputs

    def match_recordings(self, recordings: Mapping[str, Recording]) -> None:
        """Assign the entries to `recordings`. One recording and one entry pair even if their ids differ."""
        recording_ids = [recording.id for recording in recordings.values()]
        self._entries |= find_skipped_file_errors(
            self.path, self._read_options.format, self.get_ids(), recording_ids
        )
        self._matches = match_ids(recording_ids, self.get_ids(), pair_single=True)
        # An unreadable file that is named after no recording may contain the missing ones.
        matched_ids = set(self._matches.values())
        unmatched = (entry for entry_id, entry in self._entries.items() if entry_id not in matched_ids)
        self._unmatched_error = next((entry for entry in unmatched if isinstance(entry, DercastError)), None)

    def check_matches(self, recordings: Mapping[str, Recording]) -> None:
        """Raise if no recording matched, which indicates wrong ids and not missing turns."""
        if not self._matches:
            source_name = self.path or "the turns"
            raise self._unmatched_error or _build_mismatch_error(recordings, source_name, self.get_ids())

    def get_match(self, recording: Recording) -> TurnsMatch:
        """Return the entry that `match_recordings` assigned to `recording`."""
        if (entry_id := self._matches.get(recording.id)) is None:
            return TurnsMatch(self._unmatched_error)
        if (turns := self._entries[entry_id]) is None:
            turns = self._reload_turns(entry_id)
        has_id = self.path is not None or entry_id != DEFAULT_RECORDING_ID
        return TurnsMatch(turns, entry_id if has_id and _ids_differ(recording, entry_id) else None)

    def get_turns(self, recording: Recording) -> Turns | DercastError | None:
        return self.get_match(recording).turns

    def get_location(self, recording: Recording) -> tuple[Path, str]:
        """Return the file and the id of a matched recording's entry. The source must be a path."""
        entry_id = self._matches[recording.id]
        return Path(self._files.get(entry_id) or str(self.path)), entry_id

    def _index_directory(self, directory: Path) -> None:
        previous = None
        for entry in iterate_turns_entries(directory, **vars(self._read_options)):
            # The reader rejects duplicate ids, except where one is the stem of an unreadable file.
            if other_path := self._files.get(entry.id):
                if Path(other_path).parent != entry.path.parent:
                    raise DercastError(
                        f"{entry.path} and {other_path} have the same id, {entry.id!r}; rename one",
                        code="duplicate_id",
                    )
                if isinstance(entry.turns, DercastError):
                    continue
            self._files[entry.id] = str(entry.path)
            if isinstance(entry.turns, Turns):
                self._other_inputs += entry.turns.linked_paths
            if previous and previous.path == entry.path:
                self._entries |= {previous.id: previous.turns, entry.id: entry.turns}
            else:
                self._entries[entry.id] = entry.turns if isinstance(entry.turns, DercastError) else None
            previous = entry

    def _reload_turns(self, entry_id: str) -> Turns | DercastError:
        path = self._files[entry_id]
        try:
            return self._read_options.load(path)[entry_id]
        except DercastError as error:
            return error
        except KeyError:
            return DercastError(
                f"{path}: changed during the run; run the command again", code="input_changed"
            )


def match_sources(recordings: Mapping[str, Recording], indexes: Sequence[TurnsIndex]) -> None:
    """Match each index to `recordings`. Raises `DercastError` if one has none of them."""
    for index in indexes:
        index.match_recordings(recordings)
        index.check_matches(recordings)


class ManifestFiles[T]:
    """The files in one column of a manifest. A file that consecutive rows share is read once."""

    def __init__(
        self, recordings: Mapping[str, Recording], column: str, load: Callable[[Path], Mapping[str, T]]
    ) -> None:
        """`column` is the attribute of `Recording` with the path, and `load` reads a file's entries by id."""
        self._recordings, self._column = recordings, column

        @lru_cache(_MAX_CACHED_FILES)
        def load_indexed(path: Path) -> tuple[Mapping[str, T], dict[str, str]]:
            entries = load(path)
            return entries, build_id_index(entries)

        self._load_indexed = load_indexed

    def find_entry(self, recording: Recording) -> tuple[str, T] | None:
        """Return the id and value of the row's entry in the row's file.

        It is found by the row's id, or else by its audio's stem, or else it is the file's only entry unless
        that has another row's id.
        """
        if (path := getattr(recording, self._column)) is None:
            return None
        entries, index = self._load_indexed(path)
        entry_id = index.get(normalize_id(recording.id))
        if entry_id is None and recording.path:
            stem = normalize_id(recording.path.stem)
            if (entry_id := index.get(stem)) is not None and (path, stem) in self._ambiguous_stems:
                raise DercastError(
                    f"{path}: id {entry_id!r} may be {recording.path} or another row's audio with the same "
                    f"name; use the manifest's id, {recording.id!r}, in that file",
                    code="duplicate_id",
                )
        if entry_id is None and len(entries) == 1 and self._recordings.keys().isdisjoint(index):
            [entry_id] = entries
        return None if entry_id is None else (entry_id, entries[entry_id])

    @cached_property
    def _ambiguous_stems(self) -> set[tuple[Path, str]]:
        """Each (file, audio stem) that is shared by rows with different audio."""
        pairs = {(getattr(row, self._column), row.path) for row in self._recordings.values()}
        counts = Counter((path, normalize_id(audio.stem)) for path, audio in pairs if audio)
        return {pair for pair, count in counts.items() if count > 1}


class ManifestTurns:
    """The hypothesis that a manifest's rows name."""

    def __init__(self, recordings: Mapping[str, Recording], read_options: ReadOptions) -> None:
        self._files = ManifestFiles(recordings, "hypothesis", read_options.load)

    def get_match(self, recording: Recording) -> TurnsMatch:
        try:
            entry = self._files.find_entry(recording)
        except DercastError as error:
            return TurnsMatch(error)
        if entry is None:
            return TurnsMatch()
        entry_id, turns = entry
        return TurnsMatch(turns, entry_id if _ids_differ(recording, entry_id) else None)


class UemIndex:
    """Each recording's scored regions: the intersection of the run's UEM and its row's UEM and excerpt."""

    def __init__(self, uem: UemSource | None, recordings: Mapping[str, Recording]) -> None:
        self._name = uem if is_path(uem) else "the UEM"
        self._manifest_files: ManifestFiles[Segments] = ManifestFiles(recordings, "uem", load_uem)
        self._regions: dict[str, Segments] | None = None
        if uem is not None:
            regions = load_uem(uem)
            matches = match_ids([one.id for one in recordings.values()], regions, pair_single=True)
            if not matches:
                raise _build_mismatch_error(recordings, self._name, regions)
            self._regions = {recording_id: regions[uem_id] for recording_id, uem_id in matches.items()}

    def get_regions(self, recording: Recording) -> Segments | None:
        """Return (region_count, 2) seconds, or `None` for the whole recording.

        Raises `DercastError` if a UEM omits the recording.
        """
        limits = []
        if recording.uem is not None:
            if (entry := self._manifest_files.find_entry(recording)) is None:
                raise _build_missing_region_error(recording.uem, recording)
            limits.append(entry[1])
        if recording.excerpt:
            limits.append(as_segments(recording.excerpt))
        if self._regions is not None:
            if recording.id not in self._regions:
                raise _build_missing_region_error(self._name, recording)
            limits.append(self._regions[recording.id])
        return reduce(intersect_intervals, limits) if limits else None


def _ids_differ(recording: Recording, entry_id: str) -> bool:
    """Return whether the recording has an id, and `entry_id` matches neither it nor the audio's stem."""
    if recording.path is None:
        return recording.id != DEFAULT_RECORDING_ID and not match_ids([recording.id], [entry_id])
    return not match_ids([recording.id, recording.path.stem], [entry_id])


def _build_mismatch_error(
    recordings: Mapping[str, Recording], source_name: object, source_ids: Collection[str]
) -> DercastError:
    recording_ids = [recording.id for recording in recordings.values()]
    return DercastError(
        f"{source_name}: no id matches; it has {format_id_list(source_ids)}, and the audio has "
        f"{format_id_list(recording_ids)}; a recording's id is its file name without the extension",
        code="id_mismatch",
    )


def _build_missing_region_error(uem_name: object, recording: Recording) -> DercastError:
    return DercastError(
        f"{uem_name}: has no region for recording {recording.id!r}; add one, or omit the recording",
        code="id_mismatch",
    )
