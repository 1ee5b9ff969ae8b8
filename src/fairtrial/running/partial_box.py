"""The sandbox of a replay, which lacks what the agent put into the folders that a record leaves out."""

import os
import posixpath
import re
from collections.abc import Sequence
from typing import Any

from fairtrial.core.diffs import LeftOut
from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.core.turns import ExecResult
from fairtrial.running.ending import Ending
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.files import Files

MOST_LINKS = 40
"""Linux follows no more."""


class PartialBox:
    """Stands in for the box, and ends the attempt with no verdict at the first request that may need those files.

    Any command may need dependencies. A tool makes its cache again, so that matters only to a request that names it.
    """

    def __init__(self, box: Box, attempt_id: str, lacking: dict[str, LeftOut], ending: Ending) -> None:
        self._box, self._attempt_id, self._lacking, self._ending = box, attempt_id, lacking, ending

    def __getattr__(self, name: str) -> Any:
        return getattr(self._box, name)

    async def exec(self, command: str | Sequence[str], **options: Any) -> ExecResult:
        line = command if isinstance(command, str) else " ".join(map(os.fspath, command))
        for each in self._lacking.values():
            name = re.escape(posixpath.basename(each.folder))
            if each.filling != "cache" or re.search(rf"(?<![\w.-]){name}(?![\w.-])", line):
                self._refuse(each, f"`{one_line(line, 60)}`")
        return await self._box.exec(command, **options)

    async def read_bytes(self, path: str) -> bytes | None:
        for inside in await self._places_on_the_way(path):
            for each in self._lacking.values():
                if f"{inside}/".startswith(f"{each.folder}/"):
                    self._refuse(each, f"reading {one_line(path, 100)}")
        return await self._box.read_bytes(path)

    async def _places_on_the_way(self, path: str) -> list[str]:
        """All that the kernel passes to reach it, through any links, as paths from the workspace."""
        workspace = self._box.workspace
        places, reached, links = [], workspace, 0
        if posixpath.isabs(path):
            reached = "/"
        pending = path.split("/")
        while pending and links < MOST_LINKS:
            place = posixpath.normpath(posixpath.join(reached, pending.pop(0)))
            places.append(place.removeprefix(f"{workspace}/"))
            link = await self._box.exec(["readlink", place]) if place.startswith(f"{workspace}/") else None
            if link:
                target, links = link.stdout.removesuffix("\n"), links + 1
                pending[:0] = target.split("/")
                if posixpath.isabs(target):
                    reached = "/"
            else:
                reached = place
        return places

    @property
    def files(self) -> Files:
        """This is how the work is handed to the sandbox that runs the tests."""
        for each in self._lacking.values():
            if each.filling != "cache":
                self._refuse(each, "running the tests")
        return self._box.files

    def _refuse(self, lacking: LeftOut, request: str) -> None:
        if self._ending.settled:
            return
        why = f"the record leaves out what the agent put in {one_line(lacking.folder, 100)}, and {request} may need it"
        error = InfraError(f"{self._attempt_id} cannot be replayed: {why}.", cause="replay")
        self._ending.settle_on(error)
        raise error
