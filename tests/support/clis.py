"""How a model asks each real CLI for the same work."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from support import needs

FILE = "/workspace/a.txt"
PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch\n"
CODEX_SETTINGS = ("~/.codex/config.toml", 'model_provider = "ours"\n[model_providers.ours]\nname = "ours"\n')
TIDY = """\
---
name: tidy
description: Tidies notes. Use when asked to tidy.
---
# Tidying

Sort the lines of each note.

Drop the blank ones.

Say how many are left.
"""


@dataclass
class Cli:
    agent: str
    """As --agent takes it."""
    settings: tuple
    """Its settings file, and what a team may have in it."""
    skills: str
    """Where its skills are put."""
    edit: list
    """The steps that change "old" to "new" in a.txt."""
    shell: Callable
    mcp: Callable
    skill_tool: Callable | None = None
    skill_prompt: str | None = None
    """What a user types to load the skill `tidy`."""
    delegate: Callable | None = None
    """From a prompt, the call that starts a sub-agent."""
    compacts: bool = True
    """It compacts even a short conversation when a reply says that the context is nearly full."""
    report: object = "child done"
    """A sub-agent's last step."""
    refused_skill: str | None = None
    """One among those of the conformance suite that it would pass over."""

    def skill(self, name):
        return self.skill_tool(name) if self.skill_tool else self.shell(f"cat {self.skills}/{name}/SKILL.md")


def _identifier(name):
    return re.sub(r"\W", "_", name)


def _hyphenated(name):
    return name.replace(".", "_")


def _script(tool, given):
    return f"text(await tools.{tool}({json.dumps(given)}))"


def _mcp_script(server, tool, given):
    return _script(_identifier(f"mcp__{server}__{tool}"), given)


def _qwen_mcp(server, tool, given):
    """Qwen Code gives a name that it has had to change a suffix, which the model reads from the request."""
    start = _hyphenated(f"mcp__{server}__{tool}")
    return lambda request: ("tool_call", {"name": re.search(rf"{start}\w*", request.text)[0], "arguments": given})


