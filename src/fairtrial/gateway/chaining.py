"""Goes on through the host's own proxy. Its login is added here, and no reply brings it back."""

import asyncio
import base64
import re
from collections.abc import Sequence
from urllib.parse import quote, unquote_to_bytes, urlsplit

import h11

from fairtrial.core.secrets import MASK
from fairtrial.gateway.peer import Peer

CONNECT_SECONDS = 20
ERROR_LIMIT = 2**20
_NOT_PASSED_BACK = (b"connection", b"proxy-connection", b"keep-alive", b"proxy-authenticate", b"transfer-encoding")
_FRAMING = (b"content-length", b"transfer-encoding", b"expect")

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Headers = Sequence[tuple[bytes, bytes]]


class ProxyFailure(Exception):
    """It says what the host's proxy did."""


def credentials_in(address: str) -> bytes:
    """The login of a proxy's address, as a Proxy-Authorization header has it. Empty when there is none."""
    parts = urlsplit(address)
    if not (parts.username or parts.password):
        return b""
    return base64.b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))


async def open_tunnel(proxy: str, host: str, port: int) -> Streams:
    target = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}").encode()
    reader, writer = await _connect(proxy)
    try:
        request = h11.Request(method=b"CONNECT", target=target, headers=[(b"Host", target), *_login(proxy)])
        writer.write(h11.Connection(h11.CLIENT).send(request) or b"")
        status = await _tunnel_status(reader)
        if not 200 <= status < 300:
            raise _refusal(status)
    except BaseException:
        writer.transport.abort()
        raise
    return reader, writer


async def forward(proxy: str, peer: Peer, method: bytes, url: str, headers: Headers) -> None:
    """One plain request, and nothing that follows it: the proxy would serve a second one that met no policy."""
    if method.upper() == b"TRACE":
        raise ProxyFailure("is sent no TRACE request, whose reply would repeat its login")
    body = await peer.body()
    sent = [(name, value) for name, value in headers if name.lower() not in _FRAMING]
    if body or method in (b"POST", b"PUT", b"PATCH"):
        sent.append((b"Content-Length", b"%d" % len(body)))
    reader, writer = await _connect(proxy)
    http = h11.Connection(h11.CLIENT)

    async def next_event() -> object:
        while (event := http.next_event()) is h11.NEED_DATA:
            http.receive_data(await reader.read(2**18))
        return event

    try:
        request = h11.Request(method=method, target=url.encode(), headers=[*sent, *_login(proxy)])
        for event in (request, h11.Data(data=body), h11.EndOfMessage()):
            writer.write(http.send(event) or b"")
        try:
            while not isinstance(reply := await next_event(), h11.Response):
                pass
        except (OSError, h11.ProtocolError):
            raise ProxyFailure("gave no answer") from None
        if reply.status_code == 407:
            raise _refusal(reply.status_code)
        passed = [(name, value) for name, value in reply.headers.raw_items() if name.lower() not in _NOT_PASSED_BACK]
        if reply.status_code < 400 or method == b"HEAD":
            await peer.begin(reply.status_code, passed)
            while isinstance(chunk := await next_event(), h11.Data):
                await peer.send(bytes(chunk.data))
        else:
            page = b""
            while len(page) < ERROR_LIMIT and isinstance(chunk := await next_event(), h11.Data):
                page += chunk.data
            await peer.begin(reply.status_code, [each for each in passed if each[0].lower() not in _FRAMING])
            await peer.send(_without_login(page, proxy))
        await peer.end()
    finally:
        writer.transport.abort()


async def _connect(proxy: str) -> Streams:
    parts = urlsplit(proxy)
    is_secure = parts.scheme == "https"
    port = parts.port or (443 if is_secure else 80)
    try:
        return await asyncio.wait_for(asyncio.open_connection(parts.hostname, port, ssl=is_secure), CONNECT_SECONDS)
    except OSError as error:
        raise ProxyFailure(f"could not be reached ({error.strerror or type(error).__name__})") from None


async def _tunnel_status(reader: asyncio.StreamReader) -> int:
    try:
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 3 * CONNECT_SECONDS)
    except (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        head = b""
    if found := re.match(rb"HTTP/\S+ +(\d{3})", head):
        return int(found[1])
    raise ProxyFailure("gave no answer")


def _login(proxy: str) -> Headers:
    credentials = credentials_in(proxy)
    return [(b"Proxy-Authorization", b"Basic " + credentials)] if credentials else []


def _refusal(status: int) -> ProxyFailure:
    if status == 407:
        return ProxyFailure("asks for a login (407). Check the one in the host's HTTP_PROXY and HTTPS_PROXY")
    return ProxyFailure(f"answered {status}")


def _without_login(page: bytes, proxy: str) -> bytes:
    """A proxy's page about an error may quote the request."""
    if credentials := credentials_in(proxy).rstrip(b"="):
        for spelling in (credentials, quote(credentials).encode(), quote(credentials, safe="").encode()):
            page = page.replace(spelling, MASK.encode())
    return page
