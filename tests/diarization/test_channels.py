import io
import json

import numpy as np
import pytest
from media import QUANTIZERS_8_BIT, encode_audio

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.core.errors import DercastError
from dercast.core.turns import Turns
from dercast.diarization import DiarizationPipeline, channels
from dercast.formats import read_turns
from dercast.pretrained import InferenceRuntime
from dercast.scoring import score_recording

# Each utterance's start and end in the example, its channel and its new start. The third and fourth overlap.
UTTERANCES = [
    (2.217, 4.671, 0, 0.5),
    (5.172, 8.465, 1, 3.6),
    (25.768, 28.921, 0, 7.5),
    (29.421, 32.414, 1, 9.4),
]
REFERENCE = Turns.from_tuples(
    [(offset, offset + end - start, str(side)) for start, end, side, offset in UTTERANCES]
)


@pytest.fixture(scope="module")
def sides(example):
    audio, sides = load_audio(example), np.zeros((2, 13 * SAMPLE_RATE), np.float32)
    for start, end, side, offset in UTTERANCES:
        utterance = audio.read(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
        sides[side, round(offset * SAMPLE_RATE) :][: len(utterance)] = utterance
    return sides


@pytest.fixture(scope="module")
def run_pipeline():
    runtime = InferenceRuntime(threads=1)
    return lambda samples: DiarizationPipeline("channels")(AudioAnalysis(load_audio(samples), runtime))


@pytest.fixture(scope="module")
def diarize(run_pipeline):
    return lambda samples: run_pipeline(samples).turns


def simulate_call(sides, crosstalk=0.1, delay=0.0, gain=1.0):
    noise = np.random.default_rng(0).normal(0, 2e-4, sides.shape)
    leakage = crosstalk * np.roll(sides[::-1], round(delay * SAMPLE_RATE), axis=1)
    return (sides + leakage + noise) * [[1], [gain]]


def compute_der(turns):
    return score_recording(REFERENCE, turns, uem=np.array([[0.0, 13.0]]), collar=0.25).der


@pytest.mark.parametrize(
    "line_options", [{}, {"crosstalk": 0}, {"crosstalk": 0.25}, {"delay": 0.25}, {"gain": 0.05}], ids=str
)
def test_each_channel_is_one_speaker_despite_crosstalk(line_options, sides, diarize):
    turns = diarize(simulate_call(sides, **line_options))
    assert compute_der(turns) < 0.05
    assert turns.get_speaker_segments()["channel-1"][0, 0] == pytest.approx(0.5, abs=0.2)


def test_the_block_size_does_not_change_the_result(sides, diarize, monkeypatch):
    expected = diarize(simulate_call(sides, delay=0.1))
    monkeypatch.setattr(channels, "_BLOCK_SAMPLES", SAMPLE_RATE)
    assert list(diarize(simulate_call(sides, delay=0.1))) == list(expected)


@pytest.mark.parametrize("crosstalk", [0, 0.1])
def test_a_side_that_never_speaks_is_not_a_speaker(crosstalk, sides, run_pipeline):
    diarization = run_pipeline(simulate_call(sides * [[0], [1]], crosstalk))
    assert set(diarization.turns.speakers) == {"channel-2"}
    assert "only channel-2 has speech" in diarization.notes[0]


def test_a_click_on_the_silent_side_is_not_a_speaker(sides, diarize):
    voicemail = simulate_call(sides * [[0], [1]], 0)
    voicemail[0, SAMPLE_RATE : SAMPLE_RATE + 100] = 0.2
    assert set(diarize(voicemail).speakers) == {"channel-2"}


@pytest.mark.parametrize("quantize", QUANTIZERS_8_BIT.values(), ids=QUANTIZERS_8_BIT)
def test_8bit_calls_are_diarized(quantize, sides, diarize):
    def diarize_8bit(samples):
        return diarize(io.BytesIO(encode_audio(quantize(simulate_call(samples, 0.05)), "wav", "pcm_u8")))

    assert compute_der(diarize_8bit(sides)) < 0.05
    assert set(diarize_8bit(sides * [[0], [1]]).speakers) == {"channel-2"}


@pytest.mark.parametrize("size", [3, 5 * SAMPLE_RATE])
def test_silence_has_no_turns(size, diarize):
    assert not len(diarize(np.zeros((2, size))))


def test_audio_without_a_speaker_on_each_channel_is_rejected(sides, diarize):
    mix = sides.sum(axis=0)
    with pytest.raises(DercastError, match="has one channel"):
        diarize(mix)
    for stereo in (np.stack([mix, mix]), np.stack([mix, -0.3 * mix]), simulate_call(sides, 0.7)):
        with pytest.raises(DercastError, match="carry the same speakers"):
            diarize(stereo)


def test_estimate_points_to_the_reference_that_diarize_writes(sides, cli, tmp_path):
    path = tmp_path / "call.wav"
    path.write_bytes(encode_audio(simulate_call(sides), "wav", "pcm_mulaw", 8000))

    def get_notes(*options):
        return " ".join(json.loads(cli("estimate", path, "--json", *options)[1])["notes"])

    assert "--system channels" in get_notes()
    assert "--system channels" not in get_notes("--channel", 2)
    assert cli("diarize", path, "--system", "channels", "--output", tmp_path / "out")[0] == 0
    assert compute_der(read_turns(tmp_path / "out" / "call.rttm")["call"]) < 0.05


def test_channel_selects_one_side(sides, cli, tmp_path):
    path = tmp_path / "call.wav"
    path.write_bytes(encode_audio(simulate_call(sides, 0)))
    assert cli("diarize", path, "--channel", 2, "--output", tmp_path / "out")[0] == 0
    assert next(iter(read_turns(tmp_path / "out" / "call.rttm")["call"]))[0] == pytest.approx(3.6, abs=0.3)
    status, _, error = cli("estimate", path, "--channel", 3)
    assert status and "has no channel 3" in error
