"""An agent of the OpenAI Agents SDK as an agent."""

from collections.abc import Callable, Mapping
from typing import Any

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.frameworks.watch import can_watch_openai_agents
from fairtrial.agents.options import Option
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Reply, Turn


def openai_agents(
    agent: Any,
    *,
    context: Callable[..., Any] | None = None,
    run_config: Any = None,
    max_turns: int | None = None,
    upload_traces: bool = False,
    id: str | None = None,
    version: str | None = None,
) -> Agent:
    """`context(ctx)` makes each attempt's context. `run_config` is a RunConfig, or a function of `ctx` that gives one.

    A call that needs approval is an interrupt. The SDK's traces go to OpenAI only with `upload_traces`.
    """
    if not hasattr(agent, "handoffs") or not hasattr(agent, "as_tool"):
        raise UsageError(f"openai_agents() takes an Agent of the OpenAI Agents SDK, not {type(agent).__name__}.")
    if not can_watch_openai_agents():
        raise UsageError("This version of the OpenAI Agents SDK cannot tell of its calls. Install openai-agents 0.30.")
    if context is not None and not callable(context):
        raise UsageError("context must be a function of ctx, so that attempts share nothing: context=lambda ctx: ...")
    if max_turns is not None and (type(max_turns) is not int or max_turns < 1):
        raise UsageError(f"max_turns must be a whole number from 1 up, not {max_turns!r}.")
    if not isinstance(upload_traces, bool):
        raise UsageError(f"upload_traces must be True or False, not {upload_traces!r}.")
    return OpenAiAgents(
        agent,
        context=Option("context", context),
        run_config=Option("run_config", run_config if callable(run_config) else _as_run_config(run_config)),
        max_turns=max_turns,
        upload_traces=upload_traces,
        id=id,
        version=version,
    )


def _as_run_config(given: Any) -> Any:
    from agents import RunConfig

    if given is None or isinstance(given, RunConfig):
        return given
    if not isinstance(given, Mapping):
        raise UsageError(f"run_config must be a RunConfig, or a function that gives one, not {type(given).__name__}.")
    try:
        return RunConfig(**given)
    except (TypeError, ValueError) as error:
        raise UsageError(f"run_config is not valid: {error}") from None


class OpenAiAgents(Agent):
    prepares_turns = True

    def __init__(
        self,
        agent: Any,
        *,
        context: Option,
        run_config: Option,
        max_turns: int | None,
        upload_traces: bool,
        id: str | None,
        version: str | None,
    ) -> None:
        from fairtrial.agents.frameworks.openai_runner import hold_back_traces

        self.id = id or agent.name or "openai-agents"
        model = getattr(agent.model, "model", agent.model)
        self.model = model if isinstance(model, str) else None
        self.may_ask_for_model = context.reads_ctx or run_config.reads_ctx
        self._agent, self._context, self._run_config = agent, context, run_config
        self._max_turns, self._upload_traces, self._version = max_turns, upload_traces, version
        hold_back_traces()

    def describe(self) -> dict[str, Any]:
        return {"agent": self.id, "model": self.model, "max_turns": self._max_turns, "version": self._version}

    async def prepare_turn(self, prompt: str, conversation: Conversation) -> None:
        from fairtrial.agents.frameworks.openai_thread import AgentThread

        if "thread" in conversation.memory:
            return
        context = await self._context.value(conversation.ctx)
        options = {"run_config": _as_run_config(await self._run_config.value(conversation.ctx))}
        if self._max_turns:
            options["max_turns"] = self._max_turns
        conversation.memory["thread"] = AgentThread(self._agent, context, options, self._upload_traces, conversation)

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        from fairtrial.agents.frameworks.openai_thread import AgentThread

        thread: AgentThread = conversation.memory["thread"]
        if conversation.resuming:
            return await thread.resume(conversation.ctx.resume)
        return await thread.send(prompt)

    def complete(self, turn: Turn, conversation: Conversation) -> None:
        if thread := conversation.memory.get("thread"):
            turn.guardrail = thread.tripped
