"""Pair each reference with its hypothesis and UEM, for `score`."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from dercast.core.errors import DercastError
from dercast.core.intervals import Segments
from dercast.core.turns import Turns
from dercast.datasets.matching import format_id_list, match_ids
from dercast.datasets.skipped_files import find_skipped_file_errors
from dercast.formats import TurnsSource, load_recordings
from dercast.formats.registry import TimeUnit
from dercast.formats.uem import UemSource, load_uem

log = logging.getLogger("dercast")

_DEFAULT_ID = "recording"
_NO_TURNS = Turns()
_MAX_LOGGED_IDS = 50


class ScoringPair(NamedTuple):
    """One recording to score.

    Attributes:
        uem: (region_count, 2) seconds, or `None` for the whole recording.
        notes: How the two sides were paired, and their readers' notes.
    """

    id: str
    reference: Turns
    hypothesis: Turns
    uem: Segments | None
    notes: tuple[str, ...]


def iterate_scoring_pairs(
    reference: TurnsSource,
    hypothesis_by_name: Mapping[str, TurnsSource],
    uem: UemSource | None = None,
    *,
    reference_format: str | None = None,
    hypothesis_format: str | None = None,
    time_unit: TimeUnit | None = None,
    defer_time_unit: bool = False,
) -> Iterator[list[ScoringPair]]:
    """Yield each hypothesis's recordings, sorted by id: the UEM's if there is one, or else the reference's.

    A recording that is missing from one side has no turns there. Each note is also logged.
    """
    load = partial(load_recordings, name=_DEFAULT_ID, time_unit=time_unit, defer_time_unit=defer_time_unit)
    # These are read once, because a pipe or a generator cannot be read again.
    references = load(reference, format=reference_format)
    regions = {} if uem is None else load_uem(uem, name=_DEFAULT_ID)
    for name, hypothesis in hypothesis_by_name.items():
        hypotheses = load(hypothesis, format=hypothesis_format)
        skipped_file_errors = find_skipped_file_errors(hypothesis, hypothesis_format, hypotheses, references)
        skipped_file_errors |= find_skipped_file_errors(reference, reference_format, references, hypotheses)
        if skipped_file_errors:
            raise skipped_file_errors[min(skipped_file_errors)]
        log_prefix = f"{name}: " if len(hypothesis_by_name) > 1 else ""
        yield _pair_recordings(
            reference, dict(references), hypothesis, hypotheses, uem, dict(regions), log_prefix
        )


def _pair_recordings(
    reference: TurnsSource,
    references: dict[str, Turns],
    hypothesis: TurnsSource,
    hypotheses: dict[str, Turns],
    uem: UemSource | None,
    regions: dict[str, Segments],
    log_prefix: str,
) -> list[ScoringPair]:
    """Each source is followed by its content, which this function may re-key."""
    pairing_notes = _pair_by_file_name(reference, references, hypothesis, hypotheses)
    hypotheses = _apply_ids(hypotheses, references)
    _assign_missing_ids([(reference, references), (hypothesis, hypotheses), (uem, regions)])
    regions = _apply_ids(_apply_ids(regions, hypotheses), references)
    reference_name = _get_source_name(reference, "the reference")
    if uem is not None:
        # An empty file's name is a recording's id only if the other side has speech under it.
        missing_ids = [
            name
            for name, turns in references.items()
            if name not in regions and (turns or hypotheses.get(name))
        ]
        if missing_ids:
            raise DercastError(
                f"{_get_source_name(uem, 'the UEM')} has no region for recording "
                f"{format_id_list(missing_ids)} of {reference_name} (its ids: {format_id_list(regions)}); "
                "add the regions, or correct the ids",
                code="id_mismatch",
            )
    scored_ids = (references if uem is None else regions).keys()
    if any(references.values()) and any(hypotheses.values()) and scored_ids.isdisjoint(hypotheses):
        raise DercastError(
            f"no recording id in common: {reference_name} has {format_id_list(references)} and "
            f"{_get_source_name(hypothesis, 'the hypothesis')} has {format_id_list(hypotheses)}; "
            "use the same id on both sides (a file with no id inside takes its own name)",
            code="id_mismatch",
        )
    if skipped_ids := [name for name, turns in hypotheses.items() if turns and name not in scored_ids]:
        cause = "they have no reference" if uem is None else "they are missing from the UEM"
        log.warning(
            "%sSkipped, because %s: %s", log_prefix, cause, format_id_list(skipped_ids, _MAX_LOGGED_IDS)
        )
    pairs = [
        _build_pair(name, references.get(name), hypotheses.get(name), regions.get(name), pairing_notes)
        for name in sorted(scored_ids)
    ]
    _log_notes(pairs, log_prefix)
    return pairs


def _pair_by_file_name(
    reference: object, references: dict[str, Turns], hypothesis: object, hypotheses: dict[str, Turns]
) -> list[str]:
    """Assign one id to two single recordings if either id is only a file's name. Returns the note."""
    if not (len(references) == len(hypotheses) == 1) or match_ids(references, hypotheses):
        return []
    [(reference_id, reference_turns)], [(hypothesis_id, hypothesis_turns)] = (
        references.items(),
        hypotheses.items(),
    )
    if not hypothesis_turns or _lacks_id(reference, references) or _lacks_id(hypothesis, hypotheses):
        return []
    if _is_path(hypothesis) and not hypothesis_turns.has_explicit_id:
        hypotheses[reference_id] = hypotheses.pop(hypothesis_id)
    elif _is_path(reference) and not reference_turns.has_explicit_id:
        references[hypothesis_id] = references.pop(reference_id)
    else:
        return []
    return [
        f"reference {reference_id!r} is paired with hypothesis {hypothesis_id!r} although their ids differ, "
        "because each is a single recording and one id is only a file name"
    ]


