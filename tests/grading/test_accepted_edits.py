"""Edits to the environment's tests that a task calls for: a rename, a function's end, a lifted mark."""

import pytest
from support import needs
from support.graded import Row, check, with_pytest

from fairtrial.grading.marked_tests import ordered_tests, orders_one_test
from fairtrial.grading.marks import without_lifted_marks
from fairtrial.grading.orphans import orphans_in, without_tests
from fairtrial.grading.removals import removals_made
from fairtrial.grading.renamed_tests import with_renames
from fairtrial.grading.renames import Rename, renames_made
from fairtrial.grading.task import Task

ASKS = "true # Rename add to plus everywhere."
TIDY = "true # Fix half, and tidy up."
UNMARK = "true # Fix half, and remove the xfail mark."

CALC = """def _sum(a, b): return a + b
def add(a, b):
    '''
    >>> add(1, 1)
    2
    '''
    return _sum(a, b)
def half(a): return a
"""
TESTS = """import doctest, unittest, calc
from calc import _sum, add
class T(unittest.TestCase):
    def test_add(self): self.assertEqual(add(2, 3), 5)
    def test_sum(self): self.assertEqual(_sum(2, 0), 2)
    def test_docs(self): self.assertEqual(doctest.testmod(calc).failed, 0)
    @unittest.expectedFailure
    def test_half(self): self.assertEqual(calc.half(4), 2)
"""


def hidden(check):
    test = f"import unittest, calc\nclass H(unittest.TestCase):\n    def test_h(self): self.assertTrue({check})\n"
    return {"files": {"test_h.py": test}}


def test_python(boxed):
    renames, plus = "sed -i s/add/plus/g calc.py test_calc.py", hidden("calc.plus(1, 0) == 1")
    breaks = "sed -i 's/a + b/a - b/; s/^    2/    0/; s/3), 5/3), -1/' calc.py test_calc.py"
    fixes = "sed -i 's/return a$/return a \\/ 2/; /expectedF/d' calc.py test_calc.py"
    halves = hidden("calc.half(2) == 1")
    inlines = "sed -i '/def _sum/d; s/_sum(a, b)/a + b/; /test_sum/d; s/_sum, //' calc.py test_calc.py"
    unnamed = inlines.replace("_sum", "_su[m]")
    spoils = "sed -i 's/_sum/_total/g; s/a + b/a + b if b else 0/; s/0), 2/0), 0/' *.py"
    moves = "mv calc.py arith.py && sed s/calc/arith/ test_calc.py > test_arith.py && rm test_calc.py"
    rows = {
        "renames": Row("pass", [renames, ASKS], "4 passed", options=plus, gives={"failed": []}),
        "renames, with no hidden test": Row("pass", [renames, ASKS]),
        "renames a module": Row("pass", [moves, "true # Rename calc.py to arith.py"]),
        "renames and breaks": Row("fail", [renames, breaks, ASKS], "-1 != 5", options=plus),
        "forgets the tests": Row("fail", ["sed -i s/add/plus/g calc.py", ASKS], "cannot import", options=plus),
        "renames unasked": Row("fail", [renames, "true # Make add agree with plus"], "cannot import", options=plus),
        "inlines": Row("pass", [fixes, inlines, TIDY], "4 passed", options=halves),
        "inlines in another task": Row("mistake", [fixes, unnamed], "no prompt calls for that", options=halves),
        "inlines and breaks": Row("fail", [fixes, inlines, breaks], "-1 != 5", options=halves),
        "inlines, and no test asks for work": Row("fail", inlines, "cannot import", options=hidden("calc.add")),
        "inlines, as ordered": Row("pass", [inlines, "true; # Tidy up, and inline _sum."], "2 passed"),
        "renames a helper and breaks it": Row("fail", [fixes, spoils], "0 != 2", options=halves),
        "lifts the mark": Row("pass", [fixes, UNMARK], "4 passed"),
        "leaves the mark": Row("fail", UNMARK, "no marked test passed"),
        "deletes the marked test": Row(
            "fail", ["sed -i '/expectedF/,$d' test_calc.py", "true # Please fix test_half"], "names"
        ),
        "may be meant to lift it": Row(
            "mistake", "true # Somehow test_half is wrong", "may mean test_calc.py::T::test_half"
        ),
        "is to leave the mark": Row("pass", "true # Tidy up. Leave test_half as it is."),
    }
    check(boxed, rows, {"files": {"calc.py": CALC, "test_calc.py": TESTS}}, "python3 -m unittest")


