"""The segmentation model with a rebuilt front end: slightly faster, and optionally robust to codecs.

The model normalizes each of its 80 bands to the same variance. That amplifies the codec or resampler noise in
a band with almost no speech, so the output depends on the file's format. The "robust" variant keeps every
weight, but drops the highest bands, adds a noise floor, and raises the normalization's epsilon.
"""

import numpy as np
import onnx
from onnx import numpy_helper, parser

from dercast.audio import SAMPLE_RATE
from dercast.core.types import FloatArray

# Tuned on training speakers, for the least change between formats at no cost in DER.
_MAX_BAND_HZ = 7000  # Resamplers differ in their roll-off above this.
_NOISE_FLOOR = 0.05  # The RMS of simulated white noise in each band, relative to the window's.
_ROBUST_EPSILON = 1.1e-4  # Keeps a quiet band quiet after normalization.
_PUBLISHED_EPSILON = 1e-5

_FRONTEND_OUTPUT = "/sincnet/LeakyRelu_2_output_0"
# With a height of 1, ONNX Runtime uses its faster 2-D kernels. Those support Mul, but not Abs.
_FRONTEND_TEMPLATE = """
<ir_version: 8, opset_import: ["" : 17]>
front (float[windows, 1, samples] input_values) => (float[windows, 60, frames] features) {{
    normalized = InstanceNormalization(input_values, gain, offset)
    flat = Unsqueeze(normalized, height)
    bands = Conv<strides = [1, 10]>(flat, filters)
    power = Mul(bands, bands)
    peaks = {pool}(power)
    raised = Add(peaks, floor)
    pooled0 = Sqrt(raised)
    scaled0 = InstanceNormalization<epsilon = {epsilon:.8f}>(pooled0, gain0, offset0)
    x1 = LeakyRelu(scaled0)
    y1 = Conv(x1, weight1, bias1)
    pooled1 = {pool}(y1)
    scaled1 = InstanceNormalization(pooled1, gain1, offset1)
    x2 = LeakyRelu(scaled1)
    y2 = Conv(x2, weight2, bias2)
    pooled2 = {pool}(y2)
    scaled2 = InstanceNormalization(pooled2, gain2, offset2)
    x3 = LeakyRelu(scaled2)
    features = Squeeze(x3, height)
}}
"""
_POOLING_OPERATOR = "MaxPool<kernel_shape = [1, 3], strides = [1, 3]>"


def build_graph(content: bytes, variant: str) -> bytes:
    is_robust = variant == "robust"
    model = onnx.load_from_string(content)
    graph = model.graph
    weights = {array.name: numpy_helper.to_array(array) for array in graph.initializer}
    text = _FRONTEND_TEMPLATE.format(
        pool=_POOLING_OPERATOR, epsilon=_ROBUST_EPSILON if is_robust else _PUBLISHED_EPSILON
    )
    frontend = list(parser.parse_model(text).graph.node)
    frontend[-1].output[0] = _FRONTEND_OUTPUT
    last_index = next(n for n, node in enumerate(graph.node) if node.output[0] == _FRONTEND_OUTPUT)
    nodes = frontend + list(graph.node)[last_index + 1 :]
    input_names = {name for node in nodes for name in node.input}
    constants = {**weights, **_build_frontend_constants(weights, is_robust), "height": np.array([2])}
    arrays = [
        numpy_helper.from_array(value, name) for name, value in constants.items() if name in input_names
    ]
    graph.CopyFrom(onnx.helper.make_graph(nodes, graph.name, graph.input, graph.output, arrays))
    return bytes(model.SerializeToString())


def _build_frontend_constants(weights: dict[str, FloatArray], is_robust: bool) -> dict[str, FloatArray]:
    filters, gain = weights["/sincnet/conv1d.0/Concat_2_output_0"], weights["sincnet.wav_norm1d.weight"]
    constants: dict[str, FloatArray] = {
        "gain": gain,
        "offset": weights["sincnet.wav_norm1d.bias"],
        "filters": filters[:, :, None],
        "floor": np.square((_NOISE_FLOOR if is_robust else 0) * gain * filters).sum(axis=2).reshape(-1, 1, 1),
    }
    for n in range(3):
        constants[f"gain{n}"] = weights[f"sincnet.norm1d.{n}.weight"]
        constants[f"offset{n}"] = weights[f"sincnet.norm1d.{n}.bias"]
    for n in (1, 2):
        constants[f"weight{n}"] = weights[f"sincnet.conv1d.{n}.weight"][:, :, None]
        constants[f"bias{n}"] = weights[f"sincnet.conv1d.{n}.bias"]
    if is_robust:
        constants["gain0"] = constants["gain0"] * (_compute_center_frequencies(filters[:, 0]) < _MAX_BAND_HZ)
    return constants


def _compute_center_frequencies(filters: FloatArray) -> FloatArray:
    """Return each filter's mean frequency, in Hz."""
    power = np.abs(np.fft.rfft(filters, SAMPLE_RATE)) ** 2
    return np.asarray(power @ np.arange(power.shape[1]) / power.sum(axis=1))
