"""`--case`, `--where` and `--failed`, through the real command."""

import shutil

import pytest

CASES = """
    CASES = [
        {"key": "a", "language": "fr", "level": 1, "hard": False, "topics": ["tax", "law"], "meta": {"by": "x=y"}},
        {"key": "b", "language": "fr", "level": 2.0, "hard": True, "topics": [], "owner": None},
        {"key": 7, "language": "de", "level": 2, "hard": "TRUE", "topics": ["tax"]},
    ]

    async def attempt(c, name):
        agent = (await c.send("who")).text
        note(f"{agent}:{name}")
        if Path(f"../failing/{agent}:{name}!").exists():
            raise InfraError("down")
        assert not Path(f"../failing/{agent}:{name}").exists()

    @evaluate("many", cases=CASES, tags=["big"])
    async def _(c, case):
        await attempt(c, case["key"])

    @evaluate("other", cases=[{"key": "z", "language": "en"}])
    async def _(c, case):
        await attempt(c, case["key"])

    @evaluate("plain")
    async def _(c):
        await attempt(c, "plain")
"""
NAMED = "def named(name):\n    return function(lambda prompt: name, id=name)\n"


@pytest.fixture
def project(project):
    project.config("agent=named('p'), profiles={'two': Profile(agent=[named('q'), named('r')])}", before=NAMED)
    project.evals(CASES)
    project.source("experiments/base.py", f"{NAMED}experiment = Experiment(agent=named('e'))")
    return project


def fail(project, names):
    """By files that are only tested for, which an experiment does not count as inputs."""
    shutil.rmtree(project.root.parent / "failing", ignore_errors=True)
    for name in names.split():
        project.write(f"../failing/{name}", "")


def ran(project, *arguments, code=0):
    """The agent and case of each attempt that the command really made."""
    before = len(project.lines("ledger"))
    project.run(*arguments, code=code)
    return " ".join(sorted(project.lines("ledger")[before:]))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--case a --case z", "p:a p:z"),
        ("--case 7 --runs 2", "p:7 p:7"),
        ("--where language=fr --where level=2", "p:b"),
        ("--where language=de --where language=en", "p:7 p:z"),
        ("--where hard=true", "p:7 p:b"),
        ("--where hard=False", "p:a"),
        ("--where topics=tax", "p:7 p:a"),
        ("--where owner=null", "p:b"),
        ("--where meta.by=x=y", "p:a"),
        ("many --tag big --case a --case 7 --where level=2 --profile two", "q:7 r:7"),
    ],
)
def test_cases_are_chosen_by_key_and_by_field(project, arguments, expected):
    assert ran(project, "run", *arguments.split()) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--case a --case zz", "has the case 'zz'. Did you mean 'z'?"),
        ("many --case z", "No selected evaluation has the case 'z'"),
        ("--where langage=fr", "field 'langage'. Did you mean 'language'"),
        ("--where language=fr --where language=eng", "language=eng. Did you mean 'en'"),
        ("--where hard=1", "has hard=1"),
        ("--where level=sNaN", "has level=sNaN"),
        ("--where language", "takes FIELD=VALUE"),
        ("--case a --where level=2", "No evaluation matches all of: --case a --where level=2"),
        ("plain --case a", "no selected evaluation has any"),
        ("--failed", "There are no runs"),
    ],
)
def test_what_matches_nothing_is_an_error(project, arguments, message):
    assert message in project.run("run", *arguments.split(), code=2).err
    assert not project.runs


def test_a_selection_is_told_and_holds_through_a_resume_and_a_regrade(project):
    project.evals("@evaluate('cannot run', cases=[{'key': 'k'}])\nasync def _(c):\n    pass\n", "b")
    assert "2 attempts · selection: --where language=fr" in project.run("run", "--where", "language=fr", "--dry").out
    assert ran(project, "run", "--where", "language=fr", "--max-attempts", 1, code=3) == "p:a"
    assert "cases cannot change" in project.run("run", "--resume", "--case", "b", code=2).err
    assert ran(project, "run", "--resume", "--max-attempts", 9) == "p:b"
    regraded = project.run("regrade", "--json", code=0)
    assert ([each["case"] for each in regraded.attempts], list(regraded.evaluations)) == (["a", "b"], ["many"])
    assert "selection: --where language=fr" in project.run("show").out


def test_an_experiment_adopts_from_a_selection_of_its_cases(project):
    assert ran(project, "exp", "base", "--case", "a") == "e:a"
    assert ran(project, "exp", "base", "--where", "language=fr") == "e:b"


def test_each_experiment_may_bring_its_own_cases(project):
    for name in ("x", "y"):
        options = f"agent=named({name!r}), evals='a/other', cases=[{{'key': {name!r}}}]"
        project.source(f"experiments/own/{name}.py", f"{NAMED}experiment = Experiment({options})")
    assert ran(project, "exp", "own", "--case", "y") == "y:y"


