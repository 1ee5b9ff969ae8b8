"""OpenCode."""

import json
from collections.abc import Sequence
from typing import Any, Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, CliAgent, Wiring
from fairtrial.agents.clis.efforts import GEMINI_LEVELS, OPENAI_EFFORTS, claude_levels, takes_budget
from fairtrial.agents.clis.options import CliOptions
from fairtrial.agents.clis.readers.opencode import OpenCodeReader
from fairtrial.agents.clis.settings_files import Settings, Whole

_OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
# OpenCode's own two efforts for a model that takes a budget, and what it gives Claude for each.
_BUDGETS = {"high": 16000, "max": 31999}


def opencode(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real OpenCode CLI. The model is `anthropic/NAME`, `openai/NAME`, `google/NAME` or `openrouter/NAME`."""
    return OpenCode(model, options)


class OpenCode(CliAgent):
    name = "opencode"
    package = "opencode-ai"
    pinned = "1.19.5"
    program = "opencode-{system}-{cpu}/bin/opencode"
    rules_file = ".config/opencode/AGENTS.md"
    skills_folder = ".config/opencode/skills"
    settings_file = ".config/opencode/opencode.json"
    own_flags = ("-m", "--model", "--variant", "--format", "-s", "--session", "-c", "--continue", "--attach")
    ripgrep_file = ".cache/opencode/bin/rg"
    rewrites = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
    reader = OpenCodeReader

    def efforts(self) -> Sequence[str]:
        model = self.provider.model
        if self.provider.name == "anthropic":
            return claude_levels(model) or list(_BUDGETS)
        if self.provider.name == "google":
            return list(_BUDGETS) if takes_budget(model) else GEMINI_LEVELS
        return OPENAI_EFFORTS

    def variables(self, wiring: Wiring) -> dict[str, str]:
        env = {f"OPENCODE_DISABLE_{what}": "1" for what in _OFFLINE}
        # It outranks a repository's own settings, which the file does not.
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(self._config(wiring))
        return env

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        # It installs its plugin package at every start unless the folder looks done.
        plugin = {"dependencies": {"@opencode-ai/plugin": self.version}}
        return {
            self.settings_file: self._config(wiring),
            ".config/opencode/package.json": plugin,
            ".config/opencode/package-lock.json": {"packages": {"": plugin}},
            ".config/opencode/node_modules/.keep": {},
        }

    def _config(self, wiring: Wiring) -> Settings:
        servers = {}
        for name, server in wiring.servers.items():
            servers[name] = Whole(type="local", command=[server["command"], *server["args"]], timeout=120_000)
        return {
            "share": "disabled",
            # Its snapshots would copy the whole workspace on every step.
            "snapshot": False,
            "provider": {self.provider_id: self._provider_settings(wiring)},
            "mcp": servers,
        }

    def _provider_settings(self, wiring: Wiring) -> dict[str, Any]:
        version = "v1beta" if self.provider.name == "google" else "v1"
        options = {
            "baseURL": f"{wiring.url}/{version}",
            "apiKey": wiring.key,
            "headerTimeout": MODEL_WAIT_MS,
            "chunkTimeout": MODEL_WAIT_MS,
        }
        model: dict[str, Any] = {}
        if self.effort:
            # It ignores a variant that its catalogue does not list for the model, so we declare ours.
            model = {"reasoning": True, "variants": {self.effort: self._variant(self.effort)}}
        settings: dict[str, Any] = {"options": options, "models": {self.provider.model: model}}
        if self.provider_id == "gateway":
            settings["npm"] = "@ai-sdk/openai-compatible"
        return settings

    def _variant(self, effort: str) -> dict[str, Any]:
        """An effort as the provider's SDK takes it. OpenCode merges this over its own variant, if it has one."""
        model = self.provider.model
        if self.provider_id == "anthropic":
            if not claude_levels(model):
                return {"thinking": {"type": "enabled", "budgetTokens": _BUDGETS[effort]}}
            if takes_budget(model):
                return {"effort": effort}
            return {"thinking": {"type": "adaptive"}, "effort": effort}
        if self.provider_id == "google":
            if takes_budget(model):
                # It has both budgets for any Gemini 2.5, listed or not.
                return {}
            return {"thinkingConfig": {"includeThoughts": True, "thinkingLevel": effort}}
        if self.provider_id == "openrouter":
            return {"reasoning": {"effort": effort}}
        return {"reasoningEffort": effort}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = ["run", *self._args, "--format", "json", "--auto"]
        arguments += ["-m", f"{self.provider_id}/{self.provider.model}"]
        # A given title saves the model call that would write one.
        arguments += ["--title", "attempt"]
        if self.effort:
            arguments += ["--variant", self.effort]
        if session:
            arguments += ["-s", session]
        return arguments
