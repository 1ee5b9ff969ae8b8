"""`run` and `exp`: a new run, a dry one, or a resumed one."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from msgspec.structs import asdict, replace

from fairtrial.authoring.config import Config
from fairtrial.commands.outputs import Outputs, show_result
from fairtrial.commands.session import Session
from fairtrial.core.errors import UsageError
from fairtrial.planning.carrying import Action, Rerun, actions_for
from fairtrial.planning.estimates import serial_seconds
from fairtrial.planning.plan import Plan
from fairtrial.planning.planner import plan_for
from fairtrial.planning.resuming import aligned
from fairtrial.planning.selection import listed
from fairtrial.records.format import Attempt, Limits, Request
from fairtrial.records.journal import Journal
from fairtrial.records.record import Record, find_run, read_plan, read_record, runs_folder
from fairtrial.reporting import preview
from fairtrial.results.index import open_index
from fairtrial.results.verdict import verdict_of


async def start(session: Session, request: Request, outputs: Outputs, rerun: Rerun = None) -> int:
    plan = _new_plan(session, request)
    adopted = {}
    if request.kind == "exp":
        with open_index(session.root) as index:
            adopted = _adopted(session.root, actions_for(plan, index, rerun))
    result = await session.conduct(plan, given=adopted)
    show_result(session, plan, result)
    return outputs.deliver(session, [result])


def _new_plan(session: Session, request: Request) -> Plan:
    plan = plan_for(session.root, request)
    if plan.lost_failures:
        warning = f"warning: These failed, and the project no longer has them: {listed(plan.lost_failures)}"
        session.terminal.write([warning], "stderr")
    return plan


def _adopted(root: Path, actions: Mapping[int, Action]) -> dict[int, Attempt]:
    records: dict[str, Record] = {}
    adopted = {}
    for number, (_, source) in actions.items():
        if source:
            run, _, theirs = source.partition("/")
            records[run] = records.get(run) or read_record(runs_folder(root) / run)
            adopted[number] = replace(records[run].attempts[int(theirs)], carried_from=source)
    return adopted


def dry_run(session: Session, request: Request, rerun: Rerun = None, lifecycle: bool = False) -> int:
    plan = _new_plan(session, request)
    with open_index(session.root, write=False) as index:
        actions = actions_for(plan, index, rerun) if request.kind == "exp" else {}
        done = {number for number, action in actions.items() if action.source}
        estimate = serial_seconds(plan, index, done)
    terminal = session.terminal
    if terminal.settings.ui == "json":
        terminal.document(preview.plan_document(plan, estimate, actions, lifecycle))
    else:
        adopted = f"{len(done):,} adopted" if done else ""
        head = preview.plan_line(plan, "dry run", estimate, adopted)
        terminal.show_results([head, "", *preview.plan_table(plan), *preview.action_lines(plan, actions)])
        if lifecycle:
            terminal.show(preview.lifecycle_lines(plan))
    return 0


async def resume(session: Session, name: str, request: Request, outputs: Outputs, failed_in: str | None) -> int:
    """Of the request, only the budget, the concurrency and the executor may differ from the run's own."""
    folder = find_run(session.root, name) if name else _newest_unfinished(session.root, request.selector)
    with closing(Journal(folder)) as journal:
        record = read_record(folder)
        _refuse_other_failures(record, failed_in)
        plan = _planned_again(session, record, request)
        result = await session.conduct(plan, resumed=journal)
    show_result(session, plan, result)
    return outputs.deliver(session, [result])


def nothing_failed(session: Session, request: Request, record: Record, outputs: Outputs, dry: bool) -> int:
    """`--failed` on a run with no fail and no infra error."""
    if request.filters or request.tags or request.cases or request.where:
        # A mistyped word is still an error, and it may have been meant as another run's name.
        plan_for(session.root, replace(request, failed=None))
    run, terminal = record.plan.id, session.terminal
    lines = [f"Nothing failed in {run}, so there is nothing to run again."]
    if verdict_of(record).status != "passed":
        lines.append(f"That run did not pass, though. To see why: fairtrial show {run}")
    if request.suite:
        lines.append(f"It ran the suite {request.suite}. Each suite is a run of its own: see `fairtrial history`.")
    terminal.write(lines, "stdout")
    if not dry:
        return outputs.deliver(session, [])
    if terminal.settings.ui == "json":
        empty = Plan(session.root, request, Config(), evaluations=[], concurrency=None, limits=Limits())
        terminal.document(preview.plan_document(empty, estimate=0, actions={}, lifecycle=False))
    return 0


def _newest_unfinished(root: Path, selector: str | None) -> Path:
    with open_index(root, write=False) as index:
        unfinished = index.execute(
            "SELECT id FROM runs WHERE stopped_by != 'finished' AND kind != 'regrade' ORDER BY id DESC"
        )
        for folder in (runs_folder(root) / str(run) for [run] in unfinished):
            if selector is None or read_plan(folder).request.selector == selector:
                return folder
    raise UsageError("There is no stopped run to resume. To retry a finished run's infra errors, give its id.")


def _refuse_other_failures(record: Record, failed_in: str | None) -> None:
    """The first command may be repeated with --resume, though `latest` has moved on since."""
    if failed_in is None:
        return
    failures = record.plan.request.failed
    if failures and (failed_in.startswith("latest") or failures.run.startswith(failed_in)):
        return
    raise UsageError(f"--resume keeps the plan that {record.plan.id} began with, so --failed cannot change it.")


def _planned_again(session: Session, record: Record, asked: Request) -> Plan:
    stored = record.plan.request
    if stored.kind == "regrade":
        raise UsageError(f"{record.plan.id} is a regrade, which costs nothing. Run `fairtrial regrade` again.")
    for name in ("filters", "tags", "runs", "agents", "profile", "selector", "cases", "where"):
        if getattr(asked, name) and getattr(asked, name) != getattr(stored, name):
            raise UsageError(f"--resume keeps the plan that {record.plan.id} began with, so its {name} cannot change.")
    raised = {name: value for name, value in asdict(asked.limits or Limits()).items() if value}
    request = replace(
        stored,
        limits=replace(record.limits or stored.limits or Limits(), **raised),
        concurrency=asked.concurrency or stored.concurrency,
        executor=asked.executor or stored.executor,
    )
    plan = aligned(plan_for(session.root, request), record.plan, record.reads)
    is_unpriced = any(usage and usage.usd is None for usage in record.spent.values())
    if is_unpriced and "tokens" in raised and "usd" not in raised:
        # The dollar budget can no longer be kept, and the user has named the one that takes its place.
        plan.limits.usd = None
    return plan
