import json

import numpy as np
import pytest
from faults import SIGNAL_FAULTS, build_call, delay_samples, generate_white_noise
from media import encode_audio

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.core.intervals import as_segments
from dercast.estimation.advice import compute_advice
from dercast.estimation.advice_rules import RULES
from dercast.estimation.results import CAUSES
from dercast.pretrained import InferenceRuntime
from dercast.simulation import effects

DEGRADATIONS = {
    **SIGNAL_FAULTS,
    "muted": lambda speech: speech * (np.arange(len(speech)) < 9 * SAMPLE_RATE),
    "overlap": lambda speech: speech + np.roll(speech, 6 * SAMPLE_RATE),
}


@pytest.fixture(scope="module")
def speech(example):
    """20 s, the duration of a microphone test."""
    return effects.normalize_level(load_audio(example).read(0, 20 * SAMPLE_RATE), -24)


@pytest.fixture(scope="module")
def analyze_samples():
    runtime = InferenceRuntime(threads=1)
    return lambda samples: AudioAnalysis(load_audio(samples), runtime)


def get_advice_by_cause(analysis, scored=None, expect=()):
    items = compute_advice(
        analysis, as_segments([0, analysis.duration] if scored is None else scored), expect
    )
    return {advice.cause: advice for advice in items}


def test_every_cause_has_a_rule():
    assert tuple(RULES) == CAUSES


@pytest.mark.parametrize("gain", [-12, 0, 5])
def test_clean_speech_has_no_advice(gain, speech, analyze_samples):
    assert not get_advice_by_cause(analyze_samples(speech * effects.decibels_to_amplitude(gain)))


@pytest.mark.parametrize("cause", DEGRADATIONS)
def test_severe_issue_is_first_unless_expected(cause, speech, analyze_samples):
    analysis = analyze_samples(DEGRADATIONS[cause](speech))
    first, *others = get_advice_by_cause(analysis)
    assert first == cause
    assert list(get_advice_by_cause(analysis, expect={cause})) == others


def test_message_contains_measurement(speech, analyze_samples):
    for cause, expected, tolerance in [("noise", 3, 4), ("low-level", -59, 3), ("narrowband", 3800, 500)]:
        advice = get_advice_by_cause(analyze_samples(DEGRADATIONS[cause](speech)))[cause]
        assert advice.value == pytest.approx(expected, abs=tolerance)
        assert f"{advice.value:.0f} " in advice.message


def test_advice_is_sorted_by_severity(speech, analyze_samples):
    call = DEGRADATIONS["narrowband"](DEGRADATIONS["noise"](speech))
    assert list(get_advice_by_cause(analyze_samples(call)))[:2] == ["noise", "narrowband"]


def test_echo_is_not_overlap(speech, analyze_samples):
    advice = get_advice_by_cause(analyze_samples(speech + 0.7 * delay_samples(speech, 0.6)))
    assert list(advice) == ["echo"]
    assert advice["echo"].value == pytest.approx(0.7, abs=0.15)
    assert advice["echo"].channel is None


@pytest.mark.parametrize("cause", ["clipping", "noise", "dropouts", "echo", "muted"])
def test_issue_on_one_side_of_a_call_names_its_channel(cause, speech, analyze_samples):
    call = build_call(speech)
    call[1] = DEGRADATIONS[cause](call[1])
    first, *_ = get_advice_by_cause(analyze_samples(call)).values()
    assert (first.cause, first.channel) == (cause, 2)
    assert first.message.startswith("Channel 2: ")


def test_returned_echo_names_the_channel_that_returns_it(speech, analyze_samples):
    call = build_call(speech)
    call[1] += 0.3 * delay_samples(call[0], 0.3)
    assert get_advice_by_cause(analyze_samples(call))["echo"].channel == 2


def test_issue_on_both_sides_has_no_channel(speech, analyze_samples):
    call = np.stack([DEGRADATIONS["narrowband"](side) for side in build_call(speech)])
    assert get_advice_by_cause(analyze_samples(call))["narrowband"].channel is None


