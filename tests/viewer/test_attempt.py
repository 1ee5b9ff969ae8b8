"""One attempt, a model call, and two attempts side by side."""

import shlex
import shutil

from playwright.sync_api import expect
from support import clis, needs, wires

MARKUP = "</script><img src=x onerror=\"document.title='taken'\"><!--"


def test_real_agents_down_to_the_model_call_and_side_by_side(project, model, viewer):
    def script(request):
        step = wires.replies_so_far(request.body)
        if "responses" in request.path:
            shell = clis.CLIS["codex-tools"].shell
            return [shell("cat a.txt"), shell("exit 3"), "Edited.", shell("echo b > b.txt"), "Added."][step]
        if "Edit the note" not in request.text:
            return [("Bash", {"command": "echo from the child"}), "child done"][step]
        first = [("Bash", {"command": "cat a.txt"}), clis.claude_task("Look"), ("Bash", {"command": "echo new >a.txt"})]
        return [*first, "Edited.", ("Bash", {"command": "echo b > b.txt"}), "Added."][step]

    model.script = script
    clis.ready(project).evals("""
        notes = Environment("notes", files={"a.txt": "old\\n-- a comment\\n"}, rules="Keep notes short.")
        TEST = "import unittest\\nclass T(unittest.TestCase):\\n def test_new(s): assert 'new' in open('a.txt').read()"

        @evaluate("edits", agent=[claude_code("claude-sonnet-5"), codex("gpt-5.5")], environment=notes)
        async def _(c):
            await c.send("Edit the note.")
            await c.send("Add a file.")
            await c.exec("exit 7")
            expect(await c.run_tests("python3 -m unittest", files={"test_a.py": TEST})).to_pass()
    """)
    assert project.run("run", "--json", code=1).outcomes == ["pass", "fail"]
    for open_it in (viewer.serve, viewer.open_file):
        open_it()
        page = viewer.go("attempt", number=1)
        expect(page.locator(".is-tool.nested")).to_contain_text("from the child")
        expect(page.locator(".is-diff .label")).to_have_text(["a.txt (modified)", "b.txt (added)"])
        expect(page.locator(".is-diff .removed")).to_have_text(["-old", "--- a comment"])
        expect(page.locator(".is-command .badge").first).to_have_text("exit code 7")
        expect(page.locator(".is-tests")).to_contain_text("test_a.py::T::test_new")
        page.locator(".timeline a", has_text="command exit code 7").dispatch_event("click")
        expect(page.locator(".current")).to_contain_text("$ exit 7")

        viewer.click("What it was sent")
        expect(page.get_by_label("Sent")).to_contain_text("Keep notes short.")
        page.keyboard.press("j")
        expect(page.get_by_label("Sent")).to_contain_text("-- a comment")
        expect(page.locator(".callout")).to_contain_text("that an earlier call had sent")
        if open_it == viewer.serve:
            viewer.click("Show the whole request")
            expect(page.get_by_label("Sent")).to_contain_text("Keep notes short.")
        page.keyboard.press("u")
        expect(page.locator(".current")).to_contain_text("claude-sonnet-5")

        page.keyboard.press("s")
        expect(page.locator(".pair h3 .badge")).to_have_text(["pass", "fail"])
        expect(page.locator(".pair.same").first).to_contain_text("Edit the note.")
        expect(page.locator(".pair", has_text="$ cat a.txt").first.locator(".head b")).to_have_text(
            ["Bash", "exec_command"]
        )
        expect(page.locator(".pair.same", has_text="b.txt (added)")).to_have_count(1)
        expect(page.locator(".pair", has=page.locator(".is-tests"))).to_contain_text("failed: test_a.py::T::test_new")


def test_two_attempts_are_aligned_around_an_extra_step(project, viewer):
    project.evals("""
        def agent(prompt, ctx):
            names = ["read", "search", "edit", "test"] if ctx.n == 1 else ["read", "edit", "test"]
            return Reply("done", tool_calls=[ToolCall(name, {"file": "a"}, "ok") for name in names])

        @evaluate("works", agent=function(agent), runs=2)
        async def _(c):
            assert await c.send("Go.")
    """)
    project.run("run", code=0)
    viewer.serve()
    page = viewer.go("attempt", number=1)
    viewer.click("Any attempt")
    viewer.click("works › #2")
    expect(page.locator(".callout")).to_have_text("They first part at step 3: only A has this step.")
    expect(page.locator(".pair.differs .head b")).to_have_text(["search"])


