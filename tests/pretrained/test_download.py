"""Downloads from a mock hub and package index on the loopback interface."""

import base64
import hashlib
import io
import os
import shutil
import ssl
import subprocess
import threading
import zipfile
from collections import defaultdict
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dercast import DercastError
from dercast.pretrained import download, installer_settings
from dercast.pretrained.download import download_file
from dercast.pretrained.installer_settings import load_installer_settings
from dercast.pretrained.registry import HubFile, WheelFile

WEIGHTS = b"weights" * 1000


def build_wheel():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("demo/model.onnx", WEIGHTS)
    return file.getvalue()


WHEEL = build_wheel()
WHEEL_FILE = WheelFile("demo", "1.0", "demo/model.onnx", hashlib.sha256(WHEEL).hexdigest())
HUB_FILE = HubFile("owner/demo", "model.onnx", "abc")
PAGE_PATH, WHEEL_PATH, HUB_PATH = (
    "/simple/demo/",
    "/demo-1.0-py3-none-any.whl",
    "/owner/demo/resolve/abc/model.onnx",
)
CONTENTS = {PAGE_PATH: f'<a href="{WHEEL_PATH}">wheel</a>'.encode(), WHEEL_PATH: WHEEL, HUB_PATH: WEIGHTS}
each_request = pytest.mark.parametrize(
    ("source", "path"), [(WHEEL_FILE, PAGE_PATH), (WHEEL_FILE, WHEEL_PATH), (HUB_FILE, HUB_PATH)]
)


class Handler(BaseHTTPRequestHandler):
    """Serves `CONTENTS`, after the faults that `server.faults` lists for the path."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        fault = self.server.faults[self.path].pop(0) if self.server.faults[self.path] else None
        content = CONTENTS.get(self.path.removeprefix("/moved"))
        if fault == "stall":
            self.server.stopped.wait()
            return
        self.send_response(fault if isinstance(fault, int) else 200 if content else 404)
        self.send_header("Location", f"/moved{self.path}")
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content or b"")))
        if fault == 429:
            self.send_header("Retry-After", "7")
        self.end_headers()
        self.wfile.write({"truncate": b"x", "corrupt": b"x" * len(WHEEL)}.get(fault, content or b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def start_server():
    def start(ssl_context=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' if ssl_context else ''}://127.0.0.1:{server.server_port}"
        server.requests, server.faults, server.stopped = [], defaultdict(list), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        stack.callback(server.shutdown)
        stack.callback(server.stopped.set)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture(autouse=True)
def server(start_server, monkeypatch, tmp_path):
    """The default index and hub, with none of this machine's settings."""
    server = start_server()
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "HF_", "SSL_")) or name.upper().endswith(
            ("_PROXY", "_BUNDLE")
        ):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setattr(installer_settings, "_list_system_directories", lambda: [tmp_path / "etc"])
    monkeypatch.setattr(installer_settings.sys, "prefix", str(tmp_path / "venv"))
    monkeypatch.setattr(installer_settings, "DEFAULT_INDEX_URL", f"{server.url}/simple")
    (tmp_path / "project" / "data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project" / "data")
    return server


@pytest.fixture(autouse=True)
def backoffs(monkeypatch):
    """The seconds of each backoff, which is skipped."""
    monkeypatch.setattr(download, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def apply_setting(monkeypatch, tmp_path):
    """Set an environment variable, or write the configuration file at a relative path."""

    def apply(name, value):
        if name.isupper():
            monkeypatch.setenv(name, value)
            return
        path = tmp_path / (name.replace(".conf", ".ini") if os.name == "nt" else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(value)

    return apply


@each_request
@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_redirects_are_followed(source, path, status, server):
    server.faults[path] = [status]
    assert download_file(source) == WEIGHTS
    assert (f"/moved{path}", None) in server.requests


@each_request
def test_transient_failures_are_retried_with_backoff(source, path, server, backoffs):
    server.faults[path] = [503, "truncate", 429]
    assert download_file(source) == WEIGHTS
    assert backoffs == [0.5, 1, 7]


@each_request
@pytest.mark.parametrize(("status", "request_count"), [(503, 4), (404, 1)])
def test_a_persistent_failure_reports_its_status(source, path, status, request_count, server):
    server.faults[path] = [status] * 10
    with pytest.raises(DercastError, match=f"HTTP {status} from 127.0.0.1") as raised:
        download_file(source)
    assert raised.value.code == "model_unavailable"
    assert server.requests.count((path, None)) == request_count


def test_a_wheel_with_the_wrong_hash_is_rejected(server):
    server.faults[WHEEL_PATH] = ["corrupt"]
    with pytest.raises(DercastError, match="wrong SHA-256"):
        download_file(WHEEL_FILE)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("PIP_INDEX_URL", "{}"),
        ("PIP_EXTRA_INDEX_URL", "{0}/missing {0}"),
        ("UV_DEFAULT_INDEX", "company={}"),
        ("UV_INDEX_URL", "{}"),
        ("UV_INDEX", "{}"),
        ("pip/pip.conf", "[global]\nindex-url = {}"),
        ("venv/pip.conf", "[install]\nindex_url = {}"),
        ("etc/pip.conf", "[global]\nextra-index-url =\n  {0}/missing\n  {0}"),
        ("uv/uv.toml", 'index-url = "{}"'),
        ("etc/uv/uv.toml", '[pip]\nindex-url = "{}"'),
        ("project/uv.toml", '[[index]]\nurl = "{}"\ndefault = true'),
        ("project/pyproject.toml", '[[tool.uv.index]]\nurl = "{}"'),
    ],
)
def test_the_configured_index_is_used(name, template, apply_setting, start_server, server):
    apply_setting(name, template.format(f"{start_server().url}/simple"))
    assert download_file(WHEEL_FILE) == WEIGHTS
    assert server.requests == []


