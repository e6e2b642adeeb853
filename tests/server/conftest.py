import pytest
from media import encode_audio
from service import run_service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One worker, a queue of 2, and low limits."""
    limits = ["--max-queue", 2, "--max-upload-mb", 2, "--max-duration", 60, "--max-streams", 1]
    with run_service(tmp_path_factory.mktemp("service"), "--jobs", 1, *limits) as service:
        yield service


@pytest.fixture(scope="session")
def call_files(speech):
    """The uploads of a 6 s call."""
    turns = "start,end,speaker\n0.5,3,agent\n3,5.9,caller\n"
    return {"audio": ("call.wav", encode_audio(speech[:96_000])), "hypothesis": ("call.csv", turns.encode())}


@pytest.fixture(scope="session")
def score_files(example):
    return {"reference": example.with_suffix(".rttm"), "hypothesis": example.with_name("vendor.rttm")}
