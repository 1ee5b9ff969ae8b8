"""Scores and gates, through the real command."""

from xml.etree import ElementTree

import pytest

SCORED = """
    async def agent(prompt, ctx):
        if prompt == "times out" and ctx.n > 2:
            await asyncio.sleep(100)
        return prompt

    def declare(name, value, better="higher", **options):
        @evaluate(name, agent=function(agent), runs=4, timeout=1, **options)
        async def _(c):
            await c.send(name)
            c.score("q", value(c.n), better=better)

    declare("reaches", lambda n: 0.7 + n / 25, gate={"q": 0.8})
    declare("misses", lambda n: 0.79, gate={"q": 0.8})
    declare("low enough", lambda n: n, "lower", gate={"q": 2.5})
    declare("too high", lambda n: n, "lower", gate={"q": 2.4})
    declare("times out", lambda n: 1, gate={"q": 0.8})
    declare("not finite", lambda n: float("inf") if n == 1 else 1, gate={"q": 0.8})
    declare("no bound", lambda n: None if n == 1 else 1, "lower", gate={"q": 100})
    declare("huge", lambda n: 1.7e308, gate={"q": 1})
    declare("misspelt", lambda n: 1, gate={"Q": 0.5})
    declare("no number", lambda n: "1")
    declare("only scores", lambda n: True)
"""


def test_a_mean_meets_its_gate_and_nothing_missing_is_averaged_away(project):
    project.evals(SCORED)
    result = project.run("run", "--json", "--junit", "junit.xml", "--concurrency", 50, code=1)
    assert {name: each["outcome"] for name, each in result.evaluations.items()} == {
        **dict.fromkeys(["reaches", "low enough", "huge", "only scores"], "pass"),
        **dict.fromkeys(["misses", "too high", "times out", "not finite", "no bound"], "fail"),
        **dict.fromkeys(["misspelt", "no number"], "infra error"),
    }
    [cell] = result.evaluations["times out"]["cells"]
    assert cell["scores"]["q"].items() >= {"mean": 0.5, "n": 2, "missing": 2}.items()
    assert [attempt["scores"] for attempt in cell["attempts"]] == [{"q": 1}, {"q": 1}, {}, {}]
    assert not [each for each in result.json["runs"][0]["remarks"] if each["rule"] == "no-assertion"]

    for shown in (project.run("show").out, project.run("show", "--md").out):
        assert "n=3 · 1 not finite, counted as 0.00 · gate of 0.8: not met" in shown
        assert "gate of 0.5 on Q: no verdict, since no attempt has this score" in shown
    assert "q 0.50 (2 missing)" in project.run("history", "times out").out
    sql = "SELECT value FROM scores WHERE evaluation = 'a/times out' ORDER BY n"
    assert [row["value"] for row in project.run("query", sql, "--json").json] == [1, 1, None, None]
    assert "score" in [event["type"] for event in project.run("trace", "latest/1", "--json").json["events"]]
    [test] = ElementTree.parse(project.root / "junit.xml").findall(".//testcase[@name='misses']")
    assert test.find("failure").get("message") == "gate of 0.8 on q: not met"
    assert test.find("properties/property").attrib == {"name": "q", "value": "0.79"}


def test_a_score_that_falls_shows_in_a_comparison_and_between_runs(project):
    project.evals("""
        def arm(name):
            return function(lambda prompt, ctx: str(float(os.environ.get(name, 0.9)) + ctx.n / 1000), id=name)

        for on in ("quality", "errors", "pass"):
            @evaluate(on, compare=Compare(control=arm("OLD"), variants=[arm("NEW")], on=on), runs=10)
            async def _(c):
                quality = float((await c.send("q")).text)
                c.score("quality", quality)
                c.score("errors", 1 - quality, better="lower")
    """)
    project.run("run", code=0)
    result = project.run("run", "--json", env={"NEW": "0.55"}, code=0)
    quality, errors, passing = (each["comparisons"][0] for each in result.evaluations.values())
    assert (quality["on"], quality["effect"], quality["lift"]) == ("quality", "made it worse", pytest.approx(-0.35))
    assert (errors["effect"], errors["lift"]) == ("made it worse", pytest.approx(0.35))
    assert [(each["name"], each["effect"]) for each in passing["metrics"]] == [
        ("quality", "lower"),
        ("errors", "higher"),
    ]
    assert "-0.35 in quality (" in project.run("compare", "--fail-on-regression", code=1).out


def test_each_case_needs_a_pass_under_any_and_is_a_test_in_junit(project):
    project.evals("""
        with group("g", agent=noop(), cases=[{"key": n} for n in range(10)], runs=2):
            @evaluate("one case", gate="any")
            async def _(c, case):
                assert case["key"] == 0 and c.n == 1

            @evaluate("each case", gate="any")
            async def _(c, case):
                assert c.n == 1 or case["key"] > 2
    """)
    result = project.run("run", "--json", "--junit", "junit.xml", code=1)
    assert [each["outcome"] for each in result.evaluations.values()] == ["fail", "pass"]
    tests = ElementTree.parse(project.root / "junit.xml").findall(".//testcase")
    assert len(tests) == 20
    assert [each.get("name") for each in tests if each.find("failure") is not None] == [
        f"one case › {n}" for n in range(1, 10)
    ]
    flaky = result.json["runs"][0]["remarks"][-1]["text"]
    assert "it failed 3 of 20 attempts of noop/empty/" in flaky
    assert "in 3 cases, and in 0 it failed 1 of 2" in flaky


