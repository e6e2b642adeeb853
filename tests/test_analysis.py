import io
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from media import encode_audio, read_all_samples

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.pretrained import InferenceRuntime, vad
from dercast.pretrained.session import InferenceSession


@pytest.fixture(scope="module")
def runtime():
    return InferenceRuntime(threads=2)


@pytest.fixture(scope="module")
def audio(example):
    return load_audio(load_audio(example).read(0, 20 * SAMPLE_RATE))


@pytest.fixture
def count_inputs(monkeypatch):
    """A function that returns the total batch size run so far, by the name of the model's first input."""
    batch_sizes, run_session = [], InferenceSession.__call__

    def record_call(session, **inputs):
        name, batch = next(iter(inputs.items()))
        batch_sizes.append(Counter({name: len(batch)}))
        return run_session(session, **inputs)

    monkeypatch.setattr(InferenceSession, "__call__", record_call)
    return lambda: sum(batch_sizes, Counter())


def test_outputs_are_computed_lazily_and_once(audio, runtime, count_inputs):
    analysis = AudioAnalysis(audio, runtime)
    assert not count_inputs()
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: analysis.get_local_embeddings(), range(4))
    assert all(other is first for other in others)
    assert count_inputs().keys() == {"input_values", "mel"}
    assert count_inputs()["input_values"] == 2
    assert analysis.silero_speech_segments is analysis.silero_speech_segments
    assert count_inputs()["frames"] == 20 * SAMPLE_RATE // 512


def test_a_smaller_step_computes_only_the_new_windows(audio, runtime, count_inputs):
    analysis = AudioAnalysis(audio, runtime)
    coarse, fine = analysis.get_local_embeddings(10), analysis.get_local_embeddings(5)
    assert count_inputs()["input_values"] == 3
    assert np.array_equal(fine.vectors[fine.speaker_indices // 3 != 1], coarse.vectors)
    uncached = AudioAnalysis(audio, runtime).get_segmentation(5)
    assert np.array_equal(uncached.active, analysis.get_segmentation(5).active)


def test_an_exported_cache_replaces_inference_after_saving(audio, runtime, count_inputs):
    def collect_outputs(analysis):
        embeddings = [analysis.get_shifted(shift).get_local_embeddings() for shift in (0, 40_000)]
        return [
            analysis.robust_silero_probabilities,
            *(array for e in embeddings for array in vars(e).values()),
        ]

    original, restored = AudioAnalysis(audio, runtime), AudioAnalysis(audio, runtime)
    expected, input_counts = collect_outputs(original), count_inputs()
    np.savez(file := io.BytesIO(), allow_pickle=False, **original.export_cache())
    restored.import_cache(np.load(io.BytesIO(file.getvalue())))
    np.testing.assert_equal(collect_outputs(restored), expected)
    assert count_inputs() == input_counts
    assert not np.array_equal(
        restored.get_shifted(40_000).get_segmentation().active, restored.get_segmentation().active
    )


def test_a_derived_value_is_computed_once_for_equal_arguments(audio, runtime):
    analysis = AudioAnalysis(audio, runtime)

    def scale_duration(analysis, factors):
        return analysis.duration * factors

    first, equal, different = (analysis.get_derived(scale_duration, np.array([n])) for n in (2, 2, 3))
    assert first is equal
    assert (first, different) == (40, 60)


def test_prefetching_shares_its_results_and_does_not_hide_errors(audio, runtime, count_inputs, monkeypatch):
    called = threading.Event()
    monkeypatch.setattr(vad, "detect_webrtc_speech", lambda _: called.set() or 1 / 0)
    analysis, window = AudioAnalysis(audio, runtime), (SAMPLE_RATE, 3 * SAMPLE_RATE, 0)
    analysis.prefetch(silero=True, webrtc=True, dnsmos_windows=[window])
    assert called.wait(60)
    assert analysis.get_dnsmos_scores([window, window]).shape == (2, 3)
    assert analysis.get_dnsmos_scores([]).shape == (0, 3)
    assert count_inputs() | Counter(frames=len(analysis.silero_probabilities)) == {
        "input_1": 1,
        "frames": 625,
    }
    assert count_inputs()["frames"] == 625
    with pytest.raises(ZeroDivisionError):
        _ = analysis.webrtc_speech_segments


@pytest.mark.parametrize("file_format", [("wav", "pcm_mulaw"), ("flac", "flac", 48_000)], ids=str)
def test_robust_segmentation_is_less_sensitive_to_the_format(audio, runtime, file_format):
    transcoded = load_audio(io.BytesIO(encode_audio(read_all_samples(audio), *file_format)))
    analyses = AudioAnalysis(audio, runtime), AudioAnalysis(transcoded, runtime)

    def measure_change(robust_frontend):
        outputs = [analysis.get_segmentation(robust_frontend=robust_frontend) for analysis in analyses]
        return np.abs(
            np.subtract(*(np.exp(output.log_probabilities.astype(float)) for output in outputs))
        ).mean()

    assert measure_change(robust_frontend=True) < measure_change(robust_frontend=False) / 3


def test_robust_silero_is_less_sensitive_to_level_and_noise(audio, runtime):
    samples = read_all_samples(audio)
    noise = np.random.default_rng(0).normal(0, 0.02 * audio.rms, len(samples))
    clean, noisy = (
        AudioAnalysis(load_audio(source), runtime) for source in (samples, 0.1 * (samples + noise))
    )
    change = np.abs(clean.silero_probabilities - noisy.silero_probabilities).mean()
    assert np.abs(clean.robust_silero_probabilities - noisy.robust_silero_probabilities).mean() < change / 3
    assert np.mean((clean.robust_silero_probabilities > 0.5) == (clean.silero_probabilities > 0.5)) > 0.9
