"""On whose behalf a file is used, as far as the stack shows."""

from collections.abc import Iterator
from types import FrameType

from fairtrial.core.callers import OURS, WRAPPERS, is_installed, is_users

_CALLERS_OF_AGENTS = (f"{OURS}core/calling.py", f"{OURS}agents/frameworks/", f"{OURS}agents/_")


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def files_from(frame: FrameType) -> Iterator[str]:
    return (each.f_code.co_filename for each in frames_from(frame))


def top_of_an_eval_file(frame: FrameType | None) -> tuple[str, int] | None:
    """Only when none of the application's code is in between, which might keep what it read."""
    for each in frames_from(frame):
        file = each.f_code.co_filename
        if is_users(file) and not file.endswith(".eval.py"):
            return None
        if is_users(file) and each.f_code.co_name == "<module>":
            return file, each.f_lineno
    return None


def asker_of(frame: FrameType) -> str:
    """Our nearest file when the work is ours. Otherwise the nearest that is a library's or the user's."""
    library, wants_source, inspects = "", False, False
    for file in files_from(frame):
        wants_source |= file.endswith("/linecache.py")
        inspects |= file.endswith("/inspect.py")
        if is_users(file):
            # Tracebacks and frameworks read the user's source all the time, and do not pass it to a model.
            return OURS if wants_source and (library or not inspects) else library or file
        if file.endswith("/asyncio/events.py") or file.startswith(_CALLERS_OF_AGENTS):
            break
        if file.startswith(OURS):
            if file not in WRAPPERS:
                return file
        elif is_installed(file):
            library = library or file
    return OURS if wants_source else library or "<unknown>"


def is_searching(frame: FrameType) -> bool:
    """For a module, or for what is installed."""
    for file in files_from(frame):
        if file.startswith("<frozen importlib") or "/importlib/metadata" in file or "/importlib_metadata/" in file:
            return True
        if is_users(file):
            break
    return False