def claude_task(prompt, **more):
    task = {"description": "help", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": False}
    return "Agent", task | more


CLIS = {
    "claude-code": Cli(
        agent="claude-code:claude-sonnet-5",
        settings=("~/.claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://gateway.invalid"}, "ours": 1}'),
        skills="~/.claude/skills",
        edit=[("Read", {"file_path": FILE}), ("Edit", {"file_path": FILE, "old_string": "old", "new_string": "new"})],
        shell=lambda command: ("Bash", {"command": command}),
        mcp=lambda server, tool, given: (_hyphenated(f"mcp__{server}__{tool}"), given),
        skill_tool=lambda name: ("Skill", {"skill": name}),
        skill_prompt="/tidy",
        delegate=claude_task,
    ),
    "codex-scripts": Cli(
        agent="codex:gpt-6.3-astra",
        settings=CODEX_SETTINGS,
        skills="~/.agents/skills",
        edit=[("exec", _script("apply_patch", PATCH))],
        shell=lambda command: ("exec", _script("exec_command", {"cmd": command})),
        mcp=lambda server, tool, given: ("exec", _mcp_script(server, tool, given)),
        skill_prompt="$tidy",
        delegate=lambda prompt: ("collaboration/spawn_agent", {"task_name": prompt[5:], "message": prompt}),
    ),
    "codex-tools": Cli(
        agent="codex:gpt-5.5",
        settings=CODEX_SETTINGS,
        skills="~/.agents/skills",
        edit=[("apply_patch", PATCH)],
        shell=lambda command: ("exec_command", {"cmd": command}),
        mcp=lambda server, tool, given: (f"mcp__{_identifier(server)}/{_identifier(tool)}", given),
        skill_prompt="$tidy",
        delegate=lambda prompt: ("multi_agent_v1/spawn_agent", {"message": prompt}),
    ),
    "opencode": Cli(
        agent="opencode:anthropic/claude-sonnet-5",
        settings=("~/.config/opencode/opencode.json", '{"username": "ours", "share": "auto"}'),
        skills="~/.config/opencode/skills",
        edit=[("read", {"filePath": FILE}), ("edit", {"filePath": FILE, "oldString": "old", "newString": "new"})],
        shell=lambda command: ("bash", {"command": command}),
        mcp=lambda server, tool, given: (_hyphenated(f"{server}_{tool}"), given),
        skill_tool=lambda name: ("skill", {"name": name}),
        delegate=lambda prompt: ("task", {"description": "help", "prompt": prompt, "subagent_type": "general"}),
    ),
    "gemini-cli": Cli(
        agent="gemini-cli:gemini-3.8-flash",
        settings=("~/.gemini/settings.json", '{"security": {"auth": {"selectedType": "oauth-personal"}}, "ours": 1}'),
        skills="~/.gemini/skills",
        edit=[("replace", {"file_path": "a.txt", "instruction": "edit", "old_string": "old", "new_string": "new"})],
        shell=lambda command: ("run_shell_command", {"command": command}),
        mcp=lambda server, tool, given: (f"mcp_{server}_{tool}", given),
        skill_tool=lambda name: ("activate_skill", {"name": name}),
        delegate=lambda prompt: ("invoke_agent", {"agent_name": "generalist", "prompt": prompt}),
        compacts=False,
        report=("complete_task", {"result": {"response": "child done"}}),
    ),
    "pi": Cli(
        agent="pi:openai/gpt-5.5",
        settings=("~/.pi/agent/settings.json", '{"defaultProvider": "ours"}'),
        skills="~/.pi/agent/skills",
        edit=[("edit", {"path": "a.txt", "edits": [{"oldText": "old", "newText": "new"}]})],
        shell=lambda command: ("bash", {"command": command}),
        mcp=lambda server, tool, given: ("codemode", {"code": _mcp_script(server, tool, given)}),
        skill_prompt="/skill:tidy",
        compacts=False,
    ),
    "qwen-code": Cli(
        agent="qwen-code:gpt-5.5",
        settings=("~/.qwen/settings.json", '{\n// A comment.\n"mcpServers": {"my-desk": {"url": "x"}}, "ours": 1,}'),
        skills="~/.qwen/skills",
        edit=[
            ("read_file", {"file_path": FILE}),
            ("edit", {"file_path": FILE, "old_string": "old", "new_string": "new"}),
        ],
        shell=lambda command: ("run_shell_command", {"command": command, "is_background": False}),
        mcp=_qwen_mcp,
        skill_tool=lambda name: ("skill", {"skill": name}),
        skill_prompt="/tidy",
        delegate=lambda prompt: ("agent", {"description": "help", "prompt": prompt, "run_in_background": False}),
        refused_skill="titled",
    ),
    "copilot": Cli(
        agent="copilot:anthropic/claude-sonnet-5",
        settings=("~/.copilot/mcp-config.json", '{"mcpServers": {}, "ours": 1}'),
        skills="~/.copilot/skills",
        edit=[("edit", {"path": FILE, "old_str": "old", "new_str": "new"})],
        shell=lambda command: ("bash", {"command": command, "description": "a command"}),
        mcp=lambda server, tool, given: (f"{server}-{tool}".replace(".", "-"), given),
        skill_tool=lambda name: ("skill", {"skill": name}),
        delegate=lambda prompt: ("task", {"description": "help", "prompt": prompt, "agent_type": "task", "name": "a"}),
        refused_skill="long",
    ),
}


def ready(project):
    """Give a project what the CLIs need, and the MCP server of the tests as evals/server.py."""
    needs.program("bwrap")
    project.env["PATH"] = needs.path_with_new_node()
    project.write("evals/server.py", (needs.REPO / "tests/support/mcp_server.py").read_bytes())
    return project
