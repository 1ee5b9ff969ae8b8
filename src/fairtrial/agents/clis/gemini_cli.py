"""Gemini CLI."""

from collections.abc import Sequence
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import STREAM_RETRIES, CliAgent, Wiring
from fairtrial.agents.clis.efforts import GEMINI_LEVELS, takes_budget
from fairtrial.agents.clis.options import CliOptions
from fairtrial.agents.clis.readers.gemini_cli import GeminiCliReader
from fairtrial.agents.clis.settings_files import Settings

# Gemini CLI has no effort of its own. Every Gemini 2.5 model accepts each of these.
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}


def gemini_cli(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real Gemini CLI. Its key is GEMINI_API_KEY."""
    return GeminiCli(model, options)


class GeminiCli(CliAgent):
    name = "gemini-cli"
    package = "@google/gemini-cli"
    pinned = "0.72.0"
    program = "@google/gemini-cli/bundle/gemini.js"
    provider_name = "google"
    oldest_node = (20,)
    rules_file = ".gemini/GEMINI.md"
    skills_folder = ".gemini/skills"
    settings_file = ".gemini/settings.json"
    defaults = {
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "maxAttempts": 1 + STREAM_RETRIES,
        },
    }
    own_flags = ("-m", "--model", "-o", "--output-format", "-r", "--resume", "-p", "--prompt", "--acp")
    permission_options = ("--approval-mode", "general.defaultApprovalMode")
    rewrites = (settings_file,)
    reader = GeminiCliReader

    def efforts(self) -> Sequence[str]:
        return GEMINI_LEVELS

    def variables(self, wiring: Wiring) -> dict[str, str]:
        return {
            "GOOGLE_GEMINI_BASE_URL": wiring.url,
            "GEMINI_API_KEY": wiring.key,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        settings: dict[str, object] = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "mcpServers": wiring.servers_with(),
        }
        if self.effort:
            settings["modelConfigs"] = self._model_configs(self.effort)
        return {self.settings_file: settings}

    def _model_configs(self, effort: str) -> dict[str, object]:
        """Set by family, since a name such as "flash" stands for another, and the API refuses a budget with a level."""
        thinking_by_family = {
            "chat-base-2.5": {"thinkingBudget": _BUDGETS[effort]},
            "chat-base-3": {"thinkingLevel": effort.upper()},
        }
        overrides = []
        for family, thinking in thinking_by_family.items():
            config = {"generateContentConfig": {"thinkingConfig": thinking}}
            overrides.append({"match": {"model": family}, "modelConfig": config})
        # A model that it does not list would be in neither family.
        model = self.provider.model
        family = "chat-base-2.5" if takes_budget(model) else "chat-base-3"
        alias = {"extends": family, "modelConfig": {"model": model}}
        return {"customAliases": {model: alias}, "customOverrides": overrides}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = [*self._args, "-o", "stream-json", "-m", self.provider.model]
        if self._may_do_anything:
            arguments.append("--yolo")
        if session:
            arguments += ["-r", session]
        return arguments
