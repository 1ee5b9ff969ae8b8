"""pi."""

import json
from typing import Any, Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.readers.pi import PiReader

_VERSIONS = {"anthropic": "", "openai": "/v1", "gemini": "/v1beta"}


def pi(model: str, **settings: Unpack[CliSettings]) -> Agent:
    """The real pi CLI. The model is `anthropic/NAME`, `openai/NAME`, `google/NAME` or `openrouter/NAME`."""
    return Pi(model, settings)


class Pi(CliAgent):
    name = "pi"
    package = "@earendil-works/pi-coding-agent"
    pinned = "1.11.0"
    program = "@earendil-works/pi-coding-agent/dist/bundle/cli.js"
    oldest_node = (22, 19)
    rules_file = ".pi/agent/AGENTS.md"
    skills_folder = ".pi/agent/skills"
    reader = PiReader

    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        provider: dict[str, Any] = {
            "baseUrl": wiring.url + _VERSIONS[self.provider.wire],
            "apiKey": wiring.key,
        }
        if self.provider_id == "gateway":
            model = {"id": self.provider.model, "reasoning": bool(self.effort)}
            provider |= {"api": "openai-completions", "models": [model]}
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, {
            ".pi/agent/models.json": json.dumps({"providers": {self.provider_id: provider}}),
            ".pi/agent/mcp.json": json.dumps({"mcpServers": wiring.servers}),
        }

    def arguments(self, session: str | None, home: str) -> list[str]:
        return [
            *["--mode", "json", "-a", "--provider", self.provider_id, "--model", self.provider.model, "-p"],
            *(["--thinking", self.effort] if self.effort else []),
            *(["--session", session] if session else []),
        ]
