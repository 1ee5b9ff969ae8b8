"""An adopted attempt points at the lines where its assertions are now."""

from difflib import SequenceMatcher

from msgspec.structs import replace

from fairtrial.records.format import Attempt
from fairtrial.reuse.changes import Changes
from fairtrial.reuse.history import Stored
from fairtrial.reuse.present import Present


class Lines:
    def __init__(self, present: Present, changes: Changes) -> None:
        self._modules, self._changes = present.snapshot.modules, changes
        self._moves: dict[tuple[str, int], dict[str, str]] = {}

    def adopted(self, stored: Stored) -> Attempt:
        attempt = replace(stored.attempt, carried_from=stored.attempt.id)
        key = (stored.record.plan.id, attempt.sitting)
        if key not in self._moves:
            self._moves[key] = self._moves_since(stored)
        if moves := self._moves[key]:
            attempt.assertions = [replace(each, at=moves.get(each.at, each.at)) for each in attempt.assertions]
            if attempt.error and attempt.error.at in moves:
                attempt.error = replace(attempt.error, at=moves[attempt.error.at])
        return attempt

    def _moves_since(self, stored: Stored) -> dict[str, str]:
        sitting, moves = self._changes.sitting(stored.record, stored.attempt.sitting), {}
        for name, old in sitting.snapshot.modules.items() if sitting else ():
            new = self._modules.get(name)
            if new is None or new.lines == old.lines:
                continue
            for _, start, end, new_start, new_end in SequenceMatcher(None, old.lines, new.lines).get_opcodes():
                for line in range(start, end):
                    new_line = max(new_start, min(new_start + line - start, new_end - 1))
                    moves[f"{name}:{line + 1}"] = f"{name}:{new_line + 1}"
        return moves
