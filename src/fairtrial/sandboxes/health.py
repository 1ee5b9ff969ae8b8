"""Tells when something that was started in a sandbox is ready."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from fairtrial.core.durations import spell
from fairtrial.core.text import clip
from fairtrial.core.turns import ExecResult

if TYPE_CHECKING:
    from fairtrial.sandboxes.box import Box

_LISTENING = re.compile(rb"(?m)^\s*\d+: (?!0B00007F)\w+:(\w+) \S+ 0A ")
"""But for Docker's own name server, at 127.0.0.11."""


class HealthCheck(msgspec.Struct, frozen=True):
    """With the meaning that Docker gives these fields."""

    command: str | Sequence[str]
    interval: float = 30
    timeout: float = 30
    start_period: float = 0
    start_interval: float = 5
    retries: int = 3


def pauses(longest: float = 0.5) -> Iterator[float]:
    """Most things are up in a moment, and none should be asked without rest."""
    pause = 0.02
    while True:
        yield min(pause, longest)
        pause = min(pause * 1.3, 5)


async def why_unhealthy(box: "Box", check: HealthCheck, process: ExecResult | None = None) -> str | None:
    """It asks more often than the check says, and gives up no sooner. `process` is the one that must be up."""
    began, failures = time.monotonic(), 0
    waiting = pauses(min(check.interval, check.start_interval, 1))
    while True:
        is_counted = time.monotonic() - began >= check.start_period
        try:
            result = await box.exec(check.command, timeout=check.timeout, by_body=True, has_shell=False)
        except OSError as error:
            return f"its health check could not be run: {error.strerror}"
        if result.exit_code == 0:
            return None
        if process is not None and process.exit_code is not None:
            return ending_of(process)
        failures += is_counted
        waited = time.monotonic() - began
        if failures >= check.retries and waited >= check.start_period + check.interval * check.retries:
            return (
                f"its health check `{result.command}` still failed after {spell(waited)}. {output_of(result)}".strip()
            )
        await asyncio.sleep(next(waiting))


async def listening_ports(box: "Box") -> set[int]:
    """Without connecting, which a server may count or take only once."""
    tables = await box.files.contents(["/proc/net/tcp", "/proc/net/tcp6"], 2**20)
    return {int(port, 16) for table in tables.values() for port in _LISTENING.findall(table)}


def ending_of(process: ExecResult) -> str:
    return f"it exited with {process.exit_code}. {output_of(process)}".strip()


def output_of(result: ExecResult) -> str:
    return clip(f"{result.stdout}\n{result.stderr}".strip(), 2000)
