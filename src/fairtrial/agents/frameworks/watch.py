"""What a framework tells of an attempt, put into its trace as it happens."""

import asyncio
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from fairtrial.agents.conversation import Conversation
from fairtrial.agents.failures import chain_of, others_failure, status_of
from fairtrial.agents.frameworks.calls import Calls
from fairtrial.agents.frameworks.stops import CUT_SHORT, stop_behind
from fairtrial.agents.own_calls import framework_call
from fairtrial.agents.own_clients import STRAY, current_turn, strays, watch_own_clients
from fairtrial.core.calling import current_lane
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Metered, ModelCall
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.turns import Message, Reply, Stop, Usage
from fairtrial.core.values import plain
from fairtrial.route.stream_ends import StreamEnd, unfinished

Json = dict[str, Any]
MAIN = "main"
SUB_AGENT = "sub-agent"
"""For one that has no name."""
_ALWAYS_GIVE_REASONS = ("anthropic", "google")
"""They also count tokens before a stream's end, so its usage shows nothing."""
_OF_OPENAI_AGENTS = (
    ("tool", "maybe_invoke_function_tool_failure_error_function"),
    ("run_internal.items", "drop_orphan_function_calls"),
    ("run_internal.tool_execution", "_invoke_function_tool_with_metadata"),
    ("run_internal.tool_actions", "run_tool_start_hooks"),
    ("run_internal.tool_actions", "format_shell_error"),
    ("run_internal.tool_actions", "CustomToolAction"),
)

current_watch: ContextVar["Watch | None"] = ContextVar("watch", default=None)
"""Attempts share an agent object, so its calls are told apart by their context."""
_under_way: set["Watch"] = set()


def note_stray_call() -> None:
    """A thread that was started without its context may work for any of the turns under way."""
    if current_lane.get() is None:
        for watch in _under_way.copy():
            watch.miss("a model or a tool was called in a thread that has no context. Use asyncio.to_thread()")


def can_watch_pydantic_ai() -> bool:
    """Whether the program has imported it, in a version that has the hooks that we need."""
    base = getattr(sys.modules.get("pydantic_ai.capabilities"), "AbstractCapability", None)
    return hasattr(base, "get_wrapper_model")


def can_watch_openai_agents() -> bool:
    """The same for the OpenAI Agents SDK, parts of which we reach by their private names."""
    return all(hasattr(sys.modules.get(f"agents.{module}"), name) for module, name in _OF_OPENAI_AGENTS)


@dataclass
class Asked:
    """A model call that is under way."""

    model: str
    agent: str
    request: Json
    at: float
    is_to_user: bool
    """Its text is said to the user, by the main agent or by one that it has handed off to."""
    has_own_check: bool = True
    is_over: bool = False
    failure: InfraError | None = None


@dataclass
class Answered:
    message: Json
    """Its "content" is its text, and it may have "reasoning"."""
    usage: Usage
    stop: Stop
    model: str | None = None
    id: str | None = None


