"""A LangGraph graph as an agent."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.options import Option, call_option
from fairtrial.core.calling import accepts
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Reply, Turn

if TYPE_CHECKING:
    from fairtrial.agents.frameworks.langgraph_thread import GraphThread


def langgraph(
    graph: Any,
    *,
    input: Callable[..., Any] | None = None,
    config: Mapping[str, Any] | Callable[..., Any] | None = None,
    context: Any = None,
    id: str | None = None,
    version: str | None = None,
) -> Agent:
    """A graph, compiled or not. `input(prompt, ctx)` makes its input when that is not a `messages` list.

    `config` and `context` are what `graph.invoke` takes, or functions of `ctx` that give them for each attempt.
    """
    if not hasattr(graph, "ainvoke") and not hasattr(graph, "compile"):
        raise UsageError(f"langgraph() takes a StateGraph or a compiled graph, not {type(graph).__name__}.")
    if input is not None and not (callable(input) and accepts(input, 2)):
        raise UsageError(f"input must be a function that takes (prompt, ctx), not {input!r}.")
    return LangGraph(
        graph if hasattr(graph, "ainvoke") else graph.compile(),
        input=input,
        config=Option("config", config if callable(config) else _as_config(config)),
        context=Option("context", context, may_give_none=True),
        id=id,
        version=version,
    )


def _as_config(given: Any) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise UsageError(f"config must be a mapping, or a function that gives one, not {type(given).__name__}.")
    configurable = given.get("configurable") or {}
    if not isinstance(configurable, Mapping):
        raise UsageError(f"The config's `configurable` must be a mapping, not {type(configurable).__name__}.")
    if "thread_id" in given or "thread_id" in configurable:
        raise UsageError("Leave thread_id out of config. Each attempt gets its own, so that none sees another's state.")
    return dict(given)


class LangGraph(Agent):
    prepares_turns = True

    def __init__(
        self,
        graph: Any,
        *,
        input: Callable[..., Any] | None,
        config: Option,
        context: Option,
        id: str | None,
        version: str | None,
    ) -> None:
        self.id = id or "langgraph"
        self.may_ask_for_model = config.reads_ctx or context.reads_ctx
        self._graph, self._input, self._version = graph, input, version
        self._config, self._context = config, context

    def describe(self) -> dict[str, Any]:
        return {"agent": [self.id, sorted(self._graph.nodes)], "version": self._version}

    async def prepare_turn(self, prompt: str, conversation: Conversation) -> None:
        from fairtrial.agents.frameworks.langgraph_fit import check_input

        memory = conversation.memory
        if "thread" not in memory:
            memory["thread"] = await self._new_thread(conversation)
        if conversation.resuming:
            return
        if self._input:
            memory["input"] = await call_option("input", self._input, prompt, conversation.ctx)
        else:
            memory["input"] = {"messages": [{"role": "user", "content": prompt}]}
        check_input(memory["input"], self._graph)

    async def _new_thread(self, conversation: Conversation) -> "GraphThread":
        from fairtrial.agents.frameworks.langgraph_fit import check_context
        from fairtrial.agents.frameworks.langgraph_thread import GraphThread

        graph = await _with_checkpointer(self._graph)
        config = _as_config(await self._config.value(conversation.ctx))
        context = await self._context.value(conversation.ctx)
        check_context(context, getattr(graph, "context_schema", None))
        return GraphThread(graph, config, context, conversation)

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        thread: GraphThread = conversation.memory["thread"]
        if conversation.resuming:
            return await thread.resume(conversation.ctx.resume)
        return await thread.send(conversation.memory["input"])

    def complete(self, turn: Turn, conversation: Conversation) -> None:
        if turn.output is not None:
            turn.written_keys = conversation.memory["thread"].written_keys


async def _with_checkpointer(graph: Any) -> Any:
    """Interrupts and later turns need one. One for each attempt is freed with the attempt."""
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.checkpoint.memory import InMemorySaver

    if not isinstance(own := graph.checkpointer, BaseCheckpointSaver):
        return graph.copy({"checkpointer": InMemorySaver()})
    try:
        await own.aget_tuple({"configurable": {"thread_id": str(uuid4()), "checkpoint_ns": ""}})
    except NotImplementedError:
        # The graph is run on the event loop, which SqliteSaver and PostgresSaver do not serve.
        return graph.copy({"checkpointer": InMemorySaver(serde=own.serde)})
    return graph
