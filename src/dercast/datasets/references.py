"""A corpus as it is distributed: audio and RTTM files anywhere below one directory."""

from pathlib import Path

from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.formats.directory import collect_turns, read_turns_files

_REFERENCE_NAMES = {"reference", "references", "ref"}


def read_corpus_references(directory: Path) -> dict[str, Turns]:
    """Return the turns by id from every RTTM below `directory`.

    If any file or subdirectory is named "reference", only those are read. A recording may be in several
    files if they agree, as in MSDWild.
    """
    if not directory.is_dir():
        raise DercastError(
            f"{directory}: no such directory; pass one that contains audio and its RTTM references",
            code="file_not_found",
        )
    relative_paths = [
        path.relative_to(directory) for path in sorted(directory.rglob("*.rttm", case_sensitive=False))
    ]
    paths = [path for path in relative_paths if not any(part.startswith(".") for part in path.parts)]
    if not paths:
        raise DercastError(
            f"{directory}: contains no RTTM file; put the references in it, beside the audio",
            code="file_not_found",
        )
    named_paths = [
        path for path in paths if _REFERENCE_NAMES & set(map(str.lower, path.with_suffix("").parts))
    ]
    try:
        entries = read_turns_files([directory / path for path in named_paths or paths], allow_identical=True)
    except DercastError as error:
        cause = str(error).rpartition(";")[0]
        raise error.with_message(
            f"{cause}, and they disagree; rename the reference to reference.rttm, or move the other out"
        ) from None
    return collect_turns(entries.values())
