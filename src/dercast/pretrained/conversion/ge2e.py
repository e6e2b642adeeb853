"""Build an ONNX graph from GE2E's PyTorch checkpoint, without PyTorch."""

import io
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from dercast.core.types import FloatArray

_LAYER_COUNT = 3
_HIDDEN_SIZE = 256
_CONTRIB_DOMAIN = "com.microsoft"


class _CheckpointReader(pickle.Unpickler):
    """Reads tensors as (storage key, offset, shape). It only reads the pinned, hash-checked file."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            "collections.OrderedDict": OrderedDict,
            "torch.FloatStorage": None,
            "torch._utils._rebuild_tensor_v2": lambda key, offset, shape, *_: (key, offset, shape),
        }
        if f"{module}.{name}" not in allowed:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a checkpoint")
        return allowed[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> Any:
        return pid[2]


def _read_weights(checkpoint: bytes) -> dict[str, FloatArray]:
    stream = io.BytesIO(checkpoint)
    _magic, _version, _system, state, keys = (_CheckpointReader(stream).load() for _ in range(5))
    storages = {}
    for key in keys:
        count = int.from_bytes(stream.read(8), "little")
        storages[key] = np.frombuffer(stream.read(4 * count), "<f4")
    return {
        name: storages[key][offset : offset + np.prod(shape)].reshape(shape)
        for name, (key, offset, shape) in state["model_state"].items()
    }


def _reorder_gates(tensor: FloatArray) -> FloatArray:
    """Convert PyTorch's LSTM gate order to ONNX's, and add the direction axis."""
    i, f, g, o = np.split(tensor, 4)
    return np.concatenate([i, o, f, g])[None]


def _quantize_weights(name: str, weights: FloatArray) -> dict[str, Any]:
    """Use seven bits per output channel, since eight can overflow on CPUs without VNNI."""
    scale = np.abs(weights).max(axis=2) / 63
    quantized = np.rint(weights / scale[..., None]).astype(np.int8).transpose(0, 2, 1)
    return {name: quantized, f"{name}_scale": scale, f"{name}_zero": np.zeros(scale.shape, np.int8)}


def build_graph(checkpoint: bytes, variant: str) -> bytes:
    """`mel` (frames, batch, 40) in, `embedding` (batch, 256) out, before normalization.

    The "int8" variant keeps the first layer in float32: its input is power, whose range is too wide.
    """
    weights = _read_weights(checkpoint)
    constants: dict[str, Any] = {"direction_axis": np.array([1])}
    constants |= {name: weights[name] for name in ("linear.weight", "linear.bias")}
    nodes, layer_input = [], "mel"
    for n in range(_LAYER_COUNT):
        input_weights, state_weights, input_bias, state_bias = (
            _reorder_gates(weights[f"lstm.{part}_l{n}"])
            for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        constants[f"b{n}"] = np.hstack([input_bias, state_bias])
        inputs, outputs = [layer_input, f"w{n}", f"r{n}", f"b{n}"], [f"y{n}", f"last{n}"]
        if variant == "int8" and n > 0:
            constants |= _quantize_weights(f"w{n}", input_weights) | _quantize_weights(f"r{n}", state_weights)
            inputs += ["", "", "", "", f"w{n}_scale", f"w{n}_zero", f"r{n}_scale", f"r{n}_zero"]
            nodes.append(
                helper.make_node(
                    "DynamicQuantizeLSTM", inputs, outputs, domain=_CONTRIB_DOMAIN, hidden_size=_HIDDEN_SIZE
                )
            )
        else:
            constants |= {f"w{n}": input_weights, f"r{n}": state_weights}
            nodes.append(helper.make_node("LSTM", inputs, outputs, hidden_size=_HIDDEN_SIZE))
        if n < _LAYER_COUNT - 1:
            nodes.append(
                helper.make_node("Squeeze", [f"y{n}", "direction_axis"], [layer_input := f"output{n}"])
            )
    nodes += [
        helper.make_node("Flatten", [f"last{_LAYER_COUNT - 1}"], ["final"], axis=2),
        helper.make_node("Gemm", ["final", "linear.weight", "linear.bias"], ["projected"], transB=1),
        helper.make_node("Relu", ["projected"], ["embedding"]),
    ]
    graph = helper.make_graph(
        nodes,
        "ge2e",
        [helper.make_tensor_value_info("mel", TensorProto.FLOAT, ["frames", "batch", 40])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["batch", _HIDDEN_SIZE])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
