"""Python's audit events. A hook hears every event of the process and can never be removed, so there is one."""

import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

Listener = Callable[[str, tuple[Any, ...], FrameType], None]
_listeners: dict[str, Listener] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    """It is given the frame that caused the event, and takes the place of any earlier listener."""
    if not _listeners:
        sys.addaudithook(_hook)
    _listeners.update(dict.fromkeys(events, listener))


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        _listeners[event](event, arguments, sys._getframe(1))
