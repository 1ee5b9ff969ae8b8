"""One attempt's part in the Node process: its calls, its requests, and what becomes of it when the process ends."""

import asyncio
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from fairtrial.authoring.context import Context
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.frontends.base import Host, Retry, current_host
from fairtrial.frontends.typescript.calls import Call, Kind, NodeEnded
from fairtrial.frontends.typescript.errors import to_node
from fairtrial.frontends.typescript.journal import Diverged, Entry, Journal
from fairtrial.frontends.typescript.results import Held
from fairtrial.frontends.typescript.values import Form, from_json

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.runner import Runner

MOST_SHARED_TRIES = 3
_WITH_STATE = ("agent", "setup", "respond", "check")
"""These get `ctx`, and what they keep there is lost with the process."""
_TURNS = ("send", "resume")
_WRITES = ("write_file", "upload")


def current_guest(runner: "Runner") -> "Guest":
    host = current_host.get()
    if host.guest is None:
        host.guest = Guest(runner, host)
    assert isinstance(host.guest, Guest)
    return host.guest


class Guest:
    def __init__(self, runner: "Runner", host: Host) -> None:
        self.runner, self.host, self.id = runner, host, next(runner.numbers)
        self.held, self.journal = Held(), Journal()
        self.c: Context | None = None
        self.has_case = False
        self.calls: list[Call] = []
        self._work: dict[asyncio.Task[None], tuple[Call, Entry]] = {}
        self._is_put_aside = self._is_closed = False

    # Calls into Node

    async def call(self, kind: Kind, function: int, *given: Any) -> Call:
        """Returns once it has ended. `given` is JSON."""
        if kind in _WITH_STATE:
            self.journal.discard()
        for tries_left in reversed(range(2 if kind == "cleanup" else MOST_SHARED_TRIES + 2)):
            call = await self._call_once(kind, function, given)
            assert call.outcome
            if not isinstance(call.outcome[1], NodeEnded) or not tries_left:
                break
            if self._is_put_aside and kind != "cleanup":
                raise asyncio.CancelledError
            if kind == "body":
                self.journal.rewind()
                await self._wait_for(_TURNS)
        if kind == "body" and self.journal.is_replaying:
            self._start_over_for_diverging()
        return call

    async def _call_once(self, kind: Kind, function: int, given: tuple[Any, ...]) -> Call:
        retry = self.host.retry
        is_alone = retry is not None and retry.is_alone
        if not self.runner.seats.take_at_once(self, is_alone):
            with self.host.clock.paused():
                await self.runner.seats.take(self, is_alone)
        try:
            call = self.runner.start(kind, function, given, self)
        except UsageError as error:
            failure = InfraError(f"Node could not be started again. {error}", cause="worker", stops_run=True)
            self.host.give_up(failure)
            raise failure from None
        self.calls.append(call)
        call.future = asyncio.get_running_loop().create_future()
        try:
            await call.future
        except asyncio.CancelledError:
            call.end()
            self.runner.cut_off(self)
            await self._stop_work(call)
            raise
        assert call.outcome
        if self._work and not isinstance(call.outcome[1], NodeEnded):
            # An agent's write belongs to its turn, awaited or not.
            await (self._stop_work(call) if kind in ("body", "check") else self._wait_for(_WRITES, call))
        return call

    async def _wait_for(self, requests: tuple[str, ...], of: Call | None = None) -> None:
        tasks = [task for task, (call, entry) in self._work.items() if entry.request in requests and of in (None, call)]
        if tasks:
            await asyncio.wait(tasks)

    async def _stop_work(self, of: Call) -> None:
        tasks = [task for task, (call, _) in self._work.items() if call is of or of.kind == "body"]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    @property
    def is_waiting_for_node(self) -> bool:
        busy = {call for call, _ in self._work.values()}
        return any(call.outcome is None and call not in busy for call in self.calls)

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

    def entry_for(self, call: Call, request: str, given: list[Any]) -> tuple[Entry, bool]:
        """And whether it is new."""
        if call.kind == "body" and self.journal.is_replaying:
            try:
                return self.journal.take(request, given), False
            except Diverged:
                self._start_over_for_diverging()
                return Entry(request, given, (False, to_node(asyncio.CancelledError(), self.held))), False
        entry = Entry(request, given)
        if call.kind == "body":
            self.journal.add(entry)
        return entry, True

    def begin_work(self, call: Call, entry: Entry, work: Coroutine[Any, Any, Any]) -> None:
        async def answer() -> None:
            try:
                entry.answer = True, await work
            except BaseException as error:
                entry.answer = False, to_node(error, self.held)

        def deliver(task: asyncio.Task[None]) -> None:
            del self._work[task]
            if entry.answer is None:
                # It was cancelled before it began.
                work.close()
                entry.answer = False, to_node(asyncio.CancelledError(), self.held)
            self.runner.deliver(entry)

        task = asyncio.get_running_loop().create_task(answer())
        self._work[task] = call, entry
        task.add_done_callback(deliver)

    # The end

    def node_ended(self, why: str, is_suspect: bool, was_alone: bool) -> None:
        before = self.host.retry
        number = before.number + 1 if before else 1
        retry = Retry(why, number, is_alone=is_suspect or number >= MOST_SHARED_TRIES)
        if is_suspect and was_alone and (not self.journal.is_whole or (before and before.is_alone)):
            self._is_put_aside = True
            self.host.give_up(InfraError(f"{why} No other attempt was running in it.", cause="worker"))
        elif self.journal.is_whole:
            self.host.retry = retry
        else:
            self._is_put_aside = True
            self.host.start_over(retry)

    def _start_over_for_diverging(self) -> None:
        assert self.host.retry
        self._is_put_aside = True
        self.host.start_over(self.host.retry)

    def abort(self) -> None:
        if not self._is_closed:
            self.runner.send("abort", self.id)

    def close(self) -> None:
        self._is_closed = True
        for task in self._work:
            task.cancel()
        self.runner.forget(self)
        self.calls, self.c, self.host.guest = [], None, None
