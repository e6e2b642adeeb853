"""How often advice names a simulated fault, and what it says about real recordings.

    python benchmarks/advice.py DATA [read|excerpts|calls|field ...] [--split test|train] [--clips 40]

`read` adds faults to read speech, `excerpts` to real conversations, and `calls` to one side of real calls
with two channels. `field` counts the advice on conversations/field. Thresholds are set on `train`.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from degradations import (
    FAULTS,
    TELEPHONE_CORPORA,
    FaultSimulator,
    list_field_recordings,
    load_channels,
    sample_field_excerpts,
)

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.core.intervals import as_segments
from dercast.estimation.advice import compute_advice
from dercast.pretrained import InferenceRuntime
from dercast.simulation import effects
from dercast.simulation.sources import group_by_directory, load_samples

CLIP_SECONDS, CALL_SECONDS = 20, 40
CODECS = ("flac", "opus-24k", "flac", "mp3-32k")
RUNTIME = InferenceRuntime(threads=1)


def get_advice(analysis, expect=()):
    return compute_advice(analysis, as_segments([0, analysis.duration]), expect)


def analyze_audio(source):
    return AudioAnalysis(load_audio(source), RUNTIME)


def generate_read_clips(data, split, count):
    """Yield one speaker's microphone test, or three speakers from one corpus in turn."""
    corpora = list(group_by_directory(data / "speech" / split).values())
    sizes = np.array([len(paths) for paths in corpora])
    for index in range(count):
        rng = np.random.default_rng(index)
        paths = corpora[rng.choice(len(corpora), p=sizes / sizes.sum())]
        speaker_count = 1 if index % 3 else min(3, len(paths))
        part_samples, parts = CLIP_SECONDS * SAMPLE_RATE // speaker_count, []
        for path_index in rng.choice(len(paths), speaker_count, replace=False):
            samples = load_samples(paths[path_index])
            part = samples[rng.integers(len(samples) - part_samples) :][:part_samples]
            parts.append(effects.normalize_level(part, rng.uniform(-2, 2)))
        yield paths[0].parent.name, effects.normalize_level(np.concatenate(parts), rng.uniform(-30, -20))


def measure_clips(clips, simulator):
    """Count the first cause for each fault. Half of the clips then pass through Opus or MP3."""
    causes = defaultdict(Counter)
    for index, (corpus, speech) in enumerate(clips):
        rng, expect = np.random.default_rng(index), ["narrowband"] * (corpus in TELEPHONE_CORPORA)
        codec = CODECS[rng.integers(len(CODECS))]
        for fault in (None, *(fault for fault in FAULTS if fault not in expect)):
            samples = effects.apply_codec(simulator.apply_fault(speech, fault, rng), codec)
            causes[fault][
                next((item.cause for item in get_advice(analyze_audio(samples), expect)), None)
            ] += 1
    print_counts(causes)


def measure_calls(data, simulator, count):
    """Count the first cause for a fault on one side. It is correct only with the correct channel."""
    causes = defaultdict(Counter)
    for index, path in enumerate(list_field_recordings(data)["harper-valley-stereo"][:count]):
        call, side = load_channels(path)[:, : CALL_SECONDS * SAMPLE_RATE], index % 2
        rng = np.random.default_rng(index)
        for fault in (fault for fault in FAULTS if fault != "narrowband"):
            samples = call.copy()
            samples[side] = simulator.apply_fault(call[side], fault, rng)
            first = next(iter(get_advice(analyze_audio(samples), ["narrowband"])), None)
            is_misplaced = first and first.channel != side + 1
            causes[fault][f"{first.cause} (other channel)" if is_misplaced else first and first.cause] += 1
    print_counts(causes)


def print_counts(causes):
    for fault, counts in causes.items():
        others = ", ".join(f"{cause or 'none'} {n}" for cause, n in counts.most_common() if cause != fault)
        print(f"  {fault or 'no fault':14}{counts[fault]:3} of {counts.total():<3}  {others}")
    correct_count = sum(counts[fault] for fault, counts in causes.items() if fault)
    total_count = sum(counts.total() for fault, counts in causes.items() if fault)
    print(f"  all faults: {correct_count} of {total_count}")


def measure_field(data):
    for corpus, paths in list_field_recordings(data).items():
        counts = Counter(item.cause for path in paths for item in get_advice(analyze_audio(path)))
        print(f"  {corpus}, {len(paths)} recordings: {dict(counts.most_common())}")


def main(data, parts, split, count):
    simulator = FaultSimulator(data, split)
    measurements = {
        "read": lambda: measure_clips(generate_read_clips(data, split, count), simulator),
        "excerpts": lambda: measure_clips(sample_field_excerpts(data, count, CLIP_SECONDS), simulator),
        "calls": lambda: measure_calls(data, simulator, count),
        "field": lambda: measure_field(data),
    }
    for part in parts or measurements:
        print(part, flush=True)
        measurements[part]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=["read", "excerpts", "calls", "field"])
    parser.add_argument("--split", choices=["test", "train"], default="test")
    parser.add_argument("--clips", type=int, default=40, dest="count")
    main(**vars(parser.parse_args()))
