"""The proxy route: plain HTTP and CONNECT, under the egress policy."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from fairtrial.core.host_proxy import host_proxies, host_proxy_for
from fairtrial.gateway.chaining import CONNECT_SECONDS, ProxyFailure, Streams, forward, open_tunnel
from fairtrial.gateway.egress import Egress, refusal_of_address, refusal_of_name, refusal_through_a_proxy
from fairtrial.gateway.peer import Peer, TooLarge

LOOK_UP_SECONDS = 3
"""Where a proxy can do without it."""
_HOP_HEADERS = (b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive", b"host")

Record = Callable[[str, int, str | None], None]
Fail = Callable[[int, str, str], Awaitable[None]]
ProxyFor = Callable[[str, str, int], str | None]

_unanswered: set[str] = set()
"""Names that the host's name server has kept us waiting for."""


async def serve_proxy(
    peer: Peer,
    request: h11.Request,
    egress: Egress,
    limit: Egress | None,
    record: Record,
    fail: Fail,
    proxy_for: ProxyFor = host_proxy_for,
) -> None:
    """`limit` is a second policy, which a name must pass too."""
    tunnel = request.method == b"CONNECT"
    url = urlsplit(("//" if tunnel else "") + request.target.decode())
    host, port = url.hostname, url.port or (443 if tunnel else 80)
    if not host or not (tunnel or url.scheme == "http"):
        return await peer.answer(400, "the proxy takes http addresses, and CONNECT for https.")
    # Node tunnels plain HTTP too.
    proxy = proxy_for("https" if tunnel and port != 80 else "http", host, port)
    try:
        refusal, addresses = await _decide(egress, limit, host, port, is_chained=proxy is not None)
    except OSError:
        record(host, port, None)
        return await fail(502, host, f"{host} could not be looked up. {host_proxies().passed_over}".strip())
    record(host, port, refusal)
    if refusal:
        return await fail(403, host, f"{host}:{port} was refused: {refusal}.")

    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    # The Host header is ours, or a listed address could front for another site.
    authority = url.netloc.rpartition("@")[2]
    headers = [pair for pair in request.headers.raw_items() if pair[0].lower() not in _HOP_HEADERS]
    headers = [(b"Host", authority.encode()), *headers, (b"Connection", b"close")]
    try:
        if proxy and not tunnel:
            return await forward(proxy, peer, request.method, f"http://{authority}{path}", headers)
        streams = await (open_tunnel(proxy, host, port) if proxy else _connect(addresses, port))
    except ProxyFailure as failure:
        return await fail(502, host, f"{host}:{port} was not reached: the host's proxy {failure}.")
    except TooLarge as error:
        return await peer.answer(413, str(error))
    if streams is None:
        return await fail(502, host, f"{host}:{port} did not answer. {host_proxies().passed_over}".strip())

    reader, writer = streams
    if tunnel:
        peer.writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
    else:
        lines = [b"%s %s HTTP/1.1" % (request.method, path.encode()), *(b"%s: %s" % pair for pair in headers)]
        writer.write(b"\r\n".join([*lines, b"", b""]))
    writer.write(peer.unread)
    outward = asyncio.create_task(_copy(peer.reader, writer))
    try:
        await _copy(reader, peer.writer)
    finally:
        outward.cancel()
        writer.transport.abort()


async def _decide(
    egress: Egress, limit: Egress | None, host: str, port: int, is_chained: bool
) -> tuple[str | None, list[str]]:
    """A refusal, or the addresses that may be tried directly. They are never looked up a second time."""
    if limit and refusal_of_name(limit, host, port):
        return "the task's network_mode does not allow it", []
    if refusal := refusal_of_name(egress, host, port):
        return refusal, []
    if is_chained:
        known = [] if egress == "allow-all" else await _addresses_if_known(host, port)
        return refusal_through_a_proxy(egress, host, port, known), []
    refusals = {each: refusal_of_address(egress, host, port, each) for each in await _addresses(host, port)}
    allowed = [address for address, refusal in refusals.items() if refusal is None]
    return None if allowed else next(iter(refusals.values())), allowed


async def _addresses(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(where[0]) for *_, where in found]


async def _addresses_if_known(host: str, port: int) -> list[str]:
    """Behind a proxy, the host often has no name server that knows the internet."""
    if host in _unanswered:
        return []
    try:
        return await asyncio.wait_for(_addresses(host, port), LOOK_UP_SECONDS)
    except TimeoutError:
        _unanswered.add(host)
    except OSError:
        pass
    return []


async def _connect(addresses: list[str], port: int) -> Streams | None:
    for address in addresses:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS)
    return None


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**18):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
