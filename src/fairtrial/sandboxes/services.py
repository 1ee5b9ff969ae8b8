"""Starts an environment's services in a sandbox, and waits until they are up."""

import asyncio
import re
import signal
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.turns import ExecResult
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.environment import Service
from fairtrial.sandboxes.health import ending_of, listening_ports, output_of, pauses
from fairtrial.sandboxes.tunnel import Connect

BOOT_SECONDS = 1800
_ASKED_TO_END = (128 + signal.SIGINT, 128 + signal.SIGTERM)
# PostgreSQL listens a moment before it takes queries, and says so with this code.
_ASK_POSTGRES = r"""
import socket, sys
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
server.sendall(b"\0\0\0\x17\0\3\0\0user\0postgres\0\0")
sys.exit(3 * (b"C57P03" in server.recv(4096)))
"""
_IS_POSTGRES = re.compile(r"postgres|pg_ctl|postmaster")


async def bring_up(box: Box, connect: Connect, services: Mapping[str, Service]) -> None:
    """Give a new sandbox its gateway, and start all that runs in it by itself. On any failure it is closed."""
    box.serve(connect)
    try:
        async with asyncio.timeout(BOOT_SECONDS):
            await box.boot()
        await start_services(box, services)
        if box.guard.own_commands or box.neighbours:
            # What they made as they started, or what a Compose file mounts, is no change of the agent's.
            await box.tracker.mark()
    except BaseException as error:
        await box.close()
        if isinstance(error, TimeoutError):
            raise InfraError(f"The containers were not up within {spell(BOOT_SECONDS)}.", cause="setup") from None
        raise


async def start_services(box: Box, services: Mapping[str, Service]) -> None:
    """One after the other, so that each may use those before it."""
    for name, service in services.items():
        if service.port in await listening_ports(box):
            raise InfraError(f"The service {name!r} cannot start: port {service.port} is taken.", cause="setup")
        process = await box.exec(service.command, env=box.variables(service.env), background=True, by_body=True)
        if why := await _why_not_up(box, service, process):
            raise InfraError(f"The service {name!r} did not come up: {why}", cause="setup")
        box.services[name] = process


@asynccontextmanager
async def services_paused(box: Box) -> AsyncIterator[None]:
    """A database recovers from files of one moment, and not from those of several."""
    paused = await box.files.channel.ask(b"stop_all") if box.services else []
    try:
        yield
    finally:
        if paused and not box.is_broken:
            await box.files.channel.ask(b"continue", *paused)


def crash_of_a_service(box: Box) -> InfraError | None:
    """An agent that was asked to may well have stopped one."""
    for name, process in box.services.items():
        if process.exit_code not in (None, 0, *_ASKED_TO_END):
            return InfraError(f"The service {name!r} broke down: {ending_of(process)}", cause="service")
    return None


async def _why_not_up(box: Box, service: Service, process: ExecResult) -> str | None:
    deadline, waiting = time.monotonic() + service.timeout, pauses()
    while lack := await _lack(box, service, process, max(1, deadline - time.monotonic())):
        # With 0 it may have left a daemon, as pg_ctl does.
        if process.exit_code:
            return ending_of(process)
        if time.monotonic() > deadline:
            return f"{lack} after {spell(service.timeout)}. {output_of(process)}".strip()
        await asyncio.sleep(next(waiting))
    return None


async def _lack(box: Box, service: Service, process: ExecResult, timeout: float) -> str | None:
    if service.port and service.port not in await listening_ports(box):
        return f"nothing listened on port {service.port}"
    if service.ready:
        result = await box.exec(service.ready, env=box.variables(service.env), timeout=timeout, by_body=True)
        return None if result.exit_code == 0 else f"`{result.command}` still failed"
    if service.port == 5432 or _IS_POSTGRES.search(process.command):
        asking = [box.python, "-I", "-S", "-c", _ASK_POSTGRES, str(service.port)]
        if (await box.exec(asking, timeout=min(timeout, 1), by_body=True)).exit_code == 3:
            return "it was still starting"
    return None
