"""OpenCode."""

import json
from typing import Any, Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.readers.opencode import OpenCodeReader

_OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")


def opencode(model: str, **settings: Unpack[CliSettings]) -> Agent:
    """The real OpenCode CLI. The model is `anthropic/NAME`, `openai/NAME`, `google/NAME` or `openrouter/NAME`."""
    return OpenCode(model, settings)


class OpenCode(CliAgent):
    name = "opencode"
    package = "opencode-ai"
    pinned = "1.19.5"
    program = "opencode-{system}-{cpu}/bin/opencode"
    rules_file = ".config/opencode/AGENTS.md"
    skills_folder = ".config/opencode/skills"
    reader = OpenCodeReader

    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        version = "v1beta" if self.provider.wire == "gemini" else "v1"
        provider: dict[str, Any] = {
            "options": {"baseURL": f"{wiring.url}/{version}", "apiKey": wiring.key},
            "models": {self.provider.model: {}},
        }
        if self.provider_id == "gateway":
            provider["npm"] = "@ai-sdk/openai-compatible"
        servers = {
            name: {"type": "local", "command": [server["command"], *server["args"]], "timeout": 120_000}
            for name, server in wiring.servers.items()
        }
        # Its snapshots would copy the whole workspace on every step.
        config = {
            "share": "disabled",
            "snapshot": False,
            "provider": {self.provider_id: provider},
            "mcp": servers,
        }
        env = {f"OPENCODE_DISABLE_{what}": "1" for what in _OFFLINE}
        # It installs its plugin package at every start unless the folder looks done.
        plugin = {"dependencies": {"@opencode-ai/plugin": self.version}}
        files = {
            ".config/opencode/package.json": json.dumps(plugin),
            ".config/opencode/package-lock.json": json.dumps({"packages": {"": plugin}}),
            ".config/opencode/node_modules/.keep": "",
        }
        return env | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}, files

    def arguments(self, session: str | None, home: str) -> list[str]:
        # A given title saves the model call that would write one.
        return [
            *["run", "--format", "json", "--auto", "--title", "attempt"],
            *["-m", f"{self.provider_id}/{self.provider.model}"],
            *(["--variant", self.effort] if self.effort else []),
            *(["-s", session] if session else []),
        ]
