"""The user's own code as an agent, and the two agents that need no model."""

from collections.abc import Callable
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.own_clients import STRAY, current_turn, strays, watch_own_clients
from fairtrial.agents.replies import as_reply
from fairtrial.core.calling import accepts, call, is_async, name_of, wants_context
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


def checked_function(fn: object, what: str = "An agent function") -> AgentFunction:
    if not callable(fn) or not (accepts(fn, 1) or accepts(fn, 2)):
        raise UsageError(f"{what} must take (prompt) or (prompt, ctx), and {fn!r} does not.")
    return fn


class Function(Agent):
    def __init__(self, fn: AgentFunction, id: str | None = None, version: str | None = None) -> None:
        self.fn = checked_function(fn)
        self.id = id or name_of(fn)
        self._version = version
        self.may_ask_for_model = self._wants_context = wants_context(fn)
        self._is_async = is_async(fn)
        self._keeps_connection = False
        watch_own_clients()

    def describe(self) -> dict[str, Any]:
        return {"agent": [self.id, name_of(self.fn)], "version": self._version}

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        arguments = (prompt, conversation.ctx) if self._wants_context else (prompt,)
        earlier_strays = len(strays)
        token = current_turn.set(conversation)
        try:
            if self._is_async:
                value = await self.fn(*arguments)
            else:
                value = await call(self.fn, *arguments)
        finally:
            current_turn.reset(token)
        notes, why = conversation.notes, ""
        if len(strays) > earlier_strays:
            why = STRAY
        elif notes.has_sent_request or notes.has_connected or notes.has_started_program or self._keeps_connection:
            why = self._unseen_work(conversation)
        if why and not _reports_calls(value):
            notes.unknown |= {"calls": why, "skills": why}
        return as_reply(value)

    def _unseen_work(self, conversation: Conversation) -> str:
        notes = conversation.notes
        if conversation.resources.has_given_access:
            # Its tools may well run programs, and talk to other servers.
            return self._advice("also calls a provider without ctx.model()") if notes.has_unseen_model_call else ""
        if notes.has_connected and not notes.has_sent_request:
            # We hear nothing of what it sends there, and a later attempt may well use the same connection.
            self._keeps_connection = True
        if notes.has_started_program:
            return self._advice("starts a program of its own")
        if (notes.has_sent_request or self._keeps_connection) and not notes.seen:
            return self._advice("talks to a server of its own")
        return ""

    def _advice(self, what: str) -> str:
        return f"{self.id} {what}. Use ctx.model() and ctx.exec(), or return Reply(tool_calls=[...])"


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
