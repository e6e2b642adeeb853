"""`--device cuda`, as far as it can be tested without a GPU."""

import json

import onnxruntime
import pytest

import dercast
from dercast.pretrained import session

CUDA = session.EXECUTION_PROVIDERS["cuda"]


@pytest.fixture(autouse=True)
def clear_cuda_probe():
    yield
    session._probe_cuda.cache_clear()


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="this is the GPU build")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("providers", [[], [CUDA]], ids=["CPU build", "GPU build that cannot start"])
def test_a_missing_gpu_is_one_error_without_fallback(cli, example, monkeypatch, providers):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider", *providers])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load"))
    status, stdout, stderr = cli("estimate", example, "--model", "paper", "--device", "cuda", "--json")
    assert (status, json.loads(stdout)["status"]) == (1, "error")
    assert "onnxruntime-gpu" in stderr.splitlines()[-1]


def test_the_gpu_code_path_gives_the_same_estimate_on_the_cpu(example, monkeypatch):
    hypothesis = example.with_name("vendor.rttm")
    expected = dercast.estimate(example, hypothesis)
    monkeypatch.setitem(session.EXECUTION_PROVIDERS, "cuda", session.EXECUTION_PROVIDERS["cpu"])
    assert dercast.estimate(example, hypothesis, device="cuda").der == pytest.approx(expected.der, abs=0.01)
