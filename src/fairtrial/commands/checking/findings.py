"""What `check` finds out about an evaluation."""

from typing import Literal

from fairtrial.core.turns import Data
from fairtrial.planning.plan import Cell
from fairtrial.records.format import Attempt
from fairtrial.reporting import words

Kind = Literal[
    "reference fails", "noop passes", "cheat passes", "unnoticed file", "infra error", "no reference", "files not tried"
]


class Flaw(Data):
    kind: Kind
    text: str
    path: str | None = None
    attempt: Attempt | None = None
    cheat: str | None = None
    cure: str | None = None


class Checked(Data):
    id: str
    name: str
    at: str
    findings: list[Flaw]
    cheats_tried: list[str]

    def outcome(self, strict: bool) -> str:
        kinds = {finding.kind for finding in self.findings}
        if kinds & {"reference fails", "noop passes", "cheat passes"}:
            return "fail"
        if strict and kinds & {"unnoticed file", "no reference"}:
            return "fail"
        return "infra error" if "infra error" in kinds else "pass"


def where(cell: Cell, attempt: Attempt) -> str:
    text = ""
    if len(cell.settings.environment) > 1 or cell.settings.compare:
        text += f" in {cell.environment.name}"
    if attempt.case:
        text += f" on the case {attempt.case}"
    return text


def no_result(cell: Cell, attempt: Attempt) -> Flaw:
    return Flaw("infra error", f"{cell.agent.id} has no result{where(cell, attempt)}: {words.reason_of(attempt)}")
