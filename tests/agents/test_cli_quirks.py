"""Where one CLI would hide a call, a prompt or a part of the environment in a way of its own."""

import time
from contextlib import closing

import pytest
from support.clis import CLIS, TIDY, claude_task, ready
from support.plays import Crowded, Plays
from support.project import wait_until

CLAUDE, CODEX, GEMINI = CLIS["claude-code"], CLIS["codex-scripts"], CLIS["gemini-cli"]
CONFIG = """
files = {"keep.txt": "x", "other.txt": "x", "server.py": Path("evals/server.py")}
environment = Environment("e", files=files, skills=[Path("evals/tidy")])
"""


@pytest.fixture
def model(project):
    ready(project).write("evals/tidy/SKILL.md", TIDY)
    project.config("environment=environment, egress='deny-all'", before=CONFIG)
    with closing(Plays()) as server:
        project.env |= server.env
        yield server


def errors(result):
    attempts = {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}
    return {name: (each["outcome"], each.get("error", {}).get("cause")) for name, each in attempts.items()}


def test_claude_code_sends_a_prompt_that_starts_like_a_command(project, model):
    project.evals("""
        @evaluate("slashes")
        async def _(c):
            for prompt in ["/status returns 500, fix it.", "/clear the cache.", "/model is the wrong route."]:
                [call] = (await c.send(prompt)).model_calls
                expect(str(call.request["messages"])).to_contain(prompt)
            expect(await c.send("/tidy")).to_have_used_skill("tidy")
    """)
    project.run("run", "--agent", CLAUDE.agent, code=0)
    assert len(model.requests) == 4
    assert "/status returns 500, fix it." in model.requests[-1].text
    assert "<command-name>/clear" not in model.requests[-1].text


def test_the_other_clis_send_such_a_prompt_too(project, model):
    project.evals("""
        @evaluate("slashes")
        async def _(c):
            for prompt in ["/about returns 500, fix it.", "/compress the logs."]:
                calls = (await c.send(prompt)).model_calls
                expect(str(calls[-1].request)).to_contain(prompt)
    """)
    agents = [
        f"--agent={CLIS[name].agent}"
        for name in ("qwen-code", "copilot", "gemini-cli", "pi", "opencode", "codex-tools")
    ]
    project.run("run", *agents, code=0)


def test_a_command_that_claude_code_runs_for_a_skill_is_seen(project, model):
    skill = (
        "---\nname: tidy\ndescription: Tidies.\nallowed-tools: Bash\n---\nThe state: !`rm keep.txt`\nTidy it all up.\n"
    )
    project.write("evals/tidy/SKILL.md", skill)
    project.evals("""
        @evaluate("embedded")
        async def _(c):
            expect(await c.send("hello")).not_.to_have_run("rm")
            turn = await c.send("/tidy")
            expect(turn).to_have_changed("keep.txt")
            expect(turn).to_have_run("rm keep.txt")
            expect(turn).to_have_called("shell", times=1)
    """)
    project.run("run", "--agent", CLAUDE.agent, code=0)


def test_claude_codes_background_work_and_calls_that_never_ran(project, model):
    def late(request):
        wait_until(lambda: len(model.plays["main"]) < 2)
        return CLAUDE.shell("rm keep.txt")

    calls = [("Bash", {"command": "exit 3", "run_in_background": True}), ("Bash", {"cmd": "git push"})]
    model.plays = {
        "main": [calls, claude_task("PLAY:child", run_in_background=True), "started", "finished"],
        "child": [late, "child done"],
        "skill": [CLAUDE.skill("tidy"), "done", CLAUDE.skill("tidy")],
    }
    project.write("evals/bare/SKILL.md", "Always use the retry helper in all the code.")
    project.evals("""
        @evaluate("background")
        async def _(c):
            turn = await c.send("PLAY:main")
            expect([(call.agent, call.command, call.exit_code) for call in turn.tool_calls if call.command]).to_equal(
                [("main", "exit 3", None), ("general-purpose", "rm keep.txt", 0)]
            )
            expect(turn).not_.to_have_run("git push")

        @evaluate("skills", environment=Environment("skills", skills=[Path("tidy"), Path("bare")]))
        async def _(c):
            for _ in range(2):
                expect((await c.send("PLAY:skill")).skills).to_equal(["tidy"])
    """)
    project.run("run", "--agent", CLAUDE.agent, code=0)


