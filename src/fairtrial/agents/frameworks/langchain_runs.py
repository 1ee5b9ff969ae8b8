"""Watches every LangChain model, tool and graph that runs within a turn, however deeply it is nested."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import base as tools_base
from langchain_core.tracers.context import register_configure_hook

from fairtrial.agents.frameworks import langchain_messages
from fairtrial.agents.frameworks.langchain_messages import messages_in, status_of
from fairtrial.agents.frameworks.langchain_updates import Updates, fields_in, keys_written
from fairtrial.agents.frameworks.stops import stop_behind
from fairtrial.agents.frameworks.watch import (
    MAIN,
    SUB_AGENT,
    Answered,
    Asked,
    Json,
    Watch,
    current_watch,
    note_stray_call,
)
from fairtrial.agents.usages import read_usage
from fairtrial.core.turns import CallStatus, ToolCall

UNNAMED_GRAPH = "LangGraph"
_EMPTY_STREAM = ("No generations found in stream", "No generation chunks were returned")
_latest = threading.local()


class _StrayWatcher(BaseCallbackHandler):
    """The handler wherever no turn has set its own."""

    run_inline = True

    def on_chat_model_start(self, *_: Any, **details: Any) -> None:
        # A thread that was handed its node's config has just told the turn's own handler.
        if details["run_id"] != getattr(_latest, "run_id", None):
            note_stray_call()

    on_llm_start = on_tool_start = on_chat_model_start


_STRAY = _StrayWatcher()
_current: ContextVar[BaseCallbackHandler | None] = ContextVar("langchain watcher", default=_STRAY)
# A handler in the config is lost wherever a node passes callbacks of its own.
register_configure_hook(_current, inheritable=True)


def _watch_handled_errors() -> None:
    """A tool with `handle_tool_error` turns its exception into text, and tells no callback of it."""
    usual = getattr(tools_base, "_handle_tool_error", None)
    if usual is None:
        return

    def handle(error: BaseException, *arguments: Any, **options: Any) -> Any:
        if watch := current_watch.get():
            watch.tool_raised(error)
        return usual(error, *arguments, **options)

    tools_base._handle_tool_error = handle  # type: ignore[assignment]


_watch_handled_errors()


@dataclass
class _Run:
    name: str
    agent: str
    depth: int
    """How many graphs it is within."""
    host: str
    """The innermost tool or node around it, after which a graph with no name is called."""
    parent: "_Run | None"
    call: ToolCall | None = None
    asked: Asked | None = None
    provider: str | None = None
    wants_structure: bool = False
    """The model is to answer with a tool call, which nothing will run."""
    passes_on_interrupt: bool = False
    is_streamed: bool = False
    given: Json | None = None
    """The state that a node of the outermost graph was given."""

    @property
    def is_node(self) -> bool:
        """What is deeper and starts right below a node is one of its tasks, and no graph."""
        return self.parent is not None and self.depth > self.parent.depth


class ChainWatcher(BaseCallbackHandler):
    run_inline = True

    def __init__(self, watch: Watch, outermost: str = MAIN) -> None:
        self.answer_to: Callable[[ToolCall], object] = lambda call: True
        """What the answer that this turn resumes with says to a call. True when the call needs none."""
        self.answers: dict[str, Any] = {}
        """That answer, by the id of each interrupt."""
        self.interrupts: list[tuple[ToolCall, Any]] = []
        """Those raised by a tool itself in this turn, with its call."""
        self.tool_nodes: set[str] = set()
        self.written_keys: set[str] = set()
        """Those of the state that the outermost graph's nodes have written since the last prompt."""
        self._watch, self._calls, self._outermost = watch, watch.calls, outermost
        self._asked_before: list[tuple[ToolCall, Any]] = []
        self._runs: dict[UUID, _Run] = {}
        self._updates = Updates(watch)

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._asked_before, self.interrupts = self.interrupts, []
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @property
    def has_running_tools(self) -> bool:
        return any(run.call for run in list(self._runs.values()))

    # Graphs and nodes

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        started = self._start(run.get("name") or "", run)
        if started.depth:
            self._updates.read_state(inputs)
        if started.depth == 1 and started.is_node and started.name != "__start__":
            started.given = fields_in(inputs)

    def on_chain_end(self, outputs: Any, **run: Any) -> None:
        ended = self._runs.pop(run["run_id"], None)
        if ended and ended.depth:
            by_hook = ended.host in self.tool_nodes or ended.host.endswith(".after_model")
            self._updates.read_update(outputs, ended.agent, self.answer_to, by_hook)
            if ended.given is not None:
                self.written_keys |= keys_written(ended.given, fields_in(outputs))

    def on_chain_error(self, error: BaseException, **run: Any) -> None:
        self._fail(error, run)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._start(run.get("name") or "", run)

    def _start(self, name: str, details: Json) -> _Run:
        metadata = details.get("metadata") or {}
        nodes = [part.partition(":")[0] for part in metadata.get("langgraph_checkpoint_ns", "").split("|")]
        nodes = [node for node in nodes if node and not node.isdigit()]
        parent = self._runs.get(details.get("parent_run_id"))  # type: ignore[arg-type]
        run = _Run(name=name, agent=self._outermost, depth=len(nodes), host=SUB_AGENT, parent=parent)
        if nodes:
            run.host = nodes[-1]
        if parent and run.depth > parent.depth > 0 and not parent.is_node:
            run.agent = parent.host if parent.name == UNNAMED_GRAPH else parent.name
        elif parent:
            run.agent = parent.agent
            if run.depth == parent.depth:
                run.host = parent.host
        elif run.depth > 1:
            run.agent = metadata.get("lc_agent_name") or nodes[-2]
        self._runs[details["run_id"]] = run
        _latest.run_id = details["run_id"]
        return run

    def _fail(self, error: BaseException, details: Json) -> _Run | None:
        run = self._runs.pop(details["run_id"], None)
        if run and run.parent and _is(error, "GraphInterrupt"):
            run.parent.passes_on_interrupt = True
        return run

    # Tools

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        run = self._start(serialized["name"], details)
        arguments = input_str if details.get("inputs") is None else details["inputs"]
        run.call = self._calls.start(run.name, arguments, details.get("tool_call_id"), run.agent)
        run.host = run.name

    def on_tool_end(self, output: Any, **details: Any) -> None:
        run = self._runs.pop(details["run_id"], None)
        if run is None or run.call is None:
            return
        status: CallStatus = "done"
        text = str(output)
        for message in messages_in(output):
            if isinstance(message, ToolMessage) and message.tool_call_id == run.call.id:
                status, text = status_of(message), str(message.text)
        self._end_call(run.call, status, text)

    def on_tool_error(self, error: BaseException, **details: Any) -> None:
        run = self._fail(error, details)
        if run is None or run.call is None:
            return
        if _is(error, "GraphInterrupt"):
            self._calls.suspend(run.call)
            if not run.passes_on_interrupt:
                self.interrupts += [(run.call, interrupt) for interrupt in error.args[0]]
        elif _is(error, "ParentCommand"):
            self._end_call(run.call, "done", "")
        else:
            self._watch.tool_raised(error)
            self._end_call(run.call, "failed", str(error))

    def _end_call(self, call: ToolCall, status: CallStatus, output: str) -> None:
        # A tool that asks for itself runs again to hear the answer. Any other that runs has run, whatever was said.
        for asker, interrupt in self._asked_before:
            if call.is_same(asker) and interrupt.id in self.answers:
                answer = False if self.answer_to(call) is False else self.answers[interrupt.id]
                return self._calls.end_after(answer, call, status, output)
        self._calls.end(call, status, output)

    # Models

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        for message in reversed(messages[0]):
            if not isinstance(message, ToolMessage):
                break
            self._updates.read_result(message, self.answer_to)
        run = self._start("", details)
        metadata, parameters = details.get("metadata") or {}, details.get("invocation_params") or {}
        model = metadata.get("ls_model_name") or parameters.get("model") or parameters.get("_type") or ""
        run.provider = metadata.get("ls_provider")
        run.wants_structure = "ls_structured_output_format" in (details.get("options") or {})
        sent = map(langchain_messages.as_json, messages[0])
        run.asked = self._watch.ask(str(model), run.agent, sent, langchain_messages.offered_tools(parameters))

    def on_llm_start(self, serialized: Any, prompts: list[str], **details: Any) -> None:
        self.on_chat_model_start(serialized, [list(map(HumanMessage, prompts))], **details)

    def on_llm_new_token(self, token: Any, **details: Any) -> None:
        if (run := self._runs.get(details["run_id"])) and run.asked:
            run.is_streamed = True
            self._watch.hear(run.asked)

    def on_llm_end(self, response: Any, **details: Any) -> None:
        run = self._runs.pop(details["run_id"], None)
        if run is None or run.asked is None:
            self._watch.miss("a request to the model could not be read")
            return
        try:
            self._read_answer(run, run.asked, response.generations[0][0])
        except (LookupError, TypeError, ValueError, AttributeError):
            self._watch.miss("a reply of the model could not be read")

    def on_llm_error(self, error: BaseException, **details: Any) -> None:
        run = self._runs.pop(details["run_id"], None)
        if run is None or run.asked is None:
            return
        # OpenAI's SDK raises on a structured answer that was cut short, which is paid for all the same.
        completion, stop = getattr(error, "completion", None), stop_behind(error, None)
        if completion and completion.usage and stop:
            usage = read_usage(completion.usage, run.provider, completion.model)
            message = {"role": "assistant", "content": completion.choices[0].message.content or ""}
            self._watch.answer(run.asked, Answered(message=message, usage=usage, stop=stop, id=completion.id))
            return
        for generations in getattr(details.get("response"), "generations", ()):
            for generation in generations:
                if counts := getattr(getattr(generation, "message", None), "usage_metadata", None):
                    self._watch.meter(read_usage(counts, run.provider, run.asked.model))
        self._watch.fail(run.asked, error)
        if isinstance(error, ValueError) and str(error).startswith(_EMPTY_STREAM):
            self._watch.check_stream(run.asked, run.provider or "", has_reason=False, has_usage=False)

    def _read_answer(self, run: _Run, asked: Asked, generation: Any) -> None:
        message = getattr(generation, "message", None) or AIMessage(generation.text)
        self._updates.note_answer(message)
        details = generation.generation_info or {}
        self._watch.answer(asked, langchain_messages.answered(message, details, run.provider, asked.model))
        # A fake model also streams with no finish reason, but it names no provider.
        if run.is_streamed and (provider := message.response_metadata.get("model_provider")):
            has_reason = bool(langchain_messages.finish_reason(details | message.response_metadata))
            self._watch.check_stream(asked, provider, has_reason, has_usage=bool(message.usage_metadata))
        if not run.wants_structure:
            for call in message.tool_calls:
                self._calls.ask(call["name"], call["args"], call["id"], run.agent)
            for call in message.invalid_tool_calls:
                invalid = self._calls.ask(call["name"] or "", call["args"], call["id"], run.agent)
                self._calls.end(invalid, "failed", call["error"] or "")
        # The provider runs its own tools within the reply.
        blocks: list[Any] = list(message.content_blocks)
        for block in blocks:
            extras = block.get("extras") or {}
            server = extras.get("server_label") or extras.get("server_name")
            if block["type"] == "server_tool_call" and server and "tool_name" in extras:
                self._calls.ask_remote(server, extras["tool_name"], block.get("args"), block["id"], run.agent)
            elif block["type"] == "server_tool_call":
                self._calls.ask(block["name"], block.get("args"), block["id"], run.agent)
            elif block["type"] == "server_tool_result" and (served := self._calls.awaiting(block["tool_call_id"])):
                status: CallStatus = "failed" if block.get("status") == "error" else "done"
                self._calls.end(served, status, str(block.get("output", "")))


def _is(error: BaseException, name: str) -> bool:
    """LangChain may be installed without LangGraph."""
    return any(kind.__name__ == name for kind in type(error).__mro__)
