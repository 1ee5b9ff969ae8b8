"""An exception from the user's code, told without fairtrial's own frames."""

import asyncio
import os
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fairtrial.core.callers import OURS, Place, is_users, relative
from fairtrial.core.errors import ForeignError, UsageError
from fairtrial.core.text import clip

_PLUMBING = (OURS, "<frozen", os.path.dirname(asyncio.__file__))
_FOREIGN_STACK = "fairtrial_stack"


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    text: str


def give_foreign_stack(error: BaseException, frames: Sequence[Frame]) -> None:
    """For an error that has passed through another process. The innermost frame comes last."""
    vars(error)[_FOREIGN_STACK] = frames


def place_of(error: BaseException) -> Place | None:
    """The innermost line of the user's own code."""
    for frame in reversed(getattr(error, _FOREIGN_STACK, ())):
        if "/node_modules/" not in frame.file:
            return Place(frame.file, frame.line)
    if isinstance(error, SyntaxError) and error.filename and is_users(error.filename):
        return Place(error.filename, error.lineno or 1)
    places = [Place(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return next((place for place in reversed(places) if is_users(place.file)), None)


def summary_of(error: BaseException) -> str:
    if isinstance(error, UsageError | ForeignError):
        return clip(str(error), 4000)
    if isinstance(error, SyntaxError):
        return clip(f"{type(error).__name__}: {error.msg}", 4000)
    if isinstance(error, BaseExceptionGroup):
        return summary_of(error.exceptions[0])
    return clip("".join(traceback.format_exception_only(error)).strip(), 4000)


def trace_of(error: BaseException, root: Path) -> str:
    frames = list(getattr(error, _FOREIGN_STACK, ()))
    for each in () if frames else traceback.extract_tb(error.__traceback__):
        if not each.filename.startswith(_PLUMBING):
            frames.append(Frame(each.filename, each.lineno or 0, each.name, each.line or ""))
    lines = [f"{relative(frame.file, root)}:{frame.line} in {frame.function}: {frame.text}" for frame in frames]
    return clip("\n".join(lines[-20:]), 4000)
