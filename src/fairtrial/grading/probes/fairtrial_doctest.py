"""Notes the examples that doctest runs. A test may run them itself, as with `testmod`, unknown to its runner."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

reports = __import__("fairtrial_python").load("fairtrial_report")


def attach(doctest: Any) -> None:
    run = doctest.DocTestRunner.run

    def run_examples(self: Any, test: Any, *arguments: Any, **options: Any) -> Any:
        status = "failed"
        try:
            result = run(self, test, *arguments, **options)
            if not result.failed:
                status = "passed" if result.attempted else "skipped"
            return result
        finally:
            if test.examples and test.filename:
                reports.note("example", name=f"{reports.in_workspace(test.filename)}::{test.name}", status=status)

    doctest.DocTestRunner.run = run_examples
