"""Selecting experiments, and never paying twice for the same attempt."""

import shutil

import pytest
from support import needs

AGENT = """
    def agent(prompt, ctx):
        note(prompt, "../calls")
        if Path(f"../crash-{ctx.n}").exists():
            raise ConnectionError
        return prompt
"""
EXPERIMENT = "experiment = Experiment(agent=function(agent), runs=1)"


@pytest.fixture
def project(project):
    needs.program("bwrap")
    project.source("the_agent.py", AGENT)
    for name, evaluation in (("a", "one"), ("b", "two")):
        body = f"async def _(c):\n    expect(await c.send('{name}')).to_equal('{name}')"
        project.evals(f"@evaluate('{evaluation}')\n{body}", name)
    project.source("experiments/main.py", f"from the_agent import agent\n{EXPERIMENT}")
    return project


def calls(project, *arguments, code=0):
    """The prompts that one `exp` sent to the agent."""
    before = len(project.lines("../calls"))
    project.run("exp", "main", *arguments, code=code)
    return "".join(sorted(project.lines("../calls")[before:]))


def reasons(project):
    plan = project.run("exp", "main", "--dry", "--json", code=0).json
    attempts = [each for evaluation in plan["evaluations"] for cell in evaluation["cells"] for each in cell["attempts"]]
    return [each["reason"] for each in attempts if each["action"] == "execute"]


def test_five_calls_cold_none_warm_and_three_more_for_eight(project):
    project.edit("experiments/main.py", "runs=1", "runs=5, evals=['b/']")
    assert calls(project) == "bbbbb"
    first = project.run("show", "--json").attempts
    assert calls(project) == ""
    project.edit(
        "experiments/main.py", "runs=5", "runs=8, description='more', labels={'a': 1}, budget=Budget(attempts=3)"
    )
    assert calls(project) == "bbb"
    carried = [attempt["carriedFrom"] for attempt in project.run("show", "--json").attempts]
    assert carried == [attempt["id"] for attempt in first] + [None] * 3
    assert project.run("query", "SELECT passed FROM pass_rates", "--json").json == [{"passed": 8}]
    assert "Left out: 5 adopted attempts" in project.run("compare", code=0).out


def test_the_model_of_a_real_agent_is_an_input(project, model):
    project.source(
        "experiments/main.py", "experiment = Experiment(agent=claude_code('one'), evals='b', egress='deny-all')"
    )
    model.script = ["b"]
    for _ in range(2):
        calls(project)
    assert model.answered == 1
    project.edit("experiments/main.py", "'one'", "'two'")
    assert reasons(project) == ["changed: model"]


def test_only_passes_and_fails_are_adopted_and_rerun_chooses(project):
    project.edit("experiments/main.py", "runs=1", "runs=4, evals=['b/'], concurrency=1")
    project.edit("evals/b.eval.py", "to_equal('b')", "to_equal('b' * (c.n != 2))")
    project.write("../crash-3", "")
    assert calls(project, "--max-attempts", 3, code=1) == "bbb"
    assert reasons(project) == ["earlier attempt: infra error", "earlier attempt: skipped"]
    (project.root / "../crash-3").unlink()
    assert calls(project, code=1) == "bb"
    assert calls(project, "--rerun", "b/", code=1) == "b"
    assert calls(project, "--rerun", "all", code=1) == "bbbb"


def test_setup_and_teardown_run_once_and_only_if_something_executes(project):
    hooks = "setup=lambda: note('up', '../calls'), teardown=lambda: note('down', '../calls')"
    project.edit("experiments/main.py", "runs=1", hooks)
    for _ in range(2):
        calls(project)
    assert [project.lines("../calls")[n] for n in (0, -1)] == ["up", "down"]
    assert len(project.lines("../calls")) == 4

    project.edit("experiments/main.py", "note('up', '../calls')", "1 / 0")
    assert calls(project, code=3) == "down"
    assert "run error        The setup of main failed at experiments/main.py" in project.run("show").out


@pytest.fixture
def several(project):
    for name in ("compare", "compare/codex", "compare/codex-mini", "compare-old/claude", "solo/claude-4"):
        source = (
            f"experiment = Experiment(description='{name}!', agent=codex('m'), runs=2, evals='b', labels={{'k': 'v'}})"
        )
        project.source(f"experiments/{name}.py", source)
    project.write("experiments/helpers.py", "")
    return project


@pytest.mark.parametrize(
    ("selector", "ids"),
    [
        ("compare", ["compare"]),
        ("compare/", ["compare/codex-mini", "compare/codex"]),
        ("compare/codex", ["compare/codex"]),
        ("compare/co", ["compare/codex-mini", "compare/codex"]),
        ("solo", ["solo/claude-4"]),
        ("claude", ["compare-old/claude", "solo/claude-4"]),
        ("experiments/solo/claude-4.py", ["solo/claude-4"]),
    ],
)
def test_selectors(several, selector, ids):
    listed = several.run("exp", "list", selector, "--json", code=0).json["experiments"]
    assert sorted(each["id"] for each in listed) == sorted(ids)


def test_listing_and_dry_runs_need_no_key_and_leave_nothing(several):
    listing = several.run("exp", "list", code=0).out
    assert "solo/claude-4 solo/claude-4! codex:m m 2 1 k=v" in " ".join(listing.split())
    out = several.run("exp", "solo", "--dry", "--lifecycle", "--junit", "junit.xml", code=0).out
    assert "#2  execute  no earlier attempt" in out
    assert "2. start a fresh bubblewrap sandbox" in out
    assert not (several.root / ".fairtrial").exists()
    assert not (several.root / "junit.xml").exists()

    error = several.run("exp", "sol", code=2).err
    assert "  compare-old/\n  compare/\n" in error
    assert "exp <path> --dry" in error
    assert "No evals selected" in several.run("exp", "solo", "a/", code=2).err


def test_experiments_run_together_side_by_side(project):
    shutil.rmtree(project.root)
    project.copy_example("house-rules")
    result = project.run("exp", "rules", "--json", code=0)
    evaluation = result.evaluations["writes a test"]
    assert len(project.runs) == 1
    assert [cell["experiment"] for cell in evaluation["cells"]] == ["rules/baseline", "rules/reminded"]
    assert evaluation["comparisons"][0]["effect"] == "helped"
    assert result.json["runs"][0]["comparisons"][0]["lift"] == 0.25
