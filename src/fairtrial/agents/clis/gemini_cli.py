"""Gemini CLI."""

import json
import re
from typing import Unpack

from fairtrial.agents.base import Agent
from fairtrial.agents.clis.base import CliAgent, CliSettings, Wiring
from fairtrial.agents.clis.events import Event, EventReader
from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.box import Box


def gemini_cli(model: str, **settings: Unpack[CliSettings]) -> Agent:
    """The real Gemini CLI. Its key is GEMINI_API_KEY."""
    return GeminiCli(model, settings)


class _Reader(EventReader):
    tools = (
        ("shell", "run_shell_command"),
        ("edit", "write_file replace"),
        ("read", "read_file read_many_files glob grep_search list_directory"),
        ("skill", "activate_skill"),
    )
    mcp_name = "mcp_{server}_"

    def read(self, event: Event) -> None:
        if event["type"] == "init":
            self.session = event["session_id"]
        elif event["type"] == "message" and event["role"] == "assistant":
            continues = self.messages and self.messages[-1].role == "assistant"
            self.say((self.messages.pop().text if continues else "") + event["content"])
        elif event["type"] == "tool_use":
            self.call(event["tool_id"], event["tool_name"], event.get("parameters"))
        elif event["type"] == "tool_result":
            output = event.get("output") or (event.get("error") or {}).get("message", "")
            self.result(event["tool_id"], output, event["status"] != "success")
        elif event["type"] == "result":
            self.finished = True
            if event["status"] != "success":
                self.error = json.dumps(event.get("error"))


class GeminiCli(CliAgent):
    name = "gemini-cli"
    package = "@google/gemini-cli"
    pinned = "0.72.0"
    program = "@google/gemini-cli/bundle/gemini.js"
    provider_name = "google"
    oldest_node = (20,)
    rules_file = ".gemini/GEMINI.md"
    skills_folder = ".gemini/skills"
    reader = _Reader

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

    async def complete(self, reader: EventReader, box: Box) -> None:
        """Its events call every command a success. The exit codes are only in its session file."""
        shells = {call_id: call for call_id, call in reader.calls.items() if call.kind == "shell" and not call.failed}
        if not shells:
            return

        class Session(EventReader):
            def read(self, event: Event) -> None:
                for call in event.get("toolCalls") or []:
                    if shell := shells.get(call["id"]):
                        seen.add(call["id"])
                        codes = re.findall(r"\\nExit Code: (\d+)(?=\\n[A-Z<]|\")", json.dumps(call["result"]))
                        shell.exit_code = int(codes[-1]) if codes else 0
                        shell.failed = bool(shell.exit_code)

        seen: set[str] = set()
        await box.exec("cat ~/.gemini/tmp/*/chats/*.jsonl", on_stdout=Session([], print).feed)
        if shells.keys() - seen:
            raise InfraError("agent", "gemini-cli's session file does not say how its commands ended.")
