"""A run's attempts one at a time, for a reader that must not hold them all."""

from array import array
from collections.abc import Iterator

from fairtrial.records.format import Attempt
from fairtrial.records.record import Record, entries


class LatestAttempts:
    """A later line replaces an earlier one, so the journal is read twice. It keeps four bytes for each attempt."""

    def __init__(self, record: Record) -> None:
        self._folder = record.folder
        self.damaged_lines: list[int] = []
        # The numbers past the plan's size are those of reruns.
        self._last_lines = array("I", [0]) * (2 * record.plan.size + 1)
        for line, entry in enumerate(entries(self._folder), 1):
            if isinstance(entry, Attempt) and (number := self._number_of(entry)):
                self._last_lines[number] = line
            elif entry is None or isinstance(entry, Attempt):
                self.damaged_lines.append(line)

    def _number_of(self, attempt: Attempt) -> int:
        """0 for one that the plan does not have."""
        try:
            number = attempt.number
        except ValueError:
            return 0
        return number if 0 < number < len(self._last_lines) else 0

    def __contains__(self, number: int) -> bool:
        return 0 < number < len(self._last_lines) and self._last_lines[number] > 0

    def __bool__(self) -> bool:
        return any(self._last_lines)

    def __iter__(self) -> Iterator[Attempt]:
        for line, entry in enumerate(entries(self._folder), 1):
            if isinstance(entry, Attempt) and self._last_lines[self._number_of(entry)] == line:
                yield entry
