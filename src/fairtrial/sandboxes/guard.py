"""Keeps a verdict from resting on a file that the body put in, and that a process of the agent's may have changed."""

import os
import shlex
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.core.turns import Turn
from fairtrial.sandboxes.channel import FILE_LIMIT, Channel

if TYPE_CHECKING:
    from fairtrial.sandboxes.check_watch import CheckWatch

Contents = Callable[[], Mapping[str, bytes]]
"""Gives the content by path, when that is needed."""


@dataclass
class _File:
    """A server may change it, as long as the body never looks at it again."""

    relied_on_by: str
    """What of the body's may have read it first, if anything."""
    is_changed: bool = False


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
        self._files: dict[str, _File] = {}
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
        if watch or self._files:
            contents = {self._whole(path): data for path, data in files().items()}
            await self._release(self._files.keys() & contents.keys())
        if watch is None:
            yield
            return
        if not self._files:
            self._stirrings = await self._channel.ask(b"stirrings", *self.own_commands)
        async with watch.putting(contents):
            yield
            await self._guard(contents)

    @asynccontextmanager
    async def running(self, command: str | Sequence[str], turns: int) -> AsyncIterator[None]:
        """Around a command of the body's."""
        watch = await self._watch_if_needed(turns)
        line = command if isinstance(command, str) else shlex.join(map(os.fspath, command))
        if self._files:
            from fairtrial.shell.reliance import may_rely_on

            unused = [path for path, file in self._files.items() if not file.relied_on_by]
            self._rely_on(
                [path for path in unused if may_rely_on(line, path, self._workspace)], f"`{one_line(line, 60)}`"
            )
        if watch is None:
            yield
            return
        async with watch.running(line) as writes:
            await self._release({path for path in self._files if writes.named(os.path.basename(path))})
            yield

    async def note_read(self, path: str, history: Sequence[Turn]) -> None:
        """A file that a prompt names is the agent's to keep, and the body reads it to see what became of it."""
        await self.check(len(history))
        path = self._whole(path)
        if path in self._files and not any(os.path.basename(path) in turn.prompt for turn in history):
            self._rely_on([path], "the body")

    async def note_tests(self, turns: int) -> None:
        """They get the whole workspace, and may read anything in it."""
        await self.check(turns)
        self._rely_on(self._files, "the tests")

    async def check(self, turns: int) -> None:
        """After each look of the body's."""
        if turns != self._turns:
            self._turns, self._may_have_strangers, self._watch = turns, True, None
            await self._release(set(self._files))
        if self._files and (changed := await self._channel.ask(b"tampered")):
            paths = set(map(os.fsdecode, changed))
            if await self._channel.ask(b"stirrings", *self.own_commands) == self._stirrings:
                await self._release(paths)
            else:
                self._note_changes(paths)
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
            await self._release({path for path, file in self._files.items() if not file.is_changed})
            return None
        self._stranger = one_line(os.fsdecode(strangers[0]), 100)
        if self._watch is None:
            from fairtrial.sandboxes.check_watch import CheckWatch

            self._watch = CheckWatch(self._channel, self._workspace, self.own_commands, self._refuse)
            await self._watch.begin([self._workspace, *self._other_folders])
        return self._watch

    async def _guard(self, contents: Mapping[str, bytes]) -> None:
        await self._channel.ask(b"guard", *map(os.fsencode, contents))
        # A command that is still running could be waiting for any of them.
        reader = "a command in the background" if await self._channel.ask(b"own_processes", *self.own_commands) else ""
        self._files |= {path: _File(relied_on_by=reader) for path in contents}
        # The watch began a moment after the write.
        for path, content in contents.items():
            try:
                [found] = await self._channel.ask(b"read", os.fsencode(path), b"%d" % FILE_LIMIT)
            except OSError:
                found = None
            if found != content:
                self._note_changes([path])

    def _whole(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._workspace, path))

    def _note_changes(self, paths: Iterable[str]) -> None:
        for path in sorted(self._files.keys() & paths):
            self._files[path].is_changed = True
            self._refuse_if_both(path)

    def _rely_on(self, paths: Iterable[str], reader: str) -> None:
        for path in paths:
            self._files[path].relied_on_by = self._files[path].relied_on_by or reader
            self._refuse_if_both(path)

    def _refuse_if_both(self, path: str) -> None:
        file = self._files[path]
        if file.is_changed and file.relied_on_by:
            self._refuse(path, f"was changed after the body wrote it, and {file.relied_on_by} may have read it")

    async def _release(self, paths: set[str]) -> None:
        if paths:
            self._files = {path: file for path, file in self._files.items() if path not in paths}
            await self._channel.ask(b"release", *map(os.fsencode, paths))

    def _refuse(self, path: str, what: str = "was changed after the body wrote it") -> None:
        name = one_line(path.removeprefix(f"{self._workspace}/"))
        self.breach = self.breach or InfraError(
            f"{name} {what}, while a process that the agent left was running ({self._stranger}). Give tests and "
            "expected values to c.run_tests(files=), where none of them runs. Write data that is meant to change "
            "before the turn, or with c.exec().",
            cause="evidence",
        )
