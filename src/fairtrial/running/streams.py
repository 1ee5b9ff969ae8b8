"""Sends what the user's code prints to the attempt that printed it, a masked line at a time."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import msgspec

from fairtrial.core.events import Logged, Stream
from fairtrial.core.secrets import mask
from fairtrial.core.text import BoundedOutput

LINE_LIMIT = 2**14


class Lines(msgspec.Struct):
    """Whole lines out of pieces, so that a key printed in two parts is still masked."""

    _emit: Callable[[Logged], None]
    _open: dict[Stream, BoundedOutput] = {}

    def add(self, stream: Stream, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = self._open.pop(stream, None) or BoundedOutput(LINE_LIMIT)
            line.add(end)
            self._emit(Logged(stream, mask(line.text()).removesuffix("\r")))
        if rest:
            self._open.setdefault(stream, BoundedOutput(LINE_LIMIT)).add(rest)

    def flush(self) -> None:
        while self._open:
            self.add(next(iter(self._open)), b"\n")


current_lines: ContextVar[Lines | None] = ContextVar("lines", default=None)


class _Routed(io.RawIOBase):
    def __init__(self, stream: Stream, elsewhere: Lines) -> None:
        self._stream, self._elsewhere = stream, elsewhere
        self.name = f"<{stream}>"

    def write(self, data: Any) -> int:
        (current_lines.get() or self._elsewhere).add(self._stream, bytes(data))
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1 if self._stream == "stdout" else 2

    def close(self) -> None:
        """A logging handler that was made during the run may outlive it."""


@contextmanager
def routed_prints(elsewhere: Lines) -> Iterator[None]:
    """`elsewhere` gets what is printed outside any attempt."""
    usual = sys.stdout, sys.stderr
    streams: tuple[Stream, Stream] = ("stdout", "stderr")
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Routed(stream, elsewhere), "utf-8", "replace", write_through=True) for stream in streams
    )
    try:
        yield
    finally:
        sys.stdout, sys.stderr = usual
        elsewhere.flush()
