"""A model call by an agent's own client. Like one on the route, it waits its turn and is tried until it is answered."""

import asyncio
import json
import os
import re
import time
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Protocol

from fairtrial.agents.conversation import Conversation
from fairtrial.agents.failures import is_lost_connection, status_of
from fairtrial.agents.model_requests import ModelRequest, model_request
from fairtrial.agents.own_clients import current_turn, queued_jobs, strays
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Logged
from fairtrial.core.secrets import mask
from fairtrial.core.text import one_line
from fairtrial.core.tracebacks import summary_of
from fairtrial.gateway.gate import is_gates
from fairtrial.route.failures import Failure, asked_wait, kind_of
from fairtrial.route.pacing import LOOK_SECONDS, TRIES_IN_PLACE, call_numbers
from fairtrial.route.patience import GivingUp, Patience
from fairtrial.route.provider import any_model_of
from fairtrial.route.route import LONG_SILENCE, PROMPT_REACTION
from fairtrial.route.stream_ends import TRUST_VARIABLE, unfinished
from fairtrial.route.wires.base import UNREADABLE

_STREAM_ENDING = re.compile(
    rb'\[DONE\]|"(finish_reason|finishReason|stop_reason|blockReason)": ?"\w|"completion_tokens"'
    rb'|"(message_stop|response\.(completed|incomplete))"'
)


class FrameworkCall(Protocol):
    is_over: bool
    has_own_check: bool
    """Its adapter can tell whether its stream came to an end."""
    failure: InfraError | None
    """The provider's, in the latest request that was sent for it."""


framework_call: ContextVar[FrameworkCall | None] = ContextVar("framework call", default=None)
"""The latest that a framework has told its adapter of."""


def note_request(method: str, url: str, body: object) -> tuple[Conversation, ModelRequest] | None:
    """Returns a turn's own request to a model, and whose it is."""
    conversation = current_turn.get()
    if is_gates(url):
        # Only the route knows for how long it holds a call back.
        if conversation:
            conversation.notes.silent_since.pop(id(framework_call.get()), None)
        return None
    request = model_request(method, url, body)
    if conversation is None or conversation.resources.has_ended():
        # A task that one attempt started may go on to work for others. One that was told to stop works for none.
        if request and request.may_call_tools and not (conversation and conversation.ctx.signal.is_set()):
            strays.append(request.server)
        return None
    conversation.notes.has_sent_request = True
    if request is None:
        return None
    if request.may_call_tools and _open_framework_call() is None:
        conversation.notes.has_unseen_model_call = True
    return conversation, request


def begin(method: str, url: str, body: object) -> "OwnCall | None":
    noted = note_request(method, url, body)
    # A body that is a stream cannot be sent twice.
    return OwnCall(*noted) if noted and isinstance(body, str | bytes) else None


def _open_framework_call() -> FrameworkCall | None:
    call = framework_call.get()
    return None if call is None or call.is_over else call


