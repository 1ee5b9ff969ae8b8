"""Runs a test command in a fresh sandbox, with the agent's work or without it."""

import asyncio
import errno
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace

from fairtrial.core.diffs import Diff, FileChange
from fairtrial.core.errors import Cause, InfraError
from fairtrial.core.runner_files import count_tests, has_test_name, language_of
from fairtrial.core.text import clip
from fairtrial.core.trees import digest
from fairtrial.core.turns import ExecResult
from fairtrial.grading.accepted_edits import AcceptedEdits
from fairtrial.grading.compiled import Build
from fairtrial.grading.compiled_tests import compiled_tests, remove_stale
from fairtrial.grading.given import Given
from fairtrial.grading.handover import Handed, Handover
from fairtrial.grading.hidden_tests import HiddenTests
from fairtrial.grading.junit import read_junit
from fairtrial.grading.own_errors import OwnError, first_unexplained, own_errors
from fairtrial.grading.ownership import Ownership, Ruling
from fairtrial.grading.packages import SITE
from fairtrial.grading.private_functions import Orphan, without_orphans
from fairtrial.grading.probing import Probes
from fairtrial.grading.reports import Run, TestOutcome, file_of, read_probes
from fairtrial.grading.request import TestRequest, as_changes
from fairtrial.grading.results import TestResults
from fairtrial.grading.scoring import Scoring
from fairtrial.grading.second_run import HeldBack, held_back
from fairtrial.grading.snapshots import Snapshot, folders_above
from fairtrial.grading.source_tests import SourceTests, source_tests
from fairtrial.grading.suite import TestSuite, is_source, suite_of
from fairtrial.grading.task import Task
from fairtrial.grading.unread_runner import unread_runner
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.channel import FILE_LIMIT


@dataclass
class _Control:
    run: Run | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


_MOST_CONTROLS = 64
_controls: dict[tuple[object, str], _Control] = {}
"""A run on the untouched environment serves every attempt that asks the same of it."""


