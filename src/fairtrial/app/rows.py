"""A run's attempts as a flat table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.core.secrets import MASK, is_key_of_data
from fairtrial.core.values import fresh, plain
from fairtrial.planning.case_values import is_named_like_a_secret
from fairtrial.planning.plan import Plan
from fairtrial.records.artifacts import load_turns
from fairtrial.records.format import Attempt, TurnRecord
from fairtrial.reporting.words import reason_of
from fairtrial.results.shapes import CellResult, EvaluationResult, RunResult

_PREFIXES = ("case.", "score.")
_MOST_TOKENS = 10**8
Row = dict[str, Any]


class CaseTables(msgspec.Struct):
    """The cases as masked data. A record has them only as text, for grouping."""

    tables: list[list[Row]] = []
    cells: dict[str, int] = {}
    """By the id of a cell's first attempt, the position of its table."""

    @classmethod
    def of(cls, finished: Iterable[tuple[Plan, RunResult]]) -> "CaseTables":
        made, positions = cls(), dict[int, int]()
        for plan, run in finished:
            for cell in (cell for cell in plan.cells if cell.cases):
                if id(cell.cases) not in positions:
                    positions[id(cell.cases)] = len(made.tables)
                    made.tables.append([_without_secrets(plain(case)) for case in cell.cases or ()])
                made.cells[f"{run.id}/{cell.first}"] = positions[id(cell.cases)]
        return made

    def for_attempts(self, cell: CellResult) -> Iterator[tuple[Attempt, Row]]:
        """The attempts are in the order of their cases, with as many for each."""
        position = self.cells.get(cell.attempts[0].id)
        cases = [{}] if position is None else self.tables[position]
        for place, attempt in enumerate(cell.attempts):
            yield attempt, cases[place * len(cases) // len(cell.attempts)]


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: MASK if _may_be_secret(name, each) else _without_secrets(each) for name, each in value.items()}
    return list(map(_without_secrets, value)) if isinstance(value, list) else value


def _may_be_secret(name: str, value: Any) -> bool:
    if isinstance(value, int) and "token" in name.lower() and value < _MOST_TOKENS:
        return False  # It is a count.
    return is_named_like_a_secret(name) and not is_key_of_data(name.replace("-", "_"), str(value))


def rows_of(root: Path, runs: Sequence[RunResult], cases: CaseTables) -> list[Row]:
    rows = []
    for run in runs:
        for evaluation in run.evaluations:
            for cell in evaluation.cells:
                for attempt, case in cases.for_attempts(cell):
                    ours = _about(run, evaluation, cell, attempt) | _result(root, attempt)
                    rows.append(fresh(ours | _scores(attempt) | _fields(case, ours)))
    blank = dict.fromkeys(name for row in rows for name in row)
    return [blank | row for row in rows]


def _about(run: RunResult, evaluation: EvaluationResult, cell: CellResult, attempt: Attempt) -> Row:
    return {
        "attempt": attempt.id,
        "evaluation": evaluation.id,
        "suite": run.suite,
        "experiment": cell.experiment,
        "cell": cell.key,
        "agent": cell.agent,
        "model": cell.model,
        "environment": cell.environment,
        "case": attempt.case,
        "n": attempt.n,
    }


def _result(root: Path, attempt: Attempt) -> Row:
    turn = _last_turn(root, attempt)
    return {
        "outcome": attempt.outcome,
        # An attempt that is not counted must not lower a mean.
        "passed": attempt.outcome == "pass" if attempt.counted else None,
        "reason": None if attempt.outcome == "pass" else reason_of(attempt),
        "answer": turn.text if turn else None,
        "output": turn.output if turn else None,
        "tool_calls": attempt.tool_calls,
        "tokens": attempt.usage.total_tokens,
        "usd": attempt.usage.usd,
        "seconds": attempt.seconds,
    }


def _last_turn(root: Path, attempt: Attempt) -> TurnRecord | None:
    """The journal has only the start and the end of a long answer."""
    if not attempt.turns:
        return None
    try:
        return load_turns(root, attempt)[-1]
    except (OSError, msgspec.DecodeError):
        return attempt.turns[-1]


def _scores(attempt: Attempt) -> Row:
    return {f"score.{name}": value for name, value in (attempt.scores or {}).items()}


def _fields(case: Row, ours: Mapping[str, Any]) -> Row:
    """Each under its own name, unless that could be taken for one of ours. No two then get the same."""
    fields = {}
    for name, value in case.items():
        is_taken = name in ours or name.startswith(_PREFIXES)
        fields[f"case.{name}" if is_taken else name] = value
    return fields
