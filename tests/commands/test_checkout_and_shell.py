"""Walking into the workspace of any finished attempt."""

import os
import re
import shutil
import signal
import subprocess
import zlib

import pytest
from support import needs
from support.processes import running, unique_seconds
from support.project import wait_until
from support.screen import Screen
from support.workspaces import configure, kinds

from fairtrial.core.diffs import Diff, FileChange
from fairtrial.records.changes import Step, decode_steps, encode_steps

TASK = """
    print("loading")
    setup = ["echo made > by-setup; mkdir node_modules; touch node_modules/a"]
    environment = Environment("e", files={".": Path("start"), **PADDING}, setup=setup)

    @evaluate("task", environment=environment, env={"GIVEN": "1", "VALUE": secret("MY_VALUE")})
    async def _(c):
        await c.write_file("solution.py", "start\\n")
        await c.send("echo one >> solution.py; rm -r gone; ln -s kept link; mkdir empty; echo $VALUE > leak")
        await c.exec("echo between > between")
        await c.send("echo two >> solution.py; chmod +x kept; mkdir .venv; touch .venv/x")
        await c.write_file("hidden-test", "")
        assert False
"""
FILES = ["between", "by-setup", "empty", "kept", "leak", "link", "node_modules", "solution.py"]


def run_task(project, kind):
    configure(project, kind)
    project.env["MY_VALUE"] = "hush-0123456789"
    project.write("evals/start/kept", "kept\n")
    project.write("evals/start/gone/a", "")
    project.evals(TASK)
    return project.run("run", code=1)


def names_in(folder):
    return sorted(set(os.listdir(folder)) - {"padding"})


@kinds("copy", "overlay", "container", "host")
def test_both_open_the_workspace_as_the_agent_left_it(project, kind):
    printed = run_task(project, kind).out
    assert f"fairtrial shell {project.runs[0].name}/1" in printed
    said, out = project.run("checkout", "latest/1", "a/b", code=0).out, project.root / "a/b"
    assert names_in(out) == [name for name in FILES if kind != "host" or name != "node_modules"]
    assert (out / "solution.py").read_text() == "start\none\ntwo\n"
    assert os.readlink(out / "link") == "kept" and os.access(out / "kept", os.X_OK)
    assert ".venv" in said and "[masked] in place of a secret: leak" in said
    assert "not an empty folder" in project.run("checkout", "latest/1", "a", code=2).err

    line = "cat solution.py -; echo $GIVEN $VALUE; ls -A | grep -v padding; echo oops >&2; exit 7"
    process = project.start("shell", "latest/1", "-c", line, stdin=subprocess.PIPE)
    printed, errors = process.communicate("typed\n", timeout=120)
    assert (process.returncode, printed.split()) == (7, ["start", "one", "two", "typed", "1", "[masked]", *FILES])
    assert errors.endswith("oops\n") and "leave them out: .venv\n" in errors


@kinds("copy", "copy as a user", "container", "host")
def test_the_shell_is_a_real_terminal(project, kind):
    configure(project, kind)
    project.evals("""
        @evaluate("task")
        async def _(c):
            expect(await c.send("echo left-here > file")).to_have_changed("file")
    """)
    project.run("run", code=0)
    marker, screen = unique_seconds(), Screen(project, "shell", "latest/1")

    def answers(line, expected):
        screen.type(line)
        screen.wait_for(lambda text: expected in text)

    screen.wait_for(lambda text: "thrown away" in text)
    answers("cat file; test -t 0 && echo is-$((1+1))\n", "left-here\nis-2")
    screen.resize(rows=21, columns=77)
    size = "import os, time\rwhile os.get_terminal_size()[0] != 77: time.sleep(0.01)\rprint(*os.get_terminal_size())"
    answers(f"python3 -c '{size}'\n", "77 21")
    answers(f"python3 -c 'import time; print(6 * 7, \"waits\"); time.sleep({marker})'\n", "42 waits")
    answers("\x1a", "Stopped")
    answers("bg; echo behind-$?\n", "behind-0")
    answers("python3 -c 'import time; print(7 * 7, \"waits\"); time.sleep(100)'\n", "49 waits")
    answers("\x03", "KeyboardInterrupt")
    assert running(marker)
    screen.type("exit 5\n")
    assert screen.is_back_to_normal(code=5)
    wait_until(lambda: not running(marker))


