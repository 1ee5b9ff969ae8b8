"""The pull-request gate where attempts are few, lacking or spread over the cases of application suites."""

import pytest
from support.repository import commit, git

AGAINST = ("compare", "--fail-on-regression", "--against", "main")


def base_and_head(project, command, base, head):
    commit(project)
    project.run(*command, env=base)
    git(project, "switch", "-c", "change")
    commit(project)
    project.run(*command, env=head)


def write_suites(project, check, sizes, options="gate=False"):
    project.write("pyproject.toml", '[tool.fairtrial]\nentry = "suites.py"\n')
    project.source(
        "suites.py",
        f"""
        from fairtrial.app import *

        def agent(message):
            if message in os.getenv("DOWN", "").split():
                raise InfraError("a blip")
            assert message not in os.getenv("CRASH", "").split()
            return message

        def cases(suite, count):
            check = lambda turn, ctx: {check}
            return [Case(f"c{{n}}", steps=[say(f"{{suite}}{{n}}", check=check)]) for n in range(count)]

        evals = Evals(agent=agent, {options}, suites=[Suite(name, cases=cases(name, n)) for name, n in {sizes}.items()])
        """,
    )


def test_a_large_suite_does_not_hide_a_small_one(project):
    write_suites(project, "turn.text not in os.environ['BAD'].split()", {"a": 12, "b": 60})
    bad = [" ".join(f"{suite}{n}" for n in numbers) for suite, numbers in (("b", range(12)), ("a", range(12)))]
    base_and_head(project, ["app", "run"], {"BAD": bad[0]}, {"BAD": bad[1]})
    result = project.run(*AGAINST, "--json", code=1).json
    assert result["overall"]["lift"] == 0
    assert [each["cell"] for each in result["regressions"]] == ["cases of a"]
    assert {each["suite"]: each["comparison"]["effect"] for each in result["suites"]} == {
        "a": "made it worse",
        "b": "helped",
    }
    markdown = project.run(*AGAINST, "--md", code=1).out
    assert "| The suite a | made it worse |" in markdown and "b/c59" not in markdown


@pytest.mark.parametrize(("base", "head", "code"), [("a1", "", 0), ("", "a1", 0), ("", "a1 a2 a3 a4", 3)])
def test_uncounted_cases_are_a_share_of_their_suite(project, base, head, code):
    write_suites(project, "True", {"a": 30})
    base_and_head(project, ["app", "run"], {"DOWN": base}, {"DOWN": head})
    project.run(*AGAINST, code=code)


def test_a_crashed_case_lowers_its_suites_mean_everywhere(project):
    write_suites(project, "ctx.score('q', 0.9)", {"a": 4}, "gate={'q': 0.7}")
    assert "q 0.45" in project.run("app", "run", env={"CRASH": "a2 a3"}, code=1).out
    assert "q 0.45" in project.run("show", "--md").out
    score = project.run("show", "--json").json["runs"][0]["scores"]["q"]
    assert (score["mean"], score["n"], score["missing"]) == (0.45, 2, 2)
    assert "0.45" in project.run("query", "select avg(mean) from score_means", code=0).out


def test_one_case_that_means_the_opposite_does_not_hide_a_score(project):
    better = "'lower' if turn.text == 'a0' else 'higher'"
    write_suites(project, f"ctx.score('q', float(os.environ['Q']), better={better})", {"a": 20})
    base_and_head(project, ["app", "run"], {"Q": "0.9"}, {"Q": "0.2"})
    assert "The score q got worse" in project.run(*AGAINST, code=1).out


def test_a_check_may_give_a_reason(project):
    write_suites(project, "(turn.text == 'a0', 'not the first')", {"a": 2}, "gate='all'")
    result = project.run("app", "run", code=1)
    assert "not the first" in result.out and "1 of 2 passed" in result.out


def write_evaluation(project, runs):
    project.source("experiments/ci.py", "experiment = Experiment()")
    project.evals(f"""
        def agent(prompt, ctx):
            if ctx.n == 1 and Path("../down").exists():
                raise InfraError("a blip")
            if os.getenv("DOWN"):
                raise InfraError("an outage")
            assert ctx.n != int(os.getenv("CRASH", 0))
            return prompt

        @evaluate("it", agent=function(agent), runs={runs}, gate=False)
        async def _(c):
            await c.send("q")
            c.score("words", int(os.getenv("WORDS", 100)) + c.n, better="lower")
    """)


def test_a_crash_in_the_base_does_not_clear_a_worse_head(project):
    write_evaluation(project, 20)
    base_and_head(project, ["run"], {"CRASH": "1"}, {"WORDS": "1000"})
    assert "The score words looks much worse" in project.run(*AGAINST, code=3).out


def test_a_retry_of_what_the_base_lacked_is_no_gap(project):
    write_evaluation(project, 20)
    project.write("../down", "")
    commit(project)
    project.run("exp", "ci", code=0)
    (project.root / "../down").unlink()
    git(project, "switch", "-c", "change")
    project.run("exp", "ci", code=0)
    assert project.run(*AGAINST, "--json", code=0).json["sharedAttempts"] == 19


def test_a_head_that_looks_worse_on_too_few_attempts_is_not_green(project):
    write_evaluation(project, 2)
    base_and_head(project, ["run"], {}, {"WORDS": "1000"})
    assert "too few for any test" in project.run(*AGAINST, code=3).out


def test_mending_what_is_broken_in_the_base_can_be_allowed(project):
    write_evaluation(project, 6)
    base_and_head(project, ["run"], {"DOWN": "1"}, {})
    assert "--allow-missing a/it" in project.run(*AGAINST, code=3).out
    project.run(*AGAINST, "--allow-missing", "a/it", code=0)


def test_a_run_of_a_fix_that_was_put_away_does_not_clear_the_commit(project):
    write_evaluation(project, 8)
    project.write("README.md", "one")
    base_and_head(project, ["run"], {}, {"WORDS": "1000"})
    project.edit("evals/a.eval.py", "gate=False", "gate=False, tags=['fixed']")
    project.run("run", code=0)
    project.run(*AGAINST, code=0)
    git(project, "stash")
    project.write("README.md", "two")
    project.run(*AGAINST, code=1)
