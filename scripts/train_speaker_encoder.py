"""Train dercast's speaker encoder on read speech and conference calls, and write it as an ONNX file.

Run it with a Python that has torch, onnx, onnxscript, onnxruntime, SciPy and soundfile; dercast need not be
installed there. Training takes about 12 minutes on one CPU core.

Of `conversations/field` it trains only on the calls of earnings21 outside `HELD_OUT_CALLS`, so the frame
model sees the embeddings of unseen speakers in every other recording.
"""

import argparse
from pathlib import Path

import onnxruntime
import torch
from speaker_encoder.augmentation import BatchSampler
from speaker_encoder.corpora import (
    FIELD_CORPORA,
    list_held_out_recordings,
    load_noises,
    load_training_speakers,
)
from speaker_encoder.export import export_encoder
from speaker_encoder.training import normalize_projection, train_encoder
from speaker_encoder.trials import evaluate_encoder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("output_path", type=Path)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--evaluate",
        nargs="+",
        default=[],
        choices=FIELD_CORPORA,
        help="corpora on which to print the equal error rate of within-recording trials",
    )
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    torch.set_flush_denormal(True)  # Band-pass gains underflow, and denormal arithmetic is slow.
    data_directory = arguments.data_directory
    sampler = BatchSampler(load_training_speakers(data_directory), load_noises(data_directory))
    encoder = train_encoder(sampler, arguments.steps)
    normalize_projection(encoder, sampler)
    export_encoder(encoder, arguments.output_path)
    session = onnxruntime.InferenceSession(arguments.output_path)
    for corpus in arguments.evaluate:
        recordings = list_held_out_recordings(data_directory, corpus)
        for seconds, error_rate in evaluate_encoder(session, recordings).items():
            print(f"{corpus}, {seconds} s segments: equal error rate {error_rate:.1%}")


if __name__ == "__main__":
    main()
