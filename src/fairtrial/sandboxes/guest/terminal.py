"""Runs one command for a person: in a terminal, or with its streams passed on as they come."""

from __future__ import annotations

import os
import select
import sys

from .processes import spawn, variables_in

# The leader of a process group cannot start a session, so its child does.
IN_TERMINAL = b"""
import fcntl, os, signal, sys, termios
if os.fork():
    status = os.wait()[1]
    os._exit(128 + (status & 127) if status & 127 else status >> 8)
os.setsid()
terminal = os.open(sys.argv[1], os.O_RDWR)
fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
for stream in range(3):
    os.dup2(terminal, stream)
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])
"""
MOST_LAST_READS = 300
"""After the command's exit. What it left running may never stop writing."""


class Attached:
    keyboard = ended = -1
    outputs: dict[int, bytes] = {}
    last_reads = 0


def do_attach(request: int, env: bytes, size: bytes, *argv: bytes) -> list[bytes]:
    """With a size, in a terminal."""
    variables = variables_in(env)
    if not size:
        Attached.keyboard, stdout, stderr, Attached.ended = spawn(request, list(argv), variables)
        Attached.outputs = {stdout: b"stdout", stderr: b"stderr"}
        return []
    # Their end stays open here too, since ours cannot be read while nobody has it.
    Attached.keyboard, theirs = os.openpty()
    do_resize(request, size)
    python = [os.fsencode(sys.executable), b"-I", b"-S", b"-c", IN_TERMINAL, os.fsencode(os.ttyname(theirs))]
    _, _, stderr, Attached.ended = spawn(request, [*python, *argv], variables)
    Attached.outputs = {Attached.keyboard: b"stdout", stderr: b"stderr"}
    return []


def do_resize(_: int, size: bytes) -> list[bytes]:
    import fcntl
    import termios

    fcntl.ioctl(Attached.keyboard, termios.TIOCSWINSZ, size)
    return []


def do_type(_: int, data: bytes) -> list[bytes]:
    """No data ends the input."""
    if not data:
        os.close(Attached.keyboard)
    while data:
        data = data[os.write(Attached.keyboard, data) :]
    return []


def do_listen(_: int) -> list[bytes]:
    """Waits for a stream's name, its next bytes and whether more are ready. At the end, "exit" and the code."""
    while True:
        ready = select.select([*Attached.outputs, Attached.ended], [], [])[0]
        if Attached.ended in ready:
            Attached.last_reads += 1
            ready = select.select(list(Attached.outputs), [], [], 0)[0]
            if not ready or Attached.last_reads > MOST_LAST_READS:
                return [b"exit", os.read(Attached.ended, 16), b""]
        stream = ready[0]
        # To the back, so that a busy stream does not starve the other.
        name = Attached.outputs.pop(stream)
        if chunk := os.read(stream, 2**16):
            Attached.outputs[stream] = name
            return [name, chunk, b"more" if select.select([stream], [], [], 0)[0] else b""]
