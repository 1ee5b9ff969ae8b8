"""One effect over the evaluations that share a `Compare`."""

import pytest

TASKS = """
    def agent(prompt, ctx):
        note(prompt)
        is_told = "Be exact." in ctx.environment.rules and prompt in ctx.environment.rules
        return "yes" if is_told or "SAME" in os.environ else "no"

    rule = Overlay("rule", rules="Be exact.")
    with group("tasks", agent=function(agent), gate=False, OPTIONS):
        for n in range(10):
            @evaluate(f"task {n}", environment=Environment(f"repo{n}", rules=f"own{n}"))
            async def _(c, n=n):
                expect(await c.send(f"own{n}")).to_equal("yes")
"""


def declare(project, options):
    project.evals(TASKS.replace("OPTIONS", options))


def test_ten_small_tasks_have_one_answer(project):
    declare(project, "compare=Compare(variants=[rule], min_lift=0.5), runs=3")
    [prospect] = project.run("run", "--dry-run", "--json", code=0).json["comparisons"]
    assert (prospect["attempts"], prospect["usd"]) == (60, None)
    assert 0.2 < prospect["detectableLift"] < 0.5
    out = project.run("run", code=0).out
    assert "likely to detect a lift of" in out
    assert (out.count("helped"), out.count("can't tell yet"), "too few" in out) == (1, 0, False)
    assert "+100  a/tasks/task 0 (0% → 100%)" in out
    [run] = project.run("show", "--json").json["runs"]
    [suite] = run["comparisons"]
    assert (suite["effect"], suite["lift"], suite["gate"], len(suite["evaluations"])) == ("helped", 1, "pass", 10)
    assert [cell["environment"] for cell in run["evaluations"][0]["cells"]] == ["repo0", "repo0+rule"]

    assert "min_lift of +50 points: not met" in project.run("run", "--junit", "j.xml", env={"SAME": ""}, code=1).out
    assert 'failures="1"' in (project.root / "j.xml").read_text()


@pytest.mark.parametrize(("env", "effect"), [({}, "helped"), ({"SAME": ""}, "no real difference")])
def test_a_suite_stops_as_one_and_survives_a_resume(project, env, effect):
    declare(project, "compare=Compare(variants=[rule], margin=0.2), runs=until_decided(max=20)")
    project.run("run", "--max-attempts", 7, env=env, code=3)
    [run] = project.run("run", "--resume", "--max-attempts", 400, "--json", env=env, code=0).json["runs"]
    assert run["comparisons"][0]["effect"] == effect
    sizes = {cell["counts"]["skipped"] for each in run["evaluations"] for cell in each["cells"]}
    assert len(sizes) == 1
    assert len(project.lines("ledger")) == 20 * (20 - sizes.pop()) <= 160


def test_tasks_that_stop_together_need_the_same_runs(project):
    declare(project, "compare=Compare(variants=[rule]), runs=until_decided(max=20)")
    project.edit("evals/a.eval.py", "environment=Env", "runs=until_decided(max=5 + n), environment=Env")
    assert "share a Compare of overlays, so they stop together" in project.run("run", code=2).err


def test_shared_agents_get_one_effect_and_experiments_take_an_overlay(project):
    declare(project, "runs=3")
    project.source("experiments/x/a.py", "experiment = Experiment()")
    project.source("experiments/x/b.py", "experiment = Experiment(overlay=Overlay('rule', rules='Be exact.'))")
    [suite] = project.run("exp", "x", "--json", code=0).json["runs"][0]["comparisons"]
    assert (suite["effect"], len(suite["movers"])) == ("helped", 5)

    declare(project, "runs=3, compare=Compare(control=function(lambda p: 'yes', id='big'), variants=[noop()])")
    [suite] = project.run("run", "--json", code=0).json["runs"][0]["comparisons"]
    assert (suite["control"], suite["variant"], suite["effect"]) == ("big", "noop", "made it worse")


def test_the_example_shows_that_its_skill_helps(boxed):
    boxed.copy_example("acme-skill")
    [suite] = boxed.run("run", "--json", code=0).json["runs"][0]["comparisons"]
    assert (suite["on"], suite["effect"], suite["gate"]) == ("tests", "helped", "pass")
