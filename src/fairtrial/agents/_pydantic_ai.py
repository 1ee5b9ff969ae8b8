"""A Pydantic AI agent as an agent."""

from collections.abc import Callable, Mapping
from typing import Any

from fairtrial.agents.answers import approves
from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.frameworks.nesting import watching_langchain
from fairtrial.agents.frameworks.watch import MAIN, Watch, can_watch_pydantic_ai
from fairtrial.agents.options import Option
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Reply


def pydantic_ai(
    agent: Any, *, deps: Callable[..., Any] | None = None, id: str | None = None, version: str | None = None
) -> Agent:
    """`deps(ctx)` makes the agent's dependencies. A deferred tool call is an interrupt."""
    if not hasattr(agent, "run") or not hasattr(agent, "model"):
        raise UsageError(f"pydantic_ai() takes a pydantic_ai.Agent, not {type(agent).__name__}.")
    if not can_watch_pydantic_ai():
        raise UsageError("This version of Pydantic AI cannot tell of its model calls. Upgrade pydantic-ai.")
    if deps is not None and not callable(deps):
        raise UsageError("deps must be a function of ctx, so that attempts share nothing: deps=lambda ctx: ...")
    return PydanticAi(agent, Option("deps", deps, may_give_none=True), id, version)


class PydanticAi(Agent):
    prepares_turns = True

    def __init__(self, agent: Any, deps: Option, id: str | None, version: str | None) -> None:
        self.id = id or agent.name or "pydantic-ai"
        self.model = getattr(agent.model, "model_name", agent.model)
        self._agent, self._deps, self._version = agent, deps, version

    def describe(self) -> dict[str, Any]:
        return {"agent": self.id, "model": self.model, "version": self._version}

    async def prepare_turn(self, prompt: str, conversation: Conversation) -> None:
        conversation.memory["deps"] = await self._deps.value(conversation.ctx)

    async def begin(self, conversation: Conversation) -> None:
        watch = Watch(conversation)
        conversation.memory.update(watch=watch, messages=None, langchain=watching_langchain(watch))

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        from pydantic_ai import DeferredToolRequests, capture_run_messages

        from fairtrial.agents.frameworks.pydantic_runs import RunWatcher

        ctx, memory = conversation.ctx, conversation.memory
        watch: Watch = memory["watch"]
        watcher = RunWatcher(watch, MAIN)
        with watch.turn(), memory["langchain"](), capture_run_messages() as history:
            options = {"message_history": memory["messages"], "capabilities": [watcher], "infer_name": False}
            options["deps"] = memory["deps"]
            if conversation.resuming:
                options["deferred_tool_results"] = _answers(memory["waiting"], ctx.resume)
            else:
                options["user_prompt"] = prompt
            try:
                result = await self._agent.run(**options)
            except Exception as error:
                if reply := watch.reply_despite(error):
                    memory["messages"] = _without_unfinished_calls(history)
                    return reply
                raise
        memory["messages"] = result.all_messages()
        if isinstance(result.output, DeferredToolRequests):
            memory["waiting"] = result.output
            return watch.reply(watch.text, interrupt=result.output)
        if isinstance(result.output, str):
            return watch.reply(result.output)
        return watch.reply(watch.text, output=result.output)


def _without_unfinished_calls(history: list[Any]) -> list[Any]:
    """No prompt may follow a tool call that has no result."""
    if history and getattr(history[-1], "tool_calls", None):
        return history[:-1]
    return history


def _answers(waiting: Any, answer: Any) -> Any:
    """One answer serves every waiting call, unless it is a mapping by call id or tool name."""
    from pydantic_ai import DeferredToolResults, ToolApproved, ToolDenied

    if isinstance(answer, DeferredToolResults):
        return answer
    results = DeferredToolResults()
    for call in waiting.calls:
        results.calls[call.tool_call_id] = _answer_for(call, answer)
    for call in waiting.approvals:
        given = _answer_for(call, answer)
        if not isinstance(given, ToolApproved | ToolDenied):
            denial = ToolDenied(given) if isinstance(given, str) else False
            given = approves(given, call.tool_name) or denial
        results.approvals[call.tool_call_id] = given
    return results


def _answer_for(call: Any, answer: Any) -> Any:
    if isinstance(answer, Mapping):
        for key in (call.tool_call_id, call.tool_name):
            if key in answer:
                return answer[key]
    return answer
