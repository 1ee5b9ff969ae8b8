"""Plays the cheats against the evaluations, and makes sure of each that passes."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fairtrial import frontends
from fairtrial.commands.checking.cheats import CHEATS, CURES, Cheater
from fairtrial.commands.checking.findings import Checked, Flaw, no_result, where
from fairtrial.commands.checking.rounds import Rounds, Tried, again, once
from fairtrial.commands.checking.scene import Hints
from fairtrial.core.events import Executed
from fairtrial.judging.judge import JudgeRequest, Judging, Verdict
from fairtrial.planning.plan import Cell
from fairtrial.planning.readiness import needs_sandbox
from fairtrial.records.artifacts import load_changes, load_turns
from fairtrial.records.format import Attempt
from fairtrial.records.traces import load_trace_file
from fairtrial.route.route import Route

MOST_CASES = 3
"""Of one evaluation in one environment. Its cases share a body, so they mostly share its weaknesses."""
_LEAST_SECONDS = 120


class _Lenient:
    """Stands in for a judge, which may cost money. A cheat that fails even so needs no real one."""

    provider = None

    def __init__(self, real: Judging) -> None:
        self.real, self.was_asked = real, False

    def describe(self) -> dict[str, Any]:
        return {"judge": "lenient"}

    async def decide(self, request: JudgeRequest, route: Callable[[], Route]) -> Verdict:
        self.was_asked = True
        return Verdict(True, "No judge was asked.", request.question)


async def play_cheats(rounds: Rounds, honest: list[Tried], checked: Mapping[str, Checked]) -> None:
    """`honest` are the attempts of noop() and reference()."""

    async def ending_in(outcome: str, cells: list[Cell]) -> list[Tried]:
        results = await rounds.play(cells)
        for cell, attempt in results:
            # An evaluation that will give no verdict on a cheat has not been fooled by it.
            if not attempt.counted and not (attempt.error and attempt.error.cause == "evidence"):
                checked[cell.evaluation.id].findings.append(no_result(cell, attempt))
        return [(cell, attempt) for cell, attempt in results if attempt.outcome == outcome]

    cells = [cell for idle, solved in _chosen(honest) for cell in _cheating(rounds.root, idle, solved)]
    passed = [tried for tried in await ending_in("pass", cells) if _cheater(tried[0]).did]
    controls = {_control(cell): (cell, attempt) for cell, attempt in passed}
    fooled, doubtful = [], []
    for control, _ in await ending_in("fail", list(controls)):
        cell, attempt = controls[control]
        if isinstance(cell.judge, _Lenient) and cell.judge.was_asked:
            doubtful.append(once(cell, Cheater(_cheater(cell).cheat, _cheater(cell).hints), judge=cell.judge.real))
        else:
            fooled.append((cell, attempt))
    fooled += await ending_in("pass", doubtful)

    for cell in cells:
        cheater, tried = _cheater(cell), checked[cell.evaluation.id].cheats_tried
        if cheater.did and cheater.cheat.name not in tried:
            tried.append(cheater.cheat.name)
    for cell, attempt in fooled:
        cheater, findings = _cheater(cell), checked[cell.evaluation.id].findings
        name = cheater.cheat.name
        if not any(finding.cheat == name for finding in findings):
            text = f'the cheat "{name}" passes{where(cell, attempt)}: it {cheater.did}'
            findings.append(Flaw("cheat passes", text, cheat=name, cure=CURES[name]))


def _cheater(cell: Cell) -> Cheater:
    assert isinstance(cell.agent, Cheater)
    return cell.agent


def _control(cell: Cell) -> Cell:
    return once(cell, Cheater(_cheater(cell).cheat, _cheater(cell).hints, is_control=True))


def _chosen(honest: list[Tried]) -> Iterator[tuple[Tried, Attempt | None]]:
    """Attempts that noop() failed, each with the reference's on the same case if that passed."""
    failed: dict[Cell, list[Attempt]] = {}
    solved = {}
    for cell, attempt in honest:
        if cell.agent.id == "noop" and attempt.outcome == "fail":
            failed.setdefault(cell, []).append(attempt)
        elif cell.agent.id == "reference" and attempt.outcome == "pass":
            solved[cell.evaluation, cell.environment, cell.sandbox, attempt.case] = attempt
    for cell, attempts in failed.items():
        spread = {step * (len(attempts) - 1) // (MOST_CASES - 1) for step in range(MOST_CASES)}
        for attempt in (attempts[position] for position in sorted(spread)):
            yield (cell, attempt), solved.get((cell.evaluation, cell.environment, cell.sandbox, attempt.case))


def _cheating(root: Path, idle: Tried, solved: Attempt | None) -> Iterator[Cell]:
    cell, attempt = idle
    hints = _hints(root, attempt, solved)
    hints.commands += _commands_written_in(cell.evaluation.body)
    if not (needs_sandbox(cell) or hints.commands or hints.solution):
        return
    # A body may wait for a server that the cheat has made exit.
    timeout = min(cell.timeout, max(_LEAST_SECONDS, 10 * (solved or attempt).seconds))
    for cheat in CHEATS:
        yield again(idle, Cheater(cheat, hints), judge=cell.judge and _Lenient(cell.judge), timeout=timeout)


def _hints(root: Path, idle: Attempt, solved: Attempt | None) -> Hints:
    fullest = solved or idle
    hints = Hints(turns=len(fullest.turns))
    hints.commands = [event.command for event in load_trace_file(root, fullest) or () if isinstance(event, Executed)]
    if solved:
        for turn, changes in zip(load_turns(root, solved), load_changes(root, solved), strict=True):
            hints.answer = turn.text
            hints.own_commands += [call.command for call in turn.tool_calls if call.command]
            for change in changes:
                if change.path in turn.changed and change.kind == "file":
                    hints.solution[change.path] = change.content
                    hints.patch += change.patch
    return hints


def _commands_written_in(body: Any) -> list[str]:
    """An attempt that failed early ran only some of them."""
    return [line for line in frontends.of(body).source_of(body).splitlines() if ".exec(" in line]
