"""The rules of grading that need no sandbox."""

import json
import tomllib

import pytest

from fairtrial.grading.doc_tests import docs_in, with_docs
from fairtrial.grading.names import Names
from fairtrial.grading.own_code import is_self_contained
from fairtrial.grading.rust_tests import with_our_tests
from fairtrial.grading.shared_files import merged
from fairtrial.grading.task import Task

PYTHON, SCRIPT, GO = "tests/test_a.py::T::test_add[1.5-x]", "src/a.test.ts::sums::does not add", "p/a_test.go::TestA/b"


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        (PYTHON, [PYTHON]),
        ("test_add", [PYTHON]),
        ("test_add[1.5-x]", [PYTHON]),
        ("tests.test_a.T.test_add", [PYTHON]),
        ("test_add (test_a.T)", [PYTHON]),
        ("test_add (test_a.T.test_add)", [PYTHON]),
        ("tests/test_a.py", [PYTHON]),
        ("sums does not add", [SCRIPT]),
        ("src/a.test.ts > sums > does not add", [SCRIPT]),
        ("TestA", [GO]),
        ("TestA/b", [GO]),
        ("add", []),
        ("test_ad", []),
        ("test_add[2]", []),
    ],
)
def test_a_required_name_may_take_any_usual_form(wanted, found):
    assert Names([PYTHON, SCRIPT, GO]).matching(wanted) == found


OURS = b'[project]\nname = "a"\n[tool.pytest.ini_options]\naddopts = "-q"\n'


@pytest.mark.parametrize(
    ("theirs", "name"),
    [
        ('[project]\nname = "b"\n', "b"),
        ('[tool."pytest".ini_options]\naddopts = "--co"\n[project]\nname = "b"', "b"),
        ('[project]\nname = "b"\n[project.entry-points.pytest11]\nx = "x"\n', "b"),
        ('tool = {pytest = {ini_options = {addopts = "--co"}}}\n[project]\nname = "b"', "a"),
        ("not toml", "a"),
    ],
)
def test_pytests_settings_are_the_environments_however_they_are_written(theirs, name):
    settings = tomllib.loads(merged("pyproject.toml", OURS, theirs.encode(), ()).decode())
    assert settings == {"project": {"name": name}, "tool": {"pytest": {"ini_options": {"addopts": "-q"}}}}


def test_the_rest_of_a_shared_file_is_the_agents():
    assert merged("setup.cfg", None, b"[metadata]\na = 1\n[tool:pytest]\naddopts = --co\n", ()).split() == [
        *b"[metadata] a = 1".split()
    ]
    ours = {"scripts": {"unit": "jest", "start": "a"}, "devDependencies": {"jest": "30"}}
    theirs = {"scripts": {"preunit": "x", "unit": "true", "start": "b"}, "jest": {}, "dependencies": {"ms": "2"}}
    package = json.loads(merged("package.json", json.dumps(ours).encode(), json.dumps(theirs).encode(), ["unit"]))
    assert package == {**ours, "scripts": {"unit": "jest", "start": "b"}, "dependencies": {"ms": "2"}}


def test_rusts_test_modules_are_found_among_braces_that_are_text():
    module = b"#[cfg(test)]\nmod tests { fn a<'x>() { ('}', r#\"}\"#); } // }\n}"
    theirs = b"fn new() {}\n#[cfg(test)]\nmod tests {}\nfn last() {}"
    restored = with_our_tests(b"fn old() {}\n" + module + b"\nfn last() {}", theirs)
    assert restored == b"fn new() {}\n\nfn last() {}\n" + module + b"\n"


@pytest.mark.parametrize(
    ("path", "ours", "theirs", "restored"),
    [
        ("a.py", 'def f():\n    """>>> 1"""\n    é', "def f():\n    è", 'def f():\n    """>>> 1"""\n    è'),
        ("a.py", 'def é():\n    """>>> 1"""', "def é(): pass", 'def é(): """>>> 1"""; pass'),
        (
            "a.rs",
            "impl A {\n /// ```\n /// a\n /// ```\n fn f() {}\n}\nimpl B {\n fn f() {}\n}",
            "impl B {\n fn f() {}\n}\nimpl A {\n /// b\n #[inline]\n fn f() {}\n}",
            "impl B {\n fn f() {}\n}\nimpl A {\n /// ```\n /// a\n /// ```\n #[inline]\n fn f() {}\n}",
        ),
    ],
)
def test_an_example_goes_back_to_its_own_item(path, ours, theirs, restored):
    places = docs_in(path, theirs)
    assert (
        with_docs(theirs, [(places[key], doc) for key, doc in docs_in(path, ours).items() if doc.examples]) == restored
    )


@pytest.mark.parametrize(
    ("path", "text", "is_own"),
    [
        ("t.py", "import json, calc\ndef test_a():\n calc.f()\ndef test_b():\n json.loads('{')", True),
        ("t.py", "import calc\ndef test_a():\n x = calc.f()\n x.y", False),
        ("t.py", "from calc import *\ndef test_a():\n f()", False),
        ("t.py", "from calc import *\ndef test_a():\n sum(1, 2)", False),
        ("t.py", "def test_a(config):\n config = config['port']", False),
        ("t.go", 'package a\nfunc TestA(t *testing.T) {\n Limit = "a"', False),
        ("t.py", "def test_a(made):\n made.y", False),
        ("t.py", "def test_a():\n open('a').read()[9]", False),
        ("t.js", "const { f } = require('./f')\ntest('a', () => {\n JSON.parse('{')", True),
        ("t.js", "const { f } = require('./f')\ntest('a', () => {\n const x = f()\n x.y()", False),
        ("t.go", 'package a\nfunc TestA(t *testing.T) {\n var n int = "a"', True),
        ("t.go", "package a\nfunc TestA(t *testing.T) {\n x := Add()\n var n int = x", False),
        ("t.rs", '#[test]\nfn a() { calc::f(); }\n#[test]\nfn b() {\n let n: i32 = "a";', True),
        ("t.rs", '#[test]\nfn a() {\n env!("CARGO_BIN_EXE_tool");', False),
    ],
)
def test_a_tests_last_line_rests_on_the_project_or_not(path, text, is_own):
    assert is_self_contained(path, text, text.count("\n") + 1) == is_own


@pytest.mark.parametrize(
    ("prompt", "selector", "is_asked"),
    [
        ("Write tests for the retry package.", "./retry/...", True),
        ("Add a unit test for retry", "^TestRetry$", True),
        ("Write src/retry.test.ts", "retry.test.ts", True),
        ("Add retry, with tests.", "test_retry.py", True),
        ("Write tests for retry.", "rerty", False),
        ("Write tests for retry.", "tests", False),
        ("Fix add in calc.py so that the tests pass.", "calc.py", False),
        ("Fix add and run the tests of calc.", "calc", False),
        ("Make calc work with the latest pytest.", "calc", False),
    ],
)
def test_a_prompt_asks_for_the_tests_that_a_command_selects(prompt, selector, is_asked):
    assert Task(prompt).asks_for(selector) == is_asked
