"""The sandbox of a replay, which lacks what a record leaves out."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fairtrial.core.diffs import LeftOut
from fairtrial.core.remains import Gap, is_within
from fairtrial.core.text import one_line
from fairtrial.core.turns import ExecResult
from fairtrial.records.changes import Step
from fairtrial.running.naming import names, text_of, with_scripts
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.files import Files

_LISTS_ALL = re.compile(
    r"\bgit\b[^|;&\n]*\b(status|clean|add|stash|ls-files -\S*o)"
    r"|(?<![\w.])(find|du|tree|tar|zip|ls)(?![\w(.]| ?=)"
    r"|\b(listdir|scandir|iterdir|r?glob|walk|readdir(Sync)?)\("
)
_TRUSTS_THE_INDEX = re.compile(r"\bdiff-(index|files)\b")
"""These take a file for changed when its inode is not the one in git's index."""


class Lacks:
    """What the turns so far did to the original sandbox, and the record cannot give back."""

    def __init__(self) -> None:
        self.gaps: dict[bytes, Gap] = {}
        self.process = ""
        self.has_git_index = False
        self.has_late_write = False
        """The body has written a file that the process could have changed."""

    def __bool__(self) -> bool:
        return bool(self.gaps or self.process or self.has_git_index)

    def add(self, step: Step) -> None:
        remains = step.remains
        for removed in [item.path for item in remains.items if not item.mode] if remains else ():
            self.gaps = {path: gap for path, gap in self.gaps.items() if not is_within(path, removed)}
        for left_out in step.diff.left_out:
            gap = _gap_of(left_out)
            self.gaps.pop(gap.path, None)
            if left_out.remains:
                self.gaps[gap.path] = gap
        for gap in remains.gaps if remains else ():
            self.gaps[gap.path] = gap
        self.process, self.has_late_write = remains.process if remains else "", False
        self.has_git_index |= any(change.path.endswith(".git/index") for change in step.diff.recorded)

    def for_command(self, text: str) -> Iterator[str]:
        yield from self._process()
        for gap in self.gaps.values():
            if not gap.only_if_named or names(text, gap.path) or _may_come_across(text, gap.path):
                yield _said_of(gap)
        if self.has_git_index and _TRUSTS_THE_INDEX.search(text):
            yield "the inodes that git's index refers to"

    def for_read(self, way: Sequence[bytes]) -> Iterator[str]:
        yield from self._process()
        for gap in self.gaps.values():
            if gap.path == b"/":
                if way and not is_within(way[-1], b"."):
                    yield _said_of(gap)
            # A folder on the way is there, unless it is lacking as a whole.
            elif any(is_within(place, gap.path) for place in way):
                yield _said_of(gap)

    def for_tests(self) -> Iterator[str]:
        from fairtrial.grading.snapshots import may_hold_installed

        if self.has_late_write:
            yield from self._process()
        for gap in self.gaps.values():
            path = os.fsdecode(gap.path)
            if not gap.only_if_named and (path.startswith("./") or path == "/" or may_hold_installed(path)):
                yield _said_of(gap)

    def _process(self) -> Iterator[str]:
        if self.process:
            yield f"a process that was still running ({one_line(self.process, 40)})"


def _may_come_across(command: str, cache: bytes) -> bool:
    """In the workspace. No one tool owns `.cache`, so the agent's own program may keep its work there."""
    if not cache.startswith(b"./"):
        return False
    return cache.endswith(b"/.cache") or _LISTS_ALL.search(command) is not None


def _gap_of(left_out: LeftOut) -> Gap:
    return Gap(b"./" + os.fsencode(left_out.folder), only_if_named=left_out.filling == "cache")


def _said_of(gap: Gap) -> str:
    if gap.path == b"/":
        return "what the agent did outside the workspace"
    return f"what the agent put in {one_line(os.fsdecode(gap.path).removeprefix('./'), 100)}"


class PartialBox:
    """Stands in for the box, and has the replay refused at the first request that may need what is lacking."""

    def __init__(self, box: Box, lacks: Lacks, refuse: Callable[[str], None]) -> None:
        self._box, self._lacks, self._refuse = box, lacks, refuse

    def __getattr__(self, name: str) -> Any:
        return getattr(self._box, name)

    async def exec(self, command: str | Sequence[str], **options: Any) -> ExecResult:
        text = text_of(command, options.get("env"), options.get("stdin"))
        if self._lacks.gaps:
            text = await with_scripts(text, self._box)
        self._refuse_for(self._lacks.for_command(text), f"`{one_line(text_of(command, None, None), 60)}`")
        return await self._box.exec(command, **options)

    async def read_bytes(self, path: str) -> bytes | None:
        outside = self._box.outside
        way = [outside.recorded_path(place) for place in await self._box.files.way_to(path)]
        # On the host, the sandbox's own folder may lie in /tmp.
        way = [path for path in way if not is_within(outside.own_folder, path)]
        self._refuse_for(self._lacks.for_read(way), f"reading {one_line(path, 100)}")
        return await self._box.read_bytes(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        self._lacks.has_late_write = True
        await self._box.write_bytes(path, data)

    async def upload(self, source: Path, dest: str, follow_links: bool = False) -> None:
        self._lacks.has_late_write = True
        await self._box.upload(source, dest, follow_links)

    @property
    def files(self) -> Files:
        """This is how the work is handed to the sandbox that runs the tests."""
        self._refuse_for(self._lacks.for_tests(), "running the tests")
        return self._box.files

    def _refuse_for(self, lacking: Iterator[str], request: str) -> None:
        if what := next(lacking, None):
            self._refuse(f"the record leaves out {what}, and {request} may need it")
