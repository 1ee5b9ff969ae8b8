"""The host's end of the conversation with a guest."""

import asyncio
import itertools
import marshal
import os
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path

from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip
from fairtrial.sandboxes import guest

FILE_LIMIT = 256 * 2**20
# The guest arrives on stdin, which keeps it out of the process list and needs no mount.
_LOADER = (
    "import marshal,posix,sys\n"
    "n=int(posix.read(0,8));b=b''\n"
    "while len(b)<n:b+=posix.read(0,n-len(b)) or posix._exit(0)\n"
    "for n,c in marshal.loads(b):m=sys.modules[n]=type(sys)(n);m.__package__='guest';exec(c,vars(m))\n"
    "m.main()"
)
GUEST_ARGUMENTS = ("-I", "-S", "-c", _LOADER)

OnEvent = Callable[[bytes, bytes], None]


@cache
def _guest(compiled: bool) -> bytes:
    modules: list[tuple[str, object]] = [("guest", "")]
    for name in guest.MODULES:
        loader = SourceFileLoader(name, str(Path(guest.__file__).with_name(f"{name}.py")))
        modules.append((f"guest.{name}", loader.get_code(name) if compiled else loader.get_source(name)))
    program = marshal.dumps(modules, 4)
    return b"%08d%s" % (len(program), program)


class Channel:
    """Starts the program that becomes the guest, then sends it requests."""

    def __init__(self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path | None, our_python: bool):
        self._socket, theirs = socket.socketpair()
        with theirs:
            # A socket cannot be reopened through /proc, as a pipe can. The new session keeps Ctrl-C away.
            self._process = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        self._program = _guest(compiled=our_python)
        self._ids = itertools.count(1)
        self._waiting: dict[int, tuple[asyncio.Future[list[bytes]], OnEvent | None]] = {}
        self._broken: str | None = None
        self._writer: asyncio.StreamWriter | None = None
        self._listening: asyncio.Task[None] | None = None

    async def open(self) -> list[bytes]:
        """Wait for the guest's greeting."""
        reader, self._writer = await asyncio.open_connection(sock=self._socket, limit=2**20)
        self._writer.write(self._program)
        self._listening = asyncio.create_task(self._listen(reader))
        return await self._expect(0, None)

    def send(self, *fields: bytes, on_event: OnEvent | None = None) -> tuple[int, asyncio.Future[list[bytes]]]:
        if self._broken or not self._writer:
            raise InfraError(self._broken or "The sandbox has not started.", cause="sandbox")
        request = next(self._ids)
        parts = [request.to_bytes(4), len(fields).to_bytes(4)]
        for field in fields:
            parts += (len(field).to_bytes(4), field)
        self._writer.write(b"".join(parts))
        return request, self._expect(request, on_event)

    async def ask(self, *fields: bytes) -> list[bytes]:
        return await self.send(*fields)[1]

    def hang_up(self) -> None:
        """The guest exits when its input ends, and takes every process with it."""
        self._broken = self._broken or "The sandbox is closed."
        for reply, _ in self._waiting.values():
            reply.cancel()
        if self._listening:
            self._listening.cancel()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        if self._writer:
            self._writer.transport.abort()
        else:
            self._socket.close()

    def wait(self) -> bool:
        """Block until the program has gone, and say whether it went cleanly."""
        try:
            self._process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._process.kill()
        return self._process.wait() == 0

    def _expect(self, request: int, on_event: OnEvent | None) -> asyncio.Future[list[bytes]]:
        reply = asyncio.get_running_loop().create_future()
        self._waiting[request] = (reply, on_event)
        return reply

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        async def number() -> int:
            value = int.from_bytes(await reader.readexactly(4))
            if value > FILE_LIMIT + 1:
                raise ValueError("the guest sent an oversized message")
            return value

        try:
            while True:
                request = await number()
                kind, *fields = [await reader.readexactly(await number()) for _ in range(await number())]
                self._deliver(request, kind, fields)
        except (EOFError, OSError, ValueError, KeyError) as error:
            self._broken = f"The sandbox stopped: {self._last_words() or error}"
            for reply, _ in self._waiting.values():
                if not reply.done():
                    reply.set_exception(InfraError(self._broken, cause="sandbox"))

    def _deliver(self, request: int, kind: bytes, fields: list[bytes]) -> None:
        reply, on_event = self._waiting[request]
        if kind in (b"done", b"error"):
            del self._waiting[request]
        if reply.done():
            return
        if kind == b"done":
            reply.set_result(fields)
        elif kind == b"error":
            number, message = int(fields[0]), fields[1].decode(errors="replace")
            reply.set_exception(OSError(number, message) if number else InfraError(message, cause="sandbox"))
        elif on_event:
            try:
                on_event(kind, fields[0])
            except Exception as error:
                reply.set_exception(error)

    def _last_words(self) -> str:
        assert self._process.stderr
        os.set_blocking(self._process.stderr.fileno(), False)
        said = (self._process.stderr.read() or b"").decode(errors="replace").strip()
        return clip(said, 2000) or "its process ended"
