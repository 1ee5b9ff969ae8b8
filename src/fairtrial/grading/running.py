"""Runs the test command once, in a sandbox that is ready for it, and reads what its runners report."""

import posixpath
import re
from collections.abc import Sequence

from msgspec.structs import replace

from fairtrial.core.diffs import FileChange
from fairtrial.grading.compiled import Build
from fairtrial.grading.compiled_tests import remove_stale, sources_in_build
from fairtrial.grading.junit import read_junit
from fairtrial.grading.packages import SITE
from fairtrial.grading.probing import Probes
from fairtrial.grading.reports import Run, read_probes
from fairtrial.grading.request import TestRequest
from fairtrial.grading.snapshots import Snapshot, folders_above
from fairtrial.grading.suite import TestSuite
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.channel import FILE_LIMIT
from fairtrial.sandboxes.home import with_home


async def lay(box: Box, changes: list[FileChange]) -> None:
    if changes:
        await box.files.put(replace(change, path=with_home(change.path, box.home)) for change in changes)


async def run_command(
    request: TestRequest,
    box: Box,
    *,
    timeout: float,
    suite: TestSuite,
    build: Build,
    snapshots: Sequence[Snapshot],
    watch_seconds: float = 0,
    uncounted: Sequence[str] = (),
    pytest_options: str = "",
) -> Run:
    probes = Probes(box, has_junit=request.report is not None, wraps_node=suite.command.sets_node_options)
    await probes.install(_site_folders(snapshots), watch_seconds, uncounted)
    await remove_stale(box, suite, snapshots)
    if request.report:
        planted = await _junit_files(box, request.report)
        await box.files.put(FileChange(path, "deleted") for path in await box.files.contents(planted, FILE_LIMIT))
    variables = probes.variables()
    if pytest_options:
        variables["PYTEST_ADDOPTS"] = f"{box.env.get('PYTEST_ADDOPTS', '')} {pytest_options}"
    result = await box.exec(probes.command(request.command), timeout=timeout, env=variables)
    result.command = request.command
    run = read_probes(result, await probes.reports(), build.source_of)
    run.compiled = await sources_in_build(box, suite, run)
    if request.report:
        _take_junit(run, await box.files.contents(await _junit_files(box, request.report), FILE_LIMIT))
    return run


def _take_junit(run: Run, contents: dict[str, bytes]) -> None:
    probed, run.tests, run.has_report = run.tests, {}, bool(contents)
    for path, content in contents.items():
        read_junit(run, path, content)
    run.probed_skips = {name: each for name, each in probed.items() if each.status == "skipped"}
    if run.tests and not run.named("failed"):
        # The code under test can write over a report. Where there was a probe too, its failures stand.
        run.tests |= {name: each for name, each in probed.items() if each.status == "failed"}


def _site_folders(snapshots: Sequence[Snapshot]) -> set[str]:
    folders = set()
    for snapshot in snapshots:
        for path in snapshot.entries:
            if path.endswith("-packages") and SITE.fullmatch(path) and not snapshot.is_cache(path):
                if not snapshot.venvs.isdisjoint(folders_above(path)):
                    folders.add(snapshots[0].place(path))
    return folders


async def _junit_files(box: Box, report: str) -> list[str]:
    """The report is a file, a folder of XML files, or a pattern."""
    report = with_home(report, box.home)
    top = posixpath.dirname(re.split(r"[*?]", report)[0])
    if re.search(r"[*?]", report):
        from wcmatch import glob

        paths = [posixpath.join(top, path) for path in await box.files.listing(top or ".")]
        return sorted(path for path in paths if glob.globmatch(path, report, flags=glob.GLOBSTAR | glob.DOTGLOB))
    inside = [posixpath.join(report, path) for path in await box.files.listing(report) if path.endswith(".xml")]
    return sorted(inside) or [report]