@pytest.mark.parametrize("way_in", ['c.exec("echo $V > ~/v", env={"V": KEY})', 'c.write_file("/tmp/v", KEY.reveal())'])
def test_an_archive_is_not_kept_however_the_secret_got_in(project, way_in):
    configure(project)
    project.env["MY_VALUE"] = "hush-0123456789"
    project.evals(f"""
        KEY = secret("MY_VALUE")

        @evaluate("packs")
        async def _(c):
            await {way_in}
            assert await c.send("cat ~/v /tmp/v 2> /dev/null | gzip > v.gz")
    """)
    project.run("run", code=0)
    assert "may hold a secret: v.gz" in project.run("checkout", "latest/1", "out", code=0).out


def test_no_secret_is_kept_in_a_compressed_file_or_checked_out(project):
    configure(project)
    secret = project.env["MY_VALUE"] = "hush-0123456789"
    project.evals("""
        COMMIT = "git add conf; git -c user.name=a -c user.email=a@b commit -qm x"
        setup = ["git init -q; echo $VALUE > .npmrc"]

        with group("g", environment=Environment("e", env={"VALUE": secret("MY_VALUE")}, setup=setup)):
            for name, prompt in [
                ("loose", f"echo $VALUE > conf; {COMMIT}"),
                ("packed", f"echo $VALUE > conf; {COMMIT}; git gc -q; tar czf a.tgz conf; rm conf"),
                ("clean", f"echo plain > conf; {COMMIT}"),
            ]:
                @evaluate(name)
                async def _(c, prompt=prompt):
                    assert await c.send(prompt + "; echo done")
    """)
    project.run("run", code=0)
    records = list((project.root / ".fairtrial").rglob("changes.msgpack"))
    assert len(records) == 3
    for record in records:
        for change in decode_steps(record.read_bytes())[-1].diff.recorded:
            if change.path.endswith((".pack", ".tgz")):
                assert change.content is None
            elif change.content and re.match(r"\.git/objects/../", change.path):
                assert secret.encode() not in zlib.decompress(change.content)

    def committed(folder):
        return subprocess.run(["git", "show", "HEAD:conf"], cwd=project.root / folder, capture_output=True).stdout

    for number, withheld in [(1, ".git/objects/"), (2, "a.tgz")]:
        said = project.run("checkout", f"latest/{number}", f"out{number}", code=0).out
        assert withheld in said.partition("may hold a secret: ")[2] and committed(f"out{number}") == b""
    said = project.run("checkout", "latest/3", "out3", code=0).out
    assert committed("out3") == b"plain\n"
    assert (project.root / "out3/.npmrc").read_text() == "[masked]\n" and "in place of a secret: .npmrc" in said
    assert project.run("regrade", "--json").outcomes == ["infra error", "infra error", "pass"]


@pytest.mark.parametrize("today", ["", "hush-rotated-since"])
def test_a_secret_that_the_setup_wrote_stays_masked_when_it_is_rotated(project, today):
    configure(project)
    secret = "hush-0123456789"
    project.evals("""
        setup = ["git init -q; echo t=$VALUE > .npmrc; git add .npmrc; echo $VALUE | base64 > ~/auth"]

        @evaluate("reads", environment=Environment("e", env={"VALUE": secret("MY_VALUE")}, setup=setup))
        async def _(c):
            assert await c.send("cat .npmrc")
    """)
    project.run("run", env={"MY_VALUE": secret}, code=0)
    project.env["MY_VALUE"] = today
    said = project.run("checkout", "latest/1", "out", code=0).out
    assert (project.root / "out/.npmrc").read_text() == "t=[masked]\n"
    assert "not restored, for a secret: .git/objects/" in said
    shown = project.run("shell", "latest/1", "-c", "cat .npmrc ~/auth", code=0).out
    assert shown.startswith("t=[masked]\n[masked]")
    if today:
        result = project.run("run", "--json", code=0)
        assert secret not in result.out + project.run("trace", "latest/1", code=0).out


def test_a_signal_ends_the_shell_and_gives_the_terminal_back(project):
    run_task(project, "copy")
    marker = unique_seconds()
    screen = Screen(project, "shell", "-c", f"echo began; sleep {marker}")
    screen.wait_for(lambda text: "began" in text)
    screen.process.send_signal(signal.SIGTERM)
    assert screen.is_back_to_normal(code=143)
    wait_until(lambda: not running(marker))


