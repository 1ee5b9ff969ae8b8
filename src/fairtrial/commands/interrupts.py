"""Ctrl-C, SIGTERM and SIGHUP: the first stops a run in good order, and a second quits at once."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Literal, cast

from fairtrial.core.signals import EXIT_CODES, stop_signals
from fairtrial.reporting.terminal import Terminal

# A launcher such as `uv run` passes the terminal's signal on, so one press can arrive twice.
ONE_PRESS_SECONDS = 0.25

SignalName = Literal["SIGINT", "SIGTERM", "SIGHUP"]


class Interrupts:
    def __init__(self, terminal: Terminal, lasting: bool) -> None:
        """`lasting` keeps the handlers after a run, so that a late signal cannot cut its results short."""
        self._lasting = lasting
        self.received: SignalName | None = None
        self.on_first: Callable[[SignalName], object] = lambda name: None
        self.resume_hint = ""
        self._terminal = terminal
        self._first_at = 0.0

    @contextmanager
    def caught(self) -> Iterator[None]:
        """With plain signal handlers, which run even while something blocks the event loop."""
        usual = {}
        if threading.current_thread() is threading.main_thread():
            for number in stop_signals():
                usual[number] = signal.signal(number, self._handle)
        try:
            yield
        finally:
            self.on_first = lambda name: None
            if not self._lasting:
                for number, handler in usual.items():
                    signal.signal(number, handler)

    def receive(self, name: SignalName) -> None:
        """Only the first counts."""
        if self.received is None:
            self.received, self._first_at = name, time.monotonic()
            self.on_first(name)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        name = cast(SignalName, signal.Signals(number).name)
        if self.received is None:
            self.receive(name)
        elif name == "SIGHUP":
            # A terminal that closes can send several, and none of them is a wish to cut the cleanup short.
            return
        elif time.monotonic() - self._first_at > ONE_PRESS_SECONDS:
            # The journal is whole at every moment, and sandboxes end when their socket does.
            show_cursor = "\x1b[?25h" if self._terminal.settings.ui == "live" else ""
            try:
                os.write(self._terminal.err.fileno(), f"{show_cursor}\nQuit. {self.resume_hint}\n".encode())
            finally:
                os._exit(EXIT_CODES[name])
