"""The matcher of what a grader concluded."""

from fairtrial.authoring.findings import Finding, Misuse, short
from fairtrial.judging.judge import Verdict


def to_pass(value: object) -> Finding:
    if isinstance(value, Verdict):
        return Finding(value.passed, "the judge's verdict", "pass", label=value.question, detail=value.reason)
    from fairtrial.grading.results import TestResults

    if isinstance(value, TestResults):
        return Finding(bool(value), "the tests", "pass", label=value.command, detail=value.explain())
    raise Misuse(f"expected the result of `await c.run_tests(...)` or `await c.judge(...)`, got {short(value)}")
