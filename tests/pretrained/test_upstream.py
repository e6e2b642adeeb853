"""Each pretrained model against its upstream code, whose outputs upstream.py recorded in upstream.json."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from dercast.analysis import AudioAnalysis
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.pretrained import InferenceRuntime, dnsmos, segmentation, vad
from dercast.pretrained.encoders import HOP_SAMPLES, FilterbankEncoder, Ge2eEncoder

UPSTREAM = json.loads((Path(__file__).parent / "upstream.json").read_bytes())


@pytest.fixture(scope="module")
def analysis(example):
    assert hashlib.sha256(example.read_bytes()).hexdigest() == UPSTREAM["example_sha256"], (
        "run upstream.py again"
    )
    return AudioAnalysis(load_audio(example), InferenceRuntime())


def approx_array(expected, tolerance):
    return pytest.approx(np.array(expected), abs=tolerance)


def parse_bits(text):
    return np.array(list(text)) == "1"


def test_segmentation(analysis):
    expected, actual = UPSTREAM["segmentation"], analysis.get_segmentation(robust_frontend=False)
    assert np.exp(actual.log_probabilities[1, ::20]) == approx_array(expected["probabilities"], 0.005)
    assert np.mean([parse_bits(speaker) for speaker in expected["active"]] != actual.active[1].T) < 0.002
    assert expected["frame_step"] == pytest.approx(segmentation.FRAME_STEP_SAMPLES)
    assert expected["frame_width"] == pytest.approx(segmentation.FRAME_WIDTH_SAMPLES)


@pytest.mark.parametrize(("quantized", "min_cosine"), [(False, 0.9999), (True, 0.99)])
def test_ge2e(analysis, quantized, min_cosine):
    encoder = Ge2eEncoder(analysis.runtime, quantized=quantized, centered=False)
    actual = encoder.embed_subsegments(
        [encoder.compute_spectrogram(analysis.audio, first * HOP_SAMPLES, 160) for first in (250, 550)]
    )
    assert (actual * UPSTREAM["ge2e"]).sum(axis=1).min() > min_cosine


def test_silero(analysis):
    expected, probability = UPSTREAM["silero"], analysis.silero_probabilities
    assert probability[::10] == approx_array(expected["probabilities"], 0.005)
    for threshold in ("0.5", "0.18"):
        segments = vad.binarize_speech(probability, analysis.duration, float(threshold))
        assert segments == approx_array(expected[threshold], 0.001)


def test_webrtc(analysis):
    assert np.mean(vad.run_webrtc_vad(analysis.audio) != parse_bits(UPSTREAM["webrtc"])) < 0.005


@pytest.mark.parametrize("clip", UPSTREAM["dnsmos"])
def test_dnsmos(analysis, clip):
    windows = dnsmos.list_dnsmos_windows(*(int(second) * SAMPLE_RATE for second in clip.split("-")))
    assert analysis.get_dnsmos_scores(windows).mean(axis=0) == approx_array(UPSTREAM["dnsmos"][clip], 0.002)


def test_kaldi_filterbank(analysis):
    encoder = FilterbankEncoder.__new__(FilterbankEncoder)  # It needs no model.
    bands = encoder.normalize_spectrogram(encoder.compute_spectrogram(analysis.audio, SAMPLE_RATE, 198))
    assert bands[::50] == approx_array(UPSTREAM["filterbank"], 0.01)
