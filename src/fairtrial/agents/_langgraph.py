"""A LangGraph graph as an agent."""

import uuid
from collections.abc import Callable
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Reply, ToolCall, Usage
from fairtrial.route.prices import from_totals, priced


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

        # Interrupts and later turns need a checkpointer. One for each attempt is freed with the attempt.
        graph = self._graph if self._graph.checkpointer else self._graph.copy({"checkpointer": InMemorySaver()})
        conversation.memory.update(graph=graph, thread=str(uuid.uuid4()), seen=set(), calls={})

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        from langgraph.types import Command

        ctx, memory = conversation.ctx, conversation.memory
        given: Any = {"messages": [{"role": "user", "content": prompt}]}
        if conversation.resuming:
            given = Command(resume=ctx.resume)
        elif self._input:
            given = self._input(prompt, ctx)
        meter, usages = _meter()
        config = {"configurable": {"thread_id": memory["thread"]}, "callbacks": [meter]}
        state = await memory["graph"].ainvoke(given, config)
        state = dict(state if isinstance(state, dict) else {"structured_response": state})
        interrupts = state.pop("__interrupt__", [])
        text, calls = _read_messages(state.pop("messages", []), memory, usages)
        several = {each.id: each.value for each in interrupts}
        interrupt = interrupts[0].value if len(interrupts) == 1 else several or None
        return Reply(
            text,
            state.get("structured_response", state or None),
            interrupt,
            calls,
            sum(usages.values(), Usage()),
        )


def _meter() -> tuple[Any, dict[str, Usage]]:
    """Counts every model call, also one whose message never reaches the state."""
    from langchain_core.callbacks import BaseCallbackHandler

    usages: dict[str, Usage] = {}

    class Meter(BaseCallbackHandler):
        def on_llm_end(self, response: Any, **_: Any) -> None:
            for generation in response.generations[0][:1]:
                if message := getattr(generation, "message", None):
                    usages[message.id or str(uuid.uuid4())] = _usage(message)

    return Meter(), usages


def _usage(message: Any) -> Usage:
    counts = getattr(message, "usage_metadata", None)
    if not counts:
        return Usage()
    cache = counts.get("input_token_details", {})
    usage = from_totals(
        counts["input_tokens"],
        counts["output_tokens"],
        cache.get("cache_read") or 0,
        cache.get("cache_creation") or 0,
        counts.get("output_token_details", {}).get("reasoning") or 0,
    )
    return priced(usage, None, message.response_metadata.get("model_name") or "")


def _read_messages(messages: list[Any], memory: dict[str, Any], usages: dict[str, Usage]) -> tuple[str, list[ToolCall]]:
    """The last text and the tool calls among the messages that this turn added."""
    from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages

    text = ""
    calls: dict[str | None, ToolCall] = {}
    for position, message in enumerate(convert_to_messages(messages)):
        identity = message.id or f"{position} {message.content}"
        if identity in memory["seen"]:
            continue
        memory["seen"].add(identity)
        if isinstance(message, AIMessage):
            text = str(message.text) or text
            usages.setdefault(identity, _usage(message))
            calls |= {call["id"]: ToolCall(call["name"], call["args"]) for call in message.tool_calls}
            memory["calls"] |= calls
        elif isinstance(message, ToolMessage) and (asked := memory["calls"].get(message.tool_call_id)):
            # A call that waited for an approval is in both turns: asked in one, answered in the next.
            calls[message.tool_call_id] = ToolCall(
                asked.name, asked.input, str(message.text), message.status == "error"
            )
    return text, list(calls.values())
