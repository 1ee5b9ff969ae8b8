"""A suite can be decided in one round. That must not pass what more rounds would have failed."""

import pytest

SUITE = """
    bot = function(lambda prompt, ctx: "on" if ctx.environment.rules else "off")
    skill = Overlay("skill", rules="Be brief.")

    with group("g", agent=bot, compare=Compare(variants=[skill], {compare}), runs=until_decided(max=10), gate={gate}):
        for task in range(10):

            @evaluate(f"t{{task}}")
            async def _(c, task=task):
                on = (await c.send("q")).text == "on"
                {checks}
"""


@pytest.mark.parametrize(("broken", "code"), [(0, 0), (2, 1), (5, 1)])
def test_a_better_score_does_not_stop_a_run_whose_pass_rate_is_falling(project, broken, code):
    checks = f"c.score('words', 100 - 60 * on + task + c.n, better='lower'); assert not (on and task < {broken})"
    project.evals(SUITE.format(compare="on='words', min_lift=10", gate=False, checks=checks))
    result = project.run("run", "--json", code=code)
    [effect] = result.json["runs"][0]["comparisons"]
    assert effect["effect"] == "helped"
    assert effect["variantCounts"]["pass"] + effect["variantCounts"]["fail"] < 100


def test_a_fall_of_the_pass_rate_is_printed_even_when_it_proves_nothing(project):
    checks = "c.score('words', 100 - 60 * on + task, better='lower'); assert not (on and task < 1)"
    project.evals(SUITE.format(compare="on='words'", gate=False, checks=checks))
    assert "pass rate 100% → 90%: can't tell yet" in project.run("run", code=0).out


def test_a_tasks_gate_on_a_mean_gets_four_attempts(project):
    checks = "c.score('q', 0.2 if not on else 0.9 if task or c.n % 2 else 0)"
    project.evals(SUITE.format(compare="on='q'", gate={"q": 0.8}, checks=checks))
    result = project.run("run", "--json", code=1)
    assert [each["cells"][1]["scores"]["q"]["n"] for each in result.evaluations.values()] == [4] * 10


def test_two_arms_that_always_crash_meet_no_gate(project):
    project.evals(SUITE.format(compare="margin=0.1, min_lift=-0.1", gate=False, checks="assert on"))
    project.edit("evals/a.eval.py", '"on" if ctx.environment.rules else "off"', "os.environ['MODEL']")
    assert "both arms ended in an error, such as: KeyError: 'MODEL'" in project.run("run", code=3).out


def test_more_attempts_are_not_advised_when_only_a_margin_could_settle_it(project):
    project.evals(SUITE.format(compare="", gate=False, checks="assert True"))
    result = project.run("run", code=0)
    assert "would settle it" not in result.out
    assert "only a Compare with a margin" in result.out


def test_two_arms_with_nothing_counted_leave_the_gate_open(project):
    project.evals(SUITE.format(compare="min_lift=-0.1", gate=False, checks="raise InfraError('down')"))
    result = project.run("run", "--runs", 1, "--json", code=3)
    assert result.json["runs"][0]["comparisons"][0]["gate"] == "infra error"


def test_a_regrade_under_another_gate_keeps_the_stop(project):
    project.evals(SUITE.format(compare="min_lift=0.2", gate=False, checks="assert on"))
    project.run("run", code=0)
    project.edit("evals/a.eval.py", "gate=False", "gate=0.8")
    assert project.run("regrade", "--json", code=0).json["runs"][0]["comparisons"][0]["effect"] == "helped"


def test_a_lift_that_may_yet_reach_min_lift_does_not_stop_the_run(project):
    checks = "assert on and (task < 7 or c.n > 1)"
    project.evals(SUITE.format(compare="min_lift=0.8", gate=False, checks=checks))
    [effect] = project.run("run", "--json", code=0).json["runs"][0]["comparisons"]
    assert effect["variantCounts"]["pass"] == 17
