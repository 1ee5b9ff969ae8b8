"""Which attempt starts next."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.planning.contests import Contest, contests
from fairtrial.planning.plan import Cell, Job, Plan
from fairtrial.records.format import Attempt

Ended = Mapping[int, Attempt]
"""By number, each attempt that will not run again in this sitting."""


class Queue:
    def __init__(
        self,
        plan: Plan,
        ended: Ended,
        not_needed: Callable[[Job], None],
        reruns: Sequence[int],
        cells: Collection[Cell],
    ) -> None:
        self._ended, self._cells = ended, set(cells)
        self._sources = deque(_sources(plan, ended, not_needed))
        self._sources.append(map(plan.job, reruns))

    def next(self) -> Job | None:
        """None when nothing can start until another attempt has ended."""
        position = 0
        while position < len(self._sources):
            for job in self._sources[position]:
                if job is None:
                    position += 1
                    break
                if job.number not in self._ended and job.cell in self._cells:
                    return job
            else:
                del self._sources[position]
        return None


def already_decided(plan: Plan, ended: Ended) -> list[int]:
    """The attempts that these results alone make needless."""
    needless: list[int] = []
    queue = Queue(plan, ended, lambda job: needless.append(job.number), (), plan.cells)
    while queue.next():
        pass
    return needless


def _sources(plan: Plan, ended: Ended, not_needed: Callable[[Job], None]) -> Iterator[Iterator[Job | None]]:
    sequential: dict[object, list[Contest]] = {}
    for contest in contests(plan):
        if contest.controls[0].sequential:
            sequential.setdefault(contest.controls[0].evaluation, []).append(contest)
    for planned in plan.evaluations:
        for contest in sequential.get(planned.evaluation, ()):
            yield _until_decided(contest, ended, not_needed)
        yield _all_rounds([cell for cell in planned.cells if not cell.sequential])


def _all_rounds(cells: Sequence[Cell]) -> Iterator[Job]:
    for n in range(1, max((cell.runs for cell in cells), default=0) + 1):
        yield from _round(cells, n)


def _round(cells: Sequence[Cell], n: int) -> Iterator[Job]:
    """The cells take turns, and take turns to go first, so that a slow hour falls on all of them alike."""
    sizes = deque((cell, cell.case_count if n <= cell.runs else 0) for cell in cells)
    sizes.rotate(1 - n)
    for case in range(max(size for _, size in sizes)):
        for cell, size in sizes:
            if case < size:
                yield cell.job(case, n)
        sizes.rotate(-1)


def _until_decided(contest: Contest, ended: Ended, not_needed: Callable[[Job], None]) -> Iterator[Job | None]:
    """A round starts only when all before it are in. Quick attempts must not decide ahead of slow ones."""
    from fairtrial.results.looks import Looks, rounds_for_gates

    most = contest.controls[0].runs
    fewest = rounds_for_gates((cell.gate, cell.case_count) for cells in contest.variants for cell in cells)
    undecided = {position: Looks(contest.group, most, fewest) for position in range(len(contest.group.variants))}
    pending: list[int] = []
    for n in range(1, most + 1):
        if (n - 1) * contest.cases >= FEWEST_TO_COMPARE:
            while pending:
                if pending[-1] in ended:
                    pending.pop()
                else:
                    yield None
            for position, looks in list(undecided.items()):
                while looks.rounds < n - 1:
                    looks.add([(ended[one], ended[other]) for one, other in _pairs(contest, position, looks.rounds)])
                if looks.is_decided:
                    del undecided[position]
        for control, variants in zip(contest.controls, contest.variants, strict=True):
            needed = {control, *(variants[position] for position in undecided)} if undecided else set()
            for job in _round([control, *variants], n):
                if job.cell in needed:
                    pending.append(job.number)
                    yield job
                elif job.number not in ended:
                    not_needed(job)


def _pairs(contest: Contest, position: int, earlier_rounds: int) -> Iterator[tuple[int, int]]:
    """The numbers of the next round's attempts."""
    for control, variants in zip(contest.controls, contest.variants, strict=True):
        ours, theirs = (cell.numbers[earlier_rounds :: cell.runs] for cell in (control, variants[position]))
        yield from zip(ours, theirs, strict=True)
