"""Experiments and runs that share a process or a folder do not disturb each other's results."""

import subprocess

import pytest
from support.reusing import foreseen, verbs

APP = """
    class Settings:
        days = 30

    DAYS, TABLE, settings = 30, {"a": {"days": 30}}, Settings()
    cached = __import__("functools").cache(lambda: int(os.getenv("CACHED", 30)))

    def agent(prompt):
        import late
        return str(min(DAYS, TABLE["a"]["days"], settings.days, int(os.getenv("DAYS", 30)), cached(), late.DAYS))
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
    project.source("late.py", "DAYS = int(os.getenv('LATE', 30))")
    project.evals(EVALUATION)
    project.source("experiments/main.py", "experiment = Experiment()")
    return project


@pytest.mark.parametrize(
    "setting",
    [
        *(f"os.environ['{name}'] = '{{}}'" for name in ("DAYS", "CACHED", "LATE")),
        *(f"app.{name} = {{}}" for name in ("DAYS", "TABLE['a']['days']", "settings.days", "Settings.days")),
    ],
)
def test_a_setup_reaches_only_its_own_experiment(project, setting):
    project.source("experiments/c/d.py", "experiment = Experiment()")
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


def test_an_agent_on_the_host_depends_on_the_project_but_not_on_its_log(project):
    project.source(
        "agent.py", "import late\nopen(Path(__file__).with_name('calls.txt'), 'a').write('x')\nprint(late.DAYS)"
    )
    agent = f"command([sys.executable, {str(project.root / 'agent.py')!r}])"
    project.evals(f"""
        @evaluate("it", agent={agent}, sandbox=host())
        async def _(c):
            expect(await c.send("q")).to_contain("30")
    """)
    for flags in ([], ["--rerun", "all"]):
        project.run("exp", "main", *flags, code=0)
        assert verbs(project)["it"] == "adopt"
    project.edit("late.py", "30", "14")
    project.run("exp", "main", code=1)


def test_an_agent_on_the_host_adopts_after_the_project_has_moved(project):
    project.write("agent.sh", "echo 30")
    project.evals("""
        @evaluate("it", agent=command(["sh", str(Path(__file__).parents[1] / "agent.sh")]), sandbox=host())
        async def _(c):
            expect(await c.send("q")).to_contain("30")
    """)
    project.run("exp", "main", code=0)
    project.root = project.root.rename(project.root.with_name("moved"))
    assert verbs(project)["it"] == "adopt"


def test_a_program_of_the_project_is_found_again_from_a_subfolder(project):
    program = project.write("tools/bot", "#!/bin/sh\n")
    program.chmod(0o755)
    project.edit("app.py", "def agent(prompt):", f"def agent(prompt):\n    os.system({str(program)!r})")
    project.run("exp", "main", cwd="evals", code=0)
    assert verbs(project, cwd="evals")["it"] == "adopt adopt adopt adopt"