class OwnCall:
    """`next_try` runs on the upstream's thread, as all that touches a pacer does. The rest is for the caller's."""

    def __init__(self, conversation: Conversation, request: ModelRequest) -> None:
        self._conversation, self._notes, self._resources = conversation, conversation.notes, conversation.resources
        self._request, self._framework_call = request, _open_framework_call()
        self._upstream = self._resources.upstream()
        self._number = self._place = next(call_numbers)
        self._began = self._sent_at = time.monotonic()
        self._patience: Patience | None = None
        self._failure: Failure | None = None
        self._error: Exception | None = None
        self._was_held = self._has_events = self._has_ending = False
        self._partial_line = b""
        self._silence_key = id(self._framework_call or self)

    # Waiting

    def wait(self, work: Coroutine[Any, Any, bool]) -> bool:
        future = self._upstream.submit(work)
        try:
            # The upstream's thread ends with the run, and a pool's thread that still waited would hold up the exit.
            while not self._resources.has_ended():
                with suppress(TimeoutError):
                    return future.result(LOOK_SECONDS)
            raise asyncio.CancelledError
        finally:
            future.cancel()

    async def wait_async(self, work: Coroutine[Any, Any, bool]) -> bool:
        return await self._upstream.run(work)

    async def next_try(self) -> bool:
        """Returns when it is time for one. False when the client should have what the latest try brought."""
        request, failure, now = self._request, self._failure, time.monotonic()
        pacer = self._pacer = self._upstream.pacer(any_model_of("openai", request.server), request.model)
        # A client that is handed a failure asks again by itself, and should not wait all over again.
        has_given_up = (request.server, request.model) in self._notes.given_up
        if self._patience is None:
            self._patience = Patience(pacer.pace, now)
            if not (pacer.is_free or has_given_up):
                await self._hold(self._patience, since=now, at_least=0)
        else:
            pacer.pace.was_reached |= self._error is None
            if failure is None or not failure.is_passing:
                if self._error is None:
                    pacer.accepted(self._sent_at)
                return False
            pacer.pace.failed(self._number, failure, self._sent_at, now)
            if has_given_up or _is_timeout(self._error):
                return False
            if giving_up := self._patience.after(failure, self._sent_at, now):
                self._notes.given_up[request.server, request.model] = giving_up
                return False
            if self._patience.failures >= TRIES_IN_PLACE:
                self._place = next(call_numbers)
            await self._hold(self._patience, since=self._sent_at, at_least=self._pause(self._patience, failure))
        self._sent_at = time.monotonic()
        pacer.pace.sent(self._sent_at)
        return True

    def _pause(self, patience: Patience, failure: Failure) -> float:
        pause = patience.pause(failure)
        # The first few say enough.
        if patience.failures <= 3 or patience.failures % 10 == 0:
            what = f"{self._request.server} {failure.what}; trying again in {pause:.1f}s"
            self._conversation.emit(Logged("agent", what))
        return pause

    async def _hold(self, patience: Patience, since: float, at_least: float) -> None:
        """Off the attempt's clock, which also gets back the time since `since`."""
        self._was_held = True
        self._notes.silent_since.pop(self._silence_key, None)
        not_before = time.monotonic() + at_least
        with self._resources.waits().waiting(since):
            while (left := not_before - time.monotonic()) > 0:
                await asyncio.sleep(min(left, LOOK_SECONDS))
                self._look_around(since)
            while not await self._pacer.wait_for_turn(self._place, LOOK_SECONDS):
                self._look_around(since)
                if patience.on_provider(time.monotonic()):
                    # One more try gives the client a failure in the form that it knows.
                    break
            self._look_around(since)

    def _look_around(self, since: float) -> None:
        # A held call may be taking up the thread for which another attempt waits.
        for conversation, queued_at in list(queued_jobs.values()):
            conversation.resources.waits().add(since=max(since, queued_at))
        if self._resources.has_ended() or not self._resources.may_spend():
            raise asyncio.CancelledError

    # What came of it

    @contextmanager
    def under_way(self) -> Iterator[None]:
        try:
            yield
        except asyncio.CancelledError:
            now, answered_at, self._error = time.monotonic(), self._notes.answered_at, None
            # As when a guardrail trips, and the main call is cancelled.
            acts_on_another = answered_at > self._began and now - answered_at < PROMPT_REACTION
            if (self._was_held or now - self._sent_at > LONG_SILENCE) and not acts_on_another:
                self._failure = Failure("outage", "had not answered when the agent stopped waiting.")
                self._report()
            raise
        except Exception:
            if self._failure:
                self._report()
            raise
        self._report()

    @contextmanager
    def trying(self) -> Iterator[None]:
        """What the library raises is kept for `raise_error`, since a later try may succeed."""
        self._failure = self._error = None
        began = self._notes.silent_since[self._silence_key] = time.monotonic()
        try:
            yield
        except Exception as error:
            self._error = error
            if status := status_of(error):
                self.answered(status, getattr(error, "headers", None) or {})
            # A short deadline is the agent's own choice.
            elif _is_timeout(error) and time.monotonic() - began <= LONG_SILENCE:
                pass
            elif is_lost_connection(error) or _is_timeout(error):
                # It may quote the address, with a key in its query that we do not know.
                why = re.sub(r"\?\S+", "", summary_of(error))
                self._failure = Failure("outage", f"could not be reached: {_in_brief(why)}")
        finally:
            # A framework tells when a stream first says something, which is later than its headers.
            if self._failure or not self._framework_call:
                self._notes.silent_since.pop(self._silence_key, None)
            if self._failure is None or _is_timeout(self._error):
                self._resources.longest_own_call = max(self._resources.longest_own_call, time.monotonic() - began)

    def raise_error(self) -> None:
        if self._error:
            raise self._error

    def answered(self, status: int, headers: Mapping[str, str], body: bytes | None = None) -> None:
        if status >= 400:
            said = (body or b"").decode(errors="replace")
            what = f"answered {status}: {_in_brief(said)}"
            self._failure = Failure(kind_of(status, said), what, asked_wait(headers, said))
        elif body:
            self._read_event(body)

    @contextmanager
    def streaming(self) -> Iterator[None]:
        """The client has part of this reply, so only the client can ask again."""
        try:
            yield
        except Exception as error:
            if is_lost_connection(error) and not _is_timeout(error):
                self._failure = Failure("outage", "cut its reply short.")
                self._report()
            raise
        self.end_stream()

    def note_silence(self, is_silent: bool) -> None:
        """Between the parts of a stream."""
        if is_silent:
            self._notes.silent_since[self._silence_key] = time.monotonic()
        else:
            self._notes.silent_since.pop(self._silence_key, None)

    def end_stream(self) -> None:
        self.read_chunk(b"\n")
        # A framework's adapter may know better how its streams end.
        is_checked = self._framework_call is not None and self._framework_call.has_own_check
        is_unfinished = self._has_events and not self._has_ending and not is_checked
        if is_unfinished and self._request.wire and not self._failure and os.environ.get(TRUST_VARIABLE) != "1":
            self._failure = Failure("outage", unfinished("").message.strip())
            self._report()

    def read_chunk(self, chunk: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        for line in lines:
            self._has_events |= line.startswith(b"data:")
            self._has_ending = self._has_ending or _STREAM_ENDING.search(line) is not None
            if b'"error"' in line and self._failure is None:
                self._read_event(line.removeprefix(b"data:"))
                if self._failure:
                    self._report()

    def _read_event(self, data: bytes) -> None:
        with suppress(ValueError, *UNREADABLE):
            if self._request.wire and (error := self._request.wire.error(json.loads(data))):
                said = json.dumps(error)
                self._failure = Failure(kind_of(None, said), f"sent an error: {_in_brief(said)}", asked_wait({}, said))

    def _report(self) -> None:
        """Only a later call for the same purpose gets past a failure, perhaps by asking another model."""
        notes, error = self._notes, self._as_error()
        purpose = (self._framework_call is not None, self._request.may_call_tools)
        if self._framework_call:
            self._framework_call.failure = error
        if error:
            notes.own_failures[purpose] = (error, time.monotonic())
            return
        notes.answered_at = time.monotonic()
        if (earlier := notes.own_failures.get(purpose)) and earlier[1] <= self._began:
            notes.own_failures.pop(purpose, None)

    def _as_error(self) -> InfraError | None:
        request, failure = self._request, self._failure
        # A request that the user's own program wrote wrongly is that program's failure.
        if failure is None or not failure.is_providers or failure.kind == "rejected":
            return None
        giving_up = self._notes.given_up.get((request.server, request.model), GivingUp("", stops_run=False))
        # A program whose other calls are answered may ask for this model only now and then.
        is_occasional = failure.kind == "no such model" and self._notes.answered_at > 0
        return InfraError(
            f"{request.server} {failure.what} {giving_up.why}".strip(),
            cause="connection" if self._error and not status_of(self._error) else "provider",
            stops_run=giving_up.stops_run or (failure.stops_run and not is_occasional),
        )


def _is_timeout(error: Exception | None) -> bool:
    """The client's own deadline."""
    source = getattr(error, "reason", error)
    return any("Timeout" in kind.__name__ for kind in type(source).__mro__)


def _in_brief(text: str) -> str:
    """Providers quote a rejected key back, and one that is cut in two could not be masked later."""
    return one_line(mask(text), 300)
