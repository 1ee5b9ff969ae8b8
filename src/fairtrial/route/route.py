"""One attempt's road to models. Its agent, its judge and whatever they start all call through it."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from fairtrial.core.events import Doing, Event, Metered, Spender
from fairtrial.core.text import clip, one_line
from fairtrial.route.exchange import Exchange
from fairtrial.route.provider import Provider
from fairtrial.route.upstream import Upstream
from fairtrial.route.waits import Waits

if TYPE_CHECKING:
    from fairtrial.route.forwarding import Call
    from fairtrial.route.relay import Client
    from fairtrial.route.wires.base import Wire

LONG_SILENCE = 30.0


class Route:
    def __init__(self, upstream: Upstream, emit: Callable[[Event], None]) -> None:
        """`emit` is called on the upstream's thread."""
        from fairtrial.route.requests import RequestParser

        self.upstream, self.emit = upstream, emit
        self.waits = Waits()
        self.parser = RequestParser()
        self.exchanges: list[Exchange] = []
        """The agent's, in the order in which they ended."""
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
        self._under_way.add(call)
        try:
            return await call.make()
        finally:
            self._under_way.discard(call)

    def silent_for(self) -> float:
        """The longest that a call under way has gone without a word from the model."""
        heard = [call.heard_at for call in self._under_way.copy()]
        now = time.monotonic()
        return max((now - at for at in heard if at is not None), default=0)

    def keeps_waiting(self) -> bool:
        """Whether a client may have given up on a call that is still under way."""
        return self.silent_for() > LONG_SILENCE or any(call.was_held for call in self._under_way.copy())

    def record(self, exchange: Exchange, by: Spender) -> None:
        event = exchange.event
        exchange.ended_at = time.monotonic()
        if exchange.failure:
            event.error = exchange.failure.what
            if exchange.failure.kind == "refusal":
                event.stop = "refusal"
        elif exchange.answer:
            event.stop = exchange.answer.stop
        self.emit(event)
        if event.usage:
            self.emit(Metered(event.usage, by))
        if by != "agent":
            return
        if exchange.answer and not exchange.failure:
            for call in exchange.answer.calls:
                self.emit(Doing(f"{one_line(call.name, 80)} {one_line(clip(_gist(call.input), 1000), 120)}"))
        self.exchanges.append(exchange)


def _gist(arguments: object) -> str:
    if isinstance(arguments, dict):
        return str(arguments.get("command") or arguments.get("cmd") or arguments)
    return str(arguments)
