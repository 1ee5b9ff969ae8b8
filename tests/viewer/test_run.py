"""The views of one run."""

import pytest
from playwright.sync_api import expect


def test_figures_are_plain_and_lead_to_their_attempts(support, viewer, opened):
    page = opened()
    expect(page.locator(".evaluation h3 a")).to_have_text(["billing › answers", "returns › answers"])
    half = page.locator(".cell", has_text="long-name").first
    for text in ("4 of 8 passed", "pass rate 50% 95% interval: 22% to 78%", "gate of 50% on the pass rate: met"):
        expect(half).to_contain_text(text)
    for name, count in (("26 of 36 passed", 26), ("10 failed", 10), ("12 infra errors", 12), ("4 failed", 4)):
        viewer.click(name)
        expect(page.locator(".attempts li")).to_have_count(count)
        page.go_back()

    viewer.click("Failures")
    expect(page.locator(".cause h3")).to_contain_text(
        ["12 attempts reported: overloaded, request …", "10 attempts assert"]
    )
    viewer.click("dear: 2")
    expect(page.locator(".attempts .reason")).to_contain_text(["It is curt."] * 2)


def test_agents_are_compared_over_counted_attempts(support, viewer, opened):
    page = opened()
    viewer.click("Agents")
    dear = page.locator("tbody tr", has_text="dear")
    expect(dear).to_contain_text("2 of 4 passed · 2 failed · 12 infra errors")
    expect(dear.locator("[data-name='Mean cost']")).to_have_text("$0.2000")
    expect(page.locator("main")).to_contain_text("Each mean is for one counted attempt")
    expect(dear).to_contain_text("counted in 4 of 16 cases, and passed 50% in the 4 that all agents have")
    places = [float(each.get_attribute("cx")) for each in page.locator(".scatter circle").all()]
    assert places[1] - places[0] == pytest.approx(places[2] - places[1]) and places[1] > places[0]
    viewer.go("agents", sort="cost", reverse=1)
    expect(page.locator("tbody th")).to_contain_text(["long-name", "dear", "cheap"])


def test_cases_are_sorted_and_grouped_by_their_fields(support, viewer, opened):
    page = opened()
    viewer.click("Cases")
    page.locator("[name=evaluation]").select_option("a/billing/answers")
    expect(page.locator("tbody tr")).to_have_count(8)
    viewer.click("level", "thead")
    expect(page.locator("[data-name=level]")).to_have_text([str(level) for level in range(5, 13)])
    page.locator("[name=by]").select_option("language")
    expect(page.locator("[data-name=dear] .counts")).to_contain_text(["1 of 1 passed", "0 of 1 passed"])
    groups = support.run("show", "--by", "language", "--json").json["groups"]
    [group] = [each for each in groups[:6] if each["cell"].startswith("cheap") and each["value"] == "fr"]
    expect(page.locator("[data-name=cheap]").last).to_contain_text(f"interval: {group['interval'][0]:.0%} to 100%")
    viewer.click("4 failed")
    expect(page.locator(".attempts li b")).to_have_text([f"billing › answers › q{n}" for n in (1, 3, 5, 7)])


def test_search_reads_reasons_and_every_view_has_an_address(support, viewer, opened):
    page = opened()
    viewer.click("Attempts")
    for words, count in (("REFUND is  due", 26), ("request q3", 2), ("is curt", 10)):
        page.get_by_role("searchbox").fill(words)
        expect(page.locator(".attempts mark")).to_have_count(count)
    page.locator("[name=agent]").select_option("dear")
    expect(page.locator(".attempts li")).to_have_count(2)
    viewer.click("returns › answers › q7")
    for _ in range(2):
        expect(page.get_by_label("The judge's reasons")).to_contain_text("It is curt.")
        expect(page.get_by_label("Case", exact=True)).to_contain_text("Dear 7, " + "word " * 79)
        expect(page.locator("main")).to_contain_text("List: 2 of 2")
        page.reload()
    page.go_back()
    expect(page.locator(".attempts li")).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_have_value("is curt")
    expect(page.locator("[name=agent]")).to_have_value("dear")


