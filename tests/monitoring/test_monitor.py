import pickle
from itertools import pairwise

import numpy as np
import pytest
from faults import SIGNAL_FAULTS, build_call, delay_samples
from scipy import signal

from dercast import DercastError, Monitor
from dercast.audio import SAMPLE_RATE
from dercast.simulation import effects

FAULTS = SIGNAL_FAULTS | {"muted": np.zeros_like}


@pytest.fixture(scope="module")
def stream(speech):
    return effects.normalize_level(speech, -24)


def insert_fault(samples, cause, start=9, end=np.inf):
    times = np.arange(len(samples)) / SAMPLE_RATE
    return np.where((start <= times) & (times < end), FAULTS[cause](samples), samples)


def list_events(samples, **keywords):
    monitor = Monitor(channels=len(np.atleast_2d(samples)), estimate_interval=None, **keywords)
    return monitor.feed(samples) + monitor.close()


@pytest.mark.parametrize("cause", FAULTS)
def test_fault_is_named_within_15_seconds_and_cleared(cause, stream):
    alert, clear = list_events(insert_fault(stream, cause, 9, 25))
    assert [(event.event, event.cause, event.channel) for event in (alert, clear)] == [
        ("alert", cause, 1),
        ("clear", cause, 1),
    ]
    assert 9 < alert.time <= 24
    assert clear.time > 25


def test_clean_speech_and_overlap_cause_no_alert(stream):
    assert list_events(stream) == []
    assert list_events(stream + np.roll(stream, 6 * SAMPLE_RATE)) == []


@pytest.mark.parametrize("noise_level", [-70, -200])
def test_listening_side_of_a_call_causes_no_alert(noise_level, stream):
    assert list_events(build_call(stream[: 30 * SAMPLE_RATE], noise_level)) == []


@pytest.mark.parametrize("cause", ["clipping", "muted"])
def test_alert_names_the_channel(cause, stream):
    call = build_call(stream[: 30 * SAMPLE_RATE])
    call[1] = insert_fault(call[1], cause)
    assert [(event.cause, event.channel) for event in list_events(call)] == [(cause, 2)]


def test_returned_echo_is_one_alert_on_the_channel_that_returns_it(stream):
    call = build_call(stream)
    call[1] += 0.2 * delay_samples(call[0], 0.3)
    assert [(event.event, event.cause, event.channel) for event in list_events(call)] == [
        ("alert", "echo", 2)
    ]


def test_expected_cause_is_not_reported(stream):
    assert list_events(insert_fault(stream[: 25 * SAMPLE_RATE], "narrowband"), expect="narrowband") == []


@pytest.mark.parametrize("sample_rate", [16_000, 44_100])
def test_events_do_not_depend_on_chunks(sample_rate, stream):
    call = build_call(insert_fault(stream[: 20 * SAMPLE_RATE], "dropouts", 4))
    samples = np.rint(32767 * signal.resample_poly(call, sample_rate, SAMPLE_RATE, axis=1)).astype("<i2")
    pcm = samples.T.tobytes()
    offsets = [0, 1, 1, *np.sort(np.random.default_rng(0).integers(1, len(pcm), 500)), len(pcm)]
    results = []
    for chunks in (
        [samples],
        np.array_split(samples.T / 32768, 77),
        [pcm[a:b] for a, b in pairwise(offsets)],
    ):
        monitor = Monitor(sample_rate, 2, estimate_interval=None)
        results.append([event for chunk in chunks for event in monitor.feed(chunk)])
    assert {(event.cause, event.channel) for event in results[0]} == {("dropouts", 1), ("dropouts", 2)}
    assert results[0] == results[1] == results[2]


def test_estimates_are_periodic_and_require_speech(stream):
    monitor = Monitor(estimate_interval=10, expect=["muted"])
    assert monitor.feed(np.zeros(11 * SAMPLE_RATE)) == []
    [estimate] = monitor.feed(stream[: 10 * SAMPLE_RATE]) + monitor.close()
    assert estimate.to_dict().keys() == {"event", "time", "der", "interval", "start", "end", "message"}
    assert (estimate.event, estimate.start, estimate.end, estimate.time) == ("estimate", 0, 20.48, 20.48)
    assert estimate.interval[0] <= estimate.der <= estimate.interval[1]


def test_short_stream_is_estimated_when_closed(stream):
    monitor = Monitor()
    assert monitor.feed(stream[: 11 * SAMPLE_RATE]) == []
    assert [event.event for event in monitor.close()] == ["estimate"]
    assert monitor.close() == []
    with pytest.raises(DercastError, match="closed"):
        monitor.feed(b"")


def test_state_does_not_grow():
    monitor, sizes = Monitor(estimate_interval=None), []
    for _ in range(2):
        monitor.feed(bytes(2 * 256 * SAMPLE_RATE))
        arrays = [value for value in vars(monitor._meter).values() if isinstance(value, np.ndarray)]
        sizes.append(len(pickle.dumps([arrays, monitor._tracker])))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    "keywords",
    [{"sample_rate": 16}, {"channels": 0}, {"channels": 1.5}, {"expect": ["hum"]}, {"estimate_interval": -1}],
)
def test_invalid_parameter_is_named(keywords):
    with pytest.raises(DercastError) as raised:
        Monitor(**keywords)
    assert [raised.value.parameter] == list(keywords)


@pytest.mark.parametrize(
    "chunk", ["text", np.full(9, np.nan), np.full(9, 3000.0), np.zeros((9, 2)), np.arange(9)]
)
def test_invalid_chunk_is_rejected(chunk):
    with pytest.raises(DercastError) as raised:
        Monitor().feed(chunk)
    assert raised.value.code == "invalid_audio"


def test_a_quiet_8bit_stream_gets_no_estimate(stream, caplog):
    samples = np.rint(128 * effects.normalize_level(stream[: 12 * SAMPLE_RATE : 2], -46)) / 128
    monitor = Monitor(SAMPLE_RATE // 2)
    assert "estimate" not in [event.event for event in monitor.feed(samples) + monitor.close()]
    assert "too quiet for its 8-bit samples" in caplog.text
