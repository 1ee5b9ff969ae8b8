"""Gemini CLI."""

import json
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.readers.gemini_cli import GeminiCliReader


def gemini_cli(model: str, **settings: Unpack[CliSettings]) -> Agent:
    """The real Gemini CLI. Its key is GEMINI_API_KEY."""
    return GeminiCli(model, settings)


class GeminiCli(CliAgent):
    name = "gemini-cli"
    package = "@google/gemini-cli"
    pinned = "0.72.0"
    program = "@google/gemini-cli/bundle/gemini.js"
    provider_name = "google"
    oldest_node = (20,)
    rules_file = ".gemini/GEMINI.md"
    skills_folder = ".gemini/skills"
    reader = GeminiCliReader

    def settings(self, wiring: Wiring) -> tuple[dict[str, str], dict[str, str]]:
        settings: dict[str, object] = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 3},
            "mcpServers": wiring.servers,
        }
        if self.effort:
            thinking = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": self.effort.upper()}}}
            override = {"match": {"model": self.provider.model}, "modelConfig": thinking}
            settings["modelConfigs"] = {"customOverrides": [override]}
        env = {
            "GOOGLE_GEMINI_BASE_URL": wiring.url,
            "GEMINI_API_KEY": wiring.key,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        return env, {".gemini/settings.json": json.dumps(settings)}

    def arguments(self, session: str | None, home: str) -> list[str]:
        return [
            "-o",
            "stream-json",
            "--yolo",
            "-m",
            self.provider.model,
            *(["-r", session] if session else []),
        ]
