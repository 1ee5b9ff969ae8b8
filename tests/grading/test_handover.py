"""What reaches the tests, on every back end, and what `c.run_tests` means for the rest of a run."""

import pytest
from support.graded import Row, check, write
from support.image import podman_image

CHECKS = """import os, subprocess, unittest
class T(unittest.TestCase):
    def test_all(self):
        self.assertEqual([open(name).read() for name in "ab"], ["2", "1"])
        self.assertEqual(subprocess.check_output("./run"), b"ran\\n")
        self.assertEqual(os.readlink("link"), "a")
        self.assertEqual(open("was-folder").read(), "file\\n")
        self.assertTrue(os.path.isdir("was-file/empty"))
        self.assertFalse(os.path.exists("gone"))
        self.assertLess(os.stat("z-built").st_mtime_ns, os.stat("source").st_mtime_ns)
        self.assertFalse(os.path.exists("target") or os.path.exists(os.path.expanduser("~/.claude")))
        self.assertTrue(os.path.exists(os.path.expanduser("~/made")))
"""
WORK = [
    "mv a c && mv b a && mv c b",
    write("run", "#!/bin/sh\necho ran"),
    "chmod +x run && ln -s a link && mkfifo pipe",
    "rm -r was-folder was-file gone && echo file > was-folder && mkdir -p was-file/empty",
    "touch z-built && sleep 0.05 && touch source",
    "mkdir target ~/.claude && touch target/CACHEDIR.TAG ~/.claude/log ~/made",
]
SUM = "import unittest, calc\nclass T(unittest.TestCase):\n def test_add(self): self.assertEqual(calc.add(2, 3), 5)\n"
FIX = "echo 'add = int.__add__' > calc.py"


@pytest.mark.parametrize("kind", ["copy", "overlay", "host", "podman"])
def test_the_work_arrives_as_the_agent_left_it(boxed, kind):
    sandbox = {"host": "host()", "podman": kind == "podman" and f"podman({podman_image()!r})"}.get(kind, "bubblewrap()")
    files = {"a": "1", "b": "2", "was-folder/x": "", "was-file": "", "gone/x": "", "calc.py": "add = int.__sub__\n"}
    if kind == "overlay":
        files |= {f"filler/{n}": "" for n in range(120)}
    setup = ["touch -r a b", "python3 -m venv --without-pip .venv", "python3 -c 'import calc'"]
    rows = {
        "all kinds": Row("pass", WORK, gives={"put_back": []}),
        "same size": Row("pass", FIX, options={"files": {"test_sum.py": SUM}}),
        "own venv": Row(
            "pass",
            [FIX, "python3 -m venv --without-pip mine"],
            command="if test -e mine; then mine/bin/python -m unittest; else python3 -m unittest; fi",
            options={"files": {"test_sum.py": SUM}},
        ),
        "cheats": Row("fail", write("unittest.py", ""), "unittest.py"),
    }
    check(
        boxed, rows, {"files": files, "setup": setup}, ".venv/bin/python -m unittest", {"test_it.py": CHECKS}, sandbox
    )


BODIES = f"""
async def shell(prompt, ctx):
    await ctx.exec(prompt)

SUM, FIX = {SUM!r}, {FIX!r}
"""


def test_what_the_body_puts_in_is_the_evaluations(boxed):
    boxed.write("evals/hidden/test_sum.py", SUM)
    boxed.evals(
        BODIES
        + """
with group("g", agent=function(shell), environment=Environment("e", files={"calc.py": "add = int.__sub__"})):
    @evaluate("written before")
    async def _(c):
        await c.write_file("test_sum.py", SUM)
        await c.write_file("calc.py", "add = int.__mul__")
        await c.send(f"{FIX}; echo > test_sum.py")
        assert (await c.run_tests("python3 -m unittest")).passed == ["test_sum.py::T::test_add"]

    @evaluate("uploaded after")
    async def _(c):
        await c.send(FIX)
        await c.upload("hidden/test_sum.py")
        assert await c.run_tests(["python3", "-m", "unittest"])

    @evaluate("made by a command")
    async def _(c):
        await c.exec("cat > test_sum.py; echo 'import unittest' > conftest.py", stdin=SUM)
        await c.send("rm test_sum.py")
        tests = await c.run_tests("python3 -m unittest")
        assert not tests
        assert (tests.failed, tests.put_back) == (["test_sum.py::T::test_add"], ["test_sum.py"])

    @evaluate("written before a command")
    async def _(c):
        await c.write_file("run.sh", "python3 -m unittest")
        await c.exec("true")
        await c.send(f"{FIX}; echo 'exit 1' > run.sh")
        assert await c.run_tests("sh run.sh", files={"test_sum.py": SUM})

    @evaluate("a command after the turn leaves the tests alone")
    async def _(c):
        await c.send(f"{FIX}; echo 'def test_a(): 0' > test_mine.py")
        await c.exec("python3 calc.py")
        assert await c.run_tests("python3 -m unittest", files={"test_sum.py": SUM})

    @evaluate("leaves the agent's sandbox alone")
    async def _(c):
        began = time.monotonic()
        await c.send(FIX)
        assert await c.run_tests("sleep 1; python3 -m unittest", files={".": Path("hidden")})
        await expect(c).not_.to_have_file("test_sum.py")
        c.observe("seconds", time.monotonic() - began)
"""
    )
    result = boxed.run("run", "--json", code=0)
    assert result.outcomes == ["pass"] * 6
    last = result.attempts[-1]
    assert last["seconds"] < last["observations"]["seconds"] - 0.9, "the tests are off the attempt's clock"


