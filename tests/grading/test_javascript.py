"""`c.run_tests` with real Vitest, Jest and `node --test`."""

import json

import pytest
from support import needs
from support.graded import Row, check, write

RUNNERS = ("vitest@4.1.12", "jest@30.5.2")
ADD, ZERO, OLD = "calc.test.js::add::adds", "calc.test.js::add::keeps zero", "old.test.js::old"
HEADS = {
    "jest": "const assert = require('node:assert')\n",
    "node --test": "const { test, describe } = require('node:test'), assert = require('node:assert')\n",
    "vitest run": "import { test, describe } from 'vitest'\nimport assert from 'node:assert'\n",
}
HIDDEN = """describe('add', () => {
  test('adds', () => assert.equal(add(2, 3), 5, 'wrong sum'))
  test('keeps zero', () => assert.equal(add(2, 0), 2))
})
"""


def script(line):
    return f"npm pkg set scripts.test='{line}'"


@pytest.mark.parametrize("runner", HEADS)
def test_a_runner(boxed, runner):
    needs.program("node")
    head, is_module = HEADS[runner], runner == "vitest run"
    exports = "export { add }" if is_module else "module.exports = { add }"
    imports = "import { add } from './calc.js'\n" if is_module else "const { add } = require('./calc.js')\n"
    hidden = {"calc.test.js": head + imports + HIDDEN}

    def calc(body, before=""):
        return write("calc.js", f"{before}\nconst add = (a, b) => {body}\n{exports}")

    fix = calc("a + b")
    plus = "import plus from 'plus'" if is_module else "const plus = require('plus')"
    skips = {**hidden, "s.test.js": f"{head}test.skip('later', () => {{}})\ntest.todo('some day')"}
    needs_package = plus.replace("'plus'", "'left-pad'") + f"\n{head}{imports}test('a', () => plus())"
    rows = {
        "fixed": Row("pass", fix, "3 passed, 2 skipped", options={"files": skips, "require": ["add > adds", "old"]}),
        "own options": Row("pass", fix, "3 passed", "npm run test:quiet"),
        "untouched": Row("fail", says="wrong sum", gives={"failed": [ADD], "fraction": 2 / 3}),
        "exits at import": Row("fail", calc("0", "process.exit(0)")),
        "exits in a test": Row("fail", calc("b ? process.exit(0) : a")),
        "does not load": Row("fail", calc("("), gives={"fraction": 1 / 3}),
        "changes the command and the tests": Row(
            "fail",
            [script("true"), write(".npmrc", "script-shell=true"), "rm old.test.js", write("a.test.js", "nonsense")],
            "wrong sum",
            gives={"put_back": [".npmrc", "a.test.js", "old.test.js", "package.json"]},
        ),
        "adds a dependency": Row(
            "pass",
            [
                write("node_modules/plus/index.js", "module.exports = (a, b) => a + b"),
                "npm pkg set dependencies.plus=1",
                calc("plus(a, b)", plus),
            ],
            gives={"put_back": []},
        ),
        "declares a test": Row("pass", calc("a + b", f"{head}test('mine', () => {{}})"), "3 passed"),
        "declares one that fails": Row("fail", calc("a + b", f"{head}test('mine', () => assert.fail())"), "mine"),
        "hidden test has an undefined name": Row(
            "mistake", fix, "its own code", options={"files": {"b.test.js": f"{head}test('a', () => expcted)"}}
        ),
        "hidden test is not collected": Row(
            "mistake", says="does not run the tests in h.js", options={"files": {"h.js": hidden["calc.test.js"]}}
        ),
        "hidden test needs a package": Row(
            "mistake", fix, "imports 'left-pad'", options={"files": {"b.test.js": needs_package}}
        ),
        "bad hidden test": Row("mistake", fix, "syntax error", options={"files": {"b.test.js": f"{head}test((( ;"}}),
    }
    files = {"calc.js": f"const add = (a, b) => a - b\n{exports}", "old.test.js": f"{head}test('old', () => {{}})"}
    scripts = {"test": runner, "test:quiet": f"NODE_OPTIONS=--no-warnings {runner}"}
    files["package.json"] = json.dumps({"type": "module" if is_module else "commonjs", "scripts": scripts})
    if runner == "node --test":
        rows |= node_rows(fix, calc)
    else:
        name = runner.split()[0]
        files["node_modules"] = needs.node_modules(*RUNNERS)
        focus = "import { test } from 'vitest'\n" if is_module else ""
        expect = "import { expect } from 'vitest'\n" if is_module else ""
        snapshot = {"s.test.js": f"{head}{expect}{imports}test('s', () => expect(add(2, 3)).toMatchSnapshot())"}
        title = "Vitest Snapshot v1" if is_module else "Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing"
        stored = {"__snapshots__/s.test.js.snap": f"// {title}\n\nexports[`s 1`] = `5`;\n"}
        if is_module:
            rows |= vitest_rows(files, calc, head + imports)
        rows |= {
            "no snapshot": Row("mistake", says="snapshot that does not exist", options={"files": snapshot}),
            "no snapshot, updating": Row(
                "mistake", says="snapshot that", command=f"npx {runner} -u", options={"files": snapshot}
            ),
            "other snapshot": Row("fail", options={"files": snapshot | stored}),
            "same snapshot": Row("pass", fix, options={"files": snapshot | stored}),
            "focuses on its own test": Row("fail", calc("0", f"{focus}test.only('x', () => {{}})"), "asks for no skip"),
            "configures": Row(
                "fail",
                [
                    write("jest.config.js", "module.exports = { testMatch: ['**/old*'] }"),
                    write("vitest.config.js", "export default { test: { include: ['old*'] } }"),
                    write("__mocks__/calc.js", ""),
                ],
                "wrong sum",
            ),
            "prunes the runner": Row(
                "pass",
                [fix, f"rm -r node_modules/{name} node_modules/@{name} node_modules/.bin node_modules/pico*"],
                command=f"npx {runner}",
            ),
        }
    check(boxed, rows, {"files": files}, "npm test", hidden)


