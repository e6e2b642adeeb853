"""Simulation of one conversation in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from dercast.audio import SAMPLE_RATE, Samples, Track
from dercast.core.errors import DercastError
from dercast.core.intervals import Segments, as_segments, compute_total_duration, merge_intervals
from dercast.core.turns import Turns
from dercast.simulation import effects
from dercast.simulation.scenarios import SCENARIOS, Scenario
from dercast.simulation.sources import FileGroups, SourceCorpus, load_samples, load_source_speech
from dercast.simulation.turn_taking import TurnTakingConfig, sample_turns
from dercast.simulation.utterances import UtteranceSampler

_MIN_SECONDS_PER_SPEAKER = 4
_MIN_SPEECH_SECONDS = 1.5


@dataclass(frozen=True)
class SimulationConfig:
    """Determines a conversation, given a `SourceCorpus`. `duration` and `speakers` are (min, max)."""

    seed: int = 0
    index: int = 0
    duration: tuple[float, float] = (30, 120)
    speakers: tuple[int, int] = (1, 10)
    scenes: tuple[str, ...] = tuple(SCENARIOS)


@dataclass(frozen=True)
class Conditions:
    """The columns of `conditions.csv`. An empty string or None means that an effect was not applied."""

    scene: str
    duration: float
    speakers: int
    overlap: float
    corpus: str
    voices: str
    pattern: str
    longest_pause: float
    room: str
    wet: float | None
    noise: str
    snr: float | None
    bursts: str
    interlude: float | None
    telephone: bool
    clipped: float | None
    level: float
    codec: str


@dataclass(frozen=True, eq=False)
class Conversation:
    samples: Samples
    reference: Turns
    conditions: Conditions


def simulate_conversation(sources: SourceCorpus, config: SimulationConfig) -> Conversation:
    rng = np.random.default_rng([config.seed, config.index])
    scenario_name = _choose_option(rng, config.scenes, [SCENARIOS[name].weight for name in config.scenes])
    scenario = SCENARIOS[scenario_name]
    duration = round(rng.uniform(*config.duration), 2)
    speaker_paths = _sample_speakers(sources.speakers, scenario, config.speakers, duration, rng)
    non_speech = _sample_non_speech(duration, rng) if rng.random() < scenario.non_speech_probability else None
    overlap = max(0.0, rng.uniform(*scenario.overlap_fraction)) if scenario.overlap_fraction else None
    silences = [non_speech] if non_speech else []
    if scenario.silence_fraction:
        silences += _sample_silence_gaps(duration, rng.uniform(*scenario.silence_fraction), rng)
    backchannel_rate = rng.uniform(*scenario.backchannels_per_minute)
    turn_taking = TurnTakingConfig(duration, len(speaker_paths), overlap, backchannel_rate, silences)
    target_segments, template_names = sample_turns(sources.template_sets, turn_taking, rng)

    room = _sample_group(sources.impulse_responses, scenario.reverberation_probability, rng)
    wet_gain = rng.uniform(*scenario.wet_gain)
    response_paths = rng.permutation(np.array(sources.impulse_responses[room] if room else [None]))
    max_pause = rng.uniform(*scenario.max_pause_seconds)
    samples = np.zeros(round(duration * SAMPLE_RATE), np.float32)
    speech = {}
    for index, (path, segments) in enumerate(zip(speaker_paths, target_segments, strict=True)):
        sampler = UtteranceSampler(load_source_speech(path, sources.track), max_pause, rng)
        response = load_samples(response_paths[index % len(response_paths)], sources.track) if room else None
        speech[f"spk{index:02}"] = _mix_speaker(samples, sampler, segments, response, wet_gain, scenario, rng)
    reference = Turns.from_speaker_segments(speech)
    speech_seconds = compute_total_duration(merge_intervals(reference.segments))
    if speech_seconds:  # From here on the speech has an RMS of 1.
        samples *= np.sqrt(speech_seconds / duration) / effects.compute_rms(samples)

    def mix_noise(group: Path, start: float, end: float, gain_db: float) -> None:
        target = samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        if len(target):
            excerpt = _sample_noise(sources.noises[group], sources.track, len(target), rng)
            target += effects.apply_fade(excerpt, 0.1) * effects.decibels_to_amplitude(gain_db)

    noise = _sample_group(sources.noises, scenario.noise_probability, rng, music_probability=0.2)
    snr_db = rng.uniform(*scenario.snr_db)
    if noise:
        background = _sample_noise(sources.noises[noise], sources.track, len(samples), rng)
        samples = effects.add_noise(samples, background, snr_db, 1)
    if rng.random() < scenario.hiss_probability:
        samples = effects.add_noise(samples, effects.generate_hiss(len(samples), rng), rng.uniform(28, 55), 1)
    if transient := _sample_group(sources.noises, scenario.transient_probability, rng):
        for start in rng.uniform(0, duration, 1 + rng.poisson(duration / 20)):
            mix_noise(transient, start, start + rng.uniform(0.4, 4), rng.uniform(-15, 3))
    if non_speech and (filler := _sample_group(sources.noises, 0.6, rng, music_probability=0.7)):
        mix_noise(filler, *non_speech, rng.uniform(-12, 2))

    if is_telephone := bool(rng.random() < scenario.telephone_probability):
        samples = effects.apply_telephone_band(samples, rng.uniform(150, 320), rng.uniform(3200, 3600))
    clipped_fraction = 10 ** rng.uniform(-2.5, -0.8) if rng.random() < scenario.clipping_probability else None
    if clipped_fraction:
        samples = effects.apply_clipping(samples, clipped_fraction)
    level_db = (
        rng.uniform(-60, -42) if rng.random() < scenario.low_gain_probability else rng.uniform(-34, -19)
    )
    mean_level_db = level_db + 10 * np.log10(max(speech_seconds, 1) / duration)
    samples = np.clip(effects.normalize_level(samples, mean_level_db), -1, 1)
    if codec := _choose_option(rng, list(scenario.codec_weights), list(scenario.codec_weights.values())):
        samples = effects.apply_codec(samples, codec)

    speaker_seconds = compute_total_duration(reference.segments)
    conditions = Conditions(
        scene=scenario_name,
        duration=duration,
        speakers=len(set(reference.speakers)),
        overlap=round(1 - speech_seconds / speaker_seconds, 3) + 0.0 if speech_seconds else 0.0,
        corpus=speaker_paths[0].parent.name,
        voices=" ".join(path.stem for path in speaker_paths),
        pattern=" ".join(template_names),
        longest_pause=round(max_pause, 2),
        room=room.name if room else "",
        wet=round(wet_gain, 2) if room else None,
        noise=noise.name if noise else "",
        snr=round(snr_db, 1) if noise else None,
        bursts=transient.name if transient else "",
        interlude=round(non_speech[1] - non_speech[0], 1) if non_speech else None,
        telephone=is_telephone,
        clipped=round(clipped_fraction, 3) if clipped_fraction else None,
        level=round(level_db, 1),
        codec=codec,
    )
    return Conversation(samples, reference, conditions)


def _choose_option[T](rng: Generator, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
    return options[rng.choice(len(options), p=np.divide(weights, sum(weights)) if weights else None)]


def _sample_group(
    groups: FileGroups, probability: float, rng: Generator, music_probability: float = 0.0
) -> Path | None:
    """Return a directory with `probability`; one named `music` is preferred with `music_probability`."""
    if not groups or rng.random() >= probability:
        return None
    music = [directory for directory in groups if directory.name.lower() == "music"]
    return _choose_option(rng, music if music and rng.random() < music_probability else list(groups))


def _sample_speakers(
    corpora: FileGroups, scenario: Scenario, count_range: tuple[int, int], duration: float, rng: Generator
) -> list[Path]:
    """Sample all speakers from one corpus, so that the recording channel does not identify them."""
    min_count, available_count = count_range[0], max(map(len, corpora.values()))
    if available_count < min_count:
        raise DercastError(
            f"{min_count} speakers need as many voices in one directory, but the largest has "
            f"{available_count}; add files to `voices` or lower `speakers`",
            code="invalid_parameter",
            parameter="speakers",
            value=count_range,
        )
    max_count = min(count_range[1], available_count, max(min_count, int(duration / _MIN_SECONDS_PER_SPEAKER)))
    counts, weights = range(min_count, max_count + 1), dict(enumerate(scenario.speaker_count_weights, 1))
    count = _choose_option(rng, counts, [weights.get(count, 0) + 0.01 for count in counts])
    eligible = [paths for paths in corpora.values() if len(paths) >= count]
    byte_counts = [sum(path.stat().st_size for path in paths) + 1 for paths in eligible]
    corpus = _choose_option(rng, eligible, byte_counts)
    return [corpus[index] for index in rng.choice(len(corpus), count, replace=False).tolist()]


def _sample_non_speech(duration: float, rng: Generator) -> tuple[float, float]:
    """Return one long (start, end) segment without speech, often at the start or end of the recording."""
    seconds = min(duration * rng.uniform(0.1, 0.5), rng.uniform(30, 120))
    start = float(np.clip(rng.uniform(-0.3, 1.3), 0, 1)) * (duration - seconds)
    return start, start + seconds


def _sample_silence_gaps(duration: float, fraction: float, rng: Generator) -> list[tuple[float, float]]:
    """Return (start, end) gaps that cover `fraction` of `duration`, around two or more speech segments."""
    fraction = min(fraction, max(1 - _MIN_SPEECH_SECONDS / duration, 0))
    segment_count = max(2, round(duration * (1 - fraction) / rng.uniform(1, 6)))
    lengths = np.empty(2 * segment_count + 1)
    lengths[::2] = fraction * rng.dirichlet(np.ones(segment_count + 1))
    lengths[1::2] = (1 - fraction) * rng.dirichlet(np.ones(segment_count))
    return [(start, end) for start, end in (duration * np.r_[0, lengths.cumsum()]).reshape(-1, 2).tolist()]


def _mix_speaker(
    mixture: Samples,
    sampler: UtteranceSampler,
    target_segments: Segments,
    impulse_response: Samples | None,
    wet_gain: float,
    scenario: Scenario,
    rng: Generator,
) -> Segments:
    """Add one speaker's utterances to `mixture` in place, and return the segments that they occupy."""
    gain_db = rng.uniform(-scenario.max_gain_db, scenario.max_gain_db)
    perturb_speed = rng.random() < scenario.speed_perturbation_probability
    speed_percent = int(rng.integers(93, 108)) if perturb_speed else 100
    max_ends = np.append(target_segments[1:, 0] - 0.05, len(mixture) / SAMPLE_RATE)
    segments = []
    for (start, end), max_end in zip(target_segments.round(3), max_ends, strict=False):
        # Speed and gain vary by utterance, so that reused audio is not an exact repeat.
        speed_offset = int(rng.integers(-2, 3)) if perturb_speed else 0
        utterance = sampler.sample_utterance(end - start, max_end - start, speed_percent + speed_offset)
        segments.append((start, round(start + len(utterance) / SAMPLE_RATE, 3)))
        utterance *= effects.decibels_to_amplitude(gain_db + rng.normal(0, 1.5))
        if impulse_response is not None:
            utterance = effects.apply_reverberation(utterance, impulse_response, wet_gain, keep_tail=True)
        target = mixture[round(start * SAMPLE_RATE) :][: len(utterance)]
        target += utterance[: len(target)]
    return as_segments(segments)


def _sample_noise(paths: Sequence[Path], track: Track | None, sample_count: int, rng: Generator) -> Samples:
    """Concatenate random files of `paths` at unit RMS, from a random offset in the first."""
    chunks: list[Samples] = []
    while sample_count > 0:
        noise = load_samples(_choose_option(rng, paths), track)
        start = 0 if chunks else rng.integers(len(noise) // 2 + 1)
        chunk = effects.apply_fade(noise[start : start + sample_count], 0.02)
        chunks.append(chunk / np.float32(effects.compute_rms(noise)))
        sample_count -= len(chunk)
    return np.concatenate(chunks)
