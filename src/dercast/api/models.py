"""List the pretrained models, and download them in advance."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.pretrained.cache import ModelCache
from dercast.pretrained.conversion import convert_all_variants
from dercast.pretrained.registry import PRETRAINED_MODELS


@dataclass(frozen=True)
class PretrainedModelFile:
    """The field names are the keys of `dercast models --json`."""

    name: str
    status: Literal["ready", "missing", "damaged"]
    """A damaged file does not have the pinned SHA-256."""
    path: Path
    source: str
    licence: str
    sha256: str
    optional: bool
    """No default needs it, so it is downloaded only by name."""


def models(
    fetch: bool | str | Iterable[str] = False, *, networks: StrPath | None = None
) -> list[PretrainedModelFile]:
    """List the pretrained models.

    Args:
        fetch: The models to download first, unless they are ready. `True` is all but the optional ones.
        networks: The model directory. The default is $DERCAST_NETWORKS, or the user's cache.
    """
    cache = ModelCache(networks)
    for name in _resolve_model_names(fetch):
        if not cache.read_model(name):
            cache.download_model(name)
        convert_all_variants(cache, name)
    return [_describe_model(cache, name) for name in PRETRAINED_MODELS]


def _resolve_model_names(fetch: bool | str | Iterable[str]) -> list[str]:
    if isinstance(fetch, bool):
        return [name for name, model in PRETRAINED_MODELS.items() if fetch and not model.optional]
    names = [fetch] if isinstance(fetch, str) else list(fetch)
    for name in names:
        if name not in PRETRAINED_MODELS:
            raise DercastError(
                f"`fetch` must be one of {', '.join(PRETRAINED_MODELS)}, got {name!r}",
                code="invalid_parameter",
                parameter="fetch",
                value=name,
            )
    return names


def _describe_model(cache: ModelCache, name: str) -> PretrainedModelFile:
    model, path = PRETRAINED_MODELS[name], cache.get_path(name)
    return PretrainedModelFile(
        name=name,
        status="ready" if cache.read_model(name) else "damaged" if path.exists() else "missing",
        path=path,
        source=str(model.source),
        licence=model.license,
        sha256=model.sha256,
        optional=model.optional,
    )
