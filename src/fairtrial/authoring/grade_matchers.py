"""The matcher of what a grader concluded."""

from fairtrial.authoring.findings import Finding, Misuse, short
from fairtrial.judging.judge import Verdict


def to_pass(value: object) -> Finding:
    if not isinstance(value, Verdict):
        raise Misuse(f"expected the verdict of `await c.judge(...)`, got {short(value)}")
    return Finding(value.passed, "the judge's verdict", "pass", label=value.question, detail=value.reason)
