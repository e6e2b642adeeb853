"""Print how far the estimate moves when the same speech is stored in another format or channel layout.

Usage: python benchmarks/codec_robustness.py DIRECTORY [--count 10] [--seconds 45]

Each recording in DIRECTORY is diarized once, as 16 kHz 16-bit mono WAV. That hypothesis is then estimated
against the WAV and against every re-encoded copy.
"""

import argparse
import io
import sys
from itertools import islice
from pathlib import Path

import numpy as np

import dercast
from dercast.audio import SAMPLE_RATE, find_audio_files, load_audio

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from media import QUANTIZERS_8_BIT, encode_audio

# By label: the channel gains, and `encode`'s positional and keyword arguments.
ENCODINGS = {
    "WAV, opposite phase": ([1, -1], (), {}),
    "WAV 24 bit, 96 kHz": ([1], ("wav", "pcm_s24le", 96_000), {}),
    "FLAC, 48 kHz": ([1], ("flac", "flac", 48_000), {}),
    "MP3 64 kb/s": ([1], ("mp3", "libmp3lame", 44_100), {"b": "64000"}),
    "AAC 64 kb/s": ([1], ("ipod", "aac", 44_100), {"b": "64000", "aac_coder": "fast"}),
    "Opus 32 kb/s": ([1], ("ogg", "libopus", 48_000), {"b": "32000"}),
    "WAV mu-law": ([1], ("wav", "pcm_mulaw"), {}),
    "WAV 8 bit": ([1], ("wav", "pcm_u8"), {"before": QUANTIZERS_8_BIT["rounded"]}),
}


def estimate_der(estimator, content, turns):
    """Return the estimate in DER points, or NaN if there is none, as for quiet 8-bit audio."""
    estimate = estimator.judge(estimator.analyse(io.BytesIO(content)), turns, id="copy", hypothesis="light")
    return np.nan if estimate.der is None else 100 * estimate.der


def measure_changes(estimator, samples):
    """Return the absolute change of the estimate for each of `ENCODINGS`."""
    original = encode_audio(samples)
    turns = dercast.diarize(io.BytesIO(original)).turns
    estimates = [
        estimate_der(estimator, encode_audio(np.outer(gains, samples), *arguments, **keywords), turns)
        for gains, arguments, keywords in ENCODINGS.values()
    ]
    return np.abs(np.array(estimates) - estimate_der(estimator, original, turns))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--count", type=int, default=10, help="the number of recordings")
    parser.add_argument("--seconds", type=int, default=45, help="the maximum duration of each")
    args = parser.parse_args()
    estimator, changes = dercast.Estimator(features=False), []
    for path in islice(find_audio_files(args.directory), args.count):
        audio = load_audio(path)
        samples = audio.read(0, min(audio.sample_count, args.seconds * SAMPLE_RATE))
        changes.append(measure_changes(estimator, samples))
    print(f"{'Change in DER points':22}{'Mean':>7}{'Max':>7}{'Estimates':>11}")
    for label, column in zip(ENCODINGS, np.ma.masked_invalid(changes).T, strict=True):
        mean, maximum = (np.ma.filled(value, np.nan) for value in (column.mean(), column.max()))
        print(f"{label:22}{mean:7.1f}{maximum:7.1f}{column.count():11}")


if __name__ == "__main__":
    main()
