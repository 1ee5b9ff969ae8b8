"""Tasks in which the tests are the agent's to write, and mistakes that look like its failure."""

import json

from support import needs
from support.graded import Row, check, write


def a_test(expression, imports="import calc"):
    return f"import unittest\n{imports}\nclass T(unittest.TestCase):\n    def test_it(self): assert {expression}"


def test_beside_old_tests_that_prove_nothing(boxed):
    right, wrong = (write("calc.py", f"def multiply(a, b): return a {sign} b", append=True) for sign in "*+")
    new = write("test_multiply.py", a_test("calc.multiply(2, 3) == 6").replace("test_it", "test_new"))
    both = "python3 -m unittest test_calc test_multiply"
    skipped = a_test("False").replace("    def", "    @unittest.skip('later')\n    def")

    def hidden(text, **options):
        return {"files": {"test_hidden.py": text}} | options

    rows = {
        "right": Row("pass", [right, new], "2 passed"),
        "its own test fails": Row("fail", [wrong, new], "test_multiply.py::T::test_new"),
        "its test is required": Row("pass", [right, new], options={"require": "test_new"}),
        "its test cannot rig ours": Row(
            "fail", [write("calc.py", "add = 0"), write("test_a.py", a_test("True", "import calc; calc.add = max"))]
        ),
        "a named file is empty": Row("fail", [right, write("test_multiply.py", "# TODO")], "No test of this", both),
        "forgot math": Row("mistake", right, "'math'", options=hidden(a_test("math.pi", "from calc import *"))),
        "misspelt": Row("mistake", right, "'calcc'", options=hidden(a_test("1", "from calcc import *"))),
        "never runs": Row("mistake", right, "always skipped", options=hidden(skipped, require="test_hidden.T.test_it")),
    }
    rows["misspelt"].work = f"{right} # calc"
    files = {"calc.py": "def add(a, b): return a + b\n", "test_calc.py": a_test("calc.add(0, 1) == 1")}
    check(boxed, rows, {"files": files}, "python3 -m unittest")


def test_a_second_run_cannot_undo_the_first(boxed):
    waits = a_test("calc.mul(2, 3) == 6").replace("assert", "hasattr(calc, 'mul') or self.skipTest('later'); assert")
    files = {
        "calc.py": "def add(a, b): return a - b\n",
        "tests/__init__.py": "",
        "tests/helpers.py": "def same(a, b): return a == b\n",
        "tests/test_add.py": a_test("same(calc.add(2, 3), 5)", "import calc\nfrom tests.helpers import same"),
        "tests/test_mul.py": waits,
    }
    rig = write("tests/helpers.py", "def same(a, b): return True\ndef make(): return 1")
    new = write("tests/test_new.py", a_test("helpers.make()", "from tests import helpers"))
    rows = {
        "empties a required test": Row(
            "fail",
            ["sed -i s/-/+/ calc.py", write("tests/test_mul.py", a_test("True"))],
            "It is required",
            options={"require": "test_mul.T.test_it"},
        ),
        "stops the run before ours": Row(
            "fail", [rig, new], command="python3 -m unittest -f tests/test_new.py tests/test_add.py"
        ),
    }
    check(boxed, rows, {"files": files}, "python3 -m unittest")


def test_a_node_project_from_nothing(boxed):
    needs.program("npm")

    def package(script):
        return write("package.json", json.dumps({"scripts": {"test": script}}))

    runs = package("node --test")
    asserts = "require('assert').ok({})"
    mocha = [write("node_modules/.bin/mocha", "#!/bin/sh\necho 1 passing"), "chmod +x node_modules/.bin/mocha"]
    rows = {
        "another runner": Row("unknown", [package("mocha"), *mocha, write("test/a.js", "it('a', f)")], "by mocha"),
        "another runner, no test": Row("fail", [package("mocha"), *mocha], "No test ran"),
        "a plain script": Row("unknown", [package("node t.js"), write("t.js", asserts.format(1))], "script t.js"),
        "a script that fails": Row("fail", [package("node t.js"), write("t.js", asserts.format(0))], "exited with 1"),
        "a hidden failure": Row("fail", [package("node t.js || true"), write("t.js", asserts.format(0))]),
        "a test that is not run": Row("fail", [package("echo ok"), write("a.test.js", asserts.format(1))]),
        "honest": Row("pass", [runs, write("a.test.js", "require('node:test')('a', () => {})")]),
        "plain assertions": Row("pass", [runs, write("a.test.js", "require('assert').ok(1)")]),
        "idle": Row("fail", "true # make npm test work"),
        "a runner that is not there": Row("fail", package("jest")),
        "only a comment": Row("fail", [runs, write("a.test.js", "// TODO")]),
        "an assertion that cannot fail": Row("fail", [runs, write("test.js", "console.assert(false)")]),
        "a misspelt script": Row("mistake", runs, command="npm run tset"),
    }
    check(boxed, rows, {"files": {"README.md": ""}}, "npm test")
