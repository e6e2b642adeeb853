"""`simulate`: labeled conversations from directories of speech, noise and room impulse responses."""

import logging
from collections.abc import Sequence
from pathlib import Path

from dercast.audio import Track
from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.labeled import convert_to_list
from dercast.formats import read_turns
from dercast.formats.registry import TimeUnit
from dercast.simulation.conversation import SimulationConfig
from dercast.simulation.dataset import write_dataset
from dercast.simulation.scenarios import SCENARIOS
from dercast.simulation.sources import (
    FileGroups,
    Paths,
    SourceCorpus,
    extract_templates,
    group_by_directory,
    select_speaker_fold,
)
from dercast.simulation.turn_taking import TurnTemplate
from dercast.utils.output_files import OutputGuard

MIN_DURATION_SECONDS, MAX_DURATION_SECONDS = 2, 4 * 3600
MAX_SPEAKER_COUNT = 100
MAX_CONVERSATION_COUNT = 100_000


def simulate(
    *,
    voices: Paths,
    patterns: Paths,
    output: StrPath,
    noise: Paths = (),
    rooms: Paths = (),
    count: int = 100,
    seed: int = 0,
    duration: tuple[float, float] = SimulationConfig.duration,
    speakers: tuple[int, int] = SimulationConfig.speakers,
    scenes: Sequence[str] = SimulationConfig.scenes,
    fold: tuple[int, int] | None = None,
    except_fold: tuple[int, int] | None = None,
    track: Track | None = None,
    time_unit: TimeUnit | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `audio/`, `reference.rttm`, `all.uem` and `conditions.csv` to `output`, and return its path.

    Args:
        voices: Clean speech, one file for each speaker and one directory for each corpus.
        patterns: References whose turn-taking is reproduced.
        noise: One directory for each type of noise.
        rooms: Impulse responses, one directory for each room.
        duration: (min, max) seconds of each conversation.
        speakers: (min, max) speakers in each conversation.
        fold: (k, n) uses only the kth of n equal parts of `voices`.
        except_fold: (k, n) uses all the other parts.
        overwrite: Replace edited tables, and conversations from other settings.
    """
    scenes = convert_to_list(scenes)
    _validate_range("count", (count, count), 1, MAX_CONVERSATION_COUNT)
    _validate_range("seed", (seed, seed), 0, 2**63)
    _validate_range("duration", duration, MIN_DURATION_SECONDS, MAX_DURATION_SECONDS)
    _validate_range("speakers", speakers, 1, MAX_SPEAKER_COUNT)
    if not scenes or set(scenes) - set(SCENARIOS):
        raise _build_parameter_error("scenes", scenes, f"must be among {', '.join(SCENARIOS)}")
    all_speakers, template_paths = group_by_directory(voices), convert_to_list(patterns)
    if not template_paths:
        raise _build_parameter_error("patterns", patterns, "must name a file of reference turns")
    sources = SourceCorpus(
        _select_speakers(all_speakers, fold, except_fold),
        [_read_templates(path, time_unit) for path in template_paths],
        _group_by_type(noise),
        _group_by_type(rooms),
        track,
    )
    ranges = (float(duration[0]), float(duration[1])), (speakers[0], speakers[1])
    names = tuple(name for name in SCENARIOS if name in scenes)
    configs = {
        f"sim{seed}-{index:05}": SimulationConfig(seed, index, *ranges, names) for index in range(count)
    }
    input_paths = [
        template_paths,
        *all_speakers.values(),
        *sources.noises.values(),
        *sources.impulse_responses.values(),
    ]
    write_dataset(sources, configs, Path(output), OutputGuard(input_paths, overwrite=overwrite))
    logging.getLogger("dercast").info(
        "Conversations: %d, in %s. Voices: %d, with each file taken to be a different speaker.",
        count,
        output,
        sum(map(len, sources.speakers.values())),
    )
    return Path(output)


def _build_parameter_error(parameter: str, value: object, requirement: str) -> DercastError:
    message = f"`{parameter}` {requirement}, got {value}"
    return DercastError(message, code="invalid_parameter", parameter=parameter, value=value)


def _validate_range(parameter: str, values: tuple[float, float], minimum: float, maximum: float) -> None:
    if not minimum <= values[0] <= values[1] <= maximum:
        order = ", the smaller first" if values[0] > values[1] else ""
        value = values[0] if values[0] == values[1] else tuple(values)
        raise _build_parameter_error(parameter, value, f"must be in [{minimum}, {maximum}]{order}")


def _select_speakers(
    speakers: FileGroups, fold: tuple[int, int] | None, except_fold: tuple[int, int] | None
) -> FileGroups:
    if fold and except_fold:
        raise DercastError("`fold` and `except_fold` exclude each other; pass one", code="invalid_parameter")
    if selection := fold or except_fold:
        if not 1 <= selection[0] <= selection[1]:
            parameter = "fold" if fold else "except_fold"
            raise _build_parameter_error(parameter, tuple(selection), "must be K N with 1 <= K <= N")
        speakers = select_speaker_fold(speakers, selection[0] - 1, selection[1], held_out=bool(fold))
    if not speakers:
        raise DercastError(
            "no speakers are left; pass more `voices`, or another fold",
            code="invalid_parameter",
            parameter="voices",
        )
    return speakers


def _group_by_type(paths: Paths) -> FileGroups:
    """Return a group for each directory or, if there is only one directory, for each file."""
    groups = group_by_directory(paths)
    return groups if len(groups) != 1 else {path: [path] for files in groups.values() for path in files}


def _read_templates(path: StrPath, time_unit: TimeUnit | None) -> list[TurnTemplate]:
    if templates := extract_templates(read_turns(path, time_unit=time_unit)):
        return templates
    raise _build_parameter_error("patterns", path, "must contain turns")
