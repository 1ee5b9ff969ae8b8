"""Which attempt starts next."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from fairtrial.planning.plan import Cell, Job, Plan, Planned
from fairtrial.results.sequential import FEWEST_TO_COMPARE, first_decision

Passes = Mapping[int, bool | None]
"""By number, each attempt that has ended: whether it passed, or None if it is not counted."""


class Queue:
    def __init__(
        self, plan: Plan, ended: Passes, not_needed: Callable[[Job], None], reruns: Sequence[int] = ()
    ) -> None:
        self._ended = ended
        self._sources = deque(source for each in plan.evaluations for source in _sources(each, ended, not_needed))
        self._sources.append(map(plan.job, reruns))

    def next(self) -> Job | None:
        """None when nothing can start until another attempt has ended."""
        position = 0
        while position < len(self._sources):
            for job in self._sources[position]:
                if job is None:
                    position += 1
                    break
                if job.number not in self._ended:
                    return job
            else:
                del self._sources[position]
        return None


def already_decided(plan: Plan, ended: Passes) -> list[int]:
    """The attempts that these results alone make needless."""
    needless: list[int] = []
    queue = Queue(plan, ended, lambda job: needless.append(job.number))
    while queue.next():
        pass
    return needless


def _sources(planned: Planned, ended: Passes, not_needed: Callable[[Job], None]) -> Iterator[Iterator[Job | None]]:
    fixed = [cell for cell in planned.cells if not cell.sequential]
    for group in planned.comparisons:
        control, *variants = (planned.cells[position] for position in (group.control, *group.variants))
        if control.sequential:
            yield _until_decided(control, variants, ended, not_needed)
    yield (job for n in range(1, max((cell.runs for cell in fixed), default=0) + 1) for job in _round(fixed, n))


def _round(cells: Sequence[Cell], n: int) -> Iterator[Job]:
    """The cells take turns, and take turns to go first, so that a slow hour falls on all of them alike."""
    sizes = deque((cell, cell.case_count if n <= cell.runs else 0) for cell in cells)
    sizes.rotate(1 - n)
    for case in range(max(size for _, size in sizes)):
        for cell, size in sizes:
            if case < size:
                yield cell.job(case, n)
        sizes.rotate(-1)


def _until_decided(
    control: Cell, variants: list[Cell], ended: Passes, not_needed: Callable[[Job], None]
) -> Iterator[Job | None]:
    """A round starts only when all before it are in. Quick attempts must not decide ahead of slow ones."""
    cases, undecided = range(control.case_count), list(variants)
    pending: list[Job] = []

    def is_decided(variant: Cell, rounds: int) -> bool:
        outcomes = [
            [(ended[control.job(case, n).number], ended[variant.job(case, n).number]) for case in cases]
            for n in range(1, rounds + 1)
        ]
        return first_decision(outcomes, control.runs, len(variants)) is not None

    for n in range(1, control.runs + 1):
        if (n - 1) * len(cases) >= FEWEST_TO_COMPARE:
            while pending := [job for job in pending if job.number not in ended]:
                yield None
            undecided = [variant for variant in undecided if not is_decided(variant, n - 1)]
        needed = [control, *undecided] if undecided else []
        for job in _round([control, *variants], n):
            if job.cell in needed:
                pending.append(job)
                yield job
            elif job.number not in ended:
                not_needed(job)
