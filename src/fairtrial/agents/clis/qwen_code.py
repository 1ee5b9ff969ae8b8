"""Qwen Code, which is driven over the Agent Client Protocol."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from fairtrial.agents.acp_client.turn import START_SECONDS, Start, end_session, load_sdk, run_acp_turn
from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, STREAM_RETRIES, CliAgent, Wiring
from fairtrial.agents.clis.options import CliOptions
from fairtrial.agents.clis.qwen_limits import limits_in, within
from fairtrial.agents.clis.readers.qwen_code import QwenCodeReader
from fairtrial.agents.clis.settings_files import Settings, Whole, leaves, merged, settings_in_workspace
from fairtrial.agents.conversation import Conversation
from fairtrial.agents.placement import append_to
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.turns import Reply
from fairtrial.sandboxes.base import Sandbox


def qwen_code(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real Qwen Code CLI. The model is `openai/NAME`, `anthropic/NAME`, `google/NAME` or `openrouter/NAME`."""
    agent = QwenCode(model, options)
    limits_in(options.get("settings", {}), options.get("args", ()))
    return agent


class QwenCode(CliAgent):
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
    rewrites = (settings_file,)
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
        box = await conversation.box()
        settings = merged(settings, await settings_in_workspace(box, self.settings_file))
        try:
            conversation.memory["limits"] = limits_in(settings, self._args)
        except UsageError as error:
            raise InfraError(f"In the environment's {self.settings_file}: {error}", cause="environment") from None
        names = dict(leaves(settings)).get("context.fileName") or "QWEN.md"
        names, rules = names if isinstance(names, list) else [names], conversation.ctx.environment.rules
        if rules and "QWEN.md" not in names:
            await append_to(box, f".qwen/{names[0]}", rules)

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = [*self._args, "--acp", "--auth-type", self.provider.wire, "--model", self.provider.model]
        if self._may_do_anything:
            arguments += ["--approval-mode", "yolo"]
        return arguments

    async def prepare(self, sandbox: Sandbox) -> Sequence[Path]:
        await load_sdk()
        return await super().prepare(sandbox)

    async def _take_turn(self, argv: list[str], prompt: str, conversation: Conversation) -> Reply:
        memory = conversation.memory
        # It is known to start, so only a busy machine or a slow MCP server can keep it.
        start = Start(self.name, argv, memory["env"], QwenCodeReader, seconds=4 * START_SECONDS)
        return await within(memory["limits"], run_acp_turn(start, prompt, conversation), conversation.evidence.traffic)

    async def end(self, conversation: Conversation) -> None:
        await end_session(conversation)
