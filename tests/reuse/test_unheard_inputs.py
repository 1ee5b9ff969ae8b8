"""Inputs that are never opened by Python in this process."""

import hashlib
import os
import venv

import pytest
from support.reusing import edited, foreseen, verbs

POOL = """
from concurrent.futures import ProcessPoolExecutor
def in_pool(path):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(Path(path).read_text).result()
"""
SCRIPTS = {"../tools/t.py": "import lib", "../tools/lib.py": "import deeper", "../tools/deeper.py": "N = 1"}
NODE = "os.system('node -e 0')"
# What the agent does, the files, the one that is written, and the reason.
INPUTS = {
    "optional settings": ("(Path.cwd().parent / 'o.txt').exists()", {}, "../o.txt", "o.txt exists"),
    "a size": ("os.path.getsize('kb/a.md')", {"kb/a.md": ""}, "kb/a.md", "the size of kb/a.md"),
    "a time": ("Path('kb/a.md').stat().st_mtime", {"kb/a.md": "N = 22"}, "kb/a.md", "the time of kb/a.md"),
    "a time in a listing": (
        "[entry.stat().st_mtime for entry in os.scandir('kb')]",
        {"kb/a.md": "N = 22"},
        "kb/a.md",
        "the time of kb/a.md",
    ),
    "a pool": ("in_pool('../o.txt')", {"../o.txt": "1"}, "../o.txt", "o.txt"),
    "a pool that is given a listing": (
        "[in_pool(path) for path in (Path.cwd().parent / 'kb').iterdir()]",
        {"../kb/a.md": "1"},
        "../kb/a.md",
        "kb/a.md",
    ),
    "a script's modules": ("os.system(sys.executable + ' ../tools/t.py')", SCRIPTS, "../tools/deeper.py", "deeper.py"),
    "a script's data": ("os.system('sh t.sh')", {"t.sh": "cat ../o.txt", "../o.txt": "1"}, "../o.txt", "o.txt"),
    "an index in a constant": ("INDEX", {"../index/a.bin": "1"}, "../index/a.bin", "index/a.bin"),
    "a new file in it": ("INDEX", {"../index/a.bin": "1"}, "../index/b.bin", "index/b.bin"),
    "an index in an f-string": ("f'../shards/{prompt}.bin'", {"../shards/q.bin": "1"}, "../shards/q.bin", "q.bin"),
    "an index that is joined on": (
        "Path(__file__).parent.parent / 'shards' / prompt",
        {"../shards/q.bin": "1"},
        "../shards/q.bin",
        "q.bin",
    ),
    "a pattern in a query": ("\"from '../lake/*.csv'\"", {"../lake/a.csv": "1"}, "../lake/b.csv", "lake/b.csv"),
    "a query in a file": (
        "Path('q.sql').read_text()",
        {"q.sql": "from '../lake/a.csv'", "../lake/a.csv": "1"},
        "../lake/a.csv",
        "lake/a.csv",
    ),
    "data from a script's own folder": (
        "os.system('sh bin/t.sh')",
        {"bin/t.sh": 'cat "$(dirname "$0")/../../lake/a.csv"', "../lake/a.csv": "1"},
        "../lake/a.csv",
        "lake/a.csv",
    ),
    "data after a script has gone up": (
        "os.system('./search')",
        {"search": "#!/bin/sh\ncd ..; cat lake/a.csv", "../lake/a.csv": "1"},
        "../lake/a.csv",
        "lake/a.csv",
    ),
    "an index in the project's cache": ("'.cache/i.db'", {".cache/i.db": "1"}, ".cache/i.db", ".cache/i.db"),
    "Markdown in a query": ("\"read_text('kb/*.md')\"", {"kb/a.md": "1"}, "kb/a.md", "kb/a.md"),
    "a new program": ("__import__('shutil').which('helper')", {}, "../bin/helper", "helper exists"),
    "a table in the settings": (
        "Path('app.yaml').read_text()",
        {"app.yaml": "table: ../t.parquet\n", "../t.parquet": "1"},
        "../t.parquet",
        "t.parquet",
    ),
    "a table in a variable": ("os.environ['TABLE_FILE']", {"../v.parquet": "1"}, "../v.parquet", "v.parquet"),
    "a table in settings that only an extension reads": (
        "'engine.yaml'",
        {"conf/engine.yaml": "table: ../../t.parquet\n", "../t.parquet": "1"},
        "../t.parquet",
        "t.parquet",
    ),
    "a table in settings that a program finds": (
        "os.system('true')",
        {"tool.toml": "table = '../t.parquet'\n", "../t.parquet": "1"},
        "../t.parquet",
        "t.parquet",
    ),
    "a patched Node package": (NODE, {"node_modules/x/index.js": ""}, "node_modules/x/index.js", "node_modules"),
    "a newly installed one": (NODE, {}, "node_modules/x/index.js", "node_modules"),
    "one above the project": (NODE, {"../node_modules/x/index.js": ""}, "../node_modules/x/index.js", "node_modules"),
    "one of a package in the project": (NODE, {"web/package.json": "{}"}, "web/node_modules/x.js", "node_modules"),
}


