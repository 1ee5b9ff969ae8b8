"""Joins this process's own streams to a command in a sandbox."""

import asyncio
import fcntl
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from fairtrial.core import secrets
from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.channel import Channel

STDIN, STDOUT, STDERR = 0, 1, 2
_STREAMS = {b"stdout": STDOUT, b"stderr": STDERR}


@contextmanager
def terminal_restored() -> Iterator[None]:
    """Put this around the event loop, which a signal may leave from any of its tasks."""
    settings = termios.tcgetattr(STDIN) if os.isatty(STDIN) else None
    try:
        yield
    finally:
        with suppress(termios.error):  # The window has been closed.
            if settings and settings != termios.tcgetattr(STDIN):
                termios.tcsetattr(STDIN, termios.TCSADRAIN, settings)


async def attach(box: Box, argv: Sequence[str], in_terminal: bool) -> int:
    """Returns the command's exit code."""
    channel, loop, env, size = box.files.channel, asyncio.get_running_loop(), box.env, b""
    if in_terminal:
        env, size = {"TERM": os.environ.get("TERM", "xterm"), **env}, _size()
    variables = "\0".join(f"{name}={value}" for name, value in env.items())
    await channel.ask(b"attach", os.fsencode(variables), size, *map(os.fsencode, argv))
    if in_terminal:
        # Ctrl-C and Ctrl-Z are now bytes like any other, for the terminal inside to act on.
        tty.setraw(STDIN, termios.TCSADRAIN)
        loop.add_signal_handler(signal.SIGWINCH, lambda: channel.send(b"resize", _size()))
    threading.Thread(target=_pass_input, args=(channel, loop, in_terminal), daemon=True).start()
    try:
        return await _pass_output(channel)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    finally:
        loop.remove_signal_handler(signal.SIGWINCH)


def _size() -> bytes:
    return fcntl.ioctl(STDOUT, termios.TIOCGWINSZ, bytes(8))


def _pass_input(channel: Channel, loop: asyncio.AbstractEventLoop, in_terminal: bool) -> None:
    def send(data: bytes) -> None:
        asyncio.run_coroutine_threadsafe(channel.ask(b"type", data), loop).result()

    with suppress(OSError, InfraError, CancelledError):
        with suppress(OSError):
            while select.select([STDIN], [], []) and (data := os.read(STDIN, 2**16)):
                send(data)
        if not in_terminal:
            send(b"")


async def _pass_output(channel: Channel) -> int:
    held = dict.fromkeys(_STREAMS, b"")
    while True:
        name, data, has_more = await channel.ask(b"listen")
        if name == b"exit":
            for name, rest in held.items():
                _write(_STREAMS[name], rest)
            return int(data)
        data = secrets.mask_bytes(held[name] + data)
        # A secret may lie across two reads.
        end = max(0, len(data) - secrets.longest()) if has_more else len(data)
        held[name] = data[end:]
        _write(_STREAMS[name], data[:end])


def _write(stream: int, data: bytes) -> None:
    while data:
        select.select([], [stream], [])
        with suppress(BlockingIOError):
            data = data[os.write(stream, data) :]
