"""Carries connections from a port inside the sandbox to the gateway on the host."""

import asyncio
import errno
import os
import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.channel import Channel

MOST_CONNECTIONS = 128
Connect = Callable[[socket.socket], Future[None]]
"""Its result is done when the connection has been served."""


def take_listener(handover: socket.socket) -> socket.socket:
    """A socket stays in the network where it was made, so the gateway can serve the sandbox with nothing between."""
    with handover:
        _, descriptors, _, _ = socket.recv_fds(handover, 1, 1)
    if not descriptors:
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    listener = socket.socket(fileno=descriptors[0])
    listener.set_inheritable(False)
    listener.setblocking(False)
    return listener


async def serve_listener(listener: socket.socket, connect: Connect) -> None:
    """Runs until it is cancelled."""
    slots = asyncio.Semaphore(MOST_CONNECTIONS)

    async def serve(connection: socket.socket) -> None:
        # An error in one connection must not end the sandbox's others.
        with suppress(Exception):
            await asyncio.shield(asyncio.wrap_future(connect(connection)))

    async with asyncio.TaskGroup() as connections:
        while await slots.acquire():
            task = connections.create_task(serve(await _next_connection(listener)))
            task.add_done_callback(lambda _: slots.release())


async def _next_connection(listener: socket.socket) -> socket.socket:
    """The loop's own `sock_accept` logs an error when a connection comes just as it is cancelled."""
    loop = asyncio.get_running_loop()
    while True:
        has_come = asyncio.Event()
        loop.add_reader(listener, has_come.set)
        # When this is cancelled, the sandbox is closing, and takes the listener off the loop itself.
        await has_come.wait()
        loop.remove_reader(listener)
        try:
            return listener.accept()[0]
        except OSError:
            # We may be out of descriptors for now.
            await asyncio.sleep(0.1)


async def serve_tunnel(channel: Channel, connect: Connect) -> None:
    """Through the guest, where it cannot pass us its listener. Runs until it is cancelled, or the sandbox stops."""
    slots = asyncio.Semaphore(MOST_CONNECTIONS)
    async with asyncio.TaskGroup() as connections:
        with suppress(InfraError, OSError):
            while await slots.acquire():
                [name] = await channel.ask(b"accept")
                task = connections.create_task(_carry(channel, name, connect))
                task.add_done_callback(lambda _: slots.release())


async def _carry(channel: Channel, name: bytes, connect: Connect) -> None:
    loop = asyncio.get_running_loop()

    async def outward() -> None:
        with suppress(InfraError, OSError):
            while data := (await channel.ask(b"recv", name))[0]:
                await loop.sock_sendall(ours, data)
        with suppress(OSError):
            ours.shutdown(socket.SHUT_WR)

    with suppress(InfraError, OSError):
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        connect(theirs)
        sending = asyncio.create_task(outward())
        try:
            with suppress(OSError):
                while data := await loop.sock_recv(ours, 2**18):
                    await channel.ask(b"send", name, data)
            await channel.ask(b"hang_up", name)
        finally:
            # The loop must stop watching the socket before its number can be used again.
            sending.add_done_callback(lambda _: ours.close())
            sending.cancel()
