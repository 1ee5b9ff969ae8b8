"""Whatever an agent in this process depends on executes it again, by name. Nothing else does."""

import os
import shutil
import sqlite3

import pytest
from support import needs
from support.reusing import edited, foreseen, verbs

APP = """
    import functools, importlib, json, sqlite3
    from dotenv import dotenv_values
    import direct

    LOADED = Path("at_load.md").read_text()

    def agent(prompt, ctx):
        note(prompt, "calls.txt")
        import late
        settings = {**dict(os.environ.items()), **dotenv_values("settings.env")}
        Path("prompt.md").read_text(), Path("../beside/shared.txt").read_text(), os.listdir("corpus")
        sqlite3.connect("facts.db").execute("SELECT * FROM facts").fetchall()
        Path(f"answers/{time.time_ns()}.json").write_text("{}")
        os.environ.get("CI_MODE")
        return prompt
"""
EVALUATIONS = """
    from evals.kit import is_short
    EXPECTED = ["a"]

    @evaluate("one", environment=Environment("e", files={".": Path("fixture")}), cases=load_cases("cases.jsonl"))
    async def _(c, case):
        turn = await c.send("a")
        expect(turn).to_equal(EXPECTED[0])
        assert is_short(turn.text)

    @evaluate("two")
    async def _(c):
        expect(await c.send("b")).to_equal(Path("evals/golden.txt").read_text())
"""
EXPERIMENT = "experiment = Experiment(agent=function(agent, version='1'), runs=1, flags={'memory': 1}, timeout=60)"
SITE = "../lib/site-packages"


@pytest.fixture
def project(project):
    needs.program("bwrap")
    project.env |= {"SOME_API_KEY": "sk-made-up-first-key", "PYTHONPATH": os.path.normpath(project.root / SITE)}
    project.source("app.py", APP)
    project.evals(EVALUATIONS)
    project.source("experiments/main.py", f"from app import agent\n{EXPERIMENT}")
    project.write("evals/kit.py", "def is_short(text):\n    return len(text) < 5\n")
    project.write("evals/cases.jsonl", '{"id": "x", "v": 1}\n')
    project.write("evals/golden.txt", "b")
    project.write(".env", "APP_MODEL=one\nOTHER_API_KEY=sk-made-up-first-one\n")
    project.write("settings.env", "TONE=1\n")
    project.write(f"{SITE}/direct.py", "import transitive\n")
    for name in ("transitive", "plugin"):
        project.write(f"{SITE}/{name}.py", "N = 1\n")
        project.write(
            f"{SITE}/{name}-1.0.dist-info/RECORD", f"{name}.py,sha256=one,6\n../../bin/{name},sha256=here,9\n"
        )
    for name in (
        "late.py",
        "unused.py",
        "at_load.md",
        "prompt.md",
        "README.md",
        "../beside/shared.txt",
        "table.parquet",
    ):
        project.write(name, "N = 1\n")
    for name in ("corpus/one.md", "answers/.keep", "evals/fixture/f"):
        project.write(name, "N = 1\n")
    with sqlite3.connect(project.root / "facts.db") as database:
        database.execute("CREATE TABLE facts (fact)")
    project.run("exp", "main", code=0)
    return project


