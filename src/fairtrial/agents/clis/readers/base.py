"""Turns an agent's JSON lines into the one form of transcript."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

from fairtrial.core.text import clip, one_line
from fairtrial.core.turns import Message, Reply, ToolCall, ToolKind
from fairtrial.sandboxes.box import Box

LINE_LIMIT = 32 * 2**20
TEXT_LIMIT = 2**20
TURN_LIMIT = 16 * 2**20
"""Past this much text in one turn, each further message keeps only its start and end."""

Event = dict[str, Any]


class EventReader(ABC):
    tools: ClassVar[Sequence[tuple[ToolKind, str]]] = ()
    """The agent's names for each kind of tool."""
    mcp_name: ClassVar[str] = ""
    """How the names of a server's tools begin."""

    def __init__(self, messages: list[Message], log: Callable[[str], None]) -> None:
        self.messages = messages
        self.session: str | None = None
        self.error: str | None = None
        self.finished = False
        self.calls: dict[str, ToolCall] = {}
        self.servers: Sequence[str] = ()
        self._log = log
        self._line = bytearray()
        self._kept = 0

    @abstractmethod
    def read(self, event: Event) -> None: ...

    async def complete(self, box: Box) -> None:  # noqa: B027
        """Add what its event stream leaves out."""

    def feed(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._line += end
            self._read_line()
        if len(self._line) < LINE_LIMIT:
            self._line += rest

    def _read_line(self) -> None:
        line, self._line = self._line, bytearray()
        if len(line) >= LINE_LIMIT:
            self.say(f"[cut: an event of more than {LINE_LIMIT >> 20} MiB]", "reasoning")
        elif line.startswith(b"{"):
            # Unlike msgspec, json takes the lone surrogates that JavaScript's cut strings have.
            try:
                self.read(json.loads(line.decode(errors="replace")))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                # A missed tool call could turn into a wrong verdict.
                self.error = f"One of its events cannot be read: {one_line(line.decode(errors='replace'))}"

    def say(self, text: str, role: Literal["assistant", "reasoning"] = "assistant") -> None:
        if text:
            self.messages.append(Message(role, self._keep(text)))

    def call(self, call_id: str, name: str, arguments: Any) -> None:
        kind: ToolKind = next((kind for kind, names in self.tools if name in names.split()), "other")
        for server in sorted(self.servers, key=len, reverse=True) if kind == "other" else ():
            starts = (self.mcp_name.format(server=spelling) for spelling in (server, server.replace("-", "_")))
            if start := next(filter(name.startswith, starts), None):
                name, kind = f"{server}.{name.removeprefix(start)}", "mcp"
                break
        command = str(arguments.get("command", "")) if kind == "shell" and isinstance(arguments, dict) else None
        call = self.calls[call_id] = ToolCall(name, arguments, kind=kind, command=command)
        self.messages.append(Message("tool", tool_call=call))
        self._log(f"{name} {one_line(clip(command or str(arguments), 1000), 120)}")

    def result(self, call_id: str, output: str, failed: bool, exit_code: int | None = None) -> None:
        if call := self.calls.get(call_id):
            call.output, call.failed = self._keep(output), failed or bool(exit_code)
            call.exit_code = 0 if exit_code is None and call.kind == "shell" and not failed else exit_code

    def reply(self) -> Reply:
        self._read_line()
        said = [message.text for message in self.messages if message.role == "assistant"]
        return Reply(said[-1] if said else "", tool_calls=list(self.calls.values()), transcript=self.messages)

    def _keep(self, text: str) -> str:
        limit = TEXT_LIMIT if self._kept < TURN_LIMIT else 1000
        text = text if len(text) <= limit else clip(text, limit)
        self._kept += len(text)
        return text


def text_of(content: Any) -> str:
    """The text in a tool result, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content if isinstance(block, dict))
    return "" if content is None else str(content)
