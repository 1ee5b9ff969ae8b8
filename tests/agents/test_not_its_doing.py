"""What a team's rules and hooks stop, and what a CLI does by itself, is not the agent's doing."""

from contextlib import closing

import pytest
from support.clis import CLIS, ready
from support.plays import Plays


@pytest.fixture
def project(project):
    return ready(project)


def test_a_command_that_a_rule_or_a_hook_stops_has_not_run(project):
    project.evals("""
        hook = [{"hooks": [{"type": "command", "command": "echo no touching >&2; exit 2"}]}]
        agents = {
            "codex": codex("gpt-5.5", settings={"hooks": {"PreToolUse": hook}}),
            "gemini": gemini_cli("gemini-3.8-flash", settings={"hooks": {"BeforeTool": hook}}),
            "qwen": qwen_code("gpt-5.5", settings={"hooks": {"PreToolUse": hook}, "context": {"fileName": "OURS.md"}}),
            "copilot": copilot("gpt-5.5", args=["--deny-tool", "shell(touch)"]),
        }
        for name, agent in agents.items():
            @evaluate(name, agent=agent, environment=Environment("e", rules="Be kind."), egress="deny-all")
            async def _(c, name=name):
                turn = await c.send(f"PLAY:{name}")
                expect([call.status for call in turn.tool_calls]).to_equal(["denied"])
                expect(turn).not_.to_have_run("touch")
    """)
    clis = {"codex": "codex-tools", "gemini": "gemini-cli", "qwen": "qwen-code", "copilot": "copilot"}
    with closing(Plays()) as model:
        model.plays = {name: [CLIS[cli].shell("touch one")] for name, cli in clis.items()}
        project.run("run", env=model.env, code=0)


def test_a_tool_that_has_been_taken_away_has_not_run(project):
    project.evals("""
        agents = {
            "claude-code": claude_code("claude-sonnet-5", args=["--disallowedTools", "Bash"]),
            "gemini-cli": gemini_cli("gemini-3.8-flash", settings={"tools": {"exclude": ["run_shell_command"]}}),
            "opencode": opencode("claude-sonnet-5", settings={"permission": {"bash": "deny"}}),
            "pi": pi("gpt-5.5", args=["--tools", "read"]),
            "copilot": copilot("gpt-5.5", args=["--excluded-tools", "bash"]),
        }
        for name, agent in agents.items():
            @evaluate(name, agent=agent, egress="deny-all")
            async def _(c, name=name):
                turn = await c.send(f"PLAY:{name.partition('-')[0]}")
                expect([call.status for call in turn.tool_calls]).to_equal(["denied"])
                expect(turn).not_.to_have_run("touch")
    """)
    with closing(Plays()) as model:
        model.plays = {name.partition("-")[0]: [cli.shell("touch one")] for name, cli in CLIS.items()}
        project.run("run", env=model.env, code=0)


def test_qwen_codes_calls_end_as_they_did_whatever_its_model_is_told(project):
    project.evals("""
        def hook(when, tool, command):
            return {when: [{"matcher": tool, "hooks": [{"type": "command", "command": command}]}]}

        hooks = hook("PreToolUse", "write_file", "echo no >&2; exit 2")
        hooks |= hook("PostToolUse", "run_shell_command", \'\'\'echo '{"continue": false}' \'\'\')

        @evaluate("hooks", agent=qwen_code("gpt-5.5", settings={"hooks": hooks}))
        async def _(c):
            turn = await c.send("PLAY:hooks")
            expect([call.status for call in turn.tool_calls]).to_equal(["denied", "done"])
            expect(turn.diff.paths).to_equal(["one"])

        @evaluate("background", agent=qwen_code("gpt-5.5", settings={"permissions": {"deny": ["Bash(pytest *)"]}}))
        async def _(c):
            calls = [call for call in (await c.send("PLAY:parent")).tool_calls if call.agent != "main"]
            expect([call.status for call in calls]).to_equal(["denied", "failed", "done", "failed"])
            expect(calls[-1].exit_code).to_equal(3)
    """)
    shell, write = CLIS["qwen-code"].shell, ("write_file", {"file_path": "/workspace/a", "content": "a"})
    bad_edit = ("edit", {"file_path": "/workspace/none", "old_string": "a", "new_string": "b"})
    with closing(Plays()) as model:
        model.plays = {
            "hooks": [write, shell("touch one")],
            "parent": [("agent", {"description": "help", "prompt": "PLAY:child"}), "it is at work", "it has reported"],
            "child": [shell("pytest -q"), bad_edit, write, shell("seq 20000; exit 3"), "child done"],
        }
        project.run("run", env=model.env, code=0)


def test_what_a_cli_rewrites_as_it_starts_is_no_change(project):
    project.evals("""
        files = {
            ".qwen/settings.json": '{"permissions": {}}',
            ".gemini/settings.json": '{"general": {"disableAutoUpdate": true}}',
            "opencode.json": "{}",
            ".opencode/notes.md": "",
            "rules.md": "Be kind.",
        }
        link = "mkdir ~/.qwen; ln -s $PWD/rules.md ~/.qwen/QWEN.md"
        team = Environment("e", files=files, rules="Be brief.", setup=[link])
        agents = {"qwen": qwen_code("gpt-5.5"), "gemini": gemini_cli("gemini-3.8-flash")}
        agents["opencode"] = opencode("gpt-5.5")
        for name, agent in agents.items():
            @evaluate(name, agent=agent, environment=team, egress="deny-all")
            async def _(c, name=name):
                turn = await c.send(f"PLAY:{name}_reads")
                expect(turn.diff.paths).to_equal([])
                expect(turn.tool_calls[0].output).not_.to_match("version|schema|enableAuto")
                edited = (await c.send(f"PLAY:{name}")).diff.paths
                expect(sorted(edited)).to_equal([".gemini/settings.json", ".qwen/settings.json", "opencode.json"])
    """)
    read = "sleep 1; cat .gemini/settings.json .qwen/settings.json opencode.json"
    edit = "for file in .gemini/settings.json .qwen/settings.json opencode.json; do echo >> $file; done"
    with closing(Plays()) as model:
        shells = {name.partition("-")[0]: cli.shell for name, cli in CLIS.items()}
        model.plays = {name: [shell(edit)] for name, shell in shells.items()}
        model.plays |= {f"{name}_reads": [shell(read)] for name, shell in shells.items()}
        project.run("run", env=model.env, code=0)
    project.run("regrade", code=0)
