"""Whether a replay is refused can depend on what the agent did, and so on whether it passed.

Executing only the refused attempts would then give one kind of result a second draw, and bias the rate.
"""

from collections.abc import Collection, Mapping
from itertools import groupby

from fairtrial.planning.plan import Cell, Job
from fairtrial.records.format import Attempt, Problem

REDRAWN = Problem("redrawn", "Its regrade was put aside, since attempts like it could not be replayed.")
FEWEST_FOR_A_RATE = 8
LARGEST_SHARE = 0.05
"""Of a cell's attempts. Drawing fewer again cannot move its rate by more than that."""


def to_redraw(cell: Cell, attempts: Mapping[int, Attempt], refused: Collection[int]) -> list[Job]:
    """The regraded attempts of each case that has a refused one, or all of them when many lone attempts are refused."""
    regraded: list[Job] = []
    beside: list[Job] = []
    picked = 0
    for _, group in groupby(cell.jobs(), lambda job: job.case_key):
        jobs = list(group)
        kept = [job for job in jobs if _is_regraded(attempts.get(job.number))]
        count = sum(job.number in refused for job in jobs)
        regraded += kept
        if count:
            beside += kept
        # With several attempts, a case shows by itself whether chance is the cause, and is drawn again as a whole.
        if cell.runs == 1:
            picked += count
    total = len(regraded) + picked
    return regraded if total >= FEWEST_FOR_A_RATE and picked > LARGEST_SHARE * total else beside


def _is_regraded(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.counted and bool(attempt.regraded_from) and not attempt.carried_from
