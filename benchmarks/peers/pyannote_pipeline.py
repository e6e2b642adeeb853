"""The real pyannote.audio 4 pipeline with the 3.1 settings, on ONNX models, since its own are gated.

Run it with a Python that has pyannote.audio and onnxruntime; dercast need not be installed there:

    PYTHON pyannote_pipeline.py AUDIO... --segmentation ONNX --embedder ONNX --step 1 --output RTTM

AUDIO is 16 kHz, 16-bit WAV, or, with PyAV installed, anything that it reads.
It has one thread, or `--threads`; pyannote.audio itself keeps an ONNX speaker encoder to one.
It prints one JSON object with the seconds timings diarizing, which exclude imports, loading and decoding.
"""

import argparse
import json
import os
import time
import wave
from pathlib import Path
from unittest import mock

os.environ["PYANNOTE_METRICS_ENABLED"] = "0"  # Its telemetry is set up on import.

import numpy as np
import onnxruntime
import torch
from pyannote.audio.core.task import Problem, Resolution, Specifications
from pyannote.audio.models.segmentation import PyanNet
from pyannote.audio.pipelines import speaker_diarization
from pyannote.audio.pipelines.speaker_verification import ONNXWeSpeakerPretrainedSpeakerEmbedding

SAMPLE_RATE = 16_000
WINDOW_SECONDS = 10.0


class OnnxSegmentation(PyanNet):
    """Keeps the architecture's frame geometry, and runs the exported model in place of its layers."""

    def __init__(self, path, threads):
        super().__init__()
        self.specifications = Specifications(
            Problem.MONO_LABEL_CLASSIFICATION,
            Resolution.FRAME,
            WINDOW_SECONDS,
            classes=["speaker#1", "speaker#2", "speaker#3"],
            powerset_max_classes=2,
            permutation_invariant=True,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])

    def forward(self, waveforms):
        return torch.from_numpy(self._session.run(None, {"input_values": waveforms.numpy()})[0])


def build_pipeline(segmentation, embedder, step, threshold, min_cluster_size=12, legacy=False, threads=1):
    """`legacy` returns an `Annotation`, as version 3 does."""
    torch.set_num_threads(threads)
    # It picks the encoder's class by words in the path, and fetches a gated PLDA that is never used.
    with mock.patch.multiple(
        speaker_diarization,
        PretrainedSpeakerEmbedding=ONNXWeSpeakerPretrainedSpeakerEmbedding,
        get_plda=lambda *_, **__: None,
    ):
        pipeline = speaker_diarization.SpeakerDiarization(
            legacy=legacy,
            segmentation=OnnxSegmentation(segmentation, threads),
            segmentation_step=step / WINDOW_SECONDS,
            embedding=str(Path(embedder).resolve(strict=True)),
            embedding_exclude_overlap=True,
            clustering="AgglomerativeClustering",
            segmentation_batch_size=4,
            embedding_batch_size=32,
        )
    clustering = {"method": "centroid", "min_cluster_size": min_cluster_size, "threshold": threshold}
    return pipeline.instantiate({"segmentation": {"min_duration_off": 0.0}, "clustering": clustering})


def load(path):
    """Return the pipeline's in-memory input, which needs no system FFmpeg."""
    samples = _read_wav(path) if Path(path).suffix.lower() == ".wav" else _decode_audio(path)
    return {"waveform": torch.from_numpy(samples)[None], "sample_rate": SAMPLE_RATE, "uri": Path(path).stem}


def _read_wav(path):
    with wave.open(str(path)) as file:
        if file.getparams()[:3] != (1, 2, SAMPLE_RATE):
            raise SystemExit(f"{path}: expected a WAV file that is mono, 16-bit and 16 kHz")
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32768


def _decode_audio(path):
    import av

    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    with av.open(str(path)) as container:
        frames = [out for frame in (*container.decode(audio=0), None) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("audio", nargs="+")
    parser.add_argument("--segmentation", required=True, metavar="ONNX")
    parser.add_argument("--embedder", required=True, metavar="ONNX")
    parser.add_argument("--step", type=float, default=1.0, metavar="SECONDS")
    parser.add_argument("--threshold", type=float, default=0.7045654963945799)
    parser.add_argument("--min-cluster-size", type=int, default=12)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--output", required=True, type=Path, metavar="RTTM")
    args = parser.parse_args()
    pipeline = build_pipeline(
        args.segmentation,
        args.embedder,
        args.step,
        args.threshold,
        args.min_cluster_size,
        threads=args.threads,
    )
    timings = {"audio_seconds": 0.0, "cpu_seconds": 0.0, "wall_seconds": 0.0}
    with args.output.open("w", encoding="utf-8") as rttm:
        for recording in map(load, args.audio):
            cpu_start, wall_start = time.process_time(), time.perf_counter()
            result = pipeline(recording)
            timings["cpu_seconds"] += time.process_time() - cpu_start
            timings["wall_seconds"] += time.perf_counter() - wall_start
            timings["audio_seconds"] += recording["waveform"].shape[1] / SAMPLE_RATE
            result.speaker_diarization.write_rttm(rttm)
    print(json.dumps(timings))


if __name__ == "__main__":
    main()
