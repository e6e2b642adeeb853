"""Diarize a subset of the real conversations with pyannote.audio or senko, for training hypotheses.

Run it with a Python that has that system, SciPy and soundfile; dercast need not be installed there.
Writes OUTPUT_DIRECTORY/<corpus>/<system>.rttm. The CPU time is divided evenly among the corpora, shortest
recordings first, so a recording that is missing from a file was either not diarized or had no speech.
"""

import argparse
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import soundfile
from speaker_encoder.corpora import FIELD_CORPORA, read_samples

Diarizer = Callable[[Path], list[tuple[float, float, str]]]


def build_pyannote_diarizer(segmentation_path: Path, embedder_path: Path) -> Diarizer:
    """The 3.1 recipe, with the parameters of the hypotheses in `conversations/simulated`."""
    sys.path.append(str(Path(__file__).parents[1] / "benchmarks/peers"))
    import pyannote_pipeline  # Disables pyannote.audio's telemetry before importing it.
    import torch

    pipeline = pyannote_pipeline.build_pipeline(
        segmentation_path, embedder_path, step=2.5, threshold=0.85, min_cluster_size=4
    )

    def diarize_recording(path: Path) -> list[tuple[float, float, str]]:
        result = pipeline({"waveform": torch.from_numpy(read_samples(path))[None], "sample_rate": 16_000})
        tracks = result.speaker_diarization.itertracks(yield_label=True)
        return [(segment.start, segment.end, speaker) for segment, _, speaker in tracks]

    return diarize_recording


def build_senko_diarizer() -> Diarizer:
    """senko's defaults. Its Linux wheel needs AVX-512: on other processors, install it from source."""
    import senko

    diarizer = senko.Diarizer(device="cpu", warmup=False)
    diarizer.logical_cores = 1

    def diarize_recording(path: Path) -> list[tuple[float, float, str]]:
        result = diarizer.diarize_samples(read_samples(path))
        segments = result["merged_segments"] if result else []
        return [(segment["start"], segment["end"], segment["speaker"]) for segment in segments]

    return diarize_recording


def diarize_corpora(
    diarize: Diarizer, data_directory: Path, output_paths: dict[str, Path], max_cpu_seconds: float
) -> None:
    """Always continue with the corpus whose audio total would be smallest after its next recording."""
    queues = {}
    for corpus, output_path in output_paths.items():
        paths = (data_directory / "conversations/field" / corpus / "audio").iterdir()
        queues[corpus] = deque(sorted((soundfile.info(path).duration, path) for path in paths))
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_text("", encoding="utf-8")
    audio_seconds = dict.fromkeys(queues, 0.0)
    while pending := [corpus for corpus, queue in queues.items() if queue]:
        # Every corpus gets one recording before any gets a second.
        corpus = min(
            pending, key=lambda name: (audio_seconds[name] > 0, audio_seconds[name] + queues[name][0][0])
        )
        duration, path = queues[corpus].popleft()
        total_seconds = sum(audio_seconds.values())
        if (
            all(audio_seconds.values())
            and time.process_time() * (1 + duration / total_seconds) > max_cpu_seconds
        ):
            return
        lines = [
            f"SPEAKER {path.stem} 1 {start:.3f} {end - start:.3f} <NA> <NA> {speaker} <NA> <NA>\n"
            for start, end, speaker in diarize(path)
        ]
        with output_paths[corpus].open("a", encoding="utf-8") as file:
            file.writelines(lines)
        audio_seconds[corpus] += duration
        print(
            f"{path.stem}: {duration:.0f} s, {len(lines)} turns, {time.process_time():.0f} CPU s", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=("pyannote", "senko"))
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--segmentation", type=Path, metavar="ONNX", help="required for pyannote")
    parser.add_argument("--max-cpu-seconds", type=float, default=360)
    arguments = parser.parse_args()
    if arguments.system == "senko":
        diarize = build_senko_diarizer()
    elif arguments.segmentation is None:
        parser.error("pyannote requires --segmentation, the path of segmentation-3.0.onnx")
    else:
        embedder_path = arguments.data_directory / "models/campplus-for-tests.onnx"
        diarize = build_pyannote_diarizer(arguments.segmentation, embedder_path)
    output_paths = {
        corpus: arguments.output_directory / corpus / f"{arguments.system}.rttm" for corpus in FIELD_CORPORA
    }
    diarize_corpora(diarize, arguments.data_directory, output_paths, arguments.max_cpu_seconds)


if __name__ == "__main__":
    main()
