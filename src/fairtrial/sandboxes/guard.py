"""Keeps a verdict from resting on a file that the body put in, and that a process of the agent's may have changed."""

import os
import shlex
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.sandboxes.channel import FILE_LIMIT, Channel

if TYPE_CHECKING:
    from fairtrial.sandboxes.check_watch import CheckWatch

Contents = Callable[[], Mapping[str, bytes]]
"""Gives the content by path, when that is needed."""


class Guard:
    """It costs one question after each turn, and more only if the agent left a process.

    Each method is told how many turns there have been. In a turn, the agent is free to change any file.
    """

    def __init__(self, channel: Channel, workspace: str, other_folders: Sequence[str]) -> None:
        self.own_commands: list[bytes] = []
        """The requests of the body's commands, whose processes are not the agent's."""
        self.breach: InfraError | None = None
        """It takes the place of a pass. A fail stands, since the agent's own process is no excuse for one."""
        self._channel, self._workspace, self._other_folders = channel, workspace, other_folders
        self._paths: set[str] = set()
        self._relied_on: set[str] = set()
        """The others are data, which a server may change for as long as the body only calls it and looks."""
        self._changed_data: set[str] = set()
        self._stirrings: list[bytes] = []
        """Of the agent's processes, before the first guarded file was written."""
        self._turns = 0
        self._may_have_strangers = False
        self._stranger = ""
        self._watch: CheckWatch | None = None

    @asynccontextmanager
    async def writing(self, files: Contents, turns: int) -> AsyncIterator[None]:
        """Around the body's writing of these files."""
        watch = await self._watch_if_needed(turns)
        contents = {}
        if watch or self._paths or self._changed_data:
            contents = {os.path.normpath(os.path.join(self._workspace, path)): data for path, data in files().items()}
            self._changed_data.difference_update(contents)
            await self._release(self._paths & contents.keys())
        if watch is None:
            yield
            return
        if not self._paths:
            self._stirrings = await self._channel.ask(b"stirrings", *self.own_commands)
        # A command that is still running could be waiting for any of them.
        has_own_process = await self._channel.ask(b"own_processes", *self.own_commands)
        self._relied_on.update(path for path in contents if has_own_process or not watch.is_data(path))
        async with watch.putting(contents):
            yield
            await self._guard(contents)

    @asynccontextmanager
    async def running(self, command: str | Sequence[str], turns: int) -> AsyncIterator[None]:
        """Around a command of the body's."""
        watch = await self._watch_if_needed(turns)
        line = command if isinstance(command, str) else shlex.join(map(os.fspath, command))
        if data := (self._paths - self._relied_on) | self._changed_data:
            from fairtrial.shell.reliance import may_rely_on

            self._rely_on({path for path in data if may_rely_on(line, path)})
        if watch is None:
            yield
            return
        async with watch.running(line) as writes:
            await self._release({path for path in self._paths if writes.named(os.path.basename(path))})
            yield

    async def carrying_away(self, turns: int) -> None:
        """Before the workspace goes to the tests, which may read anything in it."""
        await self.check(turns)
        self._rely_on(self._paths | self._changed_data)

    async def check(self, turns: int) -> None:
        """After each look of the body's."""
        if turns != self._turns:
            self._turns, self._may_have_strangers, self._watch = turns, True, None
            self._changed_data.clear()
            await self._release(set(self._paths))
        if self._paths and (changed := await self._channel.ask(b"tampered")):
            if await self._channel.ask(b"stirrings", *self.own_commands) != self._stirrings:
                for path in changed:
                    self._note_change(os.fsdecode(path))
            await self._release(set(map(os.fsdecode, changed)))
        if self._watch:
            await self._watch.look()

    async def _watch_if_needed(self, turns: int) -> "CheckWatch | None":
        """Asked before the body acts, since a process that does its work at once may end at once."""
        await self.check(turns)
        if not self._may_have_strangers:
            return None
        strangers = await self._channel.ask(b"strangers", *self.own_commands)
        if not strangers:
            # What the last of them did has been looked at.
            await self.check(turns)
            if self._watch and self._watch.reactions:
                return self._watch
            self._may_have_strangers, self._watch = False, None
            await self._release(set(self._paths))
            return None
        self._stranger = one_line(os.fsdecode(strangers[0]), 100)
        if self._watch is None:
            from fairtrial.sandboxes.check_watch import CheckWatch

            self._watch = CheckWatch(self._channel, self._workspace, self.own_commands, self._refuse)
            await self._watch.begin([self._workspace, *self._other_folders])
        return self._watch

    async def _guard(self, contents: Mapping[str, bytes]) -> None:
        await self._channel.ask(b"guard", *map(os.fsencode, contents))
        self._paths |= contents.keys()
        # The watch began a moment after the write.
        for path, content in contents.items():
            try:
                [found] = await self._channel.ask(b"read", os.fsencode(path), b"%d" % FILE_LIMIT)
            except OSError:
                found = None
            if found != content:
                self._note_change(path)

    def _note_change(self, path: str) -> None:
        if path in self._relied_on:
            self._refuse(path)
        self._changed_data.add(path)

    def _rely_on(self, paths: set[str]) -> None:
        self._relied_on |= paths
        if changed := paths & self._changed_data:
            self._refuse(min(changed))

    async def _release(self, paths: set[str]) -> None:
        if paths:
            self._paths -= paths
            self._relied_on -= paths
            await self._channel.ask(b"release", *map(os.fsencode, paths))

    def _refuse(self, path: str, what: str = "was changed after the body wrote it") -> None:
        name = one_line(path.removeprefix(f"{self._workspace}/"))
        self.breach = self.breach or InfraError(
            f"{name} {what}, while a process that the agent left was running ({self._stranger}). Grade with "
            "c.run_tests(), where none of them runs. If it is data that is meant to change, write it before "
            "the turn, or with c.exec().",
            cause="evidence",
        )
