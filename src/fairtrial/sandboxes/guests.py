"""Starts a guest, and waits for its end."""

import marshal
import os
import select
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path

import msgspec

from fairtrial.core.text import clip
from fairtrial.sandboxes import guest

END_SECONDS = 10
# The guest arrives on stdin, which keeps it out of the process list and needs no mount.
_LOADER = (
    "import marshal,posix,sys\n"
    "n=int(posix.read(0,8));b=b''\n"
    "while len(b)<n:b+=posix.read(0,n-len(b)) or posix._exit(0)\n"
    "for n,c in marshal.loads(b):m=sys.modules[n]=type(sys)(n);m.__package__='guest';exec(c,vars(m))\n"
    "m.main()"
)
GUEST_ARGUMENTS = ("-I", "-S", "-c", _LOADER)


@cache
def guest_program(compiled: bool) -> bytes:
    """Byte code is only for the Python that we run on ourselves."""
    modules: list[tuple[str, object]] = [("guest", "")]
    for name in guest.MODULES:
        loader = SourceFileLoader(name, str(Path(guest.__file__).with_name(f"{name}.py")))
        modules.append((f"guest.{name}", loader.get_code(name) if compiled else loader.get_source(name)))
    program = marshal.dumps(modules, 4)
    return b"%08d%s" % (len(program), program)


class Guest(msgspec.Struct):
    connection: socket.socket
    errors: int
    """A pipe with its stderr, which ends when it has gone."""
    process: subprocess.Popen[bytes] | None = None
    program: bytes = b""
    """What it must be sent first. A forked guest has neither this nor a process of ours."""
    handover: socket.socket | None = None
    """On this a forked guest passes us its listener for the gateway, before it greets us."""

    def last_words(self) -> str:
        said = b""
        if self._has_said_more(0):
            said = os.read(self.errors, 2**16)
        return clip(said.decode(errors="replace").strip(), 2000) or "its process ended"

    def wait(self) -> bool:
        """Block until it has gone, and say whether it went cleanly."""
        deadline = time.monotonic() + END_SECONDS
        while self._has_said_more(deadline - time.monotonic()) and os.read(self.errors, 2**16):
            pass
        os.close(self.errors)
        if self.handover:
            self.handover.close()
        if self.process is None:
            return True
        if time.monotonic() >= deadline:
            self.process.kill()
        return self.process.wait() == 0

    def _has_said_more(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self.errors, select.POLLIN)
        return seconds >= 0 and bool(poll.poll(seconds * 1000))


def start_guest(argv: Sequence[str], *, env: Mapping[str, str], cwd: Path | None, our_python: bool) -> Guest:
    """`argv` ends in a Python with GUEST_ARGUMENTS."""
    ours, theirs = socket.socketpair()
    errors, their_errors = os.pipe()
    with theirs, open(their_errors, "wb") as stderr:
        # A socket cannot be reopened through /proc, as a pipe can. The new session keeps Ctrl-C away.
        process = subprocess.Popen(
            argv, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=stderr, env=env, cwd=cwd, start_new_session=True
        )
    return Guest(connection=ours, errors=errors, process=process, program=guest_program(compiled=our_python))