def test_variables_override_files_and_uv_overrides_pip(apply_setting, server):
    for name, template in [
        ("etc/pip.conf", "[global]\nindex-url = {}"),
        ("pip/pip.conf", "[global]\nindex-url = {}"),
        ("uv/uv.toml", 'index-url = "{}"'),
        ("project/pyproject.toml", '[tool.uv]\nindex-url = "{}"'),
        ("PIP_INDEX_URL", "{}"),
        ("UV_DEFAULT_INDEX", "{}"),
    ]:
        apply_setting(name, template.format(f"{server.url}/{name}"))
        assert load_installer_settings().index_urls == [f"{server.url}/{name}"]


def test_find_links_works_without_an_index(apply_setting, server, tmp_path):
    apply_setting("PIP_NO_INDEX", "1")
    apply_setting("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(DercastError, match=r"no wheel of demo==1\.0"):
        download_file(WHEEL_FILE)
    (tmp_path / WHEEL_PATH[1:]).write_bytes(WHEEL)
    assert download_file(WHEEL_FILE) == WEIGHTS
    assert server.requests == []


def test_index_credentials_are_sent_but_not_reported(apply_setting, server):
    apply_setting("PIP_INDEX_URL", server.url.replace("//", "//user:secret@") + "/simple")
    assert download_file(WHEEL_FILE) == WEIGHTS
    assert {header for _, header in server.requests} == {f"Basic {base64.b64encode(b'user:secret').decode()}"}
    server.faults[PAGE_PATH] = [401, 401]
    with pytest.raises(DercastError, match="HTTP 401") as raised:
        download_file(WHEEL_FILE)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [("PIP_DEFAULT_TIMEOUT", "0.1"), ("UV_HTTP_TIMEOUT", "0.1"), ("pip/pip.conf", "[global]\ntimeout = 0.1")],
)
def test_the_configured_timeout_and_retry_count_apply(name, value, apply_setting, server):
    apply_setting(name, value)
    apply_setting("PIP_RETRIES", "0")
    assert load_installer_settings().timeout == 0.1
    server.faults[PAGE_PATH] = ["stall"]
    with pytest.raises(DercastError, match="Timeout"):
        download_file(WHEEL_FILE)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, in one file with its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -subj /CN=test"
    )
    directory = tmp_path_factory.mktemp("tls")
    arguments = [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    pem = subprocess.run(arguments, cwd=directory, capture_output=True, check=True).stdout
    (path := directory / "certificate.pem").write_bytes(pem + (directory / "key.pem").read_bytes())
    return path


@pytest.mark.parametrize("source", [WHEEL_FILE, HUB_FILE], ids=["index", "hub"])
@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("PIP_CERT", "{}"),
        ("SSL_CERT_FILE", "{}"),
        ("REQUESTS_CA_BUNDLE", "{}"),
        ("pip/pip.conf", "[global]\ncert = {}"),
        ("PIP_TRUSTED_HOST", "127.0.0.1"),
        ("uv/uv.toml", 'allow-insecure-host = ["127.0.0.1"]'),
    ],
)
def test_a_private_certificate_requires_a_setting(
    source, name, template, certificate, apply_setting, start_server, backoffs
):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    url = start_server(context).url
    apply_setting("PIP_INDEX_URL", f"{url}/simple")
    apply_setting("HF_ENDPOINT", url)
    with pytest.raises(DercastError, match="CERTIFICATE_VERIFY_FAILED"):
        download_file(source)
    assert backoffs == []
    apply_setting(name, template.format(certificate))
    assert download_file(source) == WEIGHTS


def test_the_configured_proxy_is_used(apply_setting, start_server, server):
    proxy = start_server()
    apply_setting("pip/pip.conf", f"[global]\nproxy = {proxy.url.removeprefix('http://')}")
    with pytest.raises(DercastError, match="HTTP 404"):
        download_file(HUB_FILE)
    assert (proxy.requests, server.requests) == ([(server.url + HUB_PATH, None)], [])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("PIP_TIMEOUT", "long", "invalid pip or uv configuration.*long"),
        ("uv/uv.toml", "[[index", "invalid pip or uv configuration.*uv.toml"),
        ("PIP_CERT", "missing.pem", "cannot load the certificate missing.pem"),
        ("HF_HUB_OFFLINE", "1", "HF_HUB_OFFLINE is set"),
    ],
)
def test_an_unusable_setting_is_named(name, value, message, apply_setting):
    apply_setting(name, value)
    with pytest.raises(DercastError, match=message):
        download_file(HUB_FILE)
