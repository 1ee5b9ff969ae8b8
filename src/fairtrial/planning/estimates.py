"""How long a plan will take, one attempt after another."""

import sqlite3
from collections.abc import Container

from fairtrial.planning.plan import Cell, Plan

RECENT_RUNS = 5


def serial_seconds(plan: Plan, index: sqlite3.Connection, done: Container[int] = ()) -> float:
    def remaining(cell: Cell) -> int:
        return sum(number not in done for number in range(cell.first, cell.first + cell.size)) if done else cell.size

    return sum(count * _typical_seconds(cell, index) for cell in plan.cells if (count := remaining(cell)))


def _typical_seconds(cell: Cell, index: sqlite3.Connection) -> float:
    [mean] = index.execute(
        """SELECT sum(mean_seconds * executed) / sum(executed) FROM (
               SELECT mean_seconds, executed FROM cells
               WHERE evaluation = ? AND executed AND agent = ? ORDER BY run DESC LIMIT ?)""",
        [cell.evaluation.id, cell.agent.id, RECENT_RUNS],
    ).fetchone()
    return cell.agent.typical_seconds if mean is None else float(mean)