def test_an_attempt_opens_after_its_project_has_changed(project):
    cache = project.own_cache()
    run_task(project, "copy")
    project.write("evals/start/later", "today's\n")
    project.run("checkout", "latest", "cached", code=0)
    assert names_in(project.root / "cached") == FILES

    project.write("evals/a.eval.py", "broken(")
    result = project.run("shell", "-c", "cat kept by-setup; id -u", code=0)
    assert result.out == "kept\nmade\n1000\n" and "variables are not set" in result.err

    shutil.rmtree(cache / "environments")
    assert "Not restored: the environment's files" in project.run("checkout", "latest", "bare", code=0).out
    assert "solution.py" in names_in(project.root / "bare")

    project.evals(TASK)
    del project.env["MY_VALUE"]
    assert "files changed since the attempt" in project.run("checkout", "latest", "today", code=0).out
    assert names_in(project.root / "today") == sorted([*FILES, "later"])
    result = project.run("shell", "-c", "cat later", code=0)
    assert result.out == "today's\n" and "VALUE is missing" in result.err


def test_every_kind_of_finished_attempt_opens(project):
    configure(project)
    project.source("experiments/e.py", "experiment = Experiment()")
    project.evals("""
        with group("g", environment=Environment("e", files={"f": "start\\n"})):
            for name, prompt in (("passes", "echo pass >> f"), ("idle", "true"), ("late", "echo late >> f; sleep 99")):
                @evaluate(name, timeout=2 if name == "late" else 60)
                async def _(c, prompt=prompt):
                    assert (await c.send(prompt)).text == ""

            @evaluate("in process", agent=function(echo))
            async def _(c):
                expect(await c.send("a")).to_equal("a")

            @evaluate("no turn")
            async def _(c):
                raise InfraError("down")
    """)
    expected = ["start\npass\n", "start\n", "start\nlate\n", "start\n", "start\n"]
    for number, command in enumerate((["exp", "e"], ["exp", "e"], ["regrade"])):
        project.run(*command, code=1)
        for n in range(1, 6) if number == 0 else (1, 3):
            project.run("checkout", f"latest/{n}", folder := project.root.parent / f"{number}-{n}", code=0)
            assert (folder / "f").read_text() == expected[n - 1]
        assert project.run("shell", "latest/3", "-c", "cat f", code=0).out == expected[2]
    assert "Name one attempt" in project.run("shell", code=2).err


def test_an_attempt_of_an_application_opens(boxed):
    boxed.write("pyproject.toml", "")
    boxed.source(
        "evals.py",
        """
        from fairtrial.app import Case, Evals, Suite, say

        async def agent(prompt, ctx):
            await ctx.write_file("note", prompt)

        evals = Evals(agent=agent, suites=[Suite("s", cases=[Case("k", steps=[say("hello")])])])
    """,
    )
    boxed.run("app", "run", "--suite", "s", "--entry", "evals.py", code=0)
    assert boxed.run("shell", "-c", "cat note", code=0).out == "hello"


def test_a_run_in_format_1_is_checked_out(project):
    shutil.copytree(needs.REPO / "tests/records/format-1", project.root / ".fairtrial/runs")
    assert "Not restored: the environment's files" in project.run("checkout", "latest/1", "out", code=0).out
    assert "import sys" in (project.root / "out/greet.py").read_text()


def test_nothing_is_written_outside_the_folder(project, tmp_path):
    configure(project)
    (outside := tmp_path / "outside").mkdir()
    (outside / "precious").write_text("mine")
    project.evals(f"""
        @evaluate("links")
        async def _(c):
            await c.send("ln -s {outside} out; ln -s {outside}/precious file; mkdir sub; touch sub/precious")
            await c.send("rm -r out file sub; mkdir out; echo x > out/precious; echo x > file; ln -s {outside} sub")
            await c.send("head -c 70000000 /dev/zero > big; mkdir -p .git/hooks; touch .git/hooks/pre-commit")
            assert await c.exec("test -e big")
    """)
    project.run("run", code=0)
    said = project.run("checkout", "latest", "real", code=0).out
    assert "too large to record: big" in said and "before you run git" in said
    assert (project.root / "real/out/precious").read_text() == "x\n"

    names = ["../escaped", str(outside / "absolute"), "link/through", "link/precious"]
    changes = [FileChange("link", "added", "link", content=os.fsencode(outside))]
    changes += [FileChange(name, "added", content=b"x") for name in names]
    (project.runs[0] / "attempts/1/changes.msgpack").write_bytes(encode_steps([Step(True, Diff(changes))]))
    assert "not a path inside the workspace" in project.run("checkout", "latest", "edited", code=0).out
    assert not (project.root / "escaped").exists()
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("precious", "mine")]

    (project.runs[0] / "attempts/1/changes.msgpack").write_bytes(b"junk")
    assert "gone or damaged" in project.run("checkout", "latest", "damaged", code=2).err
