"""Codex."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import MODEL_WAIT_MS, STREAM_RETRIES, CliAgent, Wiring
from fairtrial.agents.clis.efforts import OPENAI_EFFORTS
from fairtrial.agents.clis.options import CliOptions
from fairtrial.agents.clis.readers.codex import CodexReader
from fairtrial.agents.clis.settings_files import Settings, Whole
from fairtrial.core.errors import UsageError

_TRUST_HOOKS = "--dangerously-bypass-hook-trust"


def codex(model: str, *, login: Literal["chatgpt"] | None = None, **options: Unpack[CliOptions]) -> Agent:
    """The real Codex CLI. Its key is OPENAI_API_KEY. With `login="chatgpt"` it uses this machine's `codex login`."""
    agent = Codex(model, options)
    if login is not None:
        if login != "chatgpt" or "api_key" in options:
            raise UsageError('login can only be "chatgpt", and takes the place of api_key.')
        agent.provider = agent.provider.through_chatgpt(options.get("base_url"))
    return agent


class Codex(CliAgent):
    name = "codex"
    package = "@openai/codex"
    pinned = "0.177.4"
    program = "@openai/codex-{system}-{cpu}/vendor/*/*/codex"
    provider_name = "openai"
    rules_file = ".codex/AGENTS.md"
    skills_folder = ".agents/skills"
    settings_file = ".codex/config.toml"
    defaults = {
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        # With plugins on, every start downloads that day's catalogue, which would change results in silence.
        "features": {"plugins": False, "remote_plugin": False, "apps": False},
    }
    own_flags = ("-m", "--model", "--json", "--oss", "--ignore-user-config", "--ephemeral")
    permission_options = ("-s", "--sandbox", "--full-auto", "sandbox_mode", "approval_policy")
    reader = CodexReader

    def efforts(self) -> Sequence[str]:
        # Not "ultra" or "persistent": they are modes of Codex, and the model is sent another word.
        return OPENAI_EFFORTS

    def variables(self, wiring: Wiring) -> dict[str, str]:
        return {"OPENAI_API_KEY": wiring.key}

    def wired_files(self, wiring: Wiring) -> dict[str, Settings]:
        # A copy of the built-in provider, which tries a WebSocket first and whose timeouts cannot be set.
        gateway = Whole(
            # Codex goes by this name when it decides what the server can do, such as compaction.
            name="OpenAI",
            base_url=f"{wiring.url}/v1",
            env_key="OPENAI_API_KEY",
            wire_api="responses",
            supports_standalone_web_search=True,
            http_headers={"version": self.version},
            request_max_retries=0,
            stream_max_retries=STREAM_RETRIES,
            stream_idle_timeout_ms=MODEL_WAIT_MS,
        )
        config: dict[str, Any] = {
            "model_provider": "gateway",
            "model_providers": {"gateway": gateway},
            # The gateway reads each request.
            "features": {"enable_request_compression": False},
            "mcp_servers": wiring.servers_with(required=True, startup_timeout_sec=120),
        }
        if self.effort:
            config["model_reasoning_effort"] = self.effort
        return {self.settings_file: config}

    def arguments(self, session: str | None, home: str) -> list[str]:
        arguments = ["exec", *self._args, "--json", "--skip-git-repo-check", "-m", self.provider.model]
        if self._may_do_anything:
            arguments.append("--dangerously-bypass-approvals-and-sandbox")
        # It would pass over a hook in silence until someone had trusted it. Older releases lack the flag.
        if self._build == self.pinned and _TRUST_HOOKS not in self._args:
            arguments.append(_TRUST_HOOKS)
        if session:
            arguments += ["resume", session]
        arguments.append("-")
        return arguments
