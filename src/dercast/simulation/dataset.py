"""Writing a directory of simulated conversations: audio/, reference.rttm, all.uem and conditions.csv."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from itertools import islice
from pathlib import Path
from typing import Any

from dercast.core.errors import DercastError
from dercast.core.intervals import as_segments
from dercast.core.turns import Turns
from dercast.execution.checkpoint import FileCache
from dercast.formats.rttm import format_rttm
from dercast.formats.spreadsheet import format_csv
from dercast.formats.uem import format_uem
from dercast.simulation.conversation import Conditions, SimulationConfig, simulate_conversation
from dercast.simulation.effects import encode_audio
from dercast.simulation.sources import SourceCorpus
from dercast.utils.output_files import OutputGuard
from dercast.utils.progress import track_progress

FORMAT = 1
_RECORD_DIRECTORY = ".records"
_TABLE_KIND = "simulate table"
_REMEDY = "choose another `output`, or pass `overwrite=True`"

type Record = dict[str, Any]
"""A conversation's `key` (a digest of its inputs), `turns` and `conditions`."""


def write_dataset(
    sources: SourceCorpus,
    configs: Mapping[str, SimulationConfig],
    directory: Path,
    guard: OutputGuard | None = None,
) -> None:
    """Simulate each of `configs` under its id. Conversations that an earlier run finished are kept.

    Every conflict with an existing file is raised before anything is simulated.
    """
    guard = guard or OutputGuard([])
    cache, description = FileCache(directory / _RECORD_DIRECTORY), _describe_sources(sources)
    keys = {name: _compute_key(config, description) for name, config in configs.items()}
    records = _load_finished(directory, keys, cache, guard.overwrite)
    _adopt_unsigned_tables(directory, records, guard)
    tables = {name: guard.prepare(directory / name, _TABLE_KIND) for name in _format_tables({})}
    for name in track_progress([name for name in configs if name not in records], "Simulating"):
        output = guard.prepare(directory / "audio" / f"{name}.flac", "simulate audio")
        conversation = simulate_conversation(sources, configs[name])
        turns, conditions = [turn[:3] for turn in conversation.reference], asdict(conversation.conditions)
        records[name] = {"format": FORMAT, "key": keys[name], "turns": turns, "conditions": conditions}
        # Existing audio marks its record as complete, so audio that is being overwritten goes first.
        output.path.unlink(missing_ok=True)
        cache.save_json(name, records[name])
        output.write(encode_audio(conversation.samples, "flac"))
    contents = _format_tables({name: records[name] for name in configs})
    # Checked again, because a table may have been edited while the simulation ran.
    guard.write_all({tables[name].path: content for name, content in contents.items()}, _TABLE_KIND)


def _load_finished(
    directory: Path, keys: Mapping[str, str], cache: FileCache, overwrite: bool
) -> dict[str, Record]:
    """Return the records of the existing audio files, in the order of `keys`."""
    records = {}
    for path in sorted((directory / "audio").glob("[!.]*")):
        record = cache.load_json(path.stem) or {}
        if path.stem not in keys or path.suffix != ".flac":
            cause = "is not among these conversations; raise `count`,"
        elif record.get("key") != keys[path.stem]:
            cause = "was simulated from other settings or files;" if record else "has no record in .records;"
        else:
            records[path.stem] = record
            continue
        if not overwrite:
            raise DercastError(
                f"{path}: {cause} {_REMEDY}", code="output_exists", parameter="output", value=directory
            )
    return {name: records[name] for name in keys if name in records}


def _adopt_unsigned_tables(directory: Path, records: Mapping[str, Record], guard: OutputGuard) -> None:
    """Sign tables that are exactly those of the first conversations, as in a copied or format 1 directory."""
    paths = {name: directory / name for name in _format_tables({})}
    if records and all(path.is_file() for path in paths.values()):
        count = len(paths["all.uem"].read_bytes().splitlines())
        contents = _format_tables(dict(islice(records.items(), count)))
        if all(paths[name].read_bytes() == content.encode() for name, content in contents.items()):
            guard.write_all({paths[name]: content for name, content in contents.items()}, _TABLE_KIND)


def _format_tables(records: Mapping[str, Record]) -> dict[str, str]:
    """Return each table's content by file name."""
    references = {name: Turns.from_tuples(record["turns"]) for name, record in records.items()}
    regions = {name: as_segments([0, record["conditions"]["duration"]]) for name, record in records.items()}
    header = ["id", *(field.name for field in fields(Conditions))]
    rows = [[name, *record["conditions"].values()] for name, record in records.items()]
    return {
        "conditions.csv": format_csv([header, *rows]),
        "all.uem": format_uem(regions),
        "reference.rttm": format_rttm(references),
    }


def _describe_sources(sources: SourceCorpus) -> str:
    files = [
        [(path.parts[-2:], path.stat().st_size) for paths in groups.values() for path in paths]
        for groups in (sources.speakers, sources.noises, sources.impulse_responses)
    ]
    templates = [
        [(template.name, len(template.segments), template.duration) for template in templates]
        for templates in sources.template_sets
    ]
    return repr((files, templates)) + ("" if sources.track is None else f" track={sources.track}")


def _compute_key(config: SimulationConfig, source_description: str) -> str:
    """The hashed text is part of format 1, including the class name `Recipe` and the config's field names."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in vars(config).items())
    return hashlib.sha256(f"{FORMAT} Recipe({arguments}) {source_description}".encode()).hexdigest()
