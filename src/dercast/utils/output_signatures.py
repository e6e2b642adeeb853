"""Signatures, which identify a file as dercast's own unedited output without adding a file beside it.

A signature is a digest of the output's kind, name and content. It is stored in an extended attribute, so it
follows the file into another container or account. On a system without those (macOS, Windows, NFSv3) it is
stored in the user's state directory. If neither is writable it is lost, and the file is protected like any
other.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_ATTRIBUTE_NAME = "user.dercast.signature"
_CHUNK_BYTES = 1 << 20


def compute_signature(kind: str, path: Path, content: BinaryIO) -> str:
    """Digest `content` as an output of `kind` at `path`. Format 1 output directories store this digest."""
    digest = hashlib.sha256(os.fsencode(f"{kind}/{path.name}/"))
    while chunk := content.read(_CHUNK_BYTES):
        digest.update(chunk)
    return digest.hexdigest()[:24]


def compute_file_signature(kind: str, path: Path) -> str:
    with path.open("rb") as file:
        return compute_signature(kind, path, file)


def store_signature(path: Path, signature: str) -> None:
    try:
        os.setxattr(path, _ATTRIBUTE_NAME, signature.encode())
    except AttributeError, OSError:
        with suppress(OSError, RuntimeError):
            if not _is_in_state_directory(signature):
                shard_path = _get_shard_path(signature)
                shard_path.parent.mkdir(parents=True, exist_ok=True)
                with shard_path.open("ab") as shard:
                    shard.write(f"{signature}\n".encode())


def has_signature(path: Path, signature: str) -> bool:
    with suppress(AttributeError, OSError):
        if os.getxattr(path, _ATTRIBUTE_NAME) == signature.encode():
            return True
    return _is_in_state_directory(signature)


def _is_in_state_directory(signature: str) -> bool:
    try:
        return signature.encode() in _get_shard_path(signature).read_bytes()
    except OSError, RuntimeError:  # RuntimeError: there is no home directory.
        return False


def _get_shard_path(signature: str) -> Path:
    """One of 256 append-only files, so a lookup reads 10 kB after 100,000 outputs, and needs no lock."""
    from platformdirs import user_state_path

    return user_state_path("dercast", appauthor=False) / "signatures" / signature[:2]
