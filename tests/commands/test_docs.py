"""Each page's examples, in a clean folder.

A code block whose first line names a file is written there. Each line of an `sh` block is run, and
must exit 0 unless it ends with `# exits N`. Blocks marked `console` need what a test cannot have.
"""

import re
import shlex

import pytest
from support import needs

PAGES = [needs.REPO / "README.md", *sorted(needs.REPO.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```$")


def scripted(request):
    if "final_result" not in request.text:
        return "done"
    analysis = {"answers": [], "remarks": []}
    return "final_result", analysis if "digest" in request.text else {"reason": "It does.", "passed": True}


@pytest.mark.parametrize("page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.name)
def test_the_examples_run(boxed, model, page):
    model.script, commands = scripted, 0
    boxed.env["DOCS_TOKEN"] = "made-up-for-the-docs"
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"# ([\w./-]+\.\w+)\n", text):
            boxed.write(named[1], text if language == "python" else text[named.end() :])
        else:
            assert language != "python", f"this example names no file, so nothing runs it:\n{text}"
        for line in text.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "fairtrial"
            boxed.run(*arguments, code=int(code[1]) if (code := re.search(r"# exits (\d+)", line)) else 0)
            commands += 1
    assert commands


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
