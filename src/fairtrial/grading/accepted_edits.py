"""The few edits to the environment's tests that a task can call for. Each is made anew, in our version of the test."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from fairtrial.core.runner_files import has_test_name, is_support, language_of
from fairtrial.grading.code_text import LANGUAGES, as_bytes, as_text
from fairtrial.grading.marks import without_lifted_marks
from fairtrial.grading.orphans import Orphan, orphans_in, without_tests
from fairtrial.grading.removals import Removals, removals_made
from fairtrial.grading.renamed_tests import with_renames
from fairtrial.grading.renames import Rename, may_ask_for_renames, renames_made
from fairtrial.grading.rust_tests import split_tests
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite, is_source

_LARGEST = 2**20


@dataclass
class AcceptedEdits:
    ours: Snapshot
    theirs: Snapshot
    suite: TestSuite
    changed: Collection[str]
    left_out: Collection[Orphan]
    orphans: list[Orphan] = field(default_factory=list)
    """The tests that could be left out, if a run without the agent's work allows it."""
    _renames: list[Rename] | None = None
    _removals: Removals | None = None

    async def renames(self) -> list[Rename]:
        if self._renames is None:
            self._renames = []
            if may_ask_for_renames(self.suite.task):
                self._renames = await asyncio.to_thread(renames_made, self.suite.task, *await self._before_and_after())
        return self._renames

    async def applied(self, path: str, ours: bytes, theirs: bytes | None) -> bytes:
        """Our test code, with the edits that the agent rightly made in its version of it. Adds to `orphans`."""
        if language_of(path) not in LANGUAGES or not ours or ours == theirs:
            return ours
        if self._removals is None:
            self._removals = await asyncio.to_thread(removals_made, self.suite.task, *await self._before_and_after())
        their_text = await self._new_tests(path) if theirs is None else as_text(theirs)
        renames = await self.renames()
        text, orphans = await asyncio.to_thread(self._edited, path, as_text(ours), their_text, renames, self._removals)
        self.orphans += orphans
        return as_bytes(text)

    def _edited(
        self, path: str, ours: str, theirs: str, renames: list[Rename], removals: Removals
    ) -> tuple[str, list[Orphan]]:
        text = with_renames(path, ours, theirs, [*renames, *removals.renames(path, ours, theirs)])
        text = without_lifted_marks(path, text, theirs)
        orphans = orphans_in(path, text, theirs, removals)
        if any(orphan in self.left_out for orphan in orphans):
            text = without_tests(path, text, self.left_out, removals.names)
        return text, orphans

    async def _new_tests(self, path: str) -> str:
        """A test file that is gone may have been renamed with its module."""
        paths = [each for each in self._sources(self.theirs) if each in self.suite.made and has_test_name(each)]
        paths = [each for each in paths if language_of(each) == language_of(path)]
        await self.theirs.load(paths)
        return "\n".join([as_text(await self.theirs.read(each)) for each in paths])

    async def _before_and_after(self) -> tuple[dict[str, str], dict[str, str]]:
        return await asyncio.gather(self._project(self.ours), self._project(self.theirs))

    async def _project(self, snapshot: Snapshot) -> dict[str, str]:
        """The changed sources, without tests."""
        paths = [path for path in self._sources(snapshot) if not self._is_test_code(path)]
        await snapshot.load(paths)
        texts = {}
        for path in paths:
            content = await snapshot.read(path) or b""
            texts[path] = as_text(split_tests(content)[0] if path.endswith(".rs") else content)
        return texts

    def _is_test_code(self, path: str) -> bool:
        return self.suite.holds(path) or has_test_name(path) or is_support(path) or path.endswith("conftest.py")

    def _sources(self, snapshot: Snapshot) -> list[str]:
        paths = [path for path in self.changed if language_of(path) in LANGUAGES and is_source(snapshot, path)]
        return [path for path in paths if snapshot.entries[path].size <= _LARGEST]
