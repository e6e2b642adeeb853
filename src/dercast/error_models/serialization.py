"""The model file: a zip archive of a JSON header and NumPy arrays. It contains no executable content."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile, zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np

from dercast.core.errors import DercastError
from dercast.core.mlp import Layers, Mlp
from dercast.core.types import FloatArray, StrPath
from dercast.error_models.base import ProtocolFields
from dercast.error_models.migration import migrate_format_1
from dercast.utils.atomic_write import write_atomically

FORMAT = 2
MAX_MODEL_BYTES = 256 << 20
BUILTIN_MODEL_DIRECTORY = Path(__file__).parents[1] / "data"

_HEADER_NAME = "model.json"
_HEADER_TYPES: dict[str, Any] = {
    "kind": str,
    "name": str,
    "features": list,
    "embedder": str | None,
    "protocol": dict,
    "training": dict,
    "settings": dict,
}
# What zipfile, json and numpy raise for a damaged archive.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, OSError, RuntimeError, ValueError)


class InvalidModelError(Exception):
    """A model file's content is inconsistent. `report_invalid_model` adds the file's path."""


@contextmanager
def report_invalid_model(path: StrPath) -> Iterator[None]:
    """Convert an `InvalidModelError` into a `DercastError` that names `path`."""
    try:
        yield
    except InvalidModelError as error:
        raise DercastError(
            f"invalid model '{path}': {error}; copy it again, upgrade dercast, or rerun `dercast train`",
            code="invalid_model",
            parameter="model",
            value=str(path),
        ) from error


@dataclass(frozen=True, eq=False)
class ModelFile:
    kind: str
    """The key in `registry.ERROR_MODELS` of the class that interprets `settings` and `arrays`."""
    name: str
    features: list[str]
    embedder: str | None
    protocol: ProtocolFields
    """The scoring protocol that it predicts by default."""
    training: Mapping[str, Any]
    """A summary of the training data."""
    settings: Mapping[str, Any]
    arrays: Mapping[str, FloatArray]
    training_fingerprints: tuple[str, ...] = ()
    """Identifies the audio that the model was trained on."""

    @property
    def protocols(self) -> list[ProtocolFields]:
        """Every scoring protocol that it predicts, starting with `protocol`."""
        others = self.settings.get("other_protocols", [])
        if not (isinstance(others, list) and all(isinstance(other, dict) for other in others)):
            raise InvalidModelError(f"'other_protocols' is {others!r:.40}, expected a list of objects")
        return [self.protocol, *others]

    @cached_property
    def label(self) -> str:
        """`name@hash`, with a hash of the whole content. Saved results are matched to a model by it."""
        return self._compute_label(FORMAT)

    def _compute_label(self, format: int) -> str:
        digest = hashlib.sha256(b"".join(self._serialize_members(format).values()))
        return f"{self.name}@{digest.hexdigest()[:12]}"

    def _serialize_members(self, format: int) -> dict[str, bytes]:
        header: dict[str, Any] = {"format": format} | {name: getattr(self, name) for name in _HEADER_TYPES}
        if self.training_fingerprints:
            header["training_fingerprints"] = self.training_fingerprints
        members = {_HEADER_NAME: json.dumps(header, indent=1, allow_nan=False).encode()}
        for name, array in sorted(self.arrays.items()):
            np.save(stream := io.BytesIO(), array, allow_pickle=False)
            members[f"{name}.npy"] = stream.getvalue()
        return members

    def to_bytes(self) -> bytes:
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            for name, content in self._serialize_members(FORMAT).items():
                # ZipInfo's default date is fixed, which makes the output deterministic.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return stream.getvalue()

    def save(self, path: StrPath) -> None:
        write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a file of any format up to `FORMAT`. A migrated model keeps the label that it had."""
        if not Path(path).is_file():
            raise DercastError(
                f"{path}: no such model; use default, paper, or a file from `dercast train`",
                code="invalid_model",
                parameter="model",
                value=str(path),
            )
        with report_invalid_model(path):
            header, arrays = _read_archive(path)
            format = get_setting(header, "format", int)
            if not 1 <= format <= FORMAT:
                raise InvalidModelError(f"format is {format}, and this dercast reads 1 to {FORMAT}")
            fields = {name: get_setting(header, name, kind) for name, kind in _HEADER_TYPES.items()}
            fingerprints = get_setting({"training_fingerprints": []} | header, "training_fingerprints", list)
            if not all(isinstance(name, str) for name in fields["features"] + fingerprints):
                raise InvalidModelError("a feature name or a training fingerprint is not a string")
        file = cls(**fields, arrays=arrays, training_fingerprints=tuple(fingerprints))
        if format == 1:
            label, file = file._compute_label(format), migrate_format_1(file)
            vars(file)["label"] = label  # Fills the cached property, which `replace` does not copy.
        return file


