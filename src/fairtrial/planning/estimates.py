"""What a plan will take and cost, going by earlier runs, and what its comparisons can show."""

import sqlite3
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from fairtrial.core.measures import PASS
from fairtrial.core.turns import Data
from fairtrial.planning.contests import Contest, widest_contests
from fairtrial.planning.plan import Cell, Plan

RECENT_RUNS = 5


class Prospect(Data):
    """Of one comparison, before anything is spent."""

    evaluations: list[str]
    control: str
    variants: list[str]
    on: str
    detectable_lift: float | None
    """What it finds four times in five: in pass rate, or for a score in standard deviations. None if it finds none."""
    attempts: int
    """Those that are still to be executed, at most."""
    is_sequential: bool
    usd: float | None
    """None when no earlier run tells."""


class Forecast(NamedTuple):
    seconds: float
    """One attempt after another."""
    prospects: list[Prospect] = []


def forecast(plan: Plan, index: sqlite3.Connection, done: Container[int] = ()) -> Forecast:
    remaining = {cell: sum(number not in done for number in cell.numbers) if done else cell.size for cell in plan.cells}
    seconds = sum(count * _typical_seconds(cell, index) for cell, count in remaining.items() if count)
    return Forecast(seconds, [_prospect(contest, remaining, index) for contest in widest_contests(plan)])


def _prospect(contest: Contest, remaining: dict[Cell, int], index: sqlite3.Connection) -> Prospect:
    from fairtrial.inference.sizes import detectable_lift

    group, controls = contest.group, contest.controls
    cells = [*controls, *(cell for variants in contest.variants for cell in variants)]
    is_sequential = any(cell.sequential for cell in controls)
    runs = min(cell.runs for cell in controls)
    lift = detectable_lift(contest.cases, runs, len(group.variants), is_sequential)
    prices = [(remaining[cell], _typical_usd(cell, index)) for cell in cells if remaining[cell]]
    labels = [controls[0].label, *(cell.label for cell in contest.variants[0])] if len(controls) == 1 else group.arms
    return Prospect(
        evaluations=list(dict.fromkeys(cell.evaluation.id for cell in controls)),
        control=labels[0],
        variants=labels[1:],
        on=group.on,
        # A pass rate's standard deviation is at most a half.
        detectable_lift=lift and round(lift if group.on == PASS else 2 * lift, 3),
        attempts=sum(remaining[cell] for cell in cells),
        is_sequential=is_sequential,
        usd=None if any(usd is None for _, usd in prices) else sum(count * (usd or 0) for count, usd in prices),
    )


def _typical_seconds(cell: Cell, index: sqlite3.Connection) -> float:
    mean = _recent_mean(index, "mean_seconds", cell.agent.id, cell.evaluation.id)
    return cell.agent.typical_seconds if mean is None else mean


def _typical_usd(cell: Cell, index: sqlite3.Connection) -> float | None:
    """For an evaluation that has not run yet, what the same agent has cost on others."""
    mean = _recent_mean(index, "mean_usd", cell.agent.id, cell.evaluation.id)
    return _recent_mean(index, "mean_usd", cell.agent.id, None) if mean is None else mean


@lru_cache
def _recent_mean(index: sqlite3.Connection, column: str, agent: str, evaluation: str | None) -> float | None:
    same_evaluation = "evaluation = :evaluation AND" if evaluation else ""
    [mean] = index.execute(
        f"""SELECT sum({column} * executed) / sum(executed) FROM (
                SELECT {column}, executed FROM cells
                WHERE {same_evaluation} executed AND agent = :agent AND {column} IS NOT NULL
                ORDER BY run DESC LIMIT {RECENT_RUNS})""",
        {"evaluation": evaluation, "agent": agent},
    ).fetchone()
    return None if mean is None else float(mean)
