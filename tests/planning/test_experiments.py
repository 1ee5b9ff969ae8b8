"""Selecting experiments, and never paying twice for the same attempt."""

import os
import shutil

import pytest
from support import needs

AGENT = """
    import functools, importlib

    @functools.cache
    def cached():
        return Path("cached.txt").read_text()

    def agent(prompt, ctx):
        note(prompt, "../calls")
        import late
        importlib.import_module("by_name")
        os.environ.get("MODEL_NAME"), os.environ.get("SOME_API_KEY"), cached()
        if Path(f"../crash-{ctx.n}").exists():
            raise ConnectionError
        return prompt
"""
EVALUATION = """
    import helper
    environment = Environment("e", files={".": Path("fixture")}, env={"K": secret("SOME_API_KEY")})

    @evaluate("one", environment=environment, cases=load_cases("cases.jsonl"))
    async def _(c, case):
        await asyncio.to_thread(Path("data.txt").read_text)
        list(Path("folder").iterdir())
        await c.upload(Path("hidden.py"))
        expect(await c.send("a")).to_equal("a")
"""
EXPERIMENT = "experiment = Experiment(agent=function(agent, version='1'), runs=1, flags={'memory': 1}, timeout=60)"


@pytest.fixture
def project(project):
    needs.program("bwrap")
    project.env |= {"SOME_API_KEY": "sk-made-up-first-key", "MODEL_NAME": "one"}
    project.source("the_agent.py", AGENT)
    project.evals(EVALUATION)
    project.evals("import by_name\n@evaluate('two')\nasync def _(c):\n    expect(await c.send('b')).to_equal('b')", "b")
    project.source("experiments/main.py", f"from the_agent import agent\n{EXPERIMENT}")
    project.write("helper.py", "import deeper\n")
    project.write("evals/cases.jsonl", '{"id": "x", "v": 1}\n')
    for name in [
        "deeper.py",
        "late.py",
        "by_name.py",
        "data.txt",
        "cached.txt",
        "folder/f",
        "evals/fixture/f",
        "evals/hidden.py",
    ]:
        project.write(name, "# 1\n")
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


@pytest.mark.parametrize(
    ("file", "old", "new", "reason", "again"),
    [
        ("evals/b.eval.py", "import by_name", "import by_name  # edited", "evals/b.eval.py", "b"),
        ("helper.py", "deeper", "deeper, os", "helper.py", "a"),
        ("deeper.py", "1", "2", "deeper.py", "a"),
        ("data.txt", "1", "2", "data.txt", "a"),
        ("folder/new", None, "", "the list of files in folder", "a"),
        ("evals/hidden.py", "1", "2", "evals/hidden.py", "a"),
        ("evals/fixture/f", "1", "2", "environment's files", "a"),
        ("evals/cases.jsonl", "1", "2", "the case 'x'", "a"),
        ("evals/cases.jsonl", "\n", '\n{"id": "y"}', "no earlier attempt", "a"),
        ("late.py", "1", "2", "late.py", "ab"),
        ("by_name.py", "1", "2", "by_name.py", "ab"),
        ("cached.txt", "1", "2", "cached.txt", "ab"),
        ("the_agent.py", "return prompt", "return str(prompt)", "the_agent.py", "ab"),
        ("experiments/main.py", "version='1'", "version='2'", "version", "ab"),
        ("experiments/main.py", "version='1'", "version='1', id='other'", "agent", "ab"),
        ("experiments/main.py", "'memory': 1", "'memory': 2", "flags", "ab"),
        ("experiments/main.py", "timeout=60", "timeout=61", "timeout", "ab"),
        ("experiments/main.py", "runs=1", "sandbox=host()", "sandbox", "ab"),
        ("experiments/main.py", "runs=1", "egress='deny-all'", "egress", "ab"),
        ("experiments/main.py", "runs=1", "judge=bool", "judge", "ab"),
        ("fairtrial.config.py", None, "from fairtrial import Config\nconfig = Config()", "fairtrial.config.py", "ab"),
    ],
)
def test_each_input_executes_again_with_its_reason(project, file, old, new, reason, again):
    assert calls(project) == "ab"
    if old:
        project.edit(file, old, new)
    else:
        project.write(file, new)
    assert [each.removeprefix("changed: ") for each in reasons(project)] == [reason] * len(again)
    assert calls(project) == again


@pytest.mark.parametrize("name", ["MODEL_NAME", "PROMPT_KEY"])
def test_a_variable_that_the_agent_reads_is_an_input(project, name):
    project.edit("the_agent.py", "MODEL_NAME", name)
    calls(project)
    project.env[name] = "two"
    assert reasons(project) == [f"changed: the variable {name}"] * 2


@pytest.mark.parametrize(
    ("read", "file"),
    [
        ("(spec := util.spec_from_file_location('m', 'odd.py')).loader.exec_module(type(os)('m'))", "odd.py"),
        ("functools.__dict__.setdefault('once', []) or functools.once.append(dotenv.dotenv_values('v'))", "v"),
    ],
    ids=["a loader driven by hand", "a library that keeps what it read"],
)
def test_roundabout_reads_are_inputs(project, read, file):
    project.write(file, "# 1")
    project.edit("the_agent.py", "import late", f"import dotenv; from importlib import util; {read}")
    calls(project)
    project.write(file, "# 22")
    assert reasons(project) == [f"changed: {file}"] * 2


def test_cases_that_feed_a_prompt_and_an_applications_own_config_are_inputs(project):
    project.edit("evals/a.eval.py", "import helper", "SHOT = load_cases('cases.jsonl')[-1]")
    project.edit(
        "experiments/main.py", "experiment =", "from builtins import dict as Config\nConfig(budget=1)\nexperiment ="
    )
    calls(project)
    project.edit("evals/cases.jsonl", "\n", '\n{"id": "y"}')
    assert reasons(project) == ["changed: evals/cases.jsonl"] * 2
    project.edit("experiments/main.py", "budget=1", "budget=2")
    assert reasons(project)[-1] == "changed: experiments/main.py"


@pytest.mark.parametrize("how", ["os.system('true')", "return asyncio.to_thread(lambda: os.system('true') or prompt)"])
def test_a_program_on_the_host_may_have_read_any_project_file(project, how):
    project.edit("the_agent.py", "import late", how)
    assert calls(project) == "ab"
    assert calls(project) == ""
    project.write("anything.txt", "")
    assert calls(project) == "ab"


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


def test_touching_moving_and_rotating_change_nothing(project):
    calls(project)
    for path in project.root.rglob("*"):
        os.utime(path, (1, 1))
    project.write("unrelated.py", "")
    project.root = shutil.move(project.root, project.root.with_name("moved"))
    project.env["SOME_API_KEY"] = "sk-made-up-second-key"
    (project.root / ".fairtrial/index.sqlite").unlink()
    assert calls(project) == ""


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
