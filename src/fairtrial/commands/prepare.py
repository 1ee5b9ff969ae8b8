"""`prepare`: installs the agents and builds the environments of a plan."""

from fairtrial.commands.session import Session
from fairtrial.core.errors import InfraError, RunError
from fairtrial.planning.planner import plan_for
from fairtrial.planning.readiness import needs_sandbox
from fairtrial.records.format import Request
from fairtrial.reporting.styles import word
from fairtrial.running.local import LocalExecutor


async def prepare(session: Session, request: Request) -> int:
    plan = plan_for(session.root, request)
    executor = LocalExecutor(plan, session.progress.note)
    cells = {(cell.agent, cell.environment, cell.sandbox): cell for cell in plan.cells if needs_sandbox(cell)}
    problems: list[str] = []

    async def build() -> None:
        await executor.prepare(list(cells.values()))
        for cell in cells.values():
            try:
                executor.bench.mounts(cell)
                await executor.bench.build(cell)
                session.terminal.show([[word("ok", 4), cell.key]])
            except (InfraError, OSError) as error:
                problems.append(f"{cell.key}: {error}")

    with session.interrupts.caught():
        await session.unless_interrupted(build())
        await executor.close()
    if session.interrupts.received:
        raise KeyboardInterrupt(session.interrupts.received)
    if problems:
        raise RunError("\n".join(problems))
    session.terminal.show(["Ready." if cells else "There is nothing to prepare."])
    return 0
