"""Write the encoder as an ONNX file with float16 weights."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from speaker_encoder.features import BAND_COUNT
from speaker_encoder.network import MEL_FRAMES_PER_FRAME, SpeakerEncoder


def export_encoder(encoder: SpeakerEncoder, output_path: Path) -> None:
    """The input is `mel_power` (1, 10 * frames, bands); the output is `frames` (1, frames, dimensions)."""
    model = torch.onnx.export(
        encoder,
        (torch.ones(1, 200, BAND_COUNT),),
        input_names=["mel_power"],
        output_names=["frames"],
        dynamic_shapes=({1: MEL_FRAMES_PER_FRAME * torch.export.Dim("frame_count")},),
        verbose=False,
    ).model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with local paths.
    # ONNX Runtime folds these casts when it loads the file, so inference is in float32.
    for initializer in model.graph.initializer:
        values, name = numpy_helper.to_array(initializer), initializer.name
        if values.ndim > 1:
            initializer.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.float16"))
            cast = onnx.helper.make_node("Cast", [initializer.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    onnx.checker.check_model(model)
    onnx.save(model, output_path)
