"""One run of the OpenAI Agents SDK: which agent is at work, and the calls that it has asked for."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from agents import RunHooks

from fairtrial.agents.frameworks import openai_items
from fairtrial.agents.frameworks.openai_items import id_of
from fairtrial.agents.frameworks.watch import MAIN, SUB_AGENT, Json, Watch
from fairtrial.core.turns import CallStatus, Stop, ToolCall

current_run: ContextVar["RunWatcher | None"] = ContextVar("run", default=None)


def is_tripwire(error: BaseException | None) -> bool:
    return any(kind.__name__.endswith("GuardrailTripwireTriggered") for kind in type(error).__mro__)


class RunWatcher(RunHooks[Any]):
    """It takes the place of the run's own hooks, and tells them all that it hears."""

    def __init__(self, watch: Watch, main: Any = None, hooks: Any = None) -> None:
        """`main` is the agent under evaluation. A run within a tool or a guardrail has none."""
        self.watch, self.main = watch, main
        self.agent: Any = None
        self.last_input: list[Any] | None = None
        """Of the latest model call."""
        self.awaits_model = False
        self.stop: Stop | None = None
        """Of this run's own latest model call. A guardrail may call a model after it."""
        self.result: Any = None
        self._hooks = hooks or RunHooks[Any]()
        self._unstarted: dict[str, ToolCall] = {}
        self._unknown: set[str] = set()
        """The ids of the calls to a tool that does not exist."""

    @property
    def agent_name(self) -> str:
        if self.agent is not None and self.agent is self.main:
            return MAIN
        name = getattr(self.agent, "name", "")
        return name if name and name != MAIN else SUB_AGENT

    # The SDK's hooks

    async def on_agent_start(self, context: Any, agent: Any) -> None:
        self.agent = agent
        await self._hooks.on_agent_start(context, agent)

    async def on_agent_end(self, context: Any, agent: Any, output: Any) -> None:
        await self._hooks.on_agent_end(context, agent, output)

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        self.agent, self.last_input, self.awaits_model = agent, list(input_items), True
        self._end_unstarted(input_items, still_waiting=())
        await self._hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        await self._hooks.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self._hooks.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        await self._hooks.on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        calls, self.agent = self.watch.calls, from_agent
        # Of several in one reply, the SDK follows the first. One from before an approval is not this run's own.
        for call in [*self._unstarted.values(), *calls.unanswered()]:
            if call.id in calls.handoffs and call.agent == self.agent_name:
                calls.end(call, "done", f"Handed off to {to_agent.name}.")
                break
        await self._hooks.on_handoff(context, from_agent, to_agent)

    # Calls

    def resume(self, interruptions: Iterable[Any]) -> None:
        """An earlier run asked for these calls."""
        for each in interruptions:
            if call := self.watch.calls.awaiting(each.call_id):
                call.unconfirmed = False
                self._unstarted[each.call_id] = call

    def read_response(self, items: list[Json], tools: list[Any], handoffs: list[Any]) -> None:
        self.awaits_model = False
        for item in items:
            if openai_items.is_call(item):
                self._read_call(item, tools, handoffs)
            elif openai_items.is_result(item) and (call := self.watch.calls.awaiting(id_of(item))):
                # The provider has run it within this reply, as it does with a hosted shell.
                self._unstarted.pop(id_of(item), None)
                self.end_call(call, item)

    def _read_call(self, item: Json, tools: list[Any], handoffs: list[Any]) -> None:
        calls, call_id = self.watch.calls, id_of(item)
        call = calls.awaiting(call_id) if "approval_request_id" in item else None
        call = call or calls.ask(openai_items.name_of(item), openai_items.arguments(item), call_id, self.agent_name)
        openai_items.note_kind(call, item)
        if item["type"] == "function_call":
            self._find_function(call, item, tools, handoffs)
        is_local = openai_items.is_run_by_the_sdk(item) and not (call.kind == "shell" and _has_hosted_shell(tools))
        if is_local or item["type"] == openai_items.APPROVAL_REQUEST:
            call.unconfirmed = False
            self._unstarted[call_id] = call
        elif call.kind != "shell" and item.get("status", "completed") in ("completed", "failed"):
            self.end_call(call, item)

    def _find_function(self, call: ToolCall, item: Json, tools: list[Any], handoffs: list[Any]) -> None:
        if any(each.tool_name == call.name for each in handoffs):
            self.watch.calls.handoffs.add(id_of(item))
            return
        for tool in tools:
            if tool.name == item["name"]:
                if binding := getattr(tool, "_mcp_tool_binding", None):
                    call.name, call.kind = f"{binding[0]}.{binding[1]}", "mcp"
                return
        self._unknown.add(id_of(item))

    def start_call(self, call_id: str, name: str, arguments: Any) -> ToolCall:
        """The name and the arguments serve for a call that no model was seen to ask for."""
        calls = self.watch.calls
        if asked := self._unstarted.pop(call_id, None) or calls.awaiting(call_id):
            name, arguments = asked.name, asked.input
        return calls.start(name, arguments, call_id, self.agent_name)

    def end_call(self, call: ToolCall, result: Json) -> None:
        call.exit_code = openai_items.exit_code_of(result)
        status: CallStatus = "failed" if openai_items.has_failed(result) else "done"
        self.watch.calls.end(call, status, openai_items.output_of(result))

    def end(self, error: BaseException | None) -> None:
        if error is None:
            waiting = [each.call_id for each in self.result.interruptions]
            items = [each.raw_item for each in self.result.new_items]
            # A handoff waits for the calls beside it.
            self._end_unstarted(items, [*waiting, *self.watch.calls.handoffs] if waiting else ())
        elif is_tripwire(error):
            self._end_unstarted((), still_waiting=())
        else:
            self._end_unstarted((), still_waiting=self._unstarted.keys() - self._unknown)

    def _end_unstarted(self, items: Iterable[Any], still_waiting: Iterable[str]) -> None:
        """Every start is seen. So a call that the run has gone past was turned down, by the user or a guardrail."""
        passed = self._unstarted.keys() - still_waiting
        if not passed:
            return
        results = {id_of(item): item for item in map(openai_items.as_json, items) if openai_items.is_result(item)}
        for call_id in passed:
            call, result = self._unstarted.pop(call_id), results.get(call_id, {})
            if not any(call is each for each in self.watch.calls.unanswered()):
                continue  # It was a handoff, or the call of a run within this one.
            if result.get("approve"):
                # The provider runs it in its next reply.
                call.doubt()
            else:
                status: CallStatus = "failed" if call_id in self._unknown else "denied"
                self.watch.calls.end(call, status, openai_items.output_of(result))


def _has_hosted_shell(tools: list[Any]) -> bool:
    return any(getattr(tool, "type", "") == "shell" and tool.executor is None for tool in tools)