def test_each_file_and_setting_executes_again_by_name(project):
    for file, old, new, reason in [
        ("app.py", "return prompt", "return str(prompt)", "app.py"),
        ("late.py", "1", "2", "late.py"),
        ("at_load.md", "1", "2", "at_load.md"),
        ("prompt.md", "1", "2", "prompt.md"),
        ("../beside/shared.txt", "1", "2", "beside/shared.txt"),
        ("corpus/two.md", None, "", "corpus/two.md"),
        ("table.parquet", "1", "2", "table.parquet"),
        ("a-flag", None, "", "a-flag"),
        ("facts.db", None, "", "facts.db"),
        ("settings.env", "1", "2", "settings.env"),
        (".env", "=one", "=two", "the variable APP_MODEL"),
        (f"{SITE}/transitive.py", "1", "2", "the installed file transitive.py"),
        (f"{SITE}/plugin-1.0.dist-info/RECORD", "one", "two", "the package plugin"),
        (f"{SITE}/extra-2.0.dist-info/RECORD", None, "extra.py,sha256=x,1", "the package extra"),
        ("experiments/main.py", "version='1'", "version='2'", "version"),
        ("experiments/main.py", "'memory': 1", "'memory': 2", "flags"),
        ("experiments/main.py", "timeout=60", "timeout=61", "timeout"),
        ("experiments/main.py", "runs=1", "sandbox=host()", "sandbox"),
        ("experiments/main.py", "runs=1", "egress='deny-all'", "egress"),
        ("experiments/main.py", "experiment =", "import app\napp.LOADED = ''\nexperiment =", "experiments/main.py"),
        ("experiments/other.py", None, "import os\nos.environ['TONE'] = '2'", "experiments/other.py"),
    ]:
        with edited(project, file, old, new):
            [(verb, why)] = foreseen(project)["two"]
            assert (verb, why[:8]) == ("execute", "changed:"), file
            assert reason in why
        shutil.rmtree(project.root / SITE / "extra-2.0.dist-info", ignore_errors=True)
    assert verbs(project) == {"one": "adopt", "two": "adopt"}


def test_a_password_in_an_address_may_rotate(project):
    project.env["DATABASE_URL"] = "postgres://me:made-up-one@db/main"
    project.run("exp", "main", code=0)
    assert verbs(project, env={"DATABASE_URL": "postgres://me:made-up-two@db/main"})["two"] == "adopt"
    assert verbs(project, env={"DATABASE_URL": "postgres://me:made-up-one@db/other"})["two"] == "execute"


def test_a_variable_is_an_input_however_it_is_read(project):
    names = ["CI_MODE", "MAX_OUTPUT_TOKEN", "OPENAI_BASE_URL", "PROMPT_KEY"]
    changed = dict(zip(names, ["fast", "4096", "http://127.0.0.1:1/v1", "support-prompt-v2"], strict=True))
    project.env |= changed
    project.run("exp", "main", code=0)
    reason = "changed: " + ", ".join(f"the variable {name}" for name in names)
    assert foreseen(project, env={name: f"{value}0" for name, value in changed.items()})["two"] == [("execute", reason)]


def test_an_edit_of_the_checking_calls_no_agent(project):
    new_evaluation = "EXPECTED = ['a']\n@evaluate('three', agent=noop())\nasync def _(c):\n    assert True"
    for file, old, new, one, two in [
        ("evals/a.eval.py", "EXPECTED = ", "# A comment.\nEXPECTED = ", "adopt", "adopt"),
        ("app.py", "def agent", "# A comment.\ndef agent", "adopt", "adopt"),
        ("late.py", "1", "1  # A comment.", "adopt", "adopt"),
        ("README.md", "1", "2", "adopt", "adopt"),
        ("unused.py", "1", "2", "adopt", "adopt"),
        (".env", "first", "second", "adopt", "adopt"),
        ("evals/a.eval.py", 'EXPECTED = ["a"]', new_evaluation, "adopt", "adopt"),
        ("evals/a.eval.py", '"one"', '"one", gate=0.5, tags=["t"]', "adopt", "adopt"),
        ("evals/a.eval.py", "to_equal(EXPECTED[0])", "to_contain(EXPECTED[0])", "regrade", "adopt"),
        ("evals/a.eval.py", '["a"]', '["b"]', "regrade", "adopt"),
        ("evals/kit.py", "5", "6", "regrade", "regrade"),
        ("evals/golden.txt", "b", "c", "adopt", "regrade"),
        ("evals/cases.jsonl", "1", "2", "regrade", "adopt"),
        ("evals/cases.jsonl", "\n", '\n{"id": "y"}', "adopt execute", "adopt"),
        ("evals/fixture/f", "1", "2", "execute", "regrade"),
        ("experiments/main.py", "runs=1", "judge=bool", "regrade", "regrade"),
        ("experiments/other.py", None, "from fairtrial import *\nexperiment = Experiment(runs=2)", "adopt", "adopt"),
    ]:
        with edited(project, file, old, new):
            found = verbs(project)
            assert (found["one"], found["two"]) == (one, two), (file, new, foreseen(project))


