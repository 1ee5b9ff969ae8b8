"""Watches every run of the OpenAI Agents SDK that starts within a turn, however deeply it is nested."""

import asyncio
import functools
from contextvars import ContextVar
from typing import Any

from agents import RunState
from agents.run import AgentRunner
from agents.tracing.processors import default_processor

from fairtrial.agents.frameworks.openai_models import watch_clients, watch_models
from fairtrial.agents.frameworks.openai_runs import RunWatcher, current_run
from fairtrial.agents.frameworks.openai_tools import current_execution, watch_mcp_servers, watch_tools
from fairtrial.agents.frameworks.watch import current_watch, note_stray_call

may_upload_traces: ContextVar[bool] = ContextVar("may upload traces", default=False)


@functools.cache
def watch_every_run() -> None:
    """Hooks do not reach the runs that a tool or a guardrail starts, but each begins in one of these two methods."""
    usual, usual_streamed = AgentRunner.run, AgentRunner.run_streamed

    @functools.wraps(usual)
    async def run(runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        watcher = _watcher_for(input, options.get("hooks"))
        if watcher is None:
            return await usual(runner, starting_agent, input, **options)
        options["hooks"] = watcher
        token = current_run.set(watcher)
        try:
            watcher.result = await usual(runner, starting_agent, input, **options)
        except BaseException as error:
            watcher.end(error)
            raise
        finally:
            current_run.reset(token)
        watcher.end(None)
        return watcher.result

    @functools.wraps(usual_streamed)
    def run_streamed(runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        watcher = _watcher_for(input, options.get("hooks"))
        if watcher is None:
            return usual_streamed(runner, starting_agent, input, **options)
        options["hooks"] = watcher
        # The run's task takes a copy of the context.
        token = current_run.set(watcher)
        try:
            watcher.result = usual_streamed(runner, starting_agent, input, **options)
        finally:
            current_run.reset(token)
        watcher.result.run_loop_task.add_done_callback(functools.partial(_end_stream, watcher))
        return watcher.result

    AgentRunner.run, AgentRunner.run_streamed = run, run_streamed  # type: ignore[method-assign,assignment]
    watch_clients()
    watch_models()
    watch_tools()


def _end_stream(watcher: RunWatcher, task: asyncio.Task[Any]) -> None:
    watcher.end(asyncio.CancelledError() if task.cancelled() else task.exception())


def _watcher_for(given: Any, hooks: Any) -> RunWatcher | None:
    watch = current_watch.get()
    if watch is None:
        note_stray_call()
        return None
    watcher = hooks if isinstance(hooks, RunWatcher) else RunWatcher(watch, hooks=hooks)
    if isinstance(given, RunState):
        watcher.resume(given.get_interruptions())
    if execution := current_execution.get():
        execution.runs.append(watcher)
    watch_models()
    watch_mcp_servers()
    return watcher


@functools.cache
def hold_back_traces() -> None:
    """From OpenAI, to which the SDK uploads them by default. A processor that the program has added gets them still.

    It holds for the whole process, so that a thread which has lost its context sends none either.
    """
    processor = default_processor()

    def if_asked(usual: Any) -> Any:
        return lambda item: usual(item) if may_upload_traces.get() else None

    for name in ("on_trace_start", "on_span_end"):
        setattr(processor, name, if_asked(getattr(processor, name)))
