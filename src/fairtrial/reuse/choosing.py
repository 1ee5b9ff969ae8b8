"""Decides for each attempt of a plan whether to adopt an earlier one, regrade its work, or execute the agent.

The choice never looks at whether an attempt passed, so it cannot bias a rate.
"""

import sqlite3
from collections.abc import Sequence
from itertools import takewhile

import msgspec

from fairtrial.core.remote_mcp import RemoteMcpServer
from fairtrial.planning.plan import Cell
from fairtrial.records.format import Attempt, StoredVerdict
from fairtrial.records.identities import starts_afresh
from fairtrial.records.record import Record
from fairtrial.reuse.actions import Action, Work
from fairtrial.reuse.changes import Change, Changes, named
from fairtrial.reuse.code import CellCode
from fairtrial.reuse.history import History, Records, Row, Stored
from fairtrial.reuse.lines import Lines
from fairtrial.reuse.present import Present
from fairtrial.reuse.redrawing import REDRAWN
from fairtrial.reuse.refusals import foreseen_refusal

MOST_RUNS = 50
"""Of those that have something new to look at."""
NOTHING_EARLIER = "no earlier attempt"
_IN_THE_CHECKING = ("judge", "evaluation", "evidence")
"""The causes of an infra error that leave the agent's work whole."""


class _Search(msgspec.Struct):
    """For one attempt."""

    number: int
    seen: set[str] = set()
    works: dict[str, Work] = {}
    is_spent: bool = False
    """It has come to work that lacked the evidence for today's checks, or was put aside under them."""
    reason: str = ""
    excuse: str = ""
    adopted: Action | None = None

    def pass_over(self, why: str) -> None:
        self.excuse = self.excuse or why

    def spend(self, work: str) -> None:
        """To go on to older work instead would pick the kind that gets through."""
        self.works = dict(takewhile(lambda item: item[0] != work, self.works.items()))
        self.is_spent = True

    def action(self) -> Action:
        if self.adopted:
            return self.adopted
        if works := list(self.works.values()):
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


def has_whole_work(attempt: Attempt) -> bool:
    if attempt.counted:
        return True
    is_in_checking = attempt.judge_failed or (attempt.error is not None and attempt.error.cause in _IN_THE_CHECKING)
    return attempt.outcome == "infra error" and is_in_checking and all(turn.finished for turn in attempt.turns)


def work_of(code: CellCode, stored: Stored, changes: Changes) -> Work:
    attempt = stored.attempt
    sitting = changes.sitting(stored.record, attempt.worked_in or attempt.sitting)
    return Work(attempt, sitting, foreseen_refusal(code, attempt, sitting))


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
        self._listings: dict[RemoteMcpServer, str | None] = {}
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
        runs, has_named_change = 0, False
        for earlier in self._history.earlier_cells(cell):
            if not waiting or runs >= MOST_RUNS:
                return
            if not earlier.has_same_work and has_named_change:
                continue
            is_new = False
            for row in self._history.rows(earlier):
                search = waiting.get((row.case, row.n))
                if search and row.id not in search.seen:
                    is_new |= row.outcome != "skipped"
                    self._consider(cell, search, row)
                    if search.adopted or search.is_spent:
                        del waiting[row.case, row.n]
            runs += is_new
            has_named_change |= is_new and not earlier.has_same_work

    def _consider(self, cell: Cell, search: _Search, row: Row) -> None:
        search.seen.add(row.id)
        if row.cause in ("decided", "replay"):
            return
        if row.outcome not in ("pass", "fail", "infra error") and row.cause != REDRAWN.cause:
            return search.pass_over(f"earlier attempt: {row.outcome}")
        graded = self._records.find(row.id)
        worked = graded and self._records.work_behind(graded)
        if not (graded and worked):
            return search.pass_over("the record of the earlier attempt is damaged or gone")
        if why := self._why_void(cell, search, worked):
            return search.pass_over(why)
        self._use(cell, search, graded, worked)

    def _why_void(self, cell: Cell, search: _Search, worked: Stored) -> str:
        fresh_start = self._fresh_starts.get(worked.attempt.case, "")
        if worked.record.plan.id < fresh_start and worked.record is not self._resumed:
            return f"--rerun all in {fresh_start}"
        if cell.agent.unseen_change and worked.record is not self._resumed:
            return cell.agent.unseen_change
        if self._owners.setdefault(worked.attempt.id, search.number) != search.number:
            return NOTHING_EARLIER
        stale = [change for change in self._changes.since(cell, *worked) if change.voids_work]
        if not stale:
            return "" if worked.record is self._resumed else self._changed_server(cell, worked.attempt)
        shared = self._present.code.of(cell).shared
        if shared and any(change.what == cell.evaluation.file for change in stale):
            return f"changed: {named(stale)}. The body counts for the agent, since it uses {shared}"
        return f"changed: {named(stale)}"

    def _changed_server(self, cell: Cell, attempt: Attempt) -> str:
        for name, listing in (attempt.mcp_listings or {}).items():
            server = cell.environment.mcp.get(name)
            if not isinstance(server, RemoteMcpServer) or server.is_inside:
                continue
            if server not in self._listings:
                from fairtrial.reuse.remote_servers import current_listing

                self._listings[server] = current_listing(name, server)
            if self._listings[server] is None:
                return f"the MCP server {name!r} did not list its tools, which may have changed"
            if self._listings[server] != listing:
                return f"changed: the tools of the MCP server {name!r}"
        return ""

    def _use(self, cell: Cell, search: _Search, graded: Stored, worked: Stored) -> None:
        attempt, run = graded.attempt, graded.record.plan.id
        changed = self._changes.since(cell, *graded)
        if changed:
            reason = f"changed: {named(changed)}"
        elif not attempt.counted:
            reason = f"earlier attempt: {attempt.outcome}"
        elif attempt.regraded_from and not _has_drawn_again(graded.record):
            reason = f"last checked in {run}, which was no whole `exp`"
        else:
            why = f"{attempt.outcome} in {run}, inputs unchanged"
            search.adopted = Action("adopt", why, self._lines.adopted(graded))
            return None
        if not changed and attempt.error and attempt.error.cause in ("evidence", REDRAWN.cause):
            search.spend(worked.attempt.id)
            return search.pass_over(reason)
        if not has_whole_work(worked.attempt) or not worked.attempt.turns:
            return search.pass_over(reason if worked.attempt.counted else f"earlier attempt: {worked.attempt.outcome}")
        work = search.works.get(worked.attempt.id) or work_of(self._present.code.of(cell), worked, self._changes)
        if work.refusal and work.refusal.is_of_the_evaluation:
            return search.pass_over(f"{reason}, and it cannot be replayed: {work.refusal.why}")
        work.verdicts = verdicts_that_hold(attempt, changed) | work.verdicts
        search.works[worked.attempt.id], search.reason = work, search.reason or reason


def _has_drawn_again(record: Record) -> bool:
    """Only then has it put aside each regrade that would bias a rate. `regrade` keeps whatever it can replay."""
    is_whole = record.ended is not None and record.ended.reason in ("finished", "budget")
    return is_whole and record.plan.request.kind != "regrade"
