import io
import json
from dataclasses import replace

import numpy as np
import pytest
from media import QUANTIZERS_8_BIT, encode_audio

import dercast
from dercast import DercastError, Estimate, Turns
from dercast.audio import SAMPLE_RATE
from dercast.core.intervals import as_segments
from dercast.formats import read_turns

PAUSE_SECONDS = (2.5, 1.0, 4.0, 1.5, 3.0, 0.8, 2.0, 3.5)


@pytest.fixture(scope="module")
def estimator():
    return dercast.Estimator(features=False)


@pytest.fixture(scope="module")
def call(speech, example):
    """The samples and the reference of the example's first turns, with long pauses between them."""
    blocks, turns, time = [], [], 0.0
    for turn, pause in zip(read_turns(example.with_suffix(".rttm"))["meeting"], PAUSE_SECONDS, strict=False):
        excerpt = speech[round(turn.start * SAMPLE_RATE) : round(turn.end * SAMPLE_RATE)]
        blocks += [np.zeros(round(pause * SAMPLE_RATE), np.float32), excerpt]
        turns.append((time + pause, time := time + pause + len(excerpt) / SAMPLE_RATE, turn.speaker))
    return np.concatenate(blocks), turns


@pytest.fixture(scope="module")
def estimate_turns(estimator, call):
    analysis = estimator.analyse(call[0])
    return lambda turns, **options: estimator.judge(
        analysis,
        turns if isinstance(turns, Turns) else Turns.from_tuples(turns),
        id="call",
        hypothesis="x",
        **options,
    )


def invert_turns(turns):
    """Return turns that cover the pauses of `turns` and the start of each turn."""
    return [
        (max(start - pause, 0), start + 0.2, speaker)
        for (start, _, speaker), pause in zip(turns, PAUSE_SECONDS, strict=True)
    ]


def test_unrelated_hypothesis_is_rejected_only_if_ids_differ(estimate_turns, call):
    turns = invert_turns(call[1])
    with pytest.raises(DercastError, match="its recording id is 'other'") as error:
        estimate_turns(turns, hypothesis_id="other")
    assert error.value.code == "hypothesis_mismatch"
    assert estimate_turns(turns).der > 1


@pytest.mark.parametrize(
    "corrupt",
    [list, lambda turns: [], lambda turns: turns[::2], lambda turns: [(0, turns[-1][1], "all")]],
    ids=["correct", "empty", "deleted", "one turn"],
)
def test_related_hypothesis_with_another_id_has_estimate_and_note(estimate_turns, call, corrupt):
    estimate = estimate_turns(corrupt(call[1]), hypothesis_id="other")
    assert (estimate.status, estimate.offset) == ("ok", None)
    assert estimate.notes[0] == "the ids differ: the hypothesis for 'other' was paired with the audio 'call'"


def test_late_hypothesis_has_offset_although_it_overruns_audio(estimate_turns, call):
    estimate = estimate_turns(
        [(start + 6, end + 6, speaker) for start, end, speaker in call[1]], hypothesis_id="b"
    )
    assert estimate.offset == pytest.approx(-6, abs=0.15)
    assert any("offset" in note and "late" in note for note in estimate.notes)
    assert Estimate.from_dict(json.loads(json.dumps(estimate.to_dict()))) == estimate


def test_video_with_late_sound_has_offset(estimator, call):
    video = encode_audio(call[0], "matroska", "flac", video=10, start=4)
    estimate = dercast.estimate(io.BytesIO(video), call[1], model=estimator)
    assert estimate.offset == pytest.approx(4, abs=0.15)
    assert any("early" in note and "sound starts at" in note for note in estimate.notes)


@pytest.mark.parametrize(
    ("name", "expected"), [("from-first-sample", pytest.approx(4, abs=0.15)), ("reference", None)]
)
def test_offset_on_read_speech(estimator, corpus, name, expected):
    directory = corpus / "cases" / "sound-starts-late"
    assert (
        dercast.estimate(directory / "talk.mp4", directory / f"{name}.rttm", model=estimator).offset
        == expected
    )


def test_little_speech_has_note(estimator, speech):
    samples = np.r_[speech[: 4 * SAMPLE_RATE], np.zeros(80 * SAMPLE_RATE, np.float32)]
    estimate = dercast.estimate(samples, [(0, 20, "a")], model=estimator)
    assert estimate.der > 1
    assert any("little speech" in note and "84.0 s" in note for note in estimate.notes)


@pytest.mark.parametrize("has_audio", [True, False])
@pytest.mark.parametrize("rows", [[], [(0, 1, "a")]])
def test_notes_of_audio_and_reader_are_kept_for_every_status(estimator, has_audio, rows):
    analysis = estimator.analyse(np.zeros(SAMPLE_RATE)) if has_audio else None
    if analysis:
        analysis.audio.notes = ("audio note",)
    turns = replace(Turns.from_tuples(rows), notes=("reader note",))
    notes = estimator.judge(analysis, turns, id="call", hypothesis="x").notes
    assert notes[: 1 + has_audio] == ("audio note",) * has_audio + ("reader note",)


def test_uem_outside_audio_is_named_in_message(estimate_turns, call):
    estimate = estimate_turns(call[1], uem=as_segments([100.0, 200.0]))
    assert (estimate.status, "UEM" in estimate.message) == ("no-speech", True)


def test_has_speech_respects_uem(estimator, call):
    analysis = estimator.analyse(call[0][: 8 * SAMPLE_RATE])
    assert (estimator.has_speech(analysis), estimator.has_speech(analysis, as_segments([0, 2]))) == (
        True,
        False,
    )


def encode_at_level(samples, level, codec):
    samples = samples * 10 ** (np.asarray(level) / 20)
    return io.BytesIO(
        encode_audio(QUANTIZERS_8_BIT["rounded"](samples) if codec == "pcm_u8" else samples, "wav", codec)
    )


@pytest.mark.parametrize(("level", "codec"), [(-30, "pcm_u8"), (-50, "pcm_s16le")])
def test_audio_above_quantization_noise_has_estimate(estimator, speech, level, codec):
    file = encode_at_level(speech[: 12 * SAMPLE_RATE] / speech.std(), level, codec)
    assert dercast.estimate(file, [(0, 12, "a")], model=estimator).status == "ok"


@pytest.mark.parametrize("levels", [-50, [[-25], [-56]]], ids=["mono", "one channel"])
def test_quiet_8_bit_audio_has_no_estimate(estimator, speech, levels):
    samples = speech[: 20 * SAMPLE_RATE] / speech.std()
    if np.ndim(levels):
        is_first_half = np.arange(len(samples)) < 10 * SAMPLE_RATE
        samples = np.stack([samples * is_first_half, samples * ~is_first_half])
    with pytest.raises(DercastError, match="8-bit") as error:
        dercast.estimate(encode_at_level(samples, levels, "pcm_u8"), [(0, 20, "a")], model=estimator)
    assert error.value.code == "quiet_8bit_audio"


def test_error_result_has_code_and_cli_message():
    error = DercastError("pass `time_unit='ms'`", code="ambiguous_time_unit")
    result = Estimate.from_error("call", "vendor", error).to_dict()
    assert (result["status"], result["code"], result["message"]) == (
        "error",
        error.code,
        "pass --time-unit ms",
    )
