"""Qwen Code."""

from collections.abc import Sequence
from typing import Any, Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.acp_cli import AcpCli
from fairtrial.agents.clis.base import MODEL_WAIT_MS, STREAM_RETRIES, Wiring
from fairtrial.agents.clis.options import CliOptions, flags_in
from fairtrial.agents.clis.readers.qwen_code import QwenCodeReader
from fairtrial.agents.clis.settings_files import Settings, Whole, leaves
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.placement import append_to
from fairtrial.core.errors import InfraError, UsageError

_LIMIT_FLAGS = ("--max-session-turns", "--max-tool-calls", "--max-wall-time")
_LIMIT_SETTINGS = ("model.maxSessionTurns", "model.maxToolCalls", "model.maxWallTimeSeconds")


def qwen_code(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real Qwen Code CLI. The model is `openai/NAME`, `anthropic/NAME`, `google/NAME` or `openrouter/NAME`."""
    agent = QwenCode(model, options)
    if problem := _problem_with_limits(options.get("args", ()), options.get("settings", {})):
        raise UsageError(problem)
    return agent


def _problem_with_limits(args: Sequence[str], settings: Settings) -> str | None:
    """An attempt that went past one of them would pass."""
    given = sorted(flags_in(args).intersection(_LIMIT_FLAGS))
    given += [name for name, value in leaves(settings) if name in _LIMIT_SETTINGS and value != -1]
    if not given:
        return None
    cure = "Leave it out, and use timeout=, or assert on the length of turn.tool_calls or turn.model_calls."
    return f"Qwen Code does not keep to {given[0]} as an ACP server, which it is here. {cure}"


class QwenCode(AcpCli):
    name = "qwen-code"
    package = "@qwen-code/qwen-code"
    pinned = "0.24.4"
    program = "@qwen-code/qwen-code/cli-entry.js"
    oldest_node = (22,)
    rules_file = ".qwen/QWEN.md"
    skills_folder = ".qwen/skills"
    settings_file = ".qwen/settings.json"
    defaults = {
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False},
        # Each of these makes model calls after a turn has ended.
        "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False, "enableAutoSkill": False},
        "ui": {"enableFollowupSuggestions": False},
        "model": {"generationConfig": {"maxRetries": STREAM_RETRIES}},
    }
    own_flags = ("-m", "--model", "--auth-type", "--openai-base-url", "--openai-api-key", "-p", "--prompt", "-r")
    permission_options = ("--approval-mode", "tools.approvalMode")
    reader = QwenCodeReader

    def efforts(self) -> Sequence[str]:
        return ("low", "medium", "high", "xhigh", "max")

    def variables(self, wiring: Wiring) -> dict[str, str]:
        # It takes OpenRouter for OpenAI.
        prefix = self.provider.wire.upper()
        url_variable = "GOOGLE_GEMINI_BASE_URL" if prefix == "GEMINI" else f"{prefix}_BASE_URL"
        waits = ("QWEN_CODE_API_TIMEOUT_MS", "QWEN_STREAM_IDLE_TIMEOUT_MS", "QWEN_STREAM_MAX_LIFETIME_MS")
        return {
            url_variable: self.provider.client_url(wiring.url),
            f"{prefix}_API_KEY": wiring.key,
            "QWEN_CODE_NO_RELAUNCH": "true",
            "QWEN_CODE_LEGACY_MCP_BLOCKING": "1",
            **dict.fromkeys(waits, str(MODEL_WAIT_MS)),
        }

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        settings: dict[str, Any] = {"mcpServers": wiring.servers_with()}
        # An entry there has an address and a key of its own, and outranks the route.
        settings["modelProviders"] = Whole()
        if self.effort:
            settings["model"] = {"reasoningEffort": self.effort}
        return {self.settings_file: settings}

    async def _fit_to(self, settings: Settings, conversation: Conversation) -> None:
        if problem := _problem_with_limits((), settings):
            raise InfraError(f"In the environment's ~/{self.settings_file}: {problem}", cause="environment")
        names = dict(leaves(settings)).get("context.fileName") or "QWEN.md"
        names, rules = names if isinstance(names, list) else [names], conversation.ctx.environment.rules
        if rules and "QWEN.md" not in names:
            await append_to(await conversation.box(), f".qwen/{names[0]}", rules)

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = [*self._args, "--acp", "--auth-type", self.provider.wire, "--model", self.provider.model]
        if self._may_do_anything:
            arguments += ["--approval-mode", "yolo"]
        return arguments
