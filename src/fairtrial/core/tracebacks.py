"""An exception from the user's code, told without fairtrial's own frames."""

import asyncio
import os
import traceback
from pathlib import Path

from fairtrial.core.callers import OURS, Place, is_users, relative
from fairtrial.core.errors import UsageError
from fairtrial.core.text import clip

_PLUMBING = (OURS, "<frozen", os.path.dirname(asyncio.__file__))


def place_of(error: BaseException) -> Place | None:
    """The innermost line of the user's own code."""
    if isinstance(error, SyntaxError) and error.filename and is_users(error.filename):
        return Place(error.filename, error.lineno or 1)
    places = [Place(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return next((place for place in reversed(places) if is_users(place.file)), None)


def summary_of(error: BaseException) -> str:
    if isinstance(error, UsageError):
        return clip(str(error), 4000)
    if isinstance(error, SyntaxError):
        return clip(f"{type(error).__name__}: {error.msg}", 4000)
    if isinstance(error, BaseExceptionGroup):
        return summary_of(error.exceptions[0])
    return clip("".join(traceback.format_exception_only(error)).strip(), 4000)


def trace_of(error: BaseException, root: Path) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_PLUMBING)]
    lines = [f"{relative(frame.filename, root)}:{frame.lineno} in {frame.name}: {frame.line}" for frame in frames]
    return clip("\n".join(lines[-20:]), 4000)
