"""ONNX graphs that are converted once from a pinned model, and cached beside it.

Each model has a module here, with `build_graph(content, variant)`.
"""

from importlib import import_module

from dercast.pretrained.cache import ModelCache

# The cache file of each model's variants. Increment a file's number when its graph changes.
_GRAPH_FILES = {
    "ge2e": {"float32": "ge2e-float-1.graph", "int8": "ge2e-int8-1.graph"},
    "segmentation": {"published": "segmentation-2.graph", "robust": "segmentation-steady-2.graph"},
    "silero": {"published": "silero-1.graph", "robust": "silero-steady-1.graph"},
}


def load_converted_graph(cache: ModelCache, name: str, variant: str) -> bytes:
    def convert_model() -> bytes:
        converter = import_module(f"{__name__}.{name}")  # Lazily, because importing onnx is slow.
        return bytes(converter.build_graph(cache.load_model(name), variant))

    return cache.get_or_build(_GRAPH_FILES[name][variant], convert_model)


def convert_all_variants(cache: ModelCache, name: str) -> None:
    """Cache every graph of the model `name`, so that the directory can be read-only afterwards."""
    for variant in _GRAPH_FILES.get(name, ()):
        load_converted_graph(cache, name, variant)
