"""What all attempts of a run share on their way out: one thread, its connections, and a pacer for each model.

The thread has an event loop of its own. An agent that blocks the attempts' loop, as a synchronous client in an
`async def` does, would otherwise wait for ever on a route that cannot answer.
"""

import asyncio
import concurrent.futures
import contextvars
import sys
import threading
from collections.abc import Coroutine
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from fairtrial.core.collector import loading_modules
from fairtrial.route.provider import Provider

if TYPE_CHECKING:
    import aiohttp

    from fairtrial.route.pacing import Pacer
    from fairtrial.route.stream_ends import StreamEnds

T = TypeVar("T")
CONNECT_SECONDS = 20
SILENCE_SECONDS = 600
THREAD_NAME = "fairtrial-route"


class Upstream:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()
        self._client: aiohttp.ClientSession | None = None
        self._loading: concurrent.futures.Future[None] | None = None
        self._pacers: dict[tuple[str, str, str], Pacer] = {}
        self._stream_ends: dict[tuple[str, str], StreamEnds] = {}

    def submit(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        """Start work on the thread, which itself starts on first use."""
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, daemon=True, name=THREAD_NAME).start()
        # In an empty context, since nothing that happens there is the user's own code at work.
        return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, self._loop)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.submit(work))

    def warm_up(self) -> concurrent.futures.Future[None]:
        """Loading the HTTP code and the prices takes most of a second, which can pass while an agent starts."""

        async def load() -> None:
            from fairtrial.route.prices import has_price

            # At the usual interval, each step of the first model call would wait five milliseconds for the GIL.
            usual = sys.getswitchinterval()
            sys.setswitchinterval(0.0005)
            try:
                with loading_modules():
                    import_module("fairtrial.route.forwarding")
                    # Before the prices, or the first call would load it while they hold the GIL.
                    import_module("h11")
                    self.client()
                    # Calls are served meanwhile.
                    await asyncio.to_thread(has_price, "anthropic", "any model loads the price list")
            finally:
                sys.setswitchinterval(usual)

        self._loading = self._loading or self.submit(load())
        return self._loading

    @property
    def has_prices(self) -> bool:
        """Or nothing is loading them, and the first call that needs them will."""
        return self._loading is None or self._loading.done()

    async def warmed_up(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self.warm_up()))

    async def close(self) -> None:
        if self._loading:
            # The interpreter can crash if it exits while a thread is loading a C extension.
            await asyncio.wait([asyncio.wrap_future(self._loading)])
        if self._loop:
            await self.run(self._close_client())
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def __aenter__(self) -> "Upstream":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def stream_ends(self, server: str, model: str, gives_reasons: bool) -> "StreamEnds":
        """`gives_reasons` is what is known of the server before its first stream."""
        from fairtrial.route.stream_ends import StreamEnds

        return self._stream_ends.setdefault((server, model), StreamEnds(gives_reasons))

    # The rest is for work on the thread.

    def client(self) -> "aiohttp.ClientSession":
        import aiohttp

        if self._client is None:
            self._client = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._client

    def pacer(self, provider: Provider, model: str) -> "Pacer":
        """Providers set their limits for each account and model."""
        from fairtrial.route.pacing import Pacer

        key = (provider.base_url, provider.key.variable, model)
        if key not in self._pacers:
            self._pacers[key] = Pacer()
        return self._pacers[key]

    async def _close_client(self) -> None:
        if self._client:
            await self._client.close()
