"""A LangGraph graph as an agent."""

import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Reply

if TYPE_CHECKING:
    from fairtrial.agents.frameworks.langgraph_thread import GraphThread


def langgraph(
    graph: Any, *, input: Callable[..., Any] | None = None, id: str | None = None, version: str | None = None
) -> Agent:
    """A graph, compiled or not. `input(prompt, ctx)` makes its input when that is not a `messages` list."""
    if not hasattr(graph, "ainvoke") and not hasattr(graph, "compile"):
        raise UsageError(f"langgraph() takes a StateGraph or a compiled graph, not {type(graph).__name__}.")
    return LangGraph(graph if hasattr(graph, "ainvoke") else graph.compile(), input, id, version)


class LangGraph(Agent):
    def __init__(self, graph: Any, input: Callable[..., Any] | None, id: str | None, version: str | None) -> None:
        self.id = id or "langgraph"
        self._graph, self._input, self._version = graph, input, version

    def describe(self) -> dict[str, Any]:
        return {"agent": [self.id, sorted(self._graph.nodes)], "version": self._version}

    async def begin(self, conversation: Conversation) -> None:
        from langgraph.checkpoint.memory import InMemorySaver

        from fairtrial.agents.frameworks.langgraph_thread import GraphThread

        # Interrupts and later turns need a checkpointer. One for each attempt is freed with the attempt.
        graph = self._graph if self._graph.checkpointer else self._graph.copy({"checkpointer": InMemorySaver()})
        conversation.memory["thread"] = GraphThread(graph, str(uuid.uuid4()), conversation)

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        thread: GraphThread = conversation.memory["thread"]
        if conversation.resuming:
            return await thread.resume(conversation.ctx.resume)
        if self._input:
            return await thread.send(self._input(prompt, conversation.ctx))
        return await thread.send({"messages": [{"role": "user", "content": prompt}]})
