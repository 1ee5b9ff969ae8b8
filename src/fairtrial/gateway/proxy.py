"""The proxy route: plain HTTP and CONNECT, under the egress policy."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from fairtrial.gateway.egress import Egress, refusal_of_address, refusal_of_name
from fairtrial.gateway.peer import Peer

CONNECT_SECONDS = 20
_HOP_HEADERS = (b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive", b"host")

Record = Callable[[str, int, str | None], None]
Fail = Callable[[int, str, str], Awaitable[None]]


async def serve_proxy(
    peer: Peer, request: h11.Request, egress: Egress, limit: Egress | None, record: Record, fail: Fail
) -> None:
    """`limit` is a second policy, which a name must pass too."""
    tunnel = request.method == b"CONNECT"
    url = urlsplit(("//" if tunnel else "") + request.target.decode())
    host, port = url.hostname, url.port or (443 if tunnel else 80)
    if not host or not (tunnel or url.scheme == "http"):
        return await peer.answer(400, "the proxy takes http addresses, and CONNECT for https.")
    try:
        refusal, addresses = await _decide(egress, limit, host, port)
    except OSError:
        record(host, port, None)
        return await fail(502, host, f"{host} could not be looked up.")
    record(host, port, refusal)
    if refusal:
        return await fail(403, host, f"{host}:{port} was refused: {refusal}.")
    for address in addresses:
        with suppress(OSError):
            reader, writer = await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS)
            break
    else:
        return await fail(502, host, f"{host}:{port} did not answer.")
    if tunnel:
        peer.writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
    else:
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        # The Host header is ours, or a listed address could front for another site.
        lines = [
            b"%s %s HTTP/1.1" % (request.method, path.encode()),
            b"Host: " + url.netloc.rpartition("@")[2].encode(),
        ]
        lines += [b"%s: %s" % pair for pair in request.headers.raw_items() if pair[0].lower() not in _HOP_HEADERS]
        writer.write(b"\r\n".join([*lines, b"Connection: close", b"", b""]))
    writer.write(peer.unread)
    outward = asyncio.create_task(_copy(peer.reader, writer))
    try:
        await _copy(reader, peer.writer)
    finally:
        outward.cancel()
        writer.transport.abort()


async def _decide(egress: Egress, limit: Egress | None, host: str, port: int) -> tuple[str | None, list[str]]:
    """A refusal, or the addresses that may be tried. They are never looked up a second time."""
    if limit and refusal_of_name(limit, host, port):
        return "the task's network_mode does not allow it", []
    if refusal := refusal_of_name(egress, host, port):
        return refusal, []
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    refusals = {str(where[0]): refusal_of_address(egress, host, port, str(where[0])) for *_, where in found}
    allowed = [address for address, refusal in refusals.items() if refusal is None]
    return None if allowed else next(iter(refusals.values())), allowed


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**18):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
