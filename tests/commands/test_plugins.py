"""Agents and sandboxes that other packages add."""

import pytest
from support.model import KEY
from support.plugins import install, install_example
from support.reusing import foreseen, verbs

USES_A_SANDBOX = """
    @evaluate("it", agent=noop())
    async def _(c):
        expect(await c.exec("true")).to_succeed()
"""


def test_the_example_agent_works_in_the_example_sandbox(boxed, model):
    install_example(boxed)
    model.script = [("bash", {"command": "uname -n > name.txt; env"}), "done"]
    boxed.evals("""
        built = Environment("built", files={"a.txt": "a"}, setup=["cp a.txt b.txt"])

        @evaluate("it", environment=built, runs=2)
        async def _(c):
            turn = await c.send("q")
            expect(turn).to_have_run("uname")
            assert list(turn.diff.paths) == ["name.txt"]
            assert (await c.exec("cat b.txt name.txt")).stdout == "ajail\\n"
            expect(await c.exec(["test", "-e", __file__])).not_.to_succeed()
    """)
    boxed.run("run", "--agent", "tiny:gpt-5.5", "--sandbox", "jail", "--max-attempts", 1, code=3)
    [cell] = boxed.run("run", "--resume", "--json", code=0).evaluations["it"]["cells"]
    assert (cell["key"], cell["model"]) == ("tiny:gpt-5.5/built/jail", "gpt-5.5")
    assert not any(KEY in request.text for request in model.requests)
    assert boxed.run("shell", "latest/1", "-c", "cat name.txt; uname -n", code=0).out.split() == ["jail", "jail"]


def test_typescript_names_them_with_options(boxed, model):
    install_example(boxed)
    model.script = [("bash", {"command": "uname -n > name.txt"}), "done"]
    boxed.ts_evals("""
        import { namedAgent, namedSandbox } from 'fairtrial'
        const agent = [namedAgent('tiny:gpt-5.5'), namedAgent('tiny:gpt-5.5', { steps: 1, id: 'hasty' })]
        evaluate('it', { agent, sandbox: namedSandbox('jail', { hostname: 'seven' }) }, async (c) => {
          await c.send('q')
          await expect(c).toHaveFile('name.txt', 'seven')
        })
    """)
    assert boxed.run("run", "--json", code=1).outcomes == ["pass", "fail"]


@pytest.mark.parametrize("used", ["agent=named_agent('tiny:gpt-5.5')", "sandbox=named_sandbox('jail')"])
def test_another_version_or_other_code_is_not_reused(boxed, model, used):
    modules = install_example(boxed)
    boxed.source("experiments/main.py", f"experiment = Experiment({used})")
    boxed.evals(
        "@evaluate('it', agent=command('echo done'))\nasync def _(c):\n    expect(await c.send('q')).to_equal('done')"
    )
    boxed.run("exp", "main", code=0)
    assert verbs(boxed)["it"] == "adopt"
    (modules / "__init__.py").write_text("EDITED = True")
    assert verbs(boxed)["it"] == "execute"
    install_example(boxed, version="1.0.1")
    [(verb, reason)] = foreseen(boxed)["it"]
    assert verb == "execute" and used.partition("=")[0] in reason


