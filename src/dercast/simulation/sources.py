"""The speech, noise, room impulse responses and turn-taking templates that a simulation draws from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from dercast.audio import SAMPLE_RATE, Samples, Track, find_audio_files, load_audio
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.core.types import StrPath
from dercast.simulation.turn_taking import TurnTemplate
from dercast.simulation.utterances import SourceSpeech, detect_speech

type Paths = StrPath | Iterable[StrPath]
type FileGroups = Mapping[Path, Sequence[Path]]

MAX_SOURCE_SECONDS = 180
"""Read from each file. With the cache sizes below, this bounds memory use."""


@dataclass(frozen=True)
class SourceCorpus:
    """Audio files are grouped by directory: a speech corpus, a noise type, or the positions in a room."""

    speakers: FileGroups
    template_sets: Sequence[Sequence[TurnTemplate]]
    noises: FileGroups = field(default_factory=dict)
    impulse_responses: FileGroups = field(default_factory=dict)
    track: Track | None = None
    """The audio track to read from each source file."""


def group_by_directory(paths: Paths) -> FileGroups:
    groups: dict[Path, list[Path]] = {}
    for path in dict.fromkeys(path.absolute() for path in find_audio_files(paths)):
        if not path.is_file():
            raise DercastError(f"{path}: no such file or directory; check the path", code="file_not_found")
        groups.setdefault(path.parent, []).append(path)
    return groups


def select_speaker_fold(speakers: FileGroups, index: int, count: int, *, held_out: bool) -> FileGroups:
    """Select every `count`th speaker of each corpus from `index` (0-based), or else all the others."""
    selected = {
        corpus: [path for position, path in enumerate(paths) if (position % count == index) == held_out]
        for corpus, paths in speakers.items()
    }
    return {corpus: paths for corpus, paths in selected.items() if paths}


def extract_templates(references: Mapping[str, Turns]) -> list[TurnTemplate]:
    templates = (TurnTemplate.from_turns(name, turns) for name, turns in sorted(references.items()))
    return [template for template in templates if len(template.segments)]


def _read_source(path: Path, track: Track | None) -> Samples:
    audio = load_audio(path, track=track)
    return audio.read(0, min(audio.sample_count, MAX_SOURCE_SECONDS * SAMPLE_RATE))


@lru_cache(maxsize=256)
def load_samples(path: Path, track: Track | None = None) -> Samples:
    """Return the read-only samples of a noise or impulse response file."""
    samples = _read_source(path, track)
    if not samples.any():
        raise DercastError(f"{path}: contains only silence; remove it", code="invalid_audio")
    samples.flags.writeable = False
    return samples


@lru_cache(maxsize=384)
def load_source_speech(path: Path, track: Track | None = None) -> SourceSpeech:
    source = detect_speech(_read_source(path, track))
    if not len(source.speech_runs):
        raise DercastError(
            f"{path}: no speech in its first {MAX_SOURCE_SECONDS} s; remove it from `voices`",
            code="invalid_audio",
        )
    return source
