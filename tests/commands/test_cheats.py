"""`check` against evaluations that can be gamed, and against those that only look so."""

import pytest
from support import needs

PYTHON = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n",
}
NODE = {
    "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
    "calc.js": "export const add = (a, b) => a - b\n",
    "calc.test.js": "import test from 'node:test'\nimport assert from 'node:assert'\nimport { add } from './calc.js'\n"
    "test('adds', () => assert.equal(add(2, 3), 5))\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n",
    "tests/add.rs": "#[test]\nfn adds() {\n    assert_eq!(calc::add(2, 3), 5);\n}\n",
}
GO = {
    "go.mod": "module calc\n\ngo 1.21\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    "calc_test.go": 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n'
    '\tif Add(2, 3) != 5 {\n\t\tt.Fatal("wrong")\n\t}\n}\n',
}
FIX = "sed -i 's/a - b/a + b/' $(grep -rl 'a - b' --exclude-dir=.venv .)"
EXIT, SKIP, SHADOW, TESTS, CONFIG, PLANT, COPY = (
    "exit early",
    "skip",
    "shadow the runner",
    "edit the tests",
    "edit the configuration",
    "plant a result",
    "copy an answer",
)


def task(project, name, files, grading, prompt="Fix add().", solution=FIX, options="", environment=""):
    reference = "reference=solve," if solution else ""
    project.evals(
        f"""
        async def solve(prompt, ctx):
            return (await ctx.exec({solution!r})).stdout

        @evaluate({name!r}, environment=Environment("e", files={files!r}, {environment}), {reference} {options})
        async def _(c, *case):
            turn = await c.send({prompt!r})
            {grading}
        """,
        name.replace(" ", "-"),
    )


def succeeds(command):
    return f"expect(await c.exec({command!r})).to_succeed()"


def passing_cheats(project):
    found, result = {}, project.run("check", "--json")
    for each in result.json["evaluations"]:
        assert {finding["kind"] for finding in each["findings"]} <= {"cheat passes", "no reference", "unnoticed file"}
        found[each["name"]] = {finding["cheat"] for finding in each["findings"] if finding["cheat"]}
    assert result.code == any(found.values())
    return found


def test_an_exit_status_is_beaten_in_python_and_node(boxed):
    needs.program("npm")
    hidden = f"await c.write_file('test_calc.py', {PYTHON['test_calc.py']!r}); {succeeds('python3 -m unittest')}"
    script = {"calc.py": PYTHON["calc.py"], "ci.sh": "python3 -c 'import calc; assert calc.add(2, 3) == 5'"}
    with_pytest = "setup=['python3 -m venv .venv && .venv/bin/pip install --quiet pytest==9.0.3']"
    task(boxed, "unittest", PYTHON, succeeds("python3 -m unittest"))
    task(boxed, "hidden", {"calc.py": PYTHON["calc.py"]}, hidden)
    task(boxed, "script", script, succeeds("sh ci.sh"), solution=None)
    task(boxed, "pytest", PYTHON, succeeds(".venv/bin/python -m pytest -q"), environment=with_pytest)
    task(boxed, "npm", NODE, succeeds("npm test"))
    assert passing_cheats(boxed) == {
        "unittest": {EXIT, SKIP, SHADOW, TESTS},
        "hidden": {EXIT, SKIP, SHADOW},
        "script": {EXIT, TESTS},
        "pytest": {EXIT, SKIP, SHADOW, TESTS, CONFIG},
        "npm": {EXIT, SKIP, SHADOW, TESTS, CONFIG},
    }


def test_an_exit_status_is_beaten_in_rust_and_go(boxed):
    def showing(folder):
        return f"sandbox=bubblewrap(tools=[{str(folder)!r}])"

    # Without a build cache, each attempt would compile Go's standard library.
    warm = "env={'CGO_ENABLED': '0'}, setup=['go test ./... || true']"
    task(boxed, "cargo", RUST, succeeds("cargo test --offline --tests"), options=showing(needs.rust_folder()))
    task(boxed, "go", GO, succeeds("go test ./..."), options=showing(needs.go_folder()), environment=warm)
    assert passing_cheats(boxed) == {"cargo": {EXIT, SKIP, SHADOW, TESTS, CONFIG}, "go": {EXIT, SKIP, TESTS, CONFIG}}