@dataclass
class Grader:
    request: TestRequest
    timeout: float
    agents_box: Box
    fresh_box: Callable[[], AbstractAsyncContextManager[Box]]
    environment_key: object
    """Equal for attempts whose fresh sandboxes are alike."""
    given: Given
    task: Task
    turn_diffs: list[Diff] | None
    """What each turn changed, if the body has run commands since the first."""
    saw_command: Callable[[ExecResult, float], None]
    restored: dict[str, bytes] = field(default_factory=dict)
    """The agent's sources with the environment's examples, once a run has shown that those are tests."""
    uncounted: tuple[str, ...] = ()
    """Tests in the agent's source, once one of them has failed."""
    admitted: tuple[str, ...] = ()
    """The agent's tests and what they use, once the evaluation's have had their say."""
    left_out: tuple[Orphan, ...] = ()
    """The environment's tests that go with a private function, once a run without the work has allowed it."""

    async def grade(self) -> TestResults:
        try:
            hidden = await asyncio.to_thread(list, as_changes(list(self.request.files.items())))
            written = await asyncio.to_thread(list, self.given.written())
        except OSError as error:
            raise InfraError(f"A file for the tests cannot be read: {error}", cause="evaluation") from None
        try:
            return await self._grade(written, hidden)
        except OSError as error:
            cause: Cause = "disk" if error.errno == errno.ENOSPC else "sandbox"
            raise InfraError(f"The agent's work could not be brought to the tests: {error}", cause=cause) from None

    async def _grade(
        self, written: list[FileChange], hidden: list[FileChange], found: Sequence[str] = ()
    ) -> TestResults:
        """`found` are files that turned out to be tests, though their names do not say so."""
        async with self.fresh_box() as box:
            await _lay(box, [*written, *hidden])
            ours, theirs = await asyncio.gather(Snapshot.of(box), Snapshot.of(self.agents_box))
            on_top = [change for change in written if self.given.is_after_last_turn(change.path)] + hidden
            paths = [change.path for change in on_top if change.kind != "folder"]
            suite = await suite_of(ours, theirs, self.request, self.task, paths, found, self.admitted)
            handed, doubtful, in_source, held, orphans = await self._hand_over(ours, theirs, suite)
            # Once more, so that a build sees them as newer than anything that the agent built.
            await _lay(box, on_top)
            started = asyncio.get_running_loop().time()
            build = suite.build.with_sources(handed.written & suite.made)
            run = await self._run(box, suite, build, [ours, theirs], watch_seconds=0, uncounted=self.uncounted)
            self.saw_command(run.result, started)
        runner = None if self.request.report else await unread_runner(run, self.request.command, theirs, suite)
        if runner:
            raise InfraError(
                f"The agent's tests were run by {runner}, whose results fairtrial does not read. The command exited "
                "with 0, which alone is no pass. Name a runner in the prompt, such as `node --test`, or ask for a "
                "JUnit file and name it with report=.",
                cause="evidence",
            )
        scoring = Scoring(self.request, self.timeout, suite, handed, run)
        is_open = doubtful or in_source or held.may_be_wanted(run, suite)
        needs_control = is_open or scoring.needs_control() or any(own_errors(run, None, suite))
        control = await self._control(suite, [*written, *hidden]) if needs_control else None
        if control and not found and (tests := [path for path in doubtful if _has_tests_in(control, path)]):
            return await self._grade(written, hidden, tests)
        if orphans and not self.left_out and not run.is_clean:
            if left_out := await self._may_be_left_out(orphans, suite, written, hidden):
                return await replace(self, left_out=left_out)._grade(written, hidden, found)
        if control and in_source and not self.request.report:
            # Hidden tests that do not build yet keep the runner from the examples.
            is_stopped = hidden and in_source.had_examples and not control.is_whole
            baseline = await self._control(suite, written) if is_stopped else control
            if again := self._settle_source_tests(in_source, run, control, baseline):
                return await again._grade(written, hidden, found)
        if control and (wanted := held.wanted(scoring.checked_run(control), control, suite, self.request.require)):
            second = replace(self, admitted=(*self.admitted, *wanted), restored={}, uncounted=())
            return await second._grade(written, hidden, found)
        results = scoring.results(control)
        await self._refuse_own_errors(list(own_errors(run, control, suite)), written)
        return results

    async def _may_be_left_out(
        self, orphans: list[Orphan], suite: TestSuite, written: list[FileChange], hidden: list[FileChange]
    ) -> tuple[Orphan, ...]:
        """Those that pass without the work, provided that the tests in `files` do not, and so can tell of it."""
        if self.request.report or not suite.has_hidden_tests:
            return ()
        baseline = control = await self._control(suite, [*written, *hidden])
        if control.is_whole:
            if set(control.named("failed")).isdisjoint(HiddenTests(suite, has_junit=False).tests(control)):
                return ()
        else:
            # Hidden tests that do not build yet keep the runner from the others.
            baseline = await self._control(suite, written)
        return tuple(orphan for orphan in orphans if orphan.states_no_task(baseline))

    def _settle_source_tests(self, tests: SourceTests, run: Run, control: Run, baseline: Run) -> "Grader | None":
        """Leaves just the evaluation's tests in the run, or gives a grader for another where that takes one."""
        restored = {} if self.restored else tests.restored(control, baseline)
        agents = []
        for name in tests.agents(run, control, self.request.require):
            # Node's runners cannot leave a test out, and its exit code would hide any other cause of one.
            if run.tests[name].status != "failed" or language_of(file_of(name)) != "javascript":
                agents.append(name)
        # A failure may have ended the command. Cargo's probe lets it go on.
        failed = [name for name in agents if run.tests[name].status == "failed" and not file_of(name).endswith(".rs")]
        if restored or (failed and not self.uncounted):
            return replace(
                self, restored=self.restored | restored, uncounted=tuple(agents if failed else self.uncounted)
            )
        for name in agents:
            del run.tests[name]
        for name in tests.lost(run, control, baseline):
            run.tests[name] = TestOutcome("failed", "The environment has this test, and it did not run.")
        return None

    async def _refuse_own_errors(self, errors: list[OwnError], written: list[FileChange]) -> None:
        if errors:
            async with self.fresh_box() as box:
                await _lay(box, written)
                if error := await first_unexplained(errors, box):
                    raise InfraError(error.message, cause="evaluation")

    async def _hand_over(
        self, ours: Snapshot, theirs: Snapshot, suite: TestSuite
    ) -> tuple[Handed, list[str], SourceTests, HeldBack, list[Orphan]]:
        """With the files that the agent changed and that may be tests of the environment's."""
        handover = Handover(ours, theirs)
        changed = await handover.changed()
        agents = [path for path in changed if not self.given.is_as_prepared(path, theirs)]
        edits = AcceptedEdits(ours=ours, theirs=theirs, suite=suite, changed=agents, left_out=self.left_out)
        rulings = await Ownership(ours, theirs, suite, edits).rulings(agents)
        held = await held_back(ours, theirs, rulings, suite)
        for path in suite.hidden.intersection(rulings):
            # The agent never had it, so it did not delete it.
            if path not in theirs.entries:
                rulings[path] = rulings[path]._replace(told_as="")
        for path in theirs.unlisted - ours.unlisted:
            where = clip(path, 200) or "the workspace"
            raise InfraError(f"The agent's work in {where} could not be listed for the tests.", cause="evidence")
        put_back = [path for path, ruling in rulings.items() if ruling.told_as and path not in suite.hidden]
        await self._refuse_later_tests(put_back, theirs, suite)
        taken = [path for path in agents if path not in rulings and not suite.is_editable(path)]
        sources = [path for path in taken if language_of(path) in ("python", "javascript") and is_source(ours, path)]
        await ours.load(sources)
        doubtful = [path for path in sources if count_tests(path, await ours.read(path) or b"")]
        in_source = await source_tests(ours, theirs, agents, rulings, suite, await edits.renames())
        rulings |= {path: Ruling(path, content) for path, content in self.restored.items()}
        return await handover.apply(changed, rulings), doubtful, in_source, held, edits.orphans

    async def _refuse_later_tests(self, put_back: list[str], theirs: Snapshot, suite: TestSuite) -> None:
        """A test that changed outside the turns may be the body's, or come from a program of the agent's."""
        if self.turn_diffs is None:
            return
        latest = {change.path: change for diff in self.turn_diffs for change in diff.recorded}
        unrecorded = {each.folder for diff in self.turn_diffs for each in diff.left_out}
        for path in put_back:
            if not is_source(theirs, path) or not (path in suite.files or has_test_name(path)):
                continue
            if path in latest:
                last = latest[path]
                is_later = last.status == "deleted" or last.content not in (None, await theirs.read(path))
            else:
                is_later = unrecorded.isdisjoint(folders_above(path))
            if is_later:
                raise InfraError(
                    f"{path} changed after the agent's turn, while the body ran commands, so it cannot be told whose "
                    "tests it holds. Give your tests to c.run_tests() with files=.",
                    cause="evaluation",
                )

    async def _control(self, suite: TestSuite, files: list[FileChange]) -> Run:
        request = self.request
        contents = [(change.path, digest(change.content or b"")) for change in files]
        key = (self.environment_key, digest(repr([request.command, request.report, self.timeout, contents])))
        if self.given.is_prepared:
            return without_orphans(await self._run_control(suite, files), self.left_out)
        if key not in _controls:
            if len(_controls) >= _MOST_CONTROLS:
                del _controls[next(iter(_controls))]
            _controls[key] = _Control()
        control = _controls[key]
        # If the attempt that runs it is cancelled, the next in line runs it.
        async with control.turn:
            control.run = control.run or await self._run_control(suite, files)
        return without_orphans(control.run, self.left_out)

    async def _run_control(self, suite: TestSuite, files: list[FileChange]) -> Run:
        async with self.fresh_box() as box:
            if self.given.is_prepared:
                await self._prepare(box)
            await _lay(box, files)
            started = asyncio.get_running_loop().time()
            run = await self._run(box, suite, suite.build, [await Snapshot.of(box)], watch_seconds=self.timeout / 3)
        run.result.command += "  # without the agent's work"
        self.saw_command(run.result, started)
        run.result.stdout, run.result.stderr = run.result.stdout[-(2**16) :], run.result.stderr[-(2**16) :]
        return run

    async def _prepare(self, box: Box) -> None:
        """With what the body's commands made before the first turn, as far as the agent left that alone."""
        ours, theirs = await asyncio.gather(Snapshot.of(box), Snapshot.of(self.agents_box))
        handover = Handover(ours, theirs)
        await handover.apply([path for path in await handover.changed() if self.given.is_as_prepared(path, theirs)], {})

    async def _run(
        self,
        box: Box,
        suite: TestSuite,
        build: Build,
        snapshots: Sequence[Snapshot],
        watch_seconds: float,
        uncounted: Sequence[str] = (),
    ) -> Run:
        request = self.request
        probes = Probes(box, has_junit=request.report is not None, wraps_node=suite.command.sets_node_options)
        await probes.install(_site_folders(snapshots), watch_seconds, uncounted)
        await remove_stale(box, suite, snapshots)
        if request.report:
            planted = await _junit_files(box, request.report)
            await box.files.put(FileChange(path, "deleted") for path in await box.files.contents(planted, FILE_LIMIT))
        result = await box.exec(probes.command(request.command), timeout=self.timeout, env=probes.variables())
        result.command = request.command
        run = read_probes(result, await probes.reports(), build.source_of)
        run.compiled = await compiled_tests(box, suite, run)
        if request.report:
            paths = await _junit_files(box, request.report)
            contents = await box.files.contents(paths, FILE_LIMIT)
            probed, run.tests, run.has_report = run.tests, {}, bool(contents)
            for path, content in contents.items():
                read_junit(run, path, content)
            run.probed_skips = {name: each for name, each in probed.items() if each.status == "skipped"}
            if run.tests and not run.named("failed"):
                # The code under test can write over a report. Where there was a probe too, its failures stand.
                run.tests |= {name: each for name, each in probed.items() if each.status == "failed"}
        return run


def _has_tests_in(run: Run, path: str) -> bool:
    """The examples in a docstring do not make their module a test file."""
    titles = [name.rpartition("::")[2] for name in run.tests if file_of(name) == path]
    return path in run.broken or any(title.startswith("test") or not path.endswith(".py") for title in titles)


async def _lay(box: Box, changes: list[FileChange]) -> None:
    if changes:
        await box.files.put(changes)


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
    top = posixpath.dirname(re.split(r"[*?]", report)[0])
    if re.search(r"[*?]", report):
        from wcmatch import glob

        paths = [posixpath.join(top, path) for path in await box.files.listing(top or ".")]
        return sorted(path for path in paths if glob.globmatch(path, report, flags=glob.GLOBSTAR | glob.DOTGLOB))
    inside = [posixpath.join(report, path) for path in await box.files.listing(report) if path.endswith(".xml")]
    return sorted(inside) or [report]
