"""What every agent provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtrial.agents.conversation import Conversation
from fairtrial.core.secrets import Secret
from fairtrial.core.turns import Reply, Turn
from fairtrial.route.provider import Provider
from fairtrial.sandboxes.base import Sandbox

if TYPE_CHECKING:
    from fairtrial.agents.evidence.dialect import Dialect


class Agent(ABC):
    """One object serves many attempts at once, so all that belongs to an attempt is in its Conversation."""

    id: str
    model: str | None = None
    provider: Provider | None = None
    """The one that the sandbox's gateway stands in for."""
    effort: str | None = None
    dialect: "Dialect | None" = None
    """How its model calls read. None for a program of the user's."""
    skills_folder = ""
    """Where in the sandbox's home it looks for skills."""
    may_ask_for_model = False
    """It has a `ctx`, and so may call `ctx.model()`."""
    prepares_turns = False
    """It has a `prepare_turn`."""
    needs_sandbox = False
    """It runs inside the sandbox, which starts before its first turn."""
    trusted = False
    """It runs no model-written code, so it may use a plain folder on a machine with no sandbox."""
    is_live = True
    """False when it gives again what an agent did, and was paid for, in another run."""
    secrets: Sequence[Secret] = ()
    """Those that it needs besides its provider's key."""
    unseen_change = ""
    """Why it may differ from run to run though nothing here has changed. No other run then reuses its work."""
    typical_seconds = 1.0
    """The estimate for an attempt, until earlier runs give a better one."""
    plugin = ""
    """The package that added it, with its version and a digest of its code and options."""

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

    async def try_in(self, sandbox: Sandbox, mounts: Sequence[Path]) -> None:  # noqa: B027
        """Raise InfraError if the sandbox's image cannot run it."""

    async def prepare_turn(self, prompt: str, conversation: Conversation) -> None:  # noqa: B027
        """Call the evaluation's functions among its options. Nothing that they do or raise is the agent's."""

    async def begin(self, conversation: Conversation) -> None:  # noqa: B027
        """Write its settings, rules and skills before the first turn. They are not part of any diff."""

    @abstractmethod
    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        """Raise AgentError for a failure of the agent or its model, and InfraError for anyone else's."""

    async def end(self, conversation: Conversation) -> None:  # noqa: B027
        """End a process that waits for its next turn, when the sandbox goes on without this conversation."""

    def complete(self, turn: Turn, conversation: Conversation) -> None:  # noqa: B027
        """Add to a finished turn what a Reply has no field for."""

    def __repr__(self) -> str:
        return f"<agent {self.id}>"
