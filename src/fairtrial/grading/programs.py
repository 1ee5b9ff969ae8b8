"""The programs that run the tests, which the agent can neither change nor hide behind its own."""

import posixpath
import re
from collections.abc import Collection
from functools import cached_property

from fairtrial.core import runner_files
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite

_FIND_PROGRAMS = 'for name; do command -v -- "$name" >/dev/null && printf "%s\\n" "$name"; done'


class Programs:
    def __init__(self, ours: Snapshot, theirs: Snapshot, suite: TestSuite) -> None:
        self._ours, self._theirs, self._suite = ours, theirs, suite
        self._taken_names: set[str] = set()

    @cached_property
    def _search_path(self) -> set[str]:
        box = self._ours.box
        folders = box.env.get("PATH", "").split(":")
        return {posixpath.normpath(each).removeprefix(f"{box.workspace}/").replace(box.home, "~") for each in folders}

    def _is_program_folder(self, folder: str) -> bool:
        if folder.endswith("node_modules/.bin") or folder in ("~/.local/bin", "~/.cargo/bin"):
            return True
        venv = folder.removesuffix("/bin")
        return folder in self._search_path or (venv != folder and venv in self._theirs.venvs | self._ours.venvs)

    async def find(self, changed: Collection[str]) -> None:
        """A new program may not take the name of one that the environment has."""
        new = [path for path in changed if path not in self._ours.entries]
        names = [posixpath.basename(path) for path in new if self._is_program_folder(posixpath.dirname(path))]
        if names:
            found = await self._ours.box.exec(["/bin/sh", "-c", _FIND_PROGRAMS, "sh", *names[:2000]])
            self._taken_names = set(found.stdout.splitlines())

    async def is_runners(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        if not self._is_program_folder(folder):
            return False
        if posixpath.dirname(folder) in self._theirs.venvs - self._ours.venvs:
            # A virtual environment of the agent's own needs its links to the interpreter.
            if name.startswith("python") and self._theirs.is_link(path):
                target = (await self._theirs.contents([path])).get(path, b"").decode(errors="replace")
                box = self._theirs.box
                is_outside = target.startswith("/") and not target.startswith((box.workspace, box.home))
                return not (is_outside or re.fullmatch(r"python[\d.]*", target))
        is_shadow = path not in self._ours.entries and name in self._taken_names
        return bool(is_shadow or runner_files.PROGRAMS.fullmatch(name) or name in self._suite.command.programs)
