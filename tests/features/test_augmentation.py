from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import dercast
from dercast.audio import SAMPLE_RATE
from dercast.core.turns import Turns
from dercast.features import augmentation
from dercast.features.augmentation import extract_augmentations, get_augmentation_shifts

FORMAT1_MODEL = Path(__file__).parents[1] / "fixtures/format1/adapted.dercast"


@pytest.fixture(scope="module")
def estimator():
    return dercast.Estimator(threads=2, features=False)


@pytest.mark.parametrize(
    ("duration", "expected"),
    [(2, [0.5, 1, 1.5]), (40, [2.5, 5, 7.5]), (50, [3.33, 6.67]), (80, [5]), (81, [])],
)
def test_only_short_recordings_are_augmented(estimator, duration, expected):
    shifts = get_augmentation_shifts(estimator.analyse(np.zeros(duration * SAMPLE_RATE)))
    assert [round(shift / SAMPLE_RATE, 2) for shift in shifts] == expected


def test_augmentations_detect_speech_at_same_times(estimator, speech):
    samples = speech[: 27 * SAMPLE_RATE].copy()
    samples[: 3 * SAMPLE_RATE] = samples[12 * SAMPLE_RATE : 15 * SAMPLE_RATE] = samples[
        26 * SAMPLE_RATE :
    ] = 0
    unshifted, *others = (item.acoustic for item in extract_augmentations(estimator.analyse(samples)))
    is_speech = unshifted.columns["speech"] > 0.5
    assert len(others) == 3
    assert 0.5 < is_speech.mean() < 0.8
    for shifted in others:
        assert not np.array_equal(shifted.window_indices, unshifted.window_indices)
        assert np.mean((shifted.columns["speech"] > 0.5) == is_speech) > 0.95


@pytest.mark.parametrize(("model", "expected_count"), [("default", 1), (FORMAT1_MODEL, 4)])
def test_augmentations_are_computed_once_for_all_hypotheses(speech, monkeypatch, model, expected_count):
    estimator = dercast.Estimator(model, features=False)
    calls, build = [], augmentation.build_embedding_context
    monkeypatch.setattr(
        augmentation, "build_embedding_context", lambda *args: calls.append(1) or build(*args)
    )
    analysis = estimator.analyse(speech[: 8 * SAMPLE_RATE])
    for end in (4, 8):
        assert (
            estimator.judge(analysis, Turns.from_tuples([(0, end, "a")]), id="a", hypothesis="a").status
            == "ok"
        )
    assert len(calls) == expected_count


@pytest.mark.parametrize("duration", [0.45, 0.7, 1.3, 9.99, 10.05, 10.2])
def test_clip_with_under_a_second_of_speech_has_finite_estimate(estimator, speech, duration):
    samples = np.zeros(round(duration * SAMPLE_RATE), np.float32)
    excerpt = speech[2 * SAMPLE_RATE :][: min(len(samples), round(0.9 * SAMPLE_RATE))]
    samples[: len(excerpt)] = excerpt
    estimate = dercast.estimate(samples, [(0, 0.3, "a")], sample_rate=SAMPLE_RATE, model=estimator)
    assert estimate.status == "ok"
    assert np.isfinite([estimate.der, *estimate.interval]).all()


@pytest.mark.parametrize("sample_count", [1, 2, 3, 4])
def test_recording_of_a_few_samples_has_no_speech(estimator, sample_count):
    assert dercast.estimate(np.full(sample_count, 0.1), [(0, 1, "a")], model=estimator).status == "no-speech"


def test_concurrent_estimates_equal_sequential_estimates(speech):
    clips = [speech[index * SAMPLE_RATE :][: 12 * SAMPLE_RATE] for index in range(4)]

    def estimate_clips(thread_count, caller_count):
        estimator = dercast.Estimator(threads=thread_count)
        with ThreadPoolExecutor(caller_count) as pool:
            return list(pool.map(lambda clip: dercast.estimate(clip, model=estimator).der, clips))

    expected = estimate_clips(thread_count=1, caller_count=1)
    assert None not in expected
    assert estimate_clips(thread_count=2, caller_count=4) == pytest.approx(expected, abs=1e-4)
