"""A command's stdout and stderr. A write never raises, so it cannot end a run that is being paid for.

Output that was lost is reported when the command ends.
"""

import io
import os
import select
import sys
from typing import Any

_lost: list[OSError] = []


class _Outlet(io.FileIO):
    def __init__(self, descriptor: int, holds_results: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        # A terminal's writes fail only once it has been closed, and then nobody is left to read them.
        self._reports_loss = holds_results and not self.isatty()

    def write(self, data: Any) -> int:
        try:
            return self._write_when_ready(data)
        except (BrokenPipeError, ConnectionResetError):
            pass  # The reader chose to leave, as `head` does.
        except OSError as error:
            if self._reports_loss and not _lost:
                _lost.append(error)
        return len(data)

    def _write_when_ready(self, data: bytes) -> int:
        while True:
            try:
                return os.write(self.fileno(), data)
            except BlockingIOError:
                # Another program that shares the pipe or the terminal has made it non-blocking.
                select.select([], [self], [])


def open_outlet(descriptor: int, *, holds_results: bool) -> io.TextIOWrapper:
    buffered = io.BufferedWriter(_Outlet(descriptor, holds_results))
    return io.TextIOWrapper(buffered, encoding="utf-8", errors="replace", line_buffering=True)


def replace_standard_streams() -> None:
    # The next file to be opened would take a closed stream's number, and get what is written to it.
    # Stdout's stand-in is read-only, so that writing to it counts as a loss.
    for descriptor, mode in ((0, os.O_RDONLY), (1, os.O_RDONLY), (2, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, mode), True)
    sys.stdout = open_outlet(1, holds_results=True)
    sys.stderr = open_outlet(2, holds_results=False)


def report_lost_output() -> bool:
    """Says on stderr that stdout could not be written, if so, and returns whether it did."""
    if not sys.stdout.closed:
        sys.stdout.flush()
    if not _lost:
        return False
    print(f"error: The output cannot be written to stdout: {_lost.pop().strerror}.", file=sys.stderr)
    return True
