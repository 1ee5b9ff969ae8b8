"""Reads a provider's reply as it arrives, streamed or whole."""

import json
from contextlib import suppress
from typing import Any

from fairtrial.core.secrets import mask_torn
from fairtrial.core.text import one_line
from fairtrial.route.failures import Failure, asked_wait, kind_of
from fairtrial.route.masking import KeyMask
from fairtrial.route.requests import Request
from fairtrial.route.stream_ends import StreamEnd
from fairtrial.route.wires.base import UNREADABLE, Answer, Json, Tokens

REPLY_LIMIT = 64 * 2**20


class ReplyReader:
    def __init__(self, request: Request, streamed: bool, key: str) -> None:
        self.streamed = streamed
        self.has_content = False
        self.is_over = False
        """Its last event has come, or an error, or more than the limit."""
        self.response: Any = None
        self.answer: Answer | None = None
        """None when the reply is in no form that we know."""
        self.tokens: list[Tokens] = []
        self.failure: Failure | None = None
        self.end: StreamEnd | None = None
        """Of a stream that its server ended as if all were well."""
        self._request, self._wire = request, request.wire
        self._body = bytearray()
        self._mask = KeyMask(key)
        self._read_to = self._taken_to = 0
        self._events: list[Json] = []
        self._said_done = self._has_strange_event = False

    @property
    def model(self) -> str:
        """A request that cannot be read names none, but its reply does."""
        if self._request.model or not isinstance(self.response, dict):
            return self._request.model
        return str(self.response.get("model") or "")

    def add(self, chunk: bytes) -> bool:
        """Returns whether the model has written more. A ping is no sign of that."""
        self._body += chunk
        if len(self._body) > REPLY_LIMIT:
            self.failure = Failure("rejected", f"sent a reply of more than {REPLY_LIMIT >> 20} MiB.")
            self.is_over = True
            return False
        if not self.streamed:
            return bool(chunk.strip())
        if b"\n" not in chunk:
            return False
        return self._read_lines(self._body.rindex(b"\n") + 1)

    def take(self) -> bytes:
        """What more the client may be given: whole lines, without the key."""
        start, self._taken_to = self._taken_to, len(self._mask.masked)
        return bytes(self._mask.masked[start:])

    def finish(self, cut: bool) -> None:
        """`cut` when the connection broke, or the call was given up."""
        if self.streamed:
            self._read_lines(len(self._body))
        else:
            self._read_whole()
        self._mask.flush()
        try:
            if self.streamed or len(self._events) > 1:
                self.response = self._wire.assemble(self._events)
            self.tokens = self._counted()
            is_complete = self.streamed and self._wire.is_complete(self.response)
            may_be_complete = is_complete or (self._said_done and self._wire.may_omit_reason)
            if self.streamed and not may_be_complete:
                cut = cut or self.has_content or not self._has_strange_event
            else:
                cut = cut and not self.streamed
            if may_be_complete and not self._has_strange_event:
                self.end = self._stream_end(is_complete)
            self.answer = self._wire.answer(self.response)
        except UNREADABLE:
            self.answer = None
        if self._has_strange_event:
            self.answer = None
        if self.answer is None and (self.streamed or self.response is None):
            self.response = self._mask.masked.decode(errors="replace")
        if cut and not self.failure:
            self.failure = Failure("outage", "cut its reply short.")
        if self.failure:
            with suppress(RecursionError):
                self.response = mask_torn(self.response)

    def _stream_end(self, has_reason: bool) -> StreamEnd:
        if has_reason:
            return StreamEnd(has_reason=True, has_usage=bool(self.tokens))
        if not self.has_content:
            return StreamEnd(has_reason=False, has_usage=False, is_broken=True)
        last, calls = self._events[-1], self._wire.answer(self.response).calls
        # Arguments that are no JSON stay text.
        is_broken = any(isinstance(call.input, str) for call in calls)
        return StreamEnd(
            has_reason=False,
            has_usage=bool(last.get("usage")) and not self._wire.has_content(last),
            has_whole_calls=bool(calls and calls[-1].input) and not is_broken,
            is_broken=is_broken,
        )

    def _read_whole(self) -> None:
        with suppress(ValueError, RecursionError):
            self.response = json.loads(self._body)
        self._mask.add(bytes(self._body), self.response)
        if self.response is None:
            said = one_line(self._mask.masked[: 2**16].decode(errors="replace"))
            self.failure = self.failure or Failure("outage", f"sent a reply that is no JSON: {said}")
            return
        # Gemini streams a list of replies to a client that does not ask for events.
        for event in self.response if isinstance(self.response, list) else [self.response]:
            self._read_event(event)
        if len(self._events) == 1:
            self.response = self._events[0]
        # Within a stream, that is how the usage comes.
        if isinstance(self.response, dict) and self.response.get("choices") == []:
            self.failure = self.failure or Failure("outage", "sent a reply with no choice in it.")

    def _read_lines(self, end: int) -> bool:
        lines = bytes(self._body[self._read_to : end]).splitlines(keepends=True)
        self._read_to = end
        wrote = False
        for line in lines:
            event = self._event_in(line)
            self._mask.add(line, event)
            if event is not None:
                wrote |= self._read_event(event)
        self.has_content |= wrote
        return wrote

    def _event_in(self, line: bytes) -> Any:
        if not line.startswith(b"data:") or not (data := line[5:].strip()):
            return None
        if data == b"[DONE]":
            self._said_done = self.is_over = True
            return None
        try:
            return json.loads(data)
        except (ValueError, RecursionError):
            self._has_strange_event = True
            return None

    def _read_event(self, event: Any) -> bool:
        try:
            if error := self._wire.error(event):
                said = json.dumps(error)
                what = f"sent an error: {one_line(said, 300)}"
                self.failure = self.failure or Failure(kind_of(None, said), what, asked_wait({}, said))
            self._events.append(event)
            self.is_over |= self._wire.is_last(event)
            return not error and self._wire.has_content(event)
        except UNREADABLE:
            self._has_strange_event = True
            return False

    def _counted(self) -> list[Tokens]:
        counts = self._wire.tokens(self.response)
        return [Tokens(usage, model or self.model, extras) for usage, model, extras in counts if usage]
