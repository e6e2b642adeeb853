"""Print the CPU seconds of one segmentation pass on one thread, excluding startup and decoding.

Usage: python bare_segmentation.py AUDIO.wav SEGMENTATION.onnx

AUDIO.wav is 16 kHz, 16-bit and mono.
"""

import os
import sys
import time
import wave

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

WINDOW_SAMPLES = 160_000
BATCH_SIZE = 4

audio_path, model_path = sys.argv[1:]
with wave.open(audio_path) as file:
    samples = np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32768
windows = np.pad(samples, (0, -len(samples) % WINDOW_SAMPLES)).reshape(-1, 1, WINDOW_SAMPLES)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model_path, options, ["CPUExecutionProvider"])
start_time = time.process_time()
for index in range(0, len(windows), BATCH_SIZE):
    session.run(None, {"input_values": windows[index : index + BATCH_SIZE]})
print(time.process_time() - start_time)
