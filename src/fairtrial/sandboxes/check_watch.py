"""Tells when a process of the agent's has rewritten one of the body's checks, or has read one and answered it.

The kernel does not say who touched a file. So the writes are counted against those that the body's commands ask for,
and what happens while none of them runs is another's doing. Only code is watched, since a server may well change data.
"""

import asyncio
import os
import posixpath
import re
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

from fairtrial.core.generated import CACHE_FOLDERS, DEPENDENCY_FOLDERS, OUTPUT_FOLDERS
from fairtrial.sandboxes.channel import Channel
from fairtrial.shell.writes import Writes

REACTION_SECONDS = 0.3
"""How long a new check is left alone before a command runs, to see what the agent's processes do about it."""
_CODE = re.compile(r".*\.(py|sh|bash|bats|[cm]?[jt]sx?|go|rs|rb|pl|php|java|kt|c|cc|cpp|cs|lua)")
_SAYS_CHECK = re.compile(r"(?<![a-z])((conf)?test|spec|check|verify|grade|hidden)(s|e?r)?(?![a-z])", re.IGNORECASE)


class Refuse(Protocol):
    def __call__(self, path: str, what: str = ...) -> None: ...


class CheckWatch:
    """For the time between two turns."""

    def __init__(self, channel: Channel, workspace: str, own_commands: Sequence[bytes], refuse: Refuse) -> None:
        self._channel, self._workspace, self._own_commands, self._refuse = channel, workspace, own_commands, refuse
        self._checks: set[str] = set()
        self._has_new_check = False
        self._is_check_read = False
        self.reactions: set[str] = set()
        """Files that were written between two commands, once a check had been read there."""
        self._running: list[Writes] = []
        self._had_own_process = False
        self._being_put: set[str] = set()

    async def begin(self, folders: Sequence[str]) -> None:
        skipped = "/".join(DEPENDENCY_FOLDERS | CACHE_FOLDERS | OUTPUT_FOLDERS)
        await self._channel.ask(b"watch_activity", *map(os.fsencode, (skipped, *folders)))

    @asynccontextmanager
    async def running(self, line: str) -> AsyncIterator[Writes]:
        if self._has_new_check:
            self._has_new_check = False
            await asyncio.sleep(REACTION_SECONDS)
        await self.look()
        writes, self._is_check_read = Writes(line), False
        self._running.append(writes)
        try:
            if code := list(filter(_CODE.fullmatch, writes.names)):
                await self._channel.ask(b"pause", os.fsencode("/".join(code)), *self._own_commands)
            yield writes
            if code:
                await self._channel.ask(b"resume")
            await self.look()
        finally:
            self._running.remove(writes)

    @asynccontextmanager
    async def putting(self, paths: Collection[str]) -> AsyncIterator[None]:
        await self.look()
        code = list(filter(_CODE.fullmatch, paths))
        self._being_put.update(paths)
        try:
            if code:
                await self._channel.ask(b"pause", b"", *self._own_commands)
            yield
            await self.look()
        finally:
            self._being_put.difference_update(paths)
        for path in code:
            self._add_check(path)
        await self._channel.ask(b"resume")

    async def look(self) -> None:
        lost, *lines = await self._channel.ask(b"activity")
        has_own_process = bool(await self._channel.ask(b"own_processes", *self._own_commands))
        is_idle = not (self._running or has_own_process or self._had_own_process)
        self._had_own_process = has_own_process
        written = set()
        for line in lines:
            *counts, path = os.fsdecode(line).split(" ", 3)
            begun, ended, reads = map(int, counts)
            if path in self._being_put:
                continue
            self._check_writes(path, begun, is_found=not (begun or ended or reads))
            if reads > 0 and is_idle and path in self._checks:
                self._is_check_read = True
            if reads > 0 and self._running and path in self.reactions:
                self._refuse(path, "was written after something had read the body's check")
            # A log stays open, so its write does not end.
            if ended:
                written.add(path)
        if is_idle and self._is_check_read:
            self.reactions |= written
        if lost and self._checks:
            self._refuse(min(self._checks), "could not be watched, since too much happened to the files")

    def _check_writes(self, path: str, count: int, is_found: bool) -> None:
        """A file is found, with no count, when its folder is new."""
        if not (count or is_found) or not _CODE.fullmatch(path):
            return
        name = posixpath.basename(path)
        allowed = sum(writes.at_most(name) for writes in self._running)
        if path not in self._checks:
            is_named = any(writes.named(name) for writes in self._running)
            if not self._running or not (is_named or _SAYS_CHECK.search(path.removeprefix(self._workspace))):
                return
            self._add_check(path)
            allowed = max(allowed, 1)
        if count > allowed:
            self._refuse(path)

    def _add_check(self, path: str) -> None:
        self._checks.add(path)
        self._has_new_check = True
