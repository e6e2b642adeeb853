"""Compute the mean GE2E embedding of the training speakers, which is subtracted from every embedding.

Usage: python scripts/build_ge2e_centre.py DATA WORK OUTPUT.npy

It prints the distance from the built-in mean. Replacing that file changes every GE2E embedding, so the
built-in models must then be rebuilt.
"""

from pathlib import Path

import datasets
import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.audio import load_audio
from dercast.pretrained import InferenceRuntime
from dercast.pretrained.embedding import embed_windows
from dercast.pretrained.encoders import GE2E_MEAN_PATH, Ge2eEncoder
from dercast.utils.progress import track_progress

RECORDING_COUNT = 520


def compute_mean_embedding(audio_paths: list[Path], runtime: InferenceRuntime) -> np.ndarray:
    encoder, vectors = Ge2eEncoder(runtime, centered=False), []
    for path in track_progress(audio_paths, "Recordings"):
        audio = load_audio(path)
        segmentation = AudioAnalysis(audio, runtime).get_segmentation(robust_frontend=False)
        windows = list(zip(segmentation.window_starts.tolist(), segmentation.active, strict=True))
        vectors += [
            window["vector"] for window in embed_windows(runtime, encoder, audio, windows) if len(window)
        ]
    return np.concatenate(vectors).mean(axis=0, dtype=np.float64).astype(np.float32)


def main() -> None:
    parser = datasets.build_parser(__doc__)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    audio_paths = sorted((datasets.simulate_set(args.data, args.work, "fit") / "audio").glob("*.flac"))
    mean = compute_mean_embedding(audio_paths[:RECORDING_COUNT], InferenceRuntime())
    distance = np.linalg.norm(mean - np.load(GE2E_MEAN_PATH))
    np.save(args.output, mean)
    print(f"{args.output}: norm {np.linalg.norm(mean):.3f}, {distance:.4f} from the built-in mean")


if __name__ == "__main__":
    main()