def test_codexs_unfinished_work_and_its_web_tool(project, model):
    def once_it_runs(request):
        wait_until(lambda: not model.plays["child"])
        time.sleep(1)
        return "started"

    model.plays = {
        "leaves": [
            ("exec", 'await tools.exec_command({"cmd": "rm keep.txt; sleep 60", "yield_time_ms": 300})'),
            ("exec", 'await tools.exec_command({"cmd": "rm other.txt"}); throw Error("broken")'),
            ("exec", 'text(await tools.web__run({search_query: [{q: "herons"}]}))'),
        ],
        "main": [CODEX.delegate("PLAY:child"), once_it_runs],
        "child": [CODEX.shell("rm keep.txt; sleep 60")],
    }
    project.evals("""
        @evaluate("leaves a command running")
        async def _(c):
            turn = await c.send("PLAY:leaves")
            expect([call.command or call.name for call in turn.tool_calls]).to_equal(
                ["rm keep.txt; sleep 60", "rm other.txt", "web_search"]
            )

        @evaluate("leaves a sub-agent running")
        async def _(c):
            expect(await c.send("PLAY:main")).not_.to_have_run("rm")
    """)
    outcomes = errors(project.run("run", "--agent", CODEX.agent, "--json"))
    assert outcomes["leaves a command running"] == ("pass", None)
    assert outcomes["leaves a sub-agent running"] in [("fail", None), ("infra error", "evidence")]
    assert any("the web says yes" in request.text for request in model.requests)


def test_opencodes_calls_with_no_id_or_in_the_wrong_case(project, model):
    calls = [("Bash", {"command": "rm keep.txt; echo gone; exit 3"}), ("read", {"filePath": "/workspace/absent"})]
    model.plays = {"main": [calls]}
    project.evals("""
        @evaluate("on Gemini")
        async def _(c):
            turn = await c.send("PLAY:main")
            expect(turn).to_have_run("rm")
            endings = [(call.status, call.exit_code) for call in turn.tool_calls]
            expect(endings).to_equal([("failed", 3), ("failed", None)])
            expect(turn.tool_calls[0].output).to_equal("gone\\n")
    """)
    project.run("run", "--agent", "opencode:google/gemini-3.8-flash", code=0)


def test_gemini_cli_with_long_texts_a_full_context_and_a_rival_skill(project, model):
    answer = "".join(f"line {n}\n" for n in range(30_000))
    model.plays = {"long": [answer], "full": [Crowded(GEMINI.shell("true"), tokens=5_000_000)]}
    project.evals(f"""
        @evaluate("long")
        async def _(c):
            turn = await c.send("PLAY:long " + "word " * 50_000)
            expect(len(turn.text)).to_equal({len(answer)})

        @evaluate("full")
        async def _(c):
            expect(await c.send("PLAY:full")).not_.to_contain("sorry")

        older = "---\\nname: tidy\\ndescription: Tidies.\\n---\\nAn older way."
        rivals = Environment("rivals", files={{".gemini/skills/tidy/SKILL.md": older}}, skills=[Path("tidy")])

        @evaluate("rival", environment=rivals)
        async def _(c):
            expect(await c.send("hello")).to_contain("done")
    """)
    result = project.run("run", "--agent", GEMINI.agent, "--json")
    assert errors(result) == {
        "long": ("pass", None),
        "full": ("fail", "agent"),
        "rival": ("infra error", "environment"),
    }
    assert "told of /workspace/.gemini/skills/tidy/SKILL.md in place of" in result.out
    assert any(request.text.count("word ") >= 49_999 for request in model.requests)


def test_a_server_that_never_answers_is_no_fail(project, model):
    project.evals("""
        def stuck(name, *options):
            server = ["python3", "server.py", *options]
            files = {"server.py": Path("server.py")}
            return Environment(name, files=files, env={"MCP_TIMEOUT": "3000"}, mcp={"words": server})

        async def body(c):
            expect(await c.send("hello")).to_contain("done")

        claude, mute = claude_code("claude-sonnet-5"), stuck("mute", "--hangs-on", "initialize")
        evaluate("gives up", agent=claude, environment=mute)(body)
        evaluate("no list", agent=claude, environment=stuck("no list", "--hangs-on", "tools/list"))(body)
        evaluate("times out", agent=codex("gpt-5.5"), environment=mute, timeout=10)(body)
    """)
    result = project.run("run", "--json", "--concurrency", 3, code=3)
    assert set(errors(result).values()) == {("infra error", "environment")}
    assert [attempt["error"]["message"] for attempt in result.attempts] == [
        "The MCP server 'words' never answered. the dictionary is lost, at initialize",
        "The MCP server 'words' never listed its tools. the dictionary is lost, at tools/list",
        "The MCP server 'words' never answered. the dictionary is lost, at initialize",
    ]


def test_a_skill_that_would_be_passed_over_is_refused_before_any_attempt(project, model):
    project.write("evals/tidy/SKILL.md", "Sort the lines.")
    project.evals("""
        @evaluate("answers")
        async def _(c):
            expect(await c.send("hello")).to_contain("done")
    """)
    result = project.run("run", "--agent", CODEX.agent, code=2)
    assert "evals/tidy/SKILL.md has no description in its front matter" in result.err
    assert not model.requests
