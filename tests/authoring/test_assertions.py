"""`expect`, plain `assert`, and how a failure reads."""

import shutil
import textwrap
from collections import Counter

import pytest
from support import needs

SETTING = """
    from dataclasses import dataclass

    @dataclass
    class Order:
        count: int

    async def worker(prompt, ctx):
        await ctx.exec("mkdir src; echo 'export multiply' > src/calc.js; echo format")
        return Reply("all done", output={"count": 2}, tool_calls=[{"name": "search", "args": {"q": "x", "n": 1}}])
"""
HOLD = [
    "expect([1]).to_equal([1])",
    "expect(turn).to_contain('done')",
    "expect({'a': 1}).to_contain('a')",
    "expect(turn).to_match(r'^all\\s')",
    "await expect(1).to_be_truthy()",
    "expect(turn).to_match_schema(Order)",
    "expect('{\"count\": 1}').to_match_schema({'type': 'object', 'required': ['count']})",
    "expect(await c.exec('true')).to_succeed()",
    "await expect(c).to_have_file('src/calc.js', re.compile('mul.iply'))",
    "await expect(c).to_have_file('src')",
    "expect(turn).to_have_changed('src', '**/*.js')",
    "expect(c).to_have_changed('.')",
    "expect(c).to_have_run('mkdir  src')",
    "expect(turn).to_have_called('search', {'q': 'x'})",
    "expect(Verdict(True)).to_pass()",
]
FAIL = [
    "expect([1]).to_equal([2])",
    "expect(turn).to_contain('nope')",
    "expect('abc').to_match('^b')",
    "expect('').to_be_truthy()",
    "expect({'count': '2'}).to_match_schema(Order)",
    "expect(Order(2)).to_match_schema({'properties': {'count': {'maximum': 1}}})",
    "expect(await c.exec('false')).to_succeed()",
    "await expect(c).to_have_file('src/calc.js', 'divide')",
    "await expect(c).to_have_file('missing')",
    "expect(turn).to_have_changed('sr')",
    "expect(turn).to_have_run('rm')",
    "expect(turn).to_have_called('search', {'q': 'y'})",
    "expect(Verdict(False)).to_pass()",
]
MISUSED = [
    "expect(await c.exec('sleep 9', timeout=0.1)).to_succeed()",
    "expect(await c.exec('sleep 9', background=True)).to_succeed()",
    "await expect(c).to_have_file('src', 'x')",
    "expect('x').to_equal(c.read_file('x'))",
    "expect(None).to_contain('x')",
    "expect(c.exec('true')).to_be_truthy()",
    "expect(c.exec('true')).to_succeed()",
]


def test_each_matcher_and_its_negation(boxed):
    expected = dict.fromkeys(HOLD, ("passed", "failed")) | dict.fromkeys(FAIL, ("failed", "passed"))
    expected |= dict.fromkeys(MISUSED, ("failed", "failed"))
    lines = "".join(f"        {line}\n        {line.replace(').to_', ').not_.to_')}\n" for line in expected)
    head = "    @evaluate('all', agent=function(worker))\n    async def _(c):\n        turn = await c.send('go')\n"
    boxed.evals(SETTING + head + lines)
    [attempt] = boxed.run("run", "--json", code=1).attempts
    assert "error" not in attempt
    statuses = [each["status"] for each in attempt["assertions"]]
    assert dict(zip(expected, zip(statuses[::2], statuses[1::2], strict=True), strict=True)) == expected


def test_a_failure_says_what_where_and_where_to_look(boxed):
    boxed.evals("""
        @evaluate("reads well", agent=function(echo))
        async def _(c):
            turn = await c.send("forty-one")
            expect(turn.text, "the answer").to_equal("forty-two")
            expect(await c.exec("echo why >&2; false")).to_succeed()
            expect(1).to_equal(1)
            expect.require(1).to_equal(2)
            note("went on")
    """)
    out = boxed.run("run", code=1).out
    at = boxed.place("evals/a.eval.py", "the answer")
    assert "fail             reads well\n  to_equal the answer  failed\n" in out
    assert f"    expected: 'forty-two'\n    actual:   'forty-one'\n    at {at}\n" in out
    assert "expected command to succeed, exit code 1\n    output:   why\n" in out
    assert "  +1 more passed\n" in out
    assert "forty-one" in (boxed.root / out.split("transcript  ")[1].split()[0]).read_text()
    assert not boxed.lines("ledger")
    assert out.split("\n\n", 1)[1].startswith(boxed.run("show", code=0).out.split("\n\n", 1)[1])


