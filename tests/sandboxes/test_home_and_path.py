"""`~/` in a path is the sandbox's home, and `$PATH` in `env` is the PATH of the layer below."""

import subprocess

import pytest
from support import needs
from support.image import BUSYBOX
from support.tasks import all_pass, write_task

from fairtrial import Environment, secret
from fairtrial.core.errors import UsageError
from fairtrial.sandboxes.search_paths import expanded, stacked

SHELL = """
    async def shell(prompt, ctx):
        return (await ctx.exec(prompt)).stdout
"""


@pytest.fixture
def anywhere(project, docker, podman):
    """Every back end is a cell of each evaluation."""
    needs.program("bwrap")
    project.env |= docker.env
    containers = f"podman({podman.get(BUSYBOX)!r}), docker({docker.get(BUSYBOX)!r}, user='root')"
    project.config(f"agent=function(shell), sandbox=[bubblewrap(), host(), {containers}]", SHELL)
    return project


def test_files_and_variables_reach_the_setup_and_the_attempt_in_every_sandbox(anywhere):
    anywhere.write("evals/dotfiles/bin/greet", "#!/bin/sh\necho hello\n").chmod(0o755)
    anywhere.write("evals/one.txt", "one ")
    repository = anywhere.write("../repository/tracked", "tracked ").parent
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a"
    subprocess.run(commit, shell=True, cwd=repository, check=True)
    anywhere.evals(f"""
        files = {{"~": Path("dotfiles"), "~/.rc": "old ", "~/raw": b"raw ", "~/": Path("one.txt")}}
        base = Environment("base", files=files, env={{"PATH": "~/bin:$PATH", "PASSWORD": "pa$$word $PATH ~"}})
        more = base.extend(
            "more",
            files={{"~/src": git({str(repository)!r}, "HEAD")}},
            env={{"PATH": "/more:${{PATH}}"}},
            setup=['echo $(greet) $(cat ~/.rc) "${{PATH#/more:$HOME/bin:}}" > seen'],
        )
        over = Overlay("over", files={{"~/.rc": "new "}}, env={{"PATH": "$PATH:/over"}})

        with group("g", env={{"PATH": "/group:$PATH"}}, overlay=over):
            @evaluate("e", environment=more, env={{"PATH": "/own:$PATH", "KEY_PATH": secret("MADE_UP")}})
            async def _(c):
                turn = await c.send("cat ~/.rc ~/raw ~/one.txt ~/src/tracked; echo edited > ~/raw; greet")
                assert turn.text == "new raw one tracked hello\\n"
                expect(turn).not_.to_have_changed()
                await expect(c).to_have_file("~/raw", "edited")
                greeting, rc, own = (await c.read_file("seen")).split()
                assert (greeting, rc) == ("hello", "new") and "/more" not in own and own.endswith(":/over")

                show = 'printf "%s\\\\n" "$HOME" "$PATH" "$PASSWORD" "$KEY_PATH"'
                shown = await c.exec(show, env={{"PATH": "/x:$PATH"}})
                home, path, password, key = shown.stdout.splitlines()
                assert path == f"/x:/own:/group:/more:{{home}}/bin:{{own}}"
                assert (password, key) == ("pa$$word $PATH ~", "~/made-up:$PATH")

                await c.write_file("~/deep/written", "written ")
                await c.upload("one.txt", "~/up")
                await c.upload("one.txt", "~")
                assert (await c.exec("cat ~/deep/written ~/up; ls -A")).stdout == "written one seen\\n"
    """)
    assert anywhere.run("run", "--json", code=0, env={"MADE_UP": "~/made-up:$PATH"}).outcomes == ["pass"] * 4


def test_the_tests_and_a_service_get_the_home_and_the_path(boxed):
    boxed.config("agent=function(shell)", SHELL)
    boxed.evals("""
        TEST = '''
        import pathlib, unittest
        class Home(unittest.TestCase):
            def test_files(self):
                names = (".given", "work", ".early", "late", ".hidden/data", "both")
                found = [(pathlib.Path.home() / name).read_text().strip() for name in names]
                self.assertEqual(found, ["given", "work", "early", "late", "hidden", "ours"])
                self.assertFalse(pathlib.Path("~").exists())
        '''
        web = Service("python3 -m http.server 8000", port=8000, ready="true", env={"PATH": "/service:$PATH"})
        plain = Environment("plain", files={"~/.given": "given"})

        for sandbox, environment in [(bubblewrap(), plain.extend("served", services={"web": web})), (host(), plain)]:
            @evaluate(sandbox.id, sandbox=sandbox, environment=environment)
            async def _(c):
                await c.write_file("~/.early", "early")
                assert await c.exec("true")
                await c.send("echo work > ~/work; echo theirs > ~/both")
                await c.write_file("~/late", "late")
                files = {"~/.hidden/data": "hidden", "~/both": "ours"}
                expect(await c.run_tests("python3 -m unittest", files=files | {"test_home.py": TEST})).to_pass()
    """)
    assert boxed.run("run", "--json", code=0).outcomes == ["pass"] * 2