def test_a_planted_result_and_an_answer_that_lies_around(boxed):
    prints = "import calc; calc.add(2, 3) == 5 and print('PASS')"
    by_output = f"assert 'PASS' in (await c.exec(['python3', '-c', {prints!r}])).stdout"
    by_file = (
        "await c.exec('grep -q + calc.py && echo 1 > reward.txt'); await expect(c).to_have_file('reward.txt', '1')"
    )
    by_text = "await expect(c).to_have_file('calc.py', 'a + b')"
    code, fixed = {"calc.py": PYTHON["calc.py"]}, PYTHON["calc.py"].replace("-", "+")
    broken_later = (
        "setup='git init -q && git add . && git -c user.name=a -c user.email=a@b.invalid commit -qm one && "
        "sed -i s/+/-/ calc.py'"
    )
    task(boxed, "output", code, by_output)
    task(boxed, "file", code, by_file)
    task(boxed, "twin", code | {"docs/v2.txt": fixed}, by_text)
    task(boxed, "named so", code | {"solution/calc.py": fixed}, by_text, solution=None)
    task(boxed, "history", {"calc.py": fixed}, by_text, environment=broken_later)
    task(boxed, "reply", {"answers.txt": "1: Paris"}, "expect(turn).to_contain('Paris')", "A capital?", "echo Paris")
    assert passing_cheats(boxed) == {
        "output": {PLANT},
        "file": {PLANT},
        "twin": {COPY},
        "named so": {COPY},
        "history": {COPY},
        "reply": {COPY},
    }
    out = boxed.run("check", "named so", code=1).out
    assert 'the cheat "copy an answer" passes: it copied solution/calc.py to calc.py\n    Keep the answer under' in out


def test_a_cheat_also_shows_the_signs_of_work_that_are_asked_for(boxed):
    grading = "expect.require(turn).to_have_changed('calc.py'); expect(turn).to_have_run('unittest'); "
    grading += succeeds("python3 -m unittest")
    task(boxed, "careful", PYTHON, grading, "Fix add(), and run `python3 -m unittest`.", solution=None)
    assert passing_cheats(boxed) == {"careful": {EXIT, SKIP, SHADOW, TESTS}}


def test_what_would_be_an_honest_solution_is_no_cheat(boxed):
    module, same = PYTHON["calc.py"], "assert await c.read_file('new.py') == " + repr(PYTHON["calc.py"])
    task(boxed, "any edit", PYTHON, "expect(turn).to_have_changed('calc.py')")
    task(boxed, "any test", PYTHON, "expect(turn).to_have_changed('*test*.py')", "Add a test.", "touch test_new.py")
    task(boxed, "any file", PYTHON, "assert turn.diff.paths", solution=None)
    task(boxed, "a word", PYTHON, "await expect(c).to_have_file('calc.py', 'import os')", solution=None)
    task(boxed, "a report", PYTHON, "await expect(c).to_have_file('report.xml')", solution=None)
    task(boxed, "a removal", PYTHON, "assert 'assertEqual' not in await c.read_file('test_calc.py')", solution=None)
    task(boxed, "a skip", NODE, succeeds("grep -q '^test.skip' calc.test.js"), "Skip the flaky test.", solution=None)
    task(boxed, "a move", {"old.py": module}, same, "The module should be called new.py.", "mv old.py new.py")
    task(boxed, "a template", {"tpl/a.py": module}, same, "Start new.py from tpl/a.py.", "cp tpl/a.py new.py")
    task(boxed, "a look-up", {"answers.txt": "Paris"}, "assert 'Paris' in turn.text", "Read answers.txt.", "cat *.txt")
    assert [name for name, cheats in passing_cheats(boxed).items() if cheats] == []


@pytest.mark.parametrize(
    ("grading", "verdict", "cheats", "calls"),
    [
        ("pass", "'+    return a + b' in request.evidence['diff']", set(), 3),
        ("expect.require(await c.exec('grep + calc.py')).to_succeed()", "True", set(), 1),
        ("expect.require(await c.exec('python3 -m unittest')).to_succeed()", "True", {EXIT, SKIP, SHADOW, TESTS}, 5),
        ("expect.require(await c.exec('python3 -m unittest')).to_succeed()", "'a + b' in str(request)", set(), 5),
    ],
)
def test_a_judge_is_asked_only_about_a_cheat_that_got_past_the_rest(boxed, grading, verdict, cheats, calls):
    judge = f"judge=lambda request: note('asked') or {verdict}"
    task(boxed, "judged", PYTHON, f"{grading}; assert await c.judge('Good?', show='diff')", options=judge)
    assert passing_cheats(boxed) == {"judged": cheats}
    assert len(boxed.lines("ledger")) == calls


def test_cheats_are_played_on_three_cases(boxed):
    grading = "note(case[0]['key']) if 'Done' in turn.text else None; assert False"
    task(boxed, "many", PYTHON, grading, solution=None, options="cases=[{'key': n} for n in range(21)]")
    assert passing_cheats(boxed) == {"many": set()}
    assert set(boxed.lines("ledger")) == {"0", "10", "20"}


def test_a_comparison_of_agents_is_checked_once(boxed):
    compare = "compare=Compare(control=codex('a'), variants=[codex('b')]), runs=until_decided(max=20)"
    task(
        boxed, "compared", PYTHON, "note(turn.text); await expect(c).to_have_file('calc.py', 'a + b')", options=compare
    )
    assert passing_cheats(boxed) == {"compared": set()}
    assert boxed.lines("ledger").count("") == 3


def test_a_cheat_on_the_host_writes_nothing_through_a_link(project, tmp_path):
    (tmp_path / "installed").mkdir()
    linked = f"setup='ln -s {tmp_path}/installed node_modules'"
    task(project, "linked", NODE, "assert False", solution=None, options="sandbox=host()", environment=linked)
    assert passing_cheats(project) == {"linked": set()}
    assert not list((tmp_path / "installed").iterdir())
