"""Watches the model calls of the OpenAI Agents SDK. Its hooks tell neither of a failure nor of why a reply ended."""

import functools
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import Model
from openai.resources.chat import AsyncCompletions
from openai.resources.responses import AsyncResponses

from fairtrial.agents.frameworks import openai_items
from fairtrial.agents.frameworks.openai_runs import current_run
from fairtrial.agents.frameworks.stops import CUT_SHORT, stop_for
from fairtrial.agents.frameworks.watch import SUB_AGENT, Json, Watch, current_watch
from fairtrial.agents.frameworks.wrapping import wrap_in_subclasses
from fairtrial.route.stream_ends import unfinished

_PARAMETERS = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs")


class _ModelCall:
    """A model of the user's may pass a call on to others. Those are then the calls that the trace has."""

    def __init__(self, watch: Watch, model: Any, given: Json) -> None:
        self.whole: Any = None
        """The provider's own reply."""
        self._watch, self._run, outer = watch, current_run.get(), _current.get()
        self._tools, self._handoffs = given.get("tools") or [], given.get("handoffs") or []
        self._is_passed_on = False
        is_within_run = self._run is not None and self._run.awaits_model
        # The runner acts on what the outermost model gives it.
        self._runner = self._run if is_within_run and not (outer and outer._run is self._run) else None
        if outer:
            outer._pass_on()
        self._asked = watch.ask(
            str(getattr(model, "model", type(model).__name__)),
            self._run.agent_name if self._run else SUB_AGENT,
            openai_items.request_messages(given.get("system_instructions"), given.get("input")),
            openai_items.offered_tools(self._tools, self._handoffs),
        )
        self._asked.is_to_user = bool(self._run and is_within_run and self._run.main is not None)
        self._asked.has_own_check = False

    def _pass_on(self) -> None:
        self._watch.hear(self._asked)
        self._is_passed_on = self._asked.is_over = True

    @contextmanager
    def under_way(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        except BaseException as error:
            self.fail(error)
            raise
        finally:
            _current.reset(token)

    def read_event(self, event: Any) -> None:
        self._watch.hear(self._asked)
        if event.type == "response.incomplete":
            self.whole = event.response
        elif event.type == "response.completed":
            # The SDK makes this event up for Chat Completions, with no true id, and also for a stream that was cut.
            if self._asked.failure:
                self.fail(self._asked.failure)
            self.whole = event.response if event.response.id != "__fake_id__" else None
            self.answer(event.response)

    def answer(self, response: Any) -> None:
        items = [openai_items.as_json(item) for item in getattr(response, "output", None) or ()]
        if not self._asked.is_over:
            answered = openai_items.answered(items, response, self.whole, self._asked.model)
            self._watch.answer(self._asked, answered)
            if self._run and self._run.awaits_model:
                self._run.stop = answered.stop
        if self._runner:
            self._runner.read_response(items, self._tools, self._handoffs)
        elif not self._is_passed_on and not _current.get() and any(map(openai_items.is_call, items)):
            self._watch.miss("a Model that was called without Runner asked for a tool")

    def fail(self, error: BaseException) -> None:
        if self._asked.is_over:
            return
        # The SDK raises on a reply that was filtered or ran out of tokens, which is a reply all the same.
        if stop_for(openai_items.finish_reason(self.whole), False) in CUT_SHORT:
            self.answer(self.whole)
        else:
            self._watch.fail(self._asked, error)

    def end_stream(self) -> None:
        if not self._asked.is_over:
            self.fail(unfinished(self._asked.model, is_cut=True))


_current: ContextVar[_ModelCall | None] = ContextVar("model call", default=None)


def watch_models() -> None:
    """Again for each run, since a class such as LiteLLM's is imported when it is first needed."""
    wrap_in_subclasses(Model, "get_response", _watching_response)
    wrap_in_subclasses(Model, "stream_response", _watching_stream)


def watch_clients() -> None:
    for resource in (AsyncCompletions, AsyncResponses):
        resource.create = _keeping_reply(resource.create)  # type: ignore[method-assign]


def _begin(model: Any, arguments: tuple[Any, ...], options: Json) -> _ModelCall | None:
    watch = current_watch.get()
    if watch is None:
        return None
    return _ModelCall(watch, model, dict(zip(_PARAMETERS, arguments, strict=False)) | options)


def _watching_response(usual: Any) -> Any:
    async def get_response(model: Any, *arguments: Any, **options: Any) -> Any:
        call = _begin(model, arguments, options)
        if call is None:
            return await usual(model, *arguments, **options)
        with call.under_way():
            response = await usual(model, *arguments, **options)
        call.answer(response)
        return response

    return get_response


def _watching_stream(usual: Any) -> Any:
    def stream_response(model: Any, *arguments: Any, **options: Any) -> Any:
        events = usual(model, *arguments, **options)
        return watched(events, model, arguments, options) if current_watch.get() else events

    async def watched(events: Any, model: Any, arguments: tuple[Any, ...], options: Json) -> AsyncIterator[Any]:
        call = _begin(model, arguments, options)
        assert call
        try:
            while True:
                # The SDK may ask for each event in another task, so no variable stays set across a yield.
                with call.under_way():
                    event = await anext(events, None)
                if event is None:
                    break
                call.read_event(event)
                yield event
            call.end_stream()
        except GeneratorExit as closing:
            call.fail(closing)
            raise
        finally:
            if hasattr(events, "aclose"):
                await events.aclose()

    return stream_response


def _keeping_reply(usual: Any) -> Any:
    @functools.wraps(usual)
    async def create(*arguments: Any, **options: Any) -> Any:
        reply = await usual(*arguments, **options)
        if (call := _current.get()) and hasattr(reply, "usage"):
            call.whole = reply
        return reply

    return create
