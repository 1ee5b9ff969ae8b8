"""Qwen Code's limits on one run. It does not keep them as an ACP server, and an attempt past one of them would pass."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any

from fairtrial.agents.clis.options import flags_and_values
from fairtrial.agents.clis.settings_files import Settings, leaves
from fairtrial.agents.evidence.traffic import MAIN, Traffic
from fairtrial.core.calling import cancel
from fairtrial.core.errors import AgentError, UsageError
from fairtrial.core.turns import Reply

Limits = dict[str, int]
"""By the name of the setting."""

_TURNS, _TOOL_CALLS, _TIME = "model.maxSessionTurns", "model.maxToolCalls", "model.maxWallTimeSeconds"
_FLAGS = {"--max-session-turns": _TURNS, "--max-tool-calls": _TOOL_CALLS, "--max-wall-time": _TIME}
_NONE = "-1"


def limits_in(settings: Settings, args: Sequence[str]) -> Limits:
    given = {name: str(value) for name, value in leaves(settings) if name in _FLAGS.values()}
    given |= {_FLAGS[flag]: value for flag, value in flags_and_values(args) if flag in _FLAGS}
    given = {name: value for name, value in given.items() if value != _NONE}
    if _TIME in given:
        raise UsageError(f"Qwen Code does not keep to --max-wall-time or {_TIME} as an ACP server. Use timeout=.")
    for name, value in given.items():
        if not value.isdecimal():
            raise UsageError(f"Qwen Code's {name} must be a whole number, not {value!r}.")
    return {name: int(value) for name, value in given.items()}


async def within(limits: Limits, turn: Coroutine[Any, Any, Reply], traffic: Traffic) -> Reply:
    """Ends a turn that goes past one, as Qwen Code does when it is run by hand."""
    if not limits:
        return await turn
    working = asyncio.create_task(turn)
    try:
        while not working.done():
            await asyncio.wait([working], timeout=0.1)
            _check(limits, traffic)
        return working.result()
    finally:
        await cancel(working)


def _check(limits: Limits, traffic: Traffic) -> None:
    asked_at = [each.at for each in traffic.read().messages if each.tool_call and each.tool_call.agent == MAIN]
    # Each reply with tool calls is followed by one more model call.
    used = {_TURNS: len(set(asked_at)) + 1, _TOOL_CALLS: len(asked_at)}
    for name, limit in limits.items():
        if used[name] > limit:
            raise AgentError(f"qwen-code went past its {name} of {limit}.")