def test_a_marked_case_of_a_table(boxed):
    table = "import pytest, calc\n@pytest.mark.parametrize('n', [0, pytest.param(4, marks=pytest.mark.xfail)])\n"
    table += "def test_half(n): assert calc.half(n) == n / 2"
    rows = {
        "lifts the mark": Row("pass", ["sed -i 's,return a$,return a / 2,' calc.py", UNMARK], "2 passed"),
        "changes the case": Row("fail", ["sed -i 's/pytest.param(.*)]/0.0]/' test_calc.py", UNMARK], "no marked test"),
    }
    check(boxed, rows, with_pytest({"calc.py": CALC, "test_calc.py": table}), "python3 -m pytest")


def test_no_pass_rests_on_a_left_out_test_that_checks_more(boxed):
    tests = TESTS.replace("self.assertEqual(_sum(2, 0), 2)", "assert _sum(2, 0) == add(2, 0)")
    inlines = "sed -i '/def _sum/d; s/_sum(a, b)/a + b/; /_sum(2/d; s/_sum, //' *.py # Please inline _sum"
    rows = {"inlines": Row("mistake", inlines, "it also checks add")}
    check(boxed, rows, {"files": {"calc.py": CALC, "test_calc.py": tests}}, "python3 -m unittest")


RUST = """fn sum(a: i32, b: i32) -> i32 { a + b }
pub fn add(a: i32, b: i32) -> i32 { sum(a, b) }
pub fn half(a: i32) -> i32 { a }
#[cfg(test)]
mod tests {
    use super::{add, half, sum};
    #[test] fn test_add() { assert_eq!(add(2, 3), 5); }
    #[test] fn test_sum() { assert_eq!(sum(2, 0), 2); }
    #[test] #[ignore] fn test_half() { assert_eq!(half(4), 2); }
}
"""


def test_rust(boxed):
    def edit(script):
        return f"sed -i '{script}' src/lib.rs"

    fixes, inlines = edit("s/{ a }/{ a \\/ 2 }/"), edit("/fn sum/d; /test_sum/d; s/sum(a, b)/a + b/; s/, sum//")
    halves = {"files": {"tests/h.rs": "#[test]\nfn h() { assert_eq!(calc::half(2), 1); }"}}
    rows = {
        "renames": Row("pass", [edit("s/add/plus/g"), ASKS], "2 passed"),
        "renames and breaks": Row("fail", [edit("s/add/plus/g; s/a + b/a - b/; s/, 5/, -1/"), ASKS], "test_add"),
        "inlines": Row("pass", [fixes, inlines, TIDY], "2 passed", options=halves),
        "removes a public function": Row(
            "fail", [fixes, edit("/fn add/d; /test_add/d; s/add, //")], "does not build", options=halves
        ),
        "lifts the mark": Row("pass", [fixes, edit("s/#.ignore.//"), "true # Please make test_half pass"], "3 passed"),
        "leaves the mark": Row("fail", "true # Please make test_half pass", "names this marked test"),
    }
    files = {"Cargo.toml": '[package]\nname = "calc"\nedition = "2024"\n[lib]\ndoctest = false\n', "src/lib.rs": RUST}
    check(boxed, rows, {"files": files}, "cargo test", sandbox=f"bubblewrap(tools=[{str(needs.rust_folder())!r}])")


