"""The model directory: the user's cache, filled on first use, or a directory that the user specifies."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.pretrained.registry import PRETRAINED_MODELS
from dercast.utils.atomic_write import write_atomically

logger = logging.getLogger("dercast")

_DOWNLOAD_LOCK = threading.Lock()


class ModelCache:
    """Writes are atomic and every read is verified, so concurrent processes need no lock."""

    def __init__(self, directory: StrPath | None = None) -> None:
        directory = directory or os.environ.get("DERCAST_NETWORKS")
        self._is_user_specified = bool(directory)
        self.directory = Path(directory) if directory else user_cache_path("dercast", appauthor=False)

    def get_path(self, name: str) -> Path:
        return self.directory / PRETRAINED_MODELS[name].file_name

    def read_model(self, name: str) -> bytes | None:
        """Return the model's file if it is present and has the pinned SHA-256."""
        path = self.get_path(name)
        content = path.read_bytes() if path.is_file() else b""
        return content if _has_pinned_hash(content, name) else None

    def load_model(self, name: str) -> bytes:
        """Return the model's file, downloading it if needed, but never into a user-specified directory."""
        if content := self.read_model(name):
            return content
        if self._is_user_specified:
            raise DercastError(
                f"{self.get_path(name)}: missing or corrupt; "
                f"run `dercast models --fetch {name} --networks {self.directory}` with a network connection",
                code="model_unavailable",
            )
        with _DOWNLOAD_LOCK:  # Another thread may be downloading the same file.
            return self.read_model(name) or self.download_model(name)

    def download_model(self, name: str) -> bytes:
        from dercast.pretrained.download import download_file

        source, path = PRETRAINED_MODELS[name].source, self.get_path(name)
        logger.info("Downloading the %s model from %s (once)", name, source)
        try:
            content = download_file(source)
        except DercastError as error:
            raise error.with_message(
                f"{path}: cannot download it from {source} ({error}); run `dercast models --fetch "
                "--networks DIR` with a network connection, copy DIR here and pass --networks DIR"
            ) from error
        if not _has_pinned_hash(content, name):
            raise DercastError(
                f"{path}: {source} sent a file with the wrong SHA-256; try again", code="model_unavailable"
            )
        try:
            write_atomically(path, content)
        except DercastError as error:
            raise error.with_message(
                f"{self.directory}: cannot write the pretrained models here; run `dercast models --fetch "
                "--networks DIR` with a writable directory, and set DERCAST_NETWORKS to it"
            ) from error
        return content

    def get_or_build(self, file_name: str, build: Callable[[], bytes]) -> bytes:
        """Return the result of `build`, which is cached in `file_name` with its SHA-256 appended."""
        path = self.directory / file_name
        saved = path.read_bytes() if path.is_file() else b""
        content, checksum = saved[:-32], saved[-32:]
        if hashlib.sha256(content).digest() == checksum:
            return content
        content = build()
        with suppress(DercastError):  # With a read-only directory, each run builds it again.
            write_atomically(path, content + hashlib.sha256(content).digest())
        return content


def _has_pinned_hash(content: bytes, name: str) -> bool:
    return hashlib.sha256(content).hexdigest() == PRETRAINED_MODELS[name].sha256
