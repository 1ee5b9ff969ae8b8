"""Keeps a verdict from resting on a file that the body put in, and that a process of the agent's may have changed."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.sandboxes.channel import FILE_LIMIT, Channel

Contents = Callable[[], Mapping[str, bytes]]
"""Gives the content by path, when that is needed."""


class Guard:
    """It costs one question for each write after a turn, and more only if the agent left a process."""

    def __init__(self, channel: Channel) -> None:
        self.own_commands: list[bytes] = []
        """The requests of the body's commands, whose processes are not the agent's."""
        self.breach: InfraError | None = None
        self._channel = channel
        self._paths: set[bytes] = set()
        self._turns = 0
        self._stranger = ""

    @asynccontextmanager
    async def writing(self, files: Contents, turns: int) -> AsyncIterator[None]:
        """Around the body's writing of these files, after that many turns."""
        await self.check(turns)
        # Before the write, since a process that does its work at once may end at once.
        strangers = await self._channel.ask(b"strangers", *self.own_commands) if turns else []
        paths = {}
        if strangers or self._paths:
            paths = {os.fsencode(os.path.normpath(path)): content for path, content in files().items()}
            await self._release(self._paths & paths.keys())
        yield
        if not strangers:
            return
        self._stranger = one_line(os.fsdecode(strangers[0]), 100)
        await self._channel.ask(b"guard", *paths)
        self._paths |= paths.keys()
        # The watch began a moment after the write.
        for path, content in paths.items():
            try:
                [found] = await self._channel.ask(b"read", path, b"%d" % FILE_LIMIT)
            except OSError:
                found = None
            if found != content:
                raise self._breached(path)

    async def check(self, turns: int) -> None:
        """After each look of the body's. In a turn, the agent is free to change any file."""
        if turns != self._turns:
            self._turns = turns
            await self._release(set(self._paths))
        if self._paths and (changed := await self._channel.ask(b"tampered")):
            raise self._breached(changed[0])

    async def _release(self, paths: set[bytes]) -> None:
        if paths:
            self._paths -= paths
            await self._channel.ask(b"release", *paths)

    def _breached(self, path: bytes) -> InfraError:
        self.breach = InfraError(
            f"{one_line(os.fsdecode(path))} was changed after the body wrote it, while a process that the agent left "
            f"was running ({self._stranger}). Grade with c.run_tests(), where none of them runs. "
            "Write a file that is meant to change before the turn, or with c.exec().",
            cause="evidence",
        )
        return self.breach
