"""What an experiment's setup changes holds for its attempts and its regrades, and for no others."""

import pytest
from support.repository import commit, git
from support.reusing import verbs

READS_A_FIXTURE = """
    bot = Environment("bot", files={".": Path("../bot")})

    @evaluate("it", agent=command(["cat", "prompt.txt"]), environment=bot)
    async def _(c):
        expect(await c.send("q")).to_contain(c.flags.get("tone", "terse"))
        await expect(c).to_have_file("prompt.txt", c.flags.get("tone", "terse"))
"""


def swapping(project, name, tone):
    project.source(
        f"experiments/{name}.py",
        f"""
        def setup():
            note("up", "../calls.log")
            Path("bot/prompt.txt").write_text("{tone}")

        def teardown():
            Path("bot/prompt.txt").write_text("terse")

        experiment = Experiment(setup=setup, teardown=teardown, flags={{"tone": "{tone}"}})
        """,
    )


@pytest.fixture
def with_fixture(project):
    project.own_cache()
    project.write("bot/prompt.txt", "terse")
    project.evals(READS_A_FIXTURE)
    return project


def test_each_experiment_gets_the_files_as_its_setup_left_them(with_fixture):
    project = with_fixture
    project.source("experiments/tones/base.py", "experiment = Experiment()")
    for tone in ("formal", "friendly"):
        swapping(project, f"tones/{tone}", tone)
    project.run("exp", "tones/formal", code=0)
    project.run("run", code=0)
    assert project.run("exp", "tones", "--rerun", "all", "--json", code=0).outcomes == ["pass"] * 3


def test_a_regrade_gets_those_files_too(with_fixture):
    project = with_fixture
    swapping(project, "main", "formal")
    project.run("exp", "main", code=0)
    project.edit("evals/a.eval.py", "to_contain", "to_match")
    [attempt] = project.run("exp", "main", "--json", code=0).attempts
    assert attempt["regradedFrom"]
    project.run("regrade", code=0)


def test_what_a_setup_builds_is_never_an_edit_behind(with_fixture):
    project = with_fixture
    build = "os.system('cp source.txt bot/prompt.txt')"
    project.source("experiments/main.py", f"experiment = Experiment(setup=lambda: {build})")
    for text, code in (("terse", 0), ("wordy", 1), ("terse", 0)):
        project.write("source.txt", text)
        project.run("exp", "main", code=code)


def test_a_fixture_that_is_edited_during_a_run_is_not_kept_for_the_old_one(with_fixture):
    project = with_fixture
    project.source("experiments/main.py", "experiment = Experiment()")
    project.evals(
        """
        @evaluate("editor", agent=noop())
        async def _(c):
            assert Path("bot/prompt.txt").write_text("wordy")
        """,
        name="0",
    )
    project.run("exp", "main", "--concurrency", 1, code=1)
    (project.root / "evals/0.eval.py").unlink()
    project.write("bot/prompt.txt", "terse")
    assert verbs(project)["it"] == "execute"
    project.run("exp", "main", code=0)


@pytest.mark.parametrize(("currency", "setups"), [("os.getenv('CURRENCY', 'USD')", 2), ("'EUR'", 1)])
def test_a_regrade_runs_the_setup_only_for_a_body_that_could_tell(project, currency, setups):
    project.source(
        "experiments/main.py",
        """
        def setup():
            note("up", "../calls.log")
            os.environ["CURRENCY"] = "EUR"

        experiment = Experiment(setup=setup)
        """,
    )
    project.evals(f"""
        @evaluate("it", agent=function(lambda prompt: "5 USD"))
        async def _(c):
            expect(await c.send("q")).to_contain({currency})
    """)
    project.run("exp", "main", code=1)
    project.edit("evals/a.eval.py", "to_contain", "to_match")
    [attempt] = project.run("exp", "main", "--json", code=1).attempts
    assert attempt["regradedFrom"]
    assert len(project.lines("../calls.log")) == setups


