"""The options of an adapter that may be a function of `ctx`, and so differ from case to case."""

import inspect
from collections.abc import Callable
from typing import Any

from fairtrial.agents.context import AgentContext, refusing_calls_on_ctx
from fairtrial.core.calling import accepts
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.values import fresh


class Option:
    def __init__(self, option: str, given: Any, may_give_none: bool = False) -> None:
        if callable(given) and not accepts(given, 1):
            raise UsageError(f"A function for {option}= must take (ctx), and {given!r} does not.")
        self._option, self._given, self._may_give_none = option, given, may_give_none
        self.reads_ctx = callable(given)

    async def value(self, ctx: AgentContext) -> Any:
        if not self.reads_ctx:
            return fresh(self._given)
        value = await call_option(self._option, self._given, ctx)
        if value is None and not self._may_give_none:
            raise InfraError(f"The function for {self._option}= returned nothing.", cause="setup")
        return value


async def call_option(option: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function is part of the evaluation, so its exception says nothing of the agent."""
    try:
        # On the event loop, so that async tools can use what it opens, such as a SQLite connection.
        with refusing_calls_on_ctx():
            value = function(*arguments)
        return await value if inspect.isawaitable(value) else value
    except InfraError:
        raise
    except Exception as error:
        raise InfraError(f"The function for {option}= raised {summary_of(error)}", cause="setup") from error