class Watch:
    def __init__(self, conversation: Conversation) -> None:
        self.calls = Calls()
        self.text = ""
        """The main agent's last words in this turn."""
        self.stop: Stop | None = None
        """That of the latest model call."""
        self._conversation = conversation
        self._failures: dict[str, InfraError] = {}
        """By agent, those that no later model call has got past."""
        self._reported: InfraError | None = None
        self._shared: dict[str, Any] = {}
        self._is_cancelled = False

    @contextmanager
    def turn(self) -> Iterator[None]:
        conversation = self._conversation
        self.text, self.stop, self._failures = "", None, {}
        self.calls.start_turn(conversation.notes.seen, conversation.resuming)
        # Made now, or two threads might each make one.
        _ = conversation.evidence
        # An agent of one framework may call on another.
        if can_watch_pydantic_ai():
            from fairtrial.agents.frameworks.pydantic_runs import watch_every_run

            watch_every_run()
        if can_watch_openai_agents():
            from fairtrial.agents.frameworks import openai_runner

            openai_runner.hold_back_traces()
            openai_runner.watch_every_run()
        watch_own_clients()
        token, turn_token, earlier_strays = current_watch.set(self), current_turn.set(conversation), len(strays)
        _under_way.add(self)
        try:
            yield
        except asyncio.CancelledError:
            self._is_cancelled = True
            raise
        finally:
            _under_way.discard(self)
            current_watch.reset(token)
            current_turn.reset(turn_token)
            if conversation.notes.has_unseen_model_call:
                self.miss("a node or a tool calls a model without the framework. Give its client ctx.model()")
            elif len(strays) > earlier_strays:
                self.miss(STRAY)

    def ask(self, model: str, agent: str, messages: Iterable[Json], tools: list[Json]) -> Asked:
        # Cancelling a turn does not stop its threads.
        if self._is_cancelled or not self._conversation.resources.may_spend():
            raise asyncio.CancelledError
        request = {"model": model, "messages": list(map(self._share, messages)), "tools": self._share(tools)}
        asked = Asked(model=model, agent=agent, request=request, at=time.monotonic(), is_to_user=agent == MAIN)
        self._conversation.notes.silent_since[id(asked)] = asked.at
        framework_call.set(asked)
        return asked

    def hear(self, asked: Asked) -> None:
        """The provider has begun to answer."""
        resources = self._conversation.resources
        if since := self._conversation.notes.silent_since.pop(id(asked), None):
            resources.longest_own_call = max(resources.longest_own_call, time.monotonic() - since)

    def answer(self, asked: Asked, answered: Answered) -> None:
        self.hear(asked)
        asked.is_over = True
        call = self._event(asked)
        call.model, call.usage, call.stop = answered.model or asked.model, answered.usage, answered.stop
        call.response = {"id": answered.id, "message": self._share(answered.message)}
        self.stop = answered.stop
        self._failures.pop(asked.agent, None)
        is_new = self._conversation.report_model_call(call, answered.id)
        if not asked.is_to_user:
            return
        self.text = answered.message["content"] or self.text
        if is_new:
            seen, now = self._conversation.notes.seen, time.monotonic()
            if reasoning := answered.message.get("reasoning"):
                seen.append(Message("reasoning", reasoning, at=now))
            if text := answered.message["content"]:
                seen.append(Message("assistant", text, at=now))

    def check_stream(self, asked: Asked, provider: str, has_reason: bool, has_usage: bool) -> None:
        """After `answer`. To a framework, a stream that ends early is a short reply."""
        if self._was_routed(asked):
            return
        route, gives_reasons = self._conversation.resources.route(), provider.startswith(_ALWAYS_GIVE_REASONS)
        end = StreamEnd(has_reason=has_reason, has_usage=has_usage and not gives_reasons)
        wholeness = route.upstream.stream_ends(provider, asked.model, gives_reasons).read(end)
        if wholeness == "cut":
            self._failures[asked.agent] = unfinished(asked.model, is_cut=True)
        if wholeness != "whole":
            route.doubt = unfinished(asked.model)

    def fail(self, asked: Asked, error: BaseException) -> None:
        self.hear(asked)
        asked.is_over = True
        # An error inside a reply with status 200 may reach us as any exception.
        if isinstance(error, Exception) and (failure := asked.failure or others_failure(error)):
            self._failures[asked.agent] = failure
        if not self._was_routed(asked):
            call = self._event(asked)
            call.status, call.error = status_of(error), summary_of(error)
            self._conversation.emit(call)

    def tool_raised(self, error: BaseException) -> None:
        """A framework may hand a tool's error to the model as its result."""
        for each in chain_of(error):
            if isinstance(each, InfraError) and each.cause == "reported":
                self._reported = each
        # The tool's own call of a model failed, and the tool did not get past that.
        failure = others_failure(error)
        if failure and failure.cause == "provider" and self._failures:
            failure.stops_run = False
            self._reported = self._reported or failure
        elif failure:
            # The model may get past it. Of the causes, only this one voids the assertions that then fail.
            why = f"A tool met trouble that is not the agent's, so this failure may not be its own: {failure.message}"
            self._conversation.resources.route().doubt = InfraError(why, cause="route")

    def meter(self, usage: Usage) -> None:
        """Tokens of which there is no whole call to show."""
        route = self._conversation.resources.started_route
        if not (route and route.exchanges):
            self._conversation.emit(Metered(usage, "agent"))

    def miss(self, why: str) -> None:
        self._conversation.notes.unknown |= {"calls": why, "skills": why}

    def reply(self, text: str, output: Any = None, interrupt: Any = None) -> Reply:
        self._raise_caught_failure()
        stop: Stop = "end"
        if self.stop in CUT_SHORT or (interrupt is not None and self.stop == "tool_use"):
            stop = self.stop
        return Reply(text=text, output=output, interrupt=interrupt, stop=stop)

    def reply_despite(self, error: Exception) -> Reply | None:
        """The turn, when the framework raised only because the model refused or ran out of tokens."""
        if others_failure(error):
            return None
        self._raise_caught_failure()
        stop = stop_behind(error, self.stop)
        if stop is None:
            return None
        return Reply(text=self.text, stop=stop)

    def _raise_caught_failure(self) -> None:
        """An agent that catches an outage has had no fair attempt, whether it then apologises or crashes."""
        if self._reported:
            raise self._reported
        for agent, failure in self._failures.items():
            failure.stops_run &= agent == MAIN
            raise failure

    def _was_routed(self, asked: Asked) -> bool:
        route = self._conversation.resources.started_route
        return bool(route and route.exchanges and route.exchanges[-1].ended_at >= asked.at)

    def _event(self, asked: Asked) -> ModelCall:
        return ModelCall(
            at=asked.at,
            model=asked.model,
            request=asked.request,
            response=None,
            usage=Usage(),
            seconds=round(time.monotonic() - asked.at, 4),
            # In a trace these two names mean callers that are not the agent.
            agent=f"{asked.agent} (sub-agent)" if asked.agent in ("judge", "other") else asked.agent,
        )

    def _share(self, value: Any) -> Any:
        """As JSON data. Each request repeats the messages before it, and all hold the same object for each."""
        key = repr(value)
        if key not in self._shared:
            self._shared[key] = plain(value)
        return self._shared[key]
