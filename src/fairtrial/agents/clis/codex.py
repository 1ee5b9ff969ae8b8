"""Codex."""

import json
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.readers.codex import CodexReader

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


class Codex(CliAgent):
    name = "codex"
    package = "@openai/codex"
    pinned = "0.177.4"
    program = "@openai/codex-{system}-{cpu}/vendor/*/*/codex"
    provider_name = "openai"
    rules_file = ".codex/AGENTS.md"
    skills_folder = ".agents/skills"
    reader = CodexReader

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