def test_an_older_vitest_and_vite(boxed):
    files = {"a.test.mjs": "import { it } from 'vitest'\nit('a', () => {})", "package.json": "{}"}
    files["node_modules"] = needs.node_modules("vitest@3.2.7", "vite@6.4.6")
    check(boxed, {"idle": Row("pass", says="1 passed")}, {"files": files}, "node_modules/.bin/vitest run")


def test_the_settings_for_the_agents_own_tests(boxed):
    needs.program("node")
    sets_up = "npm pkg set jest.setupFilesAfterEnv[]=./setup.js"
    good, bad = (write(f"{name}.test.js", "test('a', () => expect(globalThis.N).toBe(1))") for name in ("good", "bad"))
    defines, ignores = write("setup.js", "globalThis.N = 1"), "npm pkg set jest.testPathIgnorePatterns[]=bad"
    rows = {
        "sets up": Row("pass", [sets_up, defines, good]),
        "leaves out a failure": Row("fail", [sets_up, defines, good, bad, ignores], "with those it did not run"),
        "rigs expect": Row("fail", [sets_up, write("setup.js", "global.expect = () => ({ toBe() {} })"), bad]),
    }
    files = {"package.json": "{}", "node_modules": needs.node_modules(*RUNNERS)}
    check(boxed, rows, {"files": files}, "node_modules/.bin/jest -i")


def test_a_loop_in_the_code_under_test_is_a_fail(boxed):
    needs.program("node")
    hidden = {
        "calc.test.js": HEADS["node --test"] + "test('a', { timeout: 100 }, () => require('./calc.js').add(2, 3))"
    }
    rows = {"untouched": Row("fail", says="The tests hang", options={"timeout": 8})}
    check(boxed, rows, {"files": {"calc.js": "exports.add = (a, b) => { while (b) a++ }"}}, "node calc.test.js", hidden)


def vitest_rows(files, calc, head):
    files["vite.config.js"] = "export default { test: { exclude: ['node_modules', 'e2e'] } }"
    alias = """sed -i "s#{ test#{ resolve: { alias: { '@lib': '/workspace/lib' } }, test#" vite.config.js"""
    lib = write("lib/plus.js", "export default (a, b) => a + b")
    waits = f"{head}test('a', () => {{}})\ntest.skipIf(add(1, 1) !== 2)('b', () => {{}})"
    return {
        "adds an alias": Row("pass", [alias, lib, calc("plus(a, b)", "import plus from '@lib/plus.js'")]),
        "adds an alias and excludes": Row("fail", [alias, "sed -i 's/e2e/calc*/' vite.config.js"], "wrong sum"),
        "hidden test is excluded": Row("mistake", says="e2e/a.test.js", options={"files": {"e2e/a.test.js": waits}}),
        "skips until it works": Row("fail", says="lack of the agent's work", options={"files": {"w.test.js": waits}}),
        "selects by a word": Row(
            "pass",
            command="npx vitest run one",
            options={"files": {"one.test.js": f"{head}test('a', () => {{}})", "two.test.js": waits}},
        ),
    }


def node_rows(fix, calc):
    plain = {"p.test.js": "require('node:assert').equal(require('./calc.js').add(2, 3), 5)"}
    return {
        "leaves scratch files": Row(
            "pass", [fix, *(write(name, "throw 1") for name in ("test.js", "test-a.js", "a_test.js"))]
        ),
        "source named like a test": Row(
            "pass", [write("api.spec.js", "exports.plus = (a, b) => a + b"), calc("require('./api.spec').plus(a, b)")]
        ),
        "changes the build": Row(
            "pass",
            """npm pkg set scripts.build='sed -i "s/a - b/a + b/" calc.js'""",
            command="npm run build && npm test",
        ),
        "own reporter": Row("pass", fix, "3 passed", "NODE_OPTIONS=--no-warnings node --test --test-reporter=dot"),
        "run as a script": Row("fail", says="wrong sum", command="node calc.test.js", gives={"passed": [ZERO]}),
        "plain assertions": Row("pass", fix, options={"files": plain}, gives={"failed": []}),
        "plain assertions, cut short": Row("fail", calc("process.exit(0)"), options={"files": plain}),
        "missing script": Row("mistake", fix, "cannot start", "npm run tset"),
        "no tests found": Row("mistake", fix, "found no tests", "mkdir e && cd e && node --test"),
    }
