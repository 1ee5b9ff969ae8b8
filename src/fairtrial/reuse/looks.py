"""What code learns of a file without opening it: whether it exists, its size and its time.

Python raises no audit event for this, so `exp` wraps the three functions that all such questions go through.
"""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, update_wrapper
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from fairtrial.core.audits import Listener
from fairtrial.core.callers import OURS, is_installed, is_users
from fairtrial.core.secrets import is_env_file
from fairtrial.reuse.askers import frames_from
from fairtrial.reuse.files import MISSING, Files
from fairtrial.reuse.places import is_signal

LOOK = "fairtrial.look"
Aspect = Literal["exists", "size", "time"]
_LABELS: dict[Aspect, str] = {"exists": "whether {} exists", "size": "the size of {}", "time": "the time of {}"}
_USED_AS: dict[Aspect, re.Pattern[bytes]] = {
    "size": re.compile(rb"\b(st_size|getsize)\b"),
    "time": re.compile(rb"\b(st_[mc]time(_ns)?|st_birthtime|get[mc]time)\b"),
}
_INCIDENTAL = {"resolve", "realpath", "makedirs", "mkdir", "rmtree", "copy", "copy2", "copyfile", "copytree"}
_INCIDENTAL |= {"shouldRollover", "doRollover"}
_TELLING_ALL = {"stat", "lstat", "getsize", "getmtime", "getctime"}


@contextmanager
def hearing_looks(hear: Listener) -> Iterator[None]:
    originals = {name: getattr(os, name) for name in ("stat", "lstat", "access")}
    vars(os).update({name: _Heard(function, hear) for name, function in originals.items()})
    try:
        yield
    finally:
        vars(os).update(originals)


class _Heard:
    """Like the built-in that it stands for, it can be pickled, is in `os.supports_fd`, and never becomes a method."""

    def __init__(self, function: Callable[..., Any], hear: Listener) -> None:
        self._function, self._hear = function, hear
        update_wrapper(self, function)
        self.__module__ = "os"

    def __call__(self, path: Any, *others: Any, **options: Any) -> Any:
        frame = sys._getframe().f_back
        is_a_path = isinstance(path, str | bytes | os.PathLike) and options.get("dir_fd") is None
        if is_a_path and frame and not frame.f_code.co_filename.startswith(OURS):
            self._hear(LOOK, (path,), frame)
        return self._function(path, *others, **options)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._function

    def __hash__(self) -> int:
        return hash(self._function)

    def __reduce__(self) -> str:
        return self._function.__name__


def kind_of_look(frame: FrameType) -> Literal["incidental", "search", "existence", "all"]:
    """What the function of the standard library that was called passes on of the answer."""
    called = "stat"
    for each in frames_from(frame):
        if is_users(each.f_code.co_filename) or is_installed(each.f_code.co_filename):
            break
        called = each.f_code.co_name
        if called in _INCIDENTAL:
            return "incidental"
    if called == "which":
        return "search"
    return "all" if called in _TELLING_ALL else "existence"


@cache
def aspects_used_in(source: str) -> list[Aspect]:
    """`stat` tells all of them at once, so only the code that called it shows which ones matter."""
    with suppress(OSError):
        text = Path(source).read_bytes()
        return [aspect for aspect, pattern in _USED_AS.items() if pattern.search(text)]
    return []


def fact_of(aspect: Aspect, path: str, files: Files) -> str:
    try:
        facts = os.stat(path)
    except (OSError, ValueError):
        return MISSING
    if stat.S_ISDIR(facts.st_mode):
        return str(facts.st_mtime_ns) if aspect == "time" else "folder"
    holds_only_keys = is_env_file(os.path.basename(path)) and files.digest(path) == MISSING
    if holds_only_keys or (os.path.isabs(files.name_of(path)) and is_signal(path, facts)):
        return MISSING
    return {"exists": "file", "size": str(facts.st_size), "time": str(facts.st_mtime_ns)}[aspect]


def with_aspect(aspect: Aspect, name: str) -> str:
    """The name of a sighting. No file's name holds a NUL."""
    return f"{aspect}\0{name}"


def split_aspect(name: str) -> tuple[Aspect | None, str]:
    start, _, file = name.rpartition("\0")
    return next((aspect for aspect in _LABELS if aspect == start), None), file


def label_of(aspect: Aspect, name: str) -> str:
    return _LABELS[aspect].format(name)