def write_application(project, expression):
    index = "INDEX = Path(__file__).parents[1] / 'index'"
    project.source("app.py", f"{POOL}{index}\ndef agent(prompt):\n    _ = {expression}\n    return prompt")
    project.source("experiments/main.py", "from app import agent\nexperiment = Experiment(agent=function(agent))")
    project.evals("@evaluate('it')\nasync def _(c):\n    assert await c.send('q')")


@pytest.mark.parametrize("name", INPUTS)
def test_a_change_executes_again_by_name(project, name):
    expression, files, changed, reason = INPUTS[name]
    project.env |= {"TABLE_FILE": "../v.parquet", "PATH": f"{project.root.parent}/bin:{os.environ['PATH']}"}
    write_application(project, expression)
    for file, text in files.items():
        project.write(file, text)
        (project.root / file).chmod(0o755)
    project.run("exp", "main", code=0)
    project.write("../unrelated.txt", "1")
    assert verbs(project)["it"] == "adopt"
    project.write(changed, "N = 22")
    [(verb, why)] = foreseen(project)["it"]
    assert verb == "execute"
    assert reason in why


def test_a_linked_node_package_is_an_input_and_an_installers_notes_are_not(project):
    script = "node -p \"require('sdk')\""
    write_application(project, f"None; assert __import__('subprocess').getoutput({script!r}) == 'good'")
    project.write("../sdk/index.js", "module.exports = 'good'")
    project.write("node_modules/.modules.yaml", "prunedAt: Monday")
    (project.root / "node_modules/sdk").symlink_to("../../sdk")
    project.run("exp", "main", code=0)
    project.write("node_modules/.modules.yaml", "prunedAt: Tuesday")
    assert verbs(project)["it"] == "adopt"
    project.edit("../sdk/index.js", "good", "bad")
    project.run("exp", "main", code=1)


def test_node_packages_are_no_input_of_an_agent_that_starts_no_program(project):
    write_application(project, "None")
    project.run("exp", "main", code=0)
    project.write("node_modules/x/index.js", "")
    assert verbs(project)["it"] == "adopt"


def test_a_programs_log_is_no_input_and_what_lies_beside_it_is(project):
    write_application(
        project, "__import__('subprocess').run('date >> run.log; date > last', shell=True, cwd='../tool')"
    )
    project.write("../tool/run.log", "before\n")
    project.write("../tool/prompt.txt", "one")
    project.run("exp", "main", code=0)
    project.write("../tool/run.log", "cleared\n")
    assert verbs(project)["it"] == "adopt"
    project.write("../tool/prompt.txt", "two")
    assert verbs(project)["it"] == "execute"


