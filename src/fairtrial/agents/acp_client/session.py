"""One conversation with an agent, over the protocol's official SDK. Each error names the agent."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from fairtrial.agents.acp_client.process import AgentProcess
from fairtrial.agents.acp_client.reader import AcpReader
from fairtrial.agents.clis.readers.base import Event
from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip
from fairtrial.route.wires.base import UNREADABLE
from fairtrial.sandboxes.box import Box

T = TypeVar("T")
_NEEDS_LOGIN = -32000
_COULD_NOT_START = (126, 127)
_CHECK_THE_COMMAND = "Check that the command starts it as an ACP server on stdin and stdout, as --acp often does."
LOGIN_CURE = (
    "Point it at the model route with provider=, and {base_url} and {api_key} in its argv, env or files. "
    "A login that needs a browser cannot be used."
)

# It would print a traceback for what the errors here explain.
logging.getLogger("acp").addHandler(logging.NullHandler())


class GaveUp(Exception):
    """The agent answered a request with an error, or exited. Whose failure that is depends on its model calls."""


class _Client:
    """It offers no files and no terminal, so the agent uses its own tools, as it does when run by hand."""

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        for kind in ("allow_once", "allow_always"):
            for option in options:
                if option.kind == kind:
                    return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=option.option_id))
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())


class Session:
    def __init__(self, name: str, box: Box, argv: Sequence[str], env: Mapping[str, str], reader: AcpReader) -> None:
        self.reader = reader
        """That of the latest turn."""
        self.has_served = False
        """It has finished a turn, so a crash is no failure to start."""
        self.commands: list[Event] | None = None
        """What a prompt may start with after a slash, once the agent has said so."""
        self.process = AgentProcess(box, argv, env, self._listen)
        self._name, self._box, self._id = name, box, ""
        self._connection = acp.connect_to_agent(cast(acp.Client, _Client()), self.process)

    async def open(self, servers: Mapping[str, Mapping[str, Any]], seconds: float) -> None:
        greeting = self._connection.initialize(acp.PROTOCOL_VERSION, **self.reader.greeting)
        answer = await self._ask_at_start("initialize", greeting, seconds)
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            versions = f"version {answer.protocol_version} of ACP, and fairtrial version {acp.PROTOCOL_VERSION}"
            why = f"{self._name} speaks {versions}. Use a release of it that has the same."
            raise InfraError(why, cause="agent", stops_run=True)
        stdio: list[Any] = [schema.McpServerStdio(name=name, env=[], **server) for name, server in servers.items()]
        opening = self._connection.new_session(cwd=self._box.workspace, mcp_servers=stdio)
        self._id = (await self._ask_at_start("session/new", opening, seconds)).session_id

    async def prompt(self, texts: Sequence[str]) -> str:
        """Returns why the turn ended."""
        blocks: list[Any] = [schema.TextContentBlock(type="text", text=text) for text in texts]
        return (await self._ask("session/prompt", self._connection.prompt(self._id, blocks))).stop_reason

    async def close(self) -> None:
        await self._connection.close()

    async def _ask_at_start(self, method: str, request: Awaitable[T], seconds: float) -> T:
        try:
            async with asyncio.timeout(seconds):
                return await self._ask(method, request)
        except TimeoutError:
            why = f"{self._name} did not answer {method} within {spell(seconds)}. {self.process.last_words()}"
            cure = f"{_CHECK_THE_COMMAND} If it is only slow, raise start_timeout=."
            raise InfraError(f"{why.strip()} {cure}", cause="agent") from None
        except GaveUp as error:
            code, cure = self.process.exit_code, _CHECK_THE_COMMAND if method == "initialize" else ""
            if "postinstall" in str(error):
                cure = "No install script is run, so name the program itself, by a path that starts with {npm}."
            if code in _COULD_NOT_START:
                cure = "Install it with npm=, or in the environment's setup."
            raise InfraError(f"{error} {cure}".strip(), cause="agent") from None

    async def _ask(self, method: str, request: Awaitable[T]) -> T:
        try:
            return await request
        except acp.RequestError as error:
            details = "" if error.data is None else json.dumps(error.data, ensure_ascii=False)
            said = clip(f"{error} {details}".strip(), 2000)
            if error.code == _NEEDS_LOGIN and not self.reader.has_worked:
                why = f"{self._name} has no login that it can use. It says: {said}. {LOGIN_CURE}"
                raise InfraError(why, cause="agent", stops_run=True) from None
            raise GaveUp(f"{self._name} answered {method} with an error: {said}") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "result"
            raise self._breach(f"answered {method} with a wrong {place}: {first['msg']}") from None
        except ConnectionError:
            raise self.ending() from None

    def ending(self) -> Exception:
        """For a process that has ended."""
        process = self.process
        if process.breach:
            return self._breach(process.breach)
        return process.sandbox_error or GaveUp(
            f"{self._name} exited with {process.exit_code}. {process.last_words()}".strip()
        )

    def _breach(self, what: str) -> InfraError:
        cure = "Try another release of it, or run it with command()."
        return InfraError(f"{self._name} broke the Agent Client Protocol. It {what}. {cure}", cause="agent")

    def _listen(self, message: Event) -> None:
        try:
            self.reader.read(message)
            if message["method"] == "session/update" and "availableCommands" in message["params"]["update"]:
                self.commands = message["params"]["update"]["availableCommands"]
        except UNREADABLE:
            self.reader.lines.has_gap = True