def _assign_missing_ids(inputs: list[tuple[object, dict[str, Any]]]) -> None:
    """Assign a Python value that has no id to the one recording that the other inputs name."""
    ids = {name for _, entries in inputs for name in entries} - {_DEFAULT_ID}
    for source, entries in inputs:
        if len(ids) == 1 and _lacks_id(source, entries):
            entries[min(ids)] = entries.pop(_DEFAULT_ID)


def _apply_ids[T](entries: Mapping[str, T], canonical_ids: Collection[str]) -> dict[str, T]:
    """Re-key the `entries` that match one of `canonical_ids` to that id."""
    new_ids = {entry_id: canonical_id for canonical_id, entry_id in match_ids(canonical_ids, entries).items()}
    return {new_ids.get(entry_id, entry_id): entry for entry_id, entry in entries.items()}


def _build_pair(
    recording_id: str,
    reference: Turns | None,
    hypothesis: Turns | None,
    uem: Segments | None,
    pairing_notes: list[str],
) -> ScoringPair:
    notes = list(pairing_notes)
    if not reference:
        notes.append("no reference turns, so the recording is taken as silent")
    elif hypothesis is None:
        notes.append("no hypothesis, so all speech is missed")
    reference, hypothesis = (_NO_TURNS if turns is None else turns for turns in (reference, hypothesis))
    if len(hypothesis.noscore_segments):
        notes.append("hypothesis time with no speaker, or marked NOSCORE, is scored like any other")
    notes += [f"reference: {note}" for note in reference.notes]
    notes += [f"hypothesis: {note}" for note in hypothesis.notes]
    return ScoringPair(recording_id, reference, hypothesis, uem, tuple(notes))


def _log_notes(pairs: list[ScoringPair], prefix: str) -> None:
    """Log each distinct note once, with its recordings."""
    ids_by_note: dict[str, list[str]] = {}
    for pair in pairs:
        for note in pair.notes:
            ids_by_note.setdefault(note, []).append(pair.id)
    for note, ids in ids_by_note.items():
        log.warning("%s%s: %s", prefix, format_id_list(ids, _MAX_LOGGED_IDS), note)


def _lacks_id(source: object, entries: Collection[str]) -> bool:
    names_default_id = isinstance(source, Mapping) and _DEFAULT_ID in source
    return _DEFAULT_ID in entries and not (_is_path(source) or names_default_id)


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _get_source_name(source: object, default_name: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else default_name
