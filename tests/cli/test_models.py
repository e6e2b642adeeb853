"""`dercast models`, and the model directory. Downloads are mocked with the user's cache."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import dercast
from dercast.pretrained import download
from dercast.pretrained.cache import ModelCache
from dercast.pretrained.registry import PRETRAINED_MODELS

REQUIRED_MODELS = [name for name, model in PRETRAINED_MODELS.items() if not model.optional]


@pytest.fixture(scope="module")
def contents():
    return {PRETRAINED_MODELS[name].source: ModelCache().load_model(name) for name in REQUIRED_MODELS}


@pytest.fixture
def downloads(contents, monkeypatch):
    """The sources that were requested."""
    sources = []
    monkeypatch.setattr(download, "download_file", lambda source: sources.append(source) or contents[source])
    return sources


def list_ready_models(directory):
    return [file.name for file in dercast.models(networks=directory) if file.status == "ready"]


def test_listing_fetches_and_writes_nothing(cli, downloads, tmp_path):
    status, stdout, _ = cli("models", "--networks", tmp_path / "models", "--json")
    statuses = {line["name"]: line["status"] for line in map(json.loads, stdout.splitlines())}
    assert (status, statuses) == (0, dict.fromkeys(PRETRAINED_MODELS, "missing"))
    assert downloads == list(tmp_path.iterdir()) == []


def test_a_fetched_directory_is_all_that_an_estimate_needs(cli, downloads, example, tmp_path):
    status, stdout, _ = cli("models", "--fetch", "--networks", tmp_path)
    assert (status, stdout.count(" ready ")) == (0, len(REQUIRED_MODELS))
    assert list_ready_models(tmp_path) == REQUIRED_MODELS
    fetched = set(tmp_path.iterdir())
    assert dercast.estimate(example, networks=tmp_path).status == "ok"
    assert set(tmp_path.iterdir()) == fetched
    dercast.models(fetch=True, networks=tmp_path)
    assert len(downloads) == len(REQUIRED_MODELS)


def test_a_corrupt_file_is_rejected_and_its_remedy_works(cli, downloads, example, tmp_path):
    (tmp_path / PRETRAINED_MODELS["segmentation"].file_name).write_bytes(b"truncated")
    assert dercast.models(networks=tmp_path)[0].status == "damaged"
    with pytest.raises(dercast.DercastError, match="dercast models --fetch segmentation --networks"):
        ModelCache(tmp_path).load_model("segmentation")
    assert downloads == []
    assert cli("models", "--fetch", "segmentation", "--networks", tmp_path)[0] == 0
    assert list_ready_models(tmp_path) == ["segmentation"]


def test_the_variable_sets_the_directory(downloads, monkeypatch, tmp_path):
    monkeypatch.setenv("DERCAST_NETWORKS", str(tmp_path))
    dercast.models("silero")
    assert list_ready_models(tmp_path) == ["silero"]


def test_concurrent_downloads_leave_one_complete_file(downloads, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: ModelCache(tmp_path).download_model("ge2e"), range(4)))
    assert list_ready_models(tmp_path) == ["ge2e"]
    assert len(list(tmp_path.iterdir())) == 1


def test_an_unknown_name_is_rejected_before_any_download(cli, downloads, tmp_path):
    status, _, stderr = cli("models", "--fetch", "silero", "whisper", "--networks", tmp_path)
    assert (status, downloads) == (1, [])
    assert "--fetch must be one of" in stderr


def fail_download(source):
    raise dercast.DercastError("connection refused")


@pytest.mark.parametrize(
    ("download_file", "message"),
    [(fail_download, "with a network connection"), (lambda _: b"other", "wrong SHA-256")],
)
def test_a_failed_download_saves_nothing(cli, monkeypatch, tmp_path, download_file, message):
    monkeypatch.setattr(download, "download_file", download_file)
    status, _, stderr = cli("models", "--fetch", "silero", "--networks", tmp_path)
    assert status == 1
    assert message in stderr.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []


def test_a_directory_that_cannot_be_written_is_named(cli, downloads, tmp_path):
    (tmp_path / "file").touch()
    status, _, stderr = cli("models", "--fetch", "silero", "--networks", tmp_path / "file" / "models")
    assert status == 1
    assert "cannot write the pretrained models here" in stderr
