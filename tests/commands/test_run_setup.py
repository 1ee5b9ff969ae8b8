"""`Config(setup=, teardown=)` and `Evals(setup_run=, teardown_run=)`."""

import signal

import pytest
from support.model import KEY
from support.project import wait_until
from support.reusing import verbs

LOG = "../calls.log"
NOTING = f'setup=lambda: note("up", "{LOG}"), teardown=lambda: note("down", "{LOG}")'
ECHOES = """
    @evaluate("it", agent=function(echo), runs=2)
    async def _(c):
        expect(await c.send("q")).to_equal("q")
"""


def test_what_an_async_setup_opens_works_in_attempts_and_closes_in_its_own_task(project):
    project.source(
        "service.py",
        """
        import anyio, contextlib
        stack, questions = contextlib.AsyncExitStack(), asyncio.Queue()

        async def serve():
            while True:
                (await questions.get()).set_result("served")

        async def start():
            group = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(group.cancel_scope.cancel)
            group.start_soon(serve)
            note("up")

        async def stop():
            await stack.aclose()
            note("down")

        async def ask(prompt):
            questions.put_nowait(answer := asyncio.get_running_loop().create_future())
            note("asked")
            return await answer
        """,
    )
    project.config("setup=service.start, teardown=service.stop", "import service")
    project.evals("""
        import service

        @evaluate("it", agent=function(service.ask), runs=2)
        async def _(c):
            expect(await c.send("q")).to_equal("served" if c.n == 1 else "something else")
    """)
    project.run("run", "--dry", code=0)
    assert project.lines("ledger") == []
    result = project.run("run", "--json", code=1)
    assert (result.outcomes, result.json["runs"][0]["errors"]) == (["pass", "fail"], [])
    assert project.lines("ledger") == ["up", "asked", "asked", "down"]


def test_a_failing_setup_shows_its_traceback_and_the_run_can_be_resumed(project):
    before = """
        def connect():
            if not Path("../mended").exists():
                raise ConnectionError("no database")

        def setup():
            connect()
    """
    project.config("setup=setup, teardown=lambda: note('down')", before)
    project.evals(ECHOES)
    failed = project.run("run", code=3)
    place = project.place("fairtrial.config.py", "raise Conn")
    assert f"The setup of the run failed at {place}: ConnectionError: no database" in failed.out
    assert "in setup: connect()" in failed.out and "hooks.py" not in failed.out
    assert project.run("show", "--json").outcomes == ["skipped"] * 2
    assert project.lines("ledger") == ["down"]
    project.write("../mended", "")
    assert project.run("run", "--resume", "--json", code=0).outcomes == ["pass"] * 2


def test_a_failing_teardown_loses_no_result_and_shares_the_thread_of_its_setup(project):
    before = """
        import sqlite3

        def setup():
            global database
            database = sqlite3.connect(":memory:")

        def teardown():
            database.execute("DROP TABLE orders")
    """
    project.config("setup=setup, teardown=teardown", before)
    project.evals(ECHOES.replace("echo", "lambda prompt: prompt"))
    result = project.run("run", "--json", code=3)
    assert result.outcomes == ["pass"] * 2
    assert "The teardown of the run failed" in result.err and "no such table: orders" in result.err


@pytest.mark.parametrize(
    ("waiting_in", "sent", "code"), [("setup", signal.SIGINT, 130), ("agent", signal.SIGTERM, 143)]
)
def test_a_signal_still_tears_down(project, waiting_in, sent, code):
    before = f"""
        async def step(name):
            note(name)
            await asyncio.sleep(600 if name == "{waiting_in}" else 0.01)
    """
    hooks = "setup=lambda: step('setup'), teardown=lambda: step('down')"
    project.config(f"{hooks}, agent=function(lambda prompt: step('agent'))", before)
    project.evals("@evaluate('it')\nasync def _(c):\n    expect(await c.send('q')).to_equal('')")
    process = project.start("run", "--json")
    wait_until(lambda: waiting_in in project.lines("ledger"))
    process.send_signal(sent)
    assert project.finish(process, code=code).outcomes == ["cancelled"]
    assert project.lines("ledger")[-2:] == [waiting_in, "down"]


def test_each_command_that_runs_attempts_sets_up_once(boxed):
    boxed.config(NOTING)
    boxed.evals("""
        async def solve(prompt, ctx):
            await ctx.write_file("a.txt", "done")

        @evaluate("it", agent=reference(), reference=solve, runs=2)
        async def _(c):
            await c.send("q")
            await expect(c).to_have_file("a.txt", "done")
    """)
    commands = [(("run", "--max-attempts", 1), 3), (("run", "--resume"), 0), (("regrade",), 0), (("check",), 0)]
    for count, (command, code) in enumerate(commands, 1):
        boxed.run(*command, code=code)
        assert boxed.lines(LOG) == ["up", "down"] * count, command


