"""One attempt, as its agent sees it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from fairtrial.agents.context import AgentContext
from fairtrial.core.errors import InfraError
from fairtrial.core.events import Event, Metered, ModelCall
from fairtrial.core.remote_mcp import RemoteMcpServer
from fairtrial.core.turns import Message, Unknown
from fairtrial.route.route import Route
from fairtrial.route.upstream import Upstream
from fairtrial.route.waits import Waits
from fairtrial.sandboxes.box import Box

if TYPE_CHECKING:
    from fairtrial.agents.base import Agent
    from fairtrial.agents.evidence.evidence import Evidence
    from fairtrial.route.patience import GivingUp


class Resources(Protocol):
    """What the attempt has borrowed for its agent. Each part starts on first use."""

    placeholder_key: str
    """What a program in the sandbox gives the gateway in place of the real key."""
    mounts: Sequence[Path]
    started_route: Route | None
    has_given_access: bool
    """`ctx.model()` has been called."""
    longest_own_call: float
    """The longest that a client of the agent's own has waited for a provider to answer."""

    async def box(self) -> Box: ...

    def route(self) -> Route: ...

    async def open_way_to(self, name: str, server: RemoteMcpServer) -> str:
        """Returns the path at which the sandbox's gateway stands in for it."""

    def off_the_clock(self) -> AbstractContextManager[None]: ...

    def upstream(self) -> Upstream: ...

    def waits(self) -> Waits: ...

    def has_ended(self) -> bool: ...

    def may_spend(self) -> bool:
        """Ask before each model call that does not go through the route. A no ends the attempt."""


class TurnNotes(msgspec.Struct):
    """What is known of a turn besides its reply and its model calls. It is kept if the turn times out or crashes."""

    seen: list[Message] = []
    """What the agent has done so far."""
    unknown: Unknown = {}
    silent_since: dict[int, float] = {}
    """When each request of the agent's own client was sent that the provider has not begun to answer."""
    has_connected: bool = False
    has_started_program: bool = False
    has_sent_request: bool = False
    """Over HTTP, to any server but the route."""
    has_unseen_model_call: bool = False
    """One that neither the route nor a framework tells of."""
    answered_at: float = 0
    """When a model last answered the agent's own client."""
    own_failures: dict[tuple[bool, bool], tuple[InfraError, float]] = {}
    """Those that its own client was handed and has not got past, with their times."""
    given_up: "dict[tuple[str, str], GivingUp]" = {}
    """By server and model."""


class Conversation(msgspec.Struct, eq=False):
    _agent: "Agent"
    ctx: AgentContext
    resources: Resources
    emit: Callable[[Event], None]
    reference: "Agent | None"
    given: str = ""
    """A digest of the files that the body has written into the sandbox so far."""
    resuming: bool = False
    """This turn answers an interrupt, with the value in `ctx.resume`."""
    memory: dict[str, Any] = {}
    """The agent's own notes between turns, such as a session id."""
    notes: TurnNotes = msgspec.field(default_factory=TurnNotes)
    _evidence: "Evidence | None" = None

    async def box(self) -> Box:
        return await self.resources.box()

    @property
    def evidence(self) -> "Evidence":
        """It starts the route. An agent function that has not done so pays nothing for what reads model calls."""
        if self._evidence is None:
            from fairtrial.agents.evidence.evidence import Evidence

            self._evidence = Evidence(self._agent.dialect, self.ctx.environment, self.resources.route().exchanges)
        return self._evidence

    def start_turn(self, resuming: bool, answer: Any) -> None:
        self.resuming, self.ctx.resume = resuming, answer
        if self.ctx.history:
            self.notes = TurnNotes()
        if route := self.resources.started_route:
            route.refused = None
            self.evidence.traffic.start_turn()

    def report_model_call(self, call: ModelCall, response_id: str | None) -> bool:
        """For an adapter, whose framework tells it of each call. False for one that the route has counted already."""
        if not self.evidence.add_reported(call, response_id):
            return False
        self.emit(call)
        if call.usage:
            self.emit(Metered(call.usage, "agent"))
        return True
