"""Experiments and runs that share a process or a folder do not disturb each other's results."""

import subprocess

import pytest
from support.reusing import foreseen, verbs

APP = """
    class Settings:
        days = 30

    DAYS, TABLE, settings = 30, {"days": 30}, Settings()

    def agent(prompt):
        return str(min(DAYS, TABLE["days"], settings.days, int(os.getenv("DAYS", 30))))
"""
EVALUATION = """
    import app

    @evaluate("it", agent=function(app.agent), runs=4)
    async def _(c):
        expect(await c.send("q")).to_equal(c.flags.get("days", "30"))
"""


@pytest.fixture
def project(project):
    project.source("app.py", APP)
    project.evals(EVALUATION)
    project.source("experiments/main.py", "experiment = Experiment()")
    return project


@pytest.mark.parametrize(
    "setting", ["os.environ['DAYS'] = '{}'", "app.DAYS = {}", "app.TABLE['days'] = {}", "app.settings.days = {}"]
)
def test_a_setup_reaches_only_its_own_experiment(project, setting):
    project.source("experiments/c/a.py", "experiment = Experiment()")
    for name, days in (("b", 7), ("c", 14)):
        setup = f"import app\ndef setup():\n    {setting.format(days)}"
        project.source(
            f"experiments/c/{name}.py", f"{setup}\nexperiment = Experiment(setup=setup, flags={{'days': '{days}'}})"
        )
    assert [each["outcome"] for each in project.run("exp", "c", "--json", code=0).attempts] == ["pass"] * 12
    assert all(each["carriedFrom"] for each in project.run("exp", "c/b", "--json", code=0).attempts)


def test_files_that_a_killed_run_wrote_are_no_change(project):
    trace = "Path(f'trace-{time.time_ns()}.json').write_text('{}')"
    kill = "CALLS.append(1) or len(CALLS) < 3 or os.kill(os.getpid(), 9)"
    project.edit("app.py", "def agent(prompt):", f"CALLS = []\ndef agent(prompt):\n    {trace}\n    {kill}")
    project.run("exp", "main", "--concurrency", 1, code=-9)
    assert verbs(project)["it"] == "adopt adopt execute execute"


def test_an_agent_that_runs_git_depends_on_the_commit_and_not_on_the_clone(project):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=project.root, check=True)

    project.edit("app.py", "def agent(prompt):", "def agent(prompt):\n    os.system('git rev-parse HEAD')")
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "one")
    project.run("exp", "main", code=0)
    git("switch", "-qc", "another")
    assert verbs(project)["it"] == "adopt adopt adopt adopt"
    git("commit", "-q", "--allow-empty", "-m", "two")
    assert foreseen(project)["it"][0] == ("execute", "changed: the git commit")
