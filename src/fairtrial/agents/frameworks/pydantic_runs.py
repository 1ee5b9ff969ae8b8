"""Watches every run of a Pydantic AI agent that starts within a turn, however deeply it is nested."""

import functools
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

from pydantic_ai import Agent, ApprovalRequired, CallDeferred, FunctionToolset, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.models.wrapper import WrapperModel

from fairtrial.agents.frameworks import pydantic_messages
from fairtrial.agents.frameworks.watch import MAIN, SUB_AGENT, Asked, Watch, current_watch, note_stray_call
from fairtrial.agents.guards import sounds_blocked
from fairtrial.core.turns import CallStatus, ToolCall

_STATUSES: dict[str, CallStatus] = {"success": "done", "denied": "denied", "skipped": "denied"}


@dataclass
class _Execution:
    """How far a call has got. A hook or a toolset may answer in the tool's place."""

    call: ToolCall
    is_past_hooks: bool = False
    is_in_function: bool = False


_execution: ContextVar[_Execution | None] = ContextVar("execution", default=None)


@functools.cache
def watch_every_run() -> None:
    """Pydantic AI has no hook for the agents that a tool makes or calls, but each run begins in `Agent.iter`."""
    begin = Agent.iter

    @functools.wraps(begin)
    def iter(self: Any, *arguments: Any, **options: Any) -> Any:
        watch, capabilities = current_watch.get(), options.get("capabilities") or ()
        if watch is None:
            note_stray_call()
        elif not any(isinstance(each, RunWatcher) for each in capabilities):
            options["capabilities"] = [*capabilities, RunWatcher(watch)]
        return begin(self, *arguments, **options)

    Agent.iter = iter  # type: ignore[method-assign]
    _watch_functions()


def _watch_functions() -> None:
    """The hooks end outside the toolsets that wrap a tool."""
    call_function = FunctionToolset.call_tool

    @functools.wraps(call_function)
    async def call_tool(*arguments: Any, **options: Any) -> Any:
        if execution := _execution.get():
            execution.is_in_function = True
        return await call_function(*arguments, **options)

    FunctionToolset.call_tool = call_tool  # type: ignore[method-assign]


class RunWatcher(AbstractCapability[Any]):
    def __init__(self, watch: Watch, agent: str = "") -> None:
        self.watch, self.agent = watch, agent

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_model(self, model: Any) -> Any:
        return _WatchedModel(model, self)

    async def wrap_run(self, ctx: Any, *, handler: Any) -> Any:
        if not self.agent:
            execution = _execution.get()
            name = ctx.agent.name or (execution and execution.call.name)
            self.agent = name if name and name != MAIN else SUB_AGENT
        result = await handler()
        self.read_results(result.all_messages())
        return result

    async def wrap_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        calls = self.watch.calls
        running = calls.start(call.tool_name, pydantic_messages.arguments(call), call.tool_call_id, self.agent)
        execution = _Execution(running)
        token = _execution.set(execution)
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred) as deferral:
            calls.suspend(running)
            if isinstance(deferral, CallDeferred):
                calls.hosted.discard(running.name)
            raise
        except SkipToolExecution as skip:
            self._end(execution, "done", str(skip.result))
            raise
        except BaseException as error:
            self.watch.tool_raised(error)
            self._end(execution, "failed", str(error))
            raise
        finally:
            _execution.reset(token)
        self._end(execution, "done", str(result.return_value if isinstance(result, ToolReturn) else result))
        return result

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        if execution := _execution.get():
            execution.is_past_hooks = True
        return args

    def _end(self, execution: _Execution, status: CallStatus, output: str) -> None:
        if not execution.is_past_hooks:
            return self.watch.calls.end_unstarted(True, execution.call, status, output, by_hook=True)
        self.watch.calls.end(execution.call, status, output)
        # A tool that is no function, such as an MCP server's, is not seen to start.
        if not execution.is_in_function and sounds_blocked(output):
            execution.call.doubt()

    def read_results(self, messages: Sequence[Any]) -> None:
        """Of calls for which no tool ran here: those denied, answered from outside, or with bad arguments."""
        for message in reversed(messages):
            if message.kind == "response":
                break
            for part in message.parts:
                if part.part_kind in ("tool-return", "retry-prompt"):
                    self._read_result(part)

    def read_response(self, response: Any, parameters: Any) -> None:
        output_tools = [tool.name for tool in parameters.output_tools]
        self.watch.calls.hosted.update(tool.name for tool in parameters.function_tools if tool.kind != "external")
        for part in response.parts:
            if remote := pydantic_messages.remote_call(part):
                self.watch.calls.ask_remote(*remote, part.tool_call_id, self.agent)
            elif part.part_kind in ("tool-call", "builtin-tool-call") and part.tool_name not in output_tools:
                given = pydantic_messages.arguments(part)
                call = self.watch.calls.ask(part.tool_name, given, part.tool_call_id, self.agent)
                # Ours are seen to start. The provider runs its own within the reply.
                call.unconfirmed = part.part_kind == "builtin-tool-call"
            elif part.part_kind == "builtin-tool-return":
                self._read_result(part)

    def _read_result(self, part: Any) -> None:
        calls = self.watch.calls
        call = calls.awaiting(part.tool_call_id)
        if call is None:
            return
        status = _STATUSES.get(getattr(part, "outcome", ""), "failed")
        has_bad_arguments = status == "failed" and not isinstance(part.content, str)
        if call.name in calls.hosted and status != "denied" and not has_bad_arguments:
            calls.end_unstarted(True, call, status, str(part.content), by_hook=True)
        else:
            calls.end(call, status, str(part.content))