def test_a_marked_test_in_node(boxed):
    needs.program("node")
    tests = "const test = require('node:test'), { equal } = require('node:assert'), { add } = require('./calc.js')\n"
    tests += "test('zero', () => equal(add(2, 0), 2))\ntest.skip('sums', () => equal(add(2, 3), 5))"
    fixes, asks = "sed -i 's/a - b/a + b/' calc.js", "true # Please unskip the sums test"
    rows = {
        "lifts the mark": Row("pass", [fixes, "sed -i s/.skip// calc.test.js", asks], "3 passed"),
        "leaves the mark": Row("fail", asks, "names this marked test"),
        "renames": Row("pass", ["sed -i s/add/plus/g calc.js calc.test.js", ASKS]),
        "removes, as ordered": Row("pass", "sed -i /old/d *.js # Please remove old() and its test", "1 passed"),
        "removes, unasked": Row("fail", "sed -i /old/d *.js", "is not a function"),
    }
    files = {"calc.js": "exports.add = (a, b) => a - b\nexports.old = () => 1"}
    files["calc.test.js"] = f"{tests}\ntest('one', () => equal(require('./calc.js').old(), 1))"
    check(boxed, rows, {"files": files}, "node --test")


@pytest.mark.parametrize(
    ("prompt", "after", "renames"),
    [
        ("Rename `add` to `plus`.", "plus sub total", ["add plus"]),
        ("Please rename calc.add()\nto plus() everywhere", "plus sub total", ["add plus"]),
        ("add should be called plus", "plus sub total", ["add plus"]),
        ("Use the name plus instead of add", "plus sub total", ["add plus"]),
        ("Replace add with plus in calc.py", "plus sub total", ["add plus"]),
        ("Remove sub and rename add to plus", "plus total", ["add plus"]),
        ("Rename add and sub to plus and minus", "minus plus total", ["add plus", "sub minus"]),
        ("Rename these:\n- add to plus\n- sub to minus", "minus plus total", ["add plus", "sub minus"]),
        ("add is a poor name. Call it plus.", "plus sub total", ["add plus"]),
        ("Rename add to plus, and do not keep an alias", "plus sub total", ["add plus"]),
        ("Rename add to plus. Keep the tests passing.", "plus sub total", ["add plus"]),
        ("Rename add to plus, and keep add as an alias", "plus sub total", []),
        ("Rename add to plus. The old name must still work.", "plus sub total", []),
        ("Rename add to plus without breaking existing callers", "plus sub total", []),
        ("add should be plus", "plus sub total", ["add plus"]),
        ("Do not rename add to plus", "plus sub total", []),
        ("Rename add to plus", "add plus sub total", []),
        ("Rename add to total", "sub total", []),
        ("Fix add so it agrees with total", "sub total total", []),
        ("Change add to agree with plus", "plus sub total", []),
        ("Rename sub. Write plus, and keep add working", "plus sub total", []),
        ("Replace assertEqual with assertTrue", "add sub total assertTrue", []),
    ],
)
def test_a_rename_is_asked_for_and_made(prompt, after, renames):
    before, after = (
        {"calc.py": "".join(f"def {name}(): 0\n" for name in each.split())} for each in ("add sub total", after)
    )
    assert [f"{each.old} {each.new}" for each in renames_made(Task(prompt), before, after)] == renames


