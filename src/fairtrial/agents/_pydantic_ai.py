"""A Pydantic AI agent as an agent."""

from collections.abc import Callable, Mapping
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.turns import Reply, ToolCall, Usage
from fairtrial.route.prices import from_totals, priced
from fairtrial.route.provider import Provider


def pydantic_ai(
    agent: Any, *, deps: Callable[..., Any] | None = None, id: str | None = None, version: str | None = None
) -> Agent:
    """`deps(ctx)` makes the agent's dependencies. A deferred tool call is an interrupt."""
    if not hasattr(agent, "run") or not hasattr(agent, "model"):
        raise UsageError(f"pydantic_ai() takes a pydantic_ai.Agent, not {type(agent).__name__}.")
    return PydanticAi(agent, deps, id, version)


class PydanticAi(Agent):
    def __init__(self, agent: Any, deps: Callable[..., Any] | None, id: str | None, version: str | None) -> None:
        self.id = id or agent.name or "pydantic-ai"
        self.model = getattr(agent.model, "model_name", agent.model)
        self._agent, self._deps, self._version = agent, deps, version

    def describe(self) -> dict[str, Any]:
        return {"agent": self.id, "model": self.model, "version": self._version}

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        from pydantic_ai import DeferredToolRequests
        from pydantic_ai.exceptions import ModelAPIError

        ctx, memory = conversation.ctx, conversation.memory
        try:
            result = await self._agent.run(
                None if conversation.resuming else prompt,
                message_history=memory.get("messages"),
                deferred_tool_results=_answers(memory["waiting"], ctx.resume) if conversation.resuming else None,
                deps=self._deps(ctx) if self._deps else None,
            )
        except ModelAPIError as error:
            raise InfraError(str(error), cause="provider", stops_run=getattr(error, "status_code", 0) == 401) from None
        memory["messages"] = result.all_messages()
        text, calls = _read_messages(result.new_messages(), memory.setdefault("calls", {}))
        usage = usage_of(result.new_messages())
        if isinstance(result.output, DeferredToolRequests):
            memory["waiting"] = result.output
            return Reply(text, None, result.output, calls, usage)
        if isinstance(result.output, str):
            return Reply(result.output, None, None, calls, usage)
        return Reply(text, result.output, None, calls, usage)


def usage_of(messages: list[Any], where: Provider | None = None) -> Usage:
    total = Usage()
    for message in messages:
        if message.kind == "response":
            counts = message.usage
            reasoning = counts.details.get("reasoning_tokens") or counts.details.get("thoughts_tokens") or 0
            cache = counts.cache_read_tokens, counts.cache_write_tokens
            usage = from_totals(counts.input_tokens, counts.output_tokens, *cache, reasoning)
            name, model = (where.name, where.model) if where else (message.provider_name, message.model_name)
            total += priced(usage, name, model or "")
    return total


def _answers(waiting: Any, answer: Any) -> Any:
    """One answer serves every waiting call, unless it is a mapping by call id or tool name."""
    from pydantic_ai import DeferredToolResults, ToolDenied

    if isinstance(answer, DeferredToolResults):
        return answer

    def answer_for(call: Any) -> Any:
        keys = (key for key in (call.tool_call_id, call.tool_name) if isinstance(answer, Mapping) and key in answer)
        return next((answer[key] for key in keys), answer)

    results = DeferredToolResults(calls={call.tool_call_id: answer_for(call) for call in waiting.calls})
    for call in waiting.approvals:
        given = answer_for(call)
        if isinstance(given, str):
            given = given.strip().lower() in ("yes", "approve", "approved") or ToolDenied(given)
        results.approvals[call.tool_call_id] = given
    return results


def _read_messages(messages: list[Any], asked: dict[str, ToolCall]) -> tuple[str, list[ToolCall]]:
    text, calls = "", {}
    for part in (part for message in messages for part in message.parts):
        if part.part_kind == "text":
            text = part.content
        elif part.part_kind == "tool-call" and not part.tool_name.startswith("final_result"):
            calls[part.tool_call_id] = asked[part.tool_call_id] = ToolCall(part.tool_name, part.args_as_dict())
        elif part.part_kind in ("tool-return", "retry-prompt") and (call := asked.get(part.tool_call_id)):
            failed = part.part_kind == "retry-prompt" or part.outcome != "success"
            calls[part.tool_call_id] = ToolCall(call.name, call.input, str(part.content), failed)
    return text, list(calls.values())
