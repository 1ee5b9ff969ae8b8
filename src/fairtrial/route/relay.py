"""Gives a reply to the client that asked for it, and keeps that client waiting for as long as it takes."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

FIRST_SIGN_SECONDS = 4.0
"""Clients give up on a server that says nothing: Gemini CLI after a minute, and httpx after five seconds."""
LATEST_FIRST_SIGN = 45.0
SIGN_SECONDS = 2.0


def first_sign_after(headers: Mapping[str, str]) -> float:
    """As late as the client allows, since signs take the place of the status. The providers' SDKs say how late."""
    timeout = headers.get("x-stainless-read-timeout") or headers.get("x-stainless-timeout", "")
    if re.fullmatch(r"\d+(\.\d+)?", timeout):
        return min(float(timeout) / 2, LATEST_FIRST_SIGN)
    return FIRST_SIGN_SECONDS


class Client(Protocol):
    @property
    def has_left(self) -> bool: ...

    async def begin(self, status: int, headers: Sequence[tuple[str, str]]) -> None: ...

    async def send(self, data: bytes) -> None: ...

    async def end(self) -> None: ...


class Relay:
    """Holds what the provider sends until it is released. While nothing is, the call can be tried again unseen."""

    def __init__(self, client: Client | None, streams: bool) -> None:
        self.has_released = False
        self.has_begun = False
        """The status has been sent, so no other can be."""
        self.leave_out: Callable[[bytes], bool] | None = None
        """Chooses lines of a stream that the client is not given."""
        self._client, self._streams = client, streams
        self._status, self._content_type = 200, ""
        self._held = bytearray()
        self._signs: asyncio.Task[None] | None = None
        self._is_lost = False

    @property
    def client_has_left(self) -> bool:
        return self._is_lost or (self._client is not None and self._client.has_left)

    def start_reply(self, status: int, content_type: str) -> None:
        self._status, self._content_type = status, content_type
        self._held.clear()

    def hold(self, lines: bytes) -> None:
        self._held += lines

    def keep_alive(self, start: float) -> None:
        """Give signs of life from this time on, until something is released."""
        if self._client and not self.has_begun:
            self.stop_signs()
            self._signs = asyncio.create_task(self._give_signs(self._client, start))

    def stop_signs(self) -> None:
        if self._signs:
            self._signs.cancel()
            self._signs = None

    async def release(self) -> None:
        if self._client:
            await self._release(self._client)

    async def release_all(self, end: bool) -> None:
        """Without `end`, the client sees a reply that breaks off."""
        if self._client:
            await self._release(self._client)
            if end:
                with suppress(OSError):
                    await self._client.end()

    async def _release(self, client: Client) -> None:
        self.stop_signs()
        self.has_released = True
        data = bytes(self._held)
        self._held.clear()
        if self.leave_out and self._status == 200 and data.lstrip()[:1] != b"{":
            data = b"".join(line for line in data.splitlines(keepends=True) if not self.leave_out(line))
        await self._send(client, self._status, self._content_type, data)

    async def _give_signs(self, client: Client, start: float) -> None:
        """An empty line means nothing in a stream, nor before JSON. Not every client can read a stream's comment."""
        content_type = "text/event-stream" if self._streams else "application/json"
        await asyncio.sleep(start - time.monotonic())
        while True:
            await self._send(client, 200, content_type, b"\n")
            await asyncio.sleep(SIGN_SECONDS)

    async def _send(self, client: Client, status: int, content_type: str, data: bytes) -> None:
        try:
            if not self.has_begun:
                self.has_begun = True
                await client.begin(status, [("content-type", content_type)])
            await client.send(data)
        except OSError:
            self._is_lost = True