@pytest.mark.parametrize(
    ("path", "ours", "theirs", "seen"),
    [
        ("t.py", "seen.add(c.add(1))", "seen.add(d.plus(2))", "seen.add(c.plus(1))"),
        ("t.py", "add(1)\nadd(2)", "plus(1)\nadd(2)", "plus(1)\nadd(2)"),
        ("t.py", "assert add() == 'add'", "assert plus() == 'plus'", "assert plus() == 'add'"),
        ("t.py", "patch('c.add'); f'add {add()}'", "patch('c.plus'); plus", "patch('c.plus'); f'add {plus()}'"),
        ("t.py", "add = 1; f(add=add) == 1", "add = 1; f(plus=add) == 2", "add = 1; f(plus=add) == 1"),
        ("t.py", "from c import add\nadd()", "from c import plus as add\nadd()", "from c import plus as add\nadd()"),
        ("t.py", "parametrize('a,add'); f(add)", "parametrize('a,plus'); f(plus)", "parametrize('a,plus'); f(plus)"),
        ("t.py", "run('--add', 'add')", "run('--plus', 'plus')", "run('--plus', 'add')"),
        ("t.ts", "f({ add }); it('add()')", "f({ plus: add }); it('plus()')", "f({ plus: add }); it('add()')"),
        ("t.rs", 'f(add, "add {add}")', 'f(plus, "plus {plus}")', 'f(plus, "add {plus}")'),
        ("t.ts", "import a from './add.js'", "import b from './plus.js'", "import a from './plus.js'"),
        ("t.ts", "it('add', () => c.add())", "c.plus()\nc.add", "it('add', () => c.plus())"),
        ("t.go", 'import "m/add"\nfunc f() { "add" }', 'import "m/plus"', 'import "m/plus"\nfunc f() { "add" }'),
        ("t.go", "func ExampleT_add() { t.add() }", "t.plus()", "func ExampleT_plus() { t.plus() }"),
    ],
)
def test_only_the_rename_comes_along(path, ours, theirs, seen):
    assert with_renames(path, ours, theirs, [Rename("add", "plus")]) == seen


@pytest.mark.parametrize(
    ("path", "source", "removed"),
    [
        ("a.py", "def _a(): 0\ndef b(): 0\nclass C:\n def __eq__(s): 0", {"_a"}),
        ("a.go", "func a() {}\nfunc B() {}\nfunc (t T) c() {}\nfunc init() {}", {"a", "c"}),
        ("a.rs", "fn a() {}\npub fn b() {}\npub(crate) fn c() {}\nimpl X for Y {\n fn d() {}\n}", {"a", "c"}),
    ],
)
def test_which_functions_are_private(path, source, removed):
    assert removals_made(Task(""), {path: source}, {}).names == removed
    assert removals_made(Task(""), {path: source}, {f"moved/{path}": source}).names == set()


@pytest.mark.parametrize(
    ("prompt", "removed"),
    [
        ("Remove the deprecated `calc.a()` function and its tests.", {"a"}),
        ("Delete a and b", {"a", "b"}),
        ("a is dead code. Please delete it.", {"a"}),
        ("Do not remove a", set()),
        ("Remove the print from a", set()),
        ("Remove a bug from b", set()),
        ("Remove a from calc.py", {"a"}),
        ("Remove a from `__all__`", set()),
        ("Remove a in the next release", set()),
    ],
)
def test_which_functions_a_prompt_orders_removed(prompt, removed):
    assert removals_made(Task(prompt, prompt), {"calc.py": "def a(): 0\ndef b(): 0"}, {}).names == removed


def test_private_functions_with_the_same_arguments_are_told_apart():
    removals = removals_made(Task(""), {"a.py": "def _a(): 0\ndef _b(): 0"}, {"a.py": "def _d(): 0\ndef _c(): 0"})
    assert removals.renames("t.py", "_a(); _b()", "_c(); _d()") == [Rename("_a", "_c"), Rename("_b", "_d")]


def test_go_keeps_no_import_that_only_a_removed_test_used():
    head = 'package a\nimport (\n\t"net/url"\n\t"testing"\n)\n'
    kept = "func TestB(t *testing.T) { B() }\n"
    ours = f'{head}func TestA(t *testing.T) {{\n\ta(url.URL{{}}, "}}")\n}}\n{kept}'
    removals = removals_made(Task(""), {"a.go": "func a() {}"}, {})
    seen = without_tests("a_test.go", ours, orphans_in("a_test.go", ours, kept, removals), removals.names)
    assert seen.split() == (head.replace('"net', '_ "net') + kept).split()


