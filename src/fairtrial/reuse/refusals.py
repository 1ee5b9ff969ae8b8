"""Why a replay cannot stand in for the agent."""

from typing import NamedTuple

from fairtrial.records.format import Attempt, Problem
from fairtrial.records.sittings import Sitting
from fairtrial.reuse.code import CellCode


class Refusal(NamedTuple):
    why: str
    is_of_the_evaluation: bool = False
    """The evaluation has caused it, whatever the agent did with what it was given."""

    def as_problem(self, original: Attempt) -> Problem:
        return Problem("replay", f"{original.id} cannot be replayed: {self.why}.")


def foreseen_refusal(code: CellCode, attempt: Attempt, sitting: Sitting | None) -> Refusal | None:
    """As far as can be told without trying."""
    if not attempt.turns:
        return None
    if code.body.unrecorded:
        return Refusal(code.body.unrecorded, is_of_the_evaluation=True)
    if code.body.clock:
        return Refusal(f"the body tells the time with {code.body.clock}", is_of_the_evaluation=True)
    if code.body.looks and code.on_host and (sitting is None or sitting.may_have_made_files):
        return Refusal(
            f"the body asks {code.body.looks} of files that the run may have made", is_of_the_evaluation=True
        )
    is_always_near = code.on_host or code.cell.egress == "allow-all"
    if code.shared and (is_always_near or any(each.allowed for each in attempt.egress)):
        return Refusal(f"the body uses {code.shared}, which the agent may have used too", is_always_near)
    return None