def test_a_plain_assert_shows_both_sides_even_under_optimisation(project):
    project.write("helpers.py", "def check(value):\n    assert value\n")
    project.evals("""
        from helpers import check

        @evaluate("fails", agent=function(echo))
        async def _(c):
            assert (await c.send("cat")).text == "dog"

        @evaluate("passes in a helper", agent=noop())
        async def _(c):
            check(True)
    """)
    result = project.run("run", "--json", code=1, env={"PYTHONOPTIMIZE": "1"})
    [failed] = result.attempts[0]["assertions"]
    assert (failed["expected"], failed["actual"]) == ("'dog'", "'cat'")
    assert failed["at"] == project.place("evals/a.eval.py", "dog")
    assert result.evaluations["passes in a helper"]["outcome"] == "pass"


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("expect(c).not_.to_have_file('x')", "never awaited"),
        ("expect(1 == 2)", "no matcher was called"),
        ("c.send('x'); expect(c).not_.to_have_run('rm')", "never awaited"),
        ("c.write_file('a', ''); assert True", "never awaited"),
    ],
)
def test_an_expectation_that_was_never_checked_fails(project, line, why):
    project.evals(f"@evaluate('a', agent=noop())\nasync def _(c):\n    {line}\n")
    result = project.run("run", code=1)
    assert "not run" in result.out
    assert why in result.out
    assert not result.err


def test_an_assert_that_lacks_its_await_fails(project):
    project.evals("@evaluate('a', agent=noop())\nasync def _(c):\n    assert c.exec('false')\n")
    assert "an `await` is missing" in project.run("run", code=1).out


def test_one_attempts_edits_to_its_case_reach_no_other(project):
    project.evals("""
        @evaluate("a", agent=noop(), runs=3, cases=[{"key": "k", "items": []}])
        async def _(c, case):
            case["items"].append(1)
            assert case["items"] == [1]
    """)
    project.run("run", code=0)


def ends(project, lines, options="agent=function(echo)", before=""):
    """Runs each line as the body of its own evaluation, and gives their attempts."""
    bodies = (f"@evaluate('{n}', {options})\nasync def _(c):\n    {line}\n" for n, line in enumerate(lines))
    project.evals(textwrap.dedent(before) + "\n" + "\n".join(bodies))
    result = project.run("run", "--json")
    assert "Warning" not in result.err
    return {line: result.evaluations[str(n)]["cells"][0]["attempts"][0] for n, line in enumerate(lines)}


def causes(attempts):
    return {line: attempt.get("error", {}).get("cause", attempt["outcome"]) for line, attempt in attempts.items()}


def test_a_coroutine_is_never_taken_for_true_in_an_assert(project):
    failing = [
        "assert (await c.send('a')).text and c.judge('Good?')",
        "assert c.judge('Good?') and True",
        "assert False or c.judge('Good?')",
        "assert not not c.judge('Good?')",
        "assert all(c.judge(question) for question in 'ab')",
        "assert any([c.judge('Good?')])",
        "assert bool(c.judge('Good?'))",
        "assert c.judge('Good?') is not None",
        "assert 0 != c.judge('Good?') != 1",
        "assert True if c.judge('Good?') else False",
        "assert c.judge('Good?') if True else False",
        "assert [1 for question in 'a' if c.judge(question)]",
        "assert (verdict := c.judge('Good?'))",
    ]
    passing = [
        "assert await (None or c.send('a'))",
        "assert all(await asyncio.gather(*[c.judge(question) for question in 'ab']))",
        "any = lambda first, second: second; assert any(0, 1)",
    ]
    attempts = ends(project, failing + passing, "agent=function(echo), judge=lambda request: True")
    assert causes(attempts) == dict.fromkeys(failing, "fail") | dict.fromkeys(passing, "pass")
    assert all("an `await` is missing" in attempts[line]["assertions"][0]["message"] for line in failing)


def test_a_turn_is_true_when_the_agent_said_or_did_something(project):
    before = (
        "REPLIES = {'text': 'a', 'blank': ' ', 'output': Reply(output=0), 'call': Reply(tool_calls=[ToolCall('a')])}"
    )
    lines = [f"assert await c.send('{name}')" for name in ("text", "output", "call", "blank", "nothing")]
    attempts = ends(project, lines, "agent=function(lambda prompt: REPLIES.get(prompt))", before)
    assert list(causes(attempts).values()) == ["pass", "pass", "pass", "fail", "fail"]
    assert project.run("run", "--agent", "noop", "--json", code=1).outcomes == ["fail"] * 5


def test_an_assert_does_not_take_text_for_absent_from_what_was_cut(project):
    before = "from fairtrial.core.text import clip\ncut = clip('a' * 20_000 + 'b' + 'c' * 20_000, 10_000)"
    stated = {"assert 'b' not in cut": "evidence", "assert 'c' in cut": "pass", "assert 'c' not in cut": "fail"}
    assert causes(ends(project, stated, before=before)) == stated


