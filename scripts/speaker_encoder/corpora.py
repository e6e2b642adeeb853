"""List and decode the recordings of the data directory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

SAMPLE_RATE = 16_000
LABEL_RATE = 100
READ_CORPORA = ("commonvoice", "emodb", "librispeech", "speechocean762-adult", "speechocean762-child")
FIELD_CORPORA = ("diarbench-hindi", "earnings21", "harper-valley", "meetings", "sarawak-malay", "voxconverse")
# The calls of earnings21 that the frame model may be trained and evaluated on.
HELD_OUT_CALLS = {
    "4344866",
    "4360366",
    "4364366",
    "4366522",
    "4374910",
    "4385939",
    "4386541",
    "4387865",
    "4392809",
    "4397800",
}
MIN_SPEAKER_SECONDS = 4


@dataclass(frozen=True)
class Recording:
    path: Path
    segments: dict[str, np.ndarray]
    """Each speaker's non-overlapped (start, stop) pairs, in units of 1 / `LABEL_RATE` seconds."""


def read_samples(path: Path) -> np.ndarray:
    """Mono samples at `SAMPLE_RATE`."""
    channels, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample_poly(channels.mean(axis=1), SAMPLE_RATE, sample_rate)


def find_non_overlapped_segments(turns: list[tuple[str, int, int]]) -> dict[str, np.ndarray]:
    frame_count = max(stop for _, _, stop in turns)
    activity = defaultdict(lambda: np.zeros(frame_count, int))
    for speaker, start, stop in turns:
        activity[speaker][start:stop] = 1
    is_single = sum(activity.values()) == 1
    return {
        speaker: np.flatnonzero(np.diff(is_active * is_single, prepend=0, append=0)).reshape(-1, 2)
        for speaker, is_active in activity.items()
    }


def list_recordings(data_directory: Path, corpus: str) -> list[Recording]:
    directory = data_directory / "conversations/field" / corpus
    turns = defaultdict(list)
    for line in (directory / "reference.rttm").read_text(encoding="utf-8").splitlines():
        _, name, _, onset, duration, _, _, speaker, *_ = line.split()
        start, stop = float(onset), float(onset) + float(duration)
        turns[name].append((speaker, round(start * LABEL_RATE), round(stop * LABEL_RATE)))
    return [
        Recording(directory / "audio" / f"{name}.opus", find_non_overlapped_segments(recording_turns))
        for name, recording_turns in turns.items()
    ]


def is_training_call(recording: Recording) -> bool:
    prefix, _, call = recording.path.stem.partition("_")
    return prefix == "earnings" and call.split("_")[0] not in HELD_OUT_CALLS


def list_held_out_recordings(data_directory: Path, corpus: str) -> list[Recording]:
    return [
        recording for recording in list_recordings(data_directory, corpus) if not is_training_call(recording)
    ]


def load_training_speakers(data_directory: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each speaker's corpus and speech. Every fifth read speaker is held out for the calibration set."""
    for corpus in READ_CORPORA:
        paths = sorted((data_directory / "speech/train" / corpus).glob("*.opus"))
        yield from ((corpus, read_samples(path)) for index, path in enumerate(paths) if index % 5)
    for samples in load_call_speakers(data_directory):
        if len(samples) >= MIN_SPEAKER_SECONDS * SAMPLE_RATE:
            yield "earnings21", samples


def load_call_speakers(data_directory: Path) -> list[np.ndarray]:
    """The speakers of earnings21 outside `HELD_OUT_CALLS`. Both directories label them <call>_<speaker>."""
    clips = defaultdict(list)
    for path in sorted((data_directory / "speech/train/earnings21").glob("*.opus")):
        if path.stem.split("_")[0] not in HELD_OUT_CALLS:
            samples = read_samples(path)
            clips[path.stem].append(samples / samples.std())
    for recording in list_recordings(data_directory, "earnings21"):
        if is_training_call(recording):
            samples = read_samples(recording.path)
            samples /= samples.std()
            for speaker, segments in recording.segments.items():
                clips[speaker] += [
                    samples[start:stop] for start, stop in segments * SAMPLE_RATE // LABEL_RATE
                ]
    return [np.concatenate(speaker_clips) for speaker_clips in clips.values() if speaker_clips]


def load_noises(data_directory: Path) -> list[np.ndarray]:
    """Up to 60 s of each kind of training noise."""
    noises = []
    for directory in sorted((data_directory / "noise/train").iterdir()):
        clips = map(read_samples, sorted(directory.iterdir()))
        noises.append(np.concatenate([clip / clip.std() for clip in clips])[: 60 * SAMPLE_RATE])
    return noises
