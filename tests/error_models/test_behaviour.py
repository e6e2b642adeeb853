"""Behavioral tests of the built-in default model, on the real pretrained models."""

import io
import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import encode_audio

import dercast
from dercast.audio import SAMPLE_RATE
from dercast.core.intervals import as_segments
from dercast.core.turns import Turns
from dercast.error_models.base import COMPONENTS
from dercast.error_models.frame import OOD_NOTE
from dercast.formats import read_turns


@pytest.fixture(scope="module")
def estimator():
    return dercast.Estimator(features=False)


@pytest.fixture(scope="module")
def reference(example):
    return [turn[:3] for turn in read_turns(example.with_suffix(".rttm"))["meeting"]]


@pytest.fixture(scope="module")
def estimate_turns(estimator, example):
    analysis = estimator.analyse(example)
    return lambda turns, **options: estimator.judge(
        analysis, Turns.from_tuples(turns), id="meeting", hypothesis="test", **options
    )


def compute_increases(before, after):
    return {component: getattr(after, component) - getattr(before, component) for component in COMPONENTS}


def merge_speakers(turns):
    return [(start, end, speaker.replace("John", "Linda")) for start, end, speaker in turns]


def split_speaker(turns):
    return [
        (start, end, "John2" if speaker == "John" and start > 25 else speaker)
        for start, end, speaker in turns
    ]


def duplicate_speakers(turns):
    return turns + [(start, end, speaker + "2") for start, end, speaker in turns]


def delete_turns(turns):
    return [turn for index, turn in enumerate(turns) if index % 3]


SPEAKER_CORRUPTIONS = [merge_speakers, split_speaker, duplicate_speakers]


def test_correct_hypothesis_on_clean_audio_has_low_estimate(estimate_turns, reference):
    estimate = estimate_turns(reference)
    assert estimate.der < 0.08
    assert estimate.interval[0] <= estimate.der <= estimate.interval[1] < 0.25
    assert estimate.total == pytest.approx(sum(end - start for start, end, _ in reference), rel=0.1)
    assert (estimate.notes, estimate.offset) == ((), None)


@pytest.mark.parametrize(
    ("corrupt", "component"),
    [
        (merge_speakers, "confusion"),
        (split_speaker, "confusion"),
        (duplicate_speakers, "false_alarm"),
        (delete_turns, "miss"),
    ],
)
def test_corruption_increases_matching_component(estimate_turns, reference, corrupt, component):
    increases = compute_increases(estimate_turns(reference), estimate_turns(corrupt(reference)))
    assert increases[component] > 0.6 * dercast.score(reference, corrupt(reference)).overall.der
    assert max(increases, key=increases.get) == component


def test_labeled_silence_increases_false_alarm(estimator, speech, reference):
    analysis = estimator.analyse(np.r_[speech, np.zeros(12 * SAMPLE_RATE, np.float32)])
    before, after = (
        estimator.judge(analysis, Turns.from_tuples(turns), id="meeting", hypothesis="test")
        for turns in (reference, [*reference, (51, 61, "John")])
    )
    increases = compute_increases(before, after)
    assert increases["false_alarm"] > 0.15 > 0.03 > max(increases["miss"], increases["confusion"])
    assert any(
        region.kind == "false_alarm" and region.start < 53 and region.end > 59 for region in after.regions
    )
    assert after.turns[-1].risk > 0.5


def test_mislabeled_turn_has_highest_risk_and_a_region(estimate_turns, reference):
    start, end, _ = reference[10]
    estimate = estimate_turns([*reference[:10], (start, end, "Linda"), *reference[11:]])
    assert np.argmax([turn.risk for turn in estimate.turns]) == 10
    assert any(
        region.kind == "confusion" and region.start < start + 1 < region.end for region in estimate.regions
    )


def test_mislabeled_turn_gets_its_speaker_suggested(estimate_turns, reference):
    start, end, speaker = reference[10]
    turns = estimate_turns([*reference[:10], (start, end, "Linda"), *reference[11:]]).turns
    assert turns[10].suggested_speaker == speaker
    assert 0.5 < turns[10].suggestion_probability <= turns[10].risk
    assert [turn.suggested_speaker for turn in turns if turn.end - turn.start > 1].count(None) == sum(
        end - start > 1 for start, end, _ in reference
    ) - 1


