"""Takes each message of Node's to the call or the attempt that it concerns."""

import asyncio
import contextvars
import os
import sys
from collections.abc import Callable, Mapping
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from fairtrial.core.callers import Place, foreign_caller
from fairtrial.core.tracebacks import place_of, summary_of
from fairtrial.frontends.typescript.calls import Call
from fairtrial.frontends.typescript.errors import Thrown, from_node, to_node
from fairtrial.frontends.typescript.request_log import Request
from fairtrial.frontends.typescript.requests import OF_AN_ATTEMPT

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.runner import Runner


class Messages:
    def __init__(self, runner: "Runner", of_the_process: Mapping[str, Callable[..., Any]]) -> None:
        """`of_the_process` serves the requests that need no attempt."""
        self._runner, self._of_the_process = runner, of_the_process
        self._outside_attempts = contextvars.copy_context()

    def take(self, message: list[Any]) -> None:
        kind, call = message[0], self._runner.calls.get(message[1])
        if kind == "threw":
            self._take_error(call, message[2])
        elif kind != "returned":
            # A copy, since the call's own context may be in use further up the stack.
            context = call.context if call else self._outside_attempts
            context.copy().run(self._serve, call, kind, *message[2:])
        elif call:
            call.loose_ends = message[3]
            call.end(message[2])

    def _take_error(self, call: Call | None, thrown: Thrown) -> None:
        """One that escaped from what a finished call had started ends the call that its attempt is in now."""
        attempt = call.attempt if call else None
        if call is None or call.outcome:
            loading = (each for each in self._runner.calls.values() if each.kind == "load")
            call = attempt.newest_open_call() if attempt else next(loading, None)
        error = from_node(thrown, attempt.held if attempt else None)
        if call:
            call.end(error=error)
        elif thrown["name"] != "AbortError" and not thrown.get("held"):
            at = f" at {place.shown_from(os.getcwd())}" if (place := place_of(error)) else ""
            print(f"warning: outside any running attempt{at}: {summary_of(error)}", file=sys.stderr)

    def _serve(self, call: Call | None, how: str, name: str, given: list[Any], place: Any = None, id: int = 0) -> None:
        child, attempt = self._runner.child, call.attempt if call else None
        assert child
        if place:
            foreign_caller.set(Place(*place))
        request = Request(name, given, place)
        if name in self._of_the_process:
            # A body that catches up has printed all this before.
            if not (name == "print" and attempt and attempt.log.is_replaying):
                self._answer(request, None, lambda: self._of_the_process[name](*given))
        elif call is None or attempt is None or call.is_refused:
            # A promise is left unsettled, since code that tries again on every error would never stop.
            if how == "ask":
                request.answer = False, to_node(asyncio.CancelledError("The attempt is over."), None)
        elif (logged := attempt.logged(call, request)) is request:
            self._answer(request, call, lambda: OF_AN_ATTEMPT[name](attempt, *given))
        else:
            request = logged
        if how == "ask later":
            request.question = child, id
            self.deliver(request)
        elif how == "ask" and request.answer:
            child.answer(request.answer)
        elif how == "tell or end" and call and request.answer and not request.answer[0]:
            call.is_refused = True
            self._take_error(call, request.answer[1] | {"frames": [[*place, ""]]})

    def _answer(self, request: Request, call: Call | None, serve: Callable[[], Any]) -> None:
        attempt = call.attempt if call else None
        try:
            answer = serve()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            request.answer = False, to_node(error, attempt.held if attempt else None)
            return
        if call and attempt and type(answer) is CoroutineType:
            attempt.begin_work(call, request, answer)
        else:
            request.answer = True, answer

    def deliver(self, request: Request) -> None:
        if request.question and request.answer:
            child, id = request.question
            if child is self._runner.child:
                self._runner.send("answer", id, *request.answer)
