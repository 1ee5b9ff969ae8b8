"""One Node process, and the JSON lines that go to and from it on descriptors of their own.

A line is a list of messages. The engine sends `call`, `answer`, `abort`, `end`, `variable`, `renumber` and `exit`,
which runtime/main.ts obeys. Node sends `ask`, `ask later`, `tell`, `tell or end`, `returned` and `threw`. It blocks on
an `ask`, so that `expect` can give its result. The engine blocks on Node only while it plans, and to let it exit.
"""

import asyncio
import contextvars
import json
import os
import select
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.core.trees import tree_digest
from fairtrial.frontends.typescript.node import find_node, installed_loader
from fairtrial.sandboxes.cache import section

RUNTIME = Path(__file__).with_name("runtime")
EXIT_SECONDS = 2.0
LARGEST_BATCH = 64
Message = tuple[Any, ...]


def _line_of(value: object) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:
        # json is several times slower, but takes the lone surrogates that JavaScript's cut strings have.
        return json.dumps(value).encode() + b"\n"


def _messages_in(line: bytearray) -> Any:
    return json.loads(line) if b"\\ud" in line else msgspec.json.decode(line)


class Listener(Protocol):
    def on_message(self, message: list[Any]) -> None: ...

    def on_stall(self, owner: int, seconds: float, in_all: float) -> None:
        """The code of this call has kept Node's event loop from running for some more seconds."""

    def on_end(self, how: str) -> None: ...


class Child:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        node, loader = find_node(), installed_loader()
        (self._up, up), (self._stalls, stalls) = os.pipe(), os.pipe()
        (down, self._down), (answers, self._answers) = os.pipe(), os.pipe()
        theirs = {"up": up, "down": down, "answers": answers, "stalls": stalls}
        # What is compiled holds calls of the runtime, so each version of that has its own.
        compiled = section("typescript") / f"{loader.parent.parent.name}-{tree_digest(RUNTIME)[:12]}"
        settings = theirs | {"loader": str(loader), "cache": str(compiled), "engine": os.getpid()}
        try:
            # In a session of its own, so that Ctrl-C reaches only the engine, which then stops each attempt in order.
            self._process = subprocess.Popen(
                [node, RUNTIME / "start.mjs", json.dumps(settings)],
                stdin=subprocess.DEVNULL,
                pass_fds=list(theirs.values()),
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"{node} could not be started: {error.strerror}.") from None
        finally:
            for descriptor in theirs.values():
                os.close(descriptor)
        os.set_blocking(self._down, False)
        self.is_alive = True
        self._received, self._unsent = bytearray(), bytearray()
        self._outbox: list[Message] = []
        self._will_flush = self._waits_for_room = False
        self._stall = (b"", 0.0)
        self._loop: asyncio.AbstractEventLoop | None = None

    # Sending

    def send(self, message: Message) -> None:
        """Those of one turn of the event loop leave together."""
        self._outbox.append(message)
        if self._loop and not self._will_flush:
            self._will_flush = True
            self._loop.call_soon(self._flush_when_quiet, 0)

    def send_with_the_next(self, message: Message) -> None:
        """From any thread."""
        self._outbox.append(message)

    def answer(self, answer: tuple[bool, Any]) -> None:
        """Node is reading, so this does not wait for long."""
        line = _line_of(answer)
        with suppress(BrokenPipeError):
            while line and self.is_alive:
                line = line[os.write(self._answers, line) :]

    def _flush_when_quiet(self, seen: int) -> None:
        """To wake Node costs more than a turn of the event loop, in which other attempts may add theirs."""
        if self._loop and seen < len(self._outbox) < LARGEST_BATCH:
            self._loop.call_soon(self._flush_when_quiet, len(self._outbox))
        else:
            self._flush()

    def _flush(self) -> None:
        self._will_flush = False
        if not self.is_alive:
            return
        if self._outbox:
            messages, self._outbox = self._outbox, []
            self._unsent += _line_of(messages)
        with suppress(BlockingIOError, BrokenPipeError):
            del self._unsent[: os.write(self._down, self._unsent)]
        if self._loop and bool(self._unsent) != self._waits_for_room:
            self._waits_for_room = not self._waits_for_room
            if self._waits_for_room:
                self._loop.add_writer(self._down, self._flush)
            else:
                self._loop.remove_writer(self._down)

    # Receiving

    def follow(self) -> None:
        """From now on the running event loop serves it."""
        loop = asyncio.get_running_loop()
        if loop is not self._loop:
            self._loop, self._will_flush, self._waits_for_room = loop, False, False
            # The first attempt to come must not lend its context to all that follows.
            contextvars.Context().run(loop.add_reader, self._up, self._receive_if_ready)
            contextvars.Context().run(loop.add_reader, self._stalls, self._receive_stalls)
            os.set_blocking(self._up, False)
            os.set_blocking(self._stalls, False)

    def serve_until(self, is_done: Callable[[], bool], longest_silence: float) -> bool:
        """Blocks. False if it said nothing for that long."""
        while self.is_alive and not is_done():
            self._flush()
            readable, writable, _ = select.select([self._up], [self._down] if self._unsent else [], [], longest_silence)
            if not readable and not writable:
                return False
            if readable:
                self._receive_if_ready()
        # The time that has passed was no attempt's.
        while self.is_alive and select.select([self._stalls], [], [], 0)[0] and os.read(self._stalls, 2**16):
            pass
        return True

    def _receive_if_ready(self) -> None:
        try:
            data = os.read(self._up, 2**16)
        except BlockingIOError:
            return
        if not data:
            return self.kill()
        self._received += data
        if b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in lines:
                for message in _messages_in(line):
                    if self.is_alive:
                        self._listener.on_message(message)

    def _receive_stalls(self) -> None:
        with suppress(BlockingIOError):
            for line in os.read(self._stalls, 2**16).split(b"\n")[:-1]:
                beat, call, seconds = line.split()
                before = self._stall[1] if self._stall[0] == beat + b" " + call else 0
                self._stall = (beat + b" " + call, before + float(seconds))
                if self.is_alive:
                    self._listener.on_stall(int(call), float(seconds), self._stall[1])

    # The end

    def kill(self) -> None:
        """Also for one that has died. The programs that it started end with it."""
        if self.is_alive:
            self._let_go()
            self._listener.on_end(self._reap())

    def close(self) -> None:
        """It may first run its exit hooks."""
        if self.is_alive:
            self.send_with_the_next(("exit",))
            self.serve_until(lambda: False, EXIT_SECONDS)
            self.kill()

    def _let_go(self) -> None:
        self.is_alive = False
        if self._loop and not self._loop.is_closed():
            self._loop.remove_reader(self._up)
            self._loop.remove_reader(self._stalls)
            if self._waits_for_room:
                self._loop.remove_writer(self._down)

    def _reap(self) -> str:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        code = self._process.wait()
        for descriptor in (self._up, self._stalls, self._down, self._answers):
            os.close(descriptor)
        if code == -signal.SIGABRT:
            return "was ended by SIGABRT, as when it runs out of memory"
        return f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
