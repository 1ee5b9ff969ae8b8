"""One turn of a command-line agent: run it, and decide from its model calls how the turn ended."""

import signal

from fairtrial.agents.clis.idling import unless_left_idle
from fairtrial.agents.clis.readers.base import EventReader
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.evidence.traffic import Traffic
from fairtrial.core.errors import AgentError, AgentKilled, InfraError
from fairtrial.core.text import clip, one_line
from fairtrial.core.turns import ExecResult, Reply

_THROUGH_A_FILE = 'out=$(mktemp); exec 3<"$out" 4>"$out"; rm "$out"; "$@" >&4 3<&- 4>&-; code=$?; cat <&3; exit $code'
TAKEN_FOR_A_COMMAND = "It took the prompt for one of its own commands. Begin the prompt with a word."
_OWN_CRASHES = (signal.SIGILL, signal.SIGABRT, signal.SIGFPE, signal.SIGSEGV)
_SIGNALS = set(range(129, 160)) - {128 + each for each in _OWN_CRASHES}
"""The exit codes of a program that something else has killed."""


async def run_turn(
    name: str, argv: list[str], prompt: str, reader_type: type[EventReader], conversation: Conversation
) -> Reply:
    box, memory, reader = await conversation.box(), conversation.memory, reader_type()
    if reader.writes_to_file:
        argv = ["sh", "-c", _THROUGH_A_FILE, "sh", *argv]
    conversation.resources.route().upstream.warm_up()
    running = box.exec(argv, env=memory["env"], stdin=prompt, on_stdout=reader.lines.feed)
    result = await unless_left_idle(running, reader.dialect, conversation)
    if result is None:
        result = ExecResult(name, exit_code=0)
    reader.lines.flush()
    memory["session"] = reader.session or memory.get("session")
    await read_turn(reader, conversation)
    traffic, failure = conversation.evidence.traffic, None
    if result.exit_code or reader.error:
        said = clip(reader.error or result.stderr.strip() or "It gave no result.", 2000)
        failure = failure_of(f"{name} exited with {result.exit_code}: {said}", result.exit_code, traffic)
    return reply_of(name, prompt, reader, failure, traffic)


async def read_turn(reader: EventReader, conversation: Conversation) -> None:
    """Add what the agent has said to what its model calls show."""
    turn = conversation.evidence.traffic.read()
    if calls := turn.calls:
        await reader.read_files(await conversation.box(), calls)
    reader.complete(turn)
    conversation.notes.unknown |= reader.unknown


def reply_of(name: str, prompt: str, reader: EventReader, failure: Exception | None, traffic: Traffic) -> Reply:
    turn = traffic.turn
    if turn.stop in ("refusal", "max_tokens"):
        # Some CLIs exit with an error on these, and some print a notice. The body gets the model's own words.
        return Reply(turn.text, stop=turn.stop)
    if failure:
        raise failure
    if traffic.main not in turn.last:
        advice = f" {TAKEN_FOR_A_COMMAND}" if prompt.lstrip().startswith("/") else ""
        raise InfraError(f"{name} ended without sending {one_line(prompt, 60)!r} to the model.{advice}", cause="agent")
    if overflow := _overflow(traffic):
        raise overflow
    return Reply(turn.text if reader.answer is None else reader.answer)


def failure_of(message: str, exit_code: int | None, traffic: Traffic, had_begun: bool = False) -> Exception:
    """A CLI that gives up on what its model wrote has failed. One that never got going, or was killed, has not."""
    if overflow := _overflow(traffic):
        return overflow
    if "ENOSPC" in message or "No space left on device" in message:
        return InfraError(message, cause="disk")
    if traffic.main not in traffic.turn.last and not had_begun:
        return InfraError(message, cause="agent")
    return AgentKilled(message, cause="agent") if exit_code in _SIGNALS else AgentError(message)


def _overflow(traffic: Traffic) -> AgentError | None:
    last = traffic.turn.last.get(traffic.main)
    if last and last.failure and last.failure.kind == "overflow":
        return AgentError(f"The conversation outgrew the model's context. The provider {last.failure.what}")
    return None
