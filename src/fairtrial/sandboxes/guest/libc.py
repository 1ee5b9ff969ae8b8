"""The system calls that `os` lacks. `ctypes` itself takes longer to import than the guest takes to start."""

from __future__ import annotations

import _ctypes
import os

_LIBRARY = _ctypes.dlopen(None)  # type: ignore[arg-type, unused-ignore]


def call(name: str, *arguments: int | bytes | None) -> int:
    result: int = _ctypes.call_function(_ctypes.dlsym(_LIBRARY, name), arguments)  # type: ignore[attr-defined, unused-ignore]
    if result < 0:
        raise OSError(f"{name}{arguments} failed")
    return result


def buffer(size: int) -> bytes:
    """Zeros for a call to write over. Nothing else has this object, so it does no harm that bytes never change."""
    return bytes(size)


def address_of(data: bytes) -> int:
    """For a structure that points to it."""
    return id(data) + bytes.__basicsize__ - 1


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, os.fsencode(options))
