"""What Node may ask on behalf of an attempt. Each is a call on the same `c` or `ctx` that Python code is given."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from fairtrial.authoring.suites import Case
from fairtrial.core.callers import Place, foreign_caller
from fairtrial.frontends.typescript import assertions, own_clients
from fairtrial.frontends.typescript.attempts import NodeAttempt
from fairtrial.frontends.typescript.spelling import camel_cased, split
from fairtrial.frontends.typescript.values import Form

_AWAITED = ("send", "resume", "exec", "read_file", "read_bytes", "write_file", "upload", "run_tests", "judge")
_NO_PLACE = Place("<unknown>", 0)


def _call(attempt: NodeAttempt, receiver: str, method: str, given: tuple[Any, ...]) -> tuple[Any, dict[str, Any]]:
    """Returns its result, and its keyword arguments."""
    function = getattr(attempt.c if receiver == "c" else attempt.live.ctx, method)
    arguments, keywords = split(function, f"{receiver}.{camel_cased(method)}", attempt.from_json(list(given)))
    # Without a place, the engine would search its whole stack for a caller that is not there.
    token = foreign_caller.set(foreign_caller.get() or _NO_PLACE)
    try:
        return function(*arguments, **keywords), keywords
    finally:
        foreign_caller.reset(token)


async def _awaited(method: str, attempt: NodeAttempt, receiver: str, *given: Any) -> Any:
    work, keywords = _call(attempt, receiver, method, given)
    result = await work
    return attempt.held.background(result) if keywords.get("background") else attempt.held.to_json(result)


def _at_once(method: str, attempt: NodeAttempt, receiver: str, *given: Any) -> None:
    _call(attempt, receiver, method, given)


async def _model(attempt: NodeAttempt, receiver: str, *given: Any) -> dict[str, str]:
    access = await _call(attempt, receiver, "model", given)[0]
    return {"baseUrl": access.base_url, "apiKey": access.api_key}


def _case(attempt: NodeAttempt, receiver: str) -> Any:
    case = attempt.live.ctx.case
    return attempt.held.to_json({**case, "id": case.id, "params": case.params} if isinstance(case, Case) else case)


def _environment(attempt: NodeAttempt, receiver: str) -> dict[str, str]:
    environment = attempt.live.ctx.environment
    return {"name": environment.name, "rules": environment.rules}


def _read(attempt: NodeAttempt, form: Form, field: str, *given: str) -> Any:
    result = attempt.read(form)
    if field == "includes":
        return given[0] in result
    return attempt.held.to_json(bool(result) if field == "ok" else getattr(result, field))


def _listen(attempt: NodeAttempt) -> None:
    loop = asyncio.get_running_loop()
    attempt.live.ctx.signal.listen(lambda: loop.call_soon_threadsafe(attempt.abort))


OF_AN_ATTEMPT: dict[str, Callable[..., Any]] = {
    **{method: partial(_awaited, method) for method in _AWAITED},
    "score": partial(_at_once, "score"),
    "observe": partial(_at_once, "observe"),
    "model": _model,
    "case": _case,
    "environment": _environment,
    "flags": lambda attempt, receiver: attempt.held.to_json(attempt.live.ctx.flags),
    "turns": lambda attempt, receiver: attempt.held.to_json(attempt.live.ctx.history),
    "read": _read,
    "listen": _listen,
    "expect": assertions.expect,
    "go_on": assertions.go_on,
    "look_up": assertions.look_up,
    "asserted": assertions.asserted,
    "connected": own_clients.connected,
    "next_try": own_clients.next_try,
    "gave_up": own_clients.gave_up,
    "streamed": own_clients.streamed,
    "stream_waits": own_clients.stream_waits,
    "stream_broke": own_clients.stream_broke,
}
