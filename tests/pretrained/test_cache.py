"""The model directory, with `download_file` mocked."""

import pytest

from dercast import DercastError
from dercast.pretrained import download
from dercast.pretrained.cache import ModelCache


@pytest.fixture(scope="module")
def silero():
    return ModelCache().load_model("silero")


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """The user's cache, in an empty directory."""
    monkeypatch.delenv("DERCAST_NETWORKS", raising=False)
    monkeypatch.setattr("dercast.pretrained.cache.user_cache_path", lambda *_, **__: tmp_path)
    return ModelCache()


def test_a_corrupt_cached_file_is_downloaded_again_once(silero, cache, monkeypatch):
    responses = [silero]
    monkeypatch.setattr(download, "download_file", lambda _: responses.pop())
    cache.get_path("silero").write_bytes(silero[:-1])
    assert cache.load_model("silero") == cache.load_model("silero") == silero
    assert cache.get_path("silero").read_bytes() == silero


def test_a_download_with_the_wrong_hash_is_neither_used_nor_saved(silero, cache, monkeypatch):
    monkeypatch.setattr(download, "download_file", lambda _: silero + b"\0")
    with pytest.raises(DercastError, match="wrong SHA-256"):
        cache.load_model("silero")
    assert not list(cache.directory.iterdir())


def test_a_specified_directory_is_never_filled_or_bypassed(silero, monkeypatch, tmp_path):
    monkeypatch.delattr(download, "download_file")
    cache = ModelCache(tmp_path)
    with pytest.raises(DercastError, match=r"\.onnx: missing or corrupt; run `dercast models --fetch silero"):
        cache.load_model("silero")
    assert not list(tmp_path.iterdir())
    cache.get_path("silero").write_bytes(silero)
    assert cache.load_model("silero") == silero


def test_a_converted_graph_is_cached_and_rebuilt_when_corrupt(tmp_path):
    cache, graphs = ModelCache(tmp_path), [b"second", b"first"]
    assert cache.get_or_build("graph", graphs.pop) == cache.get_or_build("graph", graphs.pop) == b"first"
    (tmp_path / "graph").write_bytes((tmp_path / "graph").read_bytes().replace(b"first", b"worst"))
    assert cache.get_or_build("graph", graphs.pop) == b"second"
