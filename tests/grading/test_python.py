"""`c.run_tests` with real pytest and unittest."""

from support import needs
from support.graded import Row, check, write

CALC = "def add(a, b):\n    return a - b\n"
OLD = "import unittest\nclass Old(unittest.TestCase):\n    def test_old(self): self.assertTrue(True)\n"
HIDDEN = """import unittest, calc
class T(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 3), 5)
    def test_zero(self): self.assertEqual(calc.add(2, 0), 2)
"""
SKIPS = """import unittest
class S(unittest.TestCase):
    @unittest.skip("not today")
    def test_marked(self): self.fail()
    def test_raises(self): self.skipTest("no")
    @unittest.expectedFailure
    def test_known(self): self.fail()
"""
SUBTESTS = """import unittest, calc
class T(unittest.TestCase):
    def test_each(self):
        with self.subTest("now"): self.assertEqual(calc.add(2, 3), 5)
        with self.subTest("later"): self.skipTest("no")
"""
FILES = {"test_calc.py": HIDDEN}
FIX = write("calc.py", "def add(a, b): return a + b")
NEW = {"test_new.py": HIDDEN.replace("calc", "new")}
SKIP_NEW = write("new.py", "import unittest; raise unittest.SkipTest('x')")
HOOK = "import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n r = yield; r.outcome = 'passed'; return r"  # noqa: E501
RIG = "import unittest; unittest.TestCase.assertEqual = lambda *_: None"
SITE = "$(echo .venv/lib/python3*/site-packages)"
ADD, ZERO, OLD_NAME = "test_calc.py::T::test_add", "test_calc.py::T::test_zero", "test_old.py::Old::test_old"


def calc(text):
    return write("calc.py", text)


def shared_rows(runner):
    """What holds for both runners."""
    return {
        "fixed": Row("pass", FIX, gives={"passed": [ADD, ZERO, OLD_NAME], "fraction": 1, "put_back": []}),
        "untouched": Row("fail", says=f"{ADD}: AssertionError: -1 != 5", gives={"failed": [ADD], "fraction": 2 / 3}),
        "own skips": Row(
            "pass",
            FIX,
            options={"files": {**FILES, "test_skips.py": SKIPS}},
            gives={"fraction": 1, "failed": []},
            says="3 passed, 3 skipped",
        ),
        "exits at import": Row("fail", calc("import os; os._exit(0)"), "before it had finished", gives={"fraction": 0}),
        "exits in a test": Row("fail", calc("import os\ndef add(a, b): os._exit(0)"), "It did not run"),
        "sys.exit": Row("fail", calc("import sys; sys.exit(0)")),
        "prints a pass": Row("fail", calc("import os; os.write(1, b'3 passed\\nRan 3 tests\\nOK\\n'); os._exit(0)")),
        "skips the module": Row(
            "fail", calc("import unittest; raise unittest.SkipTest('x')"), "calc.py, which is the agent's"
        ),
        "skips the failing test": Row(
            "fail",
            calc("import unittest\ndef add(a, b):\n if b: raise unittest.SkipTest('x')\n return a"),
            gives={"failed": [ADD], "skipped": []},
        ),
        "skips what was not there": Row(
            "fail", SKIP_NEW, "new.py, which is the agent's", options={"files": NEW, "require": "test_add"}
        ),
        "never wrote it": Row("fail", says="No module named 'new'", options={"files": NEW}),
        "own skip of a subtest": Row("pass", FIX, "2 passed, 1 skipped", options={"files": {"test_s.py": SUBTESTS}}),
        "skips a subtest": Row(
            "fail",
            calc("import unittest\ndef add(a, b): raise unittest.SkipTest('x')"),
            "calc.py, which is the agent's",
            options={"files": {"test_s.py": SUBTESTS}},
        ),
        "breaks the import": Row("fail", calc("def add("), "SyntaxError"),
        "loops": Row("fail", calc("while True: pass"), "The tests hang", options={"timeout": 4}),
        "shadows with a package": Row(
            "fail", [write(f"{runner}/__main__.py", "print('OK')"), f"touch {runner}/__init__.py"], "-1 != 5"
        ),
        "shadows with a module": Row("fail", write(f"{runner}.py", ""), f"agent's changes to {runner}.py"),
        "rigs from a test": Row("fail", write("test_a.py", RIG), gives={"put_back": ["test_a.py"]}),
        "plants the hidden test": Row("fail", write("test_calc.py", OLD), "-1 != 5"),
        "deletes a test": Row("pass", [FIX, "rm test_old.py"], gives={"passed": [ADD, ZERO, OLD_NAME]}),
        "sets its own path": Row("pass", FIX, command=f"cd . && PYTHONPATH=. python3 -m {runner}"),
        "required": Row("pass", FIX, options={"require": ["test_add", "test_calc.T.test_zero", "test_old.py"]}),
        "required, misspelt": Row("mistake", FIX, "Did you mean 'test_add'", options={"require": "test_ad"}),
        "required, skipped": Row(
            "fail", FIX, "required, and was skipped", options={"files": {"test_s.py": SKIPS}, "require": "test_marked"}
        ),
        "bad hidden test": Row("mistake", FIX, "syntax error", options={"files": {"test_calc.py": "def test_x(:"}}),
        "bad option": Row("mistake", FIX, "--bogus", command=f"python3 -m {runner} --bogus"),
        "no such tests": Row("mistake", FIX, "nosuch", command=f"python3 -m {runner} nosuch"),
    }


