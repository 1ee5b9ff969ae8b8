"""One attempt's conversation with an agent of the OpenAI Agents SDK."""

from collections.abc import Mapping
from typing import Any

from agents import Runner
from agents.run_internal.items import drop_orphan_function_calls

from fairtrial.agents.answers import approves
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.failures import chain_of
from fairtrial.agents.frameworks import openai_items
from fairtrial.agents.frameworks.nesting import watching_langchain
from fairtrial.agents.frameworks.openai_runner import may_upload_traces
from fairtrial.agents.frameworks.openai_runs import RunWatcher, is_tripwire
from fairtrial.agents.frameworks.watch import Json, Watch
from fairtrial.core.errors import InfraError
from fairtrial.core.turns import Reply
from fairtrial.core.values import plain

_NOT_CONNECTED = "Server not initialized"
_GUARDED = {"Input": "input", "Output": "output", "ToolInput": "tool input", "ToolOutput": "tool output"}


class AgentThread:
    def __init__(self, agent: Any, context: Any, options: Json, uploads: bool, conversation: Conversation) -> None:
        self._main = self._speaker = agent
        self._context, self._options, self._uploads = context, options, uploads
        self._watch = Watch(conversation)
        self._langchain = watching_langchain(self._watch)
        self._history: list[Any] = []
        self._paused: Any = None
        """The result of the last run, if that awaits approvals."""
        self._questions: list[Json] = []
        self.tripped: Json | None = None
        """The guardrail that ended the latest turn."""

    async def send(self, prompt: str) -> Reply:
        # No prompt may follow a tool call that has no result.
        self._history = [*drop_orphan_function_calls(self._history), {"role": "user", "content": prompt}]
        # An input guardrail is most often written for text.
        given = prompt if len(self._history) == 1 else self._history
        return await self._run(self._speaker, given, context=self._context)

    async def resume(self, answer: Any) -> Reply:
        state = self._paused.to_state()
        for item, question in zip(self._paused.interruptions, self._questions, strict=True):
            given = _answer_for(question, item.name, answer)
            if approves(given, question["name"]):
                state.approve(item)
            else:
                state.reject(item, rejection_message=given if isinstance(given, str) else None)
        # The state has the context.
        return await self._run(self._speaker, state)

    async def _run(self, agent: Any, given: Any, **options: Any) -> Reply:
        watch, watcher = self._watch, RunWatcher(self._watch, main=self._main)
        self.tripped = None
        token = may_upload_traces.set(self._uploads)
        with watch.turn(), self._langchain():
            try:
                result = await Runner.run(agent, given, hooks=watcher, **self._options, **options)
            except Exception as error:
                self._speaker, self._history = watcher.agent or agent, watcher.last_input or self._history
                if reply := self._reply_despite(error):
                    return reply
                raise
            finally:
                may_upload_traces.reset(token)
        self._speaker, self._history, self._paused = result.last_agent, result.to_input_list(), result
        watch.stop = "tool_use" if result.interruptions else watcher.stop
        if result.interruptions:
            self._questions = list(map(self._question, result.interruptions))
            return watch.reply(watch.text, interrupt=plain(self._questions))
        if isinstance(result.final_output, str):
            return watch.reply(result.final_output)
        return watch.reply(watch.text, output=result.final_output)

    def _question(self, item: Any) -> Json:
        asked = openai_items.as_json(item.raw_item)
        if call := self._watch.calls.awaiting(item.call_id):
            return {"name": call.name, "input": call.input, "id": call.id, "agent": call.agent}
        return {"name": item.name, "input": openai_items.arguments(asked), "id": item.call_id, "agent": item.agent.name}

    def _reply_despite(self, error: Exception) -> Reply | None:
        if any(str(each).startswith(_NOT_CONNECTED) for each in chain_of(error)):
            why = "An MCP server of the agent is not connected. Await its connect() before the first turn."
            raise InfraError(why, cause="setup") from error
        if not is_tripwire(error):
            return self._watch.reply_despite(error)
        # What the model wrote never reached the user, so it is in the transcript and is not the answer.
        reply = self._watch.reply("")
        reply.stop, self.tripped = "refusal", _tripped(error)
        return reply


def _tripped(error: Any) -> Json:
    # The error of a tool's guardrail has these two fields itself.
    result = getattr(error, "guardrail_result", error)
    checked = _GUARDED.get(type(error).__name__.removesuffix("GuardrailTripwireTriggered"))
    return {"guardrail": result.guardrail.get_name(), "on": checked, "info": plain(result.output.output_info)}


def _answer_for(question: Json, own_name: str, answer: Any) -> Any:
    """One answer serves every waiting call, unless it is a mapping by call id or tool name."""
    if isinstance(answer, Mapping):
        for key in (question["id"], question["name"], own_name):
            if key in answer:
                return answer[key]
    return answer
