"""Print the DER of `--system channels` on real two-channel calls, beside two baselines.

Usage: python benchmarks/channels.py DATA [--crosstalk DB]

`--crosstalk` adds each channel to the other at that gain, 0.1 s later.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, find_audio_files, load_audio
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.diarization import DiarizationPipeline
from dercast.formats import read_turns
from dercast.pretrained import InferenceRuntime
from dercast.scoring import aggregate_scores, score_recording

COLLARS = (0.0, 0.25)
CROSSTALK_DELAY_SAMPLES = SAMPLE_RATE // 10


def load_channels(path, crosstalk_db):
    audio = load_audio(path)
    channels = np.stack([audio.read_channel(index, 0, audio.sample_count) for index in range(2)])
    if crosstalk_db is not None:
        delayed = np.pad(channels[::-1], ((0, 0), (CROSSTALK_DELAY_SAMPLES, 0)))[:, : channels.shape[1]]
        channels = channels + np.float32(10 ** (crosstalk_db / 20)) * delayed
    return channels


def diarize_call(channels, runtime):
    """Return the turns of each method, and whether `estimate` would suggest `--system channels`."""
    analysis = AudioAnalysis(load_audio(channels), runtime)
    try:
        turns = DiarizationPipeline("channels")(analysis).turns
    except DercastError as error:  # Scored as an empty hypothesis.
        print(error)
        turns = Turns()
    speech_by_channel = {
        str(index): AudioAnalysis(load_audio(channel), runtime).silero_speech_segments
        for index, channel in enumerate(channels)
    }
    hypotheses = {
        "channels": turns,
        "Silero on each channel": Turns.from_speaker_segments(speech_by_channel),
        "light on the mix": DiarizationPipeline()(analysis).turns,
    }
    return hypotheses, analysis.audio.has_separate_channels


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--crosstalk", type=float, metavar="DB")
    args = parser.parse_args()
    directory = args.data / "conversations/field/harper-valley-stereo"
    references, runtime = read_turns(directory / "reference.rttm"), InferenceRuntime(threads=1)
    scores, detected_count = defaultdict(list), 0
    for path in find_audio_files(directory / "audio"):
        hypotheses, is_detected = diarize_call(load_channels(path, args.crosstalk), runtime)
        detected_count += is_detected
        for name, turns in hypotheses.items():
            for collar in COLLARS:
                scores[name, collar].append(score_recording(references[path.stem], turns, collar=collar))
    print(f"Separate channels were detected in {detected_count} of {len(references)} calls")
    print("| Method | Collar | DER | Miss | False alarm | Confusion | Worst call |")
    for (name, collar), values in scores.items():
        pooled = aggregate_scores(values)
        rates = np.array([pooled.error, pooled.miss, pooled.false_alarm, pooled.confusion]) / pooled.total
        cells = [f"{rate:.1%}" for rate in (*rates, max(score.der for score in values))]
        print(f"| {name} | {collar} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
