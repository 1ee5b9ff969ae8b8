"""Codex."""

import json
import shlex
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.events import Event, EventReader, text_of

# The built-in provider tries a WebSocket for seconds before it falls back, so we declare our own.
# With plugins on, every start downloads that day's catalogue, which would change results in silence.
_CONFIG = """\
model_provider = "gateway"
check_for_update_on_startup = false
{effort}
[analytics]
enabled = false
[features]
plugins = false
remote_plugin = false
apps = false
[model_providers.gateway]
name = "gateway"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 2
"""


def codex(model: str, **settings: Unpack[CliSettings]) -> Agent:
    """The real Codex CLI. Its key is OPENAI_API_KEY."""
    return Codex(model, settings)


class _Reader(EventReader):
    tools = (("shell", "exec_command"), ("edit", "apply_patch"))
    mcp_name = "{server}."

    def read(self, event: Event) -> None:
        if event["type"] == "thread.started":
            self.session = event["thread_id"]
        elif event["type"] == "turn.completed":
            self.finished = True
        elif event["type"] == "turn.failed":
            self.error = event["error"]["message"]
        elif event["type"] in ("item.started", "item.completed"):
            self._read_item(event["item"], done=event["type"] == "item.completed")

    def _read_item(self, item: Event, done: bool) -> None:
        if item["type"] in ("agent_message", "reasoning"):
            if done:
                self.say(item["text"], "reasoning" if item["type"] == "reasoning" else "assistant")
            return
        output = ""
        if item["type"] == "command_execution":
            name, arguments = "exec_command", {"command": _unwrapped(item["command"])}
            output = item.get("aggregated_output") or ""
        elif item["type"] == "file_change":
            name, arguments = "apply_patch", {"changes": item["changes"]}
        elif item["type"] == "mcp_tool_call":
            name, arguments = f"{item['server']}.{item['tool']}", item.get("arguments") or {}
            output = text_of((item.get("result") or {}).get("content") or item.get("error"))
        elif item["type"] == "error":
            return
        else:
            name, arguments = item["type"], item
        if item["id"] not in self.calls:
            self.call(item["id"], name, arguments)
        if done:
            self.result(item["id"], output, item.get("status") in ("failed", "declined"), item.get("exit_code"))


def _unwrapped(command: str) -> str:
    """The script in `/bin/bash -lc 'script'`."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else command


class Codex(CliAgent):
    name = "codex"
    package = "@openai/codex"
    pinned = "0.177.4"
    program = "@openai/codex-{system}-{cpu}/vendor/*/*/codex"
    provider_name = "openai"
    rules_file = ".codex/AGENTS.md"
    skills_folder = ".agents/skills"
    reader = _Reader

    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        effort = f"model_reasoning_effort = {json.dumps(self.effort)}" if self.effort else ""
        config = _CONFIG.format(url=wiring.url, effort=effort)
        for name, server in wiring.servers.items():
            config += f"[mcp_servers.{name}]\nrequired = true\nstartup_timeout_sec = 120\n"
            config += "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in server.items())
        return {"OPENAI_API_KEY": wiring.key}, {".codex/config.toml": config}

    def arguments(self, session: str | None, home: str) -> list[str]:
        unattended = ["--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
        return [
            "exec",
            "--json",
            *unattended,
            "-m",
            self.provider.model,
            *(["resume", session] if session else []),
            "-",
        ]
