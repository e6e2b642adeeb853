"""Where tasks run."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.pretrained import InferenceRuntime
from dercast.pretrained.encoders import load_encoder
from dercast.utils.threads import count_usable_cores

MAX_JOBS = 1024
MAX_SINGLE_RECORDING_THREADS = 8
"""The default for one recording: each thread needs its own working memory, and more save little time."""

_load_runtime: Callable[..., InferenceRuntime] = lru_cache(4)(InferenceRuntime)


@dataclass(frozen=True)
class ExecutionOptions:
    """The `networks`, `device`, `jobs` and `scheduler` parameters of a command."""

    model_directory: StrPath | None = None
    device: str = "cpu"
    jobs: int | None = None
    scheduler: str | None = None
    runtime: InferenceRuntime | None = None
    """A runtime that the caller loaded, which keeps the tasks in this process."""

    def __post_init__(self) -> None:
        if self.jobs is not None and not (isinstance(self.jobs, int) and 1 <= self.jobs <= MAX_JOBS):
            raise DercastError(
                f"`jobs` must be an integer in [1, {MAX_JOBS}], got {self.jobs!r}; omit it to use every core",
                code="invalid_parameter",
                parameter="jobs",
                value=self.jobs,
            )
        if self.jobs and self.scheduler:
            raise DercastError(
                f"`jobs={self.jobs}` cannot be combined with `scheduler`, which uses the cluster's size",
                code="invalid_parameter",
                parameter="jobs",
                value=self.jobs,
            )
        directory = self.model_directory or os.environ.get("DERCAST_NETWORKS")
        object.__setattr__(self, "model_directory", Path(directory).absolute() if directory else None)

    def limit_for_single_recording(self) -> Self:
        """Return the options for one recording at a time, with the default thread count capped."""
        if self.jobs or self.scheduler or count_usable_cores() <= MAX_SINGLE_RECORDING_THREADS:
            return self
        return replace(self, jobs=MAX_SINGLE_RECORDING_THREADS)

    def load_runtime(self) -> InferenceRuntime:
        """Return this process's runtime, loaded once. A cluster's client needs no GPU."""
        device = "cpu" if self.scheduler else self.device
        thread_count = self.jobs if device == "cpu" else None
        return self.runtime or _load_runtime(self.model_directory, device, thread_count)

    def get_encoder_name(self, embedder: str) -> str:
        """Load `embedder`, so that an invalid one fails before any task. A file's name includes its hash."""
        return load_encoder(self.load_runtime(), embedder).name
