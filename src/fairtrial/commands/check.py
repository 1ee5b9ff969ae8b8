"""`check`: tests the evaluations themselves, with no model."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from fairtrial.agents import Agent, noop, reference
from fairtrial.commands.session import Session
from fairtrial.core.text import one_line
from fairtrial.core.turns import Data
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.planner import plan_for
from fairtrial.records.artifacts import load_turns
from fairtrial.records.format import Attempt, Request
from fairtrial.reporting import words
from fairtrial.reporting.blocks import attempt_lines, indented
from fairtrial.reporting.styles import Line, Styled, dim, word
from fairtrial.results.shapes import RunResult
from fairtrial.running.replay import WithoutFile

MOST_FILES = 50
"""Of one reference's change. Each costs an attempt."""


class Flaw(Data):
    kind: Literal["reference fails", "noop passes", "unnoticed file", "infra error", "no reference", "files not tried"]
    text: str
    path: str | None = None
    attempt: Attempt | None = None


class Checked(Data):
    id: str
    name: str
    at: str
    findings: list[Flaw]

    def has(self, *kinds: str) -> bool:
        return any(finding.kind in kinds for finding in self.findings)


async def check(session: Session, request: Request, strict: bool) -> int:
    plan = plan_for(session.root, request)
    plan.evaluations = [planned for planned in plan.evaluations if planned.cells]
    checked = {}
    for planned in plan.evaluations:
        each = planned.evaluation
        checked[each.id] = Checked(each.id, each.name, each.place.shown_from(plan.root), [])
        agents = [reference(), noop()] if planned.cells[0].reference else [noop()]
        planned.cells = [_with(cell, agent) for cell in planned.cells for agent in agents]
        planned.comparisons = []
        if len(agents) == 1:
            checked[each.id].findings.append(Flaw("no reference", "it has no reference=, so only noop() was tried"))
    first = await _conduct(session, plan)
    variations: dict[str, list[Cell]] = {name: [] for name in checked}
    for cell, attempt in _attempts(plan, first):
        findings = checked[cell.evaluation.id].findings
        findings += _judged(cell, attempt)
        if cell.agent.id == "reference" and attempt.outcome == "pass":
            paths = list(dict.fromkeys(path for turn in load_turns(plan.root, attempt) for path in turn.changed))
            case = [each for each in cell.cases or () if str(each["key"]) == attempt.case] or None
            variations[cell.evaluation.id] += [
                replace(_with(cell, WithoutFile(path)), cases=case) for path in paths[:MOST_FILES]
            ]
            if len(paths) > MOST_FILES:
                findings.append(Flaw("files not tried", f"only {MOST_FILES} of {len(paths)} files were taken back"))
    for planned in plan.evaluations:
        planned.cells = variations[planned.evaluation.id]
    runs = [first]
    if plan.cells and first.stopped_by == "finished":
        runs.append(await _conduct(session, plan))
        for cell, attempt in _attempts(plan, runs[-1]):
            checked[cell.evaluation.id].findings += _judged(cell, attempt)
    return _report(session, list(checked.values()), runs[-1], strict)


def _with(cell: Cell, agent: Agent) -> Cell:
    return replace(cell, agent=agent, runs=1, sequential=False, gate="all")


async def _conduct(session: Session, plan: Plan) -> RunResult:
    plan.number_attempts()
    return await session.conduct(plan)


def _attempts(plan: Plan, result: RunResult) -> Iterator[tuple[Cell, Attempt]]:
    results = (cell for evaluation in result.evaluations for cell in evaluation.cells)
    return ((cell, attempt) for cell, ran in zip(plan.cells, results, strict=True) for attempt in ran.attempts)


def _judged(cell: Cell, attempt: Attempt) -> list[Flaw]:
    several = len(cell.options.get("environment", ())) > 1 or cell.options.get("compare")
    where = (f" in {cell.environment.name}" if several else "") + (
        f" on the case {attempt.case}" if attempt.case else ""
    )
    if not attempt.counted:
        return [Flaw("infra error", f"{cell.agent.id} has no result{where}: {words.reason_of(attempt)}")]
    if isinstance(cell.agent, WithoutFile) and attempt.outcome == "pass":
        text = f"no assertion notices when the reference's change to {cell.agent.path} is taken back{where}"
        return [Flaw("unnoticed file", text, cell.agent.path)]
    if cell.agent.id == "reference" and attempt.outcome == "fail":
        return [Flaw("reference fails", f"reference() fails{where}", attempt=attempt)]
    if cell.agent.id == "noop" and attempt.outcome == "pass":
        return [Flaw("noop passes", f"noop() passes{where}: an agent that does nothing would too")]
    return []


def _outcome(checked: Checked, strict: bool) -> str:
    if checked.has("reference fails", "noop passes") or (strict and checked.has("unnoticed file", "no reference")):
        return "fail"
    return "infra error" if checked.has("infra error") else "pass"


def _report(session: Session, checked: list[Checked], last: RunResult, strict: bool) -> int:
    outcomes = [_outcome(each, strict) for each in checked]
    code = 1 if "fail" in outcomes else 3 if "infra error" in outcomes or last.stopped_by != "finished" else 0
    if session.terminal.settings.ui == "json":
        entries = [
            {"id": each.id, "name": each.name, "at": each.at, "outcome": outcome, "findings": each.findings}
            for each, outcome in zip(checked, outcomes, strict=True)
        ]
        status = {0: "passed", 1: "failed", 3: "error"}[code]
        session.terminal.document({"schemaVersion": 1, "status": status, "evaluations": entries})
    lines: list[Line] = []
    verbose = session.terminal.settings.verbose
    for each, outcome in zip(checked, outcomes, strict=True):
        lines.append([word(outcome, 17), Styled(each.name, "bold"), dim(f"  {each.at}" if each.findings else "")])
        for finding in each.findings[: None if verbose else 10]:
            lines.append(f"  {one_line(finding.text, 500)}")
            lines += indented(attempt_lines(finding.attempt, verbose), "    ") if finding.attempt else ()
        lines += [[dim(f"  +{len(each.findings) - 10} more (-v)")]] if len(each.findings) > 10 and not verbose else []
    tally = [f"{outcomes.count(name)} {name}" for name in ("fail", "infra error", "pass") if name in outcomes]
    unnoticed = sum(finding.kind == "unnoticed file" for each in checked for finding in each.findings)
    session.terminal.show_results([*lines, "", " · ".join(tally + [f"{unnoticed} unnoticed"] * bool(unnoticed))])
    return last.exit_code if last.status == "cancelled" else code