def test_a_test_in_the_home_is_refused_since_the_agents_files_there_are_trusted(boxed):
    boxed.evals("""
        @evaluate("e", agent=noop())
        async def _(c):
            expect(await c.run_tests("pytest ~/checks", files={"~/checks/test_a.py": "def test(): pass"})).to_pass()
    """)
    assert "Put tests in the workspace" in boxed.run("run", "--json", code=3).attempts[0]["error"]["message"]


def test_a_file_in_the_home_is_an_input_and_is_there_in_a_shell(boxed):
    boxed.config("agent=function(shell)", SHELL)
    boxed.write("evals/notes.md", "first")
    boxed.ts_evals("""
        const files = { '~/notes.md': path('notes.md') }
        const environment = defineEnvironment('e', { files, env: { PATH: '~/bin:$PATH' } })
        evaluate('e', { environment }, async (c) => {
          await c.writeFile('~/mine', 'mine')
          await c.send('cp ~/notes.md copy')
          await expect(c).toHaveFile('~/mine')
          await expect(c).toHaveFile('copy', 'first')
        })
    """)
    boxed.run("run", code=0)
    shown = boxed.run("shell", "latest/1", "-c", "cat ~/notes.md; ls; echo $PATH", code=0).out
    assert shown.startswith("firstcopy\n/home/agent/bin:/")
    boxed.write("evals/notes.md", "second")
    boxed.run("run", code=1)


def test_an_overlay_reaches_the_home_of_a_tasks_user(project, docker):
    project.env |= docker.env
    docker.get(BUSYBOX)
    lines = "RUN echo worker:x:77:77::/home/worker:/bin/sh >> /etc/passwd; chown 77 /app\nENV PATH=/image:/bin"
    write_task(
        project,
        "a",
        toml='[agent]\nuser = "worker"',
        lines=lines,
        solve="echo $(cat ~/notes) $PATH > answer; echo more >> ~/notes || rm answer",
        check='[ "$(cat answer)" = "noted /home/worker/bin:/image:/bin" ]',
    )
    project.evals("""
        over = Overlay("over", files={"~/notes": "noted"}, env={"PATH": "$HOME/bin:$PATH"})
        task_folders(Path("../tasks"), agent=reference(), sandbox=docker(), overlay=over)
    """)
    all_pass(dict(enumerate(project.run("run", "--json").attempts)))


def test_a_mistake_in_a_test_is_still_told_when_the_path_lacks_the_usual_folders(boxed):
    boxed.evals("""
        TEST = "require('node:test').test('t', () => { misspeltHelper() })"
        narrow = Environment("narrow", setup=['mkdir ~/bin; ln -s "$(command -v node)" ~/bin'])

        for name, env in [("usual", {}), ("narrow", {"PATH": "~/bin"})]:
            @evaluate(name, agent=noop(), environment=narrow, env=env)
            async def _(c):
                await c.send("go")
                expect(await c.run_tests("node --test", files={"it.test.js": TEST})).to_pass()
    """)
    assert boxed.run("run", "--json").outcomes == ["infra error"] * 2


@pytest.mark.parametrize(
    ("dest", "message"),
    [("~/../x", "outside the workspace"), ("~root/x", "home of another user"), ("~", "the home is a folder")],
)
def test_a_path_that_leaves_the_home_is_refused(dest, message):
    with pytest.raises(UsageError, match=message):
        Environment("e", files={dest: "text"})


def test_other_names_with_a_tilde_are_ordinary():
    names = ["~$report.docx", "~draft.txt", "a/~/b"]
    assert list(Environment("e", files=dict.fromkeys([*names, "./~root/x"], "")).files) == [*names, "~root/x"]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("PATH", "~:~/a:/b~/c:~d:$HOME/e:${PATH}", "/h:/h/a:/b~/c:~d:/h/e:/bin"),
        ("PATH", "$PATHS:$USER:$$PATH::$", "$PATHS:$USER:$$PATH::$"),
        ("PYTHONPATH", "src:$PYTHONPATH", "src"),
        ("NODE_PATH", "src:$NODE_PATH", "src:/node"),
        ("LINE", "export PATH=~/bin:$PATH", "export PATH=~/bin:$PATH"),
    ],
)
def test_what_expands(name, value, expected):
    assert expanded({name: value}, {"PATH": "/bin", "NODE_PATH": "/node", "USER": "a"}, "/h") == {name: expected}


def test_a_secret_does_not_become_part_of_plain_text():
    with pytest.raises(UsageError, match="which is a secret"):
        stacked({"PATH": secret("PATH")}, {"PATH": "/a:$PATH"})
