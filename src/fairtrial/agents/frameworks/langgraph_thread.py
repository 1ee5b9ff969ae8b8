"""One attempt's thread of a graph."""

import asyncio
import uuid
from collections.abc import Sequence
from typing import Any, cast

from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables.config import merge_configs
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from fairtrial.agents.answers import agrees, denies
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.frameworks.langchain_messages import text_of
from fairtrial.agents.frameworks.langchain_runs import ChainWatcher
from fairtrial.agents.frameworks.langchain_updates import fields_in
from fairtrial.agents.frameworks.langgraph_answers import Resumption
from fairtrial.agents.frameworks.langgraph_fit import check_lack_of_context
from fairtrial.agents.frameworks.watch import Json, Watch
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import ANSWER_KEYS, Reply


class GraphThread:
    def __init__(self, graph: Any, config: Json, context: Any, conversation: Conversation) -> None:
        self._graph, self._watch = graph, Watch(conversation)
        self._watcher = ChainWatcher(self._watch)
        ours: Any = {"configurable": {"thread_id": str(uuid.uuid4())}, "callbacks": [self._watcher]}
        self._config = merge_configs(cast(Any, config), ours) if config else ours
        # Older versions of LangGraph have no such argument.
        self._options = {} if context is None else {"context": context}
        self.written_keys: list[str] | None = None
        """Of the latest turn whose output was the state."""
        self._state: Json = {}
        self._state_at_prompt: Json = {}
        """With the prompt's input laid over it."""
        self._next_nodes: Sequence[str] = ()
        self._interrupts: list[Any] = []
        self._earlier_messages: set[str] = set()
        self._find_tool_nodes(graph)

    def _find_tool_nodes(self, graph: Any) -> None:
        for name, node in graph.nodes.items():
            if isinstance(node.bound, ToolNode):
                self._watcher.tool_nodes.add(name)
                self._watch.calls.hosted.update(node.bound.tools_by_name)
            for subgraph in node.subgraphs:
                if hasattr(subgraph, "nodes"):
                    self._find_tool_nodes(subgraph)

    async def send(self, given: Any) -> Reply:
        self._watcher.written_keys, self._state_at_prompt = set(), self._state | fields_in(given)
        return await self._run_unasked(given)

    async def _run_unasked(self, given: Any) -> Reply:
        """No call waits for an answer."""
        self._watcher.answer_to, self._watcher.answers = lambda call: True, {}
        return await self._run(given)

    async def resume(self, answer: Any) -> Reply:
        if self._interrupts:
            resumption = Resumption(self._interrupts, answer, self._watch.calls.unanswered(), self._watcher.interrupts)
            self._watcher.answer_to, self._watcher.answers = resumption.answer_to, resumption.answers
            return await self._run(Command(resume=resumption.answers))
        # A breakpoint takes no answer. To say no is to leave the graph where it is.
        if not denies(answer):
            waiting = [*(call.name for call in self._watch.calls.unanswered()), *self._next_nodes]
            if isinstance(answer, str) and not any(agrees(answer, name) for name in ["", *waiting]):
                raise UsageError(
                    f"The graph waits at a breakpoint, and {answer!r} is neither a plain yes nor a plain no. "
                    "Answer with True or False."
                )
            return await self._run_unasked(None)
        self._watcher.answer_to = lambda call: False
        with self._watch.turn():
            self._end_open_calls("", has_ended=False)
        return self._watch.reply("")

    async def _run(self, given: Any) -> Reply:
        with self._watch.turn(), self._watcher.turn():
            try:
                state = await self._graph.ainvoke(given, self._config, **self._options)
                await self._let_tools_finish(state)
            except Exception as error:
                self._end_open_calls("", has_ended=False)
                if reply := self._watch.reply_despite(error):
                    return reply
                if not self._options:
                    check_lack_of_context(error, self._graph)
                raise
        state = dict(state if isinstance(state, dict) else {"structured_response": state})
        self._interrupts = list(state.pop("__interrupt__", []))
        words = self._last_words(state.pop("messages")) if "messages" in state else None
        text, interrupt = words or "", await self._interrupt()
        self._end_open_calls(text, has_ended=interrupt is None)
        if "structured_response" in state:
            self.written_keys = None
            return self._watch.reply(text, state["structured_response"], interrupt)
        self._state = state
        self.written_keys = [key for key in state if self._was_written(key)]
        if not text and interrupt is None:
            text = self._answer_in_state(self.written_keys, has_message=words is not None)
        return self._watch.reply(text, state or None, interrupt)

    def _was_written(self, key: str) -> bool:
        """No callback tells of a node's cache or of a subgraph's Command, so a new text counts too."""
        value = self._state[key]
        is_new_text = isinstance(value, str) and value != "" and value != str(self._state_at_prompt.get(key, ""))
        return is_new_text or key in self._watcher.written_keys

    def _answer_in_state(self, written: list[str], has_message: bool) -> str:
        keys = [key for key in written if key in ANSWER_KEYS]
        if not keys and not has_message:
            keys = written
        if len(keys) == 1 and isinstance(self._state[keys[0]], str):
            return str(self._state[keys[0]])
        return ""

    async def _let_tools_finish(self, state: Any) -> None:
        """A graph returns at an interrupt, while the other tools of that node go on."""
        while isinstance(state, dict) and "__interrupt__" in state and self._watcher.has_running_tools:
            await asyncio.sleep(0.005)

    def _end_open_calls(self, text: str, has_ended: bool) -> None:
        """A graph that is told no, or whose own rule says no, may end without a word about the call."""
        asking_again = [call for call, _ in self._watcher.interrupts]
        for call in self._watch.calls.unanswered():
            was_denied = self._watcher.answer_to(call) is False
            if (was_denied or has_ended) and not any(call is each for each in asking_again):
                self._watch.calls.end_abandoned(call, was_denied, text)

    async def _interrupt(self) -> Any:
        if len(self._interrupts) == 1:
            return self._interrupts[0].value
        if self._interrupts:
            return {each.id: each.value for each in self._interrupts}
        if self._graph.interrupt_before_nodes or self._graph.interrupt_after_nodes:
            self._next_nodes = (await self._graph.aget_state(self._config)).next
            if self._next_nodes:
                return {"next": list(self._next_nodes)}
        return None

    def _last_words(self, messages: Any) -> str | None:
        """Among the AI messages that this turn added. None if it added none."""
        text = None
        for position, message in enumerate(convert_to_messages(messages)):
            identity = message.id or f"{position} {message.content}"
            if identity not in self._earlier_messages and isinstance(message, AIMessage):
                text = text_of(message) or text or ""
            self._earlier_messages.add(identity)
        return text