def test_split_speaker_gets_one_label_and_merged_speaker_a_new_one(estimate_turns, reference):
    split_turns = estimate_turns(split_speaker(reference)).turns
    changes = {(turn.speaker, turn.suggested_speaker) for turn in split_turns if turn.risk > 0.5}
    assert changes in ({("John", "John2")}, {("John2", "John")})
    merged_turns = estimate_turns(merge_speakers(reference)).turns
    moved = [
        (true[2], turn.suggested_speaker)
        for true, turn in zip(reference, merged_turns, strict=True)
        if turn.risk > 0.5
    ]
    assert len({speaker for speaker, _ in moved}) == 1
    assert [label for _, label in moved].count("new_speaker_1") > len(moved) / 2


@pytest.mark.parametrize(("collar", "skip_overlap"), [(0.25, False), (0, True), (0.25, True)])
def test_protocol_changes_estimate_as_it_changes_der(
    example, estimate_turns, reference, collar, skip_overlap
):
    turns = [(start + 0.2, end - 0.2, speaker) for start, end, speaker in reference if end - start > 0.5]
    estimate = dercast.estimate(example, turns, collar=collar, skip_overlap=skip_overlap, features=False)
    score = dercast.score(reference, turns, collar=collar, skip_overlap=skip_overlap).overall
    assert estimate.protocol == {"collar": collar, "overlap": "skipped" if skip_overlap else "scored"}
    assert estimate.der == pytest.approx(score.der, abs=0.08)
    assert estimate.interval[0] <= score.der <= estimate.interval[1]
    assert estimate.total == pytest.approx(score.total, rel=0.1)
    assert (estimate.der < 0.7 * estimate_turns(turns).der) == bool(collar)
    expected_risks = [turn.risk for turn in estimate_turns(turns).turns]
    assert [turn.risk for turn in estimate.turns] == pytest.approx(expected_risks, abs=0.01)


def test_other_collar_or_no_audio_is_rejected_with_a_remedy(cli, example):
    arguments = ["--hypothesis", example.with_suffix(".rttm"), "--collar"]
    status, _, stderr = cli("estimate", example, *arguments, 0.5)
    assert status == 1 and "dercast train" in stderr
    status, stdout, stderr = cli("estimate", *arguments, 0.25)
    assert status == 1 and "pass the audio" in " ".join((stdout + stderr).split())


def test_empty_hypothesis_is_all_miss(estimate_turns):
    estimate = estimate_turns([])
    assert estimate.miss == estimate.der == pytest.approx(1)


# Doubled speakers have a DER near 130%, which is sensitive to the estimated total.
@pytest.mark.parametrize(
    ("corrupt", "tolerance"), [(merge_speakers, 0.04), (split_speaker, 0.04), (duplicate_speakers, 0.15)]
)
def test_estimate_is_stable_under_repetition(
    estimator, estimate_turns, speech, reference, corrupt, tolerance
):
    turns, duration = corrupt(reference), len(speech) / SAMPLE_RATE
    repeated = [
        (start + index * duration, end + index * duration, speaker)
        for index in range(10)
        for start, end, speaker in turns
    ]
    estimate = dercast.estimate(np.tile(speech, 10), repeated, sample_rate=SAMPLE_RATE, model=estimator)
    assert estimate.der == pytest.approx(estimate_turns(turns).der, abs=tolerance)


ENCODINGS = {
    "8 bit": ("wav", "pcm_u8"),
    "mu-law": ("wav", "pcm_mulaw"),
    "96 kHz": ("wav", "pcm_s24le", 96_000),
    "MP3": ("mp3", "libmp3lame", 44_100),
    "M4A": ("ipod", "aac", 44_100),
    "Opus": ("ogg", "libopus", 48_000),
}


