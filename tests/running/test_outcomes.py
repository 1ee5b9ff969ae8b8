"""From attempts to a verdict, and one verdict behind every output."""

from xml.etree import ElementTree

import pytest

SCRIPTED = """
    async def scripted(prompt, ctx):
        what = prompt[ctx.n - 1]
        if what == "e":
            raise ConnectionError("the agent broke")
        await asyncio.sleep(100 if what == "t" else 0)
        return what

    def declare(script, **options):
        @evaluate(script, agent=function(scripted), runs=len(script), timeout=1 if "t" in script else 60, **options)
        async def _(c):
            expect(await c.send(script)).to_equal("p")
"""
JUNIT = {"pass": [], "not gated": [], "fail": ["failure"], "infra error": ["error"]}


@pytest.mark.parametrize(
    ("script", "gate", "outcome", "code"),
    [
        ("ppp", "all", "pass", 0),
        ("ppf", "all", "fail", 1),
        ("ppe", "all", "infra error", 3),
        ("fe", "all", "fail", 1),
        ("ptt", 0.5, "fail", 1),
        ("fep", "any", "pass", 0),
        ("ffe", "any", "infra error", 3),
        ("ppppe", 0.8, "pass", 0),
        ("pppfe", 0.8, "infra error", 3),
        ("ppffe", 0.8, "fail", 1),
        ("ff", False, "not gated", 0),
    ],
)
def test_every_output_agrees_with_the_gate(project, script, gate, outcome, code):
    project.evals(f"{SCRIPTED}\n    declare({script!r}, gate={gate!r})")
    result = project.run("run", "--json", "--junit", "out/junit.xml", code=code)
    counts = {"pass": script.count("p"), "fail": script.count("f") + script.count("t"), "infraError": script.count("e")}
    assert result.json["counts"] == {**counts, "cancelled": 0, "skipped": 0}
    assert result.json["status"] == {0: "passed", 1: "failed", 3: "error"}[code]
    assert result.evaluations[script]["outcome"] == outcome
    assert project.run("show", "--json", code=0).json == result.json

    [case] = ElementTree.parse(project.root / "out/junit.xml").iter("testcase")
    assert [child.tag for child in case if child.tag != "system-out"] == JUNIT[outcome]
    shown = project.run("show").out
    assert f"\n1 {outcome}\n" in shown
    assert (
        f"{counts['pass']} of {counts['pass'] + counts['fail']} passed" + ", 1 infra error" * ("e" in script) in shown
    )
    assert project.run("show", "--md").out == (project.runs[0] / "summary.md").read_text()
    assert f"| {outcome} |" in (project.runs[0] / "summary.md").read_text()


def test_an_ungated_cell_that_measured_nothing_is_no_success(project):
    project.evals(f"{SCRIPTED}\n    declare('ee', gate=False)")
    project.run("run", "--junit", "junit.xml", code=3)
    assert ElementTree.parse(project.root / "junit.xml").getroot().get("errors") == "1"


def test_whatever_one_attempt_does_the_others_are_whole(project):
    project.evals("""
        def case(name, agent=echo, **options):
            return evaluate(name, agent=function(agent), **options)

        async def cancels(prompt):
            raise asyncio.CancelledError

        async def stubborn(prompt):
            while True:
                try:
                    await asyncio.sleep(100)
                except BaseException:
                    pass

        async def gathered(work):
            await asyncio.gather(work)

        async def asks(c):
            expect(await c.send("x")).to_equal("x")

        @case("body raises")
        async def _(c):
            {}["missing"]

        @case("body exits")
        async def _(c):
            sys.exit(0)

        @case("body swallows a crash", lambda prompt: 1 / 0)
        async def _(c):
            try:
                await c.send("x")
            except Exception:
                expect(1).to_equal(2)

        async def exits():
            sys.exit(0)

        case("agent's own task exits", lambda prompt: gathered(exits()))(asks)
        case("agent's reply is ill-typed", lambda prompt: Reply("x", tool_calls=[{"name": "a", "kind": "b"}]))(asks)
        case("agent exits", lambda prompt: sys.exit(1))(asks)
        case("agent cancels", cancels)(asks)
        case("agent returns data", lambda prompt: {"a": 1})(asks)
        case("agent ignores its cancellation", stubborn, timeout=0.2)(asks)
        case("thread never returns", lambda prompt: time.sleep(1000), timeout=0.2)(asks)

        @case("regex never ends", timeout=0.5)
        async def _(c):
            await asyncio.sleep(0.3)
            expect("a" * 60 + "!").to_match(r"^(\\w+\\s?)+$")

        case("fine", lambda prompt: Reply(prompt, usage={"promptTokens": 2.5, "output_tokens": None}))(asks)
    """)
    result = project.run("run", "--json", code=1)
    others = {name: each["outcome"] for name, each in result.evaluations.items() if each["outcome"] != "fail"}
    assert others == {"agent's reply is ill-typed": "infra error", "agent returns data": "infra error", "fine": "pass"}
    assert result.attempts[0]["error"]["at"] == project.place("evals/a.eval.py", "missing")
    assert result.attempts[2]["error"]["message"] == "ZeroDivisionError: division by zero"
    assert "Traceback" not in result.err


