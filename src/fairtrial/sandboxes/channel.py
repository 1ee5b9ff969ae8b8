"""The host's end of the conversation with a guest."""

import asyncio
import itertools
import socket
from collections.abc import Callable
from contextlib import suppress

from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.sandboxes.guests import Guest

FILE_LIMIT = 256 * 2**20

OnEvent = Callable[[bytes, bytes], None]


def _printed_first(data: bytes) -> InfraError:
    printed = one_line(data.partition(b"\0")[0].decode(errors="replace"))
    cure = "Only the guest may write there. Silence any login banner or start-up script, or send its output to stderr."
    return InfraError(f'The sandbox printed "{printed}" on stdout before its guest began. {cure}', cause="sandbox")


class Channel(asyncio.Protocol):
    """Sends requests, and gives each its events and its reply."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self._ids = itertools.count(1)
        self._waiting: dict[int, tuple[asyncio.Future[list[bytes]], OnEvent | None]] = {}
        self._broken: InfraError | None = None
        self._transport: asyncio.Transport | None = None
        self._unread = bytearray()
        self._request = 0
        self._fields: list[bytes] = []
        self._missing_fields = 0
        self._has_heard = False

    async def open(self) -> list[bytes]:
        """Wait for the guest's greeting."""
        greeting = self._expect(0, None)
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_connection(lambda: self, sock=self.guest.connection)
        self._transport.write(self.guest.program)
        return await greeting

    def send(self, *fields: bytes, on_event: OnEvent | None = None) -> tuple[int, asyncio.Future[list[bytes]]]:
        if self._broken:
            raise InfraError(self._broken.message, cause=self._broken.cause)
        assert self._transport
        request = next(self._ids)
        parts = [request.to_bytes(4), len(fields).to_bytes(4)]
        for field in fields:
            parts += (len(field).to_bytes(4), field)
        self._transport.write(b"".join(parts))
        return request, self._expect(request, on_event)

    @property
    def is_broken(self) -> bool:
        return self._broken is not None

    async def ask(self, *fields: bytes) -> list[bytes]:
        return await self.send(*fields)[1]

    def break_off(self, error: InfraError) -> None:
        """End the guest, and give this error to every request, now and later."""
        self._broken = self._broken or error
        for reply, _ in self._waiting.values():
            if not reply.done():
                reply.set_exception(InfraError(error.message, cause=error.cause))
        self.hang_up()

    def hang_up(self) -> None:
        """The guest exits when its input ends, and takes every process with it."""
        self._broken = self._broken or InfraError("The sandbox is closed.", cause="sandbox")
        for reply, _ in self._waiting.values():
            reply.cancel()
        self._waiting.clear()
        with suppress(OSError):
            self.guest.connection.shutdown(socket.SHUT_RDWR)
        if self._transport:
            self._transport.abort()
        else:
            self.guest.connection.close()

    def _expect(self, request: int, on_event: OnEvent | None) -> asyncio.Future[list[bytes]]:
        reply = asyncio.get_running_loop().create_future()
        self._waiting[request] = (reply, on_event)
        return reply

    def connection_lost(self, error: Exception | None) -> None:
        if not self._broken:
            self.break_off(InfraError(f"The sandbox stopped: {self.guest.last_words()}", cause="sandbox"))

    def data_received(self, data: bytes) -> None:
        # The greeting begins with its number, which is 0.
        if not self._has_heard and data[0]:
            self.break_off(_printed_first(data))
        self._has_heard = True
        self._unread += data
        try:
            while not self._broken and self._read_part():
                if not self._missing_fields:
                    fields, self._fields = self._fields, []
                    self._deliver(self._request, fields[0], fields[1:])
        except (ValueError, LookupError) as error:
            self.break_off(InfraError(f"The sandbox sent what is not a message: {error!r}", cause="sandbox"))

    def _read_part(self) -> bool:
        """A message's head, or one of its fields. False when that has not arrived whole."""
        unread = self._unread
        if not self._missing_fields:
            if len(unread) < 8:
                return False
            self._request, self._missing_fields = int.from_bytes(unread[:4]), int.from_bytes(unread[4:8])
            del unread[:8]
            return True
        if len(unread) < 4:
            return False
        end = 4 + int.from_bytes(unread[:4])
        if end > FILE_LIMIT + 5:
            raise ValueError("an oversized field")
        if len(unread) < end:
            return False
        with memoryview(unread) as view:
            self._fields.append(bytes(view[4:end]))
        del unread[:end]
        self._missing_fields -= 1
        return True

    def _deliver(self, request: int, kind: bytes, fields: list[bytes]) -> None:
        reply, on_event = self._waiting[request]
        if kind in (b"done", b"error"):
            del self._waiting[request]
        if reply.done():
            return
        if kind == b"done":
            reply.set_result(fields)
        elif kind == b"error":
            number, message = int(fields[0]), fields[1].decode(errors="replace")
            reply.set_exception(OSError(number, message) if number else InfraError(message, cause="sandbox"))
        elif on_event:
            try:
                on_event(kind, fields[0])
            except Exception as error:
                reply.set_exception(error)
