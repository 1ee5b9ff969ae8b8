"""One attempt's share of the gateway. The HTTP code loads only when a sandbox first connects."""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.core.turns import EgressDecision, Usage
from fairtrial.gateway.egress import Egress
from fairtrial.route.provider import Provider

if TYPE_CHECKING:
    import aiohttp

MOST_DESTINATIONS = 200


class Upstream:
    """The connections to providers that all attempts of a run share."""

    def __init__(self) -> None:
        self._client: aiohttp.ClientSession | None = None

    def client(self) -> "aiohttp.ClientSession":
        if self._client is None:
            from fairtrial.gateway.model_route import new_client

            self._client = new_client()
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()


@dataclass
class Gate:
    egress: Egress
    client: Callable[[], "aiohttp.ClientSession"]
    provider: Provider | None = None
    may_spend: Callable[[], bool] = lambda: True
    spend: Callable[[Usage], None] = lambda usage: None
    abort: Callable[[InfraError], None] = lambda error: None
    """Told of a failure that the agent cannot get past, so that its own retries are not waited for."""
    note_wait: Callable[[float, str], None] = lambda seconds, why: None
    placeholder_key: str = field(default_factory=lambda: f"placeholder-{os.urandom(12).hex()}")
    last_failure: InfraError | None = None
    """Set while the provider's latest reply is a failure, whatever the agent makes of it."""
    broken_replies: int = 0
    answered: bool = False
    last_heard: dict[object, float] = field(default_factory=dict)
    """For each model call under way, when it was sent or last got a byte."""
    decisions: dict[tuple[str, int, bool], EgressDecision] = field(default_factory=dict)
    _serving: set[asyncio.Task[None]] = field(default_factory=set)
    _model_calls: set[asyncio.Task[None]] = field(default_factory=set)

    def connect(self, connection: socket.socket) -> None:
        task = asyncio.create_task(self._serve(connection))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)
        task.add_done_callback(self._model_calls.discard)
        task.add_done_callback(lambda _: connection.close())

    def is_stalled(self, seconds: float) -> bool:
        """Whether a call is waiting on a provider that has never answered, or has been silent this long."""
        return any(not self.answered or time.monotonic() - heard > seconds for heard in self.last_heard.values())

    async def settle(self) -> None:
        """An agent can exit on a reply's last event, a moment before that reply is metered."""
        if self._model_calls:
            await asyncio.wait(self._model_calls, timeout=2)

    async def close(self) -> None:
        for task in self._serving:
            task.cancel()
        if self._serving:
            await asyncio.wait(self._serving)

    def _record(self, host: str, port: int, refusal: str | None) -> None:
        key = (host, port, refusal is None)
        if key not in self.decisions and len(self.decisions) >= MOST_DESTINATIONS:
            key = ("(other hosts)", 0, refusal is None)
        self.decisions.setdefault(key, EgressDecision(one_line(key[0]), key[1], key[2], refusal or "", 0)).count += 1

    async def _serve(self, connection: socket.socket) -> None:
        import h11

        from fairtrial.gateway.peer import Peer
        from fairtrial.gateway.proxy import serve_proxy

        peer = Peer(*await asyncio.open_connection(sock=connection))
        try:
            with suppress(OSError, ValueError, h11.ProtocolError):
                request = await peer.request()
                if not request.target.startswith(b"/"):
                    await serve_proxy(peer, request, self.egress, self._record)
                elif self.provider:
                    from fairtrial.gateway.model_route import serve_model

                    self._model_calls.add(asyncio.current_task())  # type: ignore[arg-type]
                    await serve_model(peer, request, self, self.provider)
                else:
                    await peer.answer(404, "this agent has no model route.")
                peer.writer.close()
                await peer.writer.wait_closed()
        finally:
            peer.writer.transport.abort()
