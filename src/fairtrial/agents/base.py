"""What every agent provides, and what it is given."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairtrial.agents.context import AgentContext
from fairtrial.core.turns import Message, Reply
from fairtrial.route.provider import Provider
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Box


@dataclass
class Conversation:
    """One attempt, as its agent sees it."""

    ctx: AgentContext
    box: Callable[[], Awaitable[Box]]
    """The attempt's sandbox, started on first use."""
    log: Callable[[str], None]
    """Show one line of progress, such as a tool call."""
    placeholder_key: str = ""
    """What the agent gives the gateway in place of the real key."""
    reference: "Agent | None" = None
    given: str = ""
    """A digest of the files that the body has written into the sandbox so far."""
    resuming: bool = False
    """This turn answers an interrupt, with the value in `ctx.resume`."""
    memory: dict[str, Any] = field(default_factory=dict)
    """The agent's own notes between turns, such as a session id."""
    partial: list[Message] = field(default_factory=list)
    """What the current turn has done so far. It is recorded if the turn times out or crashes."""
    mounts: Sequence[Path] = ()
    threads: list[asyncio.Future[Any]] = field(default_factory=list)
    """Its synchronous calls, which are given a moment to see the signal before cleanup runs."""
    mcp_start_seconds: dict[str, float] = field(default_factory=dict)


class Agent(ABC):
    """One object serves many attempts at once, so all that belongs to an attempt is in its Conversation."""

    id: str
    model: str | None = None
    provider: Provider | None = None
    """Set when model calls go through the gateway, which then meters them in place of `Reply.usage`."""
    needs_sandbox = False
    """It runs inside the sandbox, which starts before its first turn."""
    trusted = False
    """It runs no model-written code, so it may use a plain folder on a machine with no sandbox."""
    spends = True
    """False when the usage in its replies was paid for in another run."""
    typical_seconds = 1.0
    """The estimate for an attempt, until earlier runs give a better one."""

    def describe(self) -> dict[str, Any]:
        """Every setting that can change a result, as JSON data with no key and no host path."""
        return {"agent": self.id}

    def problem(self, sandbox: Sandbox) -> str | None:
        """Why it cannot run here, with the fix. Keys are checked elsewhere."""
        return None

    def to_install(self, sandbox: Sandbox) -> str | None:
        """What `prepare` would have to download."""
        return None

    async def prepare(self, sandbox: Sandbox) -> Sequence[Path]:
        """Install what it needs, once, and return the folders that the sandbox must show."""
        return ()

    async def begin(self, conversation: Conversation) -> None:  # noqa: B027
        """Write its settings, rules and skills before the first turn. They are not part of any diff."""

    @abstractmethod
    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        """Raise InfraError when the agent itself, and not its work, went wrong."""

    def __repr__(self) -> str:
        return f"<agent {self.id}>"