@pytest.mark.parametrize("noise_level", [-70, -200])
def test_clean_call_has_no_advice(noise_level, speech, analyze_samples):
    assert not get_advice_by_cause(analyze_samples(build_call(speech, noise_level)))


def test_silent_recording_is_muted(cli, tmp_path):
    (tmp_path / "test.wav").write_bytes(encode_audio(np.zeros(5 * SAMPLE_RATE)))
    result = json.loads(cli("estimate", tmp_path / "test.wav", "--json")[1])
    assert (result["status"], [advice["cause"] for advice in result["advice"]]) == ("no-speech", ["muted"])
    assert "Unmute the microphone" in result["message"]


def generate_music(seconds):
    times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    phases = 2 * np.pi * np.cumsum(220 * 2 ** ((np.floor(2 * times) * 5 % 12) / 12)) / SAMPLE_RATE
    return effects.normalize_level(
        sum(np.sin(ratio * phases) for ratio in (1, 1.25, 1.5, 2)).astype(np.float32), -24
    )


@pytest.mark.parametrize("seconds", [3, 4.5, 13])
def test_music_around_clean_speech_is_not_noise(seconds, speech, analyze_samples):
    music = generate_music(seconds)
    assert "noise" not in get_advice_by_cause(
        analyze_samples(np.r_[music, speech[: 12 * SAMPLE_RATE], music])
    )


def test_music_behind_speech_is_noise(speech, analyze_samples):
    assert "noise" in get_advice_by_cause(analyze_samples(speech + generate_music(20)))


def test_recorded_music_intro_is_not_noise(corpus, analyze_samples):
    assert "noise" not in get_advice_by_cause(
        analyze_samples(corpus / "cases/music-intro-called-noise/talk.opus")
    )


def test_only_the_scored_time_is_measured(speech, analyze_samples):
    analysis = analyze_samples(np.r_[speech, DEGRADATIONS["noise"](speech)])
    assert not get_advice_by_cause(analysis, [0, 20])
    assert "noise" in get_advice_by_cause(analysis, [20, 40])
    assert not get_advice_by_cause(analysis, [])


@pytest.mark.parametrize(
    "samples",
    [
        generate_white_noise(100),
        generate_white_noise(SAMPLE_RATE * 5) / 9,
    ],
)
def test_without_speech_there_is_no_advice(samples, analyze_samples):
    assert not get_advice_by_cause(analyze_samples(samples))


def test_command_reports_advice_and_accepts_expect(speech, cli, tmp_path):
    call = tmp_path / "call.wav"
    call.write_bytes(encode_audio(DEGRADATIONS["narrowband"](speech)))

    def list_causes(*options):
        return [
            advice["cause"] for advice in json.loads(cli("estimate", call, "--json", *options)[1])["advice"]
        ]

    assert list_causes()[0] == "narrowband"
    assert "narrowband" not in list_causes("--expect", "narrowband")
    status, _, error = cli("estimate", call, "--expect", "unknown")
    assert status and "--expect must be one of" in error


def test_microphone_test_gets_recommendation_at_any_estimate(speech, cli, tmp_path):
    one_speaker = np.tile(speech[5 * SAMPLE_RATE : 11 * SAMPLE_RATE], 3)
    (tmp_path / "test.wav").write_bytes(encode_audio(DEGRADATIONS["clipping"](one_speaker)))
    assert "Lower the input gain" in " ".join(cli("estimate", tmp_path / "test.wav")[1].split())


def test_fail_above_has_distinct_exit_status(speech, cli, tmp_path):
    path = tmp_path / "meeting.wav"
    path.write_bytes(encode_audio(DEGRADATIONS["overlap"](speech)))
    der = json.loads(cli("estimate", path, "--json")[1])["der"]
    assert [cli("estimate", path, "--fail-above", der * factor)[0] for factor in (1.01, 0.99)] == [0, 3]
    assert cli("estimate", path, tmp_path / "absent.wav", "--fail-above", 0)[0] == 1
