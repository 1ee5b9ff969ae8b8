"""The command's end of `fairtrial.run()`: a socket on which it answers, and by whose end it is stopped."""

import os
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from fairtrial.app.rows import CaseTables
from fairtrial.planning.plan import Plan
from fairtrial.results.shapes import RunResult

CLEANUP_SECONDS = 300
"""Nobody can press Ctrl-C again for a teardown that hangs."""


class Answer(msgspec.Struct):
    root: str = ""
    runs: list[RunResult] = []
    cases: CaseTables = msgspec.field(default_factory=CaseTables)
    error: str = ""
    is_usage_error: bool = False


class Parent:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        threading.Thread(target=self._stop_when_asked, daemon=True, name="fairtrial-parent").start()

    def _stop_when_asked(self) -> None:
        """The parent's death counts too, so that nothing goes on spending for nobody."""
        with suppress(OSError):
            self._socket.recv(1)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        time.sleep(CLEANUP_SECONDS)
        os._exit(130)

    def give(self, root: Path, finished: Sequence[tuple[Plan, RunResult]]) -> None:
        self._send(Answer(root=str(root), runs=[run for _, run in finished], cases=CaseTables.of(finished)))

    def fail(self, error: str, is_usage_error: bool) -> None:
        self._send(Answer(error=error, is_usage_error=is_usage_error))

    def _send(self, answer: Answer) -> None:
        with suppress(OSError):
            self._socket.sendall(msgspec.msgpack.encode(answer))
