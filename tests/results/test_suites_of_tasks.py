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


def test_evaluations_that_stop_by_themselves_are_pooled_on_every_round_that_all_ran(project):
    project.evals("""
        big = function(lambda prompt: "yes", id="big")
        cheap = function(lambda prompt, ctx: "no" if ctx.n > 4 and (ctx.n % 3 or prompt == "0") else "yes", id="cheap")
        with group("tasks", compare=Compare(control=big, variants=[cheap], margin=0.2), runs=until_decided(max=20)):
            for n in range(10):
                @evaluate(f"task {n}", gate=False)
                async def _(c, n=n):
                    expect(await c.send(str(n))).to_equal("yes")
    """)
    [run] = project.run("run", "--json", code=0).json["runs"]
    [suite] = run["comparisons"]
    rounds = [20 - each["cells"][0]["counts"]["skipped"] for each in run["evaluations"]]
    assert 4 < min(rounds) < max(rounds)
    assert (suite["effect"], suite["controlCounts"]["pass"]) == ("made it worse", 10 * min(rounds))
    assert f"the {min(rounds)} rounds that every evaluation ran" in suite["note"]


@pytest.mark.parametrize(
    ("score", "second_turn", "options", "code"),
    [
        (0.88, "ok", "margin=0.2, min_lift=-0.2), runs=until_decided(max=100)", 0),
        (0.9, "ok", "margin=0.1, min_lift=-0.1), runs=4", 1),
        (1, "ok", "min_lift=0.05), runs=8", 0),
        (1, "crash", "min_lift=0.05), runs=8", 1),
    ],
)
def test_min_lift_needs_evidence_and_no_loss_in_the_pass_rate(project, score, second_turn, options, code):
    project.evals(f"""
        old = function(lambda prompt: "0.9" if prompt == "first" else "ok", id="old")
        new = function(lambda prompt: "{score}" if prompt == "first" else "{second_turn}", id="new")

        @evaluate("it", gate=False, compare=Compare(control=old, variants=[new], on="s", {options})
        async def _(c):
            c.score("s", float((await c.send("first")).text))
            expect(await c.send("second")).to_equal("ok")
    """)
    assert ("not met" in project.run("run", code=code).out) == bool(code)


def test_tasks_with_agents_of_their_own_have_one_answer(project):
    declare(project, "compare=Compare(variants=[rule], min_lift=0.5), runs=3")
    project.edit("evals/a.eval.py", "environment=Env", "agent=function(agent, id=f'bot{n}'), environment=Env")
    project.source("experiments/e.py", "experiment = Experiment()")
    for command, variant in ((["run"], "rule"), (["exp", "e"], "e/rule")):
        [suite] = project.run(*command, "--json", code=0).json["runs"][0]["comparisons"]
        assert (suite["variant"], suite["effect"], suite["gate"]) == (variant, "helped", "pass")
        assert len(suite["evaluations"]) == 10


def test_agents_that_run_side_by_side_are_kept_apart_and_a_lone_task_is_told(project):
    declare(project, "compare=Compare(variants=[rule]), runs=3")
    agents = "[function(agent, id=name) for name in ['ab', 'a', *'cdefghij'][n]]"
    project.edit("evals/a.eval.py", "environment=Env", f"agent={agents}, environment=Env")
    told = "a/tasks/task 0: b/rule against b/no overlay is in no effect over several evaluations"
    assert told in project.run("run", code=0).out
    assert told in project.run("show", "--md").out
    [run] = project.run("show", "--json").json["runs"]
    assert [(each["variant"], len(each["evaluations"])) for each in run["comparisons"]] == [("a/rule", 2), ("rule", 8)]
    assert len(run["omissions"]) == 1


def test_experiments_are_paired_by_cell_or_say_why_not(project):
    declare(project, "runs=1")
    for name, agents in (("a", "noop(), function(echo)"), ("b", "function(echo), noop()"), ("c", "noop()")):
        project.source(f"experiments/x/{name}.py", f"experiment = Experiment(agent=[{agents}])")
    assert "x/c is not compared with x/a, since it has 1 cell against 2" in project.run("exp", "x", code=0).out
    comparisons = project.run("show", "--json").evaluations["task 0"]["comparisons"]
    assert len(comparisons) == 2
    for each in comparisons:
        assert each["control"].removeprefix("x/a") == each["variant"].removeprefix("x/b")


