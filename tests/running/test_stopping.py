"""Budgets, signals, kills and full disks, and resuming after each."""

import json
import random
import re
import signal
import time
from collections import Counter

import pytest
from support import needs
from support.processes import running, unique_seconds
from support.project import COMMAND, wait_until

WAITING = """
    async def agent(prompt, ctx):
        note(f"start {ctx.n}")
        while ctx.n > 2 and not Path("go").exists():
            if ctx.signal.is_set():
                note(f"signalled {ctx.n}")
                break
            await asyncio.sleep(0.01)

    @evaluate("waits", agent=function(agent), runs=6)
    async def _(c):
        expect((await c.send("x")).stop).to_equal("end")
"""


def waiting(project, *arguments):
    project.evals(WAITING)
    process = project.start("run", "--concurrency", 2, *arguments)
    wait_until(lambda: "start 4" in project.lines("ledger"))
    return process


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_stops_in_good_order_and_the_printed_command_resumes(project, how, code):
    process = waiting(project, "--junit", "junit.xml")
    process.send_signal(how)
    # A launcher passes the same press on a moment later.
    time.sleep(0.005)
    process.send_signal(how)
    out = project.finish(process, code=code).out
    assert "2 of 2 passed, 4 cancelled" in out
    assert {"signalled 3", "signalled 4"} <= set(project.lines("ledger"))
    assert project.run("show", "--json").json["status"] == "cancelled"
    assert 'errors="1"' in (project.root / "junit.xml").read_text()

    project.write("go", "")
    command = re.search("Resume with: fairtrial (.*)", out)[1].split()
    assert project.run(*command, "--json", code=0).outcomes == ["pass"] * 6
    assert project.lines("ledger").count("start 1") == 1
    assert len(project.runs) == 1


def test_a_second_deliberate_press_quits_at_once(project):
    project.source(
        "app.py",
        """
        from fairtrial.app import *

        def cleanup(ctx):
            note("cleaning")
            time.sleep(1000)

        def agent(prompt, ctx):
            note("working")
            ctx.signal.wait()

        evals = Evals(agent=agent, cleanup=cleanup, suites=[Suite("s", cases=[Case("c", steps=[say("hi")])])])
    """,
    )
    process = project.start("app", "run", "--entry", "app.py")
    wait_until(lambda: project.lines("ledger"))
    process.send_signal(signal.SIGINT)
    wait_until(lambda: "cleaning" in project.lines("ledger"))
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert "Quit. Resume with: fairtrial run --resume" in project.finish(process, code=130, timeout=30).err


def test_an_unfinished_run_can_be_shown_and_has_one_writer(project):
    process = waiting(project)
    shown = project.run("show", "--json", code=0).json
    assert (shown["status"], shown["counts"]["pass"], sum(shown["counts"].values())) == ("stopped", 2, 6)
    assert "being written by another" in project.run("run", "--resume", code=2).err
    process.kill()
    process.wait()

    resumed = project.start("run", "--resume")
    wait_until(lambda: project.lines("ledger").count("start 4") == 2)
    assert "being written by another" in project.run("run", "--resume", project.runs[0].name, code=2).err
    project.write("go", "")
    project.finish(resumed, code=0)


def test_fifty_kills_lose_nothing_and_repeat_nothing(boxed):
    marker, moments = unique_seconds(), random.Random(2026)
    boxed.evals(f"""
        async def agent(prompt, ctx):
            note(ctx.n)
            await ctx.exec("setsid sleep {marker} & sleep 0.05")

        @evaluate("work", agent=function(agent), runs=300)
        async def _(c):
            expect((await c.send("x")).stop).to_equal("end")
    """)
    reported = set()
    for sitting in range(51):
        already = len(boxed.lines("ledger"))
        process = boxed.start("run", "--concurrency", 2, *["--resume"] * bool(sitting))
        if sitting < 50:
            # Mostly among the attempts, and now and then while the run is still being opened.
            if sitting % 5 != 4:
                wait_until(lambda already=already: len(boxed.lines("ledger")) > already)
            time.sleep(moments.uniform(0, 0.3 if sitting % 5 == 4 else 0.15))
            process.kill()
        result = boxed.finish(process, code=-signal.SIGKILL if sitting < 50 else 0)
        assert reported.isdisjoint(boxed.lines("ledger")[already:])
        reported |= set(re.findall(r"pass  work #(\d+)", result.out))
    [run] = boxed.runs
    lines = [json.loads(line) for line in (run / "journal.jsonl").read_text().splitlines()]
    assert Counter(line["n"] for line in lines if line["type"] == "attempt") == Counter(range(1, 301))
    assert len(reported) > 250
    wait_until(lambda: not running(marker))


