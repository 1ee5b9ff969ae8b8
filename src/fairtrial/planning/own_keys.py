"""Masks the keys that the user's code loads by itself, as with `load_dotenv` or a settings class."""

import os
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from fairtrial.core import secrets
from fairtrial.core.audits import RELAYED, listen
from fairtrial.core.callers import is_our_call
from fairtrial.core.errors import UsageError
from fairtrial.planning.root import bindings_in

_TEMPLATES = (".example", ".sample", ".template", ".dist")


def mask_own_keys() -> None:
    secrets.remember_environment()
    listen(["os.putenv"], _hear_variable)
    listen(["open"], _hear_file)
    listen([RELAYED], _hear_relayed_file)


def _hear_variable(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    name, value = map(os.fsdecode, arguments)
    secrets.remember_variable(name, value)


def _hear_file(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    """Not one that fairtrial opens, such as a fixture's, whose values are the task's text."""
    path = os.fsdecode(arguments[0]) if isinstance(arguments[0], str | os.PathLike) else ""
    if ".env" in path and _may_hold_keys(os.path.basename(path)) and not is_our_call(frame):
        # The user's call goes on as it would have.
        with suppress(OSError, ValueError, UsageError):
            _remember_keys_in(Path(path))


def _hear_relayed_file(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    use, path, *_ = arguments
    if use == "read" and _may_hold_keys(os.path.basename(path)):
        with suppress(OSError, ValueError, UsageError):
            _remember_keys_in(Path(path))


def _may_hold_keys(name: str) -> bool:
    return secrets.is_env_file(name) and not name.endswith(_TEMPLATES)


def _remember_keys_in(file: Path) -> None:
    # A pipe could be read only once.
    if file.is_file():
        for binding in bindings_in(file):
            secrets.remember_variable(binding.key or "", binding.value or "")
