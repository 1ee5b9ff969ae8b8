"""GitHub Copilot CLI, on a provider of the user's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.acp_cli import AcpCli
from fairtrial.agents.clis.base import Wiring
from fairtrial.agents.clis.efforts import OPENAI_EFFORTS, claude_levels
from fairtrial.agents.clis.options import CliOptions, flags_in
from fairtrial.agents.clis.readers.copilot import CopilotReader
from fairtrial.agents.clis.settings_files import Settings
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import UsageError
from fairtrial.sandboxes.base import Sandbox
from fairtrial.sandboxes.box import Launch
from fairtrial.sandboxes.cache import made_once
from fairtrial.sandboxes.default import default_sandbox

_IGNORED_OVER_ACP = ("--agent", "--autopilot", "--mode", "--no-custom-instructions", "--plan")


def copilot(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real Copilot CLI. The model is `openai/NAME`, `anthropic/NAME` or `openrouter/NAME`."""
    agent = Copilot(model, options)
    if agent.provider.wire == "gemini":
        raise UsageError(f"copilot does not speak Google's API. Reach {model} through openrouter/google/NAME.")
    if ignored := sorted(flags_in(options.get("args", ())).intersection(_IGNORED_OVER_ACP)):
        raise UsageError(f"Copilot CLI ignores {ignored[0]} when it is run over ACP, as it is here. Leave it out.")
    return agent


class Copilot(AcpCli):
    name = "copilot"
    package = "@github/copilot"
    pinned = "1.0.102"
    program = "@github/copilot-{system}-{cpu}/copilot"
    rules_file = ".copilot/copilot-instructions.md"
    skills_folder = ".copilot/skills"
    settings_file = ".copilot/settings.json"
    own_flags = ("--model", "--reasoning-effort", "-p", "--prompt", "-i", "-r", "--resume", "--continue")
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
            # It also trusts the workspace, without which it loads none of a repository's skills.
            "COPILOT_ALLOW_ALL": "true",
        }

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        # It refuses a stdio server that is given through the protocol.
        return {".copilot/mcp-config.json": {"mcpServers": wiring.servers_with(type="local", tools=["*"])}}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = [*self._args, "--acp", "--yolo"]
        if self.effort:
            arguments += ["--reasoning-effort", self.effort]
        return arguments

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
        unpacked = conversation.resources.mounts[-1] if self._packages() else None
        # A build for another processor has not run there, and unpacks itself in each attempt.
        if unpacked and any(unpacked.iterdir()):
            conversation.memory["env"]["COPILOT_PKG_CACHE_HOME"] = (await conversation.box()).mounts[unpacked]
