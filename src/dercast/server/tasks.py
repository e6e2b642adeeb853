"""What a worker process does for each route: call the public function on the stored uploads."""

import base64
import json
import logging
import os
import signal
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import dercast
from dercast.audio import SAMPLE_RATE, load_audio
from dercast.audio.limits import set_max_duration
from dercast.correction.outputs import get_extension
from dercast.execution.executor import RECORDING_ERRORS, ExecutionOptions, to_dercast_error
from dercast.formats.nemo_manifest import disable_manifests
from dercast.pretrained.dnsmos import score_window
from dercast.pretrained.frame_encoder import embed_frames
from dercast.server.options import WorkerOptions

type Keywords = Mapping[str, Any]
type Task = Callable[[WorkerOptions, Keywords], dict[str, Any]]


def run_task(task: Task, options: WorkerOptions, keywords: Keywords) -> dict[str, Any]:
    """Return `task`'s result. Neither it nor an error mentions the directories of the paths in `keywords`."""
    _configure_process(options)
    directories = [f"{value.parent}{os.sep}" for value in keywords.values() if isinstance(value, Path)]
    try:
        text = json.dumps(task(options, keywords), allow_nan=False)
    except RECORDING_ERRORS as cause:
        error = to_dercast_error(cause)
        raise error.with_message(_remove_all(str(error), directories)) from None
    except Exception as cause:
        # This is logged, and the exception's own message may quote an upload.
        frames = "".join(traceback.format_tb(cause.__traceback__))
        raise RuntimeError(f"{type(cause).__name__} in a worker:\n{frames}") from None
    result: dict[str, Any] = json.loads(_remove_all(text, [json.dumps(name)[1:-1] for name in directories]))
    return result


def load_models(options: WorkerOptions, keywords: Keywords) -> dict[str, Any]:
    """Run the pretrained models once on noise, so that the first request does not load them."""
    samples = np.random.default_rng(0).normal(0, 0.01, SAMPLE_RATE).astype(np.float32)
    dercast.estimate(samples, **_get_model_keywords(options))
    runtime = ExecutionOptions(options.networks, options.device, jobs=1).load_runtime()
    with load_audio(samples) as audio:  # An estimate without speech skips these two.
        embed_frames(runtime, audio)
        score_window(runtime, audio, (0, SAMPLE_RATE, 0))
    return {}


def estimate_upload(options: WorkerOptions, keywords: Keywords) -> dict[str, Any]:
    result = dercast.estimate(**keywords, **_get_model_keywords(options)).to_dict()
    return result | {"inputs": None}  # The fingerprint is of a temporary file.


def score_uploads(options: WorkerOptions, keywords: Keywords) -> dict[str, Any]:
    return dercast.score(**keywords).to_dict()


def correct_upload(options: WorkerOptions, keywords: Keywords) -> dict[str, Any]:
    hypothesis: Path = keywords["hypothesis"]
    output = hypothesis.parent.with_name("output") / f"corrected{get_extension(hypothesis)}"
    [correction] = dercast.correct(**keywords, output=output, **_get_model_keywords(options))
    content = Path(correction.output or hypothesis).read_bytes()
    try:
        corrected, encoding = content.decode(), "utf-8"
    except UnicodeDecodeError:
        corrected, encoding = base64.b64encode(content).decode(), "base64"
    return correction.to_dict() | {"output": None, "corrected": corrected, "corrected_encoding": encoding}


def _get_model_keywords(options: WorkerOptions) -> dict[str, Any]:
    return {"model": options.model, "networks": options.networks, "device": options.device, "jobs": 1}


def _configure_process(options: WorkerOptions) -> None:
    """Runs before every task, because a worker that died is replaced by a new process."""
    disable_manifests()
    set_max_duration(options.max_duration)
    logging.disable()  # The library's notes quote ids and labels. Results contain them too.
    # A supervisor may signal the whole process group. The server stops its workers after their requests.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _remove_all(text: str, substrings: list[str]) -> str:
    for substring in substrings:
        text = text.replace(substring, "")
    return text
