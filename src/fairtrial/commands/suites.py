"""`app list` and `app run`."""

from collections.abc import Sequence

from msgspec.structs import replace

from fairtrial.authoring.suites import Suites
from fairtrial.commands.conducting import conduct
from fairtrial.commands.outputs import show_result
from fairtrial.commands.session import Session
from fairtrial.core.text import plural
from fairtrial.planning.plan import Plan
from fairtrial.planning.planner import plan_suite
from fairtrial.planning.suites import select_suites
from fairtrial.records.format import Request
from fairtrial.reporting import words
from fairtrial.reporting.styles import Line, Styled, dim, word
from fairtrial.results.shapes import RunResult
from fairtrial.reuse.present import Present


def list_suites(session: Session, suites: Suites, names: Sequence[str]) -> int:
    chosen = select_suites(suites, names, ())
    if session.terminal.settings.ui == "json":
        entries = [
            {
                "id": suite.id,
                "description": suite.description,
                "cases": [{"id": case.id, "steps": len(case.steps)} for case in suite.cases],
            }
            for suite in chosen
        ]
        session.terminal.document({"schemaVersion": 1, "suites": entries})
    lines: list[Line] = []
    for suite in chosen:
        lines.append([Styled(suite.id, "bold"), f"  {suite.description}".rstrip()])
        lines += [[f"  {case.id}  ", dim(plural(len(case.steps), "step"))] for case in suite.cases]
    session.terminal.show_results(lines)
    return 0


async def run_suites(session: Session, suites: Suites, names: Sequence[str], request: Request) -> list[RunResult]:
    """One run for each suite. All are planned first, so that a mistake in the last costs nothing."""
    chosen = select_suites(suites, names, request.cases)
    plans = [plan_suite(session.root, replace(request, suite=suite.id), suites) for suite in chosen]
    async with session.several_runs():
        return await _run_in_turn(session, suites, plans)


async def _run_in_turn(session: Session, suites: Suites, plans: Sequence[Plan]) -> list[RunResult]:
    # A resume sees the project as it is before the setup, so that is what each run must record.
    before_setup = [Present(plan, session.watch) for plan in plans if suites.setup_run]
    results: list[RunResult] = []
    for plan in plans:
        session.terminal.show([""] * bool(results) + [[Styled(f"suite {plan.request.suite}", "bold")]])
        try:
            present = before_setup.pop(0) if before_setup else Present(plan, session.watch)
            present.stored.suites = [suite.id for suite in suites.suites]
            result = await conduct(session, present, is_last=plan is plans[-1])
        except KeyboardInterrupt:
            if not results:
                raise
            break
        results.append(result)
        show_result(session, plan, result)
        session.terminal.show(
            [[f"suite {result.suite}  ", word(result.status), f" · {words.counts_text(result.counts)}"]]
        )
        has_lost_its_setup = suites.setup_run and session.run_hooks is None
        if session.interrupts.received or has_lost_its_setup:
            break
    return results
