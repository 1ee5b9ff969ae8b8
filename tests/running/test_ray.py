"""`--executor ray`, on a real cluster."""

import gzip
import json
import signal
from collections import Counter
from contextlib import closing

import pytest
from support import needs
from support.cluster import Cluster
from support.model import KEY
from support.project import wait_until

pytestmark = pytest.mark.xdist_group("ray")
ON_RAY = ("run", "--executor", "ray", "--json")


@pytest.fixture(scope="module")
def cluster():
    needs.program("bwrap")
    with closing(Cluster()) as made:
        made.start()
        yield made


@pytest.fixture
def project(project, cluster):
    project.prefix, project.env = cluster.prefix, dict(cluster.env)
    return project


def test_humaneval_gives_the_same_outcomes_as_locally(project):
    project.copy_example("humaneval")
    with gzip.open(needs.humaneval("HumanEval.jsonl.gz")) as problems:
        project.env["HUMANEVAL"] = str(project.write("some.jsonl", b"".join(problems.readlines()[:40])))
    project.edit("evals/humaneval.eval.py", '["canonical_solution"]', '["canonical_solution"] * (len(prompt) % 3 > 0)')
    locally = project.run("run", "--json", code=1).outcomes
    assert project.run(*ON_RAY, code=1).outcomes == locally
    assert 15 < locally.count("pass") < 38


def test_workers_run_the_same_selection_of_cases(project):
    project.evals("""
        @evaluate("a", agent=function(echo), cases=[{"key": n, "odd": n % 2 == 1} for n in range(6)])
        async def _(c, case):
            assert case["key"] < 2
    """)
    assert project.run(*ON_RAY, "--where", "odd=true", code=1).outcomes == ["pass", "fail", "fail"]
    again = project.run(*ON_RAY, "--failed", code=1)
    assert [(each["case"], each["outcome"]) for each in again.attempts] == [("3", "fail"), ("5", "fail")]


def test_a_worker_runs_typescript_in_a_node_of_its_own(project):
    project.write("src/agent.ts", "export const shout = (text: string) => text.toUpperCase()")
    project.ts_evals("""
        import { shout } from '../src/agent'
        evaluate('a', { agent: fn(shout), cases: [{ key: 'a' }, { key: 'b' }] }, async (c, row) => {
          expect(await c.send(row.key)).toMatch(/^A$/)
        })
    """)
    assert project.run("run", "--json", code=1).outcomes == ["pass", "fail"]
    assert project.run(*ON_RAY, code=1).outcomes == ["pass", "fail"]


