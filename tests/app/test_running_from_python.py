"""`await fairtrial.run(...)`, called from this very pytest, and what it shares with `Evals.run()`."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy
import pytest
from support.model import KEY
from support.processes import running, unique_seconds
from support.project import Project, clean_env, wait_until

import fairtrial
from fairtrial.agents import noop

GREETS = """
    import words

    @evaluate("greets", agent=function(lambda prompt: words.WORD))
    async def _(c):
        expect(await c.send("q")).to_equal("hello")
"""


@pytest.fixture(autouse=True)
def nothing_of_this_machine():
    with mock.patch.dict(os.environ, clean_env(), clear=True):
        yield


def run(project, *filters, **options):
    return asyncio.run(fairtrial.run(*filters, root=project.root, **options))


def state_of_the_process():
    handlers = list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGVTALRM)))
    return handlers, os.getcwd(), list(sys.path), sys.stdout, dict(os.environ), gc.get_threshold(), gc.isenabled()


def test_rows_have_each_attempt_with_its_case(project, capsys):
    project.write("../keys.env", f"SHOP_API_KEY={KEY}")
    project.evals("""
        from decimal import Decimal

        cases = [
            {"key": 1, "level": 1, "answer": "x" * 5000, "case.answer": 0, "tags": ["a"], "login": {"password": "p"}},
            {"key": 2, "level": 2.5, "price": Decimal("1.5"), "sort_key": "name", "answer": os.environ["SHOP_API_KEY"]},
            {"key": 3, "level": 3, "answer": "left out"},
        ]

        @evaluate("repeats", agent=function(echo), cases=cases)
        async def _(c, case):
            turn = await c.send(case["answer"])
            c.score("length", len(turn.text))
            expect(case["level"]).to_equal(1)
    """)
    chosen = {"where": {"level": numpy.array([1, 2.5])}, "cases": {1, 2, numpy.int64(3)}, "runs": numpy.int64(2)}
    result = run(project, **chosen, env_files=project.root.parent / "keys.env")
    assert (result.status, result.exit_code, result.counts.passed, result.counts.failed) == ("failed", 1, 2, 2)
    first, _, third, _ = rows = result.rows()
    assert [(row["case"], row["n"], row["level"], row["passed"]) for row in rows] == [
        ("1", 1, 1, True),
        ("1", 2, 1, True),
        ("2", 1, 2.5, False),
        ("2", 2, 2.5, False),
    ]
    assert first["answer"] == first["case.answer"] == "x" * 5000
    assert (first["case.case.answer"], first["tags"], first["score.length"]) == (0, ["a"], 5000)
    assert (first["evaluation"], first["agent"], first["reason"]) == ("a/repeats", "echo", None)
    assert first["login"] == {"password": "[masked]"}
    assert list(first) == list(third) and third["tags"] is None
    assert third["answer"] == third["case.answer"] == "[masked]"
    assert (third["price"], third["sort_key"]) == ("1.5", "name")
    assert third["reason"].startswith("to_equal")
    assert "[4/4]" in capsys.readouterr().out
    assert [row["case"] for row in run(project, failed=True, environ={"SHOP_API_KEY": KEY}, runs=1).rows()] == ["2"]


def test_each_call_judges_the_files_as_they_are_and_leaves_the_caller_alone(project, capsys):
    project.write("words.py", "import os\nWORD = os.environ['LEAKED'] = 'hello'")
    project.evals(GREETS)
    before = state_of_the_process()
    run(project, quiet=True).assert_passed()
    project.edit("words.py", "hello", "howdy")
    result = run(project, "greets", quiet=True)
    assert state_of_the_process() == before and "words" not in sys.modules
    assert capsys.readouterr() == ("", "")
    assert not result and not result.passed
    with pytest.raises(AssertionError, match="fairtrial failed: 1 fail · greets: to_equal"):
        assert result.passed
    with pytest.raises(AssertionError, match=r"(?s)howdy.*evals/a\.eval\.py"):
        result.assert_passed()


def test_two_projects_in_two_languages_run_at_once_on_another_thread(project, tmp_path):
    other = Project(tmp_path / "other")
    # Each waits for the other, so they pass only side by side.
    project.evals("""
        @evaluate("python", agent=noop(), timeout=60)
        async def _(c):
            note("", "../python")
            while not Path("../typescript").exists():
                await asyncio.sleep(0.01)
            assert os.environ["WHO"] == "first"
    """)
    other.ts_evals("""
        evaluate('typescript', { agent: fn(echo), cases: [{ key: 'a', level: 2 }], timeout: 60 }, async (c, row) => {
          note('', '../typescript')
          while (!existsSync('../python')) await sleep(10)
          expect(await c.send(row.key)).toEqual('a')
        })
    """)

    async def both():
        first = fairtrial.run(root=project.root, environ={"WHO": "first"})
        return await asyncio.gather(first, fairtrial.run(root=other.root))

    with ThreadPoolExecutor() as pool:
        first, second = pool.submit(asyncio.run, both()).result()
    assert first.passed and second.passed
    assert [(row["answer"], row["level"]) for row in second.rows()] == [("a", 2)]


def waiting(project):
    """Its second attempt waits in a sandbox. Returns the word by which that process is known."""
    seconds = unique_seconds()
    project.config("teardown=lambda: note('down', '../calls.log')")
    project.evals(f"""
        @evaluate("waits", agent=noop(), runs=2)
        async def _(c):
            if c.n == 2 and not Path("../go").exists():
                await c.exec("sleep {seconds}")
            assert c.n
    """)
    return seconds


def test_cancelling_stops_the_run_in_good_order(boxed):
    seconds = waiting(boxed)

    async def cancelled():
        task = asyncio.create_task(fairtrial.run(root=boxed.root, concurrency=1))
        await asyncio.to_thread(wait_until, lambda: running(seconds))
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    assert not running(seconds) and boxed.lines("../calls.log") == ["down"]
    assert boxed.run("show", "--json").outcomes == ["pass", "cancelled"]
    boxed.write("../go", "")
    assert [row["outcome"] for row in run(boxed, resume=True).rows()] == ["pass", "pass"]


def test_the_run_ends_with_its_caller(boxed):
    seconds = waiting(boxed)
    script = "import asyncio, fairtrial; asyncio.run(fairtrial.run(quiet=True))"
    with subprocess.Popen([sys.executable, "-c", script], cwd=boxed.root) as caller:
        try:
            wait_until(lambda: running(seconds))
        finally:
            caller.kill()
    wait_until(lambda: boxed.lines("../calls.log") == ["down"] and not running(seconds))


def test_an_experiment_stops_at_its_budget_and_adopts(project):
    project.write("words.py", "WORD = 'hello'")
    project.evals(GREETS)
    project.source("experiments/main.py", "experiment = Experiment(runs=2)")
    stopped = run(project, experiment="main", budget=fairtrial.Budget(attempts=1, duration="1h", usd=2))
    assert (stopped.status, stopped.exit_code, bool(stopped)) == ("stopped", 3, False)
    assert [row["passed"] for row in stopped.rows()] == [True, None]
    rows = run(project, experiment="main", budget=fairtrial.Budget(attempts=1)).rows()
    assert [(row["experiment"], row["answer"]) for row in rows] == [("main", "hello")] * 2


def test_mistakes_in_the_project_are_exceptions(project):
    with pytest.raises(fairtrial.UsageError, match="There is no evals/ folder"):
        run(project)
    project.evals(GREETS)
    with pytest.raises(fairtrial.UsageError, match=r"evals/a\.eval\.py:\d+: ModuleNotFoundError"):
        run(project)
    project.write("words.py", "import os\nos._exit(0)")
    with pytest.raises(fairtrial.RunError, match="exited with 0, and gave no result"):
        run(project)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": noop()}, "agent takes names"),
        ({"runs": 0}, "runs must be a whole number"),
        ({"cases": []}, "cases is empty"),
        ({"where": "a=1"}, "where must be a mapping"),
        ({"tags": [1]}, "tags must be text"),
        ({"budget": 5}, "budget must be a Budget"),
        ({"root": __file__}, "root must be a folder"),
        ({"environ": {"A": 1}}, "its entry 'A'"),
        ({"experiment": "main", "agent": "noop"}, "brings its own agent"),
    ],
)
def test_bad_arguments_start_nothing(options, message):
    with pytest.raises(fairtrial.UsageError, match=message):
        fairtrial.run(**options)


def test_a_forgotten_await_is_no_pass():
    pending = fairtrial.run()
    with pytest.raises(TypeError, match="has not run yet"):
        assert pending
    with pytest.raises(AttributeError, match="has not run yet"):
        assert pending.passed
    pending.close()


def test_suites_give_the_same_result_take_turns_and_can_be_cancelled(project):
    project.source(
        "main.py",
        """
        import fairtrial
        from fairtrial.app import *

        async def agent(prompt):
            note(prompt)
            await asyncio.sleep(600 if prompt == "slow" else 0.1)
            return prompt

        def suite(name):
            return Suite(name, cases=[Case("a", params={"user": 7}, steps=[say(name)])])

        hooks = {"setup_run": lambda: note("up"), "teardown_run": lambda: note("down")}
        evals = Evals(agent=agent, suites=[suite("quick"), suite("slow")], **hooks)

        async def main():
            stdout = sys.stdout
            for result in await asyncio.gather(evals.run(suite="quick"), evals.run(suite="quick")):
                [row] = result.rows()
                assert type(result) is fairtrial.Results and result.passed
                assert (row["suite"], row["user"], row["answer"]) == ("quick", 7, "quick")
            task = asyncio.create_task(evals.run())
            while "slow" not in Path("ledger").read_text():
                await asyncio.sleep(0.01)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() and sys.stdout is stdout

        asyncio.run(main())
        """,
    )
    subprocess.run([sys.executable, "main.py"], cwd=project.root, check=True, timeout=120)
    assert project.lines("ledger") == ["up", "quick", "down"] * 2 + ["up", "quick", "slow", "down"]
    assert project.run("show", "--json").outcomes == ["cancelled"]
