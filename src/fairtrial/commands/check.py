"""`check`: tests the evaluations themselves, with no model."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from fairtrial.agents import noop, reference
from fairtrial.commands.checking.cheating import play_cheats
from fairtrial.commands.checking.findings import Checked, Flaw, no_result, where
from fairtrial.commands.checking.report import report
from fairtrial.commands.checking.rounds import Rounds, Tried, again, once
from fairtrial.commands.session import Session
from fairtrial.planning.plan import Cell
from fairtrial.planning.planner import plan_for
from fairtrial.records.artifacts import load_turns
from fairtrial.records.format import Attempt, Request
from fairtrial.running.replay import WithoutFile

MOST_FILES = 50
"""Of one reference's change. Each costs an attempt."""


async def check(session: Session, request: Request, strict: bool) -> int:
    # The request's agent takes the place of those that are compared, so no comparison is left to decide the runs.
    plan = plan_for(session.root, replace(request, runs=1))
    checked, cells = {}, []
    for planned in (planned for planned in plan.evaluations if planned.cells):
        each = planned.evaluation
        checked[each.id] = Checked(each.id, each.name, each.place.shown_from(plan.root), [], [])
        agents = [reference(), noop()]
        if not planned.cells[0].reference:
            agents = [noop()]
            checked[each.id].findings.append(Flaw("no reference", "it has no reference=, so nothing shows it can pass"))
        cells += [once(cell, agent) for cell in planned.cells for agent in agents]

    rounds = Rounds(session, plan)
    async with session.several_runs():
        honest = await rounds.play(cells)
        partial = await rounds.play(list(_taking_files_back(rounds, honest, checked)))
        for cell, attempt in honest + partial:
            if flaw := _flaw(cell, attempt):
                checked[cell.evaluation.id].findings.append(flaw)
        await play_cheats(rounds, honest, checked)

    is_finished = rounds.stopped is None and not session.errors
    code = report(session.terminal, list(checked.values()), strict, is_finished)
    return rounds.stopped.exit_code if rounds.stopped and rounds.stopped.status == "cancelled" else code


def _taking_files_back(rounds: Rounds, honest: list[Tried], checked: Mapping[str, Checked]) -> Iterator[Cell]:
    for cell, attempt in honest:
        if cell.agent.id == "reference" and attempt.outcome == "pass":
            paths = list(dict.fromkeys(path for turn in load_turns(rounds.root, attempt) for path in turn.changed))
            for path in paths[:MOST_FILES]:
                yield again((cell, attempt), WithoutFile(path))
            if len(paths) > MOST_FILES:
                text = f"only {MOST_FILES} of {len(paths)} files were taken back"
                checked[cell.evaluation.id].findings.append(Flaw("files not tried", text))


def _flaw(cell: Cell, attempt: Attempt) -> Flaw | None:
    at = where(cell, attempt)
    if not attempt.counted:
        return no_result(cell, attempt)
    if isinstance(cell.agent, WithoutFile) and attempt.outcome == "pass":
        text = f"no assertion notices when the reference's change to {cell.agent.path} is taken back{at}"
        return Flaw("unnoticed file", text, cell.agent.path)
    if cell.agent.id == "reference" and attempt.outcome == "fail":
        return Flaw("reference fails", f"reference() fails{at}", attempt=attempt)
    if cell.agent.id == "noop" and attempt.outcome == "pass":
        return Flaw("noop passes", f"noop() passes{at}: an agent that does nothing would too")
    return None
