"""A real `dercast serve` process, for tests and benchmarks."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil
from prometheus_client.parser import text_string_to_metric_families

TIMEOUT_SECONDS = 300


@dataclass
class Service:
    process: subprocess.Popen
    url: str
    client: httpx2.Client
    log_path: Path
    temporary_directory: Path

    def post(self, route, files, **fields):
        """Upload `files`, each a path or a (name, content) pair."""
        return self.client.post(f"/v1/{route}", files=read_files(files), data=fields)

    def get_metric(self, name, **labels):
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def get_workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]

    def open_connection(self):
        return socket.create_connection((self.client.base_url.host, self.client.base_url.port))

    def start_upload(self, declared_size=100_000):
        """Return a connection that has sent the headers and the start of a file."""
        connection = self.open_connection()
        authorization = self.client.headers.get("Authorization", "none").encode()
        connection.sendall(
            b"POST /v1/estimate HTTP/1.1\r\nHost: localhost\r\nAuthorization: %s\r\nContent-Length: %d\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\n\r\n"
            b'--b\r\nContent-Disposition: form-data; name="audio"; filename="a.wav"\r\n\r\nRIFF'
            % (authorization, declared_size)
        )
        return connection


def read_files(files):
    return {
        field: (file.name, file.read_bytes()) if isinstance(file, Path) else file
        for field, file in files.items()
    }


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"timed out waiting for {predicate}"
        time.sleep(0.05)
    return value


@contextmanager
def run_service(directory, *arguments, token=None, wait=True):
    """Start the service on a free port, with its log and its temporary files in `directory`."""
    log_path, temporary_directory = directory / "serve.log", directory / "tmp"
    temporary_directory.mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "DERCAST_TOKEN"}
    environment |= {"TMPDIR": str(temporary_directory)} | ({"DERCAST_TOKEN": token} if token else {})
    command = [sys.executable, "-m", "dercast", "serve", "--port", "0", *map(str, arguments)]
    with log_path.open("w") as log, subprocess.Popen(command, env=environment, stderr=log) as process:

        def find_url():
            assert process.poll() is None, log_path.read_text()
            return re.search(r"http://[\d.:]+", log_path.read_text())

        try:
            url = wait_until(find_url)[0]
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            limits = httpx2.Limits(max_connections=None)
            with httpx2.Client(
                base_url=url, headers=headers, timeout=TIMEOUT_SECONDS, limits=limits, trust_env=False
            ) as client:
                if wait:
                    wait_until(lambda: client.get("/healthz").is_success)
                yield Service(process, url, client, log_path, temporary_directory)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
