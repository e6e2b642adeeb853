"""Derive degraded and remixed training datasets from a labeled corpus.

Every derived recording keeps the group of its source, so a held-out corpus or group takes its copies along.
"""

import csv
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import datasets
import numpy as np
from numpy.random import Generator
from scipy import signal
from scipy.ndimage import uniform_filter1d

from dercast.audio import SAMPLE_RATE, Samples, load_audio
from dercast.core.intervals import (
    Segments,
    as_segments,
    compute_total_duration,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)
from dercast.core.turns import Turns
from dercast.formats.rttm import format_rttm, read_rttm
from dercast.simulation import effects
from dercast.simulation.conversation import SimulationConfig, simulate_conversation
from dercast.simulation.sources import SourceCorpus, load_samples

# By corpus: the numbers of degraded excerpts and of remixed conversations.
COUNTS = {
    "meetings": (60, 40),
    "diarbench-hindi": (50, 40),
    "voxconverse": (40, 30),
    "sarawak-malay": (30, 20),
    "earnings21": (30, 30),
    "harper-valley": (40, 20),
}
# By name: (seed, [(count, SimulationConfig arguments), ...], has_channel_change). Their voices are the fifth
# of speech/train that the frame encoder was not trained on.
SIMULATED = {
    "simulated-fit": (
        1,
        [
            (200, {"duration": (15, 100), "scenes": datasets.COMMON_SCENES}),
            (4, datasets.MEDIUM),
            (30, datasets.CROSSTALK),
            (30, {"duration": (20, 80), "scenes": ("sparse",)}),
        ],
        False,
    ),
    "simulated-moving": (7, [(60, {"duration": (40, 100), "speakers": (2, 4), "scenes": ("clean",)})], True),
}
MIN_VOICE_SECONDS = 12
MAX_VOICE_SECONDS = 120
REMIX_SCENARIOS = ("clean", "call", "meeting", "crosstalk", "sparse")


@dataclass(frozen=True)
class Clip:
    samples: Samples
    reference: Turns
    group: str


def derive_set(data_directory: Path, work_directory: Path, name: str) -> Path:
    """Return WORK/<name>, after writing it if it is incomplete. `name` is in `SIMULATED` or KIND-CORPUS."""
    directory = work_directory / name
    if (directory / "reference.rttm").exists():
        return directory
    if name in SIMULATED:
        clips = _simulate_clips(datasets.load_sources(data_directory, "calibration"), *SIMULATED[name])
    else:
        kind, corpus = name.split("-", 1)
        source_directory, sources = (
            data_directory / "conversations/field" / corpus,
            datasets.load_sources(data_directory, "fit"),
        )
        rng, (degraded_count, remixed_count) = (
            np.random.default_rng(zlib.crc32(name.encode())),
            COUNTS[corpus],
        )
        if kind == "degraded":
            clips = degrade_corpus(source_directory, sources, degraded_count, rng)
        else:
            clips = remix_corpus(
                source_directory, sources, work_directory / "voices" / corpus, remixed_count, rng
            )
    write_clips(clips, directory)
    return directory


def _simulate_clips(
    sources: SourceCorpus, seed: int, subsets: list[tuple[int, dict]], has_channel_change: bool
) -> Iterator[Clip]:
    rng = np.random.default_rng(seed)
    for index, arguments in enumerate(arguments for count, arguments in subsets for _ in range(count)):
        conversation = simulate_conversation(sources, SimulationConfig(seed, index, **arguments))
        clip = Clip(conversation.samples, conversation.reference, str(index))
        if len(clip.reference):
            yield change_channel(clip, sources, rng) if has_channel_change else clip


def write_clips(clips: Iterable[Clip], directory: Path) -> None:
    """Write audio/, groups.csv and, last, reference.rttm. A directory that has the latter is complete."""
    (directory / "audio").mkdir(parents=True, exist_ok=True)
    references, rows = {}, ["recording,group"]
    for index, clip in enumerate(clips):
        name = f"{directory.name}-{index:04}"
        (directory / "audio" / f"{name}.flac").write_bytes(effects.encode_audio(clip.samples, "flac"))
        references[name] = clip.reference
        rows.append(f"{name},{clip.group}")
    (directory / "groups.csv").write_text("\n".join(rows) + "\n")
    (directory / "reference.rttm").write_text(format_rttm(references))