def test_an_unchanged_project_adopts_on_another_machine(project):
    project.run("exp", "main", "--junit", "results.xml", code=0)
    project.write("out.json", project.run("show", "--json", "--html", "report.html", code=0).out)
    elsewhere = project.root.parent / "elsewhere"
    for name in (project.root.name, "beside", "lib"):
        shutil.copytree(project.root.parent / name, elsewhere / name, copy_function=shutil.copyfile)
        shutil.rmtree(project.root.parent / name)
    project.root = elsewhere / project.root.name
    project.edit(f"{SITE}/plugin-1.0.dist-info/RECORD", "here", "there")
    project.env |= {"PYTHONPATH": os.path.normpath(project.root / SITE), "SOME_API_KEY": "sk-made-up-second-key"}
    project.env |= {"HOSTNAME": "runner-7", "GITHUB_RUN_ID": "42", "CI": "true", "HOME": str(elsewhere)}
    project.own_cache()
    assert all(attempt["carriedFrom"] for attempt in project.run("exp", "main", "--json", code=0).attempts)
    assert len(project.lines("calls.txt")) == 2
    assert not project.files_holding("sk-made-up")


def test_a_program_on_the_host_may_have_read_any_file(project):
    project.edit("app.py", "import late", "os.system('true')")
    project.run("exp", "main", code=0)
    assert verbs(project)["two"] == "adopt"
    project.edit("unused.py", "1", "2")
    assert foreseen(project)["two"] == [("execute", "changed: unused.py")]


def test_imports_and_the_environment_are_pythons_own(project):
    project.evals("""
        import builtins, importlib

        @evaluate("a", agent=noop())
        async def _(c):
            assert type(builtins.__import__) is type(len)
            assert importlib._bootstrap._gcd_import.__module__ == "_frozen_importlib"
            assert type(os.environ).__getitem__.__module__ == "os"
    """)
    project.run("run", code=0)
    project.run("exp", "main", code=0)


ROUNDABOUT = {
    "a late import of a module that the body has too": (
        {"bot.py": "from shared import WORD"},
        "import shared\ndef agent(prompt):\n    import bot\n    return bot.WORD",
        "shared.WORD",
    ),
    "a registry": (
        {
            "tools.py": "from registry import TOOLS\nfrom shared import WORD\nTOOLS['f'] = WORD",
            "registry.py": "TOOLS = {}",
        },
        "import shared, tools\nfrom registry import TOOLS\nagent = lambda prompt: TOOLS['f']",
        "shared.WORD and tools",
    ),
    "a cache that a body fills first": (
        {},
        """import functools
load = functools.cache(lambda: Path("shared.py").read_text())
agent = lambda prompt: load()
@evaluate("first", agent=noop())
async def _(c):
    assert load()""",
        "True",
    ),
}


@pytest.mark.parametrize("name", ROUNDABOUT)
def test_a_roundabout_way_to_the_agent_is_an_input(project, name):
    files, start, check = ROUNDABOUT[name]
    for file, text in {**files, "shared.py": "WORD = 'one'"}.items():
        project.write(file, text)
    project.evals(
        f"{start}\n@evaluate('it', agent=function(agent))\nasync def _(c):\n    assert await c.send('q') and {check}"
    )
    project.source("experiments/main.py", "experiment = Experiment(concurrency=1)")
    project.run("exp", "main", code=0)
    assert verbs(project)["it"] == "adopt"
    project.edit("shared.py", "one", "two")
    assert foreseen(project)["it"] == [("execute", "changed: shared.py")]


def test_a_database_keeps_its_locks_and_a_temporary_folder_is_no_input(project):
    project.edit(
        "app.py",
        "import late",
        """import subprocess, tempfile
    holder = sqlite3.connect("facts.db", isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    sqlite3.connect("facts.db")
    rival = "import sqlite3; sqlite3.connect('facts.db', timeout=0).execute('BEGIN EXCLUSIVE')"
    assert subprocess.run([sys.executable, "-c", rival], capture_output=True).returncode
    holder.close()
    with tempfile.TemporaryDirectory() as folder:
        os.listdir(folder)""",
    )
    project.run("exp", "main", "--concurrency", 1, code=0)
    assert verbs(project)["two"] == "adopt"
