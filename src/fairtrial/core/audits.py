"""Python's audit events. A hook hears every event of the process and can never be removed, so there is one."""

import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import FrameType
from typing import Any

Listener = Callable[[str, tuple[Any, ...], FrameType], None]
_listeners: dict[str, list[Listener]] = {}
on_behalf_of: ContextVar[str | None] = ContextVar("on_behalf_of", default=None)
"""The id of the evaluation whose attempt is running."""
UPLOAD = "fairtrial.upload"
"""Our own event. An agent function has copied this path of the host into its sandbox."""
EDITED = "fairtrial.edited"
"""Ours too. The files of the environment with this name have been edited since the run was planned."""
RELAYED = "fairtrial.relayed"
"""Ours too. The user's code in a front end's process is about to do something to a file, or start a program."""


def listen(events: Iterable[str], listener: Listener) -> None:
    """It is given the frame that caused the event. To add it again changes nothing."""
    if not _listeners:
        sys.addaudithook(_hook)
    for event in events:
        if listener not in _listeners.setdefault(event, []):
            _listeners[event].append(listener)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    # A thread that was started on a built-in function has no frame.
    if event in _listeners and (frame := sys._getframe().f_back):
        for listener in _listeners[event]:
            listener(event, arguments, frame)
