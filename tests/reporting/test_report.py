"""The HTML report, in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright
from support import needs

QUIET = "background-networking component-update sync quic"
MARKUP = "</script><img src=x onerror=\"document.title='taken'\"><!--"


@pytest.fixture
def opened(project):
    def open_report():
        project.run("show", "--html", "out/report.html", code=0)
        page.goto((project.root / "out/report.html").as_uri())
        return page

    with sync_playwright() as playwright:
        flags = [f"--disable-{each}" for each in QUIET.split()]
        page = playwright.chromium.launch(executable_path=needs.program("chromium"), args=flags).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append.__call__)
        page.on("console", lambda message: errors.append(message.text))
        yield open_report
        assert len(requests) == 1
        assert not errors


def test_from_a_failed_cell_to_its_transcript_and_diff(boxed, opened):
    boxed.evals(f"""
        async def agent(prompt, ctx):
            await ctx.exec(["sh", "-c", 'echo "$0" > page.html', {MARKUP!r}])
            return {MARKUP!r} if ctx.n == 2 else "fine"

        compare = Compare(control=noop(), variants=[function(agent)])

        @evaluate({MARKUP!r}, compare=compare)
        async def _(c):
            expect(await c.send("write the page")).to_equal("fine")
    """)
    for _ in range(2):
        boxed.run("run", code=1)
    page = opened()
    expect(page.locator("#comparisons .row")).to_contain_text("+75 points")
    expect(page.locator("#comparisons svg circle")).to_have_attribute("cx", "335")
    expect(page.locator("#history tbody tr")).to_have_count(2)

    page.locator(".cell.bad").click()
    expect(page.locator(".pane .message")).to_contain_text(["write the page", "echo", MARKUP])
    expect(page.locator(".pane .diff .good")).to_have_text(f"+{MARKUP}")
    expect(page.locator(".pane")).to_contain_text(boxed.place("evals/a.eval.py", "expect("))
    page.locator("#beside").select_option(index=1)
    expect(page.locator(".pane > div:first-child .badge")).to_have_text(["fail", "pass"])
    assert page.locator("img").count() == 0
    assert page.title().startswith("failed")

    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Dark mode").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 25)")


def test_ten_thousand_attempts_are_drawn_a_page_at_a_time(project, opened):
    project.evals("""
        for number in range(250):
            @evaluate(f"task {number}.", agent=function(echo), cases=[{"key": f"case-{n}"} for n in range(40)])
            async def _(c, case, number=number):
                await c.send(case["key"])
                assert (number, case["key"]) != (207, "case-31")
    """)
    project.run("run", code=1)
    page = opened()
    rows = page.locator("#matrix tbody tr")
    expect(page.locator("#totals")).to_contain_text("9,999 of 10,000")
    expect(rows).to_have_count(100)
    assert page.locator("*").count() < 3000
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(200)
    page.locator("#search").fill("task 24")
    expect(rows).to_have_count(11)
    page.locator("#search").fill("")
    page.locator("#outcome").select_option("fail")
    page.locator(".cell").click()
    expect(page.locator("dialog nav button")).to_have_text(["case-31 #1fail"])


def test_view_hands_the_report_to_the_browser(project):
    project.evals("evaluate.todo('a')")
    project.run("run", code=0)
    browser = project.write("browser", '#!/bin/sh\necho "$1" > opened\n')
    browser.chmod(0o755)
    project.run("view", env={"BROWSER": str(browser)}, code=0)
    assert project.lines("opened") == [(project.runs[0] / "report.html").as_uri()]
