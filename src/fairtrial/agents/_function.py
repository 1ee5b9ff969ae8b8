"""The user's own code as an agent, and the two agents that need no model."""

import inspect
from collections.abc import Callable
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.own_clients import reached_a_provider, watch_connections
from fairtrial.agents.replies import as_reply
from fairtrial.core.calling import accepts, call, current_lane, name_of
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Reply, Turn, Usage

AgentFunction = Callable[..., Any]


def function(fn: AgentFunction, id: str | None = None, version: str | None = None) -> Agent:
    """`fn(prompt)` or `fn(prompt, ctx)`, sync or async, in this process. It returns text or a Reply."""
    return Function(fn, id, version)


def reference() -> Agent:
    """Runs the evaluation's own `reference` function."""
    return Reference()


def noop() -> Agent:
    """Does nothing, so every evaluation should fail it."""
    return Noop()


def _wants_context(fn: AgentFunction) -> bool:
    try:
        parameters = list(inspect.signature(fn).parameters.values())
    except ValueError:
        return False
    # In `fn(prompt, temperature=0)` the second parameter is no place for the context.
    has_default = len(parameters) > 1 and parameters[1].default is not inspect.Parameter.empty
    return accepts(fn, 2) and (not has_default or parameters[1].name in ("ctx", "context"))


def checked_function(fn: object, what: str = "An agent function") -> AgentFunction:
    if not callable(fn) or not (accepts(fn, 1) or accepts(fn, 2)):
        raise UsageError(f"{what} must take (prompt) or (prompt, ctx), and {fn!r} does not.")
    return fn


class Function(Agent):
    def __init__(self, fn: AgentFunction, id: str | None = None, version: str | None = None) -> None:
        self.fn = checked_function(fn)
        self.id = id or name_of(fn)
        self._version = version
        self.may_ask_for_model = self._wants_context = _wants_context(fn)
        self._is_async = inspect.iscoroutinefunction(fn)
        self._has_own_client = self._bypasses_route = False
        watch_connections()

    def describe(self) -> dict[str, Any]:
        return {"agent": [self.id, name_of(self.fn)], "version": self._version}

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        arguments = (prompt, conversation.ctx) if self._wants_context else (prompt,)
        lane = current_lane.get()
        assert lane
        connections, programs = lane.connections, lane.programs
        if self._is_async:
            value = await self.fn(*arguments)
        else:
            value = await call(self.fn, *arguments)
        why = ""
        # A client keeps its connections open, so a later attempt may well open none.
        if conversation.resources.has_given_access:
            # Its tools may well run programs, and talk to other servers.
            self._bypasses_route = self._bypasses_route or await reached_a_provider(lane)
            if self._bypasses_route:
                why = "also calls a provider without ctx.model()"
        else:
            self._has_own_client |= lane.connections > connections
            if lane.programs > programs:
                why = "starts a program of its own"
            elif self._has_own_client and not conversation.notes.seen:
                why = "talks to a server of its own"
        if why and not _reports_calls(value):
            why = f"{self.id} {why}. Use ctx.model() and ctx.exec(), or return Reply(tool_calls=[...])"
            conversation.notes.unknown |= {"calls": why, "skills": why}
        return as_reply(value)


def _reports_calls(value: object) -> bool:
    """An empty list says that there were none. Only the default, an empty tuple, says nothing."""
    return isinstance(value, Reply) and (value.tool_calls != () or bool(value.transcript))


class Reference(Agent):
    id = "reference"
    trusted = True

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        assert conversation.reference
        return await conversation.reference.turn(prompt, conversation)

    def complete(self, turn: Turn, conversation: Conversation) -> None:
        # It has no model, so there is nothing that we might have missed.
        turn.unknown.clear()
        turn.usage = turn.usage or Usage(usd=0)


class Noop(Agent):
    id = "noop"
    trusted = True

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        return Reply()

    def complete(self, turn: Turn, conversation: Conversation) -> None:
        # Known to be nothing, where an agent that reports no usage may have spent any amount.
        turn.usage = Usage(usd=0)
