"""Declaring evaluations: the cascade, the matrix, marks, and what is refused."""

import pytest

import fairtrial
from fairtrial import agents, app, sandboxes

BODY = "async def _(c):\n    assert True\n"


def plan(project, *arguments):
    return {each["id"]: each for each in project.run("run", "--dry", "--json", *arguments, code=0).json["evaluations"]}


def test_options_cascade_and_tags_and_env_merge(boxed):
    boxed.config("agent=noop(), runs=9, tags=['c'], env={'A': 'c', 'B': 'c'}, profiles={'p': Profile(timeout='2h')}")
    boxed.evals(
        """
        with group("outer", runs=3, tags=["o"], env={"B": "o", "C": "o"}):
            with group("inner", runs=2, tags=["i"]):
                @evaluate("deep", env={"C": "e"}, timeout="90s")
                async def _(c):
                    assert (await c.exec("echo $A$B$C")).stdout == "coe\\n"

            @evaluate("shallow")
            async def _(c):
                assert True
    """,
        "sub/x",
    )
    deep, shallow = plan(boxed, "--profile", "p").values()
    assert (deep["id"], deep["tags"], deep["timeoutSeconds"]) == ("sub/x/outer/inner/deep", ["c", "o", "i"], 90)
    assert (shallow["groups"], shallow["timeoutSeconds"]) == (["outer"], 7200)
    assert [len(each["cells"][0]["attempts"]) for each in (deep, shallow)] == [2, 3]
    assert boxed.run("run", "--runs", 1, "--json", code=0).json["counts"]["pass"] == 2


def test_the_matrix_has_a_cell_for_each_agent_and_environment(boxed):
    boxed.evals("""
        environments = [Environment("a"), Environment("b")]

        @evaluate("m", agent=[function(echo), noop()], environment=environments, cases=[{"key": 1}, {"key": "x"}])
        async def _(c, case):
            expect(await c.send("hi")).to_contain("hi")
    """)
    result = boxed.run("run", "--json", code=1)
    cells = {cell["key"]: [each["outcome"] for each in cell["attempts"]] for cell in result.evaluations["m"]["cells"]}
    assert cells == {
        **{f"echo/{name}/bubblewrap": ["pass", "pass"] for name in "ab"},
        **{f"noop/{name}/bubblewrap": ["fail", "fail"] for name in "ab"},
    }
    assert [attempt["case"] for attempt in result.attempts[:2]] == ["1", "x"]


