"""Keeps one Node process going for the whole run, starts calls in it, and passes on what it asks."""

import asyncio
import atexit
import contextvars
import itertools
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fairtrial.authoring.declaring import collecting
from fairtrial.core.callers import Place, foreign_caller
from fairtrial.core.durations import seconds, spell
from fairtrial.core.errors import UsageError
from fairtrial.core.tracebacks import place_of, summary_of
from fairtrial.frontends.base import resets
from fairtrial.frontends.typescript.calls import Call, Kind, NodeEnded
from fairtrial.frontends.typescript.child import Child
from fairtrial.frontends.typescript.errors import Thrown, from_node, to_node
from fairtrial.frontends.typescript.guest import Guest
from fairtrial.frontends.typescript.journal import Entry
from fairtrial.frontends.typescript.process import Process
from fairtrial.frontends.typescript.requests import OF_AN_ATTEMPT
from fairtrial.frontends.typescript.results import Held
from fairtrial.frontends.typescript.seats import Seats
from fairtrial.frontends.typescript.stalls import Stalls

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.declarations import Declarations

LOAD_SECONDS = 60.0


class Runner:
    def __init__(self, declarations: "Declarations") -> None:
        self.declarations, self.process = declarations, Process(self._send_with_the_next)
        self.numbers = itertools.count(1)
        self.seats: Seats[Guest] = Seats()
        self._of_the_process = declarations.requests() | self.process.requests()
        self._held, self._stalls = Held(), Stalls()
        self._child: Child | None = None
        self._calls: dict[int, Call] = {}
        self.loading = ""
        """The file that was last asked for."""
        self._loaded: list[str] = []
        self._setups: list[int] = []
        """These two are what another process must repeat, to take the place of this one."""
        self._is_used = False
        self._killed_for = ""
        self._context = contextvars.copy_context()
        resets.append(self._reset)
        atexit.register(self._close)

    # Calls

    def load(self, file: str) -> dict[str, Any]:
        """Its exports, each as the form of what the engine made, or None."""
        self.loading = file
        exports: dict[str, Any] = self.call_now("load", 0, file)
        self._loaded.append(file)
        return exports

    @property
    def is_loading(self) -> bool:
        return not self._is_used

    def call_now(self, kind: Kind, function: int, *given: Any) -> Any:
        """For planning, which is synchronous."""
        child, call = self._running_child(), self._begin(kind, function, given, None)
        limit = seconds(os.environ.get("FAIRTRIAL_LOAD_TIMEOUT") or LOAD_SECONDS, "FAIRTRIAL_LOAD_TIMEOUT")
        if not child.serve_until(lambda: call.outcome is not None, limit):
            self._kill(
                f"Node was stuck here for {spell(limit)}, in an endless loop or an `await` that never ends. "
                "If it only needs more time, set FAIRTRIAL_LOAD_TIMEOUT."
            )
        del self._calls[call.id]
        return call.result()

    async def call_hook(self, function: int, is_setup: bool) -> None:
        """An experiment's."""
        call = self.start("hook", function, (), None)
        call.future = asyncio.get_running_loop().create_future()
        try:
            await call.future
        finally:
            self._calls.pop(call.id, None)
        call.result()
        if is_setup and function not in self._setups:
            self._setups.append(function)

    def start(self, kind: Kind, function: int, given: Sequence[Any], guest: Guest | None) -> Call:
        self._running_child().follow()
        self._is_used = True
        return self._begin(kind, function, given, guest)

    def _begin(self, kind: Kind, function: int, given: Sequence[Any], guest: Guest | None) -> Call:
        call = Call(next(self.numbers), kind, guest, contextvars.copy_context())
        self._calls[call.id] = call
        self.send("call", call.id, kind, function, given, guest and [guest.id, guest.host.ctx.n])
        return call

    def send(self, *message: Any) -> None:
        if self._child:
            self._child.send(*message)

    def _send_with_the_next(self, *message: Any) -> None:
        if child := self._child:
            child.send_with_the_next(*message)

    def deliver(self, entry: Entry) -> None:
        if entry.question is not None and entry.answer:
            child, question = entry.question
            if child is self._child:
                self.send("answer", question, *entry.answer)

    def forget(self, guest: Guest) -> None:
        for call in guest.calls:
            self._calls.pop(call.id, None)
        self.seats.leave(guest)
        self.send("end", guest.id)

    # The process

    def _running_child(self) -> Child:
        if self._child is None:
            self._child, self._is_used = Child(self), False
            self._context.copy().run(self._repeat)
        if self._child is None:
            raise UsageError("Node ended as soon as it had loaded the project.")
        return self._child

    def _repeat(self) -> None:
        """The engine has the declarations already."""
        try:
            with collecting():
                for file in self._loaded:
                    self.call_now("load", 0, file)
            for setup in self._setups:
                self.call_now("hook", setup)
        except Exception as error:
            self._kill("It could not load the project again.")
            raise UsageError(f"Loading the project again failed: {summary_of(error)}") from None

    def _reset(self) -> None:
        self._setups = []
        if self._is_used:
            self._close()

    def _close(self) -> None:
        if self._child:
            self._child.close()

    def _kill(self, why: str) -> None:
        if self._child:
            self._killed_for = why
            self._child.kill()

    def on_end(self, how: str) -> None:
        why, is_known = self._killed_for or f"Node {how}.", bool(self._killed_for) and self._stalls.has_known_cause
        self._child, self._killed_for, self._stalls = None, "", Stalls()
        guests = list(self.seats.taken)
        for guest in guests:
            guest.node_ended(why, is_suspect=not is_known, was_alone=len(guests) == 1)
        for call in list(self._calls.values()):
            call.end(error=NodeEnded(why))
        self.seats.empty()

    def on_stall(self, call: int, seconds: float, in_all: float) -> None:
        self._stalls.note(self._calls.get(call), call, seconds, in_all, list(self.seats.taken))
        self._end_a_stall()

    def cut_off(self, guest: Guest) -> None:
        """It has run out of time, or was cancelled."""
        self._stalls.cut_off(guest)
        guest.abort()
        self._end_a_stall()

    def _end_a_stall(self) -> None:
        if why := self._stalls.reason_to_kill():
            self._kill(why)

    # Messages

    def on_message(self, message: list[Any]) -> None:
        kind, call = message[0], self._calls.get(message[1])
        if kind == "returned":
            if call:
                call.loose_ends = message[3]
                call.end(message[2])
        elif kind == "threw":
            self._take_error(call, message[2])
        else:
            # A copy, since a call's own context may be in use further up the stack.
            (call.context if call else self._context).copy().run(self._serve, call, kind, *message[2:])

    def _take_error(self, call: Call | None, thrown: Thrown) -> None:
        """One that escaped from what a finished call had started ends the call that its attempt is in now."""
        guest = call and call.guest
        if call is None or call.outcome:
            loading = (each for each in self._calls.values() if each.kind == "load")
            call = guest.newest_open_call() if guest else next(loading, None)
        if call:
            call.end(error=from_node(thrown, guest.held if guest else self._held))
        elif thrown.get("id") is None and thrown["name"] != "AbortError":
            error = from_node(thrown, self._held)
            at = f" at {place.shown_from(os.getcwd())}" if (place := place_of(error)) else ""
            print(f"warning: outside any running attempt{at}: {summary_of(error)}", file=sys.stderr)

    def _serve(self, call: Call | None, how: str, request: str, given: list[Any], *rest: Any) -> None:
        child, guest = self._child, call and call.guest
        assert child
        if rest and rest[0]:
            foreign_caller.set(Place(*rest[0]))
        entry, is_new = Entry(request, given), True
        if call and guest and request not in self._of_the_process:
            entry, is_new = guest.entry_for(call, request, given)
        if how == "ask later":
            entry.question = child, rest[1]
        if is_new:
            try:
                self._begin_request(call, entry)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt):
                    raise
                entry.answer = False, to_node(error, guest.held if guest else self._held)
        if how == "ask" and entry.answer:
            child.answer(*entry.answer)
        self.deliver(entry)

    def _begin_request(self, call: Call | None, entry: Entry) -> None:
        if serve := self._of_the_process.get(entry.request):
            entry.answer = True, serve(*entry.given)
            return
        if call is None or call.guest is None:
            raise asyncio.CancelledError("The attempt is over.")
        answer = OF_AN_ATTEMPT[entry.request](call.guest, *entry.given)
        if asyncio.iscoroutine(answer):
            call.guest.begin_work(call, entry, answer)
        else:
            entry.answer = True, answer
