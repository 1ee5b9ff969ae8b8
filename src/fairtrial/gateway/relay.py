"""A stand-in for the host's proxy, for a program that must get out and must not learn the proxy's login."""

import asyncio
import hmac
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import h11

from fairtrial.core.host_proxy import Proxies
from fairtrial.gateway.chaining import credentials_in
from fairtrial.gateway.peer import Peer
from fairtrial.gateway.proxy import serve_proxy

_CHALLENGE = [("proxy-authenticate", 'Basic realm="fairtrial"'), ("content-length", "0")]


@asynccontextmanager
async def relay_to(proxies: Proxies, host: str) -> AsyncIterator[str]:
    """Gives its address. It listens on loopback, which the program knows as `host`.

    The address has a login of its own, since other users of the machine reach that port too.
    """
    login = f"fairtrial:{os.urandom(16).hex()}"
    wanted = b"Basic " + credentials_in(f"//{login}@{host}")
    serving: set[asyncio.Task[None]] = set()

    async def serve(peer: Peer) -> None:
        try:
            with suppress(OSError, ValueError, h11.ProtocolError):
                request = await peer.request()
                if hmac.compare_digest(dict(request.headers).get(b"proxy-authorization", b""), wanted):
                    await serve_proxy(
                        peer,
                        request,
                        egress="allow-all",
                        limit=None,
                        record=lambda *_: None,
                        fail=lambda status, _, why: peer.answer(status, why),
                        proxy_for=proxies.for_host,
                    )
                else:
                    await peer.begin(407, _CHALLENGE)
                peer.writer.close()
                await peer.writer.wait_closed()
        finally:
            peer.writer.transport.abort()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(serve(Peer(reader, writer)))
        serving.add(task)
        task.add_done_callback(serving.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"http://{login}@{host}:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for task in serving:
            task.cancel()
