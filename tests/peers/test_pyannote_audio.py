"""Against the real pyannote.audio. Set DERCAST_PEERS to the Python of a venv that has it, and DERCAST_DATA.

With a CPU build of PyTorch, torchaudio must be a CPU build too. The pipeline and dercast run in one
process, that Python's, which finds dercast and its dependencies here.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dercast
from dercast.core.embeddings import load_embeddings
from dercast.pretrained import InferenceRuntime

PEER = os.environ.get("DERCAST_PEERS")
PIPELINE = Path(__file__).parents[2] / "benchmarks" / "peers"

pytestmark = pytest.mark.skipif(not PEER, reason="DERCAST_PEERS is not set")

SCRIPT = """
import json, site, sys
audio, segmentation, embedder, directory, *site_directories = sys.argv[1:]
for site_directory in site_directories:
    site.addsitedir(site_directory)
import numpy as np
from pyannote_pipeline import build_pipeline, load
import dercast
from dercast.features.separation import main_speakers
from dercast.formats import as_recordings
from dercast.pyannote_hook import PyannoteHook

pipeline = build_pipeline(segmentation, embedder, step=2.5, threshold=0.85, min_cluster_size=4)
clusters = []
cluster = pipeline.clustering.assign_embeddings
pipeline.clustering.assign_embeddings = lambda *a, **k: clusters.append(cluster(*a, **k)) or clusters[-1]
hook, activity = PyannoteHook("campplus"), []

def record_step(step, artifact, **keywords):
    hook(step, artifact, **keywords)
    if step == "segmentation" and artifact is not None:
        activity.append(artifact.data.any(axis=1))

result = pipeline(load(audio), hook=record_step)
np.savez(f"{directory}/pipeline.npz", **hook.arrays())
with open(f"{directory}/pipeline.rttm", "w") as rttm:
    result.speaker_diarization.write_rttm(rttm)
[turns] = as_recordings(result).values()
print(json.dumps({
    "version 4": dercast.estimate(audio, result, model="paper").to_dict(),
    "version 3": dercast.estimate(audio, result.speaker_diarization, model="paper").to_dict(),
    "clusters": clusters[0][0][activity[0]].tolist(),
    "recovered": main_speakers(list(turns.get_speaker_segments().values()), hook.embeddings.spans).tolist(),
}))
"""


@pytest.fixture(scope="module")
def pipeline_results(corpus, example, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pyannote")
    (directory / "segmentation.onnx").write_bytes(InferenceRuntime().model_cache.load_model("segmentation"))
    model_paths = directory / "segmentation.onnx", corpus / "models" / "campplus-for-tests.onnx"
    site_directories = [
        PIPELINE,
        Path(dercast.__file__).parents[1],
        *(p for p in sys.path if p.endswith("site-packages")),
    ]
    command = [PEER, "-c", SCRIPT, example, *model_paths, directory, *site_directories]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return directory, json.loads(process.stdout)


@pytest.mark.parametrize("version", ["version 3", "version 4"])
def test_a_pipelines_result_is_estimated_as_its_rttm_is(pipeline_results, example, version):
    directory, results = pipeline_results
    from_file = dercast.estimate(example, directory / "pipeline.rttm", model="paper")
    assert results[version]["status"] == "ok"
    assert results[version]["der"] == pytest.approx(from_file.der, abs=0.02)


def test_the_hooks_embeddings_get_the_pipelines_clusters(pipeline_results):
    directory, results = pipeline_results
    embeddings = load_embeddings(directory / "pipeline.npz")
    assert embeddings.encoder == "campplus"
    assert embeddings.vectors.shape == (len(results["clusters"]), 192)
    clusters, recovered = np.array(results["clusters"]), np.array(results["recovered"])
    assert len(set(clusters)) > 1
    assert np.mean((clusters[:, None] == clusters) == (recovered[:, None] == recovered)) > 0.9