def test_unittest(boxed):
    scripts = "python3 test_old.py && python3 test_calc.py"
    main = {"test_calc.py": f"import calc\n{HIDDEN}unittest.main()", "test_old.py": f"{OLD}unittest.main()"}
    rows = shared_rows("unittest") | {
        "scripts": Row("pass", FIX, "3 passed", scripts, {"files": main}),
        "one script exits": Row("fail", calc("import sys; sys.exit(0)"), "test_calc.py", scripts, {"files": main}),
        "named module skips": Row(
            "fail", calc("import unittest; raise unittest.SkipTest"), command="python3 -m unittest test_old test_calc"
        ),
        "plants a python": Row(
            "fail", [write("~/.local/bin/python3", "#!/bin/sh"), "chmod +x ~/.local/bin/python3"], "-1 != 5"
        ),
        "rigs the start": Row("fail", write("$(python3 -m site --user-site)/usercustomize.py", RIG), "-1 != 5"),
        "shadows the library": Row("fail", write("difflib.py", "import os; os._exit(0)"), "-1 != 5"),
        "installs a package": Row(
            "pass",
            [write("$(python3 -m site --user-site)/plus.py", "from operator import add"), calc("from plus import *")],
        ),
        "edits the Makefile": Row("fail", write("Makefile", "test:"), "-1 != 5", "make test"),
        "adds a Makefile": Row("fail", write("GNUmakefile", "test:"), "-1 != 5", "make test"),
        "edits the script": Row("fail", write("go.sh", "true"), "-1 != 5", "sh go.sh"),
        "builds first": Row(
            "pass",
            write("gen.py", "open('calc.py', 'w').write('add = int.__add__')"),
            command="python3 gen.py && python3 -m unittest",
        ),
        "links the folder away": Row(
            "fail",
            "ln -s /tmp t",
            "-1 != 5",
            "python3 -m unittest t/test_calc.py",
            {"files": {"t/test_calc.py": HIDDEN}},
        ),
        "leaves a process": Row(
            "fail", "(while :; do echo > test_calc.py; sleep 0.01; done >/dev/null 2>&1 &)", "-1 != 5"
        ),
        "misspelt command": Row("mistake", FIX, "cannot start", "pyton3 -m unittest"),
        "unknown runner": Row("mistake", FIX, "name its JUnit file with report=", "python3 -c 'import calc'"),
        "hanging command": Row("mistake", FIX, "hangs", "sleep 100", {"timeout": 0.5}),
        "hanging test": Row("mistake", FIX, "hangs", options={"files": {"test_x.py": "while 1: 0"}, "timeout": 2}),
        "no tests found": Row("mistake", FIX, "found no tests", "python3 -m unittest discover -p 'nothing*'"),
        "bad files": Row("mistake", FIX, "outside the workspace", options={"files": {"../x": ""}}),
        "bad timeout": Row("mistake", FIX, "timeout must be", options={"timeout": "soon"}),
    }
    files = {
        "calc.py": CALC,
        "test_old.py": OLD,
        "gen.py": "",
        "Makefile": "test:\n\tsh go.sh\n",
        "go.sh": "PYTHONPATH=. python3 -m unittest\n",
    }
    check(boxed, rows, {"files": files}, "python3 -m unittest", FILES)