def test_an_async_agent_that_blocks_times_out_alone(project):
    project.evals("""
        async def agent(prompt):
            await asyncio.sleep(0.05)
            while prompt == "block":
                time.sleep(100)
            await asyncio.sleep(0.1)

        for name, timeout in (("block", 3), ("bystander", 2)):
            @evaluate(name, agent=function(agent), timeout=timeout)
            async def _(c, name=name):
                expect((await c.send(name)).stop).to_equal("end")
    """)
    result = project.run("run", "--json", code=1)
    assert result.outcomes == ["fail", "pass"]
    assert result.attempts[0]["error"]["cause"] == "timeout"


def test_an_agent_function_gets_its_context_sync_or_async(boxed):
    boxed.evals("""
        def agent(prompt, ctx):
            ctx.state["turns"] = ctx.state.get("turns", 0) + 1
            ctx.write_file("seen", f"{ctx.case['key']} {ctx.n} {len(ctx.history)} {ctx.state['turns']} {ctx.resume}")
            text = ctx.exec("cat seen").stdout
            return Reply(text, interrupt=None if ctx.resume else "sure?", usage={"input_tokens": 5, "usd": 0.5})

        @evaluate("context", agent=function(agent), cases=[{"key": "k"}])
        async def _(c, case):
            first = await c.send("go")
            assert (first.text, first.interrupt, first.diff.paths) == ("k 1 0 1 None", "sure?", ["seen"])
            second = await c.resume({"ok": True})
            assert (second.text, second.interrupt) == ("k 1 1 2 {'ok': True}", None)
            assert c.turns == [first, second]
    """)
    assert "10 tokens, $1.00" in boxed.run("run", code=0).out


def test_a_command_agent_reads_stdin_and_a_crash_is_its_own_failure(boxed):
    boxed.evals("""
        @evaluate("a", agent=[command("cat - ~/.agents/AGENTS.md"), command(["sh", "-c", "echo oh >&2; exit 2"])],
                  environment=Environment("e", rules=" and rules"))
        async def _(c):
            expect(await c.send("prompt")).to_equal("prompt and rules")
    """)
    result = boxed.run("run", "--json", code=1)
    assert result.outcomes == ["pass", "fail"]
    assert result.attempts[1]["error"]["message"] == "sh exited with 2. oh"


def test_a_key_that_an_in_process_agent_spills_is_masked(project):
    project.write(".env", "SOME_API_KEY=sk-made-up-spilled-everywhere")
    project.evals("""
        import subprocess

        def agent(prompt):
            key = os.environ["SOME_API_KEY"]
            print(key[:9], end="", flush=True)
            print(key[9:])
            subprocess.run(f"echo {key} | grep --color=always made", shell=True)
            __import__("atexit").register(print, key)
            raise PermissionError(f"bad key {key}")

        @evaluate("a", agent=function(agent))
        async def _(c):
            await c.send(os.environ["SOME_API_KEY"])
    """)
    result = project.run("run", "--junit", ".fairtrial/junit.xml", code=1)
    project.run("show", "--html", ".fairtrial/page.html", code=0)
    assert result.out.count("[masked]") == 4
    assert "spilled" not in result.out + result.err
    assert not project.files_holding("spilled-everywhere")
