from dataclasses import replace

import numpy as np
import pytest

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.core.embeddings import l2_normalize
from dercast.diarization.adaptive import AdaptiveThresholdPipeline
from dercast.pretrained import InferenceRuntime


@pytest.fixture(scope="module")
def original_analysis(speech):
    return AudioAnalysis(load_audio(speech[: 30 * SAMPLE_RATE]), InferenceRuntime(threads=1))


@pytest.mark.parametrize(
    ("between_distance", "within_distance", "speaker_count"), [(0.65, 0.15, 2), (0, 0.8, 1)]
)
def test_the_threshold_follows_the_dispersion_of_the_embeddings(
    between_distance, within_distance, speaker_count, original_analysis, monkeypatch
):
    """No fixed threshold both separates two similar speakers and keeps one noisy speaker in one cluster."""
    embeddings = original_analysis.get_local_embeddings(5).pooled
    count = len(embeddings.speaker_indices)
    centers = np.column_stack([np.ones(count), between_distance / 2 * (-1) ** np.arange(count)])
    centers = l2_normalize(centers) * (1 - within_distance**2 / 2) ** 0.5
    synthetic = replace(embeddings, vectors=np.hstack([centers, np.eye(count) * within_distance / 2**0.5]))
    analysis = AudioAnalysis(original_analysis.audio, original_analysis.runtime)
    analysis.import_cache(original_analysis.export_cache())
    monkeypatch.setattr(analysis, "get_local_embeddings", lambda *_, **__: synthetic)

    def count_clusters(**options):
        return len(set(AdaptiveThresholdPipeline(step=5, **options)(analysis).embeddings.labels))

    assert count_clusters(anchor=0.85) == speaker_count
    assert count_clusters(threshold=0.73) != speaker_count
