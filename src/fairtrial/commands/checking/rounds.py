"""A check is several small runs, each planned from the results of those before."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from fairtrial.agents import Agent
from fairtrial.commands.checking.shortfalls import Shortfalls
from fairtrial.commands.conducting import conduct
from fairtrial.commands.session import Session
from fairtrial.planning.plan import Cell, Plan, numbered
from fairtrial.records.format import Attempt
from fairtrial.results.shapes import RunResult
from fairtrial.reuse.present import Present

Tried = tuple[Cell, Attempt]


class Rounds:
    def __init__(self, session: Session, plan: Plan) -> None:
        self.root = plan.root
        self.stopped: RunResult | None = None
        """The round that did not finish. None follows it."""
        self._session, self._plan = session, plan
        self._shortfalls = Shortfalls()

    async def play(self, cells: Sequence[Cell]) -> list[Tried]:
        if self.stopped or not cells:
            return []
        evaluations = [
            replace(planned, cells=[cell for cell in cells if cell.evaluation is planned.evaluation], comparisons=[])
            for planned in self._plan.evaluations
        ]
        plan = numbered(replace(self._plan, evaluations=[planned for planned in evaluations if planned.cells]))
        result = await conduct(self._session, Present(plan, self._session.watch), is_last=False)
        if result.stopped_by != "finished":
            self.stopped = result
            self._session.errors += result.errors
        results = (cell for evaluation in result.evaluations for cell in evaluation.cells)
        # The caller knows its own cells, and not their numbered copies.
        asked = (cell for planned in evaluations for cell in planned.cells)
        tried = [(cell, attempt) for cell, ran in zip(asked, results, strict=True) for attempt in ran.attempts]
        return self._shortfalls.as_failures(tried)


def once(cell: Cell, agent: Agent, **fields: Any) -> Cell:
    return replace(cell, agent=agent, runs=1, sequential=False, gate="all", **fields)


def again(tried: Tried, agent: Agent, **fields: Any) -> Cell:
    """The same case, for another agent."""
    cell, attempt = tried
    cases = [case for case in cell.cases or () if str(case["key"]) == attempt.case]
    return once(cell, agent, cases=cases or None, **fields)
