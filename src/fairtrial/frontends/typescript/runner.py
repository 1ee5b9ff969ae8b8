"""Keeps one Node process going for the whole run, and starts calls in it."""

import asyncio
import atexit
import contextvars
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fairtrial.authoring.declaring import collecting
from fairtrial.core.durations import spell
from fairtrial.core.errors import UsageError
from fairtrial.core.tracebacks import summary_of
from fairtrial.frontends.base import resets
from fairtrial.frontends.typescript.attempts import NodeAttempt
from fairtrial.frontends.typescript.calls import Call, Kind, NodeEnded
from fairtrial.frontends.typescript.child import Child
from fairtrial.frontends.typescript.messages import Messages
from fairtrial.frontends.typescript.seats import Seats
from fairtrial.frontends.typescript.shared_state import SharedState
from fairtrial.frontends.typescript.stalls import LIMIT_VARIABLE, Stalls, limit_outside_attempts

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.declarations import Declarations


class Runner:
    def __init__(self, declarations: "Declarations") -> None:
        self.declarations, self.shared = declarations, SharedState(self._send_with_the_next)
        self.numbers = itertools.count(1)
        self.seats: Seats[NodeAttempt] = Seats()
        self.child: Child | None = None
        self.calls: dict[int, Call] = {}
        self.messages = Messages(self, declarations.requests() | self.shared.requests())
        self._stalls = Stalls()
        self._loaded: list[str] = []
        self._setups: list[int] = []
        """These two are what another process must repeat, to take the place of this one."""
        self._replacing: asyncio.Task[None] | None = None
        self._has_run_code = False
        self._killed_for = ""
        resets.append(self._reset)
        atexit.register(self._close)

    # Planning, which is synchronous

    def load(self, file: str) -> dict[str, Any]:
        """Its exports, each as the form of what the engine made, or None."""
        self.child = self.child or Child(self)
        self.declarations.loading = file
        exports: dict[str, Any] = self.call_now("load", 0, file)
        self._loaded.append(file)
        return exports

    def call_now(self, kind: Kind, function: int, *given: Any) -> Any:
        if self.child is None:
            raise UsageError("Node ended while the run was being planned.")
        call = self._begin(kind, function, given, None)
        if not self.child.serve_until(lambda: call.outcome is not None, limit_outside_attempts()):
            self._kill_for_silence()
        del self.calls[call.id]
        return call.result()

    def _kill_for_silence(self) -> None:
        self.kill(
            f"Node was stuck here for {spell(limit_outside_attempts())}, in an endless loop or an `await` that never "
            f"ends. If it only needs more time, set {LIMIT_VARIABLE}."
        )

    # Calls during a run

    @property
    def is_ready(self) -> bool:
        return self.child is not None and self._replacing is None

    async def get_ready(self) -> None:
        """Raises UsageError when no process can take the place of one that has ended."""
        while not self.is_ready:
            self._replacing = self._replacing or asyncio.create_task(self._replace(), context=contextvars.Context())
            await asyncio.shield(self._replacing)

    def start(self, kind: Kind, function: int, given: Sequence[Any], attempt: NodeAttempt | None) -> Call:
        assert self.child
        self.child.follow()
        self._has_run_code = True
        call = self._begin(kind, function, given, attempt)
        call.ended = asyncio.get_running_loop().create_future()
        return call

    async def call_hook(self, function: int, is_setup: bool) -> None:
        """An experiment's. A teardown that was the victim of what an attempt left behind gets another process."""
        await self.get_ready()
        try:
            await self._call("hook", function)
        except NodeEnded:
            if is_setup:
                raise
            await self.get_ready()
            await self._call("hook", function)
        if is_setup and function not in self._setups:
            self._setups.append(function)

    async def _call(self, kind: Kind, function: int, *given: Any) -> None:
        call = self.start(kind, function, given, None)
        assert call.ended
        try:
            await call.ended
        except asyncio.CancelledError:
            self.cut_off([call])
            raise
        finally:
            del self.calls[call.id]
        call.result()

    def _begin(self, kind: Kind, function: int, given: Sequence[Any], attempt: NodeAttempt | None) -> Call:
        call = Call(next(self.numbers), kind, attempt, contextvars.copy_context())
        self.calls[call.id] = call
        self.send("call", call.id, kind, function, given, attempt and (attempt.id, attempt.live.ctx.n))
        return call

    def send(self, *message: Any) -> None:
        if self.child:
            self.child.send(message)

    def _send_with_the_next(self, *message: Any) -> None:
        if child := self.child:
            child.send_with_the_next(message)

    def forget(self, attempt: NodeAttempt) -> None:
        for call in attempt.calls:
            del self.calls[call.id]
        self.seats.leave(attempt)
        # It only frees memory, unless a call has been cut off.
        (self.send if attempt.was_aborted else self._send_with_the_next)("end", attempt.id)

    # The life of the process

    async def _replace(self) -> None:
        try:
            self.child = Child(self)
            self.declarations.identities.start_again()
            # The engine has the declarations already.
            with collecting():
                for file in self._loaded:
                    self.declarations.loading = file
                    await asyncio.wait_for(self._call("load", 0, file), limit_outside_attempts())
            self.send("renumber", self.declarations.identities.new_numbers())
            for setup in self._setups:
                await self._call("hook", setup)
        except Exception as error:
            self.kill("It could not load the project again.")
            raise UsageError(f"Node could not be started again: {summary_of(error)}") from None
        finally:
            self._replacing = None

    def _reset(self) -> None:
        self._setups = []
        if self._has_run_code:
            self._close()

    def _close(self) -> None:
        if self.child:
            self.child.close()

    def kill(self, why: str) -> None:
        if self.child:
            self._killed_for = why
            self.child.kill()

    def cut_off(self, calls: Sequence[Call]) -> None:
        self._stalls.cut_off(calls)
        self._end_a_stall()

    def _end_a_stall(self) -> None:
        if why := self._stalls.reason_to_kill():
            self.kill(why)

    # What the child reports

    def on_message(self, message: list[Any]) -> None:
        try:
            self.messages.take(message)
        except Exception as error:
            # Node may be waiting for an answer that will now never come.
            self.kill(f"fairtrial has a bug: a message of Node's raised {error!r}.")

    def on_stall(self, owner: int, seconds: float, in_all: float) -> None:
        self._stalls.note(owner, self.calls.get(owner), seconds, in_all, self.seats.taken)
        self._end_a_stall()

    def on_end(self, how: str) -> None:
        why = self._killed_for or f"Node {how}."
        is_explained = bool(self._killed_for) and self._stalls.has_known_cause
        self.child, self._killed_for, self._stalls = None, "", Stalls()
        inside = [attempt for attempt in self.seats.taken if attempt.has_entered]
        for attempt in inside:
            attempt.node_ended(why, is_suspect=not is_explained, was_alone=len(inside) == 1)
        for call in self.calls.values():
            call.end(error=NodeEnded(why))
        for attempt in inside:
            self.seats.leave(attempt)
