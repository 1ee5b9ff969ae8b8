"""Reads a provider's reply as it arrives, streamed or whole."""

import json
from contextlib import suppress
from typing import Any

from fairtrial.core.secrets import mask_torn
from fairtrial.core.text import one_line
from fairtrial.route.failures import Failure, asked_wait, kind_of
from fairtrial.route.requests import Request
from fairtrial.route.wires.base import UNREADABLE, Answer, Json, Tokens

REPLY_LIMIT = 64 * 2**20


class ReplyReader:
    def __init__(self, request: Request, streamed: bool) -> None:
        self.streamed = streamed
        self.has_content = False
        self.is_over = False
        """Its last event has come, or an error, or more than the limit."""
        self.response: Any = None
        self.answer: Answer | None = None
        """None when the reply is in no form that we know."""
        self.tokens: list[Tokens] = []
        self.failure: Failure | None = None
        self._request, self._wire = request, request.wire
        self._body = bytearray()
        self._read_to = 0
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

    def finish(self, cut: bool) -> None:
        """`cut` when the connection broke, or the call was given up."""
        if self.streamed:
            self._read_lines(len(self._body))
        else:
            self._read_whole()
        try:
            if self.streamed or len(self._events) > 1:
                self.response = self._wire.assemble(self._events)
            self.tokens = self._counted()
            if self.streamed and not (self._said_done or self._wire.is_complete(self.response)):
                cut = cut or self.has_content or not self._has_strange_event
            else:
                cut = cut and not self.streamed
            self.answer = self._wire.answer(self.response)
        except UNREADABLE:
            self.answer = None
        if self._has_strange_event:
            self.answer = None
        if self.answer is None and (self.streamed or self.response is None):
            self.response = self._body.decode(errors="replace")
        if cut and not self.failure:
            self.failure = Failure("outage", "cut its reply short.")
        if self.failure:
            with suppress(RecursionError):
                self.response = mask_torn(self.response)

    def _read_whole(self) -> None:
        try:
            self.response = json.loads(self._body)
        except (ValueError, RecursionError):
            said = one_line(self._body[: 2**16].decode(errors="replace"))
            self.failure = self.failure or Failure("outage", f"sent a reply that is no JSON: {said}")
            return
        # Gemini streams a list of replies to a client that does not ask for events.
        for event in self.response if isinstance(self.response, list) else [self.response]:
            self._read_event(event)
        if len(self._events) == 1:
            self.response = self._events[0]

    def _read_lines(self, end: int) -> bool:
        lines = self._body[self._read_to : end].splitlines()
        self._read_to = end
        wrote = False
        for line in lines:
            if line.startswith(b"data:"):
                wrote |= self._read_data(line[5:].strip())
        self.has_content |= wrote
        return wrote

    def _read_data(self, data: bytearray) -> bool:
        if data == b"[DONE]":
            self._said_done = self.is_over = True
            return False
        try:
            return bool(data) and self._read_event(json.loads(data))
        except (ValueError, RecursionError):
            self._has_strange_event = True
            return False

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
