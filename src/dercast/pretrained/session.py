"""One ONNX graph, loaded on the CPU or on a GPU."""

import os
import sys
from contextlib import redirect_stdout, suppress
from functools import cache
from typing import Any

# Set before the import, or ONNX Runtime stores a device id and sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

from dercast.core.errors import DercastError
from dercast.core.types import FloatArray

EXECUTION_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}

onnxruntime.disable_telemetry_events()  # For builds that ignore the environment variable.


def validate_device(device: str) -> None:
    if device not in EXECUTION_PROVIDERS:
        raise DercastError(
            f"`device` must be {' or '.join(EXECUTION_PROVIDERS)}, got {device!r}",
            code="invalid_parameter",
            parameter="device",
            value=device,
        )
    if EXECUTION_PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise _build_cuda_error()
    if device == "cuda":
        _probe_cuda()


def _build_cuda_error() -> DercastError:
    return DercastError(
        "`device='cuda'`: ONNX Runtime cannot use a GPU here; "
        "replace onnxruntime with onnxruntime-gpu[cuda,cudnn] on a machine with one, or pass `device='cpu'`",
        code="device_unavailable",
        parameter="device",
        value="cuda",
    )


@cache
def _probe_cuda() -> None:
    """The GPU build lists CUDA even without a GPU or driver. Detect that once, not for every recording."""
    from onnx import parser

    with redirect_stdout(sys.stderr):  # It prints the missing libraries, and standard output is for results.
        onnxruntime.preload_dlls()
    graph = '<ir_version: 8, opset_import: ["": 17]> probe (float[1] x) => (float[1] y) { y = Relu(x) }'
    try:
        InferenceSession(parser.parse_model(graph).SerializeToString(), "cuda")(x=np.zeros(1, np.float32))
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise _build_cuda_error() from error


@cache
def _register_shared_allocator() -> None:
    """Share one memory arena: each session would otherwise retain its own peak allocation."""
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    with suppress(RuntimeError):  # The calling program has already registered one.
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


class InferenceSession:
    """Runs on the calling thread by default: one batch per thread is faster than splitting a batch."""

    def __init__(self, graph: bytes, device: str = "cpu", thread_count: int = 1) -> None:
        _register_shared_allocator()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.intra_op_num_threads = thread_count
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # It would cache a plan for every input length.
        options.log_severity_level = 4
        provider: Any = EXECUTION_PROVIDERS[device]
        if device == "cuda":
            # Full precision keeps results close to the CPU's; the default search reruns for each shape.
            provider = (provider, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})
        self._session = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)
        if EXECUTION_PROVIDERS[device] not in self._session.get_providers():
            raise _build_cuda_error()
        self.output_names = [node.name for node in self._session.get_outputs()]

    def __call__(self, **inputs: FloatArray) -> list[FloatArray]:
        return list(self._session.run(None, inputs))
