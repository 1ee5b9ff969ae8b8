"""What differs in the one file of `show --html`."""

from playwright.sync_api import expect


def test_a_large_run_says_what_the_file_leaves_out(project, viewer):
    project.evals("""
        @evaluate("echoes", agent=function(echo), cases=[{"key": f"case-{n}"} for n in range(20_100)])
        async def _(c, case):
            await c.send(case["key"])
            assert case["key"] != "case-20050"
    """)
    project.run("run", code=1)
    page = viewer.open_file()
    expect(page.get_by_label("Totals")).to_contain_text("20,099 of 20,100 passed")
    page.keyboard.press("f")
    expect(page.locator(".is-assistant")).to_contain_text("case-20050")
    viewer.go("attempts")
    expect(page.locator(".callout")).to_contain_text("leaves out 100 attempts")
    assert page.locator("*").count() < 1000
    viewer.go("attempt", number=15_000)
    expect(page.locator("main")).to_contain_text("in brief, without its conversation")
    expect(page.get_by_label("Recorded")).to_contain_text("case-14999")


def test_long_case_values_are_kept_without_their_secrets(project, viewer):
    project.env["MY_API_KEY"] = "made-up-0123456789abcdef"
    project.evals("""
        case = {
            "key": "a",
            "letter": "word " * 100 + os.environ["MY_API_KEY"],
            "history": [{"role": "user", "content": "Where is it?", "auth_token": "made-up-one"}],
            "headers": [("X-Api-Key", "made-up-two"), {"name": "API_KEY", "default": "made-up-three"}],
            "vector": [0.5] * 5000,
        }

        @evaluate("echoes", agent=function(echo), cases=[case])
        async def _(c, case):
            assert await c.send("hello")
    """)
    project.run("run", code=0)
    viewer.open_file()
    expect(viewer.go("first").get_by_label("Case", exact=True)).to_contain_text("Where is it?")
    assert not project.files_holding("made-up") and (project.runs[0] / "cases.json").stat().st_size < 3000
    expect(viewer.go("cases", q="where is").locator("tbody tr")).to_have_count(1)
