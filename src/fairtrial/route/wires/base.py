"""What every wire format provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from fairtrial.core.turns import Message, Stop, ToolCall, Usage, calls_in
from fairtrial.route.prices import from_totals

Json = dict[str, Any]
UNREADABLE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
"""What reading JSON of another shape than the expected one can raise."""


class Text(NamedTuple):
    """Something that the model was told: instructions, or a user's message."""

    text: str


class Result(NamedTuple):
    """What the model was told that a tool call gave."""

    text: str
    call_id: str | None
    name: str | None = None
    failed: bool = False


Part = Text | Result


@dataclass
class Answer:
    """A reply, in the one form for all wires."""

    messages: list[Message] = field(default_factory=list)
    stop: Stop = "end"

    @property
    def text(self) -> str:
        return "".join(message.text for message in self.messages if message.role == "assistant")

    @property
    def calls(self) -> list[ToolCall]:
        return calls_in(self.messages)

    def say(self, text: str | None) -> None:
        if text:
            self.messages.append(Message("assistant", text))

    def think(self, text: str | None) -> None:
        if text:
            self.messages.append(Message("reasoning", text))

    def call(self, name: str, arguments: Any, call_id: str | None, server: str | None = None) -> ToolCall:
        """`server` is an MCP server that the provider calls by itself."""
        call = ToolCall(str(name), arguments, status="pending", id=call_id or None, unconfirmed=True)
        if server:
            call.name, call.kind = f"{server}.{name}", "mcp"
        self.messages.append(Message("tool", tool_call=call))
        return call


class Question(NamedTuple):
    """A request of our own, which the model is to answer by calling one tool."""

    instructions: str
    messages: list[tuple[str, str]]
    """Each is a role, "user" or "assistant", and its text."""
    tool: str
    description: str
    schema: Json
    temperature: float | None = None
    max_tokens: int | None = None

    def sampling(self, max_tokens_name: str) -> Json:
        """What is set of it, in one API's words."""
        fields = {"temperature": self.temperature, max_tokens_name: self.max_tokens}
        return {name: value for name, value in fields.items() if value is not None}


class Tokens(NamedTuple):
    usage: Usage
    model: str | None = None
    """Set when another model than the one that was asked for used them."""
    extras: dict[str, int] = {}
    """Further units that have a price, such as web searches."""


class Wire(ABC):
    paths: ClassVar[re.Pattern[str]]
    """Those that the route forwards. The group `aside` marks one that only counts tokens."""
    key_header: ClassVar[str]
    key_prefix: ClassVar[str] = ""
    own_headers: ClassVar[dict[str, str]] = {}
    """What a request of our own needs besides the key."""
    may_omit_reason: ClassVar[bool] = False
    """Some servers end a whole stream with `[DONE]` alone."""

    # Requests

    def model(self, path: str, request: Json) -> str:
        return str(request.get("model") or "")

    def streams(self, path: str, request: Json) -> bool:
        return bool(request.get("stream"))

    def asking_for_usage(self, request: Json) -> Json | None:
        """The request to send in its place, where the reply to this one would have no usage."""
        return None

    @abstractmethod
    def history(self, request: Json) -> list[Any]:
        """The instructions and the messages, each as the request has it."""

    @abstractmethod
    def parts(self, item: Any) -> Iterator[Part]:
        """What one item of the history tells the model. The model's own words are left out."""

    @abstractmethod
    def tools(self, request: Json) -> list[Json]:
        """The tools on offer, each with a "name"."""

    @abstractmethod
    def question(self, model: str, question: Question) -> tuple[str, Json]:
        """The path and the body. They hold nothing that some model would reject, such as a forced tool choice."""

    # Streams

    @abstractmethod
    def has_content(self, event: Json) -> bool:
        """False for a ping or a preamble, after which the call may still be refused."""

    def is_last(self, event: Json) -> bool:
        """Whether nothing that matters can follow."""
        return False

    def is_only_usage(self, line: bytes) -> bool:
        """Whether this line of a stream came of `asking_for_usage`, so that the client does not expect it."""
        return False

    @abstractmethod
    def assemble(self, events: list[Json]) -> Json:
        """The whole reply that these events stand for, as far as they go."""

    # Replies

    def error(self, event: Json) -> Any:
        """The error in an event, or in a whole reply."""
        return event.get("error")

    @abstractmethod
    def is_complete(self, response: Json) -> bool: ...

    @abstractmethod
    def answer(self, response: Json) -> Answer: ...

    @abstractmethod
    def tokens(self, response: Json) -> list[Tokens]: ...


def text_of(content: Any) -> str:
    """The text in some content, which is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if isinstance(block, dict) and block.get("text"))
    return "" if content is None else str(content)


def count(counts: Any, path: str) -> int:
    for name in path.split("."):
        counts = counts.get(name) if isinstance(counts, dict) else None
    return counts if isinstance(counts, int) else 0


def openai_tokens(counts: Any, read: str, written: str) -> Tokens:
    """OpenAI's two APIs count alike, and differ only in the names of the two totals."""
    usage = from_totals(
        input=count(counts, read),
        output=count(counts, written),
        cache_read=count(counts, f"{read}_details.cached_tokens"),
        cache_write=count(counts, f"{read}_details.cache_write_tokens"),
        reasoning=count(counts, f"{written}_details.reasoning_tokens"),
    )
    return Tokens(usage)
