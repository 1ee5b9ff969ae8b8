"""Puts an environment's rules, skills and MCP servers into the sandbox's home.

The home, so that they neither replace the repository's own files nor show in a diff.
"""

import json
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairtrial.agents.conversation import Conversation
from fairtrial.core.diffs import FileChange
from fairtrial.core.errors import InfraError
from fairtrial.core.http_options import revealed_headers
from fairtrial.core.remote_mcp import RemoteMcpServer
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.environment import McpServer

STARTER = Path(__file__).with_name("mcp_starter.py")
BRIDGE = Path(__file__).with_name("mcp_bridge.py")


async def place(conversation: Conversation, rules_file: str | None, skills_folder: str) -> dict[str, dict[str, Any]]:
    """Returns the `command` and `args` that start each MCP server."""
    box, environment = await conversation.box(), conversation.ctx.environment
    if environment.rules and rules_file:
        await append_to(box, rules_file, environment.rules)
    for name, folder in environment.skills.items():
        await box.upload(folder, f"{box.home}/{skills_folder}/{name}", follow_links=True)
        # Some editors add this mark, and Codex then finds no front matter.
        if (content := (folder / "SKILL.md").read_bytes()).startswith(BOM_UTF8):
            await box.write_bytes(f"{box.home}/{skills_folder}/{name}/SKILL.md", content.removeprefix(BOM_UTF8))
    if environment.skills_in_image:
        await _copy_skills(box, environment.skills_in_image, f"{box.home}/{skills_folder}")
    if environment.mcp:
        await box.upload(STARTER, _starter_file(box))
    servers = {}
    for name, server in environment.mcp.items():
        argv, env = await _command_of(conversation, name, server)
        settings = {"argv": argv, "cwd": box.workspace, "env": box.env | env}
        await box.write_bytes(mcp_settings_file(box, name), json.dumps(settings).encode())
        command, *args = mcp_command(box, name)
        servers[name] = {"command": command, "args": args}
    return servers


async def append_to(box: Box, file: str, text: str) -> None:
    """After what the environment has put into this file of the home. A task's next step brings the same text again."""
    present = await box.read_bytes(f"{box.home}/{file}") or b""
    if not present or text.encode() not in present:
        await replace_in_home(box, file, b"\n\n".join(filter(None, [present, text.encode()])))


async def replace_in_home(box: Box, file: str, content: bytes) -> None:
    """If the file is a link, the link is replaced, since it may lead into the workspace."""
    await box.apply([FileChange(f"{box.home}/{file}", "deleted")])
    await box.write_bytes(f"{box.home}/{file}", content)


async def _copy_skills(box: Box, source: str, dest: str) -> None:
    argv = ["sh", "-c", 'mkdir -p "$2" && cp -RL "$1/." "$2"', "sh", source, dest]
    result = await box.exec(argv, env=box.helper_env, by_body=True)
    if not result:
        raise InfraError(f"The skills in {source} could not be copied: {result.stderr.strip()}", cause="environment")


async def _command_of(
    conversation: Conversation, name: str, server: McpServer | RemoteMcpServer
) -> tuple[Sequence[str], dict[str, str]]:
    box = await conversation.box()
    if isinstance(server, McpServer):
        return server.argv, box.variables(server.env)
    bridge = f"{box.home}/.mcp-servers/bridge.py"
    await box.upload(BRIDGE, bridge)
    argv = [box.python, "-I", "-S", bridge, server.transport]
    if server.is_inside:
        return [*argv, str(server.url)], {"FAIRTRIAL_MCP_HEADERS": json.dumps(revealed_headers(server.headers))}
    return [*argv, box.gateway_url + await conversation.resources.open_way_to(name, server)], {"no_proxy": "*"}


def mcp_settings_file(box: Box, name: str) -> str:
    return f"{box.home}/.mcp-servers/{name}"


def mcp_command(box: Box, name: str) -> list[str]:
    return [box.python, "-I", "-S", _starter_file(box), mcp_settings_file(box, name)]


def _starter_file(box: Box) -> str:
    return f"{box.home}/.mcp-servers/start.py"
