"""Greets the host, and serves its requests until it hangs up."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import os
import sys

from . import libc
from .forking import serve_forks
from .processes import SIGINT, do_kill_all, reap
from .renames import help_with_renames
from .tunnel import listen
from .users import SETTINGS, enter_workspace, keep_tracing_to_ourselves, write_as_user
from .wire import incoming, number, send

VERBS = {
    name[3:].encode(): function
    for module in list(sys.modules.values())
    if getattr(module, "__package__", None) == __package__
    for name, function in vars(module).items()
    if name.startswith("do_")
}
MAIN_THREAD = _thread.get_ident()


def serve(request: int, fields: list[bytes]) -> None:
    try:
        if fields[0] not in (b"recv", b"send"):
            enter_workspace(may_make_it=fields[0].startswith(b"scan"))
        if fields[0] in (b"write", b"put") and _thread.get_ident() != MAIN_THREAD:
            write_as_user()
        answer = VERBS[fields[0]](request, *fields[1:])
        if answer is None:
            return
        reply = [b"done", *answer]
    except OSError as error:
        reply = [b"error", b"%d" % (error.errno or 0), str(error.strerror).encode()]
    except Exception as error:
        reply = [b"error", b"0", repr(error).encode()]
    send(request, *reply)


def shield() -> None:
    """Commands run as our user. Keep them from tracing us, opening our pipes or interrupting us."""
    _signal.signal(SIGINT, _signal.SIG_DFL)
    if sys.platform == "linux":
        set_dumpable = 4
        libc.call("prctl", set_dumpable, 0, 0, 0, 0)


def drop_command_line() -> None:
    """A task's tests may demand that no Python runs."""
    with open("/proc/self/stat", "rb") as stat, open("/proc/self/mem", "wb", buffering=0) as memory:
        start, end = map(int, stat.read().rpartition(b")")[2].split()[45:47])
        memory.seek(start)
        memory.write(b"init".ljust(end - start, b"\0"))


def main() -> None:
    handover = serve_forks() if "forks" in sys.argv else None
    sys.executable = SETTINGS.get("python", sys.executable)
    if "root" in SETTINGS:
        drop_command_line()
    shield()
    keep_tracing_to_ourselves()
    help_with_renames()
    port = listen(handover)
    _thread.start_new_thread(reap, ())
    send(0, b"done", b"%d" % port, os.fsencode(sys.executable))
    try:
        while True:
            request = number()
            fields = [incoming.read(number()) for _ in range(number())]
            if fields[0] == b"watch_outside":
                # It must see the files before any later request changes them.
                serve(request, fields)
                continue
            try:
                _thread.start_new_thread(serve, (request, fields))
            except RuntimeError:
                # The agent has used up the limit of processes. Killing and looking must still work.
                if fields[0] in (b"exec", b"converse", b"attach", b"accept", b"recv", b"send"):
                    send(request, b"error", b"11", b"The sandbox's limit of processes is used up")
                else:
                    serve(request, fields)
    except (EOFError, ConnectionError):
        # The host closed its end, or died. The kernel ends a first process's children; we end ours.
        if os.getpid() != 1:
            do_kill_all(0)
        os._exit(0)
