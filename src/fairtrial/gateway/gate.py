"""One attempt's share of the gateway. It serves on the route's thread, and loads its HTTP code on first use."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from fairtrial.core.events import Connected, Event
from fairtrial.core.text import one_line
from fairtrial.gateway.egress import Egress
from fairtrial.route.upstream import Upstream

if TYPE_CHECKING:
    from fairtrial.gateway.mcp_endpoint import McpEndpoint
    from fairtrial.gateway.model_endpoint import ModelEndpoint

_addresses: set[str] = set()


def is_gates(url: str) -> bool:
    """Whether some attempt's gate listens there."""
    return "/".join(url.split("/")[:3]) in _addresses


def _address_of(listener: asyncio.Server) -> str:
    return f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"


class Gate:
    def __init__(self, egress: Egress, upstream: Upstream, emit: Callable[[Event], None]) -> None:
        self.model: ModelEndpoint | None = None
        """The one that the sandbox reaches."""
        self.mcp_servers: list[McpEndpoint] = []
        self.limit: Egress | None = None
        """A task's own policy, which holds besides the evaluation's."""
        self.last_failure = ""
        """Why a connection was refused or could not be made, since the limit was set."""
        self._egress, self._upstream, self._emit = egress, upstream, emit
        self._serving: set[asyncio.Task[None]] = set()
        self._listeners: list[asyncio.Server] = []
        self._is_used = False

    def connect(self, connection: socket.socket) -> Future[None]:
        """Serve a connection from the sandbox."""

        async def serve() -> None:
            reader, writer = await asyncio.open_connection(sock=connection)
            await self._serve(reader, writer, self.model, self._egress)

        self._is_used = True
        return self._upstream.submit(serve())

    async def listen(self, model: "ModelEndpoint | None") -> str:
        """Serve this endpoint and the MCP servers, but no proxy, on the host's loopback. Returns its address."""

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(asyncio.CancelledError):  # asyncio would log a cancelled handler as an error.
                await self._serve(reader, writer, model, None)

        async def start() -> str:
            self._listeners.append(await asyncio.start_server(serve, "127.0.0.1", 0))
            address = _address_of(self._listeners[-1])
            _addresses.add(address)
            return address

        self._is_used = True
        return await self._upstream.run(start())

    async def close(self) -> None:
        if self._is_used:
            await self._upstream.run(self._stop_serving())

    async def _stop_serving(self) -> None:
        while self._listeners:
            listener = self._listeners.pop()
            _addresses.discard(_address_of(listener))
            listener.close()
        for task in self._serving:
            task.cancel()
        if self._serving:
            await asyncio.wait(self._serving)

    def _mcp_server_at(self, path: str) -> "McpEndpoint | None":
        return next((server for server in self.mcp_servers if server.has(path)), None)

    def _record(self, host: str, port: int, refusal: str | None) -> None:
        self._emit(Connected(one_line(host), port, refusal is None, refusal or ""))

    async def _serve(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        model: "ModelEndpoint | None",
        egress: Egress | None,
    ) -> None:
        import h11

        from fairtrial.gateway.peer import Peer, TooLarge
        from fairtrial.gateway.proxy import serve_proxy

        task = asyncio.current_task()
        assert task
        self._serving.add(task)
        peer = Peer(reader, writer)

        async def fail(status: int, host: str, why: str) -> None:
            # The others were meant for a server in the sandbox that is not up.
            if "." in host and not host.replace(".", "").isdecimal():
                self.last_failure = one_line(why)
            await peer.answer(status, why)

        try:
            with suppress(OSError, ValueError, h11.ProtocolError):
                request = await peer.request()
                if egress is not None and not request.target.startswith(b"/"):
                    await serve_proxy(peer, request, egress, self.limit, self._record, fail)
                elif (endpoint := self._mcp_server_at(request.target.decode()) or model) is None:
                    await peer.answer(404, "this agent has no model route. Give it a provider=.")
                else:
                    try:
                        await endpoint.serve(peer, request)
                    except TooLarge as error:
                        await peer.answer(413, str(error))
                writer.close()
                await writer.wait_closed()
        finally:
            self._serving.discard(task)
            writer.transport.abort()
