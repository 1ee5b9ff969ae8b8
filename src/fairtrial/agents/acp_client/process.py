"""An agent's process in the sandbox, as the stream of JSON-RPC messages that the protocol's SDK takes."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fairtrial.agents.clis.readers.base import LINE_LIMIT, Event
from fairtrial.core.errors import InfraError
from fairtrial.core.secrets import mask
from fairtrial.core.text import BoundedOutput, clip, one_line
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.residents import Residents

EXIT_SECONDS = 3
"""For it to end by itself, once its input has ended."""


class AgentProcess:
    def __init__(self, box: Box, argv: Sequence[str], env: Mapping[str, str], listen: Callable[[Event], None]) -> None:
        """`listen` gets each request and notification of the agent's, in order."""
        self.exit_code: int | None = None
        self.breach: str | None = None
        """How it broke the protocol, which ended the conversation."""
        self.stray_line: str | None = None
        """The last line on its stdout that was no message. Several agents print a banner there, and go on well."""
        self.sandbox_error: InfraError | None = None
        self.residents = Residents(box)
        self._listen = listen
        self._stderr = BoundedOutput(2**14)
        self._line = bytearray()
        self._asked: set[object] = set()
        self._input: asyncio.Queue[bytes] = asyncio.Queue()
        self._messages: asyncio.Queue[Event | None] = asyncio.Queue()
        self._task = box.keep_running(self._run(box, argv, env))

    @property
    def has_ended(self) -> bool:
        return self._task.done() or self.breach is not None

    def last_words(self) -> str:
        said = [self._stderr.text().strip(), f"It printed: {self.stray_line}" if self.stray_line else ""]
        return clip(" ".join(filter(None, said)), 2000)

    async def send(self, message: dict[str, Any]) -> None:
        if "method" in message and "id" in message:
            self._asked.add(message["id"])
        self._input.put_nowait(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        return await self._messages.get()

    async def close(self) -> None:
        """As when any agent exits, what its model has started goes on."""
        await self.residents.wake()
        self._input.put_nowait(b"")
        await asyncio.wait([self._task], timeout=EXIT_SECONDS)
        await self.residents.end()
        await asyncio.wait([self._task], timeout=EXIT_SECONDS)
        await self.kill()

    async def kill(self) -> None:
        """With all that it has started."""
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self, box: Box, argv: Sequence[str], env: Mapping[str, str]) -> None:
        try:
            result = await box.exec(argv, env=env, stdin=self._input, on_stdout=self._feed, on_stderr=self._stderr.add)
            self.exit_code = result.exit_code
            self._feed(b"\n")
        except InfraError as error:
            self.sandbox_error = error
        finally:
            self._messages.put_nowait(None)

    def _feed(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, self._line = (self._line + end).decode(errors="replace").strip(), bytearray()
            if line and not self.breach:
                self._read_line(line)
        if not self.breach:
            self._line += rest
            if len(self._line) > LINE_LIMIT:
                self._break_off(f"wrote a line of more than {LINE_LIMIT >> 20} MiB")

    def _read_line(self, line: str) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if isinstance(message, dict) and isinstance(message.get("method"), str):
            self._listen(message)
            # The SDK would drop a whole update for one field that it does not know.
            if "id" in message:
                self._messages.put_nowait(message)
        elif isinstance(message, dict) and self._is_awaited(message):
            self._asked.remove(message["id"])
            self._messages.put_nowait(message)
        elif '"jsonrpc"' in line:
            self._break_off(f"wrote what is no request, update or awaited reply: {one_line(mask(line), 300)}")
        else:
            self.stray_line = one_line(mask(line), 300)

    def _is_awaited(self, reply: Event) -> bool:
        is_sound = "result" in reply or isinstance(reply.get("error"), dict)
        return is_sound and type(reply.get("id")) is int and reply["id"] in self._asked

    def _break_off(self, breach: str) -> None:
        self.breach = breach
        self._messages.put_nowait(None)
