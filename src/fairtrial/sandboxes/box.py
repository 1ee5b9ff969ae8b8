"""A running sandbox. Every back end starts a guest, and from there on they are all the same."""

import asyncio
import errno
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.core.diffs import FileChange
from fairtrial.core.errors import InfraError
from fairtrial.core.text import BoundedOutput
from fairtrial.core.trees import walk
from fairtrial.core.turns import ExecResult
from fairtrial.sandboxes.changes import ChangeTracker
from fairtrial.sandboxes.channel import FILE_LIMIT, Channel
from fairtrial.sandboxes.files import Files
from fairtrial.sandboxes.tunnel import Connect, serve_tunnel

BACKGROUND_OUTPUT_LIMIT = 2**16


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


class Box:
    """Relative paths start at the workspace, and every path resolves inside the sandbox.

    A broken sandbox raises InfraError. A path that cannot be read or written raises OSError.
    """

    def __init__(self, channel: Channel, layout: Layout) -> None:
        self.workspace, self.home, self.mounts = layout.workspace, layout.home, layout.mounts
        self.gateway_url = ""
        self.python = ""
        """An interpreter that runs inside, for small helper scripts."""
        self._channel = channel
        self._layout = layout
        self.env: dict[str, str] = {}
        self.files = Files(channel)
        self.tracker = ChangeTracker(self.files, layout.base and layout.base.resolve(), layout.upper)
        self._tasks: list[asyncio.Task[None]] = []
        self._closing: asyncio.Future[None] | None = None

    async def open(self, launch: Launch) -> "Box":
        try:
            port, python = await self._channel.open()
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
        return self

    def serve(self, connect: Connect) -> None:
        """Hand the host's end of each connection that is made to `gateway_url` to a gateway."""
        self._tasks.append(asyncio.create_task(serve_tunnel(self._channel, connect)))

    async def exec(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes | None = None,
        background: bool = False,
        on_stdout: Callable[[bytes], None] | None = None,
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
        argv = map(os.fsencode, ["/bin/sh", "-c", *words])
        request, ended = self._channel.send(b"exec", data, os.fsencode(variables), *argv, on_event=on_event)

        async def finish() -> None:
            try:
                await asyncio.wait([ended], timeout=timeout)
                result.timed_out = not ended.done()
            finally:
                if not ended.done():
                    await self._kill(request, started, ended)
            result.exit_code = int((await ended)[0])
            publish()

        if not background:
            await finish()
            return result
        await asyncio.wait([started, ended], return_when=asyncio.FIRST_COMPLETED)
        if not started.done():
            await ended
        self._tasks.append(asyncio.create_task(finish()))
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
        await self._on(path, b"write", data)

    async def _on(self, path: str, verb: bytes, argument: bytes) -> list[bytes]:
        try:
            return await self._channel.ask(verb, os.fsencode(path), argument)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise InfraError(f"The disk is full, so {path} could not be written.", cause="disk") from None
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
            for task in self._tasks:
                task.cancel()
            self._closing = asyncio.get_running_loop().run_in_executor(
                None, lambda: self._layout.dispose(self._channel.wait())
            )
        await asyncio.shield(self._closing)