def test_keys_reach_the_gateways_and_neither_rays_files_nor_the_projects_copy(project, cluster):
    project.write(".env", f"ANTHROPIC_API_KEY={KEY}\nANTHROPIC_BASE_URL={cluster.model_url}\nUNDECLARED=1\n")
    project.evals("""
        @evaluate("a", agent=claude_code("claude-sonnet-5"), egress="deny-all", runs=4)
        async def _(c):
            print("the key is", os.environ["ANTHROPIC_API_KEY"])
            assert sorted(os.listdir()) == ["evals"] and "UNDECLARED" not in os.environ
            expect(await c.send("hi")).to_equal("done")
            expect(c.n).not_.to_equal(2)
    """)
    stopped = project.run(*ON_RAY, "--max-tokens", 100)
    # One of the first two may reach the budget before the other's call, which is then cancelled.
    assert stopped.json["runs"][0]["stoppedBy"] == "budget"
    assert stopped.outcomes.count("skipped") == 2
    result = project.run("run", "--resume", "--max-tokens", 1000, "--json", code=1)
    assert result.outcomes == ["pass", "fail", "pass", "pass"]
    assert result.json["runs"][0]["usage"]["outputTokens"] == 40
    assert "the key is [masked]" in result.err
    assert "done" in (project.root / result.attempts[1]["artifacts"] / "transcript.txt").read_text()
    assert not project.files_holding(KEY)
    assert not [path for path in cluster.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


# Before a worker is killed: Ray lists a dead node for a while, and its loss could be the reason that is given.
def test_a_plan_that_no_worker_can_load_is_refused(project):
    project.write(".env.data", "")
    project.evals("open('.env.data')\n@evaluate('a', agent=noop())\nasync def _(c):\n    assert True\n")
    assert "No Ray worker can run this plan. evals/a.eval.py" in project.run(*ON_RAY, code=2).err
    assert not project.runs


def holding(project, runs):
    project.evals(f"""
        async def agent(prompt, ctx):
            note(f"{{os.environ['NODE_NAME']}} {{ctx.n}}", "{project.root}/ledger")
            await ctx.exec("true")
            while ctx.n > 4 and not Path("{project.root}/go").exists():
                await asyncio.sleep(0.02)

        @evaluate("a", agent=function(agent), runs={runs}, environment=Environment("e", files={{"a": ""}}))
        async def _(c):
            expect((await c.send("")).stop).to_equal("end")
    """)
    process = project.start(*ON_RAY)
    wait_until(lambda: len(project.lines("ledger")) == 6 or process.poll() is not None, 120)
    return process


def test_ctrl_c_cancels_and_resume_finishes(project):
    process = holding(project, 8)
    process.send_signal(signal.SIGINT)
    assert project.finish(process, code=130).outcomes == ["pass"] * 4 + ["cancelled"] * 4
    project.write("go", "")
    assert project.run("run", "--resume", "--json", code=0).outcomes == ["pass"] * 8


def test_a_killed_workers_attempts_run_elsewhere_and_are_recorded_once(project, cluster):
    process = holding(project, 12)
    lost = dict(line.split() for line in project.lines("ledger"))["two"]
    cluster.kill(cluster.workers["two"])
    project.write("go", "")
    result = project.finish(process, code=0)
    assert "lost the worker" in result.err
    assert f"one {lost}" in project.lines("ledger")
    lines = map(json.loads, (project.runs[0] / "journal.jsonl").read_text().splitlines())
    assert Counter(line["n"] for line in lines if line["type"] == "attempt") == Counter(range(1, 13))
    cluster.workers["two"] = cluster.add_worker("two")


def test_an_experiment_adopts_regrades_and_executes_as_it_does_locally(project):
    project.write("prompt.md", "good")
    project.source(
        "app.py",
        f"""
        def agent(prompt):
            note(prompt, "{project.root.parent}/calls.log")
            return Path("prompt.md").read_text()
        """,
    )
    project.source("experiments/main.py", "from app import agent\nexperiment = Experiment(agent=function(agent))")
    project.evals("@evaluate('it', runs=2)\nasync def _(c):\n    expect(await c.send('q')).to_contain('good')")
    command = ("exp", "main", *ON_RAY[1:])
    for _ in range(2):
        assert project.run(*command, code=0).outcomes == ["pass", "pass"]
    project.edit("evals/a.eval.py", "to_contain", "to_match")
    assert project.run(*command, code=0).outcomes == ["pass", "pass"]
    assert len(project.lines("../calls.log")) == 2
    project.write("prompt.md", "bad")
    assert project.run(*command, code=1).outcomes == ["fail", "fail"]


def test_each_experiments_setup_holds_for_its_own_attempts(project):
    project.source("experiments/sizes/base.py", "experiment = Experiment(flags={'size': 'default'})")
    for name in ("big", "small"):
        project.source(
            f"experiments/sizes/{name}.py",
            f"""
            def setup():
                global built
                os.environ["MODEL_SIZE"], built = "{name}", Path("{name}.txt")
                built.touch()

            experiment = Experiment(setup=setup, teardown=lambda: built.unlink(), flags={{"size": "{name}"}})
            """,
        )
    project.evals("""
        import functools

        @functools.cache
        def size():
            return os.getenv("MODEL_SIZE", "default")

        @evaluate("it", agent=function(lambda prompt: size() + "".join(map(str, Path().glob("*.txt")))), runs=2)
        async def _(c):
            name = c.flags["size"]
            expect(await c.send("q")).to_equal(f"{name}{name}.txt" if os.getenv("MODEL_SIZE") else name)
    """)
    command = ("exp", "sizes", *ON_RAY[1:])
    assert project.run(*command, code=0).outcomes == ["pass"] * 6
    project.edit("evals/a.eval.py", "to_equal", "to_contain")
    result = project.run(*command, "--runs", 3, code=0)
    assert [bool(each.get("regradedFrom")) for each in result.attempts] == [True, True, False] * 3

    project.edit("experiments/sizes/big.py", 'os.environ["MODEL_SIZE"]', "import app; app.SIZE")
    project.source("app.py", "SIZE = 'default'")
    project.edit("evals/a.eval.py", "import functools", "import app, functools")
    refused = project.run("exp", "sizes/big", *ON_RAY[1:], code=3)
    assert "setup set SIZE in this process" in refused.json["runs"][0]["errors"][0]
    assert refused.outcomes == ["skipped"] * 2
