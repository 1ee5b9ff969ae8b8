"""Codex."""

import json
from collections.abc import Sequence
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, STREAM_RETRIES, CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.efforts import OPENAI_EFFORTS
from fairtrial.agents.clis.readers.codex import CodexReader

_CONFIG = """\
model_provider = "gateway"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
# With plugins on, every start downloads that day's catalogue, which would change results in silence.
plugins = false
remote_plugin = false
apps = false
# The gateway reads each request.
enable_request_compression = false

# A copy of the built-in provider, which tries a WebSocket first and whose timeouts cannot be set.
[model_providers.gateway]
# Codex goes by this name when it decides what the server can do, such as compaction.
name = "OpenAI"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
supports_standalone_web_search = true
http_headers = {{ version = "{version}" }}
request_max_retries = 0
stream_max_retries = {retries}
stream_idle_timeout_ms = {wait}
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

    def efforts(self) -> Sequence[str]:
        # Not "ultra" or "persistent": they are modes of Codex, and the model is sent another word.
        return OPENAI_EFFORTS

    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        lines = []
        if self.effort:
            lines.append(f'model_reasoning_effort = "{self.effort}"')
        lines.append(_CONFIG.format(url=wiring.url, version=self.version, retries=STREAM_RETRIES, wait=MODEL_WAIT_MS))
        for name, server in wiring.servers.items():
            lines += [f"[mcp_servers.{name}]", "required = true", "startup_timeout_sec = 120"]
            for key, value in server.items():
                lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
        return {"OPENAI_API_KEY": wiring.key}, {".codex/config.toml": "\n".join(lines)}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = ["exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
        arguments += ["-m", self.provider.model]
        if session:
            arguments += ["resume", session]
        arguments.append("-")
        return arguments
