"""Reads an agent's updates, for what its model calls do not show."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fairtrial.agents.acp_client.reports import Report, add_reports
from fairtrial.agents.clis.readers.base import Event, EventReader
from fairtrial.agents.evidence.dialect import Dialect
from fairtrial.agents.evidence.traffic import TurnTraffic
from fairtrial.core.turns import Message, ToolCall, ToolKind
from fairtrial.route.requests import Request

_EXIT_IN_RESULT = re.compile(r"(?im)^(?:exit code:?|process exited with code) (-?\d+)$")
_FORM_TOOL = re.compile(r"(?i)respond_in_schema|structured_?output|json")
_SKILL_TOOLS = ("skill", "activate_skill", "use_skill", "load_skill")


def asks_for_a_form(request: Request) -> bool:
    """Its one tool only gives the answer a shape, as when a second model call vets a command."""
    tools = request.wire.tools(request.fields or {})
    return len(tools) == 1 and _FORM_TOOL.fullmatch(tools[0]["name"]) is not None


class AcpDialect(Dialect):
    """For an agent of which only the protocol is known."""

    waits_for_mcp = False
    project_skills = (".agents/skills",)

    @property
    def has_side_jobs(self) -> bool:
        return True

    def is_side_job(self, request: Request) -> bool:
        return asks_for_a_form(request)

    def kind_of(self, tool: str) -> ToolKind:
        return "skill" if tool.lower() in _SKILL_TOOLS else super().kind_of(tool)


@dataclass
class _Passage:
    """The chunks of one message."""

    is_thought: bool
    at: float
    chunks: list[str] = field(default_factory=list)


class AcpReader(EventReader):
    dialect: ClassVar[Dialect] = AcpDialect()
    greeting: ClassVar[Mapping[str, Any]] = {}
    """The `_meta` of `initialize`."""

    def __init__(self) -> None:
        super().__init__()
        self.is_busy = False
        """It has said that it is still at work, though it has answered the prompt."""
        self.servers: Sequence[str] = ()
        self._reports: dict[str, Report] = {}
        self._passages: list[_Passage] = []
        self._is_in_passage = False

    @property
    def has_worked(self) -> bool:
        return bool(self._reports)

    def own_commands(self, offered: Sequence[Event]) -> set[str]:
        """The names of those that the agent would carry out by itself. The protocol does not tell them from skills."""
        return set()

    def limit_reached(self) -> str | None:
        """Its own words, where it has stopped at a limit on the tokens that it may use."""
        return None

    def owes_words(self, models_text: str) -> bool:
        """Whether more of its answer may come, though it has ended its turn. That breaks the protocol's order."""
        chunks = self._last_said()
        said = "".join(chunks)
        return not self.dialect.is_known and (not chunks or (models_text.startswith(said) and models_text != said))

    def read(self, event: Event) -> None:
        if event["method"] == "session/request_permission":
            self._read_call(event["params"]["toolCall"])
        elif event["method"] == "session/update":
            update = event["params"]["update"]
            kind = update["sessionUpdate"]
            if kind in ("tool_call", "tool_call_update"):
                self._read_call(update)
            elif kind in ("agent_message_chunk", "agent_thought_chunk") and update["content"]["type"] == "text":
                self._read_chunk(update["content"]["text"], is_thought=kind == "agent_thought_chunk")

    def _read_call(self, update: Event) -> None:
        call_id = update["toolCallId"]
        if call_id not in self._reports:
            self._reports[call_id], self._is_in_passage = Report(str(call_id), time.monotonic()), False
        self._reports[call_id].add(update)

    def _read_chunk(self, text: str, is_thought: bool) -> None:
        if not isinstance(text, str):
            # Now it counts as an update that could not be read. Later it would break the whole turn.
            raise TypeError("A chunk's text is no string.")
        if not self._is_in_passage or self._passages[-1].is_thought != is_thought:
            self._passages.append(_Passage(is_thought, time.monotonic()))
        self._passages[-1].chunks.append(text)
        self._is_in_passage = True

    def complete(self, turn: TurnTraffic) -> None:
        if not turn.model_calls:
            for passage in self._passages:
                text = "".join(passage.chunks)
                turn.messages.append(Message("reasoning" if passage.is_thought else "assistant", text, at=passage.at))
            if self.lines.has_gap:
                self.unknown["calls"] = "one of the agent's updates could not be read"
        self.unknown |= add_reports(turn, list(self._reports.values()), self.servers)
        for call in turn.calls:
            _read_exit_code(call)
        self.answer = self._last_words(turn)
        if turn.text != self.answer and self.answer in (each.text for each in turn.messages if each.text):
            # The model's last reply was to a side job, such as a suggestion for the next prompt.
            turn.text, turn.stop = self.answer, "end" if turn.model_calls else None

    def _last_said(self) -> list[str]:
        """The chunks of the last passage that is no thought."""
        return next((passage.chunks for passage in reversed(self._passages) if not passage.is_thought), [])

    def _last_words(self, turn: TurnTraffic) -> str:
        chunks = self._last_said()
        said = "".join(chunks)
        if turn.text.startswith(said):
            return turn.text
        # Some agents put notices of their own, or a sub-agent's words, among the model's.
        for message in reversed(turn.messages if turn.model_calls else []):
            if message.role == "assistant" and message.text.strip():
                if "".join(chunk for chunk in chunks if chunk in message.text) == message.text:
                    return message.text
        return said


def _read_exit_code(call: ToolCall) -> None:
    """Some agents call a command "completed" whatever its code, and tell only the model."""
    if call.kind != "shell" or call.unconfirmed:
        return
    if call.exit_code is None and (codes := _EXIT_IN_RESULT.findall(call.output[-120:])):
        call.exit_code = int(codes[-1])
    if call.exit_code:
        call.end("failed")