def test_a_suites_answer_comes_first_and_a_cost_has_its_parts(project, model, viewer):
    model.script = [("final_result", {"reason": "fine", "passed": True})]
    project.evals("""
        def maker(name):
            def agent(prompt, ctx):
                return Reply(name if ctx.n > 1 else "", usage=Usage(input_tokens=1, usd=0.25))
            return function(agent, id=name)

        compare = Compare(control=maker("old"), variants=[maker("new")])
        for name in ("one", "two"):
            @evaluate(name, compare=compare, runs=8, judge="anthropic:claude-sonnet-5", gate=False)
            async def _(c):
                turn = await c.send("?")
                await c.judge("Is it?")
                assert turn.text == "new"
    """)
    [run] = project.run("run", "--json", code=0).json["runs"]
    page = viewer.serve()
    expect(page.locator("section").first.locator("h3").first).to_have_text("helped Over 2 evaluations")
    total = f"${run['usage']['usd'] + run['judgeUsage']['usd']:.2f}"
    assert total != "$8.00"
    expect(page.locator(".tile", has_text="Cost")).to_contain_text(f"{total}agents: 32 tokens, $8.00judges and")
    viewer.click("+88 points")
    expect(page.locator(".attempts li")).to_have_count(32)
    page.go_back()
    viewer.click("is flaky")
    expect(page.locator(".attempts .badge")).to_have_text(["fail"])
    viewer.click("Runs", "header")
    expect(page.locator("[data-name=Cost]")).to_have_text(total)


def test_means_are_the_agents_own_and_only_of_what_is_alike(project, viewer):
    project.evals("""
        def maker(name):
            def agent(prompt, ctx):
                if name == "a" and ctx.n == 2:
                    raise RuntimeError("can't parse, it's bad" if prompt == "share" else "can't connect, it's bad")
                return Reply("Straße", usage=Usage(input_tokens=1, usd=1))
            return function(agent, id=name)

        for name, value, agents in (("share", 0.5, "ab"), ("count", 50, "ab"), ("alone", 0.5, "b")):
            @evaluate(name, agent=list(map(maker, agents)), runs=2, cases=[{"key": "k", "kind": "x"}])
            async def _(c, case, name=name, value=value):
                await c.send(name)
                await asyncio.sleep(0.3)
                c.score("quality", value)
    """)
    project.run("run", code=1)
    viewer.serve()
    page = viewer.go("agents")
    first = page.locator("tbody tr").first
    expect(first.locator("[data-name='Mean cost']")).to_have_text("$1.00 without 2 that ended with no usage reported")
    expect(first.locator("[data-name='Mean quality']")).to_contain_text("no mean")
    [cell] = project.run("show", "--json").evaluations["alone"]["cells"]
    seconds = sum(attempt["turns"][0]["seconds"] for attempt in cell["attempts"]) / 2
    assert (
        page.request.get(f"{viewer.base}agents?run=latest").json()["rivals"][1]["rows"][0]["time"]["value"] == seconds
    )
    viewer.go("cases", by="kind")
    expect(page.locator("[data-name=b] .counts")).to_have_text(["4 of 4 passed", "2 of 2 passed"])
    expect(viewer.go("failures").locator(".cause")).to_have_count(2)
    expect(viewer.go("attempts", q="STRASSE").locator(".attempts li")).to_have_count(8)


def test_an_effect_that_stopped_early_rests_on_its_own_rounds(project, viewer):
    project.evals("""
        def maker(name, passes):
            return function(lambda prompt, ctx: "yes" if passes(ctx.n) else "no", id=name)

        variants = [maker("good", lambda n: True), maker("same", lambda n: n > 6)]
        compare = Compare(control=maker("old", lambda n: n > 6), variants=variants)
        with group("suite", compare=compare, runs=until_decided(max=20), gate=False):
            for name in "abc":
                @evaluate(name)
                async def _(c):
                    assert (await c.send("?")).text == "yes"
    """)
    effect = project.run("run", "--json", "--concurrency", 1).json["runs"][0]["comparisons"][0]
    assert [each["lift"] for each in (effect, *effect["movers"])] == [1] * 4
    page = viewer.serve()
    viewer.click("+100 points")
    expect(page.locator(".attempts li")).to_have_count(2 * effect["variantCounts"]["pass"])
