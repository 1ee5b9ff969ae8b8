"""Reads an attempt's model calls: who made each, which tools it asked for, and what the model was then told."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from fairtrial.agents.evidence.dialect import Dialect
from fairtrial.core.events import ModelCall
from fairtrial.core.turns import Message, Stop, ToolCall, calls_in
from fairtrial.route.exchange import Exchange
from fairtrial.route.requests import Request
from fairtrial.route.wires.base import UNREADABLE, Json, Part, Result

MAIN = "main"


@dataclass(eq=False)
class Thread:
    """One conversation with the model: the main agent's, or a sub-agent's."""

    name: str
    seen: Counter[Part] = field(default_factory=Counter)
    latest: Counter[Part] = field(default_factory=Counter)
    """The parts of its last request."""
    unanswered: list[ToolCall] = field(default_factory=list)
    has_tools: bool = False


@dataclass
class TurnTraffic:
    messages: list[Message] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    told: list[str] = field(default_factory=list)
    """What the model was told for the first time."""
    last: dict[Thread, Exchange] = field(default_factory=dict)
    text: str = ""
    """The main agent's last words."""
    stop: Stop | None = None
    unreadable: str | None = None

    @property
    def calls(self) -> list[ToolCall]:
        return calls_in(self.messages)


class Traffic:
    def __init__(self, dialect: Dialect, exchanges: Sequence[Exchange]) -> None:
        self.exchanges = exchanges
        """The route's own list, which grows."""
        self.turn = TurnTraffic()
        self.main = Thread(MAIN)
        self.told: list[str] = []
        """Over all turns."""
        self.offered: dict[str, Json] = {}
        """Every tool that a model was offered, by name."""
        self.main_requests: list[Json] = []
        self._dialect = dialect
        self._read = 0
        self._program: str | None = None
        self._sub_agents: dict[str, Thread] = {}
        self._delegations: list[ToolCall] = []
        """Those whose sub-agent has made no call yet."""
        self._answered_ids: set[str] = set()
        self._left_open: list[ToolCall] = []
        self._parts: dict[int, list[Part]] = {}
        """By the identity of a message, which all requests that repeat it share."""

    def start_turn(self) -> None:
        self.read()
        self.turn = TurnTraffic()
        if self._dialect.is_known:
            # What a compaction has dropped is news to the model when it is told again.
            self.main.seen = self.main.latest.copy()
        for thread in (self.main, *self._sub_agents.values()):
            # The turn that asked for them is over, and keeps them as they were.
            thread.unanswered = [replace(call) for call in thread.unanswered]
        self._left_open = list(self.main.unanswered)

    def read(self) -> TurnTraffic:
        """Catch up with the route."""
        while self._read < len(self.exchanges):
            self._read += 1
            self._read_exchange(self.exchanges[self._read - 1])
        return self.turn

    def has_asked_for(self, call: ToolCall) -> bool:
        """Whether a program of the user's got this call from its model, in an earlier turn."""
        return not self._dialect.is_known and any(call.is_same(each) for each in self._left_open)

    def tell(self, text: str) -> None:
        self.told.append(text)
        self.turn.told.append(text)

    def _read_exchange(self, exchange: Exchange) -> None:
        request, turn = exchange.request, self.turn
        if not exchange.failure:
            turn.model_calls.append(exchange.event)
        if self._is_another_programs(request):
            exchange.event.agent = "other"
            return
        thread, is_side_job = self.main, False
        try:
            assert request.fields is not None
            parts, tools = self._parts_of(request), request.wire.tools(request.fields)
            thread = self._thread_of(request, parts)
            self.offered |= {tool["name"]: tool for tool in tools}
            # A CLI also calls the model for small jobs, such as a title or a summary, and then offers no tools.
            is_side_job = self._dialect.has_side_jobs and thread.has_tools and not tools
            is_side_job |= self._dialect.is_side_job(request)
            thread.has_tools |= bool(tools)
            if is_side_job:
                # Its text may quote the whole conversation.
                parts = [part for part in parts if isinstance(part, Result)]
            else:
                thread.latest = Counter(parts)
            self._read_parts(thread, parts, exchange)
            if thread is self.main and not is_side_job:
                self.main_requests.append(request.fields)
        except (AssertionError, *UNREADABLE):
            turn.unreadable = "a request to the model could not be read"
        exchange.event.agent = thread.name
        if not is_side_job and not exchange.is_retried:
            turn.last[thread] = exchange
            self._read_answer(thread, exchange)

    def _is_another_programs(self, request: Request) -> bool:
        """A script that a CLI runs inherits its key. What that script asks of a model is not the agent's doing."""
        program = request.headers.get("user-agent", "").partition("/")[0]
        if self._program is None:
            self._program = program
        return self._dialect.is_known and program != self._program

    def _parts_of(self, request: Request) -> list[Part]:
        assert request.fields is not None
        parts = []
        for item in request.wire.history(request.fields):
            if not item:
                continue
            if id(item) not in self._parts:
                self._parts[id(item)] = list(request.wire.parts(item))
            parts += self._parts[id(item)]
        return parts

    def _thread_of(self, request: Request, parts: list[Part]) -> Thread:
        key = self._dialect.sub_agent(request)
        if key is None:
            return self.main
        if key not in self._sub_agents:
            # It may start with a copy of its parent's conversation.
            inherited = Counter(parts) & self.main.seen
            self._sub_agents[key] = Thread(self._name_of_sub_agent(parts), seen=inherited)
        return self._sub_agents[key]

    def _name_of_sub_agent(self, parts: list[Part]) -> str:
        def gave_its_prompt(call: ToolCall) -> bool:
            prompt = str(call.input.get(self._dialect.delegations[call.name].prompt))
            return any(prompt in part.text for part in parts)

        started_by = list(filter(gave_its_prompt, self._delegations)) or self._delegations
        if not started_by:
            return "sub-agent"
        call = started_by[0]
        self._delegations.remove(call)
        for argument in self._dialect.delegations[call.name].names:
            if (name := call.input.get(argument)) and name != MAIN:
                return str(name)
        return "sub-agent"

    def _read_parts(self, thread: Thread, parts: list[Part], exchange: Exchange) -> None:
        counts = Counter(parts)
        for part in (counts - thread.seen).elements():
            if not isinstance(part, Result):
                self.tell(self._dialect.news_in(part.text))
            elif call := self._call_answered_by(part, thread):
                self._take_result(call, part, exchange)
                self.tell(part.text)
            elif part.call_id not in self._answered_ids:
                self.tell(part.text)
        thread.seen |= counts

    def _call_answered_by(self, result: Result, thread: Thread) -> ToolCall | None:
        fitting = [call for call in thread.unanswered if call.id and call.id == result.call_id]
        # Gemini's calls may have no id. Its results then come by name, in the order of the calls.
        if not fitting and result.call_id not in self._answered_ids:
            fitting = [call for call in thread.unanswered if not call.id and result.name in (call.name, None)]
        if not fitting:
            return None
        thread.unanswered = [call for call in thread.unanswered if call is not fitting[0]]
        return fitting[0]

    def _take_result(self, call: ToolCall, result: Result, exchange: Exchange) -> None:
        if result.call_id:
            self._answered_ids.add(result.call_id)
        call.output = result.text
        call.end("failed" if result.failed else "done")
        self._dialect.answered(call)
        if not any(message.tool_call is call for message in reversed(self.turn.messages)):
            self.turn.messages.append(Message("tool", tool_call=call, at=exchange.ended_at - exchange.event.seconds))

    def _read_answer(self, thread: Thread, exchange: Exchange) -> None:
        turn, answer = self.turn, exchange.answer
        if thread is self.main:
            turn.stop = exchange.event.stop
        if answer is None:
            if not exchange.failure and not exchange.abandoned:
                turn.unreadable = "a reply of the model could not be read"
            return
        for call in answer.calls:
            call.agent = thread.name
            if call.kind != "mcp":
                self._dialect.asked(call)
            if call.unconfirmed:
                thread.unanswered.append(call)
            if call.name in self._dialect.delegations and isinstance(call.input, dict):
                self._delegations.append(call)
        # An agent may act on a reply that then breaks off. Such a call is listed once its result is seen.
        if exchange.failure:
            return
        for message in answer.messages:
            message.at = exchange.ended_at
            if message.tool_call or thread is self.main:
                turn.messages.append(message)
        if thread is self.main:
            turn.text = answer.text