def _read_archive(path: StrPath) -> tuple[Any, dict[str, FloatArray]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if _HEADER_NAME not in archive.namelist():
                raise InvalidModelError(f"{_HEADER_NAME} is missing, so it is not a dercast model")
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise InvalidModelError(f"its content exceeds {MAX_MODEL_BYTES >> 20} MiB")
            header = json.loads(archive.read(_HEADER_NAME))
            json.dumps(header, allow_nan=False)  # Rejects NaN and infinity.
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name != _HEADER_NAME
            }
    except _ARCHIVE_ERRORS as error:
        raise InvalidModelError(f"damaged, or not a dercast model ({error})") from error
    for name, array in arrays.items():
        if array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            raise InvalidModelError(f"array {name!r} contains a value that is not a finite number")
    return header, arrays


def get_setting(settings: Any, name: str, expected_type: Any) -> Any:
    """Return `settings[name]` from a file's header, or raise `InvalidModelError`."""
    if not isinstance(settings, Mapping) or name not in settings:
        raise InvalidModelError(f"{name!r} is missing from its header")
    if not isinstance(settings[name], expected_type):
        type_name = getattr(expected_type, "__name__", expected_type)
        raise InvalidModelError(f"{name!r} is {settings[name]!r:.40}, expected {type_name}")
    return settings[name]


def get_array(
    arrays: Mapping[str, FloatArray], name: str, shape: tuple[int | None, ...], *, positive: bool = False
) -> FloatArray:
    """Return `arrays[name]`, or raise `InvalidModelError`. `None` in `shape` matches any size."""
    if name not in arrays:
        raise InvalidModelError(f"array {name!r} is missing")
    array = arrays[name]
    if array.ndim != len(shape) or any(
        expected not in (None, size) for expected, size in zip(shape, array.shape, strict=True)
    ):
        expected_shape = str(shape).replace("None", "any")
        raise InvalidModelError(f"array {name!r} has shape {array.shape}, expected {expected_shape}")
    if positive and not (array > 0).all():
        raise InvalidModelError(f"array {name!r} has minimum {array.min():g}, expected positive values")
    return array


def get_layers(
    arrays: Mapping[str, FloatArray],
    prefix: str,
    input_size: int,
    output_size: int,
    stack_shape: tuple[int, ...] = (),
) -> Layers:
    """Invert `serialize_layers`, or raise `InvalidModelError`. Each shape starts with `stack_shape`."""
    layers = []
    for depth in takewhile(lambda depth: not depth or f"{prefix}weights{depth}" in arrays, count()):
        size = None if f"{prefix}weights{depth + 1}" in arrays else output_size
        biases = get_array(arrays, f"{prefix}biases{depth}", (*stack_shape, size))
        layers.append(
            (
                get_array(arrays, f"{prefix}weights{depth}", (*stack_shape, input_size, biases.shape[-1])),
                biases,
            )
        )
        input_size = biases.shape[-1]
    return layers


def serialize_layers(prefix: str, layers: Layers) -> dict[str, FloatArray]:
    return {
        f"{prefix}{name}{depth}": array
        for depth, layer in enumerate(layers)
        for name, array in zip(("weights", "biases"), layer, strict=True)
    }


def get_mlp(arrays: Mapping[str, FloatArray], name: str, input_size: int) -> Mlp | None:
    """Invert `serialize_mlp` for a network with one output, or raise `InvalidModelError`."""
    if not any(key.startswith(f"{name}.") for key in arrays):
        return None
    return Mlp(
        get_array(arrays, f"{name}.feature_mean", (input_size,)),
        get_array(arrays, f"{name}.feature_scale", (input_size,), positive=True),
        get_layers(arrays, f"{name}.", input_size, 1),
    )


def serialize_mlp(name: str, mlp: Mlp | None) -> dict[str, FloatArray]:
    if mlp is None:
        return {}
    statistics = {f"{name}.feature_mean": mlp.feature_mean, f"{name}.feature_scale": mlp.feature_scale}
    return statistics | serialize_layers(f"{name}.", mlp.layers)


def validate_features(file: ModelFile, expected_features: list[str], embedder: str | None) -> None:
    """Raise `InvalidModelError` unless `file` has exactly these features, in order, and this embedder."""
    if file.embedder != embedder:
        raise InvalidModelError(f"embedder is {file.embedder!r}, expected {embedder!r}")
    for index, (name, expected) in enumerate(zip_longest(file.features, expected_features)):
        if name != expected:
            raise InvalidModelError(f"feature {index} is {name!r}, expected {expected!r}")
