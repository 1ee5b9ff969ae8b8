"""One try of a model call: it goes out with the real key, and its reply is read and handed to the relay."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import aiohttp

from fairtrial.core import secrets
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.events import Logged, ModelCall, Spender
from fairtrial.core.host_proxy import host_proxy
from fairtrial.core.http_options import TokenMask, revealed_headers, tokens_in_headers
from fairtrial.core.text import one_line
from fairtrial.core.turns import Usage
from fairtrial.route.estimates import estimated
from fairtrial.route.exchange import Exchange
from fairtrial.route.failures import Failure, asked_wait, kind_of
from fairtrial.route.masking import KeyMask
from fairtrial.route.relay import Client, Relay
from fairtrial.route.replies import ReplyReader
from fairtrial.route.requests import Request
from fairtrial.route.stream_ends import StreamEnd, unfinished
from fairtrial.route.upstream import SILENCE_SECONDS
from fairtrial.route.wires.base import Tokens

if TYPE_CHECKING:
    from fairtrial.route.route import Route

HOLD_SECONDS = 0.5
CLI_HOLD_SECONDS = 30.0
"""Claude Code does not ask again for a reply that breaks off in the middle."""
ERROR_LIMIT = 2**16
UNFINISHED_RETRIES = 2
"""A stream that keeps ending with no finish reason may be whole after all."""


class Sender:
    def __init__(
        self,
        route: "Route",
        request: Request,
        body: bytes,
        client: Client | None,
        by: Spender,
        record: Callable[[Exchange], None],
    ) -> None:
        self.heard_at: float | None = None
        """While a try is under way: when it was sent, or when the model last wrote something."""
        self._route, self._request, self._body, self._by, self._record = route, request, body, by, record
        self._pacer = route.upstream.pacer(request.provider, request.model)
        self._key, self._login = _login_for(request)
        # The key itself is masked as the reply is read.
        others = {name: self._login[name.lower()] for name, _ in request.provider.headers}
        self._masked = TokenMask(tokens_in_headers(others)).masked
        self._accepted_at = 0.0
        self._unfinished_tries = 0
        self.relay = Relay(client, request.streams)
        self.metered_body: bytes | None = None
        """Sent in place of a body that asks for no usage."""
        if request.fields and (fields := request.wire.asking_for_usage(request.fields)):
            self.metered_body = json.dumps(fields).encode()
            self.relay.leave_out = request.wire.is_only_usage

    async def send(self, sent_at: float) -> Exchange:
        request = self._request
        self._pacer.pace.sent(sent_at)
        headers = request.headers | self._login
        exchange = self.exchange(sent_at, None)
        body = self.metered_body or self._body
        self.heard_at = sent_at
        try:
            # A redirect would carry the key to another host.
            posting = self._route.upstream.client().post(
                request.url, headers=headers, data=body, allow_redirects=False, proxy=host_proxy(request.url)
            )
            async with posting as reply:
                exchange.event.status = reply.status
                self._pacer.pace.was_reached = True
                if 200 <= reply.status < 300:
                    await self._read_reply(reply, exchange, sent_at)
                else:
                    await self._read_error(reply, exchange)
        except (aiohttp.ClientError, TimeoutError) as error:
            why = one_line(str(error) or type(error).__name__)
            exchange.failure = Failure("outage", f"could not be reached: {why}")
            self.relay.start_reply(502, "application/json")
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
        # Providers quote a rejected key back.
        mask, fields = KeyMask(self._key), self._route.parser.parse(body)
        mask.add(body, fields)
        mask.flush()
        # A gateway may quote the other headers, and the page of the host's proxy its login.
        said = secrets.mask(mask.masked.decode(errors="replace"))
        exchange.event.response = fields or said
        what = f"answered {reply.status}: {one_line(said, 300)}"
        exchange.failure = Failure(kind_of(reply.status, said), what, asked_wait(reply.headers, said))
        self.relay.start_reply(max(reply.status, 400), "application/json")
        self.relay.hold(said.encode())

    async def _read_reply(self, reply: aiohttp.ClientResponse, exchange: Exchange, sent_at: float) -> None:
        # Not every server names its stream as one.
        may_be_stream = self._request.streams and reply.content_type != "application/json"
        streamed = may_be_stream or reply.content_type == "text/event-stream"
        reader = ReplyReader(self._request, streamed, self._key)
        self.relay.start_reply(reply.status, reply.headers.get("content-type", "text/plain"))
        cut = True
        try:
            await self._pass_on(reply, reader, exchange, sent_at)
            cut = exchange.abandoned
        except (aiohttp.ClientError, TimeoutError):
            pass
        finally:
            reader.finish(cut)
            self.relay.hold(self._masked(reader.take()))
            exchange.answer = reader.answer
            exchange.event.response = reader.response
            exchange.tokens = self._tokens(reader)
            if not exchange.abandoned:
                exchange.failure = reader.failure
                exchange.broke_off = cut and reader.failure is not None
        if reader.end and not exchange.failure:
            self._check_end(reader.end, exchange)
        if not exchange.failure:
            self.accept(sent_at)

    def _check_end(self, end: StreamEnd, exchange: Exchange) -> None:
        provider = self._request.provider
        ends = self._route.upstream.stream_ends(provider.base_url, self._request.model, provider.is_at_usual_url)
        wholeness = ends.read(end)
        if wholeness == "cut" and self._unfinished_tries < UNFINISHED_RETRIES:
            self._unfinished_tries += 1
            exchange.failure = Failure("outage", "cut its reply short: the stream ended with no finish reason.")
        # A client that has part of the stream gets its `[DONE]` too, and so goes on as if all were well.
        if wholeness != "whole" and (self.relay.has_released or not exchange.failure):
            self._route.doubt = unfinished(provider.base_url)

    async def _pass_on(
        self, reply: aiohttp.ClientResponse, reader: ReplyReader, exchange: Exchange, sent_at: float
    ) -> None:
        """Read to the reply's end. A stream is held at first, so that one that breaks can be tried again unseen."""
        holds_whole = self._pacer.breaks_streams
        release_at: float | None = None
        while not reader.is_over:
            chunk = await _next_chunk(reply, None if self.relay.has_released or reader.failure else release_at)
            if chunk == b"":
                return
            if chunk:
                self._take(chunk, reader)
            if not reader.has_content or reader.is_over or reader.failure or holds_whole:
                continue
            if release_at is None:
                self.accept(sent_at)
                release_at = time.monotonic() + self._hold_seconds()
            if chunk is None or time.monotonic() >= release_at:
                await self._release_lines()
            if self.relay.client_has_left:
                exchange.abandoned = True
                return

    def _take(self, chunk: bytes, reader: ReplyReader) -> None:
        has_written = reader.add(chunk)
        self.relay.hold(self._masked(reader.take()))
        if has_written:
            self.heard_at = time.monotonic()
        elif self.heard_at and time.monotonic() - self.heard_at > SILENCE_SECONDS:
            raise TimeoutError

    def _hold_seconds(self) -> float:
        """Only a CLI's provider names a model. Nobody watches a CLI write, but the user's own code may."""
        return CLI_HOLD_SECONDS if self._request.provider.model else HOLD_SECONDS

    def accept(self, sent_at: float) -> None:
        if self._accepted_at != sent_at:
            self._accepted_at = sent_at
            self._pacer.accepted(sent_at)

    async def _release_lines(self) -> None:
        """The time that a client takes to read is no silence of the provider's."""
        heard_at, began, self.heard_at = self.heard_at, time.monotonic(), None
        await self.relay.release()
        self.heard_at = (heard_at or began) + time.monotonic() - began

    def _tokens(self, reader: ReplyReader) -> list[Tokens]:
        has_written = reader.has_content or not (reader.failure or reader.streamed)
        if reader.tokens or not has_written or self._request.is_free:
            return reader.tokens
        provider = self._request.provider.name
        self._route.emit(Logged("agent", f"{provider} gave no usage for a call, so its tokens are estimated."))
        return [Tokens(estimated(self._body, reader.answer), reader.model)]

    def exchange(self, sent_at: float, failure: Failure | None) -> Exchange:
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


def _login_for(request: Request) -> tuple[str, dict[str, str]]:
    """The key, and all the headers that only the route knows."""
    provider, login = request.provider, request.provider.key
    try:
        key = login.reveal().strip() if provider.needs_key else ""
        headers = login.more_headers() | revealed_headers(provider.headers)
    except UsageError as error:
        raise InfraError(str(error), cause="provider", stops_run=True) from None
    if not key.isprintable():
        why = f"{login.variable} has a line break or a control character in it."
        raise InfraError(why, cause="provider", stops_run=True)
    if key and login.is_bearer:
        headers.setdefault("authorization", f"Bearer {key}")
    elif key:
        headers.setdefault(request.wire.key_header, request.wire.key_prefix + key)
    return key, headers


async def _next_chunk(reply: aiohttp.ClientResponse, until: float | None) -> bytes | None:
    """None when that time comes first."""
    if until is None:
        return await reply.content.readany()
    try:
        async with asyncio.timeout(until - time.monotonic()) as limit:
            return await reply.content.readany()
    except TimeoutError:
        if limit.expired():
            return None
        raise
