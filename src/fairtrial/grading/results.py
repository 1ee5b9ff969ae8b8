"""What `c.run_tests` gives."""

from dataclasses import dataclass, field
from itertools import zip_longest

from fairtrial.core.events import Tested
from fairtrial.core.text import clip, listed, one_line, plural

_MOST_LISTED = 10
_MOST_TRACED = 200


@dataclass(frozen=True, repr=False)
class TestResults:
    """True when the tests pass. A name is the test's file, its groups and its own name, joined by `::`."""

    command: str
    passed: list[str]
    failed: list[str]
    """Also the tests that should have run and did not, and the files that could not be loaded."""
    skipped: list[str]
    fraction: float
    """The share that passed, of the tests that the evaluation does not skip."""
    output: str
    messages: dict[str, str] = field(default_factory=dict)
    """Why each of `failed` did."""
    problems: list[str] = field(default_factory=list)
    """What else stands in the way of a pass, such as a report that was never finished."""
    put_back: list[str] = field(default_factory=list)
    """The files where the tests saw the evaluation's version, or none, in place of the agent's."""

    __test__ = False

    def __bool__(self) -> bool:
        return bool(self.passed) and not self.failed and not self.problems

    def __repr__(self) -> str:
        return self.explain()

    def summary(self) -> str:
        counts = {"passed": self.passed, "failed": self.failed, "skipped": self.skipped}
        return ", ".join(f"{len(names):,} {status}" for status, names in counts.items() if names) or "no test ran"

    def as_event(self) -> Tested:
        def first(texts: list[str]) -> list[str]:
            kept = [one_line(text, 500) for text in texts[:_MOST_TRACED]]
            return kept if len(kept) == len(texts) else [*kept, f"and {len(texts) - len(kept):,} more"]

        messages = (clip(self.messages.get(name, ""), 2000) for name in self.failed[:_MOST_TRACED])
        return Tested(
            succeeded=bool(self),
            summary=self.summary(),
            failed=dict(zip_longest(first(self.failed), messages, fillvalue="")),
            passed=first(self.passed),
            skipped=first(self.skipped),
            problems=first(self.problems),
        )

    def explain(self) -> str:
        """The counts, and why it is no pass."""
        lines = [self.summary(), *self.problems[:_MOST_LISTED]]
        for name in self.failed[:_MOST_LISTED]:
            lines.append(f"{one_line(name)}: {one_line(self.messages.get(name, ''), 240)}".removesuffix(": "))
        if len(self.failed) > _MOST_LISTED:
            lines.append(f"and {plural(len(self.failed) - _MOST_LISTED, 'more failure')}")
        if self.put_back and not self:
            lines.append(f"The tests ran without the agent's changes to {some_of(self.put_back)}.")
            lines.append("If the task needs such a change, name its file in editable=.")
        return "\n".join(lines)


def some_of(paths: list[str]) -> str:
    return listed([one_line(path, 100) for path in paths], 5)