def read_clips(directory: Path, max_count: int) -> Iterator[Clip]:
    """Yield up to `max_count` recordings, evenly spaced over the corpus."""
    references = read_rttm(directory / "reference.rttm")
    with (directory / "groups.csv").open() as file:
        groups = {row["recording"]: row["group"] for row in csv.DictReader(file)}
    paths = sorted((directory / "audio").iterdir())
    for path in paths[:: -(-len(paths) // max_count)]:
        audio = load_audio(path)
        yield Clip(audio.read(0, audio.sample_count), references[path.stem], groups[path.stem])


def degrade_corpus(directory: Path, sources: SourceCorpus, count: int, rng: Generator) -> Iterator[Clip]:
    """Yield `count` degraded excerpts of 20 to 150 s."""
    for clip in islice(cycle(list(read_clips(directory, count))), count):
        excerpt = _cut_excerpt(clip, np.exp(rng.uniform(np.log(20), np.log(150))), rng)
        if len(excerpt.reference):
            has_channel_change = rng.random() < 0.45
            if has_channel_change:
                excerpt = change_channel(excerpt, sources, rng)
            yield _degrade_clip(excerpt, sources, 0.4 if has_channel_change else 1.0, rng)


def remix_corpus(
    directory: Path, sources: SourceCorpus, voice_directory: Path, count: int, rng: Generator
) -> Iterator[Clip]:
    """Yield `count` new conversations, each among the speakers of one recording of the corpus."""
    groups, voices = {}, {}
    for index, clip in enumerate(read_clips(directory, count)):
        paths = list(_extract_voices(clip, voice_directory / f"{index:04}"))
        if len(paths) > 1:
            groups[index], voices[index] = clip.group, {paths[0].parent: paths}
    for index in islice(cycle(voices), count):
        config = SimulationConfig(int(rng.integers(2**31)), 0, (25, 110), (2, 10), REMIX_SCENARIOS)
        corpus = replace(sources, speakers=voices[index])
        conversation = simulate_conversation(corpus, config)
        yield Clip(conversation.samples, conversation.reference, groups[index])


def change_channel(clip: Clip, sources: SourceCorpus, rng: Generator) -> Clip:
    """Move one speaker away from the microphone, or to another line, part of the way through."""
    speech = list(clip.reference.get_speaker_segments().values())
    durations = np.array([compute_total_duration(segments) for segments in speech])
    segments = speech[rng.choice(len(speech), p=durations / durations.sum())]
    if len(segments) < 2:
        return clip
    split = 1 + rng.binomial(len(segments) - 2, 0.5)
    changed = _equalize(clip.samples, rng)
    if rng.random() < 0.7:
        changed = effects.apply_reverberation(
            changed, _pick_samples(sources.impulse_responses, rng), rng.uniform(0.4, 1)
        )
    else:
        changed = effects.apply_codec(effects.apply_telephone_band(changed), "g726-24k")
    gain = effects.decibels_to_amplitude(rng.uniform(-12, 2))
    changed *= gain * effects.compute_rms(clip.samples) / effects.compute_rms(changed)
    mask = np.zeros(len(changed), np.float32)
    for start, end in segments[split:] if rng.random() < 0.7 else segments[:split]:
        mask[round(start * SAMPLE_RATE) : round((end + 0.1) * SAMPLE_RATE)] = 1
    mask = uniform_filter1d(mask, SAMPLE_RATE // 50)
    return Clip(clip.samples * (1 - mask) + changed * mask, clip.reference, clip.group)


def _cut_excerpt(clip: Clip, seconds: float, rng: Generator) -> Clip:
    duration = len(clip.samples) / SAMPLE_RATE
    start = round(rng.uniform(0, max(duration - seconds, 0)), 2)
    end = min(start + round(seconds, 2), duration)
    speech = {
        name: intersect_intervals(segments, as_segments([start, end])) - start
        for name, segments in clip.reference.get_speaker_segments().items()
    }
    samples = clip.samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    return Clip(samples, Turns.from_speaker_segments(speech), clip.group)


def _degrade_clip(clip: Clip, sources: SourceCorpus, strength: float, rng: Generator) -> Clip:
    """Apply each effect with its probability times `strength`."""
    samples = _equalize(clip.samples, rng)
    if rng.random() < 0.5 * strength:
        samples = effects.apply_reverberation(
            samples, _pick_samples(sources.impulse_responses, rng), rng.uniform(0.3, 1)
        )
    if rng.random() < 0.65 * strength:
        samples = effects.add_noise(samples, _pick_samples(sources.noises, rng), rng.uniform(0, 25))
    samples = effects.normalize_level(samples, rng.uniform(-40, -22))
    if rng.random() < 0.1 * strength:
        samples = effects.apply_clipping(samples, 10 ** rng.uniform(-2.5, -1))
    if rng.random() < 0.3 * strength:
        codec = rng.choice(["mu-law", "g726-24k", "opus-8k"])
        samples = effects.apply_codec(effects.apply_telephone_band(samples), codec)
    elif rng.random() < 0.3:
        samples = effects.apply_codec(samples, rng.choice(["opus-12k", "mp3-32k"]))
    return Clip(samples, clip.reference, clip.group)


def _equalize(samples: Samples, rng: Generator) -> Samples:
    """Apply a random smooth frequency response, as another microphone would."""
    gains = 10 ** (rng.normal(0, 3, 6) / 20)
    taps = signal.firwin2(65, [0, 300, 800, 1800, 3600, SAMPLE_RATE / 2], gains, fs=SAMPLE_RATE)
    return signal.oaconvolve(samples, taps.astype(np.float32), "same")


def _pick_samples(groups: dict[Path, list[Path]], rng: Generator) -> Samples:
    paths = list(groups.values())[rng.integers(len(groups))]
    return load_samples(paths[rng.integers(len(paths))])


def _extract_voices(clip: Clip, directory: Path) -> Iterator[Path]:
    """Write each speaker's non-overlapped speech to a file, if it lasts `MIN_VOICE_SECONDS`."""
    speech = list(clip.reference.get_speaker_segments().values())
    directory.mkdir(parents=True, exist_ok=True)
    for index, segments in enumerate(speech):
        others: Segments = np.vstack([as_segments([]), *speech[:index], *speech[index + 1 :]])
        non_overlapped = subtract_intervals(segments, merge_intervals(others + np.array([-0.2, 0.2])))
        bounds = np.rint(
            non_overlapped[non_overlapped[:, 1] - non_overlapped[:, 0] > 0.5] * SAMPLE_RATE
        ).astype(int)
        if np.diff(bounds).sum() >= MIN_VOICE_SECONDS * SAMPLE_RATE:
            samples = np.concatenate([effects.apply_fade(clip.samples[a:b], 0.01) for a, b in bounds])
            path = directory / f"{index}.flac"
            path.write_bytes(effects.encode_audio(samples[: MAX_VOICE_SECONDS * SAMPLE_RATE], "flac"))
            yield path
