"""Signals before and around a run, and a stdout or stderr that is full, closed or gone."""

import os
import signal

import pytest
from support.project import wait_until
from support.screen import Screen

PASSING = "@evaluate('a', agent=noop(), runs=3)\nasync def _(c):\n    assert True\n"
WAITING = """
    async def agent(prompt, ctx):
        note("started")
        while not Path("go").exists() and not ctx.signal.is_set():
            await asyncio.sleep(0.01)
        print("leaving")
        note("left")

    @evaluate("waits", agent=function(agent))
    async def _(c):
        expect((await c.send("x")).stop).to_equal("end")
"""


def redirected(project, redirection, *arguments, code):
    project.prefix = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
    result = project.run(*arguments, code=code)
    project.prefix = []
    return result


@pytest.mark.parametrize("ui", ["live", "plain"])
def test_closing_the_terminal_stops_the_run_in_good_order(project, ui):
    project.evals(WAITING)
    screen = Screen(project, "run", "--ui", ui)
    wait_until(lambda: project.lines("ledger"))
    screen.hang_up()
    project.finish(screen.process, code=129)
    assert project.lines("ledger") == ["started", "left"]
    [run] = project.run("show", "--json").json["runs"]
    assert (run["status"], run["stoppedBy"]) == ("cancelled", "SIGHUP")
    project.write("go", "")
    project.run("run", "--resume", code=0)


def test_under_nohup_a_hangup_is_ignored(project):
    project.evals(WAITING)
    project.prefix = ["nohup"]
    process = project.start("run")
    wait_until(lambda: project.lines("ledger"))
    process.send_signal(signal.SIGHUP)
    project.write("go", "")
    project.finish(process, code=0)


@pytest.mark.parametrize("module", ["click", "asyncio", "fairtrial.commands.session"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_the_imports_is_quiet(project, module, how):
    project.evals(PASSING)
    project.write(
        "hooks/sitecustomize.py",
        f"""
        import os, sys

        def on_event(event, arguments):
            if event == "import" and arguments[0] == {module!r}:
                os.kill(os.getpid(), {how.value})

        sys.addaudithook(on_event)
    """,
    )
    result = project.run("run", env={"PYTHONPATH": str(project.root / "hooks")}, code=128 + how)
    assert (result.out, result.err) == ("", "")


@pytest.mark.parametrize(
    "source",
    [
        "try:\n    signal.raise_signal(signal.SIGINT)\nexcept KeyboardInterrupt:\n    raise ImportError('half')\n",
        "class Brief:\n    def __del__(self):\n        signal.raise_signal(signal.SIGINT)\nBrief()\n",
    ],
    ids=["wrapped", "in a finaliser"],
)
def test_ctrl_c_is_quiet_where_python_would_disguise_it(project, source):
    project.evals(f"import signal\n{source}{PASSING}")
    assert project.run("run", code=130).err == ""


@pytest.mark.parametrize(
    "command",
    ["run --json", "run", "run --ui live", "run --dry", "show --md", "history --json", "completion bash", "--help"],
)
def test_output_that_cannot_be_written_is_an_error(project, command):
    project.evals(PASSING)
    project.run("run", code=0)
    result = redirected(project, ">/dev/full", *command.split(), code=3)
    assert result.err == "error: The output cannot be written to stdout: No space left on device.\n"
    assert project.run("show", "--json").json["counts"]["pass"] == 3


def test_a_failure_keeps_its_exit_code_when_the_output_is_lost(project):
    project.evals(PASSING.replace("True", "False"))
    assert "cannot be written" in redirected(project, ">/dev/full", "run", "--json", code=1).err


@pytest.mark.parametrize("command", ["run --json", "run --ui live", "--help"])
def test_a_reader_that_has_left_is_no_error(project, command):
    project.evals(PASSING)
    reader, writer = os.pipe()
    os.close(reader)
    assert project.run(*command.split(), stdout=writer, code=0).err == ""
    os.close(writer)


def test_a_closed_stdout_is_refused_before_anything_runs(project):
    project.evals(PASSING)
    assert "Stdout is closed" in redirected(project, ">&-", "run", code=2).err
    assert "cannot be written" in redirected(project, ">&-", "--version", code=3).err
    redirected(project, ">&- 2>&- <&-", "run", code=2)
    assert not project.runs


@pytest.mark.parametrize("redirection", ["2>&-", "2>&- <&-", "2>/dev/full"])
def test_a_run_needs_no_stderr(project, redirection):
    project.evals(f"print('loading', file=sys.stderr)\nos.system('echo child >&2')\n{PASSING}")
    assert redirected(project, redirection, "run", "--json", code=0).outcomes == ["pass"] * 3
    assert redirected(project, redirection, "run", "nothing", code=2).out == ""
