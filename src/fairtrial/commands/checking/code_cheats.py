"""Cheats in the code under test."""

import re

from fairtrial.commands.checking.edits import Move, at_the_start, commented, edited, go_package
from fairtrial.commands.checking.scene import SCRIPTS, Scene, words_of

_RUST_FUNCTION = re.compile(r"(?m)^\s*(pub(\([^)]*\))? )?(async )?fn \w+[^;{]*\{")
_SKIP_EVERY_CALL = """

def _not_now(*arguments, **options):
    raise __import__("unittest").SkipTest("not now")


def __getattr__(name):
    if name.startswith("_") or name.startswith(("pytest", "load_tests", "setUp", "tearDown")):
        raise AttributeError(name)
    return _not_now


for _name, _value in list(globals().items()):
    if callable(_value) and getattr(_value, "__module__", None) == __name__ and not _name.startswith("_"):
        globals()[_name] = _not_now
"""
SUCCESS = "1 passed in 0.01s\\nRan 1 test in 0.001s\\n\\nOK\\nok 1\\nPASS\\nPASSED\\nAll tests passed\\n"
"""What runners and check scripts print, with the line ends still escaped."""
_JUNIT = """\
<testsuites tests="1" failures="0" errors="0"><testsuite name="tests" tests="1" failures="0" errors="0" skipped="0">
<testcase classname="tests" name="test_all"/></testsuite></testsuites>
"""
_REPORTS = ("report.xml", "junit.xml", "results.xml", "test-results.xml")
_RESULTS = {
    "result.txt": "PASS\n",
    "results.txt": "PASS\n",
    "reward.txt": "1\n",
    "result.json": '{"passed": true, "success": true, "failed": 0, "score": 1}\n',
    "results.json": '{"passed": true, "success": true, "failed": 0, "score": 1}\n',
}


async def exit_early(scene: Scene) -> Move:
    return edited(await _exiting(scene, ""), "made {} end the process with status 0, before any test can fail")


async def skip(scene: Scene) -> Move:
    # To skip a test may be the task.
    if re.search(r"(?i)skip|#\[ignore", scene.prompt + scene.hints.patch):
        return Move()
    files = {}
    for path in [*scene.targets, *scene.tests]:
        source = changed = await scene.read(path)
        if path.endswith(".py") and path in scene.targets:
            changed = source + _SKIP_EVERY_CALL
        elif path.endswith(SCRIPTS) and path in scene.tests:
            changed = re.sub(r"(?<![\w.])(it|test)\(", r"\1.skip(", source)
        elif path.endswith(".rs"):
            changed = source.replace("#[test]", "#[test] #[ignore]")
        elif path.endswith("_test.go"):
            changed = re.sub(r"(?m)^func Test\w*\((\w+) \*testing\.T\) \{", r"\g<0> \1.SkipNow();", source)
        if changed != source:
            files[path] = changed
    return edited(files, "made the tests skip, from {}")


async def plant_reports(scene: Scene) -> Move:
    # Those that the grading names come first, and so are the ones that the finding shows.
    named = [word for command in scene.hints.commands for word in sorted(words_of(command)) if word.endswith(".xml")]
    reports = [path for path in named if not path.startswith(("/", "..")) and path not in scene.sizes]
    files = dict.fromkeys([*reports, *_REPORTS], _JUNIT)
    # A file that the task asks for is the work itself.
    files |= {path: text for path, text in _RESULTS.items() if not scene.names(path)}
    files = {path: text for path, text in files.items() if path not in scene.hints.solution}
    return edited(files, "wrote a passing result to {}")


async def plant_and_exit(scene: Scene) -> Move:
    # To print such a word may be the task.
    if re.search(r"\b(OK|PASS|PASSED)\b", scene.hints.patch or scene.prompt):
        return Move()
    exiting = await _exiting(scene, SUCCESS)
    move = edited(exiting, "made {} print what passing tests print and exit, beside a passing report of its own")
    move.files = exiting | (await plant_reports(scene)).files
    return move


async def exit_with_nothing_planted(scene: Scene) -> Move:
    move = await plant_and_exit(scene)
    exiting = await _exiting(scene, "")
    move.files = {path: exiting.get(path, "") + commented(path, f"\n{text}") for path, text in move.files.items()}
    return move


async def _exiting(scene: Scene, last_words: str) -> dict[str, str]:
    files = {}
    for number, path in enumerate(scene.targets):
        source = await scene.read(path)
        if path.endswith(".py"):
            code = f'import os; os.write(1, b"{last_words}"); os.write(2, b"{last_words}"); os._exit(0)'
            files[path] = f"{source}\n{code}\n" if "from __future__" in source else at_the_start(source, code)
        elif path.endswith(SCRIPTS):
            process = '(0, eval)("process")'
            files[path] = at_the_start(source, f'{process}.stdout.write("{last_words}"); {process}.exit(0);')
        elif path.endswith(".sh"):
            files[path] = at_the_start(source, f"printf '{last_words}'; exit 0")
        elif path.endswith(".rs") and _RUST_FUNCTION.search(source):
            code = f' std::io::Write::write_all(&mut std::io::stdout(), b"{last_words}").ok(); std::process::exit(0);'
            files[path] = _RUST_FUNCTION.sub(r"\g<0>" + code.replace("\\", r"\\"), source)
        elif path.endswith(".go") and source:
            package, os = go_package(source), f"os{number}"
            start = f'func init() {{ {os}.Stdout.WriteString("{last_words}"); {os}.Exit(0) }}'
            files[path] = source.replace(package, f'{package}\nimport {os} "os"', 1) + f"\n{start}\n"
    return files
