"""The tool calls of an attempt, from when a model asks for each until it has ended."""

import threading
import time
from typing import Any

from msgspec.structs import replace

from fairtrial.agents.answers import denies, ending_after, is_feedback, only_acknowledges, says_undone, sounds_done
from fairtrial.agents.guards import sounds_blocked, sounds_like_work
from fairtrial.core.turns import CallStatus, Message, ToolCall, calls_in
from fairtrial.core.values import fresh


class Calls:
    """Tools run in many threads."""

    def __init__(self) -> None:
        self.hosted: set[str] = set()
        """The tools that the framework runs, and that are therefore seen to start."""
        self.handoffs: set[str] = set()
        """The ids of the calls that pass the conversation to another agent."""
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
            if call.status == "pending" and not (call.unconfirmed and call.output):
                again = self.ask(call.name, call.input, call.id, call.agent)
                again.kind, again.command = call.kind, call.command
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

    def ask_remote(self, server: str, tool: str, arguments: Any, call_id: str | None, agent: str) -> None:
        """Of an MCP server that the provider calls by itself."""
        self.ask(f"{server}.{tool}", arguments, call_id, agent).kind = "mcp"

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

    def end_unstarted(self, answer: object, call: ToolCall, status: CallStatus, output: str, by_hook: bool) -> None:
        """It has a result though no tool was seen to start, so a guard wrote that, or other code did the tool's work.

        `by_hook` when it comes from the framework's own hooks around its tools, and not from a node of the user's.
        """
        is_hosted, is_blocked = call.name in self.hosted, sounds_blocked(output)
        is_turned_down = by_hook and (status == "failed" or answer is False)
        if is_hosted and (is_turned_down or is_blocked or is_feedback(answer, call.name, output)):
            return self.end(call, "denied", output)
        self.end_after(answer, call, status, output)
        is_unclear = is_hosted and answer is True and (status == "failed" or not sounds_like_work(output))
        if call.status != "denied" and (is_blocked or is_unclear):
            call.doubt()

    def end_abandoned(self, call: ToolCall, was_denied: bool, last_words: str) -> None:
        """It has neither started nor got a result. The `last_words` may tell of work that was done out of sight."""
        is_hosted = call.name in self.hosted
        if is_hosted and was_denied:
            is_undone = only_acknowledges(last_words) or not sounds_done(last_words)
        else:
            is_undone = (is_hosted or was_denied) and (not last_words or says_undone(last_words, call.name))
        if is_undone:
            self.end(call, "denied")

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
