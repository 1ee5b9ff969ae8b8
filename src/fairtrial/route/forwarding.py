"""One model call: it waits its turn, and is tried again until it is answered."""

import asyncio
import time
from typing import TYPE_CHECKING

from fairtrial.core.errors import InfraError
from fairtrial.core.events import Logged, Spender
from fairtrial.route.exchange import Exchange
from fairtrial.route.failures import Failure
from fairtrial.route.pacing import LOOK_SECONDS, TRIES_IN_PLACE, call_numbers
from fairtrial.route.patience import Patience
from fairtrial.route.relay import LATEST_FIRST_SIGN, Client, first_sign_after
from fairtrial.route.requests import Request
from fairtrial.route.sending import Sender

if TYPE_CHECKING:
    from fairtrial.route.route import Route


class Call:
    def __init__(self, route: "Route", request: Request, body: bytes, client: Client | None, by: Spender) -> None:
        self.request = request
        self.sender = Sender(route, request, body, client, by, self._record)
        self.relay = self.sender.relay
        self.was_held = False
        self._route, self._by = route, by
        self._number = self._place = next(call_numbers)
        self._pacer = route.upstream.pacer(request.provider, request.model)
        self.began = time.monotonic()
        self._patience = Patience(self._pacer.pace, self.began)
        self._first_sign_after = first_sign_after(request.headers)
        if route.owes_a_status and by == "agent":
            # It is most likely the same request again, which has waited its turn already.
            self._place, self._first_sign_after = -self._number, LATEST_FIRST_SIGN
            route.owes_a_status = False

    async def make(self) -> Exchange:
        """Returns its last try. Raises InfraError when no further call of this attempt is worth making."""
        self.relay.keep_alive(start=self.began + LATEST_FIRST_SIGN)
        try:
            if not self._pacer.is_free:
                await self._wait(since=self.began, at_least=0)
            while True:
                sent_at = time.monotonic()
                exchange = await self.sender.send(sent_at)
                failure = exchange.failure
                if failure is None or self.request.is_aside:
                    break
                if failure.kind == "account":
                    raise exchange.as_error()
                if self.sender.metered_body and failure.kind == "rejected" and "stream_options" in failure.what:
                    # Not every server that imitates OpenAI takes it.
                    self.sender.metered_body = None
                    continue
                if not failure.is_passing:
                    # It is at work, even if it does not like this request.
                    self.sender.accept(sent_at)
                    break
                self._note_failure(exchange, failure, sent_at)
                if self.relay.has_released or self.relay.client_has_left:
                    # The client has part of this reply, so only the client can ask again.
                    if not exchange.is_superseded:
                        self._route.waits.add(since=sent_at)
                    break
                await self._wait(since=sent_at, at_least=self._pause(failure))
            self.sender.heard_at = None
            await self._hand_over(exchange)
            return exchange
        finally:
            self.relay.stop_signs()

    async def _hand_over(self, exchange: Exchange) -> None:
        failure = exchange.failure
        if failure and self.relay.has_begun and not self.relay.has_released and exchange.event.status != 200:
            # The client was promised a reply. When this one breaks off it asks again, and then gets the status.
            # Should it not ask again, it never had the chance to deal with this error.
            self._route.owes_a_status = True
            if not failure.stops_run:
                exchange.failure = Failure("outage", f"kept the call waiting, and then {failure.what}")
            return
        await self.relay.release_all(end=not exchange.broke_off)

    # Waiting

    def _note_failure(self, exchange: Exchange, failure: Failure, sent_at: float) -> None:
        now = time.monotonic()
        self._pacer.pace.failed(self._number, failure, sent_at, now)
        if self.relay.has_released:
            self._pacer.stream_broke()
        if (giving_up := self._patience.after(failure, sent_at, now)) and not exchange.is_superseded:
            raise exchange.as_error(giving_up.why, stops_run=giving_up.stops_run)
        if self._patience.failures >= TRIES_IN_PLACE:
            self._place = next(call_numbers)

    def _pause(self, failure: Failure) -> float:
        pause, failures = self._patience.pause(failure), self._patience.failures
        # The first few say enough.
        if failures <= 3 or failures % 10 == 0:
            what = f"{self.request.provider.name} {failure.what}; trying again in {pause:.1f}s"
            self._route.emit(Logged("agent", what))
        return pause

    async def _wait(self, since: float, at_least: float) -> None:
        """Off the attempt's clock, which also gets back the time since `since`."""
        self.relay.keep_alive(start=self.began + self._first_sign_after)
        not_before = time.monotonic() + at_least
        with self._route.waits.waiting(since):
            self.sender.heard_at, self.was_held = None, True
            while (left := not_before - time.monotonic()) > 0:
                await asyncio.sleep(min(left, LOOK_SECONDS))
                self._check_it_is_wanted()
            while not await self._pacer.wait_for_turn(self._place, LOOK_SECONDS):
                self._check_it_is_wanted()
                failure = self._pacer.pace.last_failure
                if failure and (giving_up := self._patience.on_provider(time.monotonic())):
                    raise self.sender.exchange(since, failure).as_error(giving_up.why, stops_run=giving_up.stops_run)

    def _check_it_is_wanted(self) -> None:
        if self.relay.client_has_left:
            self._record(self.sender.exchange(time.monotonic(), Failure("outage", "kept the call waiting too long.")))
            raise ConnectionResetError
        if not self._route.may_spend():
            raise InfraError("The run stopped while the call was waiting.", cause="provider")

    def _record(self, exchange: Exchange) -> None:
        exchange.is_superseded = self.relay.client_has_left and self._route.newest is not self
        is_unseen = not (self.relay.has_released or self.relay.client_has_left)
        exchange.is_retried = is_unseen and exchange.failure is not None and exchange.failure.is_passing
        if not self.request.is_aside:
            self._route.record(exchange, self._by)
