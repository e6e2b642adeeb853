"""The pretrained models: their sources, their cache, and inference with each one."""

from dercast.pretrained.runtime import InferenceRuntime

__all__ = ["InferenceRuntime"]
