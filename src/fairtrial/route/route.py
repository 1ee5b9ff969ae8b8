"""One attempt's road to models. Its agent, its judge and whatever they start all call through it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from typing import TYPE_CHECKING, Any

from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Doing, Event, Logged, Spender
from fairtrial.core.text import clip, one_line
from fairtrial.route.exchange import Exchange
from fairtrial.route.meter import Meter
from fairtrial.route.provider import Provider
from fairtrial.route.upstream import Upstream
from fairtrial.route.waits import Waits

if TYPE_CHECKING:
    from fairtrial.route.forwarding import Call
    from fairtrial.route.relay import Client
    from fairtrial.route.wires.base import Json, Wire

LONG_SILENCE = 3.0
"""A client that stops waiting sooner than this did not want the reply any more."""
PROMPT_REACTION = 1.0
"""An agent that ends its turn this soon after a reply has acted on that, and not on a deadline."""


class Route:
    def __init__(
        self, upstream: Upstream, emit: Callable[[Event], None], may_spend: Callable[[], bool] = lambda: True
    ) -> None:
        """`emit` and `may_spend` are called on the upstream's thread."""
        from fairtrial.route.requests import RequestParser

        self.upstream, self.emit, self.may_spend = upstream, emit, may_spend
        self.waits = Waits()
        self.meter = Meter(upstream, emit)
        self.parser = RequestParser()
        self.exchanges: list[Exchange] = []
        """The agent's, in the order in which they ended."""
        self.newest: Call | None = None
        """The agent's latest call, while it is under way."""
        self.owes_a_status = False
        """An error could not be passed on, since its client had been given signs of life."""
        self.refused: str | None = None
        """The latest request that was no model call, and so was not forwarded."""
        self.doubt: InfraError | None = None
        """The agent did not get all that it asked for, or may not have, so a fail may not be its own."""
        self._start_errand: Callable[[], Future[None]] | None = None
        self._held_tools: set[str] = set()
        self._waited_when_answered = 0.0
        self._under_way: set[Call] = set()

    async def call(
        self,
        provider: Provider,
        wire: "Wire",
        path: str,
        headers: dict[str, str],
        body: bytes,
        *,
        by: Spender,
        client: "Client | None" = None,
    ) -> Exchange:
        """On the upstream's thread. Raises InfraError when no further call of this attempt is worth making."""
        from fairtrial.route.forwarding import Call
        from fairtrial.route.requests import Request

        call = Call(self, Request(provider, wire, path, headers, self.parser.parse(body)), body, client, by)
        if by == "agent" and not call.request.is_aside:
            self._write_off_calls_given_up()
            self._check_patience(provider)
            self.newest = call
        self._under_way.add(call)
        try:
            return await call.make()
        finally:
            self._under_way.discard(call)
            if self.newest is call:
                self.newest = None

    def hold_agents_calls(self) -> None:
        """Between the turns of an agent whose process lives on. No turn would list what a reply then made it do."""
        offers = (_tools_in(each.request.wire, each.request.fields) for each in self.exchanges.copy())
        # The first are surely the agent's. Later ones may be those of a program that it wrote and tried.
        self._held_tools = next(filter(None, offers), set())

    def release_agents_calls(self) -> None:
        self._held_tools = set()

    def before_next_call(self, errand: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """It is run once, on the caller's loop, when a call comes from the sandbox. All calls wait for it."""
        loop = asyncio.get_running_loop()
        self._start_errand = cache(lambda: asyncio.run_coroutine_threadsafe(errand(), loop))

    async def wait_if_held(self, wire: "Wire", body: bytes) -> bool:
        """Returns whether it waited. A server that the agent left may have the key too, but offers other tools."""
        if self._start_errand:
            await asyncio.shield(asyncio.wrap_future(self._start_errand()))
        tools = _tools_in(wire, self.parser.parse(body)) if self._held_tools else None
        if not tools or 2 * len(tools & self._held_tools) <= len(tools):
            return False
        while self._held_tools:
            await asyncio.sleep(0.05)
        return True

    @property
    def is_busy(self) -> bool:
        return any(not call.relay.client_has_left for call in self._under_way.copy())

    def refuse(self, method: str, path: str, provider: Provider) -> None:
        self.refused = f"{method} {path}"
        # Only a CLI's provider names a model, and no CLI needs such a request.
        if provider.model:
            return
        why = f"The model route forwards only model calls, and refused {self.refused}."
        self.emit(Logged("agent", why))
        # Clients probe with a GET, and go on as well without an answer.
        if method == "POST":
            self.doubt = InfraError(f"{why} Make that request with another client.", cause="route")

    def _write_off_calls_given_up(self) -> None:
        """A client with a timeout of its own asks again. The provider cost it that time, and no more from now on."""
        for call in self._under_way:
            if call.sender.heard_at and call.relay.client_has_left:
                if time.monotonic() - call.sender.heard_at > LONG_SILENCE:
                    self.waits.add(since=call.sender.heard_at)
                call.sender.heard_at = None

    def _check_patience(self, provider: Provider) -> None:
        """An agent that keeps giving up and asking again would otherwise never run out of time."""
        from fairtrial.route.patience import patience_seconds

        limit = patience_seconds()
        if not self.is_busy and self.waits.seconds() - self._waited_when_answered > limit:
            raise InfraError(f"{provider.base_url} has answered no call for {spell(limit)}.", cause="provider")

    def silent_for(self) -> float:
        """The longest that a call under way has gone without a word from the model, if the agent may be waiting."""
        from fairtrial.route.side_calls import is_left_behind

        longest, exchanges, now = 0.0, self.exchanges.copy(), time.monotonic()
        for call in self._under_way.copy():
            heard_at = call.sender.heard_at
            if heard_at is not None and not is_left_behind(call.request, heard_at, now, exchanges):
                longest = max(longest, now - heard_at)
        return longest

    def unanswered(self) -> InfraError | None:
        """For an agent that has ended its turn: the provider still owes it a reply, which it gave up on."""
        call = self.newest
        if call is None or call.relay.has_released:
            return None
        heard_at = call.sender.heard_at
        if call.was_held or (heard_at and time.monotonic() - heard_at > LONG_SILENCE):
            address = call.request.provider.base_url
            return InfraError(f"{address} had not answered when the agent stopped waiting.", cause="provider")
        return None

    def went_on_without_newest(self, answer: str) -> bool:
        """Whether the answer that the agent ends its turn with rests on its other calls."""
        call, now = self.newest, time.monotonic()
        answered = [each for each in self.exchanges.copy() if each.answer and not each.failure]
        if call is None or not answered:
            return False
        last = answered[-1]
        assert last.answer
        if last.ended_at > call.began and now - last.ended_at < PROMPT_REACTION and not last.answer.calls:
            # As when a guardrail trips, and the main call is cancelled.
            return True
        said = last.answer.text.strip()
        # A label such as "no" may be part of any apology.
        if said in answer and 2 * len(said) > len(answer) and not last.answer.calls:
            # As when it then asks for a title.
            return True
        # It goes on in the background.
        return not call.relay.client_has_left

    def record(self, exchange: Exchange, by: Spender) -> None:
        event = exchange.event
        exchange.ended_at = time.monotonic()
        if not (exchange.failure and exchange.failure.is_passing):
            self._waited_when_answered = self.waits.seconds()
        if exchange.failure:
            event.error = exchange.failure.what
            if exchange.failure.kind == "refusal":
                event.stop = "refusal"
        elif exchange.answer:
            event.stop = exchange.answer.stop
        self.emit(event)
        self.meter.add(exchange, by)
        if by != "agent" or exchange.is_superseded:
            return
        if exchange.answer and not exchange.failure:
            for call in exchange.answer.calls:
                self.emit(Doing(f"{one_line(call.name, 80)} {one_line(clip(_gist(call.input), 1000), 120)}"))
        self.exchanges.append(exchange)


def _tools_in(wire: "Wire", fields: "Json | None") -> set[str]:
    from fairtrial.route.wires.base import UNREADABLE

    try:
        return {tool["name"] for tool in wire.tools(fields or {})}
    except UNREADABLE:
        return set()


def _gist(arguments: object) -> str:
    if isinstance(arguments, dict):
        return str(arguments.get("command") or arguments.get("cmd") or arguments)
    return str(arguments)
