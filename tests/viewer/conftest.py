from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright
from support.browser import launch

# Other tests run beside these, on few cores.
expect.set_options(timeout=30_000)


class Viewer:
    """A browser's tab on a project's viewer, served or as a file."""

    def __init__(self, project, page):
        self.project, self.page, self.base = project, page, None

    def serve(self, *arguments):
        self.server = self.project.start("view", "--no-open", *arguments)
        address = self.server.stdout.readline().strip()
        self.base = address.partition("#")[0]
        self.page.goto(address)
        return self.settled()

    def open_file(self):
        self.project.run("show", "--html", "out/report.html", code=0)
        self.base = (self.project.root / "out/report.html").as_uri()
        self.page.goto(self.base)
        return self.settled()

    def go(self, view, run=-1, **parameters):
        if run is not None:
            parameters = {"run": self.project.runs[run].name, **parameters}
        # By way of an empty page, so that nothing of the last view can be taken for this one.
        self.page.goto("about:blank")
        self.page.goto(f"{self.base}#/{view}?{urlencode(parameters)}")
        return self.settled()

    def settled(self):
        self.page.wait_for_selector("main:not([aria-busy]) h1")
        return self.page

    def click(self, name, within="main"):
        self.page.locator(within).get_by_role("link", name=name).first.click()


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def viewer(project, chromium):
    context = chromium.new_context()
    page, requests, errors = context.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    yield Viewer(project, page)
    context.close()
    assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in requests)
    assert not [error for error in errors if "Failed to load resource" not in str(error)]


@pytest.fixture(params=["served", "file"])
def opened(request, viewer):
    """Opens the latest run, in each of the two ways."""
    return viewer.serve if request.param == "served" else viewer.open_file


@pytest.fixture
def support(project):
    """Two groups with one name, three agents, a judge and cases. `good.txt` says who answers well."""
    project.write("good.txt", "cheap")
    project.evals("""
        def maker(name, usd, outages=0):
            async def agent(prompt, ctx):
                if int(ctx.case["key"][1:]) < outages:
                    raise InfraError(f"overloaded, request {ctx.case['key']}")
                is_good = name == Path("good.txt").read_text() or ctx.case["language"] == "en"
                usage = Usage(input_tokens=10, usd=usd)
                return Reply("A refund is due." if is_good else "No.", usage=usage, tool_calls=[])
            return function(agent, id=name)

        def judge(request):
            return "refund" in request.answer, "kind" if "refund" in request.answer else "It is curt."

        agents = [maker("cheap", 0.1), maker("dear", 0.2, outages=6), maker("long-name-" * 12, 0.3)]
        cases = [
            {"key": f"q{n}", "language": ["en", "fr"][n % 2], "level": 12 - n, "letter": f"Dear {n}, " + "word " * 80}
            for n in range(8)
        ]
        for name in ("billing", "returns"):
            with group(name):
                @evaluate("answers", agent=agents, cases=cases, judge=judge, gate=0.5)
                async def _(c, case):
                    c.score("length", len((await c.send("Help?")).text))
                    verdict = await c.judge("Is it kind?")
                    assert verdict.passed
    """)
    project.run("run", code=3)
    return project
