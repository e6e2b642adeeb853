"""Importing a library that dercast does not depend on."""

from importlib import import_module
from types import ModuleType


def import_optional(name: str, feature: str) -> ModuleType:
    """Return the module `name`, or raise `ImportError` with the command that installs it."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{feature} requires {name}; run: pip install {name}", name=name) from error