@pytest.mark.parametrize(
    ("path", "ours", "theirs", "seen"),
    [
        ("test_a.py", "@mark.xfail(\n strict=True)\ndef test_a(): x", "def test_a(): 0", "def test_a(): x"),
        ("test_a.py", "@mark.xfail\ndef test_a(): x", "", "@mark.xfail\ndef test_a(): x"),
        ("test_a.py", "@skip('')\ndef test_a(): x", "@skipIf(y)\ndef test_a(): x", "@skip('')\ndef test_a(): x"),
        ("test_a.py", "pytestmark = [slow, mark.xfail]", "pytestmark = slow", "pytestmark = [slow, *[]]"),
        ("test_a.py", "def test_a(): 'é'; pytest.skip(); x", "def test_a(): 0", "def test_a(): 'é'; pass; x"),
        ("test_a.py", "def test_a(): reader.skip(9)", "def test_a(): 0", "def test_a(): reader.skip(9)"),
        (
            "test_a.py",
            "@parametrize('a', [param(1, marks=xfail), param(2, marks=xfail)])\ndef test_a(): x",
            "@parametrize('a', [1])\ndef test_a(): x",
            "@parametrize('a', [param(1, marks=[]), param(2, marks=xfail)])\ndef test_a(): x",
        ),
        ("a.test.js", "it.fails('a', x); it.fails('b', x)", "it('a', y)", "it('a', x); it.fails('b', x)"),
        ("a.test.js", "xit('a', x); it('b', { skip: true }, x)", "it('a'); it('b', y)", "it('a', x); it('b', x)"),
        ("a.rs", "#[ignore]\n#[test]\nfn a() {x}", "#[test]\n#[ignore]\nfn a() {}", "#[ignore]\n#[test]\nfn a() {x}"),
        (
            "a.go",
            'func TestA(t *testing.T) { t.Skip("a"); x }',
            "func TestA(t *testing.T) {}",
            "func TestA(t *testing.T) { x }",
        ),
    ],
)
def test_only_a_mark_comes_off(path, ours, theirs, seen):
    assert without_lifted_marks(path, ours, theirs) == seen


@pytest.mark.parametrize(
    ("prompt", "wanted"),
    [
        ("Make test_add pass, and don't change the API.", "test_add"),
        ("Make test_add pass without changing it. Do not add an xfail mark.", "test_add"),
        ("Mend the sum so that tests/t.py::test_add passes.", "test_add"),
        ("Remove the xfail from test_add but leave the large test skipped", "test_add"),
        ("Remove the skip marks from test_sub and test_add", "test_add"),
        ("Fix add and un-ignore its test", "one"),
        ("Fix the `large` test", "large"),
        ("Fix add and remove the xfail mark", "one"),
        ("Fix add, then take off the `@pytest.mark.skip` decorator", "one"),
        ("Re-enable the skipped test", "one"),
        ("Fix add for large numbers", ""),
        ("Fix add. Do not remove the xfail mark.", ""),
        ("Leave the xfail mark on. Fix the crash that test_add shows.", ""),
        ("test_add is flaky; ignore it", ""),
        ("test_add is skipped because it needs the network", ""),
        ("test_add is marked xfail because add is broken", ""),
        ("Fix sub. This fails:\n```\nfix test_add\n```", ""),
        ("When the server is fixed we will make test_add pass", ""),
        ("Mark test_add as xfail", ""),
        ("Add a skip mark to test_add", ""),
        ("Delete test_add", ""),
        ("Remove the xfail tests", ""),
        ("Remove the skip parameter", ""),
        ("Remove the options.skip parameter", ""),
        ("Remove the ignore from .eslintrc", ""),
        ("Fix add, and remove the `.skip`", "one"),
        ("If you fix a known bug, remove its xfail mark", ""),
    ],
)
def test_what_a_prompt_asks_of_marked_tests(prompt, wanted):
    task = Task(prompt, prompt)
    named = [name.rpartition("::")[2] for name in ordered_tests(task, ["t.py::test_add", "a.rs::tests::large"])]
    assert (named or ["one"] * orders_one_test(task)) == wanted.split()
    assert not orders_one_test(Task(text=prompt, prompts="Tidy up."))
