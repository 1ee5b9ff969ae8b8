"""Working on assertions for free."""

import pytest

RECORDED = """
    async def agent(prompt, ctx):
        note("called")
        await asyncio.sleep(100 if prompt == "slow" else 0)
        await ctx.write_file("made", prompt)
        return Reply("short", output={"n": 1})

    for name, timeout in (("first", 60), ("slow", 2)):
        @evaluate(name, agent=function(agent), environment=Environment("e", files={"f": "1"}), timeout=timeout)
        async def _(c, name=name):
            await c.write_file("given", "1")
            turn = await c.send(name)
            assert turn.output == {"n": 1}
            await expect(c).to_have_file("made", "wrong")
"""


def test_a_mended_assertion_passes_and_a_timeout_stays_a_fail(boxed):
    boxed.evals(RECORDED)
    assert boxed.run("run", "--json", code=1).outcomes == ["fail", "fail"]
    boxed.edit("evals/a.eval.py", '"wrong"', "name")
    for _ in range(2):
        assert boxed.run("regrade", "--json", code=1).outcomes == ["pass", "fail"]
    assert len(boxed.lines("ledger")) == 2
    assert len(boxed.runs) == 3
    assert boxed.run("query", "SELECT count(*) AS n FROM samples", "--json").json == [{"n": 2}]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("c.send(name)", "c.send(name + '!')", "the prompt of turn 1 has changed"),
        ("assert turn.output", "assert (await c.send('more')).output", "the prompt of turn 2 has changed"),
        ('"f": "1"', '"f": "2"', "its environment's files changed"),
        ('"given", "1"', '"given", "2"', "what the body does to the sandbox before turn 1 has changed"),
        ("turn = await", "await c.exec('rm f'); turn = await", "what the body does to the sandbox before turn 1"),
    ],
)
def test_a_changed_prompt_or_environment_is_refused_by_name(boxed, old, new, why):
    boxed.evals(RECORDED)
    [original] = boxed.run("run", "first", "--json").attempts
    boxed.edit("evals/a.eval.py", old, new)
    assert f"{original['id']} cannot be replayed: {why}" in boxed.run("regrade", code=3).out


def test_each_turn_is_recorded_as_it_was_then(project):
    project.evals("""
        def agent(prompt, ctx):
            ctx.state["last"] = prompt
            return Reply(output=ctx.state)

        @evaluate("a", agent=function(agent))
        async def _(c):
            for prompt in "ab":
                assert (await c.send(prompt)).output == {"last": prompt}
    """)
    project.run("run", code=0)
    project.run("regrade", code=0)


CHECKED = """
    async def solve(prompt, ctx):
        await ctx.exec("echo new > code; echo test > test; rm junk")

    environment = Environment("e", files={"code": "old", "junk": ""})

    @evaluate("task", agent=claude_code("never-called"), environment=environment, reference=solve, runs=9)
    async def _(c):
        await c.send("go")
        ASSERTION
"""


@pytest.mark.parametrize(
    ("assertion", "code", "findings"),
    [
        ("assert await c.exec('grep new code && test -e test && test ! -e junk')", 0, []),
        ("assert await c.exec('grep new code')", 0, [("unnoticed file", "junk"), ("unnoticed file", "test")]),
        ("assert await c.exec('grep never code')", 1, [("reference fails", None)]),
        (
            "assert await c.exec('test -e junk -o -e test')",
            1,
            [("noop passes", None), ("unnoticed file", "code"), ("unnoticed file", "junk")],
        ),
    ],
)
def test_check(boxed, assertion, code, findings):
    boxed.evals(CHECKED.replace("ASSERTION", assertion))
    [checked] = boxed.run("check", "--json", code=code).json["evaluations"]
    assert [(each["kind"], each["path"]) for each in checked["findings"]] == findings
    out = boxed.run("check", "--strict", code=int(bool(findings))).out
    assert all(each["text"] in out for each in checked["findings"])
    assert not boxed.runs


def test_check_takes_back_no_file_that_a_tool_made(boxed):
    made = "python3 -m venv --without-pip .venv; mkdir -p target/debug node_modules/a; touch target/CACHEDIR.TAG"
    made += "; touch target/debug/app node_modules/a/index.js; echo new > code"
    source = CHECKED.replace("echo new > code; echo test > test; rm junk", made)
    boxed.evals(source.replace("ASSERTION", "assert await c.exec('grep new code')"))
    assert boxed.run("check", "--strict", "--json", code=0).json["evaluations"][0]["findings"] == []