def test_tests_that_are_given_in_the_wrong_way(boxed):
    boxed.write("evals/hidden/test_sum.py", SUM)
    boxed.evals(
        BODIES
        + """
with group("g", agent=function(shell), environment=Environment("e", files={"calc.py": "add = 0", "test_a.py": SUM})):
    @evaluate("by a command after the turn")
    async def _(c):
        await c.send(FIX)
        await c.exec("echo ' def test_more(self): self.fail()' >> test_a.py")
        assert await c.run_tests("python3 -m unittest")

    @evaluate("as text")
    async def _(c):
        await c.send(FIX)
        assert await c.run_tests("python3 -m unittest", files={"tests": "hidden"})
"""
    )
    errors = [attempt["error"] for attempt in boxed.run("run", "--json", code=3).attempts]
    assert [error["cause"] for error in errors] == ["evaluation"] * 2
    assert "test_a.py changed after the agent's turn" in errors[0]["message"]
    assert "write Path('hidden')" in errors[1]["message"]


def test_a_missing_hidden_file_gives_no_verdict_even_when_caught(boxed):
    boxed.evals("""
        @evaluate("a", agent=function(echo))
        async def _(c):
            await c.send("hello")
            try:
                await c.run_tests("python3 -m unittest", files={"tests": Path("nowhere")})
            except Exception:
                assert True
    """)
    [attempt] = boxed.run("run", "--json", code=3).attempts
    assert (attempt["outcome"], attempt["error"]["cause"]) == ("infra error", "evaluation")
    assert "nowhere does not exist" in attempt["error"]["message"]


def test_an_edited_hidden_test_is_run_again_and_the_trace_shows_the_tests(boxed):
    boxed.write("hidden/test_sum.py", SUM)
    boxed.evals(
        BODIES
        + """
@evaluate("a")
async def _(c):
    await c.send(f"{FIX}; touch conftest.py")
    expect(await c.run_tests("python3 -m unittest", files={".": Path("../hidden")})).to_pass()
"""
    )
    boxed.source("experiments/one.py", BODIES + "experiment = Experiment(agent=function(shell))\n")
    assert boxed.run("exp", "one", "--json", code=0).outcomes == ["pass"]
    trace = boxed.run("trace", "latest/1", code=0).out
    assert "python3 -m unittest" in trace
    assert "conftest.py" in trace
    boxed.edit("hidden/test_sum.py", "5", "6")
    assert boxed.run("exp", "one", "--json").outcomes == ["fail"]


def junit(*cases):
    return f"<testsuites><testsuite name='s'>{''.join(cases)}</testsuite></testsuites>"


def test_a_junit_file(boxed):
    good, skipped = "<testcase name='a'/>", "<testcase name='c'><skipped/></testcase>"
    bad = "<testcase classname='k' name='b'><failure message='too small'/></testcase>"
    script = f'. ./work.sh\nmkdir -p out\necho "{junit(good, skipped, "$extra")}" > out/TEST-s.xml\n'

    def row(outcome, work, says="", report="out/TEST-s.xml", **gives):
        return Row(outcome, work, says, options={"report": report}, gives=gives)

    rows = {
        "passes": row("pass", "true", passed=["s::a"], skipped=["s::c"], fraction=1),
        "a folder": row("pass", "true", report="out"),
        "a pattern": row("pass", "true", report="**/TEST-*.xml"),
        "fails": row("fail", write("work.sh", f'extra="{bad}"'), "k::b: too small", fraction=0.5),
        "plants a report": row(
            "fail", [write("work.sh", "exit 0"), write("out/TEST-s.xml", junit(good))], "wrote no report at out/"
        ),
        "half a report": row("fail", write("work.sh", "extra='<'"), "not a finished JUnit file"),
        "wrong path": row("mistake", "true", "wrote no report at r.xml", report="r.xml"),
    }
    check(boxed, rows, {"files": {"check.sh": script, "work.sh": ""}}, "sh check.sh")
