"""Write the WAV files and hypotheses of benchmarks/speed.py, and print their durations as JSON.

Usage: python benchmarks/speed_inputs.py DATA OUTPUT_DIRECTORY CALL_COUNT [NAME=SECONDS...]

`calls/` gets the Harper Valley calls closest to one minute. Each NAME.wav is the Earnings-21 recordings,
longest first, concatenated and repeated up to SECONDS.
"""

import json
import sys
import wave
from itertools import cycle
from pathlib import Path

import numpy as np

from dercast.audio import SAMPLE_RATE, load_audio
from dercast.core.turns import Turns
from dercast.formats.rttm import format_rttm, read_rttm

CALL_SECONDS = 60
RELABELED_FRACTION = 0.15


def write_recording(output_path, audio_paths, references, max_seconds=24 * 3600):
    """Concatenate `audio_paths`, and return the duration and a hypothesis with some turns relabeled."""
    rows, elapsed, rng = [], 0.0, np.random.default_rng(0)
    with wave.open(str(output_path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for path in audio_paths:
            audio, reference = load_audio(path), references[path.stem]
            sample_count = min(audio.sample_count, round((max_seconds - elapsed) * SAMPLE_RATE))
            file.writeframes((audio.read(0, sample_count).clip(-1, 1) * 32767).astype("<i2").tobytes())
            duration = sample_count / SAMPLE_RATE
            for start, end, speaker, _ in reference:
                label = rng.choice(reference.speakers) if rng.random() < RELABELED_FRACTION else speaker
                if start < duration:
                    rows.append((elapsed + start, elapsed + min(end, duration), f"{path.stem}-{label}"))
            elapsed += duration
            if sample_count < audio.sample_count:
                break
    return elapsed, Turns.from_tuples(rows)


def load_corpus(data_directory, name):
    directory = data_directory / "conversations/field" / name
    return sorted((directory / "audio").iterdir()), read_rttm(directory / "reference.rttm")


def main(data_directory, output_directory, call_count, durations):
    paths, references = load_corpus(data_directory, "harper-valley")
    paths.sort(key=lambda path: abs(references[path.stem].end - CALL_SECONDS))
    audio_directory, hypothesis_directory = output_directory / "calls", output_directory / "calls-hypotheses"
    audio_directory.mkdir()
    hypothesis_directory.mkdir()
    total_seconds = 0.0
    for path in paths[:call_count]:
        duration, turns = write_recording(audio_directory / f"{path.stem}.wav", [path], references)
        text = format_rttm({path.stem: turns})
        (hypothesis_directory / f"{path.stem}.rttm").write_text(text, encoding="utf-8")
        total_seconds += duration
    paths, references = load_corpus(data_directory, "earnings21")
    paths.sort(key=lambda path: -references[path.stem].end)
    for name, seconds in durations.items():
        _, turns = write_recording(output_directory / f"{name}.wav", cycle(paths), references, seconds)
        (output_directory / f"{name}.rttm").write_text(format_rttm({name: turns}), encoding="utf-8")
    print(json.dumps(durations | {"calls": total_seconds}))


if __name__ == "__main__":
    data, output, count, *pairs = sys.argv[1:]
    durations = {name: int(seconds) for name, seconds in (pair.split("=") for pair in pairs)}
    main(Path(data), Path(output), int(count), durations)
