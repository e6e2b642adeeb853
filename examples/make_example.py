"""Make the synthetic meeting, its reference and a flawed hypothesis for it.

    pip install piper-tts av huggingface-hub
    python examples/make_example.py DIRECTORY

Piper speaks a little differently on every run, so this makes a similar meeting, not the same samples.
"""

import argparse
import json
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice

SAMPLE_RATE = 22_050  # Piper's output rate.
VOICES = {
    "Linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "John": "en/en_US/john/medium/en_US-john-medium.onnx",
    "Cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
# Seconds since the previous turn ended (negative for overlap), speaker, hypothesis label and text.
# The hypothesis labels Linda 0, John 1 and Cori 2; it confuses three turns and misses one.
SCRIPT = [
    (0.6, "Linda", 0, "Good morning everyone."),
    (0.4, "Linda", 0, "Shall we start with the move to the new office?"),
    (0.5, "John", 1, "The builders tell me that the second floor will be ready by Friday."),
    (0.4, "John", 1, "But we still have no date for the network cables."),
    (-0.5, "Cori", 2, "I rang them yesterday and they promised to come on Tuesday."),
    (0.5, "Linda", 2, "Does that leave us enough time to test the phones?"),
    (0.4, "Cori", 2, "It should do as long as the desks arrive first."),
    (0.4, "Cori", 2, "I would like two whole days before anyone moves in."),
    (-0.6, "John", None, "That sounds sensible to me."),
    (0.7, "Linda", 0, "Then let us move the support team on the following Monday."),
    (0.5, "John", 1, "Who is going to tell the customers about the new address?"),
    (0.4, "Cori", 0, "I can write to them this afternoon."),
    (0.6, "John", 1, "Please mention that the car park is behind the building."),
    (0.4, "John", 2, "Half of our visitors drove straight past it."),
    (-0.4, "Cori", 2, "Good idea and I will put a little map in the letter."),
    (0.6, "Linda", 0, "Thank you both."),
    (0.4, "Linda", 0, "We will meet again next week and see how far we have got."),
]


def load_voice(model_file):
    model, config = (
        hf_hub_download("rhasspy/piper-voices", name) for name in (model_file, model_file + ".json")
    )
    return PiperVoice.load(model, config)


def synthesize_turn(voice, text):
    """Return `text` spoken at -24 dBFS, trimmed to the 10 ms frames within 35 dB of the loudest."""
    samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
    frame_size = SAMPLE_RATE // 100
    power = np.square(samples[: len(samples) // frame_size * frame_size]).reshape(-1, frame_size).mean(axis=1)
    active_frames = np.flatnonzero(power > power.max() * 10**-3.5)
    samples = samples[active_frames[0] * frame_size : (active_frames[-1] + 1) * frame_size]
    return samples * 10 ** (-24 / 20) / samples.std()


def write_mp3(path, samples):
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libmp3lame", rate=SAMPLE_RATE, layout="mono", bit_rate=40_000)
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def write_rttm(path, turns):
    line = "SPEAKER meeting 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>\n"
    lines = (line.format(turn["start"], turn["end"] - turn["start"], turn["speaker"]) for turn in turns)
    path.write_text("".join(lines), encoding="utf-8")


def main(directory):
    voices = {name: load_voice(model_file) for name, model_file in VOICES.items()}
    rng = np.random.default_rng(0)
    mix = rng.normal(0, 10 ** (-68 / 20), 90 * SAMPLE_RATE)  # No real room is digitally silent.
    reference, hypothesis, end = [], [], 0.0
    for gap, speaker, label, text in SCRIPT:
        samples = synthesize_turn(voices[speaker], text)
        start = end + gap
        end = start + len(samples) / SAMPLE_RATE
        mix[round(start * SAMPLE_RATE) :][: len(samples)] += samples
        reference.append({"start": start, "end": end, "speaker": speaker})
        if label is not None:
            jittered_start, jittered_end = rng.normal([start, end], 0.04).round(3).tolist()
            hypothesis.append(
                {"start": jittered_start, "end": jittered_end, "text": text, "speaker": f"SPEAKER_{label:02}"}
            )
    directory.mkdir(parents=True, exist_ok=True)
    write_mp3(directory / "meeting.mp3", mix[: round((end + 0.7) * SAMPLE_RATE)])
    write_rttm(directory / "meeting.rttm", reference)
    write_rttm(directory / "vendor.rttm", hypothesis)
    transcript = json.dumps({"segments": hypothesis, "language": "en"}, indent=1)
    (directory / "vendor.json").write_text(transcript + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Make the synthetic example meeting.")
    parser.add_argument("directory", type=Path)
    main(parser.parse_args().directory)
