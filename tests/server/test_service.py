"""Starting and stopping the service, and who may use it."""

import http.client
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest
from filelock import FileLock
from service import run_service, wait_until

from dercast.server.uploads import remove_orphaned_uploads


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example:8000"}, "forbidden_host"),
        ({"Host": "127.0.0.1.example"}, "forbidden_host"),
        ({"Origin": "https://site.example"}, "forbidden_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "forbidden_origin"),
        ({"Origin": "null"}, "forbidden_origin"),
        ({"Host": "[::1]:8000"}, "invalid_request"),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, "invalid_request"),
    ],
)
def test_a_web_page_cannot_use_a_service_without_a_token(service, headers, code):
    assert service.client.post("/v1/score", headers=headers).json()["code"] == code


@pytest.mark.parametrize(
    ("arguments", "token", "message"),
    [
        (["--host", "0.0.0.0"], None, "requires a bearer token"),
        (["--host", ""], None, "requires a bearer token"),
        ([], " ", "DERCAST_TOKEN: expected a token"),
        (["--token-file", "missing"], None, "check --token-file"),
        (["--max-queue", -1], None, "--max-queue must be in [0, "),
        (["--model", "missing.dercast"], None, "missing.dercast"),
    ],
)
def test_invalid_options_are_rejected_before_listening(cli, monkeypatch, arguments, token, message):
    monkeypatch.setattr(socket, "create_server", lambda *args, **kwargs: pytest.fail("a socket was opened"))
    monkeypatch.delenv("DERCAST_TOKEN", raising=False)
    if token:
        monkeypatch.setenv("DERCAST_TOKEN", token)
    status, _, stderr = cli("serve", *arguments)
    assert status == 1
    assert message in stderr


def test_a_port_in_use_is_an_error(cli, service):
    status, _, stderr = cli("serve", "--port", service.client.base_url.port)
    assert status == 1
    assert "pass another --port" in stderr


def test_a_worker_that_dies_while_loading_stops_the_service(tmp_path):
    with run_service(tmp_path, "--jobs", 1, wait=False) as service:
        wait_until(service.get_workers)[0].kill()
        assert service.process.wait() == 1
    assert "dercast: a worker process died" in service.log_path.read_text()


def test_missing_models_are_an_error(cli, tmp_path):
    status, _, stderr = cli("serve", "--port", 0, "--jobs", 1, "--networks", tmp_path)
    assert status == 1
    assert "dercast models" in stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM handler")
def test_token_readiness_stalled_upload_and_shutdown(tmp_path, score_files):
    options = ["--jobs", 1, "--upload-timeout", 2]
    with run_service(tmp_path, *options, token="s3cret", wait=False) as service:
        [worker] = wait_until(service.get_workers)
        worker.suspend()
        with httpx2.Client(base_url=service.url, trust_env=False, timeout=None) as anonymous:
            response = anonymous.get("/healthz")
            assert (response.status_code, response.json()["status"]) == (503, "loading")
            worker.resume()
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic s3cret"}):
                for method, path in [("POST", "/v1/score"), ("GET", "/metrics"), ("GET", "/openapi.json")]:
                    response = anonymous.request(method, path, headers=headers)
                    assert (response.status_code, response.json()["code"]) == (401, "unauthorized")
            with service.start_upload() as connection:
                response = http.client.HTTPResponse(connection)
                response.begin()
                assert response.status == 408
                response.close()
            wait_until(lambda: anonymous.get("/healthz").is_success)
        assert service.client.get("/metrics", headers={"Host": "dercast.example"}).status_code == 200

        worker.suspend()
        with ThreadPoolExecutor() as executor:
            futures = [executor.submit(service.post, "score", score_files) for _ in range(2)]
            wait_until(lambda: service.get_metric("dercast_requests_in_progress") == 2)
            service.process.terminate()
            worker.terminate()  # As a supervisor that signals the process group does.
            wait_until(lambda: not is_listening(service))
            worker.resume()
            assert [future.result().status_code for future in futures] == [200, 200]
        assert service.process.wait() == 0
        assert not worker.is_running()
        assert len(service.log_path.read_text().splitlines()) == 1


def is_listening(service):
    connections = psutil.Process(service.process.pid).net_connections()
    return any(connection.status == psutil.CONN_LISTEN for connection in connections)


def test_only_a_dead_servers_uploads_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in ("dercast-upload-dead", "dercast-upload-live", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "lock").touch()
    with FileLock(tmp_path / "dercast-upload-live" / "lock"):
        remove_orphaned_uploads()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dercast-upload-live", "other"]
