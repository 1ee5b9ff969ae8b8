"""The events of an attempt that make up its trace. They are stored, so only add fields, with defaults."""

import time
from typing import Any, Literal

import msgspec

from fairtrial.core.measures import Better
from fairtrial.core.turns import Data, Stop, ToolCall, Usage

Stream = Literal["stdout", "stderr", "agent"]
Spender = Literal["agent", "judge", "analysis"]


class Event(Data, kw_only=True, omit_defaults=True, gc=False):
    at: float = msgspec.field(default_factory=time.monotonic)
    """Made as a reading of the monotonic clock. The attempt's timeline turns it into seconds since its start."""


class Phase(Event, tag="phase"):
    phase: str


class Said(Event, tag="message"):
    role: Literal["user", "assistant", "reasoning", "tool"]
    text: str


class ModelCall(Event, tag="model"):
    """One request to a model and its answer. A request that is tried again makes one of these for each try."""

    model: str
    request: Any
    """Its JSON, or its text when it is no JSON."""
    response: Any
    """The same. A stream is put together as the whole reply that it stands for."""
    usage: Usage
    seconds: float
    agent: str
    """Who called: "main", a sub-agent's name, "judge", or "other" for a program that the agent started."""
    stop: Stop | None = None
    status: int | None = None
    error: str | None = None


class ToolUsed(Event, tag="tool"):
    call: ToolCall


class Executed(Event, tag="exec"):
    """A command that the body, or its setup or cleanup, ran."""

    command: str
    exit_code: int | None
    output: str
    seconds: float
    timed_out: bool = False


class Tested(Event, tag="tests"):
    """What `c.run_tests` found. Of many tests it names the first."""

    succeeded: bool
    summary: str
    failed: dict[str, str]
    """Why each did."""
    passed: list[str]
    skipped: list[str]
    problems: list[str]


class Connected(Event, tag="egress"):
    host: str
    port: int
    allowed: bool
    reason: str = ""


class Assertion(Data, omit_defaults=True, gc=False):
    matcher: str
    label: str
    status: Literal["passed", "failed", "not run"]
    at: str
    message: str = ""
    expected: str | None = None
    actual: str | None = None


class Asserted(Event, tag="assertion"):
    assertion: Assertion


class Judged(Event, tag="judge"):
    question: str
    passed: bool
    reason: str
    score: float | None = None


class Scored(Event, tag="score"):
    name: str
    value: float | None
    """None when it was not finite."""
    better: Better


class Logged(Event, tag="log"):
    stream: Stream
    text: str


TraceEvent = Phase | Said | ModelCall | ToolUsed | Executed | Tested | Connected | Asserted | Scored | Judged | Logged


# These two are for those who follow a run as it goes. The trace has the same facts in its model calls.


class Metered(Event, tag="metered"):
    usage: Usage
    by: Spender


class Doing(Event, tag="doing"):
    """A tool call that the model has just asked for, on one line."""

    text: str
