"""`regrade`: today's assertions on a run's recorded turns, as a new run."""

from msgspec.structs import replace

from fairtrial.commands.conducting import conduct
from fairtrial.commands.outputs import Outputs, show_result
from fairtrial.commands.session import Session
from fairtrial.core.errors import UsageError
from fairtrial.records.record import find_run, read_record, runs_folder
from fairtrial.reuse.present import Present
from fairtrial.reuse.regrades import as_regrade, regrade_actions


async def regrade(session: Session, name: str, concurrency: int | None, outputs: Outputs) -> int:
    record = named = read_record(find_run(session.root, name))
    while source := record.plan.request.regrades:
        record = read_record(runs_folder(session.root) / source)
    asked = replace(record.plan.request, concurrency=concurrency, limits=None, executor=None)
    plan, gone = as_regrade(session.plan(asked), record.plan)
    if not plan.evaluations:
        raise UsageError("\n".join(gone[:10]) or f"The run {record.plan.id} has no attempt.")
    session.errors += gone
    present = Present(plan, session.watch)
    result = await conduct(session, present, regrade_actions(present, record, named))
    show_result(session, plan, result)
    return outputs.deliver(session, [result])
