"""The run without the agent's work. It serves every attempt that asks the same of the same environment."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from fairtrial.grading.reports import Run

_MOST_KEPT = 64


@dataclass
class _Control:
    run: Run | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


_controls: dict[object, _Control] = {}


async def shared_control(key: object, make: Callable[[], Awaitable[Run]]) -> Run:
    if key not in _controls:
        if len(_controls) >= _MOST_KEPT:
            del _controls[next(iter(_controls))]
        _controls[key] = _Control()
    control = _controls[key]
    # If the attempt that runs it is cancelled, the next in line runs it.
    async with control.turn:
        control.run = control.run or await make()
    return control.run
