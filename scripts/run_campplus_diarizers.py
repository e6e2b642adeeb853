"""Diarize the real corpora with the built-in pipelines on the CAM++ encoder, for hypotheses to train on.

Usage: python scripts/run_campplus_diarizers.py DATA WORK

It writes WORK/hypotheses/<corpus>/<system>.rttm. No model is trained on CAM++'s embeddings.
"""

import zlib
from collections import defaultdict

import datasets
import numpy as np

from dercast.analysis import AudioAnalysis
from dercast.audio import load_audio
from dercast.diarization import DiarizationPipeline
from dercast.formats.rttm import format_rttm
from dercast.pretrained import InferenceRuntime
from dercast.utils.atomic_write import write_atomically

# CAM++ is slow, so of the largest corpora only every nth recording is diarized.
RECORDING_STEPS = {"earnings21": 3, "harper-valley": 4}


def main() -> None:
    args, runtime = datasets.build_parser(__doc__).parse_args(), InferenceRuntime()
    embedder = args.data / "models/campplus-for-tests.onnx"
    for corpus in datasets.FIELD_CORPORA:
        paths, hypotheses = (
            sorted((args.data / "conversations/field" / corpus / "audio").iterdir()),
            defaultdict(dict),
        )
        for index, path in enumerate(paths[:: RECORDING_STEPS.get(corpus, 1)]):
            threshold = np.random.default_rng(zlib.crc32(path.stem.encode())).uniform(0.75, 1.1)
            pipelines = {
                "light-campplus": DiarizationPipeline(embedder=embedder),
                "light-campplus-retuned": DiarizationPipeline(embedder=embedder, threshold=threshold),
            }
            if index % 2 == 0:
                pipelines["wespeaker-campplus"] = DiarizationPipeline("wespeaker", embedder, step=1.5)
            analysis = AudioAnalysis(load_audio(path), runtime)
            for name, pipeline in pipelines.items():
                hypotheses[name][path.stem] = pipeline(analysis).turns
        for name, turns in hypotheses.items():
            write_atomically(args.work / "hypotheses" / corpus / f"{name}.rttm", format_rttm(turns))


if __name__ == "__main__":
    main()
