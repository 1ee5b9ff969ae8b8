"""A running sandbox. Every back end starts a guest, and from there on they are all the same."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.core.diffs import NO_DIFF, FileChange
from fairtrial.core.errors import InfraError
from fairtrial.core.secrets import mask_bytes
from fairtrial.core.text import BoundedOutput
from fairtrial.core.trees import walk
from fairtrial.core.turns import ExecResult
from fairtrial.sandboxes.channel import FILE_LIMIT, Channel
from fairtrial.sandboxes.files import Files
from fairtrial.sandboxes.guard import Guard
from fairtrial.sandboxes.guests import Guest
from fairtrial.sandboxes.limits import Quota
from fairtrial.sandboxes.tunnel import Connect, serve_listener, serve_tunnel, take_listener

BACKGROUND_OUTPUT_LIMIT = 2**16
WATCH_AFTER = 0.2
"""Seconds. A sandbox that has gone by then needs no watch on its limits."""


class Launch(msgspec.Struct, frozen=True):
    """How one sandbox is wired to the host."""

    env: Mapping[str, str] = {}
    mounts: Sequence[Path] = ()
    """Host folders to show read-only, such as an installed agent."""
    hidden: Sequence[Path] = ()
    """Host folders that must stay unseen even inside a system folder: the project."""
    network: bool = False
    """The host's own network. Without it there is only loopback, and proxy variables name the gateway."""


class Layout(msgspec.Struct, frozen=True):
    """What a back end says about the sandbox that it has started."""

    workspace: str
    home: str
    env: Mapping[str, str]
    mounts: Mapping[Path, str]
    export: Callable[[Path], None]
    """Put the workspace and the home into a host folder. It may block."""
    dispose: Callable[[bool], None]
    """Remove what is left after the guest has gone, cleanly or not. It may block."""
    base: Path | None = None
    """The built workspace that this one started from."""
    upper: str | None = None
    """Where an overlay's changed layer is, seen from inside."""
    home_upper: str | None = None
    """The same for the home."""
    limits: Quota = Quota()
    """Those that the guest must watch, since the back end does not keep them itself."""