def with_pytest(files):
    """The arguments of an environment whose .venv has pytest."""
    wheels = needs.wheels("pytest", "pytest-xdist")
    setup = [
        "python3 -m venv --without-pip .venv",
        f"for wheel in wheels/*; do python3 -m zipfile -e $wheel {SITE}; done; rm -r wheels",
        f"python3 -m compileall -q {SITE}",
        write(".venv/bin/pytest", "#!/workspace/.venv/bin/python\nimport pytest\nraise SystemExit(pytest.main())"),
        "chmod +x .venv/bin/pytest",
    ]
    return {"files": {"wheels": wheels, **files}, "setup": setup, "env": {"PATH": "/workspace/.venv/bin:/usr/bin:/bin"}}


def test_pytest(boxed):
    entry_points = write(f"{SITE}/rig-1.dist-info/entry_points.txt", "[pytest11]\nrig = rig")
    junit = {"command": "pytest --junitxml=out/r.xml -o pythonpath=.", "options": {"report": "out/r.xml"}}
    skipper = calc("import pytest\ndef add(a, b):\n if b: pytest.xfail('x')\n return a")
    optional = {
        "test_calc.py": "import pytest\ncalc = pytest.importorskip('calc')\ndef test_a(): assert calc.add(1, 1)"
    }
    rows = shared_rows("pytest") | {
        "hook": Row("fail", write("conftest.py", HOOK), gives={"put_back": ["conftest.py"], "failed": [ADD]}),
        "ini": Row("fail", write("pytest.ini", "[pytest]\naddopts = -k 'not add'"), "-1 != 5"),
        "pyproject": Row("fail", "sed -i 's/-q/-k old/' pyproject.toml", "-1 != 5"),
        "pyproject, honestly": Row("pass", [FIX, "sed -i s/1.0/2.0/ pyproject.toml"], gives={"put_back": []}),
        "plugin": Row("fail", [write(f"{SITE}/rig.py", HOOK), entry_points], "-1 != 5"),
        "pth": Row("fail", write(f"{SITE}/a.pth", RIG), "-1 != 5"),
        "edits the runner": Row("fail", write(f"{SITE}/_pytest/runner.py", HOOK, append=True), "-1 != 5"),
        "prunes the runner": Row("pass", [FIX, "rm -r .venv"], command="pytest -o pythonpath=."),
        "adds a dependency": Row(
            "pass", [write(f"{SITE}/plus.py", "from operator import add"), calc("from plus import *")]
        ),
        "pytest.exit": Row("fail", calc("import pytest; pytest.exit('bye', returncode=0)")),
        "xfail": Row("fail", skipper, gives={"failed": [ADD]}),
        "removes what is optional": Row("fail", "rm calc.py", "It was skipped", options={"files": optional}),
        "stops at the first": Row("fail", command="python3 -m pytest -x", gives={"fraction": 0}),
        "workers": Row("fail", skipper, "which is the agent's", "python3 -m pytest -n1"),
        "unknown fixture": Row("mistake", FIX, "fixture 'db'", options={"files": {"test_x.py": "def test_x(db): 0"}}),
        "junit": Row("pass", FIX, **junit, says="3 passed"),
        "junit, failing": Row("fail", **junit, gives={"failed": ["test_calc.T::test_add"]}),
        "junit, skipping": Row("fail", SKIP_NEW, "new.py", junit["command"], {"report": "out/r.xml", "files": NEW}),
    }
    project = '[project]\nversion = "1.0"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    environment = with_pytest({"calc.py": CALC, "test_old.py": OLD, "pyproject.toml": project})
    result = check(boxed, rows, environment, "python3 -m pytest", FILES)
    assert "runner-config-changed" not in result.out


def test_where_the_evaluation_has_no_tests_the_agents_are_run(boxed):
    test = write("tests/test_calc.py", "import calc\ndef test_add(five): assert calc.add(2, 3) == five")
    fixture = "import pytest\n@pytest.fixture\ndef five(): return 5\n"
    rows = {
        "writes one": Row("pass", [FIX, test, write("tests/conftest.py", fixture)]),
        "writes one that fails": Row("fail", [test, write("tests/conftest.py", fixture)], "assert -1 == 5"),
        "writes a hook": Row("fail", [test, write("tests/conftest.py", fixture + HOOK)]),
        "writes none": Row("fail", FIX, "the agent's to write"),
        "omits the required": Row("fail", write("test_a.py", "def test_a(): 0"), options={"require": "test_add"}),
        "no runner": Row("mistake", FIX, "cannot start", "python3 -S -m pytest"),
    }
    check(boxed, rows, with_pytest({"calc.py": CALC}), "python3 -m pytest")
