"""The WebSocket route gives `Monitor`'s events."""

import json

import numpy as np
import pytest
from service import wait_until
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

import dercast


@pytest.fixture
def open_stream(service):
    wait_until(lambda: service.get_metric("dercast_monitor_streams") == 0)
    url = service.url.replace("http", "ws")
    return lambda query="", **options: connect(f"{url}/v1/monitor?{query}", proxy=None, **options)


def get_rejection(open_stream, *args, **options):
    with pytest.raises(InvalidStatus) as error, open_stream(*args, **options):
        pass
    return error.value.response.status_code, json.loads(error.value.response.body)["code"]


def test_events_equal_those_of_the_monitor(service, open_stream, speech):
    samples = np.concatenate([speech[:160_000], np.clip(30 * speech[160_000:560_000], -1, 1)])
    pcm = (samples * 32_767).astype("<i2").tobytes()
    monitor = dercast.Monitor(16_000, estimate_interval=30)
    expected = json.loads(json.dumps([event.to_dict() for event in monitor.feed(pcm) + monitor.close()]))
    with open_stream("sample_rate=16000&estimate_interval=30") as stream:
        for start in range(0, len(pcm), 32_001):
            stream.send(pcm[start : start + 32_001])
        stream.send("end")
        events = list(map(json.loads, stream))
    assert events == expected
    assert {("alert", "clipping"), ("estimate", None)} <= {(e["event"], e.get("cause")) for e in events}
    assert service.get_metric("dercast_monitor_alerts_total", cause="clipping") == 1


@pytest.mark.parametrize("query", ["sample_rate=5", "sample_rate=x", "rate=8000", "expect=wind"])
def test_invalid_parameters_reject_the_handshake(open_stream, query):
    assert get_rejection(open_stream, query) == (422, "invalid_parameter")


def test_a_web_page_cannot_open_a_stream(open_stream):
    assert get_rejection(open_stream, origin="https://site.example") == (403, "forbidden_origin")


def test_the_stream_limit_and_text_messages(service, open_stream):
    with open_stream() as stream:
        assert get_rejection(open_stream) == (503, "too_many_streams")
        stream.send("UklGRg==")
        with pytest.raises(ConnectionClosedError, match="expected binary"):
            stream.recv()


def test_a_client_that_dies_frees_its_stream(service, open_stream, speech):
    with open_stream() as stream:
        stream.send((np.clip(30 * speech[:400_000], -1, 1) * 32_767).astype("<i2").tobytes())
        stream.close_socket()
    wait_until(lambda: service.get_metric("dercast_monitor_streams") == 0)
    assert "Traceback" not in service.log_path.read_text()
    assert "ERROR" not in service.log_path.read_text()
