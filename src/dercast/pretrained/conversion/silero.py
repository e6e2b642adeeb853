"""Silero's graph with the same weights, restructured to run about three times as fast.

Its convolutions span at most four frames, and ONNX Runtime runs them one chunk at a time. As matrix products
they process every chunk at once.

Silero can miss speech when codec noise fills a band that was empty. The "robust" variant takes samples with
an RMS of 1, uses only the bands where speech is strong, and adds a noise floor to them.
"""

import numpy as np
import onnx
from onnx import numpy_helper, parser

from dercast.core.types import FloatArray

# Tuned on training speakers, for the least change between formats at little cost in accuracy.
_ROBUST_BIN_COUNT = 40  # Up to 2.5 kHz.
_ROBUST_RMS = 0.25
_NOISE_FLOOR = 0.06  # The RMS of simulated white noise in each bin, relative to the recording's.

_STRIDES = (1, 2, 2, 1)
_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
silero (float[chunks, 4, 256] frames, float[1, 1, 128] h, float[1, 1, 128] c)
    => (float[chunks] probability, float[1, 1, 128] hn, float[1, 1, 128] cn) {
    real = MatMul(frames, cosines)
    imaginary = MatMul(frames, sines)
    real2 = Mul(real, real)
    imaginary2 = Mul(imaginary, imaginary)
    power = Add(real2, imaginary2)
    raised = Add(power, floor)
    magnitude = Sqrt(raised)
    x0 = Flatten(magnitude)
    LAYERS
    sequence = Reshape(x4, by_step)
    states, hn, cn = LSTM<hidden_size = 128>(sequence, lstm0, lstm1, lstm2, , h, c)
    rectified = Relu(states)
    projected = MatMul(rectified, output_weight)
    score = Add(projected, output_bias)
    column = Sigmoid(score)
    probability = Reshape(column, flat)
}
""".replace("LAYERS", "\n".join(f"y{n} = Gemm(x{n}, w{n}, b{n})\nx{n + 1} = Relu(y{n})" for n in range(4)))


def build_graph(content: bytes, variant: str) -> bytes:
    """The input `frames` contains each chunk's four frames of 256 samples, 128 apart."""
    source = onnx.load_from_string(content).graph
    weights = {array.name: numpy_helper.to_array(array) for array in source.initializer}
    [lstm] = (node for node in source.node if node.op_type == "LSTM")
    cosines, sines = np.split(weights["stft.forward_basis_buffer"][:, 0].T, 2, axis=1)
    floor = np.zeros(1, np.float32)
    if variant == "robust":
        cosines, sines = (_ROBUST_RMS * basis[:, :_ROBUST_BIN_COUNT] for basis in (cosines, sines))
        weights["encoder.0.weight"] = weights["encoder.0.weight"][:, :_ROBUST_BIN_COUNT]
        floor = _NOISE_FLOOR**2 * (cosines**2 + sines**2).sum(axis=0)
    constants = {
        "floor": floor,
        "cosines": cosines,
        "sines": sines,
        "by_step": np.array([-1, 1, 128]),
        "flat": np.array([-1]),
        "output_weight": weights["output.weight"][0],
        "output_bias": weights["output.bias"],
    } | {f"lstm{n}": weights[name] for n, name in enumerate(lstm.input[1:4])}
    frame_count = 4
    for n, stride in enumerate(_STRIDES):
        constants[f"w{n}"] = _build_convolution_matrix(weights[f"encoder.{n}.weight"], frame_count, stride)
        frame_count = -(-frame_count // stride)
        constants[f"b{n}"] = np.tile(weights[f"encoder.{n}.bias"], frame_count)
    model = parser.parse_model(_GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return bytes(model.SerializeToString())


def _build_convolution_matrix(kernel: FloatArray, frame_count: int, stride: int) -> FloatArray:
    """Express a convolution of width 3 and padding 1 as a matrix on flattened (frames, channels)."""
    output_count, input_count, _ = kernel.shape
    centers = range(0, frame_count, stride)
    matrix = np.zeros((frame_count + 2, input_count, len(centers), output_count), np.float32)
    for index, center in enumerate(centers):
        matrix[center : center + 3, :, index] = kernel.T
    return matrix[1:-1].reshape(frame_count * input_count, -1)
