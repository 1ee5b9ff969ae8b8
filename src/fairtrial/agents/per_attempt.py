"""The options of an adapter that may be a function of `ctx`, and so differ from case to case."""

from typing import Any

from fairtrial.agents.context import AgentContext
from fairtrial.core.calling import accepts, call
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.values import fresh


class PerAttempt:
    def __init__(self, option: str, given: Any) -> None:
        if callable(given) and not accepts(given, 1):
            raise UsageError(f"A function for {option}= must take (ctx), and {given!r} does not.")
        self._option, self._given = option, given
        self.reads_ctx = callable(given)

    async def value(self, ctx: AgentContext) -> Any:
        """The function is part of the evaluation, so its exception says nothing of the agent."""
        if not self.reads_ctx:
            return fresh(self._given)
        try:
            return await call(self._given, ctx)
        except InfraError:
            raise
        except Exception as error:
            raise InfraError(f"The function for {self._option}= raised {summary_of(error)}", cause="setup") from error
