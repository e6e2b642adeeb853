"""Download a pretrained model from Hugging Face or a package index. No other module makes HTTP requests."""

import hashlib
import io
import os
import ssl
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from time import sleep
from typing import Any, cast, override

import httpx2
from tqdm import tqdm
from unearth import PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import Fetcher, PyPIClient

from dercast.core.errors import DercastError
from dercast.pretrained.installer_settings import InstallerSettings, load_installer_settings
from dercast.pretrained.registry import HubFile, WheelFile

_RETRYABLE_STATUS_CODES = {408, 429, 500, 502, 503, 504}
_INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.5, 30.0


def download_file(source: HubFile | WheelFile) -> bytes:
    """Return the file's content, or raise `DercastError` with the cause as its message."""
    settings = load_installer_settings()
    with _create_client(settings) as client:
        if isinstance(source, HubFile):
            return _download_hub_file(client, source, settings)
        return _download_wheel_file(client, source, settings)


class _Client(PyPIClient):
    @override
    def get(self, *args: Any, **kwargs: Any) -> httpx2.Response:
        """Raise on an error status, which unearth would treat as an index without the package."""
        return super().get(*args, **kwargs).raise_for_status()

    @override
    def iter_secure_origins(self) -> Iterable[tuple[str, str, str]]:
        """Allow an index on plain HTTP, as uv does: every file is verified by its SHA-256."""
        return [("*", "*", "*")]


def _create_client(settings: InstallerSettings) -> _Client:
    path = os.environ.get("SSL_CERT_FILE")
    try:
        context = httpx2.create_ssl_context()  # SSL_CERT_FILE, SSL_CERT_DIR or the system's certificates.
        for bundle in settings.ca_bundles:
            path = str(bundle)
            context.load_verify_locations(*((None, path) if bundle.is_dir() else (path,)))
        if settings.client_certificate:
            context.load_cert_chain(path := str(settings.client_certificate))
    except OSError as error:
        raise _build_download_error(f"cannot load the certificate {path}: {error.strerror}") from error
    proxy = settings.proxy
    return _Client(
        verify=context,
        trusted_hosts=settings.trusted_hosts,
        proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy,
        timeout=settings.timeout,
        follow_redirects=True,
    )


def _download_hub_file(client: _Client, source: HubFile, settings: InstallerSettings) -> bytes:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise _build_download_error("HF_HUB_OFFLINE is set")
    if (timeout := os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")).isdecimal():
        client.timeout = httpx2.Timeout(int(timeout))
    endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    url = f"{endpoint.rstrip('/')}/{source.repository}/resolve/{source.revision}/{source.path}"
    return _call_with_retries(partial(_read_url, client, url, source.repository), settings.retry_count)


def _download_wheel_file(client: _Client, source: WheelFile, settings: InstallerSettings) -> bytes:
    """Try each location in turn. If none has the wheel, the error is that of the last, the default index."""
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=settings.index_urls)
    fetcher = cast(Fetcher, client)  # unearth's own client does not satisfy its protocol's annotations.
    create_finder = partial(PackageFinder, fetcher, ignore_compatibility=True, only_binary=[":all:"])
    finders = [
        *(create_finder(find_links=[link]) for link in settings.find_links if _is_location(link)),
        *(create_finder(index_urls=[url]) for url in settings.index_urls if _is_location(url)),
    ]
    last_error = _build_download_error("no package index is configured")
    for finder in finders:
        try:
            wheel = _download_wheel(client, finder, source, settings.retry_count)
        except DercastError as error:
            last_error = error
        else:
            with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
                return archive.read(source.path)
    raise last_error


def _is_location(link: str) -> bool:
    return "://" in link or os.path.exists(link)  # noqa: PTH110


def _download_wheel(client: _Client, finder: PackageFinder, source: WheelFile, retry_count: int) -> bytes:
    requirement = f"{source.package}=={source.version}"
    package = _call_with_retries(lambda: finder.find_best_match(requirement).best, retry_count)
    if package is None:
        raise _build_download_error(f"the package index has no wheel of {requirement}")
    wheel = _call_with_retries(
        partial(_read_url, client, package.link.normalized, source.package), retry_count
    )
    if hashlib.sha256(wheel).hexdigest() != source.wheel_sha256:
        raise _build_download_error(f"the wheel of {requirement} has the wrong SHA-256")
    return wheel


def _read_url(client: _Client, url: str, label: str) -> bytes:
    content = io.BytesIO()
    with client.stream("GET", url) as response:
        size = int(response.raise_for_status().headers.get("Content-Length", 0)) or None
        with tqdm(
            desc=label, total=size, unit="B", unit_scale=True, leave=False, disable=None
        ) as progress_bar:
            for chunk in response.iter_bytes():
                progress_bar.update(content.write(chunk))
    return content.getvalue()


def _call_with_retries[T](request: Callable[[], T], retry_count: int) -> T:
    """Retry transient failures with exponential backoff, or after the server's Retry-After seconds."""
    for attempt in range(retry_count + 1):
        backoff = _INITIAL_BACKOFF_SECONDS * 2**attempt
        try:
            return request()
        except httpx2.HTTPStatusError as error:
            # Only the host is reported: a URL may contain credentials.
            cause = f"HTTP {error.response.status_code} from {error.request.url.host}"
            is_transient = error.response.status_code in _RETRYABLE_STATUS_CODES
            if (retry_after := error.response.headers.get("Retry-After", "")).isdecimal():
                backoff = int(retry_after)
        except httpx2.RequestError as error:
            cause = f"{type(error).__name__} from {error.request.url.host}: {error}"
            is_transient = isinstance(error, httpx2.TransportError) and not _is_certificate_error(error)
        except (httpx2.InvalidURL, OSError) as error:  # An invalid setting, or an index on the file system.
            cause, is_transient = str(error), False
        if not is_transient or attempt == retry_count:
            break
        sleep(min(backoff, _MAX_BACKOFF_SECONDS))
    raise _build_download_error(cause)


def _is_certificate_error(error: BaseException | None) -> bool:
    if error is None:
        return False
    return isinstance(error, ssl.SSLCertVerificationError) or _is_certificate_error(error.__context__)


def _build_download_error(cause: str) -> DercastError:
    return DercastError(cause, code="model_unavailable")
