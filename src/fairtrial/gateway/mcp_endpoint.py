"""What an agent takes for a remote MCP server. Its address and its headers stay outside the sandbox."""

import os
import re
from collections.abc import AsyncIterator
from urllib.parse import urljoin, urlsplit

import aiohttp
import h11

from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.host_proxy import host_proxy
from fairtrial.core.http_options import TokenMask, revealed_headers, revealed_url, tokens_in_headers, tokens_in_url
from fairtrial.core.remote_mcp import RemoteMcpServer
from fairtrial.core.secrets import Secret
from fairtrial.core.text import one_line
from fairtrial.gateway.peer import REQUEST_LIMIT, Peer
from fairtrial.route.upstream import CONNECT_SECONDS, Upstream

_PASSED = ("accept", "content-type", "mcp-session-id", "mcp-protocol-version")
_ENDPOINT_EVENT = re.compile(rb"event: ?endpoint\s*")


class _Unusable(Exception):
    """The text reads on from the server's name."""


class McpEndpoint:
    def __init__(self, name: str, server: RemoteMcpServer, upstream: Upstream) -> None:
        self.path = f"/mcp/{os.urandom(12).hex()}"
        self._name, self._upstream = name, upstream
        try:
            url, self._headers = revealed_url(server.url), revealed_headers(server.headers)
        except UsageError as error:
            raise InfraError(str(error), cause="environment", stops_run=True) from None
        self._urls = {self.path: url}
        """All that the sandbox can reach with these headers. An older server adds the address to post to."""
        tokens = tokens_in_headers(self._headers)
        if isinstance(server.url, Secret):
            tokens += tokens_in_url(url)
        self._masked = TokenMask(tokens).masked

    def has(self, path: str) -> bool:
        return path in self._urls

    async def serve(self, peer: Peer, request: h11.Request) -> None:
        method, path, body = request.method.decode(), request.target.decode(), await peer.body()
        if method not in ("GET", "POST"):
            return await peer.answer(405, "an MCP server takes GET and POST.")
        given = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        headers = {name: given[name] for name in _PASSED if name in given} | self._headers
        try:
            reply = await self._reply(method, path, headers, body)
        except _Unusable as error:
            why = self._masked(f"The MCP server {self._name!r} {error}".encode())
            return await peer.answer(502, why.decode())
        async with reply:
            kept = [
                (name, self._masked(reply.headers[name].encode()).decode()) for name in _PASSED if name in reply.headers
            ]
            await peer.begin(reply.status, kept)
            try:
                await self._pass_on(reply, peer)
            except _Unusable as error:
                # The status has gone out. The bridge in the sandbox knows this event.
                await peer.send(self._masked(f"\n\nevent: failure\ndata: It {error}\n\n".encode()))
            await peer.end()

    async def _reply(self, method: str, path: str, headers: dict[str, str], body: bytes) -> aiohttp.ClientResponse:
        try:
            reply = await self._send(method, self._urls[path], headers, body)
            if reply.status in (307, 308):
                # Many servers send /mcp on to /mcp/.
                reply.close()
                self._urls[path] = self._on_same_server(self._urls[path], reply.headers.get("location", ""))
                reply = await self._send(method, self._urls[path], headers, body)
            if reply.status < 300:
                return reply
            async with reply:
                said = self._masked(await reply.content.read(2**16)).decode(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Unusable(f"could not be reached: {one_line(str(error) or type(error).__name__)}") from None
        cure = " Check its headers, and the token in them." if reply.status in (401, 403) else ""
        raise _Unusable(f"answered {reply.status}: {one_line(said, 300)}{cure}")

    async def _send(self, method: str, url: str, headers: dict[str, str], body: bytes) -> aiohttp.ClientResponse:
        # A tool may take any time, which the attempt's timeout bounds.
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)
        return await self._upstream.client().request(
            method,
            url,
            headers=headers,
            data=body or None,
            allow_redirects=False,
            proxy=host_proxy(url),
            timeout=timeout,
        )

    def _on_same_server(self, url: str, reference: str) -> str:
        target = urljoin(url, reference)
        if urlsplit(target)[:2] != urlsplit(url)[:2]:
            raise _Unusable(f"points to {one_line(target)}, where its headers are not sent. Give that address as url.")
        return target

    async def _pass_on(self, reply: aiohttp.ClientResponse, peer: Peer) -> None:
        names_endpoint = False
        async for line in _lines_of(reply):
            if names_endpoint and line.startswith(b"data:"):
                path = f"{self.path}/{len(self._urls)}"
                self._urls[path] = self._on_same_server(str(reply.url), line[5:].decode(errors="replace").strip())
                line = f"data: {path}\n".encode()
            names_endpoint = bool(_ENDPOINT_EVENT.fullmatch(line))
            await peer.send(self._masked(line))


async def _lines_of(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Whole lines, so that no token is cut in two. aiohttp's own refuses those above 128 kB."""
    rest = bytearray()
    try:
        while chunk := await reply.content.readany():
            *ends, start = chunk.split(b"\n")
            for end in ends:
                yield bytes(rest) + end + b"\n"
                rest.clear()
            rest += start
            if len(rest) > REQUEST_LIMIT:
                raise _Unusable(f"sent a message of more than {REQUEST_LIMIT >> 20} MiB.")
    except aiohttp.ClientError:
        raise _Unusable("broke off its reply.") from None
    yield bytes(rest)
