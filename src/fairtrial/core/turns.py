"""What a turn of an agent and a command give back, in one form for every agent and sandbox."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from fairtrial.core.diffs import Diff

if TYPE_CHECKING:
    from fairtrial.core.events import ModelCall


class Data(msgspec.Struct, rename="camel"):
    """A value that is stored in records, with JSON's camelCase keys."""


class Usage(Data, gc=False):
    """Token counts in disjoint buckets: no token is in two of them."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    usd: float | None = None
    """None when the price of any of these tokens is unknown."""
    model: str | msgspec.UnsetType = msgspec.UNSET
    """Given by an agent function, so that its tokens are priced like those of a metered call."""

    @property
    def total_tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + self.reasoning_tokens + cached

    def __add__(self, other: "Usage") -> "Usage":
        prices = [part.usd for part in (self, other) if part.total_tokens or part.usd is not None]
        known = [price for price in prices if price is not None]
        usd = None
        if known and len(known) == len(prices):
            usd = sum(known)
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            usd=usd,
        )

    def __bool__(self) -> bool:
        return self is not NO_USAGE and bool(self.total_tokens or self.usd)


NO_USAGE = Usage()
"""For records, which share it, since most attempts of a large run have none. Never give it to the user's code."""


ToolKind = Literal["shell", "edit", "read", "skill", "mcp", "other"]
CallStatus = Literal["done", "failed", "pending", "denied"]
Stop = Literal["end", "tool_use", "refusal", "max_tokens"]
"""Why the model stopped writing."""
Unknown = dict[Literal["calls", "commands", "skills", "usage"], str]
"""What a turn's evidence may leave out, and why."""
DeliveryState = Literal["delivered", "missing", "unknown"]


class ToolCall(Data):
    name: str
    """The agent's own name for the tool. An MCP tool is `server.tool` for every agent."""
    input: Any = None
    output: str = ""
    failed: bool = False
    kind: ToolKind = "other"
    command: str | None = None
    """The command line of a shell call, without the agent's wrapping."""
    exit_code: int | None = None
    status: CallStatus = "done"
    agent: str = "main"
    """Or the name of the sub-agent that made it."""
    id: str | None = None
    """What tells it from an equal call, when it awaits approval in one turn and is answered in the next."""
    unconfirmed: bool = False
    """The model asked for it, and nothing shows whether it ran."""

    def __post_init__(self) -> None:
        if self.failed and self.status == "done":
            self.status = "failed"
        self.failed = self.status in ("failed", "denied")

    def end(self, status: CallStatus) -> None:
        self.status, self.failed, self.unconfirmed = status, status in ("failed", "denied"), False

    def doubt(self) -> None:
        self.end("pending")
        self.unconfirmed = True

    def is_same(self, other: "ToolCall") -> bool:
        """Whether the two are one call, seen twice."""
        if self.id and self.id == other.id:
            return self.name == other.name
        return not (self.id and other.id) and self.name == other.name and self.input == other.input


class Message(Data, omit_defaults=True):
    role: Literal["user", "assistant", "reasoning", "tool"]
    text: str = ""
    tool_call: ToolCall | None = None
    at: float = 0
    """A reading of the monotonic clock, where it is known when this happened."""


def calls_in(messages: Iterable[Message]) -> list[ToolCall]:
    calls = []
    for message in messages:
        if message.tool_call:
            calls.append(message.tool_call)
    return calls


class Reply(Data):
    """What an agent returns for one turn."""

    text: str = ""
    output: Any = None
    interrupt: Any = None
    tool_calls: Sequence[ToolCall] = ()
    usage: Usage | None = None
    transcript: Sequence[Message] = ()
    """What followed the prompt, in order. Left out, it is the tool calls and then the text."""
    stop: Stop | None = None


ANSWER_KEYS = ("answer", "final_answer", "response", "final_response", "reply", "generation", "output")
"""Those of a graph's state that usually hold its answer."""


class Turn(msgspec.Struct):
    """One prompt, or one answer to an interrupt, and all that the agent did about it."""

    prompt: str
    text: str
    output: Any
    interrupt: Any
    tool_calls: list[ToolCall]
    transcript: list[Message]
    diff: Diff
    usage: Usage
    stop: Stop
    seconds: float
    model_calls: "Sequence[ModelCall]"
    skills: Sequence[str]
    """The skills whose body reached the model in this turn."""
    unknown: Unknown
    guardrail: dict[str, Any] | None = None
    """The one whose tripwire ended the turn, which then has no answer."""
    written_keys: Sequence[str] | None = None
    """Where the output is a graph's state, the keys that were written since the last prompt."""

    @property
    def output_is_state(self) -> bool:
        """It then also holds the graph's input, and what the graph has looked up."""
        return self.written_keys is not None

    def __bool__(self) -> bool:
        """Whether the agent said or did anything, so that `assert await c.send(...)` can fail."""
        has_output = bool(self.written_keys) if self.output_is_state else self.output is not None
        has_answered = bool(self.text.strip()) or has_output or self.interrupt is not None
        return has_answered or bool(self.tool_calls or self.diff)


class ExecResult(Data):
    command: str
    exit_code: int | None
    """None for a background command that is still running; 128 + N after signal N."""
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False

    def __bool__(self) -> bool:
        """Success, so that `assert await c.exec(...)` means what it seems to."""
        return not self.exit_code and not self.timed_out


class EgressDecision(Data):
    host: str
    port: int
    allowed: bool
    reason: str = ""
    count: int = 1
