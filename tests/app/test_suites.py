"""An application's own agent, through `fairtrial app`."""

import signal
import subprocess
import sys

import pytest
from support.project import clean_env, wait_until


@pytest.fixture
def shop(project):
    project.copy_example("shop")
    return project


def test_the_example_is_interrupted_answered_and_judged(shop):
    out = shop.run("app", "run", code=0).out
    phases = ["setup", "workflow", "interrupt response", "judging", "cleanup"]
    assert [out.index(f"choose-blue: {phase}") for phase in phases] == sorted(
        out.index(f"choose-blue: {each}") for each in phases
    )
    assert "pass         choose-blue › resume pick_blue" in out
    assert "suite product-ambiguity  passed · 1 of 1 passed" in out

    result = shop.run("app", "run", "--suite", "direct-orders", "--suite", "product-ambiguity", "--json", code=0)
    assert [run["suite"] for run in result.json["runs"]] == ["product-ambiguity", "direct-orders"]
    first = result.attempts[0]
    assert [each["matcher"] for each in first["assertions"]] == [
        "expect interrupt",
        "expect answer",
        "to_match_schema",
        "to_pass",
    ]
    assert first["turns"][1]["output"] == {"product": "shirt", "colour": "blue"}
    assert "one-colour" in shop.run("show", cwd="src", code=0).out


def test_entry_suite_case_and_repetitions(shop):
    listed = shop.run("app", "list", "--entry", "evals.py", "--json", cwd="src/shop", code=0).json
    assert listed["suites"][0]["cases"] == [{"id": "choose-blue", "steps": 2}]
    assert "choose-blue  2 steps" in shop.run("app", "list", code=0).out
    shop.edit("src/shop/evals.py", "cases=[direct]", "cases=[direct, ambiguous, Case('x', steps=[say('')])]")
    chosen = ["--suite", "direct-orders", "--case", "one-colour", "choose-blue", "--repetitions", 3, "--concurrency", 1]
    result = shop.run("app", "run", "--entry", "src/shop/evals.py", *chosen, "--json", code=0)
    assert [attempt["case"] for attempt in result.attempts] == ["one-colour"] * 3 + ["choose-blue"] * 3


def test_it_runs_from_python_too(shop):
    script = (
        "import asyncio, shop.evals as e; r = asyncio.run(e.evals.run(repetitions=2)); print(r.status, r.counts.passed)"
    )
    out = subprocess.check_output(
        [sys.executable, "-c", script], cwd=shop.root, env=clean_env(PYTHONPATH="src"), text=True
    )
    assert out.endswith("passed 4\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--entry shop.nothing", "No module named 'shop.nothing'"),
        ("--entry broken.py", "broken.py:1: ModuleNotFoundError"),
        ("--entry missing.py", "does not exist"),
        ("--export suites", "has no export 'suites'. Try --export evals"),
        ("--suite direct-order", "Did you mean 'direct-orders'"),
        ("--suite direct-orders --case choose-blue", "has no case 'choose-blue'"),
        ("--case choose-blue", "--case needs --suite"),
        ("--entry unjudged.py", "criteria, which need a judge"),
    ],
)
def test_a_mistake_is_one_message_and_exit_1(shop, arguments, message):
    shop.write("broken.py", "import nothing_like_it")
    shop.write("unjudged.py", "from shop.evals import *\nevals = Evals(agent=shop_agent, suites=evals.suites)")
    result = shop.run("app", "run", *arguments.split(), code=1)
    assert message in result.err
    assert (result.err.count("\n"), result.out, shop.runs) == (1, "", [])


def test_a_failed_step_is_shown_and_later_ones_do_not_run(shop):
    shop.edit("src/shop/evals.py", "I want the shirt", "I want the red shirt")
    out = shop.run("app", "run", "--suite", "product-ambiguity", code=1).out
    assert "expected an interrupt, got an answer" in out
    assert f"at {shop.place('src/shop/evals.py', 'red shirt')}" in out
    assert "step resume pick_blue  not run" in out


LIFECYCLE = """
    import threading
    from fairtrial.app import *
    together = threading.Barrier(2)

    def agent(prompt, ctx):
        from . import late
        note(f"agent {prompt}")
        if prompt == "crash":
            raise OSError("crashed")
        if prompt == "together":
            together.wait(30)
        while prompt == "stuck":
            time.sleep(1)
        return Reply(prompt, interrupt=prompt == "fail" or None)

    async def cleanup(ctx):
        note(f"cleanup {ctx.state}")
        assert ctx.state != "untidy", "the cart is locked"

    def suites(*names, **options):
        case = lambda name: Case(name, steps=[say(name.strip("12"))])
        made = [Suite(name, cases=list(map(case, name.split()))) for name in names]
        return Evals(agent=agent, suites=made, setup=lambda ctx: ctx.case.id, cleanup=cleanup, **options)

    endings = suites("fail crash stuck", timeout=1)
    blocking = suites("together1 together2")
    untidy = suites("untidy")
    two = suites("stuck", "never")
"""


@pytest.fixture
def lifecycle(project):
    project.source("pkg/suites.py", LIFECYCLE)
    project.write("pkg/__init__.py", "")
    project.write("pkg/late.py", "")
    return lambda export: ("app", "run", "--entry", "pkg/suites.py", "--export", export, "--json")


def test_cleanup_runs_after_a_failure_a_crash_and_a_timeout(project, lifecycle):
    assert project.run(*lifecycle("endings"), code=1).outcomes == ["fail", "fail", "fail"]
    assert {"cleanup fail", "cleanup crash", "cleanup stuck"} <= set(project.lines("ledger"))


def test_a_blocking_agent_stalls_no_other(project, lifecycle):
    assert project.run(*lifecycle("blocking"), code=0).outcomes == ["pass", "pass"]


def test_a_failing_cleanup_is_reported(project, lifecycle):
    result = project.run(*lifecycle("untidy"), code=1)
    assert (result.json["status"], result.outcomes) == ("error", ["pass"])
    assert "the cart is locked" in result.json["runs"][0]["errors"][0]


def test_ctrl_c_cleans_up_and_starts_no_later_suite(project, lifecycle):
    process = project.start(*lifecycle("two"))
    wait_until(lambda: project.lines("ledger"))
    process.send_signal(signal.SIGINT)
    assert project.finish(process, code=130).outcomes == ["cancelled"]
    assert project.lines("ledger") == ["agent stuck", "cleanup stuck"]


def test_a_suite_can_be_resumed(shop):
    shop.run("app", "run", "--suite", "direct-orders", "--repetitions", 3, "--max-attempts", 1, code=1)
    assert shop.run("run", "--resume", "--max-attempts", 3, "--json", code=0).outcomes == ["pass"] * 3
