"""All that an attempt's model calls and MCP servers show, turn by turn."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fairtrial.agents.evidence.delivery import Delivery, DeliveryCheck
from fairtrial.agents.evidence.dialect import Dialect
from fairtrial.agents.evidence.mcp import ServerNotes, name_mcp_calls, probe, take_notes
from fairtrial.agents.evidence.skill_files import read_skill
from fairtrial.agents.evidence.skills import SkillUse, loaded_by
from fairtrial.agents.evidence.traffic import Traffic
from fairtrial.core.errors import InfraError
from fairtrial.core.events import ModelCall
from fairtrial.core.remote_mcp import RemoteMcpServer
from fairtrial.core.turns import Message, Reply, Turn
from fairtrial.route.exchange import Exchange
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.environment import Environment

_COMMAND_NAME = re.compile(r"command|cmd|^(shell_?)?script$|^argv$", re.IGNORECASE)


class Evidence:
    def __init__(self, dialect: Dialect | None, environment: Environment, exchanges: Sequence[Exchange]) -> None:
        dialect = dialect or Dialect()
        self.traffic = Traffic(dialect, exchanges)
        self.servers: dict[str, ServerNotes] = {}
        """As of the latest turn."""
        self.start_seconds: dict[str, float] = {}
        self.doubt: InfraError | None = None
        """A remote server failed the agent, so a fail may not be its own."""
        self.listings: dict[str, str] = {}
        """Of each remote server, as it first was."""
        self._dialect, self._environment = dialect, environment
        self._skills = SkillUse(environment.skills, environment.rules)
        self._rivals: dict[str, str] | None = None
        self._reported_texts: set[str] = set()
        self._reported_messages: set[int] = set()
        self._was_called = self._was_unreadable = False

    def add_reported(self, call: ModelCall, response_id: str | None) -> bool:
        """A call that a framework told its adapter of. False when the route has it already."""
        for exchange in reversed(self.traffic.exchanges):
            response = exchange.event.response
            if response_id and isinstance(response, dict):
                if response_id in (response.get("id"), response.get("responseId")):
                    return False
        self.traffic.turn.model_calls.append(call)
        self.traffic.offered |= {tool["name"]: tool for tool in call.request["tools"] if "name" in tool}
        # Requests share the objects of the messages that they repeat.
        news = [each for each in call.request["messages"] if id(each) not in self._reported_messages]
        self._reported_messages.update(map(id, news))
        for text in _texts_in([each["content"] for each in news if each["role"] != "assistant"]):
            if text not in self._reported_texts:
                self._reported_texts.add(text)
                self.traffic.tell(text)
        return True

    def provider_error(self) -> InfraError | None:
        """A failure that the agent, or a sub-agent, never got past, whatever it then printed."""
        turn = self.traffic.read()
        for thread, exchange in turn.last.items():
            failure = exchange.failure
            if failure is None or not failure.is_providers:
                continue
            # A request that the user's own program wrote wrongly is that program's failure.
            if failure.kind == "rejected" and not self._dialect.is_known:
                continue
            error = exchange.as_error()
            # The model chooses a sub-agent's model, so the next attempt may well choose another.
            error.stops_run &= thread is self.traffic.main
            # A program whose other calls are answered may ask for this model only now and then.
            if turn.model_calls and failure.kind == "no such model" and not self._dialect.is_known:
                error.stops_run = False
            return error
        return None

    async def end_turn(self, box: Box | None) -> None:
        turn = self.traffic.read()
        self._was_called |= bool(turn.model_calls)
        self._was_unreadable |= bool(turn.unreadable)
        if box:
            await self._read_servers(box)
            if self._rivals is None:
                self._rivals = await self._find_rivals(box)
        if self._dialect.is_known and (commands := self._skills.commands_run(turn.told)):
            turn.messages += [Message("tool", tool_call=call) for call in commands]
        name_mcp_calls(turn.calls, self.servers, bare_names=not self._dialect.is_known)

    async def _read_servers(self, box: Box) -> None:
        for name in self._environment.mcp:
            notes, earlier = await take_notes(box, name), self.servers.get(name)
            is_remote = isinstance(self._environment.mcp[name], RemoteMcpServer)
            if is_remote and (why := notes.why_lost):
                self.doubt = InfraError(f"A request to the MCP server {name!r} was lost. {why}", cause="environment")
            if notes.is_unfinished and not self._dialect.waits_for_mcp:
                notes = ServerNotes() if earlier else await probe(box, name)
            if earlier and not notes.problem and notes.tools is None:
                # The agent did not ask for its tools again.
                notes = replace(earlier, calls=notes.calls)
            notes.was_called_earlier = earlier is not None and (bool(earlier.calls) or earlier.was_called_earlier)
            self.servers[name] = notes
            if is_remote and notes.listing:
                self.listings.setdefault(name, notes.listing)
            if notes.start_seconds is not None:
                self.start_seconds[name] = max(notes.start_seconds, self.start_seconds.get(name, 0))

    async def _find_rivals(self, box: Box) -> dict[str, str]:
        """For a skill of the environment, the workspace's other skill of that name that the agent took in its place."""
        rivals = {}
        told = "\n".join(self.traffic.told)
        for name, folder in self._environment.skills.items():
            files = read_skill(folder).files_listed_in(told)
            if files and all(file.startswith(f"{box.workspace}/") for file in files):
                if await box.read_bytes(files[0]) != (folder / "SKILL.md").read_bytes():
                    rivals[name] = files[0]
        return rivals

    def complete(self, turn: Turn, reply: Reply) -> None:
        """Add to a turn what its model calls show besides its messages."""
        traffic = self.traffic.turn
        turn.model_calls = traffic.model_calls
        turn.stop = reply.stop or traffic.stop or "end"
        if traffic.model_calls:
            turn.skills = self._skills.used(turn.prompt, traffic.told, turn.tool_calls)
        else:
            turn.skills = loaded_by(turn.tool_calls)
            if self._environment.skills:
                turn.unknown.setdefault("skills", "none of the agent's model calls was seen. Use ctx.model()")
        if not self._dialect.is_known:
            self._find_commands(turn)
        if why := traffic.unreadable:
            turn.unknown |= {"calls": why, "skills": why}

    def _find_commands(self, turn: Turn) -> None:
        for call in turn.tool_calls:
            if call.kind == "other" and not call.command:
                self._dialect.asked(call)
            if call.command or not isinstance(call.input, dict):
                continue
            cure = "report it as ToolCall(command=...)"
            if call.kind == "shell" and any(isinstance(value, str | list) for value in call.input.values()):
                turn.unknown["commands"] = f"the shell {call.name} has no `command` argument. Add one, or {cure}"
            elif call.kind == "other" and any(_COMMAND_NAME.search(str(name)) for name in call.input):
                turn.unknown["commands"] = f"the tool {call.name} may be a shell. Name it bash, or {cure}"

    def offered_a_shell(self) -> bool:
        return any(self._dialect.kind_of(name) == "shell" for name in self.traffic.offered)

    def deliveries(self, prompts: list[str], effort: str | None, has_had_its_chance: bool) -> list[Delivery]:
        """Until the agent `has_had_its_chance`, a part that is absent may only be late."""
        is_whole = has_had_its_chance and self._was_called and not self._was_unreadable
        check = DeliveryCheck(self.traffic, prompts, is_whole=is_whole, is_cli=self._dialect.is_known)
        return list(check.parts(self._environment, effort, self.servers, self._rivals or {}))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
