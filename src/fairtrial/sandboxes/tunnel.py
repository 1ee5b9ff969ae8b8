"""Carries connections from a port inside the sandbox to the gateway on the host."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.channel import Channel

MOST_CONNECTIONS = 128
Connect = Callable[[socket.socket], None]


async def serve_tunnel(channel: Channel, connect: Connect) -> None:
    """Runs until it is cancelled, or the sandbox stops."""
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
