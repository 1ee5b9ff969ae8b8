"""Some agents do not end a turn while a command runs in their background, and a server there would run for ever."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from fairtrial.agents.conversation import Conversation
from fairtrial.agents.evidence.dialect import Dialect
from fairtrial.core.calling import cancel
from fairtrial.core.events import Logged

T = TypeVar("T")
IDLE_SECONDS = 10
IDLE_CPU_SECONDS = 0.3
"""In that time. A script that starts a server of its own and works with it uses more."""


async def unless_left_idle(turn: Coroutine[Any, Any, T], dialect: Dialect, conversation: Conversation) -> T | None:
    """None when the model has ended its turn, and the agent only waits on idle servers. They are left running."""
    if not dialect.waits_for_jobs:
        return await turn
    box = await conversation.box()
    working, watching = asyncio.create_task(turn), asyncio.create_task(_until_idle(conversation))
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        watching.result()
        why = f"The agent had waited on idle servers for {IDLE_SECONDS} seconds, so its turn was ended. They go on."
        conversation.emit(Logged("agent", why))
        with box.sparing_servers():
            await cancel(working)
        return None
    finally:
        await cancel(working, watching)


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
