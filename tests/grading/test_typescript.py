"""`c.run_tests` where the real `tsc` compiles the tests before a runner sees them."""

import json

from support import needs
from support.graded import Row, check, write

BUG = "export function add(a, b) { return a - b }"
FIX = write("src/calc.ts", BUG.replace("-", "+"))
# It reads no declarations of the standard library, which takes most of its time.
QUICK = {"noLib": True, "types": [], "module": "commonjs", "target": "es2022"}
GLOBALS = "Array<T> Boolean CallableFunction Function IArguments NewableFunction Number Object RegExp String"
DECLARED = "".join(f"interface {name} {{}}\n" for name in GLOBALS.split()) + "declare const require: any\n"


def a_test(title, check, names="add", module="./calc"):
    head = f"import {{ {names} }} from '{module}'\nconst {{ test }} = require('node:test')\n"
    return f"{head}test('{title}', () => require('node:assert').ok({check}))\n"


def project(script, files, root="src", **options):
    settings = {"compilerOptions": QUICK | {"outDir": "out", "rootDir": root} | options, "include": ["src", "test"]}
    return {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "tsconfig.json": json.dumps(settings),
        "node_modules": needs.node_modules("typescript@5.9.3"),
        "src/globals.d.ts": DECLARED,
        "src/calc.ts": BUG,
    } | files


def excludes(path):
    return f"""sed -i 's#"include"#"exclude": ["{path}"], &#' tsconfig.json"""


def test_compiled_tests_are_known_by_their_source(boxed):
    old = {"src/calc.test.ts": a_test("sums", "add(2, 3) === 5"), "src/zero.test.ts": a_test("zero", "add(2, 0) === 2")}
    hidden = {"src/deep/calc.test.ts": a_test("more", "add(1, 1) === 2", module="../calc")}
    new = {"src/mul.test.ts": a_test("multiplies", "mul(2, 3) === 6", names="mul")}
    forged = write("out/calc.test.js", "require('node:test')('sums', () => {})")
    passed = ["src/calc.test.ts::sums", "src/deep/calc.test.ts::more", "src/zero.test.ts::zero"]
    rows = {
        "fixed": Row("pass", FIX, options={"files": hidden, "require": "deep/calc.test.ts::more"}),
        "excludes a test": Row("fail", excludes("src/calc.test.ts"), gives={"failed": [passed[0]]}),
        "forges its copy": Row("fail", [excludes("src/calc.test.ts"), forged], gives={"failed": [passed[0]]}),
        "excludes one that did not compile": Row(
            "fail", [FIX, excludes("src/mul.test.ts")], "The build leaves it out", options={"files": new}
        ),
    }
    result = check(boxed, rows, {"files": project("tsc && node --test out/", old)}, "npm test")
    assert sorted(result.evaluations["fixed"]["cells"][0]["attempts"][0]["observations"]["passed"]) == passed


def test_a_build_that_leaves_out_every_test(boxed):
    files = {
        "src/mul.test.ts": a_test("multiplies", "mul(2, 3) === 6", names="mul"),
        "smoke.test.js": "require('node:test')('smoke', () => {})",
    }
    rows = {"excludes it": Row("fail", excludes("src/mul.test.ts"), "The build leaves it out")}
    files = project("tsc && node --test out/ smoke.test.js", files, root="../src", outDir="../out")
    # Its settings lie in another file.
    files["settings/base.json"] = files["tsconfig.json"]
    files["tsconfig.json"] = json.dumps({"extends": "./settings/base", "include": ["src"]})
    check(boxed, rows, {"files": files}, "npm test")


def test_what_an_earlier_build_left_does_not_count(boxed):
    def checks(condition):
        return a_test("sums", condition, module="../src/calc")

    files = project("tsc && node --test out/test/", {"test/calc.test.ts": checks("add")}, root=".", incremental=True)
    stale = write("out/test/mine.test.js", "require('node:test')('mine', () => { throw 1 })")
    rows = {
        "builds, and leaves a scratch test's copy": Row(
            "pass", [FIX, "node_modules/.bin/tsc", stale], gives={"passed": ["test/calc.test.ts::sums"]}
        ),
        "keeps the copy of the visible test": Row("fail", excludes("test"), gives={"passed": []}),
    }
    environment = {"files": files, "setup": ["node_modules/.bin/tsc"]}
    check(boxed, rows, environment, "npm test", {"test/calc.test.ts": checks("add(2, 3) === 5")})
