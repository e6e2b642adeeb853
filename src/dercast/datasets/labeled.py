"""Recordings paired with their references and hypotheses: the input of training and evaluation."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dercast.audio import Track
from dercast.core.errors import DercastError
from dercast.core.intervals import Segments
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.datasets.discovery import find_recordings
from dercast.datasets.hypotheses import HypothesisSources, list_hypothesis_recordings, read_hypotheses
from dercast.datasets.matching import format_id_list
from dercast.datasets.recordings import AudioSources, Recording, is_path
from dercast.datasets.sources import ReadOptions, TurnsIndex, UemIndex, match_sources
from dercast.formats import TurnsSource
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource

log = logging.getLogger("dercast")


@dataclass(frozen=True, eq=False)
class DatasetItem[Pipeline]:
    """One labeled recording whose audio has not been decoded. Picklable, for worker processes."""

    id: str
    group: str
    """Recordings of one group stay together in folds and bootstrap resamples."""
    audio: Any
    reference: Turns
    uem: Segments | None
    hypotheses: Mapping[str, Turns | Pipeline]
    """By name: the turns, or the diarization pipeline that will produce them."""
    embedding_paths: Mapping[str, Path] = field(default_factory=dict)
    differing_ids: Mapping[str, str] = field(default_factory=dict)
    """By hypothesis name: its recording id, if it was paired with the audio although the ids differ."""
    track: Track | None = None


def find_items[Pipeline](
    audio: AudioSources | None,
    reference: TurnsSource,
    hypotheses: HypothesisSources | None = None,
    *,
    pipelines: Sequence[Pipeline] = (),
    uem: UemSource | None = None,
    embeddings: StrPath | Sequence[StrPath] = (),
    group: str | None = None,
    track: Track | None = None,
    time_unit: TimeUnit | None = None,
    require_hypothesis: bool = True,
) -> list[DatasetItem[Pipeline]]:
    """Return the recordings that have a reference, sorted by id, and log those that are skipped.

    Args:
        audio: None takes the recordings from `reference`.
        pipelines: Each adds a hypothesis, named `str(pipeline)`, to every recording.
        embeddings: One directory of `<id>.npz` files for each of `hypotheses`.
        group: A regular expression. Ids in which it matches the same text form one group.
        require_hypothesis: Skip recordings that have no hypothesis.
    """
    read_options = ReadOptions(time_unit=time_unit, defer_time_unit=audio is not None)
    references = TurnsIndex(reference, read_options)
    indexes = read_hypotheses(hypotheses or None, read_options)
    pipelines_by_name = {str(pipeline): pipeline for pipeline in pipelines}
    embedding_directories = [Path(directory) for directory in convert_to_list(embeddings)]
    if require_hypothesis and not indexes and not pipelines:
        raise DercastError("no hypothesis to use; pass `hypothesis` or `system`", code="invalid_parameter")
    if duplicates := indexes.keys() & pipelines_by_name.keys():
        raise DercastError(
            f"{min(duplicates)} names both a `hypothesis` and a `system`; rename the file",
            code="invalid_parameter",
        )
    if embedding_directories and len(embedding_directories) != len(indexes):
        raise DercastError(
            f"pass `embeddings` once for each `hypothesis`, in the same order; got "
            f"{len(embedding_directories)} for {len(indexes)}",
            code="invalid_parameter",
            parameter="embeddings",
            value=embeddings,
        )
    recordings = list_hypothesis_recordings({"": references}) if audio is None else find_recordings(audio)
    match_sources(recordings, [references, *indexes.values()])
    uem_index = UemIndex(uem, recordings)

    items, skipped_ids = [], dict[str, list[str]]()
    for recording in sorted(recordings.values(), key=lambda recording: recording.id):
        reference_turns, _ = _get_turns(references, recording, "reference")
        if reference_turns is None:
            skipped_ids.setdefault("no reference", []).append(recording.id)
            continue
        item_hypotheses: dict[str, Turns | Pipeline] = dict(pipelines_by_name)
        embedding_paths, differing_ids = {}, {}
        for position, (name, index) in enumerate(indexes.items()):
            turns, differing_id = _get_turns(index, recording, name)
            if turns is None:
                skipped_ids.setdefault(f"no hypothesis in {name}", []).append(recording.id)
                continue
            item_hypotheses[name] = turns
            if differing_id is not None:
                differing_ids[name] = differing_id
            if embedding_directories:
                directory = embedding_directories[position]
                embedding_paths[name] = _find_embeddings_file(directory, recording.id, len(recordings) == 1)
        if item_hypotheses or not require_hypothesis:
            items.append(
                DatasetItem(
                    id=recording.id,
                    group=_match_group(recording.id, group),
                    audio=recording.audio,
                    reference=reference_turns,
                    uem=uem_index.get_regions(recording),
                    hypotheses=item_hypotheses,
                    embedding_paths=embedding_paths,
                    differing_ids=differing_ids,
                    track=track,
                )
            )
    log_skipped(skipped_ids)
    if not items:
        raise DercastError(
            "no recording has both a reference and a hypothesis; check their ids", code="id_mismatch"
        )
    return items


def log_skipped(ids_by_reason: Mapping[str, Sequence[str] | set[str]]) -> None:
    for reason, ids in ids_by_reason.items():
        if ids:
            log.warning("Skipped, with %s: %s", reason, format_id_list(ids))


def list_hypothesis_names(items: Sequence[DatasetItem[Any]]) -> list[str]:
    """Return the names in the order of the arguments: pipelines first, then hypothesis files."""
    most_complete = max(items, key=lambda item: len(item.hypotheses))
    return list(dict.fromkeys(name for item in (most_complete, *items) for name in item.hypotheses))


def iterate_input_paths(items: Sequence[DatasetItem[Any]]) -> Iterator[Any]:
    """Yield the audio, embedding and manifest-linked files of `items`, for the output guard."""
    for item in items:
        yield item.audio
        yield from item.embedding_paths.values()
        for turns in (item.reference, *item.hypotheses.values()):
            if isinstance(turns, Turns):
                yield from turns.linked_paths


def convert_to_list(argument: Any) -> list[Any]:
    """Normalize an argument that may be None, a single value or an iterable of values."""
    is_single = is_path(argument) or not (argument is None or hasattr(argument, "__iter__"))
    return [argument] if is_single else list(argument or ())


def _get_turns(index: TurnsIndex, recording: Recording, name: str) -> tuple[Turns | None, str | None]:
    """Return the recording's turns and their id if it differs, and log what the reader noted."""
    turns, differing_id = index.get_match(recording)
    if isinstance(turns, DercastError):
        raise turns
    for note in () if turns is None else turns.notes:
        log.warning("%s, %s: %s", recording.id, name, note)
    if differing_id is not None:
        log.warning("%s, %s: paired with the turns of another id, %r", recording.id, name, differing_id)
    return turns, differing_id


def _find_embeddings_file(location: Path, recording_id: str, is_only_recording: bool) -> Path:
    path = location if is_only_recording and location.is_file() else location / f"{recording_id}.npz"
    if not path.is_file():
        raise DercastError(
            f"{path}: missing; `embeddings` must be a directory with ID.npz for every recording",
            code="file_not_found",
            parameter="embeddings",
            value=location,
        )
    return path.absolute()


def _match_group(recording_id: str, pattern: str | None) -> str:
    try:
        match = re.search(pattern, recording_id) if pattern else None
    except re.error as error:
        raise DercastError(
            f"`group` is not a regular expression ({error}), got {pattern!r}",
            code="invalid_parameter",
            parameter="group",
            value=pattern,
        ) from error
    return match[0] if match else recording_id
