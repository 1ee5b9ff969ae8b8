"""Decides for each attempt of a plan whether to adopt an earlier one, regrade its work, or execute the agent.

The choice never looks at whether an attempt passed, so it cannot bias a rate.
"""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fairtrial.planning.plan import Cell
from fairtrial.records.format import Attempt, StoredVerdict
from fairtrial.records.identities import starts_afresh
from fairtrial.records.record import Record
from fairtrial.reuse.changes import WORK, Change, Changes, named
from fairtrial.reuse.history import History, Records, Row, Stored
from fairtrial.reuse.lines import Lines
from fairtrial.reuse.present import Present
from fairtrial.reuse.redrawing import REDRAWN

MOST_STALE_RUNS = 50
"""After this many with nothing to offer, older ones are not looked at."""
NOTHING_EARLIER = "no earlier attempt"
_IN_THE_CHECKING = ("judge", "evaluation", "evidence")
"""The causes of an infra error that leave the agent's work whole."""


@dataclass
class Work:
    """What an agent did in an earlier attempt."""

    attempt: Attempt
    written: frozenset[str]
    """The files of the host that its run wrote. A replay does not write them again."""
    verdicts: dict[str, StoredVerdict] = field(default_factory=dict)
    refusal: str = ""
    """Why it cannot be replayed, where that is known without trying."""


class Action(NamedTuple):
    verb: Literal["adopt", "regrade", "execute", "skip"]
    reason: str
    adopted: Attempt | None = None
    """As it is to be recorded."""
    works: Sequence[Work] = ()
    """To regrade. Each is tried in turn, until one fits."""


@dataclass
class _Search:
    """For one attempt."""

    number: int
    seen: set[str] = field(default_factory=set)
    works: dict[str, Work] = field(default_factory=dict)
    spent: set[str] = field(default_factory=set)
    """Work that lacked the evidence for today's checks, or was put aside under them."""
    reason: str = ""
    excuse: str = ""
    adopted: Action | None = None

    def action(self) -> Action:
        if self.adopted:
            return self.adopted
        if works := [work for name, work in self.works.items() if name not in self.spent]:
            return Action("regrade", self.reason, works=works)
        return Action("execute", self.excuse or NOTHING_EARLIER)


def actions_for(present: Present, index: sqlite3.Connection, resumed: Record | None = None) -> dict[int, Action]:
    """By number. Of a resumed run, only for the attempts that it still owes."""
    request = present.plan.request
    if not resumed and (request.failed or starts_afresh(request)):
        reason = f"--failed in {request.failed.run}" if request.failed else "--rerun all"
        return dict.fromkeys(range(1, present.plan.size + 1), Action("execute", reason))
    chooser = _Chooser(present, index, resumed)
    return {number: action for cell in present.plan.cells for number, action in chooser.actions(cell).items()}


def why_no_replay(present: Present, cell: Cell, attempt: Attempt) -> str:
    """As far as can be told without trying. Empty when it may work."""
    code = present.code.of(cell)
    if not attempt.turns:
        return ""
    if code.body.clock:
        return f"the body tells the time with {code.body.clock}"
    could_reach_out = cell.egress == "allow-all" or any(each.allowed for each in attempt.egress)
    if (code.on_host or could_reach_out) and code.shared:
        return f"the body uses {code.shared}, which the agent may have used too"
    return ""


def has_whole_work(attempt: Attempt) -> bool:
    if attempt.counted:
        return True
    is_in_checking = attempt.judge_failed or (attempt.error is not None and attempt.error.cause in _IN_THE_CHECKING)
    return attempt.outcome == "infra error" and is_in_checking and all(turn.finished for turn in attempt.turns)


def work_of(stored: Stored, changes: Changes) -> Work:
    sitting = changes.sitting(stored.record, stored.attempt.sitting)
    return Work(stored.attempt, sitting.written if sitting else frozenset())


def verdicts_that_hold(graded: Attempt, changed: Sequence[Change]) -> dict[str, StoredVerdict]:
    if any(change.part == "judge" for change in changed):
        return {}
    return graded.verdicts or {}


