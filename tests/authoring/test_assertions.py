"""`expect`, plain `assert`, and how a failure reads."""

import pytest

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
    "expect(await c.exec('sleep 9', timeout=0.1)).to_succeed()",
    "await expect(c).to_have_file('src/calc.js', 'divide')",
    "await expect(c).to_have_file('missing')",
    "expect(turn).to_have_changed('sr')",
    "expect(turn).to_have_run('rm')",
    "expect(turn).to_have_called('search', {'q': 'y'})",
    "expect(Verdict(False)).to_pass()",
]
MISUSED = [
    "expect(None).to_contain('x')",
    "expect(c.exec('true')).to_be_truthy()",
    "expect('text').to_succeed()",
    "expect(True).to_pass()",
    "await expect(turn).to_have_file('x')",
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
