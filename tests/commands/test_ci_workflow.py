"""The commands of the workflow in docs/ci.md, in shallow clones with the cache carried over, as on GitHub."""

import os
import re
import shutil
import subprocess

import pytest
import yaml
from support import needs
from support.project import COMMAND, Result, clean_env
from support.repository import commit, git

PAGE = (needs.REPO / "docs/ci.md").read_text()
WORKFLOW = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", PAGE)[1])
STEPS = {step.get("name"): step.get("run") for step in WORKFLOW["jobs"]["evals"]["steps"]}
EXP, APP = re.findall(r"\| `(fairtrial .*?)` \|", PAGE)


class Job:
    """A fresh checkout of the project's HEAD. With `proposed`, it is a pull request from a branch of that name."""

    def __init__(self, project, evaluate, proposed=None):
        self.folder, cache = project.root.parent / "job", project.root.parent / "saved"
        shutil.rmtree(self.folder, ignore_errors=True)
        git(project, "clone", "--depth=1", project.root.as_uri(), self.folder)
        if proposed:
            git(project, "checkout", "--detach", cwd=self.folder)
        if cache.exists():
            shutil.copytree(cache, self.folder / ".fairtrial")
        self.summary = project.root.parent / "summary.md"
        self.env = clean_env(
            CI="true",
            PATH=os.path.dirname(COMMAND) + os.pathsep + os.environ["PATH"],
            GITHUB_SHA=git(project, "rev-parse", "HEAD"),
            GITHUB_REF_NAME="7/merge" if proposed else "main",
            GITHUB_HEAD_REF=proposed or "",
            GITHUB_BASE_REF="main" if proposed else "",
            GITHUB_STEP_SUMMARY=str(self.summary),
        )
        self.evaluated = self.step(evaluate)
        if not proposed:
            assert self.evaluated.code == 0, self.evaluated
            shutil.copytree(self.folder / ".fairtrial", cache, dirs_exist_ok=True)

    def step(self, script):
        self.summary.write_text("")
        done = subprocess.run(["bash", "-ec", script], cwd=self.folder, env=self.env, text=True, capture_output=True)
        return Result(done.returncode, done.stdout + self.summary.read_text(), done.stderr)

    def compare(self, code):
        result = self.step(STEPS["Compare with the base"])
        assert result.code == code, result
        return result

    def reports(self):
        self.step(STEPS["Write the report"])
        return list(self.folder.glob("report*.html"))


@pytest.fixture
def evals(project):
    project.write("bot.py", "async def answer(prompt):\n    return 'good'\n")
    project.evals("""
        from bot import answer

        @evaluate("answers", agent=function(answer), cases=[{"key": f"k{n}"} for n in range(8)])
        async def _(c, case):
            expect(await c.send(case["key"])).to_contain("good")
    """)
    return project


def test_run(evals):
    commit(evals)
    Job(evals, STEPS["Evaluate"])

    evals.edit("bot.py", "good", "bad")
    commit(evals)
    from_a_fork = Job(evals, STEPS["Evaluate"], proposed="main")
    assert "## fairtrial: made it worse" in from_a_fork.compare(1).out
    assert [path.name for path in from_a_fork.reports()] == ["report.html"]

    evals.write("bot.py", "def (")
    commit(evals)
    never_started = Job(evals, STEPS["Evaluate"], proposed="broken")
    refused = never_started.compare(2)
    assert "on broken has no run of its own" in refused.err
    assert not refused.out and not never_started.reports()


def test_experiments(evals):
    for name in ("one", "two"):
        evals.source(f"experiments/ci/{name}.py", "experiment = Experiment()")
    commit(evals)
    Job(evals, EXP)

    commit(evals)
    unchanged = Job(evals, EXP, proposed="idle").compare(0).out
    assert "## fairtrial: nothing changed" in unchanged
    assert "16 adopted attempts" in unchanged

    evals.edit("experiments/ci/two.py", "Experiment()", "Experiment(agent=function(echo))")
    commit(evals)
    worse = Job(evals, EXP, proposed="worse").compare(1).out
    assert "got worse in a/answers (ci/two" in worse
    assert "ci/one" not in worse


def test_two_suites(project):
    project.write("pyproject.toml", '[tool.fairtrial]\nentry = "suites.py"\n')
    project.source(
        "suites.py",
        """
        from fairtrial.app import Case, Evals, Suite, say

        async def agent(prompt):
            assert prompt != "nothing"
            return prompt

        def suite(name):
            return Suite(name, cases=[Case(f"c{n}", steps=[say(name)]) for n in range(7)])

        evals = Evals(agent=agent, suites=[suite("orders"), suite("refunds")])
        """,
    )
    commit(project)
    Job(project, APP)
    commit(project)
    Job(project, f"{APP} --suite refunds")

    commit(project)
    job = Job(project, f"{APP} --suite refunds", proposed="half")
    assert "The suite orders ran on main and has no run at this commit" in job.compare(3).err
    assert job.step(STEPS["Compare with the base"] + " --allow-missing 'ord*'").code == 0

    project.edit("suites.py", "nothing", "orders")
    commit(project)
    job = Job(project, APP, proposed="worse")
    summary = job.compare(1).out
    assert "The pass rate got worse over all evaluations: 100% → 50%" in summary
    assert summary.count("| broke | orders/") == summary.count("| broke |") == 7
    assert len(job.reports()) == 2
