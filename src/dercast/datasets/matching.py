"""The one rule by which recording ids are matched, for `estimate`, `score` and training."""

from collections.abc import Collection, Iterable

from dercast.formats.ids import normalize_id

# What tools put between a recording's name and the extension, in order of preference: Zoom writes
# `x.transcript.vtt` and `x.cc.vtt`, and whisper.cpp writes `x.wav.json`.
_ID_SUFFIXES = ("transcript", "cc", "wav", "mp3", "m4a", "mp4", "flac", "ogg", "opus", "webm")


def build_id_index(source_ids: Iterable[str]) -> dict[str, str]:
    """Map each normalized recording id to the one of `source_ids` that matches it.

    Ids match if they are equal after `normalize_id`, or else once a suffix such as `.transcript` is removed
    from the source's id.
    """
    index = {normalize_id(source_id): source_id for source_id in sorted(source_ids)}
    suffixed = []
    for key, source_id in index.items():
        stem, _, suffix = key.rpartition(".")
        if stem and suffix.lower() in _ID_SUFFIXES:
            suffixed.append((_ID_SUFFIXES.index(suffix.lower()), stem, source_id))
    for _, stem, source_id in sorted(suffixed):
        index.setdefault(stem, source_id)
    return index


def match_ids(
    recording_ids: Collection[str], source_ids: Collection[str], *, pair_single: bool = False
) -> dict[str, str]:
    """Map each recording id that has a match to its id in a source, such as a hypothesis or a UEM.

    Args:
        recording_ids: The ids of the audio or of the reference.
        source_ids: The source's ids. An identical id takes precedence over `build_id_index`'s rules.
        pair_single: Whether one recording and one source id match even if they differ.
    """
    if pair_single and len(recording_ids) == len(source_ids) == 1:
        return dict(zip(recording_ids, source_ids, strict=True))
    identical_ids = set(recording_ids).intersection(source_ids)
    index = build_id_index(set(source_ids) - identical_ids)
    matches = {}
    for recording_id in recording_ids:
        if recording_id in identical_ids:
            matches[recording_id] = recording_id
        elif (source_id := index.pop(normalize_id(recording_id), None)) is not None:
            matches[recording_id] = source_id
    return matches


def format_id_list(ids: Collection[str], max_count: int = 5) -> str:
    """Format the first `max_count` ids in sorted order, with control characters escaped."""
    first_ids = [name if name.isprintable() else ascii(name) for name in sorted(ids)[:max_count]]
    return ", ".join(first_ids) + (f" and {len(ids) - max_count:,} more" if len(ids) > max_count else "")