def test_encodings_change_estimates_little(estimator, estimate_turns, speech, reference):
    hypotheses = [Turns.from_tuples(corrupt(reference)) for corrupt in SPEAKER_CORRUPTIONS]
    expected, changes = [estimate_turns(turns).der for turns in hypotheses], {}
    for name, encoding in ENCODINGS.items():
        analysis = estimator.analyse(io.BytesIO(encode_audio(speech, *encoding)))
        estimates = [
            estimator.judge(analysis, turns, id="meeting", hypothesis="test").der for turns in hypotheses
        ]
        changes[name] = np.abs(np.subtract(estimates, expected))
    assert max(change[SPEAKER_CORRUPTIONS.index(split_speaker)] for change in changes.values()) < 0.02
    assert np.mean([change for name, change in changes.items() if name != "8 bit"]) < 0.01


@pytest.mark.parametrize(
    ("corrupt", "tolerance"), [(merge_speakers, 0.01), (split_speaker, 0.005), (duplicate_speakers, 0.005)]
)
def test_estimate_is_invariant_to_gain_and_dc_offset(
    estimator, estimate_turns, speech, reference, corrupt, tolerance
):
    turns = corrupt(reference)
    estimate = dercast.estimate(0.1 * speech + 0.004, turns, sample_rate=SAMPLE_RATE, model=estimator)
    assert estimate.der == pytest.approx(estimate_turns(turns).der, abs=tolerance)


def test_estimate_is_independent_of_thread_count(example, reference):
    first, second = (
        dercast.estimate(example, reference, model=dercast.Estimator(threads=count)) for count in (1, 2)
    )
    assert first == second


def test_only_uem_is_scored(estimate_turns, reference):
    first_half = [turn for turn in reference if turn[0] < 25]
    estimate = estimate_turns(first_half, uem=as_segments([0, 25.4]))
    assert estimate.der < 0.15 < 0.4 < estimate_turns(first_half).der
    assert all(region.end <= 25.4 for region in estimate.regions)


def test_speech_among_loud_tones_is_out_of_distribution(estimator, speech, reference):
    times = np.arange(len(speech)) / SAMPLE_RATE
    frequencies = 220 * 2 ** ((np.floor(3 * times) * 5 % 12) / 12)
    melody = np.sin(2 * np.pi * np.cumsum(frequencies) / SAMPLE_RATE) ** 5
    music = (melody * (times % 1 < 0.97) * 0.3).astype(np.float32)
    samples = np.where((times > 5) & (times < 6), speech, music)
    estimate = dercast.estimate(samples, reference, sample_rate=SAMPLE_RATE, model=estimator)
    assert OOD_NOTE in estimate.notes
    assert estimate.interval[0] == 0 and estimate.interval[1] >= 1


TURN_STRATEGY = st.tuples(st.integers(0, 4500), st.integers(11, 500), st.sampled_from("abcd"))


@settings(max_examples=20)
@given(st.lists(TURN_STRATEGY, max_size=25), st.randoms())
def test_estimate_is_consistent_and_invariant_to_labels_and_order(estimate_turns, rows, random):
    turns = [(start / 100, (start + duration) / 100, speaker) for start, duration, speaker in rows]
    estimate = estimate_turns(turns)
    assert estimate.der == pytest.approx(sum(getattr(estimate, component) for component in COMPONENTS))
    assert 0 <= estimate.interval[0] <= estimate.der <= estimate.interval[1]
    assert all(first.start < first.end <= second.start for first, second in pairwise(estimate.regions))
    assert all(region.end - region.start > 0.499 for region in estimate.regions)
    assert [turn[:3] for turn in estimate.turns] == turns
    assert all(0 <= turn.risk <= 1 for turn in estimate.turns)
    json.dumps(estimate.to_dict(), allow_nan=False)

    labels = dict(zip("abcd", random.sample("wxyz", 4), strict=True))
    shuffled = random.sample(turns, len(turns))
    relabeled = estimate_turns([(start, end, labels[speaker]) for start, end, speaker in shuffled])
    assert (relabeled.der, relabeled.regions) == (estimate.der, estimate.regions)


def test_turn_between_frames_does_not_use_another_speakers_rows(estimate_turns, reference):
    turns = estimate_turns([*reference, (13.06, 13.09, "extra")]).turns
    assert [turn.speaker for turn in turns if turn.risk is None] == ["extra"]
