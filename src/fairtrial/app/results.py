"""What `fairtrial.run()` and `Evals.run()` give."""

from pathlib import Path
from typing import Any

from fairtrial.app.rows import CaseTables, rows_of
from fairtrial.core.text import one_line
from fairtrial.reporting import words
from fairtrial.reporting.blocks import result_lines
from fairtrial.reporting.styles import rendered
from fairtrial.results import shapes
from fairtrial.results.shapes import RunResult


class Results(shapes.Results, dict=True):
    """The verdict, with `status`, `exit_code`, `counts` and `runs`. It is true only when it passed."""

    @classmethod
    def at(cls, root: Path, runs: list[RunResult], cases: CaseTables) -> "Results":
        verdict = shapes.Results.of(runs)
        results = cls(verdict.schema_version, verdict.status, verdict.counts, runs)
        # No fields, so that its JSON stays that of --json.
        vars(results).update(root=root, cases=cases)
        return results

    @property
    def passed(self) -> bool:
        """Whether the command would have exited 0."""
        return self.status == "passed"

    def rows(self) -> list[dict[str, Any]]:
        """One flat mapping for each attempt, all with the same keys."""
        return rows_of(vars(self)["root"], self.runs, vars(self)["cases"])

    def assert_passed(self) -> None:
        """Raise AssertionError with the whole report, unless it passed."""
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if not self.passed:
            raise AssertionError(f"{self._headline()}\n{self}")

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        """The report that the command prints."""
        lines = (line for run in self.runs for line in result_lines(run, verbose=False))
        return "\n".join(rendered(line) for line in lines)

    def __repr__(self) -> str:
        """Within the 240 characters that pytest shows of a value."""
        return f"<{one_line(' · '.join(filter(None, [self._headline(), self._first_reason()])), 230)}>"

    def _headline(self) -> str:
        tallies = (f"{count:,} {outcome}" for run in self.runs for count, outcome in words.tally(run))
        return f"fairtrial {self.status}: {', '.join(tallies) or 'nothing to run'}"

    def _first_reason(self) -> str:
        for run in (run for run in self.runs if run.status != "passed"):
            if run.errors:
                return run.errors[0]
            for evaluation in (each for each in run.evaluations if each.outcome in ("fail", "infra error")):
                cells = (cell for cell in evaluation.cells if cell.outcome == evaluation.outcome)
                attempts = (each for cell in cells for each in cell.attempts if each.outcome == evaluation.outcome)
                attempt = next(attempts, None)
                return f"{evaluation.name}: {words.reason_of(attempt) if attempt else 'its gate is not met'}"
            return words.stop_text(run) or ""
        return ""