def test_a_setup_may_provide_the_key_but_not_move_a_declared_provider(project, model):
    del project.env["ANTHROPIC_API_KEY"]
    project.config("setup=lambda: os.environ.update(ANTHROPIC_API_KEY=Path('../key').read_text())")
    project.write("../key", KEY)
    model.script = lambda request: ("final_result", {"reason": "It does.", "passed": True})
    project.evals("""
        KEYED = Judge("anthropic:claude-sonnet-5", api_key=secret("ANTHROPIC_API_KEY"))

        @evaluate("it", agent=function(lambda prompt: os.environ["ANTHROPIC_API_KEY"]), judge=KEYED)
        async def _(c):
            await c.send("q")
            expect(await c.judge("Is it?")).to_pass()
    """)
    assert KEY not in project.run("run", "--json", code=0).out
    assert project.files_holding(KEY) == []
    project.edit("fairtrial.config.py", "update(", "update(ANTHROPIC_BASE_URL='http://127.0.0.1:9', ")
    assert "The setup of the run set ANTHROPIC_BASE_URL" in project.run("run", code=3).out
    project.config("setup=lambda: None")
    assert "ANTHROPIC_API_KEY is not set" in project.run("run", code=3).out


def test_experiments_run_on_top_of_it_and_never_adopt_across_a_change_to_it(boxed):
    boxed.own_cache()
    boxed.write("bot/prompt.txt", "")
    boxed.write("source.txt", "terse")
    before = f"""
        def setup():
            note("up", "{LOG}")
            os.environ["STAGE"] = "test"
            Path("bot/prompt.txt").write_text(Path("source.txt").read_text().lower())
    """
    boxed.config(f"setup=setup, teardown=lambda: note('down', '{LOG}')", before)
    boxed.source("experiments/main/base.py", "experiment = Experiment()")
    own = f"setup=lambda: note(os.environ['STAGE'], '{LOG}'), teardown=lambda: note('own down', '{LOG}')"
    boxed.source("experiments/main/own.py", f"experiment = Experiment({own})")
    boxed.evals("""
        @evaluate("it", agent=command(["cat", "prompt.txt"]), environment=Environment("e", files={".": Path("../bot")}))
        async def _(c):
            expect(await c.send("q")).to_equal("terse")
    """)
    for _ in range(2):
        boxed.run("exp", "main", code=0)
        assert boxed.lines(LOG) == ["up", "test", "own down", "down"]
    boxed.write("source.txt", "wordy")
    assert verbs(boxed)["it"] == "execute execute"
    boxed.write("source.txt", "terse")
    boxed.edit("fairtrial.config.py", "lower()", "upper()")
    assert boxed.run("exp", "main", "--json", code=1).outcomes == ["fail", "fail"]


SUITES = f"""
    from fairtrial.app import *

    def setup_run():
        note("up", "{LOG}")
        os.environ["STAGE"] = Path("../stage").read_text()

    step = say("q", check=lambda turn: turn.text == "test")
    evals = Evals(
        agent=lambda prompt: os.environ["STAGE"],
        suites=[Suite(name, cases=[Case("a", steps=[step])]) for name in ("first", "second")],
        runs=2,
        setup_run=setup_run,
        teardown_run=lambda: note("down", "{LOG}"),
    )
"""


def test_suites_share_one_setup(project):
    project.source("suites.py", SUITES)
    command = ("app", "run", "--entry", "suites.py", "--json")
    [only] = project.run(*command, code=1).json["runs"]
    assert "FileNotFoundError" in only["errors"][0]
    project.write("../stage", "test")
    assert project.run(*command, "--max-attempts", 1, code=1).outcomes == ["pass", "skipped"] * 2
    assert project.run("run", "--resume", "--max-attempts", 9, "--json", code=0).outcomes == ["pass"] * 2
    assert project.lines(LOG) == ["up", "down"] * 3


def test_typescript_has_both(project):
    hooks = "() => { state.up = true; note('up') }", "async () => note(state.up ? 'down' : 'lost')"
    project.write("state.ts", "export const state = { up: false }")
    start = "import { state } from './state'\n"
    project.source(
        "fairtrial.config.ts", f"{start}export default defineConfig({{ setup: {hooks[0]}, teardown: {hooks[1]} }})"
    )
    project.ts_evals("""
        import { state } from '../state'
        evaluate('it', { agent: fn(() => String(state.up)) }, async (c) => expect(await c.send('q')).toEqual('true'))
    """)
    for name in ("a", "b"):
        project.source(
            f"experiments/m/{name}.ts", f"export default defineExperiment({{ setup: () => note('{name}') }})"
        )
    project.run("exp", "m", code=0)
    # Each experiment's setup has a Node of its own.
    assert project.lines("ledger") == ["up", "a", "down", "up", "b", "down"]
    project.source(
        "suites.ts",
        f"""
        {start}
        const cases = [Case('a', {{ steps: [say('q', {{ check: (turn) => turn.text === 'true' }})] }})]
        const suites = ['x', 'y'].map((id) => Suite(id, {{ cases }}))
        const agent = () => String(state.up)
        export default createEvals({{ agent, suites, setupRun: {hooks[0]}, teardownRun: {hooks[1]} }})
        """,
    )
    project.run("app", "run", "--entry", "suites.ts", code=0)
    assert project.lines("ledger")[6:] == ["up", "down"]


@pytest.mark.parametrize(
    ("options", "flags", "message"),
    [
        ("setup=lambda ctx: None", (), "The config's setup must be a function with no parameters"),
        ("setup=lambda: (yield)", (), "has a `yield`"),
        (NOTING, ("--executor", "ray"), "--executor ray does not go with the config's setup"),
    ],
)
def test_what_cannot_work_is_refused(project, options, flags, message):
    project.config(options)
    project.evals(ECHOES)
    assert message in project.run("run", *flags, code=2).err
