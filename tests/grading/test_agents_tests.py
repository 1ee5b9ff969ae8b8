"""Tasks in which the tests are the agent's to write, and mistakes that look like its failure."""

import json

import pytest
from support import needs
from support.graded import Row, check, write

from fairtrial.grading.stubs import stubs_to_fill
from fairtrial.grading.task import Task


def a_test(expression, imports="import calc"):
    return f"import unittest\n{imports}\nclass T(unittest.TestCase):\n    def test_it(self): assert {expression}"


def test_beside_old_tests_that_prove_nothing(boxed):
    right, wrong = (write("calc.py", f"def multiply(a, b): return a {sign} b", append=True) for sign in "*+")
    new = write("test_multiply.py", a_test("calc.multiply(2, 3) == 6").replace("test_it", "test_new"))
    both = "python3 -m unittest test_calc test_multiply"
    skipped = a_test("False").replace("    def", "    @unittest.skip('later')\n    def")

    def hidden(text, **options):
        return {"files": {"test_hidden.py": text}} | options

    floor = "python3 -m unittest 2> out; grep -q 'Ran 2' out"
    greps = "python3 -m unittest && ! grep -q add test_calc.py"
    same_name = new.replace("test_multiply.py", "test_hidden.py")
    clash = hidden(a_test("calc.multiply(2, 2) == 4"), require="test_new")
    imported = clash["files"] | {"test_more.py": a_test("test_hidden", "import test_hidden")}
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
        "adds no test": Row("fail", [right, "true; # Add multiply, and add a test."], "added or changed none"),
        "adds a test": Row("pass", [right, new, "true; # Add multiply, and add a test."]),
        "meets a threshold": Row("pass", [right, new], "2 passed", floor),
        "misses a threshold": Row("fail", right, "exited with 1", floor),
        "edits away a later check": Row("fail", write("test_calc.py", a_test("True")), command=greps),
        "takes a hidden file's name": Row("pass", [right, same_name], "3 passed", options=clash),
        "takes the name, and fails": Row("fail", [wrong, same_name], "T::test_new", options=clash),
        "takes the name of a hidden helper": Row(
            "mistake", [right, same_name], "cannot be run apart", options=clash | {"files": imported}
        ),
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


def test_a_stub_is_the_agents_to_fill_in(boxed):
    stub = a_test("1").replace("assert 1", "raise NotImplementedError")
    real = "\n    def test_real(self): assert calc.add(2, 3) == 5"
    fix, filled = "sed -i s/-/+/ calc.py", a_test("calc.add(1, 0) == 1")
    skipped = filled.replace("    def", "    @unittest.skip('later')\n    def")
    rows = {
        "fills it in": Row("pass", [fix, write("test_calc.py", filled + real)], "2 passed"),
        "leaves it": Row("fail", f"{fix} # Fill in test_calc.py", "NotImplementedError"),
        "skips it": Row("fail", [fix, write("test_calc.py", skipped + real)], "with those it did not run"),
        "edits a real test too": Row("fail", write("test_calc.py", filled + real.replace("5", "-1")), "test_real"),
    }
    files = {"calc.py": "def add(a, b): return a - b\n", "test_calc.py": stub + real}
    check(boxed, rows, {"files": files}, "python3 -m unittest")


@pytest.mark.parametrize(
    ("path", "text", "titles"),
    [
        ("t.py", 'def test_a():\n    """Doc."""\n    pytest.fail("(")\n\ndef test_b():\n    assert f()', {"test_a"}),
        ("t.py", "def test_a():\n    pytest.fail('x')\n\n    assert f()", set()),
        ("t.py", "def test_a():\n    if not f():\n        pytest.fail('x')", set()),
        ("t.py", "class A:\n def test_a(s):\n  assert False\nclass B:\n def test_a(s):\n  assert f()", set()),
        ("t.js", "test('a b', () => { throw new Error('todo') })\ntest('c', () => { f() })", {"a b"}),
        ("t.js", "it.todo('a b')\nit('c', f)", {"a b"}),
        ("t.go", 'func TestA(t *testing.T) {\n\tt.Fatal("todo")\n}', {"TestA"}),
        ("t.rs", "#[test]\nfn a() { todo!() }\n#[test]\nfn b() { f(); todo!() }", {"a"}),
        ("unnamed.py", "def test_a():\n    assert False", set()),
    ],
)
def test_a_stub_does_nothing_but_fail(path, text, titles):
    assert stubs_to_fill(path, text, Task("Fill in t.py, t.js, t.go and t.rs.")) == titles


@pytest.mark.parametrize(
    ("prompt", "is_demanded"),
    [
        ("slug() does not lowercase. Fix it, and add a regression test.", True),
        ("Write unit tests for slug().", True),
        ("Add table-driven tests for slug().", True),
        ("Increase the test coverage of slug().", True),
        ("Refactor slug(), keeping the tests passing.", False),
        ("Fix slug() and test your change.", False),
        ("Add a test mode to the CLI.", False),
        ("Include tests in the sdist, and add tests to .npmignore.", False),
        ("Mend this:\n```\n# add tests for this\n```", False),
        ("Write code that passes the tests.", False),
        ("Do not rename files, add tests, or change the API.", False),
        ("Fix it and add tests if needed.", False),
        ("Fix it. You must not:\n- add tests", False),
    ],
)
def test_only_a_plain_order_demands_tests(prompt, is_demanded):
    assert Task(text=prompt, prompts=prompt).demands_tests == is_demanded


@pytest.mark.parametrize("prompt", ["Improve the coverage of slug.", "slug is untested.", "slug has no unit tests."])
def test_ordinary_wordings_ask_for_tests(prompt):
    assert Task(prompt).asks_for("slug")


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
