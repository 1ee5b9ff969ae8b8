"""acp(): a real agent from its recipe alone, and a hand-written one that behaves in each way that an agent may."""

import pytest
from support import needs
from support.clis import CLIS, TIDY, ready
from support.image import BUSYBOX
from support.model import KEY, Status
from support.tasks import write_task

HEAD = """
files = Environment("files", files={"agent.py": Path("agent.py")})

def behaving(how, **options):
    argv = ["python3", "agent.py", how]
    if "routed" in how:
        argv += ["{base_url}", "{model}"]
        options |= {"model": "openai/gpt-5.5", "env": {"ITS_KEY": "{api_key}"}}
    return acp(argv, **options)
"""


@pytest.fixture
def project(project):
    project.write("evals/agent.py", (needs.REPO / "tests/support/acp_agent.py").read_bytes())
    return ready(project)


def evals(project, text):
    project.evals("")
    with open(project.root / "evals/a.eval.py", "a") as file:
        file.write(HEAD + "\n".join(line.removeprefix(" " * 8) for line in text.splitlines()))


def attempts_by_name(result):
    return {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}


def test_an_agent_with_no_route_is_read_from_its_reports_and_is_regraded(project):
    evals(
        project,
        """
        @evaluate("reports", agent=behaving("reports"), environment=files.extend("ruled", rules="Be kind."))
        async def _(c):
            turn = await c.send("first")
            expect(turn).to_equal("Turn 1 of Be kind.\\n\\nfirst")
            expect([(it.command, it.status, it.exit_code) for it in turn.tool_calls]).to_equal(
                [("touch made; exit 3", "failed", 3)]
            )
            expect(turn).to_have_changed("made")
            expect(turn).not_.to_have_run("rm")
            expect(await c.send("second")).to_contain("Turn 2")
            expect(await c.exec("test -e made")).to_succeed()
    """,
    )
    project.run("run", code=0)
    # The process that waits for its next turn is no process that the agent left, which no record could stand in for.
    project.edit("evals/a.eval.py", "test -e made", "test -e other")
    assert project.run("regrade", "--json", code=1).outcomes == ["fail"]


def test_calls_usage_and_outages_come_from_the_route(project, model):
    def script(request):
        if "LOST" in request.text:
            return Status(503)
        return "done" if "ended" in request.text else ("do_it", {"command": "rm agent.py; exit 2"})

    model.script = script
    evals(
        project,
        """
        @evaluate("works", agent=behaving("routed, and goes on"), environment=files)
        async def _(c):
            turn = await c.send("go")
            expect(turn).to_equal("done")
            expect([(it.name, it.kind, it.status, it.exit_code) for it in turn.tool_calls]).to_equal(
                [("do_it", "shell", "failed", 2)]
            )
            expect(turn).to_have_run("rm")
            expect(turn.usage.total_tokens).to_equal(220)
            await c.exec("until test -e asked-late; do sleep 0.1; done; sleep 0.5")

        @evaluate("aborts", agent=behaving("routed, and aborts"), environment=files)
        async def _(c):
            expect(await c.send("go")).to_equal("done")

        @evaluate("crashes", agent=behaving("routed, and crashes"), environment=files)
        async def _(c):
            expect(await c.send("go")).to_equal("done")

        @evaluate("apologises", agent=behaving("routed"), environment=files)
        async def _(c):
            expect(await c.send("LOST")).to_contain("Sorry")
    """,
    )
    attempts = attempts_by_name(project.run("run", "--json", env={"FAIRTRIAL_RETRIES": "0"}))
    assert attempts["works"]["outcome"] == "pass", attempts["works"]
    assert not any("LATE" in request.text for request in model.requests)
    assert attempts["crashes"]["outcome"] == attempts["aborts"]["outcome"] == "fail"
    assert "agent.py:openai/gpt-5.5 exited with 1. it fell over" in attempts["crashes"]["error"]["message"]
    assert (attempts["apologises"]["outcome"], attempts["apologises"]["error"]["cause"]) == ("infra error", "provider")
    assert not project.files_holding(KEY)


ENDINGS = {
    "hangs": ("infra error", "did not answer initialize within 3s. It printed: Welcome"),
    "exits": ("infra error", "exited with 1. unknown flag --acp"),
    "has no session": ("infra error", "It answered session/new with a wrong sessionId"),
    "is torn": ("infra error", "broke the Agent Client Protocol"),
    "answers another": ("infra error", "broke the Agent Client Protocol"),
    "is chatty": ("infra error", "wrote what is no message of the Agent Client Protocol: All done!"),
    "stops with nonsense": ("infra error", "a wrong stopReason"),
    "stops with cancelled": ("infra error", "which fairtrial had not asked for"),
    "relays an outage": ("infra error", "reads like its provider's error"),
    "crashes": ("infra error", "With provider=, fairtrial sees its model calls"),
    "stops with max_turn_requests": ("fail", "reached its limit of model calls"),
    "is silent": ("fail", "timeout"),
    "stops with refusal": ("pass", ""),
}


