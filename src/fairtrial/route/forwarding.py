"""One model call: it waits its turn, goes out with the real key, and is tried again until it is answered."""

import asyncio
import itertools
import os
import random
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from fairtrial.core.durations import seconds, spell
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Logged, ModelCall, Spender
from fairtrial.core.text import one_line
from fairtrial.core.turns import Usage
from fairtrial.route.exchange import Exchange
from fairtrial.route.failures import Failure, asked_wait, kind_of
from fairtrial.route.relay import FIRST_SIGN_SECONDS, Client, Relay
from fairtrial.route.replies import ReplyReader
from fairtrial.route.requests import Request

if TYPE_CHECKING:
    from fairtrial.route.route import Route

PATIENCE = "5m"
NEVER_REACHED_SECONDS = 45.0
"""For an address that has not once taken a connection, which is more often a mistake than an outage."""
SLOW_REPLY_SECONDS = 45.0
"""A call that has met no trouble gets signs of life only this late, since they take the place of its status."""
ERROR_LIMIT = 2**16
_numbers = itertools.count()


def patience() -> float:
    return seconds(os.environ.get("FAIRTRIAL_PATIENCE") or PATIENCE, "FAIRTRIAL_PATIENCE")


class Call:
    def __init__(self, route: "Route", request: Request, body: bytes, client: Client | None, by: Spender) -> None:
        self.heard_at: float | None = None
        """While a try is under way: when it was sent, or when the model last wrote something."""
        self.was_held = False
        self._route, self._request, self._body, self._by = route, request, body, by
        self._number = next(_numbers)
        self._pacer = route.upstream.pacer(request.provider, request.model)
        self._key = request.provider.key.reveal().strip() if request.provider.needs_key else ""
        self._relay = Relay(client, self._key, request.wire.streams(request.path, request.fields or {}))
        self._began = time.monotonic()
        self._failures = 0
        self._first_failed_at: float | None = None

    async def make(self) -> Exchange:
        """Returns its last try. Raises InfraError when no further call of this attempt is worth making."""
        self._relay.keep_alive(start=self._began + SLOW_REPLY_SECONDS)
        try:
            if not self._pacer.is_free:
                await self._wait(since=self._began, at_least=0)
            while True:
                sent_at = time.monotonic()
                exchange = await self._try(sent_at)
                failure = exchange.failure
                if failure is None or self._request.is_aside:
                    break
                if failure.kind == "account":
                    raise exchange.as_error()
                if not failure.is_passing:
                    break
                self._note_failure(exchange, failure, sent_at)
                if self._relay.has_released or self._relay.client_has_left:
                    # The client has part of this reply, so only the client can ask again.
                    self._route.waits.add(since=sent_at)
                    break
                await self._wait(since=sent_at, at_least=self._backoff(failure))
            self.heard_at = None
            await self._hand_over(exchange)
            return exchange
        finally:
            self._relay.stop_signs()

    async def _hand_over(self, exchange: Exchange) -> None:
        if exchange.failure and self._relay.has_begun and not self._relay.has_released and exchange.event.status != 200:
            # The client was promised a reply. When this one breaks off it asks again, and then gets the status.
            return
        await self._relay.release_all(end=not exchange.broke_off)

    # Waiting

    def _note_failure(self, exchange: Exchange, failure: Failure, sent_at: float) -> None:
        now, pace, limit = time.monotonic(), self._pacer.pace, patience()
        self._failures += 1
        self._first_failed_at = self._first_failed_at or now
        if failure.asked_wait > limit:
            raise exchange.as_error(f"It asks for a wait of {spell(failure.asked_wait)}.", stops_run=True)
        pace.failed(self._number, failure, sent_at, now)
        if self._relay.has_released:
            self._pacer.stream_broke()
        retries = os.environ.get("FAIRTRIAL_RETRIES", "")
        if retries.isdecimal() and self._failures > int(retries):
            raise exchange.as_error()
        unreachable = exchange.event.status is None and not pace.has_answered
        if unreachable:
            limit = min(limit, NEVER_REACHED_SECONDS)
        if now - self._first_failed_at > limit:
            raise exchange.as_error(f"It was tried for {spell(limit)}.", stops_run=unreachable or pace.is_down)

    def _backoff(self, failure: Failure) -> float:
        # The jitter keeps concurrent attempts from coming back together.
        backoff = 0.2 * 2.0 ** min(self._failures - 1, 4) * random.SystemRandom().uniform(1, 1.25)
        wait = max(failure.asked_wait, backoff)
        # The first few say enough.
        if self._failures <= 3 or self._failures % 10 == 0:
            what = f"{self._request.provider.name} {failure.what}; trying again in {wait:.1f}s"
            self._route.emit(Logged("agent", what))
        return wait

    async def _wait(self, since: float, at_least: float) -> None:
        """Off the attempt's clock, which also gets back the time since `since`."""
        self._relay.keep_alive(start=self._began + FIRST_SIGN_SECONDS)
        pace, limit = self._pacer.pace, patience()
        with self._route.waits.waiting(since):
            self.heard_at, self.was_held = None, True
            await asyncio.sleep(at_least)
            while not await self._pacer.wait_for_turn(self._number, min(limit, FIRST_SIGN_SECONDS)):
                now = time.monotonic()
                if pace.last_failure and min(now - self._began, pace.failing_for(now)) > limit:
                    what = f"{self._request.provider.base_url} {pace.last_failure.what}"
                    raise InfraError(f"{what} It was tried for {spell(limit)}.", cause="provider", stops_run=True)
        if self._relay.client_has_left:
            self._record(self._exchange(time.monotonic(), Failure("outage", "kept the call waiting too long.")))
            raise ConnectionResetError

    # One try

    async def _try(self, sent_at: float) -> Exchange:
        request = self._request
        self._pacer.pace.sent(sent_at)
        headers = dict(request.headers)
        if self._key:
            headers[request.wire.key_header] = request.wire.key_prefix + self._key
        exchange = self._exchange(sent_at, None)
        self.heard_at = sent_at
        try:
            # A redirect would carry the key to another host.
            posting = self._route.upstream.client().post(
                request.url, headers=headers, data=self._body, allow_redirects=False, proxy=_host_proxy(request.url)
            )
            async with posting as reply:
                exchange.event.status = reply.status
                if 200 <= reply.status < 300:
                    await self._read_reply(reply, exchange, sent_at)
                else:
                    await self._read_error(reply, exchange)
        except (aiohttp.ClientError, TimeoutError) as error:
            why = one_line(str(error) or type(error).__name__)
            exchange.failure = Failure("outage", f"could not be reached: {why}")
            self._relay.start_reply(502, "application/json")
        except asyncio.CancelledError:
            exchange.failure = Failure("outage", "had not finished its reply when the attempt ended.")
            raise
        finally:
            exchange.event.seconds = round(time.monotonic() - sent_at, 4)
            # Before the client sees the end of the reply, since it may exit at once.
            self._record(exchange)
        return exchange

    async def _read_error(self, reply: aiohttp.ClientResponse, exchange: Exchange) -> None:
        body = b""
        while len(body) < ERROR_LIMIT and (chunk := await reply.content.readany()):
            body += chunk
        said = body.decode(errors="replace")
        exchange.event.response = self._route.parser.parse(body) or said
        what = f"answered {reply.status}: {one_line(said, 300)}"
        exchange.failure = Failure(kind_of(reply.status, said), what, asked_wait(reply.headers, said))
        self._relay.start_reply(max(reply.status, 400), "application/json")
        self._relay.hold(body)

    async def _read_reply(self, reply: aiohttp.ClientResponse, exchange: Exchange, sent_at: float) -> None:
        reader = ReplyReader(self._request, streamed=reply.content_type == "text/event-stream")
        self._relay.start_reply(reply.status, reply.headers.get("content-type", "text/plain"))
        # Where streams have been breaking, this one is held until it is whole, so that it can be tried again.
        holds_whole = self._pacer.breaks_streams
        cut, accepted = True, False
        try:
            while not reader.is_over and (chunk := await reply.content.readany()):
                self._relay.hold(chunk)
                if reader.add(chunk):
                    self.heard_at = time.monotonic()
                if reader.has_content and not (reader.is_over or reader.failure or holds_whole):
                    if not accepted:
                        self._pacer.accepted(sent_at)
                        accepted = True
                    await self._relay.release_lines()
                    if self._relay.client_has_left:
                        exchange.abandoned = True
                        return
            cut = False
        except (aiohttp.ClientError, TimeoutError):
            pass
        finally:
            reader.finish(cut)
            exchange.answer, exchange.event.response, exchange.event.usage = (
                reader.answer,
                reader.response,
                reader.usage,
            )
            if not exchange.abandoned:
                exchange.failure = reader.failure
                exchange.broke_off = cut and reader.failure is not None
        if not accepted and not reader.failure:
            self._pacer.accepted(sent_at)

    def _exchange(self, sent_at: float, failure: Failure | None) -> Exchange:
        request = self._request
        event = ModelCall(
            at=sent_at,
            model=request.model,
            request=request.fields if request.fields is not None else self._body.decode(errors="replace"),
            response=None,
            usage=Usage(),
            seconds=0,
            agent="main" if self._by == "agent" else self._by,
        )
        return Exchange(request, event, failure)

    def _record(self, exchange: Exchange) -> None:
        if not self._request.is_aside:
            self._route.record(exchange, self._by)


def _host_proxy(url: str) -> str | None:
    """aiohttp's trust_env would also add a login from ~/.netrc, in place of the key."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc):
        return None
    return getproxies().get(parts.scheme)
