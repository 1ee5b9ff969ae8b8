"""GitHub Copilot CLI, on a provider of the user's.

It runs in its prompt mode. As an ACP server it passes over many flags and settings in silence, such as `--agent`,
`--add-dir`, `disabledSkills` and `skillDirectories`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack
from uuid import uuid4

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, CliAgent, Wiring
from fairtrial.agents.clis.efforts import OPENAI_EFFORTS, claude_levels
from fairtrial.agents.clis.options import CliOptions
from fairtrial.agents.clis.readers.copilot import CopilotReader
from fairtrial.agents.clis.settings_files import Settings, merge_into
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Reply
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Launch
from fairtrial.sandboxes.cache import made_once
from fairtrial.sandboxes.default import default_sandbox


def copilot(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real Copilot CLI. The model is `openai/NAME`, `anthropic/NAME` or `openrouter/NAME`."""
    agent = Copilot(model, options)
    if agent.provider.wire == "gemini":
        raise UsageError(f"copilot does not speak Google's API. Reach {model} through openrouter/google/NAME.")
    return agent


class Copilot(CliAgent):
    name = "copilot"
    package = "@github/copilot"
    pinned = "1.0.102"
    program = "@github/copilot-{system}-{cpu}/copilot"
    rules_file = ".copilot/copilot-instructions.md"
    skills_folder = ".copilot/skills"
    settings_file = ".copilot/settings.json"
    own_flags = (
        *("--model", "--reasoning-effort", "--output-format", "--acp"),
        *("-p", "--prompt", "-i", "--interactive", "-r", "--resume", "--continue", "--session-id"),
    )
    permission_options = ("--allow-tool", "--allow-all-tools", "--allow-url", "--assisted-approval")
    reader = CopilotReader

    def efforts(self) -> Sequence[str]:
        return claude_levels(self.provider.model) if self.provider.name == "anthropic" else OPENAI_EFFORTS

    def variables(self, wiring: Wiring) -> dict[str, str]:
        return {
            "COPILOT_PROVIDER_TYPE": self.provider.wire,
            "COPILOT_PROVIDER_WIRE_API": "responses" if self.provider.is_openai_itself else "completions",
            "COPILOT_PROVIDER_BASE_URL": self.provider.client_url(wiring.url),
            "COPILOT_PROVIDER_API_KEY": wiring.key,
            "COPILOT_MODEL": self.provider.model,
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            # With its tools from a cache, a later turn would not wait for a server to start.
            "COPILOT_MCP_TOOL_CACHE": "false",
            "COPILOT_TASK_WAIT_TIMEOUT_SECONDS": str(MODEL_WAIT_MS // 1000),
        }

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        return {".copilot/mcp-config.json": {"mcpServers": wiring.servers_with(type="local", tools=["*"])}}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = [*self._args, "--output-format", "json", f"--session-id={session}"]
        if self._may_do_anything:
            arguments.append("--yolo")
        return arguments

    async def _fit_to(self, settings: Settings, conversation: Conversation) -> None:
        # With a provider of the user's, it takes the effort only as a flag.
        conversation.memory["effort"] = self.effort or settings.get("effortLevel")

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        effort = conversation.memory["effort"]
        options = [f"--reasoning-effort={effort}"] if effort else []
        return await self._run(prompt, conversation, *options)

    async def prepare(self, sandbox: Sandbox) -> Sequence[Path]:
        """It unpacks 235 MB into the home when it starts. That is done once, in a sandbox, and the result mounted."""
        mounts = await super().prepare(sandbox)
        if not self._packages():
            return mounts

        async def unpack(draft: Path) -> None:
            plain = default_sandbox() if sandbox.isolated else sandbox
            await plain.prepare()
            box = await plain.start(None, Launch(mounts=mounts, is_for_set_up=True))
            try:
                env = {"COPILOT_PKG_CACHE_HOME": box.workspace, "COPILOT_OFFLINE": "true"}
                await box.exec([self._program_in(box, mounts), "--help"], env=env, timeout=300)
                await box.export(draft)
            finally:
                await box.close()

        installed = self._packages()[0].folder(sandbox)
        return [*mounts, await made_once(installed.with_name(f"{installed.name}-unpacked"), unpack) / "workspace"]

    async def begin(self, conversation: Conversation) -> None:
        await super().begin(conversation)
        box = await conversation.box()
        # It would name its session only as it exits, which a server in its background keeps it from doing.
        conversation.memory["session"] = str(uuid4())
        # Otherwise it leaves out a repository's own hooks, settings and MCP servers.
        await merge_into(box, ".copilot/config.json", {"trustedFolders": [box.workspace]}, defaults={})
        unpacked = conversation.resources.mounts[-1] if self._packages() else None
        # A build for another processor has not run there, and unpacks itself in each attempt.
        if unpacked and any(unpacked.iterdir()):
            conversation.memory["env"]["COPILOT_PKG_CACHE_HOME"] = box.mounts[unpacked]
