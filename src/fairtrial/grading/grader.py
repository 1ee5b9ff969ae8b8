"""Grades the agent's work in a fresh sandbox, in as many rounds as it takes to settle whose tests count."""

import asyncio
import errno
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace

from fairtrial.core.diffs import Diff, FileChange
from fairtrial.core.errors import Cause, InfraError, UsageError
from fairtrial.core.runner_files import count_tests, has_test_name, language_of
from fairtrial.core.text import clip
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.trees import digest
from fairtrial.core.turns import ExecResult
from fairtrial.grading.accepted_edits import AcceptedEdits
from fairtrial.grading.controls import shared_control
from fairtrial.grading.given import Given
from fairtrial.grading.handover import Handed, Handover
from fairtrial.grading.hidden_tests import HiddenTests
from fairtrial.grading.node_settings import agents_node_settings
from fairtrial.grading.orphans import Orphan, drop_fillers, refuse_unchecked, without_orphans
from fairtrial.grading.own_errors import OwnError, first_unexplained, own_errors
from fairtrial.grading.ownership import Ownership, Ruling
from fairtrial.grading.pytest_settings import agents_pytest_options
from fairtrial.grading.reports import Run, TestOutcome, file_of
from fairtrial.grading.request import TestRequest, as_changes
from fairtrial.grading.results import TestResults
from fairtrial.grading.running import lay, run_command
from fairtrial.grading.scoring import Scoring
from fairtrial.grading.second_run import HeldBack, fail_dropped, held_back
from fairtrial.grading.snapshots import HOME, Snapshot, folders_above
from fairtrial.grading.source_tests import SourceTests, source_tests
from fairtrial.grading.suite import TestSuite, is_source, suite_of
from fairtrial.grading.system_packages import refuse_left_behind
from fairtrial.grading.task import Task
from fairtrial.grading.unread_runner import unread_runner
from fairtrial.grading.written_tests import WrittenTests, written_tests
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.environment import Service
from fairtrial.sandboxes.services import services_paused, start_services


@dataclass(frozen=True)
class _Round:
    """What earlier runs have shown."""

    found: tuple[str, ...] = ()
    """Files that turned out to be tests, though their names do not say so."""
    restored: dict[str, bytes] = field(default_factory=dict)
    """The agent's sources with the environment's examples, once a run has shown that those are tests."""
    uncounted: tuple[str, ...] = ()
    """Tests in the agent's source, once one of them has failed."""
    admitted: tuple[str, ...] = ()
    """The agent's tests and what they use, once the evaluation's have had their say."""
    left_out: tuple[Orphan, ...] = ()
    """The environment's tests that go with a removed function, once a run has failed with them."""
    has_settings: bool = False
    """The agent's settings for Jest or Vitest are used, once its tests have failed without them."""
    to_mend: Run | None = None
    """An earlier run, whose failures the agent's tests or settings are to mend."""
    displaced: tuple[str, ...] = ()
    """Files in `files` that have passed, and now give way to the agent's of the same name."""
    displaced_tests: tuple[str, ...] = ()

    def admitting(self, paths: list[str]) -> "_Round":
        return replace(self, admitted=(*self.admitted, *paths), restored={}, uncounted=())


@dataclass
class _Work:
    """The agent's work as a round has brought it over, with what may call for another round."""

    handed: Handed
    doubtful: list[str]
    """Files that the agent changed and that may be tests of the environment's."""
    in_source: SourceTests
    held: HeldBack
    orphans: list[Orphan]
    tests: WrittenTests
    holds_settings: bool
    """The run lacks settings of the agent's for Jest or Vitest that another could have."""
    pytest_options: str


