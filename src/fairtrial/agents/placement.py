"""Puts an environment's rules, skills and MCP servers into the sandbox's home.

The home, so that they neither replace the repository's own files nor show in a diff.
"""

import json
from pathlib import Path
from typing import Any

from fairtrial.agents.base import Conversation
from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip
from fairtrial.sandboxes.environment import revealed

_STARTER = Path(__file__).with_name("mcp_starter.py")


async def place(conversation: Conversation, rules_file: str, skills_folder: str) -> dict[str, dict[str, Any]]:
    """Returns the `command` and `args` that start each MCP server."""
    box, environment = await conversation.box(), conversation.ctx.environment
    if environment.rules:
        await box.write_bytes(f"{box.home}/{rules_file}", environment.rules.encode())
    for name, folder in environment.skills.items():
        await box.upload(folder, f"{box.home}/{skills_folder}/{name}")
    servers = {}
    for name, server in environment.mcp.items():
        settings = {"argv": server.argv, "cwd": box.workspace, "env": box.env | revealed(server.env)}
        starter, settings_file = f"{box.home}/.mcp-servers/start.py", f"{box.home}/.mcp-servers/{name}"
        await box.upload(_STARTER, starter)
        await box.write_bytes(settings_file, json.dumps(settings).encode())
        servers[name] = {"command": box.python, "args": ["-I", "-S", starter, settings_file]}
    return servers


async def note_mcp_starts(conversation: Conversation) -> None:
    """An agent whose server died goes on without it, and its result would say nothing of that server."""
    box = await conversation.box()
    for name in conversation.ctx.environment.mcp:
        notes = (await box.read_bytes(f"{box.home}/.mcp-servers/{name}.start") or b"").split()
        times = [float(note) for note in notes if note.replace(b".", b"", 1).isdigit()]
        if times:
            conversation.mcp_start_seconds[name] = round(max(times), 3)
        elif notes:
            log = await box.read_bytes(f"{box.home}/.mcp-servers/{name}.log") or b""
            said = clip(log.decode(errors="replace").strip(), 2000)
            raise InfraError(f"The MCP server {name!r} ended before it answered. {said}".strip(), cause="setup")
