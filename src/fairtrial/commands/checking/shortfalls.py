"""For `check`, an attempt that scores too little has failed, though no assertion says so."""

from collections.abc import Sequence

from msgspec.structs import replace

from fairtrial.core.measures import PASS
from fairtrial.planning.plan import Cell
from fairtrial.records.format import Attempt, Problem
from fairtrial.results.gates import bars_of
from fairtrial.running.replay import WithoutFile


class Shortfalls:
    """A score must reach its gate, or else what the reference scored on that case. With neither, it must not be 0."""

    def __init__(self) -> None:
        self._references: dict[object, dict[str, float | None]] = {}

    def as_failures(self, tried: Sequence[tuple[Cell, Attempt]]) -> list[tuple[Cell, Attempt]]:
        for cell, attempt in tried:
            if cell.agent.id == "reference" and attempt.outcome == "pass":
                self._references[_task(cell, attempt)] = attempt.scores or {}
        results = []
        for cell, attempt in tried:
            if attempt.outcome == "pass" and (why := self._shortfall(cell, attempt)):
                attempt = replace(attempt, outcome="fail", error=Problem("score", why))
            results.append((cell, attempt))
        return results

    def _shortfall(self, cell: Cell, attempt: Attempt) -> str:
        bars: list[tuple[str, float | None]] = [each for each in bars_of(cell.settings.gate).items() if each[0] != PASS]
        # What meets the gate would pass a run. A file that is taken back need only be noticed.
        if not bars or isinstance(cell.agent, WithoutFile):
            bars += self._references.get(_task(cell, attempt), {}).items()
        for name, bar in bars:
            if bar is None:
                continue
            value = (attempt.scores or {}).get(name)
            if value is None:
                return f"It has no finite score for {name}."
            if value > bar if name in attempt.lower_is_better else value < bar:
                return f"Its {name} is {value:g}, which does not reach {bar:g}."
        scores = attempt.scores or {}
        if not bars and scores and not attempt.lower_is_better and not any(scores.values()):
            return "Every score is 0."
        return ""


def _task(cell: Cell, attempt: Attempt) -> object:
    return cell.evaluation, cell.environment, cell.sandbox, attempt.case