def test_a_mistake_in_the_evaluation_is_not_the_agents_fail(boxed):
    stated = {
        "expect(await c.send('a')).to_contain('')": "to_contain is written wrongly: the text to look for is blank.",
        "expect(1).to_equals(1)": "there is no matcher 'to_equals'. Did you mean 'to_equal'",
        "expect(c).to_stay_within(token=1)": "unexpected keyword argument 'token'",
        "await expect(c).not_.to_have_file('*.pyc')": "is a glob",
        "await expect(c).to_have_file('a', '')": "is blank",
        "try: expect('a').to_match('(')\n    except Exception: assert True": "'(' is not a valid regex",
    }
    attempts = ends(boxed, stated)
    assert causes(attempts) == dict.fromkeys(stated, "evaluation")
    for line, message in stated.items():
        assert message in attempts[line]["error"]["message"]


def test_a_command_that_could_not_start_is_told_apart_from_failing_tests(boxed):
    graders = [
        "['.venv/bin/python', '-m', 'pytest']",
        "'cd . && CI=1 vitest run 2>&1'",
        "'env jest'",
        "['bash', '-c', 'mocha']",
        "'python3 -S -m pytest -q'",
        "'mkdir -p venv/bin; touch venv/bin/pytest; venv/bin/pytest'",
    ]
    products = [
        "'./greet'",
        "'node_modules/.bin/checkit'",
        "'.venv/bin/greet --help'",
        "'touch greet; ./greet'",
        "'python3 -m greet'",
        "'echo sh: 1: pytest: not found; exit 127'",
    ]
    lines = {
        f"expect(await c.exec({command})){negation}.to_succeed()": command in graders
        for command in graders + products
        for negation in ("", ".not_")
    }
    attempts = ends(boxed, lines)
    assert causes(attempts) == {line: "evidence" if is_graders else "fail" for line, is_graders in lines.items()}
    for line, attempt in attempts.items():
        message = attempt["error"]["message"] if lines[line] else attempt["assertions"][0]["message"]
        assert "could not start" in message
        assert ("c.run_tests" in message) == lines[line]


def test_a_program_that_the_environment_had_is_the_graders(boxed):
    boxed.evals("""
        async def shell(prompt, ctx):
            await ctx.exec(prompt)
            return "done"

        environment = Environment("e", files={"node_modules/.bin/checkit": ""})
        for program in ("checkit", "greet"):
            @evaluate(program, agent=function(shell), environment=environment)
            async def _(c, program=program):
                await c.send("rm -r node_modules")
                expect(await c.exec(f"node_modules/.bin/{program}")).to_succeed()
    """)
    assert boxed.run("run", "--json").outcomes == ["infra error", "fail"]


def test_a_value_that_no_agent_could_have_caused_is_a_mistake(boxed):
    lines = [
        "expect(c).to_contain('x')",
        "expect(await c.send('x')).to_pass()",
        "expect(await c.send('x')).not_.to_succeed()",
        "await expect(await c.send('x')).to_have_file('x')",
        "expect((await c.send('x')).text.strip).not_.to_contain('x')",
    ]
    assert causes(ends(boxed, lines)) == dict.fromkeys(lines, "evaluation")


def test_limits_are_held_to_metered_usage_and_an_agent_with_no_model_spends_nothing(project, model):
    model.script = [("lookup", {}), ("refund", {}), "done"]
    shutil.copy(needs.REPO / "tests/support/own_agent.py", project.root)
    project.evals("""
        from own_agent import converse

        def routed(prompt, ctx):
            route = ctx.model("anthropic")
            return converse(route.base_url, route.api_key, [{"role": "user", "content": prompt}], lambda *call: "ok")

        @evaluate("metered", agent=function(routed))
        async def _(c):
            await c.send("go")
            expect(c).to_have_called_in_order("lookup", "refund")
            expect(c).to_stay_within(tokens=330, usd=1, tool_calls=2, seconds="5m")
            expect(c).not_.to_stay_within(tokens=329)

        for name, agent in {"noop": noop(), "reference": reference(), "unreported": function(echo)}.items():
            @evaluate(name, agent=agent, reference=echo)
            async def _(c):
                expect(await c.send("go")).to_stay_within(tokens=1, usd=1)
    """)
    assert project.run("run", "--json", code=3).outcomes == ["pass", "pass", "pass", "infra error"]


def test_of_20_000_assertions_200_of_each_kind_are_kept(project):
    project.evals("""
        @evaluate("a", agent=noop())
        async def _(c):
            for n in range(10_000):
                assert n >= 0
                expect(n).to_be_at_least(0)
            for n in range(300):
                expect(n).to_equal(-1)
            expect("never checked")
    """)
    [attempt] = project.run("run", "--json", code=1).attempts
    events = project.run("trace", "latest/1", "--json").json["events"]
    for kept in (attempt["assertions"], [event for event in events if event["type"] == "assertion"]):
        assert Counter(each["status"] for each in kept) == {"passed": 200, "failed": 200, "not run": 1}
    assert sum(path.stat().st_size for path in project.runs[0].rglob("*")) < 200_000
