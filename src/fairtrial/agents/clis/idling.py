"""Some agents do not end a turn while a command runs in their background, and a server there would run for ever."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from fairtrial.agents.conversation import Conversation
from fairtrial.agents.evidence.dialect import Dialect

T = TypeVar("T")
IDLE_SECONDS = 3.0
IDLE_CPU_SECONDS = 0.1
"""In that time. Tests that start a server of their own use more."""


async def unless_left_idle(turn: Coroutine[Any, Any, T], dialect: Dialect, conversation: Conversation) -> T | None:
    """None when the model has ended its turn, and the agent only waits on idle servers. They are left running."""
    if not dialect.waits_for_jobs:
        return await turn
    box = await conversation.box()
    working, watching = asyncio.create_task(turn), asyncio.create_task(_until_idle(conversation))
    spared_servers = box.spares_servers
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        box.spares_servers = True
        return watching.result()
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.gather(working, watching, return_exceptions=True)
        box.spares_servers = spared_servers


async def _until_idle(conversation: Conversation) -> None:
    box, route = await conversation.box(), conversation.resources.route()
    since, calls, used = time.monotonic(), 0, 0.0
    while time.monotonic() < since + IDLE_SECONDS:
        await asyncio.sleep(0.5)
        turn = conversation.evidence.traffic.read()
        has_ended = turn.stop == "end" and all(each.event.stop != "tool_use" for each in turn.last.values())
        now_used = await box.cpu_of_background_servers() if has_ended and not route.is_busy else None
        if now_used is None or len(route.exchanges) != calls or abs(now_used - used) > IDLE_CPU_SECONDS:
            since, calls, used = time.monotonic(), len(route.exchanges), now_used or 0.0