def test_a_file_that_only_exists_may_be_edited_and_touched(project):
    looks = "Path('NOTES.md').exists(), Path(__file__).resolve(), os.path.getmtime"
    write_application(project, f"{looks}, os.path.isdir('out') or os.makedirs('out', exist_ok=True)")
    project.write("NOTES.md", "one")
    project.run("exp", "main", "--runs", 2, code=0)
    project.write("NOTES.md", "another")
    os.utime(project.root / "app.py")
    assert verbs(project)["it"] == "adopt"


def test_stat_is_wrapped_only_by_exp_and_behaves_as_before(project):
    project.source("experiments/main.py", "experiment = Experiment()")
    project.evals("""
        import pickle

        @evaluate("a", agent=noop())
        async def _(c):
            note(type(os.stat).__name__, "kinds.txt")
            assert os.stat in os.supports_fd and pickle.loads(pickle.dumps(os.stat)) is os.stat
            assert os.stat(path=".", follow_symlinks=False).st_ino == os.stat(os.open(".", os.O_RDONLY)).st_ino
            assert not os.path.exists("a\\0b")
    """)
    project.run("run", code=0)
    assert project.lines("kinds.txt") == ["builtin_function_or_method"]
    project.run("exp", "main", code=0)
    assert len(set(project.lines("kinds.txt"))) == 2


def test_what_a_program_built_outside_is_an_input_once_it_is_edited(project):
    build = "mkdir -p ../shards; test -f ../shards/a.bin || echo good > ../shards/a.bin; cat ../shards/a.bin"
    write_application(project, f"'../shards'; assert 'good' in __import__('subprocess').getoutput({build!r})")
    for rerun in ([], ["--rerun", "all"]):
        project.run("exp", "main", *rerun, code=0)
        assert verbs(project)["it"] == "adopt"
        with edited(project, "../shards/a.bin", "good", "bad"):
            project.run("exp", "main", code=1)


def test_private_files_are_not_recorded_for_being_named(project):
    project.env["HOME"] = str(project.root.parent / "user")
    project.own_cache()
    write_application(project, "['~/.pgpass', '~/.config', '~/Documents', '~/.app']  # And '~/letters'.")
    for name in (".pgpass", ".config/a/hosts.yml", "Documents/will.txt", "letters/love.txt", ".app/state.bin"):
        project.write(f"../user/{name}", "private")
    project.run("exp", "main", code=0)
    for text in ("/user/.pgpass", "hosts.yml", "will.txt", "love.txt", hashlib.sha256(b"private").hexdigest()[:24]):
        assert not project.files_holding(text)
    project.write("../user/.app/state.bin", "another")
    assert verbs(project)["it"] == "execute"


def test_cases_beside_the_project_are_no_input_of_the_agent(project):
    write_application(project, "None")
    project.write("../data/cases.jsonl", '{"id": "x"}\n')
    project.evals("""
        @evaluate("it", cases=load_cases("../../data/cases.jsonl"))
        async def _(c, case):
            assert await c.send("q")
    """)
    project.run("exp", "main", code=0)
    project.edit("../data/cases.jsonl", "\n", '\n{"id": "y"}')
    assert verbs(project)["it"] == "adopt execute"


@pytest.mark.parametrize("command", [["run"], ["exp", "main"]])
def test_the_agents_own_calls_work_as_without_fairtrial(project, command):
    project.source("experiments/main.py", "experiment = Experiment()")
    project.evals("""
        import pytest, subprocess, tempfile

        def agent(prompt):
            with pytest.raises(ChildProcessError):
                os.wait()
            here = os.getcwd()
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
            try:
                return str([os.path.exists("a"), subprocess.run(["/bin/echo", "a/b"], check=True)])
            finally:
                os.chdir(here)

        @evaluate("it", agent=function(agent), sandbox=host())
        async def _(c):
            assert await c.send("q")
    """)
    project.run(*command, code=0)


