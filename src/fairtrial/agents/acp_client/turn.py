"""One turn of an ACP agent. Its process starts with the first turn, and lives until the attempt ends."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairtrial.agents.acp_client.reader import AcpReader
from fairtrial.agents.clis.turn import TAKEN_FOR_A_COMMAND, failure_of, read_turn, reply_of
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.evidence.mcp import wait_for_servers
from fairtrial.core.errors import AgentError, InfraError
from fairtrial.core.text import one_line
from fairtrial.core.turns import Reply
from fairtrial.route.route import Route

if TYPE_CHECKING:
    from fairtrial.agents.acp_client.session import Session

START_SECONDS = 60.0
LAST_CALL_SECONDS = 30
"""For a model call that is still under way when the agent ends its turn."""
LATE_WORDS_SECONDS = 1
COMMANDS_SECONDS = 10
_PROVIDERS_ERROR = re.compile(
    r"(?is)\W*(api error|error:).{0,200}(\b(40[123]|429|5\d\d)\b|auth|api.key|rate.limit|quota|connect|network|log ?in)"
)


@dataclass(frozen=True)
class Start:
    """How to start the agent in one attempt."""

    name: str
    argv: Sequence[str]
    env: Mapping[str, str]
    reader: type[AcpReader]
    is_routed: bool = True
    servers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The MCP servers to give it through the protocol."""
    first_words: Sequence[str] = ()
    """Sent with its first prompt."""
    seconds: float = START_SECONDS


async def load_sdk() -> None:
    """It takes half a second, which no attempt should pay."""
    await asyncio.to_thread(import_module, "fairtrial.agents.acp_client.session")


async def run_acp_turn(start: Start, prompt: str, conversation: Conversation) -> Reply:
    from fairtrial.agents.acp_client.session import GaveUp

    route, reader = conversation.resources.route(), start.reader()
    reader.servers = list(conversation.ctx.environment.mcp)
    route.release_agents_calls()
    first_words: Sequence[str] = ()
    if "acp" not in conversation.memory:
        await _open(start, conversation)
        first_words = start.first_words
    session: Session = conversation.memory["acp"]
    session.reader, session.process.stray_line = reader, None
    stop, error = "", None
    try:
        await session.process.residents.wake()
        stop = await session.prompt([*first_words, await _for_the_model(prompt, session)])
        models_text = conversation.evidence.traffic.read().text
        if reader.owes_words(models_text):
            await _until(lambda: not reader.owes_words(models_text), LATE_WORDS_SECONDS)
            # For the chunks that follow the first.
            await asyncio.sleep(0.1)
        await _come_to_rest(session, route)
        session.has_served = True
    except GaveUp as gave_up:
        error = str(gave_up)
        await session.process.close()
    except BaseException:
        _note_doubt_of_timeout(start, session, conversation)
        await session.process.kill()
        raise
    finally:
        await read_turn(reader, conversation)
    if start.is_routed:
        return _routed_reply(start, prompt, stop, error, session, conversation)
    return _reported_reply(start, stop, error, session)


async def end_session(conversation: Conversation) -> None:
    if session := conversation.memory.pop("acp", None):
        await session.close()


async def _open(start: Start, conversation: Conversation) -> None:
    """Off the clock, so that an agent that hangs here has not used up its timeout."""
    from fairtrial.agents.acp_client.session import Session

    box, resources = await conversation.box(), conversation.resources
    if start.is_routed:
        resources.route().upstream.warm_up()
    with resources.off_the_clock():
        session = Session(start.name, box, start.argv, start.env, start.reader())
        try:
            await session.open(start.servers, start.seconds)
        except BaseException:
            await session.process.kill()
            raise
        await wait_for_servers(box, conversation.ctx.environment.mcp)
        await session.process.residents.note()
    conversation.memory["acp"] = session


async def _for_the_model(prompt: str, session: "Session") -> str:
    """A prompt such as "/status returns 500" is no command. After a space, it is not taken for one."""
    found = re.match(r"/(\S+)\s+\S", prompt)
    if not found or not session.reader.dialect.is_known:
        return prompt
    await _until(lambda: session.commands is not None, COMMANDS_SECONDS)
    is_own = found[1] in session.reader.own_commands(session.commands or [])
    return f" {prompt}" if is_own else prompt


async def _come_to_rest(session: "Session", route: Route) -> None:
    reader = session.reader
    await _until(lambda: not reader.is_busy or session.process.has_ended)
    if reader.is_busy:
        raise session.ending()
    route.hold_agents_calls()
    if not await _until(lambda: not route.is_busy, LAST_CALL_SECONDS):
        reader.unknown["calls"] = "a model call was still under way when the turn ended"
    await session.process.residents.rest()


async def _until(condition: Callable[[], bool], seconds: float = float("inf")) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return condition()


def _note_doubt_of_timeout(start: Start, session: "Session", conversation: Conversation) -> None:
    route, why = conversation.resources.route(), None
    if line := session.process.stray_line:
        why = f"{start.name} never ended its turn, and wrote what is no message of the Agent Client Protocol: {line}"
    elif start.is_routed and not (route.is_busy or conversation.evidence.traffic.read().last):
        why = f"{start.name} never sent its prompt to the model. {session.process.last_words()}".strip()
    if why:
        route.doubt = InfraError(why, cause="agent")


def _routed_reply(
    start: Start, prompt: str, stop: str, error: str | None, session: "Session", conversation: Conversation
) -> Reply:
    """What the agent says of its end counts only after what its model calls show."""
    from fairtrial.agents.acp_client.session import LOGIN_CURE

    traffic, reader = conversation.evidence.traffic, session.reader
    if not traffic.exchanges and not reader.dialect.is_known and not prompt.lstrip().startswith("/"):
        said = error or f"It answered: {one_line(reader.answer or '', 300)}"
        raise InfraError(f"{start.name} made no model call through the route. {said} {LOGIN_CURE}", cause="agent")
    if stop == "max_tokens" and (limit := reader.limit_reached()):
        raise AgentError(f"{start.name} reached its limit. {limit}")
    failure: Exception | None = None
    if error and prompt.lstrip().startswith("/") and not traffic.turn.last:
        failure = InfraError(f"{error} {TAKEN_FOR_A_COMMAND}", cause="agent")
    elif error:
        failure = failure_of(error, session.process.exit_code, traffic, had_begun=session.has_served)
    reply = reply_of(start.name, prompt, reader, failure, traffic)
    return reply if reply.stop else _ended_by(stop, start.name, reply.text)


def _reported_reply(start: Start, stop: str, error: str | None, session: "Session") -> Reply:
    """With no route, nothing tells the agent's own failure from its provider's."""
    answer = session.reader.answer or ""
    if error is None and _PROVIDERS_ERROR.match(answer):
        error = f"{start.name} answered with what reads like its provider's error: {one_line(answer, 300)}"
    if error:
        raise InfraError(f"{error} With provider=, fairtrial sees its model calls and can tell why.", cause="agent")
    return _ended_by(stop, start.name, answer)


def _ended_by(stop: str, name: str, answer: str) -> Reply:
    if stop == "max_turn_requests":
        raise AgentError(f"{name} reached its limit of model calls in one turn.")
    if stop == "cancelled":
        raise InfraError(f"{name} said that its turn was cancelled, which fairtrial had not asked for.", cause="agent")
    if stop == "refusal":
        return Reply(answer, stop="refusal")
    return Reply(answer, stop="max_tokens" if stop == "max_tokens" else None)
