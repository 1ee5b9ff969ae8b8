"""`Compare` and `fairtrial compare`, through the real command."""

import pytest

ARMS = """
    def arm(name, script):
        async def agent(prompt, ctx):
            note(f"{name}{ctx.n}")
            await asyncio.sleep(0.3 if script[(ctx.n - 1) % len(script)] == "F" else 0)
            if script[(ctx.n - 1) % len(script)] == "e":
                raise InfraError("the database is down")
            return {"p": "yes", "f": "no", "F": "no"}[script[(ctx.n - 1) % len(script)]]
        return function(agent, id=name)

    def declare(control, *variants, min_lift=None, **options):
        arms = [arm(name, script) for name, script in zip("vw", variants)]

        @evaluate("it", compare=Compare(control=arm("c", control), variants=arms, min_lift=min_lift), **options)
        async def _(c):
            expect(await c.send("?")).to_equal("yes")
"""


def declare(project, arguments):
    project.evals(f"{ARMS}\n    declare({arguments})")


def test_four_a_side_are_interleaved_and_the_control_is_not_gated(project):
    declare(project, "'f', 'p'")
    result = project.run("run", "--concurrency", 1, "--json", code=0)
    assert project.lines("ledger") == ["c1", "v1", "v2", "c2", "c3", "v3", "v4", "c4"]
    [comparison] = result.evaluations["it"]["comparisons"]
    assert (comparison["effect"], comparison["lift"]) == ("helped", 1)
    assert comparison["interval"][0] > 0
    assert " to +100), p=0.008" in project.run("show").out
    assert "| not gated | evals/a.eval.py › it | c/empty" in project.run("show", "--md").out
    too_few = project.run("run", "--runs", 3, "-v", code=0).out
    assert "+100 points · 3 of 3 passed" in too_few
    assert ("set runs=4" in too_few, "would settle" in too_few, "until_decided" in too_few) == (True, False, False)
    assert project.run("run", "c/empty", "--json", code=0).evaluations["it"]["outcome"] == "not gated"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("'f', 'p', min_lift=0.5", 0),
        ("'f', 'pppf', min_lift=0.8, runs=8", 1),
        ("'pf', 'pppf', min_lift=0.2", 1),
        ("'p', 'p', min_lift=-0.1", 0),
        ("'f', 'pppe', min_lift=0.8, runs=8", 3),
    ],
)
def test_min_lift_gates(project, arguments, code):
    declare(project, f"{arguments}, gate=False")
    assert "min_lift of" in project.run("run", code=code).out


def test_min_lift_goes_by_the_attempts_that_decided(project):
    declare(
        project, "'fffff' + 'p' * 15, 'p', 'fffff' + 'p' * 15, min_lift=0.5, runs=until_decided(max=20), gate=False"
    )
    decided, _ = project.run("run", "--json", code=1).evaluations["it"]["comparisons"]
    assert (decided["effect"], decided["lift"], decided["gate"]) == ("helped", 1, "pass")


def test_until_decided_takes_attempts_in_planned_order_and_survives_a_resume(project):
    declare(project, "'Ffpfffff', 'p', 'pf', runs=until_decided(max=10), gate=False")
    project.run("run", "--max-attempts", 8, code=3)
    result = project.run("run", "--resume", "--max-attempts", 30, "--json", code=0)
    evaluation = result.evaluations["it"]
    assert [each["effect"] for each in evaluation["comparisons"]] == ["helped", "can't tell yet"]
    assert [cell["counts"]["skipped"] for cell in evaluation["cells"]] == [0, 4, 0]
    assert len(project.lines("ledger")) == len(set(project.lines("ledger"))) == 26


def test_a_decided_comparison_passes_its_gate_with_the_rest_skipped(project):
    declare(project, "'f', 'p', runs=until_decided(max=20)")
    result = project.run("run", "--json", code=0)
    assert result.json["counts"].items() >= {"pass": 4, "fail": 4, "skipped": 32}.items()
    project.run("run", "--resume", project.runs[0].name, code=0)
    assert len(project.lines("ledger")) == 8


def test_two_runs(project):
    project.evals("""
        @evaluate("cases", agent=function(echo), cases=[{"key": f"k{n}|<b>@you"} for n in range(12)])
        async def _(c, case):
            assert int(case["key"][1:].partition("|")[0]) not in eval(os.environ["BROKEN"])
    """)
    for broken in ("[11]", "[11, 0]", "range(10)"):
        project.run("run", env={"BROKEN": broken}, code=1)
    small = project.run("compare", "latest~2", "latest~1", "--fail-on-regression", code=0).out
    assert "can't tell yet" in small
    assert "broke  k0|" in small

    project.run("compare", code=0)
    result = project.run("compare", "--fail-on-regression", "--json", code=1).json
    assert result["overall"]["effect"] == "made it worse"
    assert [flip["direction"] for flip in result["rows"][0]["flips"]] == ["broke"] * 9 + ["fixed"]
    markdown = project.run("compare", "--md", code=0).out
    assert "## fairtrial: made it worse" in markdown
    assert "| fixed | a/cases | k11\\|&lt;b&gt;@&#8203;you |" in markdown
    assert "same run" in project.run("compare", "latest", "latest", code=2).err
