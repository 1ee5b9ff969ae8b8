"""The tool calls of an attempt, from when a model asks for each until it has ended."""

import threading
import time
from typing import Any

from msgspec.structs import replace

from fairtrial.agents.answers import denies, ending_after
from fairtrial.core.turns import CallStatus, Message, ToolCall, calls_in
from fairtrial.core.values import fresh


class Calls:
    """Tools run in many threads."""

    def __init__(self) -> None:
        self._seen: list[Message] = []
        self._open: list[ToolCall] = []
        """Asked for, and neither running nor ended."""
        self._may_run_again: list[ToolCall] = []
        """Those that failed in this turn, and those that ended beside an interrupt, whose node starts afresh."""
        self._lock = threading.RLock()

    def start_turn(self, seen: list[Message], resuming: bool) -> None:
        """Earlier turns keep their calls as they were, so this one goes on with copies."""
        earlier = calls_in(self._seen)
        self._seen, self._open = seen, []
        if not resuming:
            self._may_run_again = []
            return
        self._may_run_again = list(map(replace, self._may_run_again))
        for call in earlier:
            if call.status == "pending":
                self.ask(call.name, call.input, call.id, call.agent)
            elif call.status == "done":
                self._may_run_again.append(replace(call))

    def unanswered(self) -> list[ToolCall]:
        return list(self._open)

    def ask(self, name: str, arguments: Any, call_id: str | None, agent: str) -> ToolCall:
        call = ToolCall(name, fresh(arguments), status="pending", agent=agent, id=call_id or None, unconfirmed=True)
        with self._lock:
            self._open.append(call)
            self._seen.append(Message("tool", tool_call=call, at=time.monotonic()))
        return call

    def start(self, name: str, arguments: Any, call_id: str | None, agent: str) -> ToolCall:
        """The call that a tool now runs for. A program may also run a tool that no model asked for."""
        with self._lock:
            call = self._asked_for(name, arguments, call_id) or self._repeated(name, arguments, call_id)
            call = call or self.ask(name, arguments, call_id, agent)
            self._close(call)
        # Whoever approved it may have edited the arguments.
        call.input, call.unconfirmed = fresh(arguments), True
        return call

    def suspend(self, call: ToolCall) -> None:
        """The tool stopped to ask."""
        call.end("pending")
        with self._lock:
            self._open.append(call)

    def end(self, call: ToolCall, status: CallStatus, output: str = "") -> None:
        call.output = output
        call.end(status)
        self._close(call)
        if status == "failed":
            self._may_run_again.append(call)

    def end_after(self, answer: object, call: ToolCall, status: CallStatus, output: str) -> None:
        """For code of the user's that was given an answer, and that may have gone ahead in spite of a no."""
        ending = ending_after(answer, call.name, output)
        if ending == "denied" or (status == "failed" and denies(answer)):
            status = "denied"
        self.end(call, status, output)
        if ending == "unknown" and status != "denied":
            call.doubt()

    def awaiting(self, call_id: str | None) -> ToolCall | None:
        for call in reversed(self.unanswered()):
            if call.id == call_id:
                return call
        return None

    def forget(self, call: ToolCall) -> None:
        """It turned out to be the way in which the model gave its answer."""
        with self._lock:
            self._close(call)
            for position, message in enumerate(self._seen):
                if message.tool_call is call:
                    del self._seen[position]
                    break

    def _asked_for(self, name: str, arguments: Any, call_id: str | None) -> ToolCall | None:
        named = [call for call in self._open if call.name == name]
        if call_id:
            return next((call for call in reversed(named) if call.id == call_id), None)
        # A node of the user's may pass a tool only its arguments, and may add to them.
        for call in named:
            if call.input == arguments:
                return call
        return named[0] if named else None

    def _repeated(self, name: str, arguments: Any, call_id: str | None) -> ToolCall | None:
        for call in self._may_run_again:
            if call_id and (call.id, call.name, call.input) == (call_id, name, arguments):
                return call
        return None

    def _close(self, call: ToolCall) -> None:
        with self._lock:
            self._open = [each for each in self._open if each is not call]
