"""Sees to it that what runs is built from the evaluation's tests, and that the agent's build leaves none out."""

import fnmatch
import posixpath
import re
from collections.abc import Sequence

from fairtrial.core.diffs import FileChange
from fairtrial.core.runner_files import language_of
from fairtrial.grading.compiled import is_build_record
from fairtrial.grading.reports import Run, file_of
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite
from fairtrial.sandboxes.box import Box

_TYPE_ERROR = re.compile(r"(?m)^(\S+?)(?:\(\d+,\d+\):|:\d+:\d+ -) error TS\d+")


async def remove_stale(box: Box, suite: TestSuite, snapshots: Sequence[Snapshot]) -> None:
    """The environment may hold a copy of an earlier test of the same name as a hidden one."""
    if not suite.build.outputs:
        return
    stale = set()
    for snapshot in snapshots:
        for path in snapshot.entries:
            if is_build_record(path) or _source_of(path, suite) in suite.hidden:
                stale.add(snapshots[0].place(path))
    if stale:
        await box.files.put(FileChange(path, "deleted") for path in stale)


async def sources_in_build(box: Box, suite: TestSuite, run: Run) -> set[str] | None:
    """After a run. None if every test file gave a result, or nothing is compiled."""
    files = {file for file in suite.files if language_of(file) == "javascript"}
    if not suite.build.outputs or files <= {file_of(name) for name in run.tests}:
        return None
    after = await Snapshot.of(box)
    sources = {source for path in after.entries if (source := _source_of(path, suite))}
    # With `noEmitOnError`, only its errors show what tsc took in.
    for named in _TYPE_ERROR.findall(run.output):
        sources.update(posixpath.normpath(posixpath.join(folder, named)) for folder in suite.command.folders)
    return sources or None


def _source_of(path: str, suite: TestSuite) -> str | None:
    # For speed, since most paths are these.
    return None if "node_modules/" in path else suite.build.source_of(path)


def left_out_of_build(run: Run, control: Run, suite: TestSuite) -> list[str]:
    """For when the code does not compile without the agent's work, so that no runner says which tests it takes."""
    if control.has_report or not run.is_clean or not control.compiled:
        return []
    build, words = suite.build, suite.command.arguments
    patterns = [build.as_pattern(word) for word in words if build.output_of(posixpath.normpath(word))]
    lost = []
    heard = {file_of(name) for name in run.tests}
    for file in sorted(control.compiled.intersection(suite.files) - (run.compiled or set()) - heard):
        is_selected = any(fnmatch.fnmatchcase(file, f"*{pattern.replace('**/', '')}*") for pattern in patterns)
        if is_selected or not patterns:
            lost.append(file)
    return lost