@dataclass
class Grader:
    request: TestRequest
    timeout: float
    agents_box: Box
    fresh_box: Callable[[Box | None], AbstractAsyncContextManager[Box]]
    """It reaches the sidecars of the one that is given, or else new ones."""
    services: Mapping[str, Service]
    environment_key: object
    """Equal for attempts whose fresh sandboxes are alike."""
    given: Given
    task: Task
    turn_diffs: list[Diff] | None
    """What each turn changed, if the body has run commands since the first."""
    saw_command: Callable[[ExecResult, float], None]

    async def grade(self) -> TestResults:
        try:
            hidden = await asyncio.to_thread(list, as_changes(list(self.request.files.items())))
            written = await asyncio.to_thread(list, self.given.written())
        except OSError as error:
            raise InfraError(f"A file for the tests cannot be read: {error}", cause="evaluation") from None
        _refuse_tests_in_home(hidden)
        try:
            outcome: _Round | TestResults = _Round()
            while isinstance(outcome, _Round):
                outcome = await self._play(outcome, written, hidden)
            return outcome
        except OSError as error:
            cause: Cause = "disk" if error.errno == errno.ENOSPC else "sandbox"
            raise InfraError(f"The agent's work could not be brought to the tests: {error}", cause=cause) from None
        except (InfraError, UsageError):
            raise
        except Exception as error:
            # It would reach the body, where an exception counts as the agent's failure.
            raise InfraError(f"The work could not be graded: {summary_of(error)}", cause="evidence") from error

    async def _play(self, known: _Round, written: list[FileChange], hidden: list[FileChange]) -> _Round | TestResults:
        """The results, or what the next round is to know."""
        written, hidden = ([each for each in files if each.path not in known.displaced] for files in (written, hidden))
        suite, work, run = await self._run_work(known, written, hidden)
        work.tests.refuse_erased(run)
        drop_fillers(run, known.left_out)
        if known.to_mend:
            fail_dropped(run, known.to_mend)
        for name in known.displaced_tests:
            run.add(name, TestOutcome("passed"))
        scoring = Scoring(self.request, self.timeout, suite, work.handed, run)
        lacks_tests = work.tests.are_lacking and not (work.in_source or suite.has_hidden_tests or known.displaced)
        needs_settings = work.holds_settings and not (run.is_clean and run.tests)
        is_open = work.doubtful or work.in_source or work.held.may_be_wanted(run, suite) or needs_settings
        is_open = is_open or (lacks_tests and run.is_clean)
        control = None
        if is_open or scoring.needs_control() or any(own_errors(run, None, suite)):
            control = without_orphans(await self._control(suite, [*written, *hidden]), known.left_out)
        if control and not known.found and (tests := [path for path in work.doubtful if _has_tests_in(control, path)]):
            return replace(known, found=tuple(tests))
        if work.orphans and not known.left_out and not run.is_clean:
            if left_out := await self._may_be_left_out(work.orphans, suite, written, hidden):
                return replace(known, left_out=left_out)
        if control and work.in_source and not self.request.report:
            baseline = control
            if hidden and work.in_source.had_examples and not control.is_whole:
                # Hidden tests that do not build yet keep the runner from the examples.
                baseline = without_orphans(await self._control(suite, written), known.left_out)
            if again := self._settle_source_tests(known, work.in_source, run, control, baseline):
                return again
        # A run without the work may show tests of the environment's that their names do not.
        if control and needs_settings and "javascript" not in map(language_of, map(file_of, control.tests)):
            return replace(known, has_settings=True, to_mend=run)
        if control and (again := self._second_run(known, work, scoring.checked_run(control), control, suite)):
            return again
        results = scoring.results(control, lacks_tests)
        await self._refuse_own_errors(list(own_errors(run, control, suite)), written)
        if results:
            refuse_unchecked(known.left_out)
        else:
            await refuse_left_behind(run.output, self.agents_box)
        return results

    def _second_run(self, known: _Round, work: _Work, run: Run, control: Run, suite: TestSuite) -> _Round | None:
        """Each round admits or displaces a file more, so the rounds end."""
        wanted = work.held.wanted(run, control, suite, self.request.require)
        hidden = HiddenTests(suite, has_junit=self.request.report is not None)
        if run.is_clean and (paths := work.tests.displaced(run, self.request.require)) and not hidden.silent(run):
            tests = {name for path in paths for name in hidden.tests_of(path, run)}
            if passed := [name for name in run.named("passed") if name in tests]:
                known = replace(
                    known, displaced=(*known.displaced, *paths), displaced_tests=(*known.displaced_tests, *passed)
                )
                return known.admitting([*work.held.tests, *work.held.support, *paths])
        if set(wanted) <= set(known.admitted):
            return None
        if work.held.only_stubs_fail(run):
            known = replace(known, to_mend=run)
        return known.admitting(wanted)

    async def _run_work(
        self, known: _Round, written: list[FileChange], hidden: list[FileChange]
    ) -> tuple[TestSuite, _Work, Run]:
        async with self.fresh_box(self.agents_box) as box:
            await lay(box, [*written, *hidden])
            async with services_paused(self.agents_box):
                ours, theirs = await asyncio.gather(Snapshot.of(box), Snapshot.of(self.agents_box))
                on_top = [change for change in written if self.given.is_after_last_turn(change.path)] + hidden
                paths = [change.path for change in on_top if change.kind != "folder"]
                suite = await suite_of(ours, theirs, self.request, self.task, paths, known.found, known.admitted)
                work = await self._hand_over(known, ours, theirs, suite)
            # Once more, so that a build sees them as newer than anything that the agent built.
            await lay(box, on_top)
            await self._start_services(box, work.handed)
            started = asyncio.get_running_loop().time()
            run = await run_command(
                self.request,
                box,
                timeout=self.timeout,
                suite=suite,
                build=suite.build.with_sources(work.handed.written & suite.made),
                snapshots=[ours, theirs],
                uncounted=known.uncounted,
                pytest_options=work.pytest_options,
            )
            self.saw_command(run.result, started)
        runner = None if self.request.report else await unread_runner(run, self.request.command, theirs, suite)
        if runner:
            raise InfraError(
                f"The agent's tests were run by {runner}, whose results fairtrial does not read. The command exited "
                "with 0, which alone is no pass. Name a runner in the prompt, such as `node --test`, or ask for a "
                "JUnit file and name it with report=.",
                cause="evidence",
            )
        return suite, work, run

    async def _start_services(self, box: Box, handed: Handed) -> None:
        """They came up before the agent's work, so it is that which keeps one down now."""
        for name, service in self.services.items():
            try:
                await start_services(box, {name: service})
            except InfraError as error:
                handed.services_down.append(error.message)

    async def _may_be_left_out(
        self, orphans: list[Orphan], suite: TestSuite, written: list[FileChange], hidden: list[FileChange]
    ) -> tuple[Orphan, ...]:
        """Those of a function that a prompt orders removed.

        And those of a private one that pass without the work, if the tests in `files` do not, and so can tell of it.
        """
        if self.request.report:
            return ()
        ordered = tuple(orphan for orphan in orphans if orphan.is_ordered)
        if len(ordered) == len(orphans) or not suite.has_hidden_tests:
            return ordered
        baseline = control = await self._control(suite, [*written, *hidden])
        if control.is_whole:
            if set(control.named("failed")).isdisjoint(HiddenTests(suite, has_junit=False).tests(control)):
                return ordered
        else:
            # Hidden tests that do not build yet keep the runner from the others.
            baseline = await self._control(suite, written)
        return tuple(orphan for orphan in orphans if orphan.is_ordered or orphan.states_no_task(baseline))

    def _settle_source_tests(
        self, known: _Round, tests: SourceTests, run: Run, control: Run, baseline: Run
    ) -> _Round | None:
        """Leaves just the evaluation's tests in the run, or gives another round where that takes one."""
        restored = {} if known.restored else tests.restored(control, baseline)
        agents = []
        for name in tests.agents(run, control, self.request.require):
            # Node's runners cannot leave a test out, and its exit code would hide any other cause of one.
            if run.tests[name].status != "failed" or language_of(file_of(name)) != "javascript":
                agents.append(name)
        # A failure may have ended the command. Cargo's probe lets it go on.
        failed = [name for name in agents if run.tests[name].status == "failed" and not file_of(name).endswith(".rs")]
        if restored or (failed and not known.uncounted):
            return replace(
                known, restored=known.restored | restored, uncounted=tuple(agents if failed else known.uncounted)
            )
        for name in agents:
            del run.tests[name]
        for name in tests.lost(run, control, baseline):
            run.tests[name] = TestOutcome("failed", "The environment has this test, and it did not run.")
        return None

    async def _refuse_own_errors(self, errors: list[OwnError], written: list[FileChange]) -> None:
        if errors:
            async with self.fresh_box(None) as box:
                await lay(box, written)
                if error := await first_unexplained(errors, box):
                    raise InfraError(error.message, cause="evaluation")

    async def _hand_over(self, known: _Round, ours: Snapshot, theirs: Snapshot, suite: TestSuite) -> _Work:
        handover = Handover(ours, theirs)
        changed = await handover.changed()
        agents = [path for path in changed if not self.given.is_as_prepared(path, theirs)]
        edits = AcceptedEdits(ours=ours, theirs=theirs, suite=suite, changed=agents, left_out=known.left_out)
        rulings = await Ownership(ours, theirs, suite, edits).rulings(agents)
        settings = await agents_node_settings(ours, theirs, rulings, suite)
        if known.has_settings:
            rulings = {path: ruling for path, ruling in (rulings | settings).items() if ruling}
        pytest_options = await agents_pytest_options(ours, theirs, rulings, suite)
        held = await held_back(ours, theirs, rulings, suite)
        tests = await written_tests(ours, theirs, agents, suite)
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
        rulings |= {path: Ruling(path, content) for path, content in known.restored.items()}
        handed = await handover.apply(changed, rulings)
        await handover.apply_folder_modes()
        return _Work(
            handed=handed,
            doubtful=doubtful,
            in_source=in_source,
            held=held,
            orphans=edits.orphans,
            tests=tests,
            holds_settings=bool(settings) and not known.has_settings,
            pytest_options=pytest_options,
        )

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
        if self.given.is_prepared:
            return await self._run_control(suite, files)
        contents = [(change.path, digest(change.content or b"")) for change in files]
        asked = digest(repr([self.request.command, self.request.report, self.timeout, contents]))
        return await shared_control((self.environment_key, asked), lambda: self._run_control(suite, files))

    async def _run_control(self, suite: TestSuite, files: list[FileChange]) -> Run:
        async with self.fresh_box(None) as box:
            if self.given.is_prepared:
                await self._prepare(box)
            await lay(box, files)
            await start_services(box, self.services)
            started = asyncio.get_running_loop().time()
            run = await run_command(
                self.request,
                box,
                timeout=self.timeout,
                suite=suite,
                build=suite.build,
                snapshots=[await Snapshot.of(box)],
                watch_seconds=self.timeout / 3,
            )
        run.result.command += "  # without the agent's work"
        self.saw_command(run.result, started)
        run.result.stdout, run.result.stderr = run.result.stdout[-(2**16) :], run.result.stderr[-(2**16) :]
        return run

    async def _prepare(self, box: Box) -> None:
        """With what the body's commands made before the first turn, as far as the agent left that alone."""
        ours, theirs = await asyncio.gather(Snapshot.of(box), Snapshot.of(self.agents_box))
        handover = Handover(ours, theirs)
        await handover.apply([path for path in await handover.changed() if self.given.is_as_prepared(path, theirs)], {})


def _refuse_tests_in_home(hidden: list[FileChange]) -> None:
    """What the agent leaves there counts as installed, so its conftest.py beside such a test would be run."""
    for change in hidden:
        if change.path.startswith(HOME) and language_of(change.path) and has_test_name(change.path):
            cure = "Put tests in the workspace, and only their data and settings in the home."
            raise InfraError(f"c.run_tests() is given the test {change.path}. {cure}", cause="evaluation")


def _has_tests_in(run: Run, path: str) -> bool:
    """The examples in a docstring do not make their module a test file."""
    titles = [name.rpartition("::")[2] for name in run.tests if file_of(name) == path]
    return path in run.broken or any(title.startswith("test") or not path.endswith(".py") for title in titles)
