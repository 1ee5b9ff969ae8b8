"""Reads a CLI's JSON lines for what its model calls do not show: its answer, and how each tool call ended."""

import json
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from fairtrial.agents.evidence.dialect import Dialect
from fairtrial.agents.evidence.traffic import TurnTraffic
from fairtrial.core.turns import CallStatus, Message, ToolCall, Unknown
from fairtrial.route.wires.base import UNREADABLE
from fairtrial.sandboxes.box import Box

LINE_LIMIT = 32 * 2**20

Event = dict[str, Any]


class Outcome(NamedTuple):
    status: CallStatus
    exit_code: int | None = None
    output: str = ""


def outcome_of(failed: bool, exit_code: int | None = None, output: str = "") -> Outcome:
    return Outcome("failed" if failed or exit_code else "done", exit_code, output)


class JsonLines:
    """Whole events out of the pieces of a stream."""

    def __init__(self, read: Callable[[Event], None]) -> None:
        self.has_gap = False
        self._read = read
        self._line = bytearray()

    def feed(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._line += end
            self.flush()
        if len(self._line) < LINE_LIMIT:
            self._line += rest

    def flush(self) -> None:
        line, self._line = self._line, bytearray()
        if line.startswith(b"{"):
            # Unlike msgspec, json takes the lone surrogates that JavaScript's cut strings have.
            try:
                self._read(json.loads(line.decode(errors="replace")))
            except UNREADABLE:
                self.has_gap = True


class EventReader:
    """For one turn."""

    dialect: ClassVar[Dialect]
    script_tool: ClassVar[str | None] = None
    """A tool that runs a script which calls other tools. The model's call shows only the script."""
    writes_to_file: ClassVar[bool] = False
    """Its output must go to a file, since it exits without waiting for a pipe to be read."""

    def __init__(self) -> None:
        self.lines = JsonLines(self.read)
        self.session: str | None = None
        self.answer: str | None = None
        """None leaves it to the model's last reply."""
        self.error: str | None = None
        self.outcomes: dict[str, Outcome] = {}
        """By the id of the model's call."""
        self.inner_calls: dict[str, list[ToolCall]] = {}
        """By the id of the script that made them."""
        self.unknown: Unknown = {}

    def read(self, event: Event) -> None:
        raise NotImplementedError

    async def read_files(self, box: Box, calls: list[ToolCall]) -> None:
        """Learn from the CLI's own files what its events leave out about these calls."""

    def complete(self, turn: TurnTraffic) -> None:
        """Add what has been read to the turn's tool calls."""
        messages = []
        for message in turn.messages:
            call = message.tool_call
            if call and (outcome := self.outcomes.get(call.id or "")):
                call.end(outcome.status)
                call.output = call.output or outcome.output
                if outcome.exit_code is not None or outcome.status == "denied":
                    call.exit_code = outcome.exit_code
            if call and call.failed and self.dialect.was_taken_away(call):
                call.exit_code = None
                call.end("denied")
            if call and call.name == self.script_tool:
                messages += self._calls_of_script(message, call)
            else:
                messages.append(message)
        turn.messages = messages

    def _calls_of_script(self, message: Message, script: ToolCall) -> list[Message]:
        """They stand in its place, so that a turn reads the same whether or not the model works through scripts."""
        if self.lines.has_gap or script.unconfirmed:
            self.unknown["calls"] = "it is not known which tools a script of the model's called"
        inner = self.inner_calls.get(script.id or "", [])
        for call in inner:
            call.agent = script.agent
        return [Message("tool", tool_call=call, at=message.at) for call in inner] or [message]
