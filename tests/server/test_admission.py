"""Limits, overload, and clients and workers that die."""

import http.client
import json
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import islice

import numpy as np
import psutil
import pytest
from media import encode_audio
from service import wait_until

CAPACITY = 3


@contextmanager
def suspend_worker(service):
    [worker] = service.get_workers()
    worker.suspend()
    try:
        yield worker
    finally:
        if worker.is_running():
            worker.resume()


def wait_for_requests(service, count):
    wait_until(lambda: service.get_metric("dercast_requests_in_progress") == count)


def test_a_declared_size_is_rejected_before_the_upload(service):
    with service.start_upload(declared_size=10**12) as connection:
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert (response.status, json.load(response)["code"]) == (413, "limit_exceeded")


def test_a_chunked_upload_is_rejected_at_the_limit(service):
    part = b'--b\r\nContent-Disposition: form-data; name="audio"; filename="a.wav"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    response = service.client.post("/v1/estimate", content=iter([part, bytes(3_000_000)]), headers=headers)
    assert (response.status_code, response.json()["code"]) == (413, "limit_exceeded")


def test_a_client_that_closes_its_connections_receives_an_early_response(service):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413") as error:
        opener.open(f"{service.url}/v1/estimate", bytes(50_000_000))
    error.value.close()


def test_long_audio_is_rejected_without_queueing(service):
    silence = np.zeros(70 * 16_000, np.float32)
    with suspend_worker(service):
        response = service.post("estimate", {"audio": ("a.flac", encode_audio(silence, "flac", "flac"))})
    assert (response.status_code, response.json()["code"]) == (413, "limit_exceeded")
    without_duration = encode_audio(silence, "flac", "flac", streamed=True)
    response = service.post("estimate", {"audio": ("a.flac", without_duration)})
    assert response.status_code == 413
    assert response.json()["message"].startswith("a.flac: is longer than the limit of 60 s")


def test_ten_times_capacity_gets_results_or_503(service, score_files):
    wait_for_requests(service, 0)
    with ThreadPoolExecutor(10 * CAPACITY) as executor:
        with suspend_worker(service):
            futures = [executor.submit(service.post, "score", score_files) for _ in range(10 * CAPACITY)]
            for future in islice(as_completed(futures), 9 * CAPACITY):
                response = future.result()
                assert (response.json()["code"], response.headers["Retry-After"]) == ("queue_full", "1")
            assert service.client.get("/healthz").status_code == 200
            wait_until(lambda: service.get_metric("dercast_queue_length") == CAPACITY - 1)
        statuses = sorted(future.result().status_code for future in futures)
    assert statuses == [200] * CAPACITY + [503] * (9 * CAPACITY)


def test_a_client_that_dies_during_its_upload_frees_its_slot(service, score_files):
    wait_for_requests(service, 0)
    connections = [service.start_upload(1_900_000) for _ in range(CAPACITY)]
    for connection in connections:
        connection.sendall(bytes(1_500_000))  # Enough to be spooled to a file.
    wait_for_requests(service, CAPACITY)
    for connection in connections:
        connection.close()
    wait_for_requests(service, 0)
    assert service.post("score", score_files).status_code == 200
    open_paths = [file.path for file in psutil.Process(service.process.pid).open_files()]
    assert [path for path in open_paths if str(service.temporary_directory) in path] == []
    assert "Traceback" not in service.log_path.read_text()


def test_a_worker_that_dies_is_replaced(service, score_files):
    with ThreadPoolExecutor() as executor, suspend_worker(service) as worker:
        future = executor.submit(service.post, "score", score_files)
        wait_until(lambda: list(service.temporary_directory.glob("*/hypothesis/*")))
        worker.kill()
        assert future.result().status_code == 200
    [worker] = service.get_workers()
    worker.kill()
    wait_until(lambda: not worker.is_running())
    assert service.post("score", score_files).status_code == 200
