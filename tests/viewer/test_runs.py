"""Across runs: the list, trends, two runs compared, and runs that are live or damaged."""

from playwright.sync_api import expect
from support.project import wait_until
from support.repository import commit, git


def test_arms_that_swap_show_in_the_trends_and_in_a_comparison(support, viewer):
    support.run("run", "returns")
    support.write("good.txt", "long-name-" * 12)
    git(support, "init", "-b", "main")
    commit(support)
    support.run("run")
    page = viewer.serve()
    viewer.click("Trends", "header")
    billing = page.locator(".series", has=page.locator("h3", has_text="billing"))
    expect(billing.first.get_by_role("img")).to_have_attribute("aria-label", "run 1: 100%, run 2: none, run 3: 50%")
    expect(billing.last.get_by_role("img")).to_have_attribute("aria-label", "run 1: 50%, run 2: none, run 3: 100%")
    expect(billing.locator(".trend")).to_have_count(0)
    expect(page.locator(".legend li")).to_contain_text(["a/billing/answers", "run returns", "on main"])

    viewer.click("Runs", "header")
    viewer.click("Compare…", "tbody tr:first-child")
    viewer.click("With this one", "tbody tr:last-child")
    expect(page.get_by_label("What changed in the inputs")).to_contain_text("good.txt")
    expect(page.get_by_label("Cases that flipped")).to_contain_text("8 broke · 8 fixed")
    viewer.click("Side by side")
    expect(page.locator(".parting pre")).to_have_text(["A refund is due.", "No."])


def test_a_run_fills_in_and_a_killed_one_is_unfinished(project, viewer):
    project.evals("""
        @evaluate("waits", agent=function(echo), cases=[{"key": key} for key in "abc"])
        async def _(c, case):
            while not Path(case["key"]).exists():
                await asyncio.sleep(0.02)
            assert await c.send("hello")
    """)
    page = viewer.serve()
    expect(page.locator("main")).to_contain_text("There are no runs yet")
    running = project.start("run")
    viewer.click("waits")
    expect(page.locator("h1 .badge")).to_have_text("running")
    project.write("a", "")
    expect(page.locator(".cell .counts")).to_have_text("1 of 1 passed · 2 pending")

    viewer.click("Attempts")
    page.get_by_role("searchbox").fill("hello")
    expect(page.locator(".attempts li")).to_have_count(1)
    project.write("b", "")
    expect(page.locator(".attempts li")).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_be_focused()
    running.kill()
    expect(page.locator("h1 .badge")).to_have_text("unfinished")

    viewer.go("attempt", number=3)
    expect(page.locator(".callout")).to_contain_text("never ended")
    project.write("c", "")
    project.run("run", "--resume", code=0)
    expect(page.locator(".is-assistant")).to_contain_text("hello")
    viewer.go("run")
    viewer.server.kill()
    wait_until(lambda: viewer.server.poll() is not None)
    expect(page.locator("#notice")).to_contain_text("The viewer has stopped")


def test_a_damaged_run_is_shown_as_such_and_hides_no_other(project, viewer):
    project.evals("""
        @evaluate("echoes", agent=function(echo), runs=2)
        async def _(c):
            assert await c.send("hello")
    """)
    for _ in range(4):
        project.run("run", code=0)
    no_plan, no_journal, bad_line, _ = project.runs
    (no_plan / "plan.json").write_bytes(b'{"format": 2, "id": "\xff')
    (no_journal / "journal.jsonl").unlink()
    journal = bad_line / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"outcome"', "", 1) + '{"torn')
    viewer.serve()
    page = viewer.go("runs", None)
    expect(page.locator("[data-name=Status]")).to_have_text(["passed", "error", "damaged", "damaged"])
    expect(page.locator("tbody .bad.soft")).to_contain_text(["damaged in 1", "lost its journal", "damaged plan.json"])
    expect(viewer.go("run", 0).locator("main")).to_contain_text("damaged plan.json")
    expect(viewer.go("run", 2).get_by_label("Problems")).to_contain_text("damaged in line 2")
    expect(viewer.go("trends", None).locator(".series circle")).to_have_count(2)
