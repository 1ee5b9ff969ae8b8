"""One HTTP connection from inside a sandbox."""

import asyncio
import socket
from collections.abc import Sequence

import h11

REQUEST_LIMIT = 64 * 2**20
Headers = Sequence[tuple[str, str]] | Sequence[tuple[bytes, bytes]]


class TooLarge(Exception):
    pass


class Peer:
    """Serves a single request, so that every request meets the policy on its own."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self._http = h11.Connection(h11.SERVER)

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self.reader.read(2**18))
        return event

    async def request(self) -> h11.Request:
        event = await self._next()
        if not isinstance(event, h11.Request):
            raise ConnectionResetError
        return event

    async def body(self) -> bytes:
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := await self._next(), h11.Data):
            body += event.data
            if len(body) > REQUEST_LIMIT:
                raise TooLarge(f"the request is larger than {REQUEST_LIMIT >> 20} MiB.")
        return bytes(body)

    @property
    def has_left(self) -> bool:
        if self.reader.at_eof() or self.writer.is_closing():
            return True
        # The loop that reads this connection may be on another thread, and not have seen its end yet.
        try:
            with self.writer.get_extra_info("socket").dup() as connection:
                return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return isinstance(error, ConnectionError)

    @property
    def unread(self) -> bytes:
        return self._http.trailing_data[0]

    async def begin(self, status: int, headers: Headers) -> None:
        await self._send(h11.Response(status_code=status, headers=[*headers, ("connection", "close")]))

    async def send(self, data: bytes) -> None:
        await self._send(h11.Data(data=data))

    async def end(self) -> None:
        await self._send(h11.EndOfMessage())

    async def answer(self, status: int, body: str | bytes, content_type: str = "text/plain") -> None:
        data = f"fairtrial: {body}\n".encode() if isinstance(body, str) else body
        await self.begin(status, [("content-type", content_type), ("content-length", str(len(data)))])
        await self.send(data)
        await self.end()

    async def _send(self, event: h11.Event) -> None:
        self.writer.write(self._http.send(event) or b"")
        await self.writer.drain()
