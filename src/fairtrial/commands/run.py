"""`run` and `exp`: a new run, a dry one, or a resumed one."""

from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import asdict, replace

from fairtrial.authoring.config import Config
from fairtrial.commands.conducting import conduct
from fairtrial.commands.outputs import Outputs, show_result
from fairtrial.commands.session import Session
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.text import listed
from fairtrial.planning.declared import note_declared
from fairtrial.planning.estimates import Forecast, forecast
from fairtrial.planning.plan import Plan
from fairtrial.planning.readiness import needs_sandbox
from fairtrial.records.format import Limits, Request
from fairtrial.records.journal import Journal
from fairtrial.records.record import Record, find_run, read_plan, read_record, run_ids, runs_folder
from fairtrial.reporting import preview
from fairtrial.results.index import read_index
from fairtrial.results.verdict import verdict_of
from fairtrial.reuse.actions import Action
from fairtrial.reuse.claims import claimed
from fairtrial.reuse.present import Present
from fairtrial.reuse.reruns import is_to_be_rerun
from fairtrial.running.ordering import already_decided


async def start(session: Session, request: Request, outputs: Outputs) -> int:
    present = Present(_new_plan(session, request), session.watch)
    note_declared(present.stored, present.plan)
    with claimed(present.plan, session.progress.note):
        actions = await _actions(session, present) if request.kind == "exp" else {}
        result = await conduct(session, present, actions)
    show_result(session, present.plan, result)
    return outputs.deliver(session, [result])


def _new_plan(session: Session, request: Request) -> Plan:
    plan = session.plan(request)
    if refusals := [f"skipped: {planned.refusal}" for planned in plan.evaluations if planned.refusal]:
        session.terminal.write(refusals, "stderr")
    if plan.lost_failures:
        warning = f"warning: These failed, and the project no longer has them: {listed(plan.lost_failures)}"
        session.terminal.write([warning], "stderr")
    return plan


async def _actions(session: Session, present: Present, resumed: Record | None = None) -> dict[int, Action]:
    """An image is an input, so it is fetched first."""
    from fairtrial.reuse.choosing import actions_for

    if run_ids(session.root):
        for sandbox in {cell.sandbox for cell in present.plan.cells if needs_sandbox(cell)}:
            if not sandbox.problem() and not sandbox.describe().get("imageId", True):
                session.progress.note(f"getting the image {sandbox.describe()['image']}")
                with suppress(InfraError):  # Its attempts will say why.
                    await sandbox.prepare()
        present.note_images()
    return read_index(session.root, lambda index: actions_for(present, index, resumed))


def dry_run(session: Session, request: Request, lifecycle: bool = False) -> int:
    plan, actions = _new_plan(session, request), {}
    if request.kind == "exp":
        from fairtrial.reuse.choosing import actions_for

        present = Present(plan, session.watch)
        actions = _foreseen(plan, read_index(session.root, partial(actions_for, present), write=False))
    done = {number for number, action in actions.items() if action.verb != "execute"}
    estimate = read_index(session.root, lambda index: forecast(plan, index, done), write=False)
    terminal = session.terminal
    if terminal.settings.ui == "json":
        terminal.document(preview.plan_document(plan, estimate, actions, lifecycle))
    else:
        head = preview.plan_lines(plan, "dry run", estimate, preview.reuse_text(plan, actions))
        terminal.show_results([*head, "", *preview.plan_table(plan), *preview.action_lines(plan, actions)])
        if lifecycle:
            terminal.show(preview.lifecycle_lines(plan))
    return 0


def _foreseen(plan: Plan, actions: Mapping[int, Action]) -> dict[int, Action]:
    """With what the run itself would add: reruns, and stopping once a comparison is decided."""
    foreseen = dict(actions)
    adopted = {number: action.adopted for number, action in actions.items() if action.adopted}
    for number, attempt in adopted.items():
        if is_to_be_rerun(plan, attempt):
            foreseen[number] = Action("execute", f"--rerun: a second try. The earlier {attempt.outcome} still counts")
    if sequential := [number for cell in plan.cells if cell.sequential for number in cell.numbers]:
        needless = set(already_decided(plan, adopted))
        for number in (number for number in sequential if actions[number].verb == "execute"):
            foreseen[number] = Action("execute", f"{actions[number].reason}, unless the comparison is decided first")
            if number in needless:
                foreseen[number] = Action("skip", "the comparison is already decided")
    return foreseen