def test_a_full_disk_stops_the_run_and_leaves_it_resumable(project):
    project.evals("""
        @evaluate("many", agent=function(echo), runs=400)
        async def _(c):
            expect((await c.send("x" * 500)).stop).to_equal("end")
    """)
    (project.root / "copy").mkdir()
    small_disk = ["--size", str(128 * 1024), "--tmpfs", project.root / ".fairtrial"]
    then_copy = ["sh", "-c", '"$@"; code=$?; cp -a .fairtrial/. copy; exit $code', "sh"]
    project.prefix = [needs.program("bwrap"), "--dev-bind", "/", "/", *small_disk, *then_copy]
    result = project.run("run", code=3)
    assert "The record cannot be written: No space left on device" in result.out
    assert "Traceback" not in result.err

    project.prefix = []
    (project.root / "copy").replace(project.root / ".fairtrial")
    kept = project.run("show", "--json").json["counts"]["pass"]
    assert kept == result.out.count("] pass") > 0
    assert project.run("run", "--resume", code=0).out.count("] pass") == 400 - kept


def test_an_attempt_budget_counts_afresh_in_a_resume(project):
    project.evals(WAITING)
    project.write("go", "")
    stopped = project.run("run", "--max-attempts", 2, code=3)
    assert "The budget of 2 attempts is reached" in stopped.out
    assert "--max-attempts 4" in stopped.out
    assert project.run("run", "--resume", "--json", code=3).json["counts"]["pass"] == 4
    assert project.run("run", "--resume", "--max-attempts", 1, "--json", code=3).json["counts"]["pass"] == 5
    project.run("run", "--resume", code=0)
    assert len(project.lines("ledger")) == 6
    assert "no stopped run" in project.run("run", "--resume", code=2).err


def test_a_duration_budget_stops_the_attempts_and_can_be_raised_in_the_config(project):
    project.evals(WAITING)
    project.config("budget=Budget(duration='1s')")
    result = project.run("run", "--json", code=3)
    assert (result.json["status"], result.outcomes) == ("stopped", ["pass"] * 2 + ["cancelled"] * 4)
    project.write("go", "")
    project.config("budget=Budget(duration='1h')")
    project.run("run", "--resume", code=0)


def test_a_resume_keeps_the_plan_and_refuses_a_changed_evaluation(project):
    project.write("helper.py", "WORD = 'a'")
    project.evals("import helper\n@evaluate('one', tags=['t'])\nasync def _(c):\n    assert True\n")
    project.run("run", "--tag", "t", "--agent", "noop", "--runs", 3, "--max-attempts", 1, code=3)
    assert "runs cannot change" in project.run("run", "--resume", "--runs", 9, code=2).err

    project.write("helper.py", "WORD = 'b'")
    assert "a/one: helper.py changed" in project.run("run", "--resume", code=2).err

    project.write("helper.py", "WORD = 'a'")
    project.evals("@evaluate('new', tags=['t'])\nasync def _(c):\n    assert False\n", "0")
    assert project.run("run", "--resume", "--max-attempts", 9, "--json", code=0).outcomes == ["pass"] * 3


def test_a_resume_refuses_an_agent_that_was_imported_late_and_has_changed(project):
    project.write("late.py", "")
    project.evals("@evaluate('a', agent=noop(), runs=2)\nasync def _(c):\n    import late\n")
    project.run("run", "--max-attempts", 1, code=3)
    project.write("late.py", "changed = True")
    assert "a/a: late.py changed" in project.run("run", "--resume", code=2).err


def test_a_finished_runs_id_retries_only_its_infra_errors(project):
    project.evals("""
        def agent(prompt, ctx):
            note(ctx.n)
            if ctx.n == 3 and not Path("mended").exists():
                raise InfraError("the database is down")

        @evaluate("a", agent=function(agent), runs=3, gate=0.6)
        async def _(c):
            await c.send("x")
            assert c.n != 2
    """)
    assert "Retry the infra errors with" in project.run("run", code=3).out
    project.write("mended", "")
    assert project.run("run", "--resume", project.runs[0].name[:-1], "--json", code=0).outcomes == [
        "pass",
        "fail",
        "pass",
    ]
    assert sorted(project.lines("ledger")) == ["1", "2", "3", "3"]


def test_a_reader_that_leaves_does_not_end_the_run(project):
    project.evals("@evaluate('a', agent=noop(), runs=5000)\nasync def _(c):\n    assert True\n")
    project.prefix = ["sh", "-c", f"{COMMAND} run | head -1", "sh"]
    assert not project.run().err
    project.prefix = []
    assert project.run("show", "--json").json["counts"]["pass"] == 5000
