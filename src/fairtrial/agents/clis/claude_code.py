"""Claude Code."""

from collections.abc import Sequence
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, STREAM_RETRIES, CliAgent, Wiring
from fairtrial.agents.clis.efforts import claude_levels
from fairtrial.agents.clis.options import CliOptions, flags_in
from fairtrial.agents.clis.readers.claude_code import ClaudeCodeReader
from fairtrial.agents.clis.settings_files import Settings
from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import InfraError
from fairtrial.core.turns import Reply
from fairtrial.route.logins import CLAUDE_SUBSCRIPTION, WRONG_KEY

_SERVERS = ".claude/mcp.json"
_NOT_READ = "the-settings-were-not-read"
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


def claude_code(model: str, **options: Unpack[CliOptions]) -> Agent:
    """The real Claude Code CLI. It logs in with ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN or CLAUDE_CODE_OAUTH_TOKEN."""
    return ClaudeCode(model, options)


class ClaudeCode(CliAgent):
    name = "claude-code"
    package = "@anthropic-ai/claude-code"
    pinned = "2.1.358"
    program = "@anthropic-ai/claude-code-{system}-{cpu}/claude"
    provider_name = "anthropic"
    rules_file = ".claude/CLAUDE.md"
    skills_folder = ".claude/skills"
    settings_file = ".claude/settings.json"
    own_flags = ("--model", "--effort", "--output-format", "--input-format", "--resume", "-r", "--continue", "-c")
    permission_options = ("--permission-mode", "permissions.defaultMode")
    reader = ClaudeCodeReader

    def __init__(self, model: str, options: CliOptions) -> None:
        super().__init__(model, options)
        # A server that one agent is pointed at may be another company's, which must not get the subscription.
        is_elsewhere = "base_url" in options and not (self.provider.is_at_usual_url or self.provider.is_on_this_machine)
        if "api_key" not in options and not is_elsewhere:
            self.provider = self.provider.also_taking(CLAUDE_SUBSCRIPTION)

    def efforts(self) -> Sequence[str]:
        return claude_levels(self.provider.model)

    def _route_variables(self, wiring: Wiring) -> dict[str, str]:
        env = {"ANTHROPIC_BASE_URL": wiring.url, "ANTHROPIC_API_KEY": wiring.key}
        if self.provider.key == CLAUDE_SUBSCRIPTION:
            # It words its requests as a subscription needs them only when it holds such a token, and no key.
            env |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": wiring.key}
        return env

    def variables(self, wiring: Wiring) -> dict[str, str]:
        return {
            **self._route_variables(wiring),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            # Without it, it refuses to skip its questions as root.
            "IS_SANDBOX": "1",
            "CLAUDE_CODE_MAX_RETRIES": str(STREAM_RETRIES),
            # The gateway can keep a waiting call alive only if it is a stream.
            "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
            "API_TIMEOUT_MS": str(MODEL_WAIT_MS),
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(MODEL_WAIT_MS),
            "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": str(MODEL_WAIT_MS),
        }

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        # A team's settings may name its gateway or its cloud, and they outrank the process's variables.
        env = self._route_variables(wiring) | dict.fromkeys(_CLOUDS, "")
        files: dict[str, Settings] = {self.settings_file: {"env": env}}
        if wiring.servers:
            files[_SERVERS] = {"mcpServers": wiring.servers_with()}
        return files

    async def _fit_to(self, settings: Settings, conversation: Conversation) -> None:
        """It drops a whole settings file for one wrong value, in silence. With the key only there, it cannot go on."""
        if settings and flags_in(self._args).isdisjoint(("--bare", "--restricted", "--setting-sources")):
            key, env = conversation.resources.placeholder_key, conversation.memory["env"]
            conversation.memory["whole env"] = env
            conversation.memory["env"] = {name: _NOT_READ if value == key else value for name, value in env.items()}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = ["-p", *self._args, "--output-format", "stream-json", "--verbose"]
        if self._may_do_anything:
            arguments.append("--dangerously-skip-permissions")
        arguments += ["--model", self.provider.model]
        if self.effort:
            arguments += ["--effort", self.effort]
        if session:
            arguments += ["--resume", session]
        return arguments

    async def _run(self, prompt: str, conversation: Conversation, *options: str) -> Reply:
        if conversation.ctx.environment.mcp:
            # It waits for the servers named here, and not for those in its own settings.
            options += ("--mcp-config", f"{(await conversation.box()).home}/{_SERVERS}")
        memory = conversation.memory
        try:
            reply = await super()._run(prompt, conversation, *options)
        except InfraError as error:
            if "whole env" in memory and WRONG_KEY in error.message:
                cure = (
                    "It does so for a value of the wrong type, which `claude doctor` names, or with CLAUDE_CONFIG_DIR."
                )
                why = f"Claude Code passed over all of ~/{self.settings_file}. {cure}"
                raise InfraError(why, cause="environment") from None
            raise
        # What the agent does to the file from here on is its own work.
        memory["env"] = memory.pop("whole env", memory["env"])
        return reply

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        """A prompt such as "/status returns 500" is for the model. After a space, it is not taken for a command."""
        if not prompt.startswith("/"):
            return await self._run(prompt, conversation)
        # Only the CLI knows which names are skills, so it gets a first try. /model would use that to call a model.
        if prompt.split()[0] != "/model":
            session = conversation.memory.get("session")
            try:
                return await self._run(prompt, conversation, "--fork-session")
            except InfraError:
                if conversation.evidence.traffic.turn.last:
                    raise
            conversation.memory["session"] = session
        return await self._run(f" {prompt}", conversation)
