"""What is particular to one agent in its model calls: the names of its tools, and how their results read."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from fairtrial.agents.guards import sounds_blocked
from fairtrial.core.turns import ToolCall, ToolKind
from fairtrial.route.requests import Request

_SHELLS = (
    "bash",
    "shell",
    "sh",
    "terminal",
    "exec",
    "exec_command",
    "execute_bash",
    "execute_command",
    "run_command",
    "run_shell_command",
)
_COMMAND_ARGUMENTS = ("command", "cmd", "commands", "command_line", "script", "code", "input")


class Delegation(NamedTuple):
    """The arguments of a tool that starts a sub-agent."""

    prompt: str
    names: tuple[str, ...]


class SkillDemands(NamedTuple):
    """An agent passes over, in silence, a SKILL.md that does not meet these."""

    fields: tuple[str, ...] = ()
    yaml: Literal["any", "but for colons", "valid"] = "any"
    """How well its front matter must be written."""
    utf8: bool = False
    front_matter: bool = False
    """It must have some, though no field is required."""
    bare_dashes: bool = False
    """No space may follow the first `---`."""
    name: str = ".*"
    """A pattern."""
    longest_description: int | None = None


class Dialect:
    """This one is for a program of the user's, of which nothing is known."""

    is_known: ClassVar[bool] = False
    """It is an agent that tells its model of every part of the environment in its first turn."""
    kinds: ClassVar[Mapping[str, ToolKind]] = {}
    delegations: ClassVar[Mapping[str, Delegation]] = {}
    waits_for_mcp: ClassVar[bool] = True
    """False when it starts on a prompt while its MCP servers are still starting."""
    waits_for_jobs: ClassVar[bool] = False
    """It does not end a turn while a command runs in its background."""
    lacks_the_tool: ClassVar[str | None] = None
    """How a result starts when the model has called a tool that it does not have, with {} for the name."""
    project_skills: ClassVar[Sequence[str]] = ()
    """The folders of a repository in which it looks for skills."""
    skill_demands: ClassVar[SkillDemands] = SkillDemands()

    @property
    def has_side_jobs(self) -> bool:
        """It also calls the model for what is no part of its conversation, such as a title."""
        return self.is_known

    def kind_of(self, tool: str) -> ToolKind:
        if self.is_known:
            return self.kinds.get(tool, "other")
        return "shell" if tool.lower() in _SHELLS else "other"

    def sub_agent(self, request: Request) -> str | None:
        """What tells this sub-agent from the others. None for a request of the main agent."""
        return None

    def is_side_job(self, request: Request) -> bool:
        """Whether the request is plainly no part of a conversation."""
        return False

    def asked(self, call: ToolCall) -> None:
        """Fill in what follows from a call's name and arguments."""
        call.kind = self.kind_of(call.name)
        if call.kind == "shell" and isinstance(call.input, dict):
            call.command = self.command_in(call.input)
        elif call.kind == "shell":
            call.command = str(call.input)

    def command_in(self, arguments: dict[str, Any]) -> str | None:
        for name in ("command", "cmd") if self.is_known else _COMMAND_ARGUMENTS:
            command = arguments.get(name)
            if command and isinstance(command, str):
                return command
            if command and isinstance(command, list):
                words = list(map(str, command))
                return "\n".join(words) if name == "commands" or len(words) == 1 else shlex.join(words)
        return None

    def answered(self, call: ToolCall) -> None:
        """Fill in what its output says of how it ended."""
        # A guard in the program may have written it, and so may the tool.
        if not self.is_known and sounds_blocked(call.output):
            call.doubt()

    def was_taken_away(self, call: ToolCall) -> bool:
        """Whether the agent lacks the tool, as when a flag or a rule has removed it."""
        return self.lacks_the_tool is not None and call.output.startswith(self.lacks_the_tool.format(call.name))

    def news_in(self, text: str) -> str:
        """The text without what only repeats, after a compaction, what the model had been told."""
        return text


def opening_of(request: Request) -> list[Any]:
    """A conversation's first message from the user. It tells apart sub-agents that have no id."""
    assert request.fields
    messages = (item for item in request.wire.history(request.fields) if isinstance(item, dict))
    first = next((item for item in messages if item.get("role") == "user"), {})
    return [part.text for part in request.wire.parts(first)]


def exited(call: ToolCall, code: int) -> None:
    call.exit_code = code
    call.end("failed" if code else "done")


def never_ran(call: ToolCall) -> None:
    """For a shell call that the agent turned down as ill-formed."""
    call.command = call.exit_code = None
    call.end("failed")