class Box:
    """Relative paths start at the workspace, and every path resolves inside the sandbox.

    A broken sandbox raises InfraError. A path that cannot be read or written raises OSError.
    """

    def __init__(self, guest: Guest, layout: Layout) -> None:
        from fairtrial.sandboxes.changes import ChangeTracker
        from fairtrial.sandboxes.outside import Outside

        channel = Channel(guest)
        self.workspace, self.home, self.mounts = layout.workspace, layout.home, layout.mounts
        self.gateway_url = ""
        self.python = ""
        """An interpreter that runs inside, for small helper scripts."""
        self._channel = channel
        self._layout = layout
        self.env: dict[str, str] = {}
        self.had_secret = False
        """One went in as a variable, or in a command or a file. Anything in it may then hold a copy."""
        self.set_up_again = NO_DIFF
        """What the environment's set-up commands made, where they run anew in each sandbox."""
        self.files = Files(channel)
        temporary = layout.env.get("TMPDIR", "/tmp")
        self.guard = Guard(channel, layout.workspace, [layout.home, temporary])
        self.outside = Outside(self.files, layout.workspace, layout.home, temporary, layout.home_upper)
        self.error: InfraError | None = None
        """Why nothing that was seen in it can be trusted. It was raised too, but may have been caught."""
        self._watch_timer: asyncio.TimerHandle | None = None
        self.tracker = ChangeTracker(self.files, self.outside, layout.base and layout.base.resolve(), layout.upper)
        self._listener: socket.socket | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._closing: asyncio.Future[None] | None = None

    async def open(self, launch: Launch) -> "Box":
        try:
            port, python = await self._channel.open()
            if handover := self._channel.guest.handover:
                self._listener = take_listener(handover)
            await self.tracker.begin()
        except BaseException:
            await self.close()
            raise
        self.gateway_url, self.python = f"http://127.0.0.1:{int(port)}", os.fsdecode(python)
        self.env = {"HOME": self.home, "PWD": self.workspace, "USER": "agent", "LANG": "C.UTF-8"}
        if not launch.network:
            proxies = {"http_proxy": self.gateway_url, "https_proxy": self.gateway_url}
            proxies["no_proxy"] = "localhost,127.0.0.1"
            self.env |= proxies | {name.upper(): value for name, value in proxies.items()}
            self.env["NODE_USE_ENV_PROXY"] = "1"
            self.env["NODE_OPTIONS"] = "--disable-warning=UNDICI-EHPA"
        self.env |= {**self._layout.env, **launch.env}
        self._note_secrets(*map(os.fsencode, launch.env.values()))
        self._watch_timer = asyncio.get_running_loop().call_later(
            WATCH_AFTER, lambda: self._tasks.append(asyncio.create_task(self._watch()))
        )
        return self

    async def _watch(self) -> None:
        limits = self._layout.limits
        settings = [str(limits.memory), "kills" if limits.kills else "", str(limits.disk), self.workspace, self.home]
        with suppress(InfraError, OSError):
            [which] = await self._channel.ask(b"watch", *map(os.fsencode, settings))
            self._give_up(limits.passed(which.decode()))

    def _give_up(self, error: InfraError) -> InfraError:
        self.error = error
        self._channel.break_off(error)
        return error

    def serve(self, connect: Connect) -> None:
        """Hand the host's end of each connection that is made to `gateway_url` to a gateway."""
        serving = serve_listener(self._listener, connect) if self._listener else serve_tunnel(self._channel, connect)
        self._tasks.append(asyncio.create_task(serving))

    async def exec(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes | None = None,
        background: bool = False,
        on_stdout: Callable[[bytes], None] | None = None,
        by_body: bool = False,
    ) -> ExecResult:
        """Run a shell line or an argv. `on_stdout` gets the whole stream in place of the result.

        The result of a background command fills in as the command goes on.
        """
        words = [command] if isinstance(command, str) else ['exec "$@"', "sh", *map(os.fspath, command)]
        result = ExecResult(command if isinstance(command, str) else " ".join(words[2:]), None)
        outputs = {
            name: BoundedOutput(BACKGROUND_OUTPUT_LIMIT) if background else BoundedOutput()
            for name in (b"stdout", b"stderr")
        }
        started = asyncio.get_running_loop().create_future()

        def publish() -> None:
            result.stdout, result.stderr = outputs[b"stdout"].text(), outputs[b"stderr"].text()

        def on_event(kind: bytes, chunk: bytes) -> None:
            if kind == b"started":
                started.set_result(None)
            elif kind == b"stdout" and on_stdout:
                on_stdout(chunk)
            else:
                outputs[kind].add(chunk)
                if background:
                    publish()

        variables = "\0".join(f"{name}={value}" for name, value in {**self.env, **(env or {})}.items())
        data = stdin.encode(errors="replace") if isinstance(stdin, str) else stdin or b""
        argv = list(map(os.fsencode, ["/bin/sh", "-c", *words]))
        self._note_secrets(data, os.fsencode(variables), *argv)
        request, ended = self._channel.send(b"exec", data, os.fsencode(variables), *argv, on_event=on_event)
        if by_body:
            self.guard.own_commands.append(b"%d" % request)

        async def finish() -> None:
            try:
                await asyncio.wait([ended], timeout=timeout)
                result.timed_out = not ended.done()
            finally:
                if not ended.done():
                    await self._kill(request, started, ended)
            code, disk_was_full = await ended
            if disk_was_full:
                raise self._give_up(InfraError("The disk was full while a command ran.", cause="disk"))
            result.exit_code = int(code)
            publish()

        if not background:
            await finish()
            return result
        await asyncio.wait([started, ended], return_when=asyncio.FIRST_COMPLETED)
        if not started.done():
            await ended

        async def finish_unwatched() -> None:
            with suppress(InfraError):  # The next request gets it too.
                await finish()

        self._tasks.append(asyncio.create_task(finish_unwatched()))
        return result

    async def _kill(self, request: int, started: asyncio.Future[Any], ended: asyncio.Future[Any]) -> None:
        with suppress(InfraError):
            await asyncio.wait([started, ended], return_when=asyncio.FIRST_COMPLETED)
            await self._channel.ask(b"kill", b"%d" % request)

    async def read_bytes(self, path: str) -> bytes | None:
        try:
            return (await self._on(path, b"read", b"%d" % FILE_LIMIT))[0]
        except (FileNotFoundError, NotADirectoryError):
            return None

    async def write_bytes(self, path: str, data: bytes) -> None:
        self._note_secrets(data)
        await self._on(path, b"write", data)

    def _note_secrets(self, *sent: bytes) -> None:
        self.had_secret = self.had_secret or any(mask_bytes(each) != each for each in sent)

    async def _on(self, path: str, verb: bytes, argument: bytes) -> list[bytes]:
        try:
            return await self._channel.ask(verb, os.fsencode(path), argument)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                full = InfraError(f"The disk is full, so {path} could not be written.", cause="disk")
                raise self._give_up(full) from None
            error.filename = path
            raise

    async def upload(self, source: Path, dest: str, follow_links: bool = False) -> None:
        items = walk(source, follow_links)
        await self.files.put(item.as_change(os.path.normpath(f"{dest}/{item.path}")) for item in items)

    async def apply(self, changes: Sequence[FileChange]) -> None:
        await self.files.put(sorted(changes, key=lambda change: change.status != "deleted"))

    async def export(self, folder: Path) -> None:
        """Keep the workspace and the home in a host folder. Only `close` may follow."""
        await self._channel.ask(b"kill_all")
        await asyncio.to_thread(self._layout.export, folder)

    async def close(self) -> None:
        """End every process and remove every file. Safe to call twice."""
        if self._closing is None:
            self._channel.hang_up()
            if self._watch_timer:
                self._watch_timer.cancel()
            for task in self._tasks:
                task.cancel()
            if self._listener:
                asyncio.get_running_loop().remove_reader(self._listener)
                self._listener.close()
            self._closing = asyncio.get_running_loop().run_in_executor(
                None, lambda: self._layout.dispose(self._channel.guest.wait())
            )
        await asyncio.shield(self._closing)