def test_text_stays_text_and_a_long_one_can_be_read_whole(boxed, viewer):
    boxed.evals(f"""
        MARKUP = {MARKUP!r}

        async def agent(prompt, ctx):
            await ctx.write_file("<b>.html", MARKUP)
            return MARKUP + "\\x1b[31m" + " filler" * 2000 + " needle " + "filler " * 2000 + "the end"

        with group(MARKUP):
            @evaluate(MARKUP, agent=function(agent), cases=[{{"key": MARKUP, MARKUP: MARKUP, "__proto__": "x"}}])
            async def _(c, case):
                c.observe(MARKUP, MARKUP)
                await c.send(MARKUP)
                assert False, MARKUP
    """)
    boxed.run("run", code=1)
    for open_it in (viewer.open_file, viewer.serve):
        page = open_it()
        for view in ("runs", "trends", "run", "cases", "agents", "failures", "attempts", "first"):
            viewer.go(view, None if view in ("runs", "trends") else -1)
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("img").count() == 0 and page.title().endswith("· fairtrial")
        expect(page.locator(".diff .added")).to_have_text(f"+{MARKUP}")
        assert ("This file lacks its last" in page.inner_text("main")) == (open_it == viewer.open_file)
    page.locator(".is-assistant").get_by_role("button", name="Show all").click()
    expect(page.locator(".is-assistant")).to_contain_text("the end")
    expect(viewer.go("attempts", q="needle").locator("mark")).to_have_text("needle")


def test_it_says_what_is_missing_and_what_was_regraded(boxed, viewer):
    boxed.evals("""
        async def agent(prompt, ctx):
            await ctx.write_file("a", "text")
            print("working " * 1000)
            return "done"

        @evaluate("works", agent=function(agent), runs=4)
        async def _(c):
            assert await c.send("Go.")
    """)
    boxed.run("run", code=0)
    boxed.run("regrade", code=0)
    folder = boxed.runs[0] / "attempts"
    shutil.rmtree(folder / "1")
    (folder / "2/changes.msgpack").write_bytes(b"junk")
    (folder / "3/trace.json.gz").unlink()
    viewer.serve()
    for number, text in enumerate(("are gone or damaged", "so no diff is shown", "trace is gone"), 1):
        expect(viewer.go("attempt", 0, number=number).locator(".callout.warn").first).to_contain_text(text)
    page = viewer.go("attempt", number=4)
    expect(page.locator("h1")).to_contain_text("regraded")
    viewer.click(f"{boxed.runs[0].name}/4")
    expect(page.locator("h1")).to_have_text("pass works › #4")
    expect(page.locator(".callout")).to_have_count(0)


def test_the_offered_commands_run_that_attempt_alone(boxed, viewer):
    boxed.evals("""
        def maker(name):
            async def agent(prompt, ctx):
                note(f"{name} {prompt} {os.environ.get('STAGE')}")
                await ctx.write_file("left", prompt)
                return "done"
            return function(agent, id=name)

        for name in ("it's task 1", "it's task 10"):
            @evaluate(name, agent=[maker("a"), maker("ab")], cases=[{"key": "-x y"}, {"key": "z"}], runs=2)
            async def _(c, case, name=name):
                assert not await c.send(f"{name} {case['key']}")
    """)
    boxed.source("experiments/e.py", "experiment = Experiment(agent=function(echo), runs=1)")
    boxed.run("run", "--env", boxed.write("stage.vars", "STAGE=test"), code=1)
    boxed.run("exp", "e", code=1)
    viewer.serve()
    rerun, shell, _ = viewer.go("attempt", 0, number=1).locator(".command pre").all_inner_texts()
    assert boxed.run(*shlex.split(shell)[1:], "-c", "cat left", code=0).out == "it's task 1 -x y"
    second_try = viewer.go("attempt", 1, number=1).locator(".command pre").first.inner_text()
    (boxed.root / "ledger").unlink()
    boxed.run(*shlex.split(rerun)[1:], code=1)
    assert boxed.lines("ledger") == ["a it's task 1 -x y test"]
    boxed.run(*shlex.split(second_try)[1:], code=1)
    expect(viewer.go("attempts").locator(".attempts li > :first-child")).to_have_text(
        ["fail it's task 1 › -x y adopted", "fail on a second try it's task 1 › -x y"]
    )
    page = viewer.go("run")
    expect(page.locator(".cell")).to_contain_text("1 adopted · 0 of 1 passed on a second try")
    viewer.click("1 failed", ".cell")
    expect(page.locator("main")).to_contain_text("Its second try, which no rate counts, is")


def test_runs_in_format_1_open_in_every_view(project, viewer):
    for name in ("format-1", "format-1-calls", "format-1-stopped"):
        shutil.copytree(needs.REPO / "tests/records" / name, project.root / ".fairtrial/runs", dirs_exist_ok=True)
    page = viewer.serve()
    expect(page.locator(".cell")).to_contain_text("1 of 1 passed · 1 skipped")
    expect(page.locator(".cell .badge")).to_have_text("incomplete")
    for run in range(3):
        for view in ("cases", "agents", "failures", "attempts", "first"):
            assert "cannot be shown" not in viewer.go(view, run).inner_text("h1")
    viewer.go("attempt", 0, number=1)
    expect(page.locator(".callout")).to_contain_text("stored without a trace")
    expect(page.locator(".diff .added").first).to_have_text("+import sys")
    expect(viewer.go("attempt", 1, number=1).locator(".is-tool")).to_have_count(2)
    expect(viewer.go("trends", None).locator(".series")).to_have_count(4)
