"""Each page's examples, in a clean folder.

A code block whose first line names a file is written there. Each line of an `sh` block is run, and
must exit 0 unless it ends with `# exits N`. Blocks marked `console` need what a test cannot have.
One that starts with `# From FILE:` must be a part of that example.
An `output` block is what the `sh` block before it prints, apart from times and the names of runs.
A line of `...` there stands for any lines.
"""

import re
import shlex
import subprocess
import sys

import pytest
from support import needs
from support.plugins import install_example
from support.project import clean_env

PAGES = [needs.REPO / "README.md", *sorted(needs.REPO.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```$")
CODE = ("python", "ts")


def scripted(request):
    if "final_result" not in request.text:
        return "done"
    analysis = {"answers": [], "remarks": []}
    return "final_result", analysis if "digest" in request.text else {"reason": "It does.", "passed": True}


def run(project, line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "git":
        identity = ["-c", "user.name=reader", "-c", "user.email=reader@example.invalid"]
        return subprocess.check_output([program, *identity, *arguments], cwd=project.root, env=clean_env(), text=True)
    if program in ("python", "pytest"):
        command = [sys.executable, *(["-m", "pytest"] if program == "pytest" else []), *arguments]
        return subprocess.check_output(command, cwd=project.root, env=clean_env(**project.env), text=True)
    assert program == "fairtrial"
    result = project.run(*arguments, code=int(code[1]) if (code := re.search(r"# exits (\d+)", line)) else 0)
    return result.out + result.err


def steady(output):
    output = re.sub(r"\d{8}T\d{6}Z-\w+|(about )?\b[\d.]+ ?m?s\b", "_", output)
    return [line.split() for line in output.splitlines() if line.strip() and not line.startswith("still running")]


def shows(printed, excerpt):
    lines = (" ".join(words) + "\n" for words in steady(excerpt))
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, "".join(" ".join(words) + "\n" for words in steady(printed)))


@pytest.mark.parametrize("page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.name)
def test_the_examples_run(boxed, model, page):
    model.script, commands, printed = scripted, 0, ""
    boxed.env["DOCS_TOKEN"] = "made-up-for-the-docs"
    if page.name == "plugins.md":
        install_example(boxed)
    if has_typescript := "```ts" in page.read_text():
        boxed.link_node_modules()
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"(?:#|//) ([\w./-]+(?:\.\w+|/Dockerfile))\n", text):
            boxed.write(named[1], text if language in CODE else text[named.end() :])
        elif quoted := re.match(r"# From (examples/[\w./-]+):\n", text):
            assert text[quoted.end() :] in (needs.REPO / quoted[1]).read_text()
        else:
            assert language not in CODE, f"this example names no file, so nothing runs it:\n{text}"
        if language == "sh":
            printed = "".join(run(boxed, line) for line in text.splitlines())
            commands += 1
        if language == "output":
            assert shows(printed, text), printed
    assert commands
    if has_typescript:
        boxed.edit("tsconfig.json", '"include": [', '"include": ["src", ')
        subprocess.run(["node_modules/.bin/tsc"], cwd=boxed.root, check=True)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """Those that GitHub gives to the headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, needs.REPO / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().partition("## Documentation")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []
