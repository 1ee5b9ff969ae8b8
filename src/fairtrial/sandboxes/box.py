"""A running sandbox. Every back end starts a guest, and from there on they are all the same."""

import asyncio
import errno
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.core.diffs import NO_DIFF, FileChange
from fairtrial.core.errors import InfraError
from fairtrial.core.host_proxy import host_proxies, proxy_variables
from fairtrial.core.secrets import mask_bytes
from fairtrial.core.text import BoundedOutput
from fairtrial.core.trees import walk
from fairtrial.core.turns import ExecResult
from fairtrial.sandboxes.channel import FILE_LIMIT, Channel
from fairtrial.sandboxes.environment import Variables, revealed
from fairtrial.sandboxes.files import Files
from fairtrial.sandboxes.guard import Guard
from fairtrial.sandboxes.guests import Guest
from fairtrial.sandboxes.limits import Quota
from fairtrial.sandboxes.search_paths import expanded
from fairtrial.sandboxes.tunnel import Connect, serve_listener, serve_tunnel, take_listener

BACKGROUND_OUTPUT_LIMIT = 2**16
WATCH_AFTER = 0.2
"""Seconds. A sandbox that has gone by then needs no watch on its limits."""


class Launch(msgspec.Struct, frozen=True):
    """How one sandbox is wired to the host."""

    env: Variables = {}
    mounts: Sequence[Path] = ()
    """Host folders to show read-only, such as an installed agent."""
    hidden: Sequence[Path] = ()
    """Host folders that must stay unseen even inside a system folder: the project."""
    network: bool = False
    """The host's own network. Without it, or where the host needs a proxy, proxy variables name the gateway."""
    is_for_set_up: bool = False
    """What it leaves is kept, and nothing runs beside it."""
    beside: "Box | None" = None
    """It reaches the sidecars of that one, and gets none of its own."""


class Layout(msgspec.Struct, frozen=True):
    """What a back end says about the sandbox that it has started."""

    workspace: str
    home: str
    env: Mapping[str, str]
    mounts: Mapping[Path, str]
    dispose: Callable[[bool], None]
    """Remove what is left after the guest has gone, cleanly or not. It may block."""
    export: Callable[[Path], None] | None = None
    """Put the workspace and the home into a host folder. It may block. A sidecar has none."""
    base: Path | None = None
    """The built workspace that this one started from."""
    upper: str | None = None
    """Where an overlay's changed layer is, seen from inside."""
    home_upper: str | None = None
    """The same for the home."""
    limits: Quota = Quota()
    """Those that the guest must watch, since the back end does not keep them itself."""
    is_on_the_host: bool = False
    why_unseen: str = ""
    """Set when the changes to its workspace cannot be followed."""
    is_users_image: bool = False
    """It may have any version of any program."""
    user: str | None = None
    """Where the guest is root, the one that it first acts for."""
    images_user: str = "0"
    volumes: Sequence[str] = ()
    """What set-up commands write there is not kept."""
    neighbours: Sequence[str] = ()
    """The names of the containers that it reaches without the gateway."""
    boot: Callable[["Box"], Awaitable[None]] | None = None
    """Start what runs by itself. It needs the gateway."""
    dispose_of_shared: Callable[[], None] | None = None
    """Once its sidecars have gone too. It may block."""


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
        self.own_env: dict[str, str] = {}
        """Its variables before the evaluation's were laid over them."""
        self._given: dict[str, str] = {}
        self.had_secret = False
        """One went in as a variable, or in a command or a file. Anything in it may then hold a copy."""
        self.set_up_again = NO_DIFF
        """What the environment's set-up commands made, where they run anew in each sandbox."""
        self.sidecars: dict[str, Box] = {}
        self.services: dict[str, ExecResult] = {}
        """By name, the command of each that came up, and of each sidecar."""
        self._spares_servers = False
        self.is_root = False
        self._user = layout.user
        self.volumes, self.neighbours = layout.volumes, layout.neighbours
        self.first_user, self.images_user = layout.user or "", layout.images_user
        self.files = Files(channel)
        temporary = layout.env.get("TMPDIR", "/tmp")
        self.guard = Guard(channel, layout.workspace, [layout.home, temporary])
        self.outside = Outside(self.files, layout.workspace, layout.home, temporary, layout.home_upper)
        if layout.is_on_the_host:
            self.outside.keep_to_own_folder()
        self.error: InfraError | None = None
        """Why nothing that was seen in it can be trusted. It was raised too, but may have been caught."""
        self._watch_timer: asyncio.TimerHandle | None = None
        self.tracker = ChangeTracker(self.files, self.outside, layout.base and layout.base.resolve(), layout.upper)
        self.tracker.why_unseen = layout.why_unseen
        self._listener: socket.socket | None = None
        self._connect: Connect | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._closing: asyncio.Future[None] | None = None

    async def open(self, launch: Launch) -> "Box":
        try:
            port, python = await self._channel.open()
            if handover := self._channel.guest.handover:
                self._listener = take_listener(handover)
            self.gateway_url, self.python = f"http://127.0.0.1:{int(port)}", os.fsdecode(python)
            self._set_variables(launch)
            if self._user is not None:
                await self.switch_user(self._user)
            # Only now is the home known.
            self.own_env = dict(self.env)
            self.env |= self.variables(launch.env)
            await self.tracker.begin()
        except BaseException:
            await self.close()
            raise
        self._note_secrets(*map(os.fsencode, [*self._given.values(), *self._layout.env.values()]))
        self._watch_timer = asyncio.get_running_loop().call_later(
            WATCH_AFTER, lambda: self._tasks.append(asyncio.create_task(self._watch()))
        )
        return self

    def _set_variables(self, launch: Launch) -> None:
        self.env = {"HOME": self.home, "PWD": self.workspace, "USER": "agent", "LANG": "C.UTF-8"}
        hosts_own = host_proxies() if launch.network else None
        if hosts_own or not launch.network:
            direct = ["localhost", "127.0.0.1", *self._layout.neighbours, *(hosts_own.exceptions if hosts_own else ())]
            self.env |= proxy_variables({"http": self.gateway_url, "https": self.gateway_url}, direct)
            self.env["NODE_USE_ENV_PROXY"] = "1"
            # Before 20.11, Node does not start with this.
            if not self._layout.is_users_image:
                self.env["NODE_OPTIONS"] = "--disable-warning=UNDICI-EHPA"
        self._given = {**self._layout.env, **revealed(launch.env)}
        self.env |= self._layout.env

    def variables(self, env: Variables) -> dict[str, str]:
        """What to lay over `env` of this box for a user's mapping: secrets revealed, and $PATH expanded."""
        return expanded(env, self.env, self.home)

    @property
    def helper_env(self) -> dict[str, str]:
        """For a command of our own that needs a usual program, which the evaluation's PATH may not lead to."""
        return {"PATH": ":".join(env.get("PATH", os.defpath) for env in (self.own_env, self.env))}

    async def switch_user(self, user: str) -> None:
        """From now on, commands and written files are this user's. Only in a container that was given a user."""
        name, uid, home = map(os.fsdecode, await self._channel.ask(b"switch_user", os.fsencode(user)))
        self._user, self.is_root = user, uid == "0"
        self.env |= {"USER": name, "HOME": home} | {
            key: self._given[key] for key in ("USER", "HOME") if key in self._given
        }
        self.home = self.env["HOME"]

    @asynccontextmanager
    async def as_user(self, user: str | None) -> AsyncIterator[None]:
        """None is the one that it has, and so is any where the guest is not root."""
        before = self._user
        if user is None or before in (None, user):
            yield
            return
        await self.switch_user(user)
        try:
            yield
        finally:
            with suppress(InfraError):  # The next request gets it too.
                await self.switch_user(str(before))

    def as_root(self) -> AbstractAsyncContextManager[None]:
        return self.as_user(None if self.is_root else "0")

    async def _watch(self) -> None:
        limits = self._layout.limits
        settings = [str(limits.memory), "kills" if limits.kills else "", str(limits.disk)]
        settings += limits.disk_folders or (self.workspace, self.home)
        with suppress(InfraError, OSError):
            [which] = await self._channel.ask(b"watch", *map(os.fsencode, settings))
            self._give_up(limits.passed(which.decode()))

    @property
    def is_broken(self) -> bool:
        return self._channel.is_broken

    def _give_up(self, error: InfraError) -> InfraError:
        self.error = error
        self._channel.break_off(error)
        return error

    def serve(self, connect: Connect) -> None:
        """Hand the host's end of each connection that is made to `gateway_url` to a gateway, from now on."""
        if self._connect is None:
            if self._listener:
                serving = serve_listener(self._listener, self._pass_on)
            else:
                serving = serve_tunnel(self._channel, self._pass_on)
            self._tasks.append(asyncio.create_task(serving))
        self._connect = connect
        for sidecar in self.sidecars.values():
            sidecar.serve(connect)

    def _pass_on(self, connection: socket.socket) -> Future[None]:
        assert self._connect
        return self._connect(connection)

    async def boot(self) -> None:
        """After `serve`."""
        if self._layout.boot:
            await self._layout.boot(self)

    def keep_running(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Until the sandbox closes or breaks."""

        async def run() -> None:
            with suppress(InfraError):  # The next request gets it too.
                await work

        self._tasks.append(asyncio.create_task(run()))
        return self._tasks[-1]

    async def exec(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes | asyncio.Queue[bytes] | None = None,
        background: bool = False,
        on_stdout: Callable[[bytes], None] | None = None,
        on_stderr: Callable[[bytes], None] | None = None,
        by_body: bool = False,
        has_shell: bool = True,
    ) -> ExecResult:
        """Run a shell line or an argv. `on_stdout` gets the whole stream in place of the result.

        A queue as `stdin` is passed on as it fills, up to an empty item.
        The result of a background command fills in as the command goes on. An argv that does not count on a shell
        raises OSError when its program is missing.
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
                if isinstance(stdin, asyncio.Queue):
                    self.keep_running(self._feed(request, stdin))
            elif kind == b"stdout" and on_stdout:
                on_stdout(chunk)
            elif kind == b"stderr" and on_stderr:
                on_stderr(chunk)
            else:
                outputs[kind].add(chunk)
                if background:
                    publish()

        variables = "\0".join(f"{name}={value}" for name, value in {**self.env, **(env or {})}.items())
        verb, given = (b"converse", None) if isinstance(stdin, asyncio.Queue) else (b"exec", stdin)
        data = given.encode(errors="replace") if isinstance(given, str) else given or b""
        argv = list(map(os.fsencode, ["/bin/sh", "-c", *words] if has_shell or isinstance(command, str) else command))
        self._note_secrets(data, os.fsencode(variables), *argv)
        request, ended = self._channel.send(verb, data, os.fsencode(variables), *argv, on_event=on_event)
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
        self.keep_running(finish())
        return result

    @contextmanager
    def sparing_servers(self) -> Iterator[None]:
        """When a command is cut short meanwhile, what it has left listening on a port goes on."""
        before, self._spares_servers = self._spares_servers, True
        try:
            yield
        finally:
            self._spares_servers = before

    async def cpu_of_background_servers(self) -> float | None:
        """In seconds. None unless the agent's command has jobs in the background, each of which listens on a port."""
        reply = await self._channel.ask(b"cpu_of_servers", *self.guard.own_commands)
        return float(reply[0]) if reply else None

    async def _feed(self, request: int, queue: asyncio.Queue[bytes]) -> None:
        # It may have ended, which its result tells.
        with suppress(OSError):
            while data := await queue.get():
                self._note_secrets(data)
                await self._channel.ask(b"tell", b"%d" % request, data)
            await self._channel.ask(b"tell", b"%d" % request, b"")

    async def _kill(self, request: int, started: asyncio.Future[Any], ended: asyncio.Future[Any]) -> None:
        with suppress(InfraError):
            await asyncio.wait([started, ended], return_when=asyncio.FIRST_COMPLETED)
            await self._channel.ask(b"kill_but_servers" if self._spares_servers else b"kill", b"%d" % request)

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
        await self.files.put_items(walk(source, follow_links), dest)

    async def apply(self, changes: Sequence[FileChange]) -> None:
        await self.files.put(sorted(changes, key=lambda change: change.status != "deleted"))

    async def export(self, folder: Path) -> None:
        """Keep the workspace and the home in a host folder. Only `close` may follow."""
        assert self._layout.export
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
            if self._layout.dispose_of_shared:
                self._closing = asyncio.ensure_future(self._close_the_rest(self._closing))
        await asyncio.shield(self._closing)

    async def _close_the_rest(self, own: asyncio.Future[None]) -> None:
        await asyncio.gather(own, *(sidecar.close() for sidecar in self.sidecars.values()))
        assert self._layout.dispose_of_shared
        await asyncio.to_thread(self._layout.dispose_of_shared)
