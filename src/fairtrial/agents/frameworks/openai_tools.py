"""Watches the tools of the OpenAI Agents SDK. Its hooks cannot tell a tool's result from the text of its error."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import agents.tool
from agents import ToolTimeoutError
from agents.mcp import MCPServer
from agents.run_internal import tool_actions, tool_execution

from fairtrial.agents.frameworks import openai_items
from fairtrial.agents.frameworks.openai_runs import RunWatcher, current_run
from fairtrial.agents.frameworks.wrapping import wrap_in_subclasses
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.turns import ToolCall
from fairtrial.core.values import arguments_of

_ACTIONS = ("ShellAction", "LocalShellAction", "ApplyPatchAction", "CustomToolAction", "ComputerAction")
"""Each runs one kind of tool that is not a function."""


@dataclass
class Execution:
    run: RunWatcher
    call_id: str
    name: str
    arguments: Any
    call: ToolCall | None = None
    """None until the tool starts."""
    error: BaseException | None = None
    """One that the SDK has caught, and tells the model of."""
    is_error_result: bool = False
    runs: list[RunWatcher] = field(default_factory=list)
    """Those that the tool has begun."""

    def start(self) -> ToolCall:
        self.call = self.run.start_call(self.call_id, self.name, self.arguments)
        return self.call

    def fail(self, error: BaseException) -> None:
        """The output is the error, where the model is often told only that there was one."""
        self.run.watch.tool_raised(error)
        if self.call:
            self.run.watch.calls.end(self.call, "failed", summary_of(error))


current_execution: ContextVar[Execution | None] = ContextVar("execution", default=None)


@contextmanager
def _executing(execution: Execution) -> Iterator[None]:
    token = current_execution.set(execution)
    try:
        yield
    except BaseException as error:
        execution.fail(execution.error or error)
        raise
    finally:
        current_execution.reset(token)


def _note_error(error: BaseException) -> None:
    if execution := current_execution.get():
        execution.error = execution.error or error


def watch_tools() -> None:
    _replace(tool_execution, "_invoke_function_tool_with_metadata", _watching_function)
    _replace(agents.tool, "maybe_invoke_function_tool_failure_error_function", _noting_function_error)
    _replace(ToolTimeoutError, "__init__", _noting_timeout)
    _replace(tool_actions, "run_tool_start_hooks", _noting_start)
    _replace(tool_actions, "format_shell_error", _noting_action_error)
    for name in _ACTIONS:
        action = getattr(tool_actions, name)
        action.execute = classmethod(_watching_action(action.execute.__func__))


def watch_mcp_servers() -> None:
    wrap_in_subclasses(MCPServer, "call_tool", _noting_error_result)


def _replace(owner: object, name: str, wrap: Any) -> None:
    usual = getattr(owner, name)
    setattr(owner, name, functools.wraps(usual)(wrap(usual)))


# Functions, which include the tools of MCP servers and agents as tools


def _watching_function(usual: Any) -> Any:
    async def invoke(**options: Any) -> Any:
        run = current_run.get()
        if run is None:
            return await usual(**options)
        tool = options["function_tool"]
        execution = Execution(run, options["context"].tool_call_id, tool.name, arguments_of(options["arguments"]))
        call = execution.start()
        with _executing(execution):
            result = await usual(**options)
        if execution.error:
            execution.fail(execution.error)
        elif tool._is_agent_tool and any(each.result and each.result.interruptions for each in execution.runs):
            run.watch.calls.suspend(call)
        else:
            run.watch.calls.end(call, "failed" if execution.is_error_result else "done", _text_of(result.output))
        return result

    return invoke


def _text_of(output: Any) -> str:
    """An MCP server's result comes in parts."""
    parts = output if isinstance(output, list) else [output]
    if parts and all(isinstance(part, dict) and part.keys() == {"type", "text"} for part in parts):
        return "\n".join(str(part["text"]) for part in parts)
    return str(output)


def _noting_function_error(usual: Any) -> Any:
    async def handle(**options: Any) -> Any:
        # A tool may call another's function itself, and get past its failure.
        if (execution := current_execution.get()) and execution.name == options["function_tool"].name:
            _note_error(options["error"])
        return await usual(**options)

    return handle


def _noting_timeout(usual: Any) -> Any:
    """The SDK makes this error also where it then answers the model with text."""

    def __init__(error: Any, *arguments: Any, **options: Any) -> None:
        usual(error, *arguments, **options)
        _note_error(error)

    return __init__


def _noting_error_result(usual: Any) -> Any:
    async def call_tool(*arguments: Any, **options: Any) -> Any:
        result = await usual(*arguments, **options)
        execution = current_execution.get()
        if execution and execution.call and execution.call.kind == "mcp":
            execution.is_error_result = bool(getattr(result, "is_error", None) or getattr(result, "isError", None))
        return result

    return call_tool


# Shells, patches, custom tools and computers


def _watching_action(usual: Any) -> Any:
    @functools.wraps(usual)
    async def execute(action: type, **options: Any) -> Any:
        run = current_run.get()
        if run is None:
            return await usual(action, **options)
        item = openai_items.as_json((options.get("call") or options["action"]).tool_call)
        execution = Execution(run, openai_items.id_of(item), openai_items.name_of(item), openai_items.arguments(item))
        with _executing(execution):
            result = await usual(action, **options)
        if execution.error:
            execution.fail(execution.error)
        elif execution.call:
            run.end_call(execution.call, openai_items.as_json(result.raw_item))
        return result

    return execute


def _noting_start(usual: Any) -> Any:
    """An action first sees to its approval, and gets here only if its tool is to run."""

    async def run_tool_start_hooks(*arguments: Any, **options: Any) -> None:
        await usual(*arguments, **options)
        if (execution := current_execution.get()) and execution.call is None:
            execution.start()

    return run_tool_start_hooks


def _noting_action_error(usual: Any) -> Any:
    def format_shell_error(error: Any) -> Any:
        if isinstance(error, BaseException):
            _note_error(error)
        return usual(error)

    return format_shell_error