class _Chooser:
    def __init__(self, present: Present, index: sqlite3.Connection, resumed: Record | None) -> None:
        self._present, self._resumed = present, resumed
        self._history, self._changes = History(present, index), Changes(present)
        self._records = Records(present, resumed) if resumed else Records(present)
        self._lines = Lines(present, self._changes)
        self._owners: dict[str, int] = {}
        """One piece of work counts for one attempt."""
        self._fresh_starts: dict[str | None, str] = {}

    def actions(self, cell: Cell) -> dict[int, Action]:
        searches, own = {}, self._resumed.attempts if self._resumed else {}
        self._fresh_starts = self._history.fresh_starts(cell) if cell.experiment else {}
        for job in cell.jobs():
            attempt = own.get(job.number)
            if attempt is None or not attempt.counted:
                search = searches[job.case_key, job.n] = _Search(job.number)
                if attempt:
                    cause = attempt.error.cause if attempt.error else None
                    self._consider(cell, search, Row(attempt.id, attempt.case, attempt.n, attempt.outcome, cause))
        if cell.experiment and not self._present.plan.request.failed:
            self._look_back(cell, dict(searches))
        return {search.number: search.action() for search in searches.values()}

    def _look_back(self, cell: Cell, waiting: dict[tuple[str | None, int], _Search]) -> None:
        stale_runs, has_named_change = 0, False
        for earlier in self._history.earlier_cells(cell):
            if not waiting or stale_runs >= MOST_STALE_RUNS:
                return
            if not earlier.has_same_work and has_named_change:
                continue
            offers = []
            for row in self._history.rows(earlier):
                search = waiting.get((row.case, row.n))
                if search and row.id not in search.seen:
                    offers.append(self._consider(cell, search, row))
                    if search.adopted:
                        del waiting[row.case, row.n]
            stale_runs += bool(offers) and not any(offers)
            has_named_change |= bool(offers) and not earlier.has_same_work

    def _consider(self, cell: Cell, search: _Search, row: Row) -> bool:
        """Whether it is of use."""
        search.seen.add(row.id)
        if row.cause in ("decided", "replay"):
            return False
        excuse = f"earlier attempt: {row.outcome}"
        if row.outcome in ("pass", "fail", "infra error") or row.cause == REDRAWN.cause:
            graded = self._records.find(row.id)
            worked = graded and self._records.work_behind(graded)
            if graded and worked:
                excuse = self._offer(cell, search, graded, worked)
            else:
                excuse = "the record of the earlier attempt is damaged or gone"
        search.excuse = search.excuse or excuse
        return not excuse

    def _offer(self, cell: Cell, search: _Search, graded: Stored, worked: Stored) -> str:
        """Returns why it is of no use."""
        attempt, run = graded.attempt, graded.record.plan.id
        if worked.record.plan.id < self._fresh_starts.get(attempt.case, "") and worked.record is not self._resumed:
            return f"--rerun all in {self._fresh_starts[attempt.case]}"
        if self._owners.setdefault(worked.attempt.id, search.number) != search.number:
            return NOTHING_EARLIER
        if stale := [change for change in self._changes.since(cell, *worked) if change.part in WORK]:
            return f"changed: {named(stale)}"
        changed = self._changes.since(cell, *graded)
        # `regrade` keeps whatever it can replay, which `exp` may not do.
        if attempt.counted and not changed and graded.record.plan.request.kind != "regrade":
            reason = f"{attempt.outcome} in {run}, inputs unchanged"
            search.adopted = Action("adopt", reason, self._lines.adopted(graded))
            return ""
        reason = f"changed: {named(changed)}" if changed else f"earlier attempt: {attempt.outcome}"
        if attempt.counted and not changed:
            reason = f"last checked by `regrade`, in {run}"
        if not changed and attempt.error and attempt.error.cause in ("evidence", REDRAWN.cause):
            search.spent.add(worked.attempt.id)
            return reason
        if not has_whole_work(worked.attempt) or not worked.attempt.turns:
            return reason if worked.attempt.counted else f"earlier attempt: {worked.attempt.outcome}"
        why = why_no_replay(self._present, cell, worked.attempt)
        # One that depends on what this attempt did has a bearing on the others of its cell.
        if why and why_no_replay(self._present, cell, replace(worked.attempt, egress=())):
            return f"{reason}, and it cannot be replayed: {why}"
        search.reason = search.reason or reason
        work = search.works.setdefault(worked.attempt.id, work_of(worked, self._changes))
        work.refusal = why
        work.verdicts = verdicts_that_hold(attempt, changed) | work.verdicts
        return ""