def test_each_ending_is_the_right_sides_and_names_the_agent(project, model):
    evals(
        project,
        f"""
        for how in {list(ENDINGS)}:
            agent = behaving(how, start_timeout=3 if how == "hangs" else 60)

            @evaluate(how, agent=agent, environment=files, timeout=2 if how in ("is chatty", "is silent") else 60)
            async def _(c):
                expect((await c.send("go")).stop).to_equal("refusal")

        @evaluate("is missing", agent=acp(["no-such-agent"]))
        async def _(c):
            await c.send("go")

        @evaluate("passes the route by", agent=behaving("reports", provider="openai"), environment=files)
        async def _(c):
            expect(await c.send("go")).to_contain("Turn")

        for how in ("leaves a loop", "loops itself"):
            @evaluate(how, agent=behaving(how), environment=files)
            async def _(c):
                await c.send("go")
                await c.write_file("check.sh", "exit 1")
                await asyncio.sleep(0.2)
                expect(await c.exec("sh check.sh")).to_succeed()

        for how in ("answers late", "talks of errors"):
            @evaluate(how, agent=behaving(how), environment=files)
            async def _(c):
                expect(await c.send("go")).to_match(re.compile("late words|Error handling"))
    """,
    )
    result = project.run("run", "--json", "--concurrency", 6)
    assert "Traceback" not in result.err
    expected = ENDINGS | {
        "is missing": ("infra error", "Install it with npm="),
        "passes the route by": ("infra error", "made no model call through the route"),
        "leaves a loop": ("infra error", "a process that the agent left"),
        "loops itself": ("fail", ""),
        "answers late": ("pass", ""),
        "talks of errors": ("pass", ""),
    }
    for name, attempt in attempts_by_name(result).items():
        outcome, words = expected[name]
        message = attempt.get("error", {}).get("message", "")
        assert (attempt["outcome"], words in message) == (outcome, True), (name, message)
        assert "agent.py" in message or name not in ENDINGS or outcome != "infra error"


@pytest.mark.parametrize(
    ("how", "words"),
    [("wants a login", "agent.py has no login that it can use"), ("is newer", "agent.py speaks version 7 of ACP")],
)
def test_an_agent_that_can_never_work_stops_the_run(project, how, words):
    evals(
        project,
        f"""
        @evaluate("a", agent=behaving({how!r}), environment=files, runs=5)
        async def _(c):
            await c.send("go")
    """,
    )
    result = project.run("run", "--json", "--concurrency", 1, code=3)
    assert result.outcomes.count("infra error") == 1
    assert words in result.attempts[0]["error"]["message"]


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ("acp('kimi acp')", "argv must be a list"),
        ("acp(['kimi'], npm='@moonshot-ai/kimi-code')", "its exact version"),
        ("acp(['kimi', '{base_url}'])", "acp() has no provider="),
        ("acp(['kimi'], rules_file='AGENTS.md')", 'starts with "~/"'),
        ("acp(['kimi'], env={'KEY': secret('NOT_SET')})", "NOT_SET is not set"),
    ],
)
def test_a_wrong_recipe_is_refused(project, agent, words):
    evals(project, f"@evaluate('a', agent={agent})\nasync def _(c):\n    await c.send('go')")
    assert words in project.run("run", code=2).err


def test_a_real_agent_runs_from_its_recipe(project, model):
    qwen = CLIS["qwen-code"]
    steps = [qwen.shell("touch made"), qwen.shell("exit 3"), ("mcp__desk__get-item", {"word": "gleam"})]
    model.script = [*steps, qwen.skill("tidy"), "first", "second"]
    project.write("evals/tidy/SKILL.md", TIDY)
    evals(
        project,
        """
        QUIET = '''{"memory": {"enableManagedAutoMemory": false}, "privacy": {"usageStatisticsEnabled": false}}'''
        qwen = acp(
            ["qwen", "--acp", "--auth-type", "openai", "--model", "{model}"],
            npm="@qwen-code/qwen-code@0.24.4",
            model="openai/gpt-5.5",
            env={"QWEN_CODE_LEGACY_MCP_BLOCKING": "1"},
            files={"~/.qwen/settings.json": QUIET},
        )
        desk = {"desk": ["python3", "server.py", "--tools", "get-item"]}
        full = Environment(
            "full", files={"server.py": Path("server.py")}, rules="Be kind.", skills=[Path("tidy")], mcp=desk
        )

        @evaluate("works", agent=qwen, environment=full, egress="deny-all")
        async def _(c):
            turn = await c.send("go")
            expect(turn).to_equal("first")
            expect([(it.kind, it.command or it.name, it.status) for it in turn.tool_calls]).to_equal([
                ("shell", "touch made", "done"),
                ("shell", "exit 3", "failed"),
                ("mcp", "desk.get-item", "done"),
                ("skill", "skill", "done"),
            ])
            expect(turn).to_have_used_skill("tidy")
            expect(await c.send("again")).to_equal("second")
    """,
    )
    [attempt] = project.run("run", "--json", code=0).attempts
    assert attempt["delivery"] == dict.fromkeys(["rules", "skill tidy", "mcp desk"], "delivered")


def test_in_a_task_the_agent_ends_and_what_it_started_goes_on(project, podman):
    project.env |= podman.env
    write_task(project, "a", image=podman.get(BUSYBOX), check="pidof sleep && ! ps | grep '[l]ingering'")
    agent = r"""
        answer() { echo "{\"jsonrpc\": \"2.0\", \"id\": $1, \"result\": $2}"; }
        read -r line; answer 0 '{"protocolVersion": 1}'
        read -r line; answer 1 '{"sessionId": "s"}'
        read -r line; sleep 1000 >/dev/null 2>&1 & answer 2 '{"stopReason": "end_turn"}'
        wait
    """
    project.config(f"agent=acp(['sh', '-c', {agent!r}, 'lingering'])")
    assert project.run("run", "--tasks", "tasks", "--engine", "podman", "--json").outcomes == ["pass"]
