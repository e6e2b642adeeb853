import runpy
from pathlib import Path

import numpy as np
import pytest

from dercast.audio import SAMPLE_RATE
from dercast.core.intervals import compute_total_duration, contains_times, find_true_runs, merge_intervals
from dercast.formats.rttm import read_rttm
from dercast.simulation.conversation import SimulationConfig, simulate_conversation
from dercast.simulation.scenarios import SCENARIOS, Scenario
from dercast.simulation.sources import (
    SourceCorpus,
    extract_templates,
    group_by_directory,
    select_speaker_fold,
)


@pytest.fixture(scope="module")
def sources(source_directory):
    speakers, noises, rooms = (
        group_by_directory(source_directory / name) for name in ("voices", "noise", "rooms")
    )
    return SourceCorpus(
        speakers, [extract_templates(read_rttm(source_directory / "patterns.rttm"))], noises, rooms
    )


@pytest.fixture
def dry_conversations(sources, monkeypatch):
    """Conversations without noise or any other effect."""
    scenario = Scenario(1, (1, 1, 1, 1), {"": 1}, max_pause_seconds=(0.2, 0.2), hiss_probability=0)
    monkeypatch.setitem(SCENARIOS, "dry", scenario)
    configs = (SimulationConfig(0, index, (20, 120), scenes=("dry",)) for index in range(8))
    return [simulate_conversation(sources, config) for config in configs]


def test_turn_boundaries_match_the_speech(dry_conversations):
    is_exact_end = []
    for conversation in dry_conversations:
        frames = conversation.samples[: len(conversation.samples) // 160 * 160].reshape(-1, 160)
        detected = find_true_runs(np.abs(frames).max(axis=1) > 1e-3) / 100
        speech = merge_intervals(conversation.reference.segments)
        assert contains_times(merge_intervals(speech + np.array([-0.011, 0.011])), detected.ravel()).all()
        padded = merge_intervals(detected + np.array([-0.03, 0.03]))
        assert contains_times(padded, speech[:, 0]).all()
        is_exact_end += contains_times(padded, speech[:, 1]).tolist()
    # The others end on the low-energy onset of a word, just after a pause.
    assert np.mean(is_exact_end) > 0.9


def test_pauses_within_turns_are_limited(dry_conversations):
    for conversation in dry_conversations:
        silences = find_true_runs(np.abs(conversation.samples) < 1e-4) / SAMPLE_RATE
        is_within_turn = contains_times(
            merge_intervals(conversation.reference.segments), silences.mean(axis=1)
        )
        assert 0.15 < np.diff(silences[is_within_turn]).max() < 0.26


def test_each_label_has_one_source_and_splices_do_not_click(dry_conversations, compute_band_fraction):
    for conversation in dry_conversations:
        pitches = [int(name) for name in conversation.conditions.voices.split()]
        assert len({pitch_hz >= 1000 for pitch_hz in pitches}) == 1
        assert compute_band_fraction(conversation.samples, 4000, 8000) < 1e-6
        speech = conversation.reference.get_speaker_segments()
        times = np.arange(len(conversation.samples)) / SAMPLE_RATE
        activity = {speaker: contains_times(segments, times) for speaker, segments in speech.items()}
        for speaker, is_active in activity.items():
            pitch_hz = pitches[int(speaker[3:])]
            non_overlapped = conversation.samples[is_active & (sum(activity.values()) == 1)]
            assert compute_band_fraction(non_overlapped, 0.88 * pitch_hz, 1.12 * pitch_hz) > 0.95


@pytest.mark.parametrize("scenario_name", SCENARIOS)
def test_scenario_follows_the_config(sources, scenario_name, compute_band_fraction):
    for index, (seconds, count) in enumerate([(2, 1), (3, 2), (15, 4), (25, 3), (100, 2)]):
        config = SimulationConfig(1, index, (seconds, seconds), (count, count), (scenario_name,))
        conversation = simulate_conversation(sources, config)
        reference, speech = conversation.reference, conversation.reference.get_speaker_segments()
        assert len(conversation.samples) == seconds * SAMPLE_RATE
        assert np.isfinite(conversation.samples).all()
        assert reference.end <= seconds + 0.002
        speaker_seconds = sum(map(compute_total_duration, speech.values()))
        assert compute_total_duration(reference.segments) == pytest.approx(speaker_seconds)
        if seconds > 3:
            assert conversation.conditions.speakers == len(speech) == count
        if scenario_name == "call" and seconds > 3:
            assert compute_band_fraction(conversation.samples, 4400, 8000) < 1e-4


def test_sparse_scenario_has_little_and_scattered_speech(sources):
    for index in range(5):
        config = SimulationConfig(2, index, (90, 90), scenes=("sparse",))
        segments = simulate_conversation(sources, config).reference.segments
        assert 0 < compute_total_duration(merge_intervals(segments)) < 0.55 * 90
        assert len(merge_intervals(segments, 1.0)) > 1


def test_config_determines_the_conversation(sources):
    first, other, repeated = (
        simulate_conversation(sources, SimulationConfig(5, index, (10, 10))) for index in (0, 1, 0)
    )
    assert np.array_equal(first.samples, repeated.samples)
    assert first.reference == repeated.reference != other.reference


def test_speaker_folds_are_a_partition(sources):
    folds = (select_speaker_fold(sources.speakers, 1, 3, held_out=held_out) for held_out in (True, False))
    held_out, remaining = ({path for paths in fold.values() for path in paths} for fold in folds)
    assert (len(held_out), len(remaining), len(held_out | remaining)) == (2, 5, 7)


def test_training_and_test_sets_share_no_source(corpus):
    load_sources = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "datasets.py"))["load_sources"]
    fit, calibration, test = (load_sources(corpus, name) for name in ("fit", "calibration", "test"))

    def collect_contents(sources):
        paths = {
            path
            for groups in (sources.speakers, sources.noises)
            for group in groups.values()
            for path in group
        }
        template_names = {template.name for templates in sources.template_sets for template in templates}
        return paths | set(sources.impulse_responses) | template_names

    assert not (collect_contents(fit) | collect_contents(calibration)) & collect_contents(test)
    assert len(test.impulse_responses) == 4
    assert all(set(paths).isdisjoint(calibration.speakers[name]) for name, paths in fit.speakers.items())