HOLDERS = {
    "slots": """
        @dataclasses.dataclass(slots=True)
        class Settings:
            model: str = "default"

        settings = Settings()

        def configure():
            settings.model = "big"

        def model():
            return settings.model
    """,
    "a cached class method": """
        class Settings:
            @classmethod
            @functools.cache
            def model(cls):
                return os.getenv("MODEL", "default")

        model = lambda: Settings.model()
    """,
    "a closure": """
        def once(make):
            made = None
            def get():
                nonlocal made
                made = made or make()
                return made
            return get

        model = once(lambda: os.getenv("MODEL", "default"))
    """,
    "a parser": """
        settings = configparser.ConfigParser()
        settings.read_dict({"a": {"model": "default"}})

        def configure():
            settings["a"]["model"] = "big"

        def model():
            return settings["a"]["model"]
    """,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_setting_is_put_back_wherever_a_module_holds_it(project, holder):
    start = """
        import configparser, dataclasses, functools

        def configure():
            os.environ["MODEL"] = "big"
    """
    project.source("app.py", start + HOLDERS[holder])
    project.source("experiments/m/a.py", "import app\nexperiment = Experiment(setup=app.configure, flags={'m': 'big'})")
    project.source("experiments/m/b.py", "experiment = Experiment(setup=lambda: None, flags={'m': 'default'})")
    project.evals("""
        import app

        @evaluate("it", agent=function(lambda prompt: app.model()))
        async def _(c):
            expect(await c.send("q")).to_equal(c.flags["m"])
    """)
    assert project.run("exp", "m", "--json", code=0).outcomes == ["pass", "pass"]


def test_a_setup_runs_once_for_its_regrades_and_its_attempts(with_fixture):
    project = with_fixture
    project.source("experiments/tones/base.py", "experiment = Experiment()")
    swapping(project, "tones/formal", "formal")
    project.run("exp", "tones", code=0)
    project.edit("evals/a.eval.py", "to_contain", "to_match")
    result = project.run("exp", "tones", "--runs", 2, "--json", code=0)
    assert [bool(each.get("regradedFrom")) for each in result.attempts] == [True, False] * 2
    assert project.lines("../calls.log") == ["up", "up"]


def test_rules_are_read_as_the_setup_left_them(with_fixture):
    project = with_fixture
    project.evals("""
        told = Environment("told", rules=Path("../bot/prompt.txt"))

        @evaluate("it", agent=function(lambda prompt, ctx: ctx.environment.rules), environment=told)
        async def _(c):
            expect(await c.send("q")).to_equal(c.flags.get("tone", "terse"))
    """)
    project.source("experiments/tones/base.py", "experiment = Experiment()")
    for tone in ("formal", "friendly"):
        swapping(project, f"tones/{tone}", tone)
    assert project.run("exp", "tones", "--json", code=0).outcomes == ["pass"] * 3


def test_a_setups_own_build_is_no_change_for_a_resume_or_the_next_run(with_fixture):
    project = with_fixture
    project.write("source.txt", "terse, and new")
    build = "os.system('cp source.txt bot/prompt.txt')"
    project.source("experiments/main.py", f"experiment = Experiment(setup=lambda: {build}, runs=2)")
    project.run("exp", "main", "--max-attempts", 1, code=3)
    assert verbs(project)["it"] == "adopt execute"
    project.run("run", "--resume", code=0)
    assert verbs(project)["it"] == "adopt adopt"
    project.write("bot/prompt.txt", "by hand")
    assert verbs(project)["it"] == "execute execute"


def test_a_setup_that_reads_a_branch_depends_on_its_commit(with_fixture):
    project = with_fixture
    take = "os.system('git show main:bot/prompt.txt > bot/prompt.txt')"
    project.source("experiments/main.py", f"experiment = Experiment(setup=lambda: {take})")
    commit(project)
    git(project, "switch", "-c", "change")
    project.run("exp", "main", code=0)
    git(project, "switch", "main")
    project.write("bot/prompt.txt", "wordy")
    commit(project)
    git(project, "switch", "change")
    project.run("exp", "main", code=1)
