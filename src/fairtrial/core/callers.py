"""Where in the user's code a call came from."""

import os
import sys
import sysconfig
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import FrameType

import msgspec

OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
WRAPPERS = frozenset(f"{OURS}agents{os.sep}{name}.py" for name in ("own_clients", "own_calls", "http_libraries"))
"""Our files that stand between the user's code and a library. Their frames do not make the work ours."""
STDLIB = sysconfig.get_path("stdlib") + os.sep


class Place(msgspec.Struct, frozen=True, gc=False):
    file: str
    line: int

    def shown_from(self, root: Path | str) -> str:
        return f"{relative(self.file, root)}:{self.line}"


foreign_caller: ContextVar[Place | None] = ContextVar("foreign caller", default=None)
"""Set while we act on a call that was made in another process."""


def relative(file: str, root: Path | str) -> str:
    return file.removeprefix(f"{root}{os.sep}")


@cache
def is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


@cache
def is_users(file: str) -> bool:
    """False for fairtrial, the standard library, installed packages and generated code."""
    return not (file.startswith((OURS, STDLIB, "<")) or is_installed(file))


@cache
def _is_others(file: str) -> bool:
    return is_users(file) or (is_installed(file) and not file.startswith(OURS))


def caller(ours: int = 1) -> Place:
    """The nearest frame outside fairtrial and the standard library. The nearest `ours` frames are known to be ours."""
    if place := foreign_caller.get():
        return place
    frame: FrameType | None = sys._getframe(ours + 1)
    while frame is not None:
        file = frame.f_code.co_filename
        if _is_others(file):
            return Place(file, frame.f_lineno)
        frame = frame.f_back
    return Place("<unknown>", 0)


def is_our_call(frame: FrameType | None) -> bool:
    """Whether the nearest frame outside the standard library is fairtrial's."""
    while frame and not _is_others(file := frame.f_code.co_filename):
        if file.startswith(OURS):
            return True
        frame = frame.f_back
    return False


def from_caller(path: str | os.PathLike[str]) -> Path:
    """An absolute path: a relative one starts at the folder of the file that wrote it."""
    return Path(os.path.abspath(Path(caller().file).parent / Path(path).expanduser()))