def test_check_counts_a_low_score_as_a_fail(project):
    project.evals("""
        for name, gate in (("gated", {"q": 0.5}), ("ungated", False)):
            @evaluate(name, gate=gate, reference=lambda prompt: "all of it")
            async def _(c):
                c.score("q", len((await c.send("q")).text) / 9)
    """)
    project.run("check", "--strict", code=0)


def test_steps_take_checks_and_a_rate_spans_the_suite(project):
    project.source(
        "app.py",
        """
        from fairtrial.app import *

        def check(turn, ctx):
            ctx.score("length", len(turn.text))
            expect(turn).not_.to_equal("18")
            assert turn.text != "19"

        steps = [say("last", check=lambda turn, ctx: ctx.case.id != "17")]
        cases = [Case(str(n), steps=[say(str(n), check=check), *steps]) for n in range(20)]
        evals = Evals(agent=echo, suites=[Suite("s", cases=cases)], gate=eval(os.environ["GATE"]))
        """,
    )
    result = project.run("app", "run", "--entry", "app.py", "--json", env={"GATE": "0.85"}, code=0)
    assert result.outcomes == ["pass"] * 17 + ["fail"] * 3
    assert [step["outcome"] for step in result.attempts[19]["steps"]] == ["fail", "pass"]
    out = project.run("app", "run", "--entry", "app.py", env={"GATE": "0.9"}, code=1).out
    assert "over the suite, gate of 90% on the pass rate: not met" in out
    project.run("app", "run", "--entry", "app.py", env={"GATE": "{'length': 1.5}"}, code=0)
    regraded = project.run("regrade", "--json", env={"GATE": "0.85"}, code=0)
    assert regraded.outcomes == result.outcomes


def test_a_check_that_gives_no_plain_yes_does_not_pass(project):
    project.source(
        "app.py",
        """
        import re
        from fairtrial.app import *

        checks = [
            lambda turn: re.search("h", turn.text),
            lambda turn: re.search("order", turn.text),
            lambda turn: (word in turn.text for word in ["order"]),
        ]
        cases = [Case(str(n), steps=[say("hi", check=check)]) for n, check in enumerate(checks)]
        evals = Evals(agent=echo, suites=[Suite("s", cases=cases)])
        """,
    )
    assert project.run("app", "run", "--entry", "app.py", "--json").outcomes == ["pass", "fail", "infra error"]


def test_a_missing_score_is_not_zero_where_the_gate_is_below_it(project):
    project.evals("""
        @evaluate("it", agent=function(echo), cases=[{"key": "a"}, {"key": "b"}], gate={"reward": -1})
        async def _(c, case):
            c.score("reward", 0 if case["key"] == "a" else float("nan"))
    """)
    assert "nothing says how bad it could have been" in project.run("run", code=1).out


def test_a_judge_takes_a_reference_answer_and_gives_a_score(project, model):
    model.script = lambda request: ("final_result", {"reason": "So it is.", "passed": "Is brief" not in request.text})
    project.evals("""
        for provider in ("anthropic", "openai", "google"):
            @evaluate(provider, agent=function(echo), judge=Judge(f"{provider}:m", temperature=0, max_tokens=321))
            async def _(c):
                await c.send("q")
                verdict = await c.judge("Good?", expected={"city": "Lyon"}, criteria=["Is right", "Is brief"])
                assert (verdict.passed, verdict.score) == (False, 0.5)

        @evaluate("function", agent=function(echo), judge=lambda request: len(request.expected) / 4)
        async def _(c):
            await c.send("q")
            verdicts = [await c.judge("Good?", expected=text) for text in ("abc", "abcd")]
            assert [(each.passed, each.score) for each in verdicts] == [(False, 0.75), (True, 1)]
    """)
    for command in ("run", "regrade"):
        project.run(command, code=0)
    assert len(model.requests) == 6
    assert all(
        '"temperature": 0' in each.text and ": 321" in each.text and "Lyon" in each.text for each in model.requests
    )


@pytest.mark.parametrize(
    ("gate", "check", "on"),
    [(False, "True", "q"), ({"q": 0.1}, "c.n > 1", "q"), (False, "c.n > 1", "pass")],
)
def test_experiments_are_compared_on_what_their_evaluations_are_about(project, gate, check, on):
    project.evals(f"""
        for name in "ab":

            @evaluate(name, agent=function(echo), gate={gate}, runs=6)
            async def _(c):
                c.score("q", c.flags["q"] + c.n / 100)
                assert {check}
    """)
    for name, level in (("a", 0.8), ("b", 0.4)):
        project.source(f"experiments/x/{name}.py", f"experiment = Experiment(flags={{'q': {level}}})")
    [effect] = project.run("exp", "x", "--json", code=0).json["runs"][0]["comparisons"]
    assert (effect["on"], effect["effect"]) == (on, "made it worse" if on == "q" else "can't tell yet")


def test_a_plan_takes_no_price_from_attempts_that_crashed_at_once(project):
    project.evals("""
        def agent(prompt):
            return Reply(os.environ["MODEL"], usage=Usage(10, 1, usd=1))

        @evaluate("it", agent=function(agent), compare=Compare(variants=[Overlay("o", rules="x")]), runs=5, gate=False)
        async def _(c):
            assert await c.send("q")
    """)
    project.run("run", code=0)
    assert "cost unknown" in project.run("run", "--dry-run", code=0).out
    project.run("run", "--runs", 1, env={"MODEL": "m"}, code=0)
    assert "about $10.00" in project.run("run", "--dry-run", code=0).out
