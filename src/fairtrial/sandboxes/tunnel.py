"""Carries connections from a port inside the sandbox to the gateway on the host."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.channel import Channel

MOST_CONNECTIONS = 128
Connect = Callable[[socket.socket], Future[None]]
"""Its result is done when the connection has been served."""


async def serve_tunnel(channel: Channel, connect: Connect) -> None:
    """Runs until it is cancelled, or the sandbox stops."""
    if channel.guest.handover:
        _, [listener], _, _ = socket.recv_fds(channel.guest.handover, 1, 1, socket.MSG_CMSG_CLOEXEC)
        await _accept(socket.socket(fileno=listener), connect)
    else:
        await _relay(channel, connect)


async def _accept(listener: socket.socket, connect: Connect) -> None:
    """A socket stays in the network where it was made, so the gateway can serve the sandbox with nothing between."""
    slots = asyncio.Semaphore(MOST_CONNECTIONS)
    listener.setblocking(False)
    with listener:
        while await slots.acquire():
            served = asyncio.wrap_future(connect(await _next_connection(listener)))
            asyncio.gather(served, return_exceptions=True).add_done_callback(lambda _: slots.release())


async def _next_connection(listener: socket.socket) -> socket.socket:
    """The loop's own `sock_accept` logs an error when a connection comes just as it is cancelled."""
    loop = asyncio.get_running_loop()
    while True:
        has_come = asyncio.Event()
        loop.add_reader(listener, has_come.set)
        try:
            await has_come.wait()
        finally:
            loop.remove_reader(listener)
        try:
            return listener.accept()[0]
        except OSError:
            # We may be out of descriptors for now.
            await asyncio.sleep(0.1)


async def _relay(channel: Channel, connect: Connect) -> None:
    """Through the guest, where no descriptor can be passed, as from a container."""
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
