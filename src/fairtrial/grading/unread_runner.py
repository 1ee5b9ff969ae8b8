"""Where the agent chooses how its tests are run, it may choose a runner that gives us no results."""

import posixpath
import re

from fairtrial.core.runner_files import count_tests, language_of
from fairtrial.grading.command_line import follow
from fairtrial.grading.reports import Run
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite, is_source

_UNREAD = re.compile(r"_?mocha|ava|tape?|jasmine|uvu|qunit|lab|karma|playwright|bun|deno|nose2|bats|rspec")
_INTERPRETER = re.compile(r"node|tsx|ts-node|python[\d.]*")
_CAN_FAIL = re.compile(rb"(?<!console\.)\b(assert|expect|should|throw|raise)\b|\bexit\((?!0?\))")
_SAYS_FAILED = re.compile(r"(?m)\b[1-9]\d* (tests? )?fail(ing|ed|ures?)\b|^\s*not ok\b|AssertionError|\b0 passing")


async def unread_runner(run: Run, line: str, theirs: Snapshot, suite: TestSuite) -> str | None:
    """What ran the agent's tests, if it wrote some and nothing says that they failed. Any other silence is a fail."""
    if suite.languages or run.has_report or not run.result or _SAYS_FAILED.search(run.output):
        return None
    command = await follow(line, theirs.read, theirs.box.workspace)
    if command == suite.command:
        return None
    sources = sorted(path for path in suite.made if language_of(path) and is_source(theirs, path))
    await theirs.load(sources)
    contents = {path: await theirs.read(path) or b"" for path in sources}
    scripts = [path for path in sources if _CAN_FAIL.search(contents[path])]
    runners = sorted(filter(_UNREAD.fullmatch, command.programs | set(map(posixpath.basename, command.paths))))
    if runners and (scripts or any(count_tests(path, content) for path, content in contents.items())):
        return runners[0]
    if any(map(_INTERPRETER.fullmatch, command.programs)):
        return next((f"the plain script {path}" for path in scripts if path in command.paths), None)
    return None
