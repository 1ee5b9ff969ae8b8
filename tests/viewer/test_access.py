"""By keyboard, on a narrow screen, and in both themes."""

from playwright.sync_api import expect

LEAST_CONTRAST = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true })
    function lightness(colours) {
        for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1) }
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((each) => each / 255)
            .map((each) => each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
    }
    const texts = [...document.body.querySelectorAll(':not(script, svg *)')]
        .filter((each) => [...each.childNodes].some((node) => node.nodeType === 3 && node.data.trim()))
    return Math.min(...texts.map((element) => {
        const behind = []
        for (let up = element; up; up = up.parentElement) behind.unshift(getComputedStyle(up).backgroundColor)
        const [ink, paper] = [lightness([getComputedStyle(element).color]), lightness(behind)]
        return Math.max(ink / paper, paper / ink)
    }))
}"""
OFF_SCREEN = """() => [...document.querySelectorAll('main :not(svg *, option)')]
    .filter((each) => each.getBoundingClientRect().right > innerWidth).map((each) => each.outerHTML.slice(0, 80))"""


def test_every_view_fits_and_can_be_read_in_both_themes(support, viewer):
    support.run("run")
    first, last = (run.name for run in support.runs)
    page = viewer.serve()
    views = [(name, {}) for name in ("runs", "trends", "run", "cases", "agents", "failures", "first")]
    views += [("attempts", {"q": "curt"}), ("cases", {"by": "language"}), ("pair", {"number": 2, "with": f"{last}/18"})]
    views.append(("compare", {"run": None, "base": first, "head": last}))
    for width, background in ((400, "rgb(246, 247, 249)"), (640, "rgb(17, 20, 25)")):
        page.set_viewport_size({"width": width, "height": 700})
        for view, parameters in views:
            viewer.go(view, **parameters)
            expect(page.locator("body")).to_have_css("background-color", background)
            assert "cannot be shown" not in page.inner_text("h1")
            assert not page.evaluate(OFF_SCREEN), view
            assert page.evaluate(LEAST_CONTRAST) >= 4.5, view
        page.locator("#theme").click()


def test_a_transcript_is_a_few_keys_away(support, viewer):
    page = viewer.serve()
    for key in [*["Tab"] * 7, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("fail billing › answers › q7")
    expect(page.locator("h1")).to_be_focused()
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text("fail billing › answers › q1")
    page.keyboard.press("u")
    expect(page.locator(".attempts li")).to_have_count(10)
    expect(page.locator(".attempts li").nth(1)).to_be_focused()
    last = page.locator(".attempts a").last
    last.press("Enter")
    expect(page.locator("h1")).to_contain_text("returns")
    page.go_back()
    expect(last).to_be_focused()
    expect(last).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("q5")
    expect(page.locator(".attempts li")).to_have_count(2)