class _WatchedModel(WrapperModel):
    def __init__(self, model: Any, watcher: RunWatcher) -> None:
        super().__init__(model)
        self._watcher = watcher

    async def __aenter__(self) -> Self:
        """Leaving the wrapped model would close a client that other attempts use."""
        return self

    async def __aexit__(self, *_: Any, **__: Any) -> None:
        pass

    async def request(self, messages: Any, model_settings: Any, model_request_parameters: Any) -> Any:
        asked = self._ask(messages, model_request_parameters)
        try:
            response = await self.wrapped.request(messages, model_settings, model_request_parameters)
        except BaseException as error:
            self._watcher.watch.fail(asked, error)
            raise
        self._answer(asked, response, model_request_parameters)
        return response

    @asynccontextmanager
    async def request_stream(
        self, messages: Any, model_settings: Any, model_request_parameters: Any, run_context: Any = None
    ) -> AsyncIterator[Any]:
        asked, stream = self._ask(messages, model_request_parameters), None
        try:
            try:
                opened = self.wrapped.request_stream(messages, model_settings, model_request_parameters, run_context)
                async with opened as stream:
                    self._watcher.watch.hear(asked)
                    yield stream
            finally:
                # A stream that breaks off is paid for as far as it went.
                if stream is not None:
                    self._answer(asked, stream.get(), model_request_parameters)
        except Exception as error:
            self._watcher.watch.fail(asked, error)
            raise
        self._check_stream(asked, stream.get())

    def _check_stream(self, asked: Asked, response: Any) -> None:
        """Not of a test model, which has no address, nor of a stream that the program stopped reading."""
        if response.provider_url and response.state == "complete":
            # Pydantic AI makes up a `finish_reason` where the provider gave none.
            details = response.provider_details or {}
            has_reason = bool(details.get("finish_reason") or details.get("refusal") or details.get("block_reason"))
            has_usage = bool(response.usage.output_tokens)
            self._watcher.watch.check_stream(asked, response.provider_name or "", has_reason, has_usage)

    def _ask(self, messages: Any, parameters: Any) -> Asked:
        watcher = self._watcher
        watcher.read_results(messages)
        sent = pydantic_messages.request_messages(messages, parameters)
        return watcher.watch.ask(self.model_name, watcher.agent, sent, pydantic_messages.offered_tools(parameters))

    def _answer(self, asked: Asked, response: Any, parameters: Any) -> None:
        self._watcher.watch.answer(asked, pydantic_messages.answered(response, self.model_name))
        self._watcher.read_response(response, parameters)