def test_skip_todo_and_only(project):
    project.config("agent=noop()")
    project.evals("""
        async def body(c):
            assert True

        evaluate("plain")(body)
        evaluate.skip("skipped")(body)
        evaluate.todo("later")
        group.todo("a whole area")
        with group.skip("g"):
            evaluate("in a skipped group")(body)
        with group.todo("t"):
            evaluate("in a todo group")(body)
        with group("chosen"):
            evaluate("in a group")(body)
    """)
    assert [each["mode"] for each in plan(project).values()] == ["run", "skip", "todo", "todo", "skip", "todo", "run"]
    assert "2 pass · 5 skipped" in project.run("run", code=0).out

    project.edit("evals/a.eval.py", 'group("chosen")', 'group.only("chosen")')
    assert "1 pass · 6 skipped" in project.run("run", code=0).out
    assert project.place("evals/a.eval.py", '"in a group"') in project.run("run", code=2, env={"CI": "true"}).err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def broken(:  # here\n", "SyntaxError"),
        ("import nothing_like_it  # here\n", "ModuleNotFoundError"),
        ("sys.exit(0)  # here\n", "SystemExit"),
        (f"@evaluate('a', timout=3)  # here\n{BODY}", "Unknown option 'timout'. Did you mean 'timeout'?"),
        (f"@evaluate('a')\n{BODY}@evaluate('a')  # here\n{BODY}", "the id 'a/a' is repeated"),
        ("@evaluate('a')  # here\ndef _(c): ...\n", "must be async"),
        ("Environment('e', files={'x': Path('gone')})  # here\n", "The fixture gone does not exist"),
        ("Environment('e', files={'../x': ''})  # here\n", "outside the workspace"),
        ("Environment('e', rule='x')  # here\n", "Did you mean 'rules'?"),
        (f"@evaluate  # here\n{BODY}", "needs a name"),
        (f"evaluate('a')  # here\n{BODY}", "has no body"),
        ("group('g')  # here\n", "a group is a block"),
        (f"@evaluate('a', runs=0)  # here\n{BODY}", "runs must be a whole number"),
        (f"@evaluate('a', timeout='soon')  # here\n{BODY}", "timeout must be"),
        (f"@evaluate('a', gate=80)  # here\n{BODY}", "gate must be"),
        (f"@evaluate('a', agent=echo)  # here\n{BODY}", "function(fn)"),
        (f"@evaluate('a', egress='deny')  # here\n{BODY}", "Did you mean 'deny-all'?"),
        (f"@evaluate('a', cases=[{{'key': 1}}])  # here\n{BODY}", "must take (c, case)"),
        (f"@evaluate('a', cases=[{{'key': 1}}, {{'key': '1'}}])  # here\n{BODY}", "is repeated"),
        (f"@evaluate('a', cases=[])  # here\n{BODY}", "has none"),
        (f"@evaluate('a', agent=[noop(), noop()])  # here\n{BODY}", "the agent 'noop' twice"),
        (f"@evaluate('a', agent=reference())  # here\n{BODY}", "has no reference="),
        (f"@evaluate('a', runs=until_decided(max=9))  # here\n{BODY}", "no compare="),
        (f"@evaluate('a', env={{'A': secret('NOT_SET')}})  # here\n{BODY}", "NOT_SET is not set"),
        ("@evaluate('a')  # here\nasync def _(c):\n    await c.judge('?')\n", "has no judge"),
    ],
)
def test_a_mistake_is_exit_2_with_its_place(project, source, message):
    project.config("agent=noop()")
    project.evals(f"@evaluate('fine')\n{BODY}", "0")
    project.evals(source)
    result = project.run("run", code=2)
    assert project.place("evals/a.eval.py", "# here") in result.err
    assert message in result.err
    assert "Traceback" not in result.err
    assert not project.runs


def test_no_agent_and_no_project_are_each_named(project):
    assert "fairtrial init" in project.run("run", code=2).err
    project.evals(f"@evaluate('a')\n{BODY}")
    assert "has no agent" in project.run("run", code=2).err


def test_imports_and_paths_work_from_anywhere(boxed):
    boxed.write("src/app/__init__.py", "NAME = 'app'")
    boxed.write("evals/sub/near.py", "NAME = 'near'")
    boxed.write("evals/shared/data.txt", "data")
    boxed.source("evals/shared/environments.py", "plain = Environment('plain', files={'.': Path('data.txt')})")
    boxed.evals(
        """
        import app
        from evals.shared.environments import plain
        from . import near

        @evaluate("imports", agent=noop(), environment=plain)
        async def _(c):
            assert (app.NAME, near.NAME, await c.read_file("data.txt")) == ("app", "near", "data")
    """,
        "sub/a",
    )
    boxed.run("run", cwd="evals/sub", code=0)
    boxed.run("-C", boxed.root, "run", cwd="..", code=0)
    assert not list(boxed.root.rglob("__pycache__"))


def test_include_changes_the_pattern(project):
    project.config("agent=noop(), include=['checks/*.py']")
    project.source("checks/one.py", f"@evaluate('a')\n{BODY}")
    assert list(plan(project)) == ["checks/one/a"]


@pytest.mark.parametrize("module", [fairtrial, agents, sandboxes, app])
def test_every_public_name_is_there(module):
    assert all(getattr(module, name) for name in module.__all__)
