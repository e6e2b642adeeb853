"""Predict a speaker diarization's error rate without a reference, or score it exactly with one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dercast.core.errors import DercastError
from dercast.version import __version__

if TYPE_CHECKING:
    from dercast.api.audit import audit
    from dercast.api.compare import compare
    from dercast.api.convert import convert
    from dercast.api.correct import correct
    from dercast.api.diarize import diarize, diarize_many
    from dercast.api.estimate import estimate, estimate_many
    from dercast.api.evaluate import evaluate
    from dercast.api.experiment import experiment
    from dercast.api.models import models
    from dercast.api.monitor import monitor
    from dercast.api.sample import sample
    from dercast.api.score import score
    from dercast.api.simulate import simulate
    from dercast.api.summarize import summarize
    from dercast.api.train import train
    from dercast.core.turns import Turns
    from dercast.estimation.estimator import Estimator
    from dercast.estimation.results import Estimate
    from dercast.monitoring import Monitor
    from dercast.server.review import review
    from dercast.server.service import serve

# Loaded on first use, so that scoring never pays for importing the inference runtime.
_MODULE_BY_NAME = {
    "Estimate": "estimation.results",
    "Estimator": "estimation.estimator",
    "Monitor": "monitoring",
    "Turns": "core.turns",
    "audit": "api.audit",
    "compare": "api.compare",
    "convert": "api.convert",
    "correct": "api.correct",
    "diarize": "api.diarize",
    "diarize_many": "api.diarize",
    "estimate": "api.estimate",
    "estimate_many": "api.estimate",
    "evaluate": "api.evaluate",
    "experiment": "api.experiment",
    "models": "api.models",
    "monitor": "api.monitor",
    "sample": "api.sample",
    "review": "server.review",
    "score": "api.score",
    "serve": "server.service",
    "simulate": "api.simulate",
    "summarize": "api.summarize",
    "train": "api.train",
}

__all__ = [
    "DercastError",
    "Estimate",
    "Estimator",
    "Monitor",
    "Turns",
    "__version__",
    "audit",
    "compare",
    "convert",
    "correct",
    "diarize",
    "diarize_many",
    "estimate",
    "estimate_many",
    "evaluate",
    "experiment",
    "models",
    "monitor",
    "review",
    "sample",
    "score",
    "serve",
    "simulate",
    "summarize",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'dercast' has no attribute {name!r}")
    return getattr(import_module(f"dercast.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
