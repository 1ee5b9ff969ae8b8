"""pi."""

from collections.abc import Sequence
from typing import Any, Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, CliAgent, Wiring
from fairtrial.agents.clis.efforts import GEMINI_LEVELS, claude_levels, takes_budget
from fairtrial.agents.clis.options import CliOptions
from fairtrial.agents.clis.readers.pi import PiReader
from fairtrial.agents.clis.settings_files import Settings

_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
_LEVELS_WITH_A_BUDGET = ("off", "minimal", "low", "medium", "high")
# For a model that it does not list, pi copies the entry of the provider's default model.
_DEFAULT_MODELS = {
    "anthropic": "claude-opus-5-5",
    "openai": "gpt-6.2-sol",
    "google": "gemini-4-argon",
    "openrouter": "moonshotai/kimi-k2.7-code",
}


def pi(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real pi CLI. The model is `anthropic/NAME`, `openai/NAME`, `google/NAME` or `openrouter/NAME`."""
    return Pi(model, options)


class Pi(CliAgent):
    name = "pi"
    package = "@earendil-works/pi-coding-agent"
    pinned = "1.11.0"
    program = "@earendil-works/pi-coding-agent/dist/bundle/cli.js"
    oldest_node = (22, 19)
    rules_file = ".pi/agent/AGENTS.md"
    skills_folder = ".pi/agent/skills"
    settings_file = ".pi/agent/settings.json"
    defaults = {"httpIdleTimeoutMs": MODEL_WAIT_MS}
    own_flags = ("--model", "--provider", "--thinking", "--mode", "--session", "--no-session", "--api-key")
    ripgrep_file = ".pi/agent/bin/rg"
    reader = PiReader

    def efforts(self) -> Sequence[str]:
        model = self.provider.model
        if self._is_claude_on_openrouter() or self.provider.name == "anthropic":
            return _LEVELS_WITH_A_BUDGET if takes_budget(model) else ("off", *claude_levels(model))
        if self.provider.name == "google":
            return _LEVELS_WITH_A_BUDGET if takes_budget(model) else GEMINI_LEVELS
        return _LEVELS

    def _is_claude_on_openrouter(self) -> bool:
        """pi speaks Anthropic's Messages to OpenRouter for these."""
        return self.provider.name == "openrouter" and self.provider.model.startswith(("anthropic/", "~anthropic/"))

    def variables(self, wiring: Wiring) -> dict[str, str]:
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        return {
            ".pi/agent/models.json": {"providers": {self.provider_id: self._provider_settings(wiring)}},
            ".pi/agent/mcp.json": {"mcpServers": wiring.servers_with()},
        }

    def _provider_settings(self, wiring: Wiring) -> dict[str, Any]:
        settings: dict[str, Any] = {"baseUrl": wiring.url + self._api_prefix(), "apiKey": wiring.key}
        thinking: dict[str, Any] = {}
        if self.effort:
            # pi moves a level that the model's entry lacks to the nearest one that it has.
            sent = "none" if self.effort == "off" else self.effort
            thinking = {"reasoning": True, "thinkingLevelMap": {self.effort: sent}}
        if self.provider_id == "gateway":
            settings["api"] = "openai-completions"
            settings["models"] = [{"id": self.provider.model, **thinking}]
        elif thinking:
            settings["modelOverrides"] = {self.provider.model: thinking, _DEFAULT_MODELS[self.provider_id]: thinking}
        return settings

    def _api_prefix(self) -> str:
        if self._is_claude_on_openrouter() or self.provider.name == "anthropic":
            # Anthropic's SDK adds the version itself.
            return ""
        if self.provider.name == "google":
            return "/v1beta"
        return "/v1"

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = [*self._args, "--mode", "json", "-a"]
        arguments += ["--provider", self.provider_id, "--model", self.provider.model, "-p"]
        if self.effort:
            arguments += ["--thinking", self.effort]
        if session:
            arguments += ["--session", session]
        return arguments
