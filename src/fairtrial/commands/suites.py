"""`app list` and `app run`."""

from collections.abc import Sequence

from msgspec.structs import replace

from fairtrial.authoring.suites import Suites
from fairtrial.commands.conducting import conduct
from fairtrial.commands.outputs import show_result
from fairtrial.commands.session import Session
from fairtrial.core.text import plural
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
    results: list[RunResult] = []
    for plan in plans:
        session.terminal.show([""] * bool(results) + [[Styled(f"suite {plan.request.suite}", "bold")]])
        try:
            present = Present(plan, session.watch)
            present.stored.suites = [suite.id for suite in suites.suites]
            results.append(result := await conduct(session, present))
        except KeyboardInterrupt:
            if not results:
                raise
            break
        show_result(session, plan, result)
        session.terminal.show(
            [[f"suite {result.suite}  ", word(result.status), f" · {words.counts_text(result.counts)}"]]
        )
        if session.interrupts.received:
            break
    return results