async def resume(session: Session, name: str, request: Request, outputs: Outputs, failed_in: str | None) -> int:
    """Of the request, only the budget, the concurrency and the executor may differ from the run's own."""
    from fairtrial.reuse.resuming import refuse_changes

    folder = find_run(session.root, name) if name else _newest_unfinished(session.root, request.selector)
    with closing(Journal(folder)) as journal:
        record = read_record(folder)
        _refuse_other_failures(record, failed_in)
        present = Present(_planned_again(session, record, request), session.watch)
        refuse_changes(present, record)
        with claimed(present.plan, session.progress.note):
            result = await conduct(session, present, await _actions(session, present, record), (journal, record))
    show_result(session, present.plan, result)
    return outputs.deliver(session, [result])


def nothing_failed(session: Session, request: Request, record: Record, outputs: Outputs, dry: bool) -> int:
    """`--failed` on a run with no fail and no infra error."""
    if request.filters or request.tags or request.cases or request.where:
        # A mistyped word is still an error, and it may have been meant as another run's name.
        session.plan(replace(request, failed=None))
    run, terminal = record.plan.id, session.terminal
    if verdict_of(record).status != "passed":
        # A job that retries what failed would otherwise turn green.
        why = f"No attempt failed in {run}, but that run did not pass. To see why: fairtrial show {run}"
        raise UsageError(f"{why}\nIf it was stopped, go on with --resume.")
    lines = [f"Nothing failed in {run}, so there is nothing to run again."]
    if request.suite:
        lines.append(f"It ran the suite {request.suite}. Each suite is a run of its own: see `fairtrial history`.")
    terminal.write(lines, "stdout")
    if not dry:
        return outputs.deliver(session, [])
    if terminal.settings.ui == "json":
        empty = Plan(session.root, request, Config(), evaluations=[], concurrency=None, limits=Limits())
        terminal.document(preview.plan_document(empty, estimate=Forecast(0), actions={}, lifecycle=False))
    return 0


def _newest_unfinished(root: Path, selector: str | None) -> Path:
    unfinished = "SELECT id FROM runs WHERE stopped_by != 'finished' AND kind != 'regrade' ORDER BY id DESC"
    for [run] in read_index(root, lambda index: index.execute(unfinished).fetchall(), write=False):
        folder = runs_folder(root) / str(run)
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
    from fairtrial.reuse.resuming import aligned

    stored = record.plan.request
    if stored.kind == "regrade":
        raise UsageError(f"{record.plan.id} is a regrade, which costs nothing. Run `fairtrial regrade` again.")
    fixed = ("filters", "tags", "runs", "agents", "sandboxes", "profile", "selector", "cases", "where")
    for name in (*fixed, *Request.OF_TASKS):
        if getattr(asked, name) not in (getattr(Request(), name), getattr(stored, name)):
            raise UsageError(f"--resume keeps the plan that {record.plan.id} began with, so its {name} cannot change.")
    raised = {name: value for name, value in asdict(asked.limits or Limits()).items() if value}
    request = replace(
        stored,
        limits=replace(record.limits or stored.limits or Limits(), **raised),
        concurrency=asked.concurrency or stored.concurrency,
        executor=asked.executor or stored.executor,
    )
    plan = aligned(session.plan(request), record.plan)
    is_unpriced = any(usage and usage.usd is None for usage in record.spent.values())
    if is_unpriced and "tokens" in raised and "usd" not in raised:
        # The dollar budget can no longer be kept, and the user has named the one that takes its place.
        return replace(plan, limits=replace(plan.limits, usd=None))
    return plan