@pytest.mark.parametrize(("stops", "control", "variant"), [("c", "a", "b"), ("a", "b", "c")])
def test_an_experiment_that_stops_early_leaves_the_others_compared(project, stops, control, variant):
    declare(project, "runs=1")
    for name in "abc":
        options = "compare=Compare(variants=[Overlay('o', rules='x')]), runs=until_decided(max=4)" * (name == stops)
        project.source(f"experiments/x/{name}.py", f"experiment = Experiment({options})")
    [run] = project.run("exp", "x", "--json", code=0).json["runs"]
    assert (f"x/{control}", f"x/{variant}") in [(each["control"], each["variant"]) for each in run["comparisons"]]
    [omission] = run["omissions"]
    assert omission["reason"].startswith(f"x/{stops} is not compared with x/{control}, since until_decided stops it")


OPPOSED = """
    def agent(prompt, ctx):
        return "yes" if bool(ctx.environment.rules) == (int(prompt) < 6) else "no"

    with group("tasks", agent=function(agent), gate=False, OPTIONS):
        for n in range(12):
            @evaluate(f"task {n}")
            async def _(c, n=n):
                expect(await c.send(str(n))).to_equal("yes")
"""
RULE = "variants=[Overlay('rule', rules='x')]"


@pytest.mark.parametrize(
    ("compare", "effect"),
    [
        (f"{RULE}, margin=0.3", "no real difference"),
        ("control=Environment('a'), variants=[Environment('b', rules='x')]", "can't tell yet"),
    ],
)
def test_a_mean_does_not_hide_the_tasks_that_got_worse(project, compare, effect):
    project.evals(OPPOSED.replace("OPTIONS", f"compare=Compare({compare}), runs=8"))
    out = project.run("run", "--junit", "j.xml", code=0).out
    for text in (out, project.run("show", "--md").out, (project.root / "j.xml").read_text()):
        assert f"{effect}, but worse in 6 of 12 evaluations" in text
        assert "shown to be worse in a/tasks/task 6, a/tasks/task 7" in text
    [suite] = project.run("show", "--json").json["runs"][0]["comparisons"]
    assert (suite["effect"], len(suite["worseIn"]), len(suite["betterIn"])) == (effect, 6, 6)


ENVIRONMENTS = "compare=Compare(control=Environment('a'), variants=[Environment('b', rules='x')])"


@pytest.mark.parametrize(
    ("options", "command", "check"),
    [
        (f"{ENVIRONMENTS}, runs=10", ["run"], "assert luck < 0.5"),
        (f"{ENVIRONMENTS}, runs=until_decided(max=10)", ["run"], "assert luck < 0.5"),
        (f"{ENVIRONMENTS}, runs=10", ["run"], "c.score('s', luck)"),
        ("runs=10", ["exp", "x"], "assert luck < 0.5"),
    ],
)
def test_identical_arms_are_worse_in_no_task(project, options, command, check):
    project.evals(f"""
        import random

        def agent(prompt, ctx):
            return str(random.Random(f"1 {{prompt}} {{ctx.environment.name}} {{ctx.n}}").random())

        with group("tasks", agent=function(agent), gate=False, {options}):
            for n in range(80):
                @evaluate(f"task {{n}}")
                async def _(c, n=n):
                    luck = float((await c.send(str(n))).text)
                    {check}
    """)
    for name in "ab":
        project.source(f"experiments/x/{name}.py", f"experiment = Experiment(environment=Environment('{name}'))")
    [run] = project.run(*command, "--json", code=0).json["runs"]
    own = [each["comparisons"][0] for each in run["evaluations"]]
    effects = {each["effect"] for each in own} | {metric["effect"] for each in own for metric in each["metrics"]}
    assert effects & {"made it worse", "helped", "lower"}, "The seed must make some task differ by chance."
    [suite] = run["comparisons"]
    assert (suite["worseIn"], suite["betterIn"]) == ([], [])


def test_the_movers_show_both_directions_when_no_task_is_decided(project):
    project.evals(OPPOSED.replace("OPTIONS", f"compare=Compare({RULE}), runs=3"))
    out = project.run("run", code=0).out
    assert ("+100  a/tasks/task 0" in out, "-100  a/tasks/task 6" in out, "but worse" in out) == (True, True, False)