def test_a_rename_does_not_undo_a_fresh_start(project):
    write_application(project, "None")
    project.run("exp", "main", "--runs", 3, code=0)
    project.run("exp", "main", "--rerun", "all", code=0)
    project.edit("evals/a.eval.py", "'it'", "'renamed'")
    assert verbs(project, "--runs", 3)["renamed"] == "adopt execute execute"


@pytest.mark.parametrize(
    "setting",
    [
        "app.STATE['mode'] = mode",
        "_, app.MODE = 0, mode",
        "state = app.STATE; state['mode'] = mode",
        "await asyncio.sleep(0); result = app.configure(mode)",
        "os.environ['MODE'] = mode",
    ],
)
def test_what_another_body_sets_is_an_input_and_its_checks_are_not(project, setting):
    project.source(
        "app.py",
        """
        STATE, MODE = {}, ""

        def configure(mode):
            STATE["mode"] = mode

        def agent(prompt):
            return f"{STATE} {MODE} {os.getenv('MODE')}"
        """,
    )
    project.source("experiments/main.py", "from app import agent\nexperiment = Experiment(agent=function(agent))")
    project.evals(f"""
        import app

        @evaluate("setter")
        async def _(c):
            mode = "fast"
            {setting}
            expect(await c.send("q")).to_contain(mode)

        @evaluate("other")
        async def _(c):
            assert await c.send("q")
    """)
    project.run("exp", "main", code=0)
    project.edit("evals/a.eval.py", "to_contain", "to_match")
    assert verbs(project)["other"] == "adopt"
    project.edit("evals/a.eval.py", "fast", "slow")
    assert foreseen(project)["other"] == [("execute", "changed: what the bodies in evals/a.eval.py set")]


def test_a_library_that_the_eval_file_loads_is_an_input(project):
    site = project.root.parent / "lib" / "site-packages"
    project.env["PYTHONPATH"] = str(site)
    project.write("../lib/site-packages/direct.py", "N = 1")
    project.source("experiments/main.py", "experiment = Experiment()")
    project.evals("""
        import direct

        @evaluate("it", agent=function(lambda prompt: str(direct.N)))
        async def _(c):
            assert await c.send("q")
    """)
    project.run("exp", "main", code=0)
    project.write("../lib/site-packages/direct.py", "N = 22")
    assert foreseen(project)["it"] == [("execute", "changed: the installed file direct.py")]


@pytest.mark.parametrize("start", ["os.system('agent/own/bin/python -V')", "os.system('true')"])
def test_the_packages_of_a_programs_own_environment_are_inputs(project, start):
    name = "own" if "own" in start else ".venv"
    venv.create(project.root / "agent" / name, symlinks=True)
    project.write("agent/main.py", "")
    [site] = (project.root / "agent" / name).glob("lib/python*/site-packages")
    project.write(site / "six-1.16.0.dist-info/RECORD", "six.py,sha256=one,1\n")
    write_application(project, start)
    project.run("exp", "main", code=0)
    assert verbs(project)["it"] == "adopt"
    project.write(site / "six-1.16.0.dist-info/RECORD", "six.py,sha256=two,1\n")
    assert verbs(project)["it"] == "execute"


def test_the_whole_package_of_a_node_program_on_the_path_is_an_input(project):
    package = "../global/lib/node_modules/mine"
    project.write(f"{package}/package.json", "{}")
    project.write(f"{package}/lib/main.js", "console.log(1)")
    program = project.write(f"{package}/bin/cli.js", "#!/usr/bin/env node\nrequire('../lib/main.js')")
    program.chmod(0o755)
    (folder := project.root.parent / "global/bin").mkdir()
    (folder / "mine").symlink_to(program)
    project.env["PATH"] = f"{folder}:{os.environ['PATH']}"
    write_application(project, "os.system('mine')")
    project.run("exp", "main", code=0)
    assert verbs(project)["it"] == "adopt"
    project.edit(f"{package}/lib/main.js", "1", "2")
    assert foreseen(project)["it"] == [("execute", "changed: the program mine")]