def test_a_sandbox_elsewhere_copies_in_and_back_and_is_removed(boxed):
    source = """
        import asyncio, shutil, tempfile
        from dataclasses import replace
        from pathlib import Path
        from fairtrial_tiny.sandbox import Jail

        class remote(Jail):
            async def start(self, request):
                there = Path(tempfile.mkdtemp(dir="../remote"), "all").absolute()
                shutil.copytree(request.workspace, there / "workspace")
                shutil.copytree(request.home, there / "home")

                async def copy_back():
                    for part, folder in (("workspace", request.workspace), ("home", request.home)):
                        shutil.rmtree(folder)
                        shutil.copytree(there / part, folder)

                def remove():
                    # Both halves must run.
                    shutil.rmtree(there)
                    return asyncio.to_thread(there.parent.rmdir)

                command = await super().start(replace(request, workspace=there / "workspace", home=there / "home"))
                return replace(command, copy_back=copy_back, remove=remove)
    """
    install_example(boxed)
    install(boxed, "far", source, sandboxes=["remote"])
    boxed.own_cache()
    (remote := boxed.root.parent / "remote").mkdir()
    boxed.evals("""
        @evaluate("it", agent=command("echo c > c"), environment=Environment("e", files={"a": "a"}, setup=["mv a b"]))
        async def _(c):
            assert list((await c.send("q")).diff.paths) == ["c"]
            assert (await c.exec("ls")).stdout.split() == ["b", "c"]
    """)
    boxed.run("run", "--sandbox", "remote", code=0)
    assert list(remote.iterdir()) == []


@pytest.fixture
def faulty(project):
    source = """
        from fairtrial.agents import function
        from fairtrial.sandboxes import SandboxBackend, SandboxCommand

        def parrot():
            return function(lambda prompt: prompt)

        codex = twin = parrot

        def wrong(model):
            return "an agent"

        class down(SandboxBackend):
            async def start(self, request):
                raise ConnectionError("no capacity")

        class mute(SandboxBackend):
            async def start(self, request):
                return SandboxCommand(argv=["sh", "-c", "echo no such pod >&2"], workspace="/w", home="/h")

        class chatty(SandboxBackend):
            async def start(self, request):
                return SandboxCommand(argv=["sh", "-c", "echo Welcome; cat >/dev/null"], workspace="/w", home="/h")
    """
    install(project, "acme", source, agents=["parrot", "codex", "twin", "wrong"], sandboxes=["down", "mute", "chatty"])
    install(project, "broken", "import nothing_like_it", agents=["crash", "twin"])
    project.evals(USES_A_SANDBOX)
    return project


@pytest.mark.parametrize(
    ("flag", "code", "message"),
    [
        ("--agent=crash", 2, "'crash' of the package broken 2.0 cannot be loaded from broken:crash: ModuleNotFound"),
        ("--agent=wrong:m", 2, "'wrong' of the package acme 2.0 gave a str"),
        ("--agent=wrong", 2, "needs a model. Name it as wrong:MODEL"),
        ("--agent=parrot:m", 2, "takes no model"),
        ("--agent=twin", 2, "package acme 2.0 has the same name as one of broken"),
        ("--agent=parot", 2, "Did you mean 'parrot'"),
        ("--sandbox=dawn", 2, "Did you mean 'down'"),
        ("--sandbox=down", 3, "'down' of the package acme 2.0 could not start: ConnectionError: no capacity"),
        ("--sandbox=mute", 3, "no such pod"),
        ("--sandbox=chatty", 3, 'printed "Welcome" on stdout'),
    ],
)
def test_a_faulty_one_is_named(faulty, flag, code, message):
    result = faulty.run("run", flag, code=code)
    assert message in result.out + result.err and "Traceback" not in result.err


def test_others_are_listed_and_cost_an_ordinary_run_nothing(faulty):
    imported = faulty.run("run", code=0, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "fairtrial.core.errors" in imported
    assert "importlib.metadata" not in imported and "plugins" not in imported
    rows = [" ".join(line.split()) for line in faulty.run("doctor").out.splitlines()]
    assert {"ok parrot --agent parrot, from acme 2.0", "ok down from acme 2.0"} <= set(rows)
    assert any(row.startswith("problem codex") and "acme 2.0 is never used" in row for row in rows)
    assert any(row.startswith("problem crash") and "nothing_like_it" in row for row in rows)
    for words, completed in (("--agent par", "parrot"), ("--sandbox mu", "mute")):
        env = {"_FAIRTRIAL_COMPLETE": "bash_complete", "COMP_WORDS": f"fairtrial run {words}", "COMP_CWORD": "3"}
        assert faulty.run(env=env).out == f"plain,{completed}\n"
