"""Public names that load on first use, so that a command pays only for what its project touches."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def lazily(package: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A module's `__getattr__`. `homes` gives the names that each module under fairtrial holds."""

    def find(name: str) -> object:
        for module, names in homes.items():
            if name in names.split():
                value = getattr(import_module(f"fairtrial.{module}"), name)
                setattr(sys.modules[package], name, value)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
