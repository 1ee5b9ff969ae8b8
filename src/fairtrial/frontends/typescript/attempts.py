"""One attempt's part in the Node process: its calls, its requests, and what becomes of it when the process ends."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from fairtrial.authoring.context import Context
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.frontends.base import LiveAttempt, Retry, current_attempt
from fairtrial.frontends.typescript.calls import Call, Kind
from fairtrial.frontends.typescript.errors import to_node
from fairtrial.frontends.typescript.request_log import Request, RequestLog
from fairtrial.frontends.typescript.results import Held
from fairtrial.frontends.typescript.values import Form, from_json

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.runner import Runner

MOST_SHARED_TRIES = 3
MOST_CLEANUPS = 2
_WITH_STATE = ("agent", "setup", "respond", "check", "shape")
"""These get `ctx`, and what they keep there is lost with the process."""
_TURNS = ("send", "resume")
_WRITES = ("write_file", "upload")


def current_node_attempt(runner: "Runner") -> "NodeAttempt":
    live = current_attempt.get()
    if live.remote is None:
        live.remote = NodeAttempt(runner, live)
    assert isinstance(live.remote, NodeAttempt)
    return live.remote


class NodeAttempt:
    def __init__(self, runner: "Runner", live: LiveAttempt) -> None:
        self.runner, self.live, self.id = runner, live, next(runner.numbers)
        self.held, self.log = Held(self.id), RequestLog()
        self.c: Context | None = None
        self.has_entered = False
        """Its code has run in the present process."""
        self.calls: list[Call] = []
        self._work: dict[asyncio.Task[None], tuple[Call, Request]] = {}
        self._is_put_aside = self._is_closed = self.was_aborted = False

    # Calls into Node

    async def call(self, kind: Kind, function: int, *given: Any) -> Call:
        """Returns once it has ended. `given` is JSON."""
        if kind in _WITH_STATE:
            self.log.discard()
        call = await self._call_once(kind, function, given)
        while call.is_lost:
            if kind == "cleanup":
                if sum(each.kind == kind for each in self.calls) >= MOST_CLEANUPS:
                    break
            elif self._is_put_aside:
                raise asyncio.CancelledError
            elif kind == "body":
                self.log.rewind()
                await self._wait_for(_TURNS)
            call = await self._call_once(kind, function, given)
        if kind == "body" and self.log.is_replaying:
            self._start_over()
        return call

    async def _call_once(self, kind: Kind, function: int, given: tuple[Any, ...]) -> Call:
        runner, clock = self.runner, self.live.current_clock()
        while not (runner.seats.take_at_once(self, self._must_be_alone) and runner.is_ready):
            with clock.paused():
                await self._wait_for_node()
        self.has_entered = True
        call = runner.start(kind, function, given, self)
        call.clock = clock
        self.calls.append(call)
        assert call.ended
        try:
            await call.ended
        except asyncio.CancelledError:
            call.end()
            self.abort()
            runner.cut_off(self.calls)
            await self._stop_work(call)
            raise
        if self._work and not call.is_lost:
            if kind in ("body", "check"):
                await self._stop_work(call)
            else:
                # An agent's write belongs to its turn, awaited or not.
                await self._wait_for(_WRITES, call)
        return call

    @property
    def _must_be_alone(self) -> bool:
        return self.live.retry is not None and self.live.retry.is_alone

    async def _wait_for_node(self) -> None:
        await self.runner.seats.take(self, self._must_be_alone)
        try:
            await self.runner.get_ready()
        except UsageError as error:
            failure = InfraError(str(error), cause="worker", stops_run=True)
            self.live.give_up(failure)
            raise failure from None

    async def _wait_for(self, names: tuple[str, ...], of: Call | None = None) -> None:
        tasks = [task for task, (call, request) in self._work.items() if request.name in names and of in (None, call)]
        if tasks:
            await asyncio.wait(tasks)

    async def _stop_work(self, of: Call) -> None:
        tasks = [task for task, (call, _) in self._work.items() if call is of or of.kind == "body"]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    def give_back(self, seconds: float) -> None:
        """For which another's code has blocked Node. They are lost only if a call was not waiting for the engine."""
        busy = {call for call, _ in self._work.values()}
        for call in reversed(self.calls):
            if call.outcome is None and call not in busy and call.clock:
                return call.clock.give_back(seconds)

    def newest_open_call(self) -> Call | None:
        return next((call for call in reversed(self.calls) if call.outcome is None), None)

    # Requests from Node

    def from_json(self, data: Any) -> Any:
        return from_json(data, self.read)

    def read(self, form: Form) -> Any:
        if form["$"] == "made":
            return self.runner.declarations.made[form["id"]]
        if form.get("attempt") != self.id:
            raise UsageError("This value belongs to another attempt. Each attempt must keep its own.")
        return self.c if form["$"] == "c" else self.held[form["id"]]

    def logged(self, call: Call, request: Request) -> Request:
        """The request itself, or the one that it repeats."""
        if call.kind != "body":
            return request
        if not self.log.is_replaying:
            self.log.add(request)
            return request
        if earlier := self.log.take(request):
            return earlier
        self._start_over()
        return Request(request.name, [], None, answer=(False, to_node(asyncio.CancelledError(), None)))

    def begin_work(self, call: Call, request: Request, work: Coroutine[Any, Any, Any]) -> None:
        def deliver(task: asyncio.Task[Any]) -> None:
            del self._work[task]
            error = asyncio.CancelledError() if task.cancelled() else task.exception()
            request.answer = (False, to_node(error, self.held)) if error else (True, task.result())
            self.runner.messages.deliver(request)

        task = asyncio.Task(work)
        self._work[task] = call, request
        task.add_done_callback(deliver)

    # The end

    def node_ended(self, why: str, is_suspect: bool, was_alone: bool) -> None:
        is_the_cause = is_suspect and was_alone and (self._must_be_alone or not self.log.is_whole)
        number = self.live.retry.number + 1 if self.live.retry else 1
        self.live.retry = Retry(why, number, is_alone=is_suspect or number >= MOST_SHARED_TRIES)
        self.has_entered = False
        if is_the_cause:
            self._is_put_aside = True
            self.live.give_up(InfraError(f"{why} No other attempt was running in it.", cause="worker"))
        elif not self.log.is_whole:
            self._start_over()

    def _start_over(self) -> None:
        assert self.live.retry
        self._is_put_aside = True
        self.live.start_over(self.live.retry)

    def abort(self) -> None:
        if not self._is_closed:
            self.was_aborted = True
            self.runner.send("abort", self.id)

    def close(self) -> None:
        self._is_closed = True
        for task in self._work:
            task.cancel()
        self.runner.forget(self)
        self.calls, self.c, self.live.remote = [], None, None
