"""Whether a replay is refused can depend on what the agent did, and so on whether it passed.

Executing only the refused attempts would then give one kind of result a second draw, and bias the rate.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from fairtrial.planning.plan import Cell, Job, Plan
from fairtrial.records.format import Attempt, Problem

REDRAWN = Problem("redrawn", "Its regrade was put aside, since attempts like it could not be replayed.")
FEWEST_FOR_A_RATE = 8
LARGEST_SHARE = 0.05
"""Of an experiment's regrades. Drawing fewer again cannot move its rate by more than that."""
FEWEST_FOR_A_PATTERN = 5


def to_redraw(plan: Plan, attempts: Mapping[int, Attempt], refused: Collection[int]) -> Iterator[Job]:
    """The regraded attempts to execute too. An effect pools an experiment's evaluations, so they are taken together."""
    by_experiment: dict[object, list[Cell]] = {}
    for cell in plan.cells:
        by_experiment.setdefault(cell.experiment, []).append(cell)
    for cells in by_experiment.values():
        yield from _among(cells, attempts, refused)


def _among(cells: Sequence[Cell], attempts: Mapping[int, Attempt], refused: Collection[int]) -> list[Job]:
    regraded: list[Job] = []
    in_the_same_case: list[Job] = []
    by_chance = 0
    for cell in cells:
        for _, group in groupby(cell.jobs(), lambda job: job.case_key):
            jobs = list(group)
            kept = [job for job in jobs if _is_regraded(attempts.get(job.number))]
            count = sum(job.number in refused for job in jobs)
            regraded += kept
            if count:
                in_the_same_case += kept
            # When many attempts of a case are all refused, the task is the cause.
            if kept or count < FEWEST_FOR_A_PATTERN:
                by_chance += count
    total = len(regraded) + by_chance
    return regraded if total >= FEWEST_FOR_A_RATE and by_chance > LARGEST_SHARE * total else in_the_same_case


def _is_regraded(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.counted and bool(attempt.regraded_from) and not attempt.carried_from