def test_failed_runs_exactly_what_failed_with_that_runs_options(project):
    fail(project, "q:a r:7! r:plain")
    project.run("run", "--profile", "two", code=1)
    first = project.runs[0].name
    assert f"3 attempts · selection: what failed in {first}" in project.run("run", "--failed", "--dry").out
    fail(project, "q:a")
    assert ran(project, "run", "--failed", code=1) == "q:a r:7 r:plain"
    assert ran(project, "run", "--failed", "--runs", 2, code=1) == "q:a q:a"
    assert ran(project, "run", "--failed", first, "--tag", "big", "--where", "level=2") == "r:7"

    nothing = project.run("run", "--failed", code=0)
    assert f"Nothing failed in {project.runs[-1].name}" in nothing.out
    assert project.run("run", "--failed", "--json", code=0).json["runs"] == []
    assert project.run("run", "--failed", "--json", "--dry", code=0).json["counts"]["attempts"] == 0
    assert "Nothing matches 'lastest'" in project.run("run", "--failed", "lastest", code=2).err
    assert len(project.runs) == 4


def test_a_word_after_failed_that_is_no_run_is_a_filter(project):
    fail(project, "p:a p:plain")
    project.run("run", code=1)
    assert "Its failures are in: a/many, a/plain" in project.run("run", "--failed", "other", code=2).err
    assert "No run starts with" in project.run("run", "--failed", "19990101T00", code=2).err
    assert ran(project, "run", "--failed", "plain", code=1) == "p:plain"


def test_failed_keeps_the_agent_flag_and_another_agent_tries_the_same_cases(project):
    fail(project, ":b")
    project.run("run", "--agent", "noop", code=1)
    assert ran(project, "run", "--failed", code=1) == ":b"
    fail(project, "p:z")
    project.run("run", code=1)
    assert ran(project, "run", "--failed", "--agent", "noop") == ":z"


def test_a_failed_run_resumes_and_regrades_without_its_source(project):
    fail(project, "p:a p:b p:z")
    project.run("run", code=1)
    fail(project, "")
    assert ran(project, "run", "--failed", "--max-attempts", 1, code=3) == "p:a"
    assert "that run did not pass" in project.run("run", "--failed", code=2).err
    shutil.rmtree(project.runs[0])
    assert "cannot change" in project.run("run", "--resume", "--failed", project.runs[0].name, code=2).err
    assert ran(project, "run", "--failed", "--resume", "--max-attempts", 9) == "p:b p:z"
    fail(project, "p:b")
    assert project.run("regrade", "--json", code=1).outcomes == ["pass", "fail", "pass"]
    assert ran(project, "run", "--failed", code=1) == "p:b"


def test_failures_that_the_project_no_longer_has_are_named(project):
    fail(project, "p:a p:z")
    project.run("run", code=1)
    project.edit("evals/a.eval.py", '"key": "z"', '"key": "y"')
    assert "no longer has them: a/other (z)" in project.run("run", "--failed", "--dry", code=0).err
    project.edit("fairtrial.config.py", "named('p')", "named('new')")
    assert "no longer has: a/many (p/" in project.run("run", "--failed", code=2).err


def test_an_experiments_failures_execute_and_are_never_adopted(project):
    fail(project, "e:a e:z")
    project.run("exp", "base", code=1)
    fail(project, "")
    assert ran(project, "run", "--failed") == "e:a e:z"
    assert ran(project, "exp", "base", code=1) == ""
    assert ran(project, "exp", "--failed", "base", "a/other") == "e:z"
    project.run("exp", "base", code=1)
    assert ran(project, "exp", "base", "--failed", "a/many") == "e:a"
    assert ran(project, "exp", "--rerun", "base", "a/other", code=1) == "e:z"


def test_a_suites_failures_run_again(project):
    for folder in ("evals", "experiments"):
        shutil.rmtree(project.root / folder)
    (project.root / "fairtrial.config.py").unlink()
    project.source(
        "app.py",
        """
        from fairtrial.app import *

        def agent(prompt, ctx):
            note(prompt)
            assert prompt == "good" or Path("mended").exists()

        cases = [Case(name, steps=[say(name)]) for name in ("good", "bad")]
        evals = Evals(agent=agent, suites=[Suite("s", cases=cases)])
    """,
    )
    project.run("app", "run", "--entry", "app.py", code=1)
    project.write("mended", "")
    assert "only --case narrows" in project.run("run", "--failed", "--tag", "x", code=2).err
    assert ran(project, "run", "--failed") == "bad"


@pytest.mark.parametrize("runs", ["1", "until_decided(max=4)"])
def test_no_effect_comes_of_picking_what_failed(project, runs):
    (project.root / "evals/a.eval.py").unlink()
    project.evals(f"""
        arms = [function(echo, id=name) for name in ("control", "variant")]
        compare = Compare(control=arms[0], variants=arms[1:], min_lift=0.1)

        @evaluate("it", compare=compare, cases=[{{"key": n}} for n in range(12)], runs={runs})
        async def _(c, case):
            assert Path("lucky").exists()
    """)
    project.run("run", code=1)
    project.write("lucky", "")
    again = project.run("run", "--failed", "--json", code=0).evaluations["it"]
    assert (again["comparisons"], [cell["outcome"] for cell in again["cells"]]) == ([], ["not gated", "pass"])

    source, selection = (run.name for run in project.runs)
    project.run("regrade", code=0)
    for pair in ((source, selection), (selection, source), (source, "latest")):
        out = project.run("compare", *pair, code=0).out
        assert "helped" not in out and "made it worse" not in out
        assert "no effect is called" in out
    assert "fixed" in project.run("compare", source, selection, "--md").out
    assert "cannot show a regression" in project.run("compare", source, selection, "--fail-on-regression", code=2).err
