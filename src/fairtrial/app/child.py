"""Runs the command for a Python caller, in a process of its own.

A process loads a project once and caches much of it. Only a new one is sure to judge the files as they are now,
and to leave the caller's modules, handlers and variables alone.
"""

import asyncio
import codecs
import os
import selectors
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from fairtrial.app.parent import Answer
from fairtrial.app.results import Results
from fairtrial.core.errors import RunError, UsageError

LAST_WORDS = 2000
POLL_SECONDS = 0.2


async def run_command(words: Sequence[str], variables: Mapping[str, str], quiet: bool) -> Results:
    child = _Child(words, variables, quiet)
    try:
        await child.follow()
    except asyncio.CancelledError:
        child.stop()
        # Cancelled again, we leave it to clean up alone.
        await child.follow()
        raise
    finally:
        child.stop()
    return child.results()


class _Child:
    def __init__(self, words: Sequence[str], variables: Mapping[str, str], quiet: bool) -> None:
        try:
            self._loop = asyncio.get_running_loop()
        except RuntimeError:
            raise UsageError("fairtrial.run() must be awaited under asyncio, and not under Trio.") from None
        self._quiet = quiet
        self._printed: asyncio.Queue[tuple[str, str] | None] = asyncio.Queue()
        self._has_ended = False
        self._answer, self._last_words = bytearray(), ""
        self._socket, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = subprocess.Popen(
                    # -P keeps the working folder off the path, as it is for the command.
                    [sys.executable, "-P", "-m", "fairtrial", f"--parent={theirs.fileno()}", *words],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    env=variables,
                    pass_fds=[theirs.fileno()],
                    # Ctrl-C reaches it through us. Were it to arrive twice, it would quit with no cleanup.
                    start_new_session=True,
                )
            except OSError as error:
                self._socket.close()
                raise RunError(f"fairtrial could not be started with {sys.executable}: {error.strerror}.") from None
        # A thread works under any loop, and goes on reading when the loop has been closed.
        threading.Thread(target=self._read, daemon=True, name="fairtrial-run").start()

    def stop(self) -> None:
        """As the first Ctrl-C does."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    async def follow(self) -> None:
        """Print from the caller's own task, by which a notebook knows the cell."""
        while not self._has_ended:
            printed = await self._printed.get()
            if printed is None:
                self._has_ended = True
            elif printed[1] and not self._quiet and (stream := getattr(sys, printed[0])):
                with suppress(OSError, ValueError):
                    stream.write(printed[1])
                    stream.flush()

    def results(self) -> Results:
        try:
            answer = msgspec.msgpack.decode(self._answer, type=Answer)
        except msgspec.DecodeError:
            code = self._process.returncode
            how = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
            advice = "Attempts that ended are recorded, and resume=True goes on from there."
            raise RunError(
                f"The run's process {how}, and gave no result. {advice}\n{self._last_words}".strip()
            ) from None
        if answer.error:
            raise (UsageError if answer.is_usage_error else RunError)(answer.error)
        return Results.at(Path(answer.root), answer.runs, answer.cases)

    def _read(self) -> None:
        try:
            with self._process as process, self._socket, selectors.DefaultSelector() as selector:
                assert process.stdout and process.stderr
                selector.register(process.stdout, selectors.EVENT_READ, "stdout")
                selector.register(process.stderr, selectors.EVENT_READ, "stderr")
                selector.register(self._socket, selectors.EVENT_READ, "answer")
                self._read_to_the_end(selector)
        finally:
            self._tell(None)

    def _read_to_the_end(self, selector: selectors.BaseSelector) -> None:
        decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")}
        while selector.get_map():
            # A process that the user's code forked may hold the pipes for ever.
            has_exited = self._process.poll() is not None
            ready = selector.select(0 if has_exited else POLL_SECONDS)
            if has_exited and not ready:
                return
            if not ready:
                # A notebook's kernel acts on an interrupt only when its loop next wakes.
                self._tell(("stdout", ""))
            for key, _ in ready:
                data = b""
                with suppress(ConnectionError):
                    data = os.read(key.fd, 2**16)
                if not data:
                    selector.unregister(key.fileobj)
                elif key.data == "answer":
                    self._answer += data
                else:
                    text = decoders[key.data].decode(data)
                    if key.data == "stderr":
                        self._last_words = (self._last_words + text)[-LAST_WORDS:]
                    self._tell((key.data, text))

    def _tell(self, printed: tuple[str, str] | None) -> None:
        with suppress(RuntimeError):  # The caller's loop is closed.
            self._loop.call_soon_threadsafe(self._printed.put_nowait, printed)
