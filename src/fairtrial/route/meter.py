"""Prices an attempt's calls, and reports what they cost. No reply is kept waiting for the price list to load."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from fairtrial.core.events import Event, Metered, Spender
from fairtrial.core.turns import Usage
from fairtrial.route.exchange import Exchange
from fairtrial.route.prices import priced
from fairtrial.route.upstream import Upstream

if TYPE_CHECKING:
    from fairtrial.route.wires.base import Tokens


class Meter:
    def __init__(self, upstream: Upstream, emit: Callable[[Event], None]) -> None:
        self._upstream, self._emit = upstream, emit
        self._waiting: set[asyncio.Task[None]] = set()

    def add(self, exchange: Exchange, by: Spender) -> None:
        """On the upstream's thread."""
        if not exchange.tokens:
            return
        if self._upstream.has_prices:
            return self._report(exchange, by)
        task = asyncio.create_task(self._report_later(exchange, by))
        self._waiting.add(task)
        task.add_done_callback(self._waiting.discard)

    async def caught_up(self) -> None:
        if self._waiting:
            await self._upstream.run(self._wait())

    async def _wait(self) -> None:
        await asyncio.gather(*self._waiting)

    async def _report_later(self, exchange: Exchange, by: Spender) -> None:
        await self._upstream.warmed_up()
        self._report(exchange, by)

    def _report(self, exchange: Exchange, by: Spender) -> None:
        exchange.event.usage = price_of(exchange.tokens, exchange.request.provider.name)
        self._emit(Metered(exchange.event.usage, by))


def price_of(tokens: "list[Tokens]", provider: str) -> Usage:
    total = Usage()
    for usage, model, extras in tokens:
        total += priced(usage, provider, model or "", **extras)
    return total
