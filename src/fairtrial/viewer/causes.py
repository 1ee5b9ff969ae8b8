"""Why attempts did not pass, with those that are alike taken together."""

import re
from typing import NamedTuple

from fairtrial.core.events import Assertion
from fairtrial.core.text import one_line
from fairtrial.core.trees import digest
from fairtrial.records.format import Attempt, Problem
from fairtrial.reporting import words
from fairtrial.viewer.open_run import Entry, OpenRun

# What differs between two errors of one kind: numbers, ids, paths and quoted values. An HTTP status does not.
_PARTICULARS = re.compile(
    r"(?i)(?P<status>(?:^|\b(?:status|HTTP(?:/[\d.]+)?|code|error|answered|returned)\W{1,3})[45]\d\d\b)"
    r"""|(?<!\S)\S*[\d/]\S*|(?<!\w)'[^']*'(?!\w)|"[^"]*\""""
)


class Cause(NamedTuple):
    title: str
    entries: list[Entry]


def causes_of(run: OpenRun) -> dict[str, Cause]:
    """By a key that is the same as the run goes on, with the commonest first. An attempt has only its first cause."""
    alike: dict[tuple[str, ...], list[Entry]] = {}
    for entry in run.entries.values():
        if entry.attempt.outcome in ("fail", "infra error") and not entry.attempt.rerun_of:
            alike.setdefault(_likeness(entry), []).append(entry)
    commonest = sorted(alike.items(), key=lambda item: -len(item[1]))
    return {digest(repr(likeness))[:12]: Cause(_title(entries), entries) for likeness, entries in commonest}


def _failed_assertion(attempt: Attempt) -> Assertion | None:
    """An infra error is the cause even where an assertion had failed before it."""
    if attempt.outcome != "fail":
        return None
    return next((each for each in attempt.assertions if each.status == "failed"), None)


def _likeness(entry: Entry) -> tuple[str, ...]:
    attempt = entry.attempt
    if failed := _failed_assertion(attempt):
        # Each task, and each case of a suite, has a place of its own for the same check.
        is_shared = entry.cell.planned_evaluation.is_task or attempt.steps
        return attempt.outcome, failed.matcher, _in_general(failed.label) if is_shared else failed.at
    if error := attempt.error:
        return attempt.outcome, error.cause, _in_general(_first_line(error))
    return (attempt.outcome,)


def _title(entries: list[Entry]) -> str:
    attempt = entries[0].attempt
    if failed := _failed_assertion(attempt):
        labels = {each.label for entry in entries if (each := _failed_assertion(entry.attempt))}
        return words.assertion_name(failed) if len(labels) == 1 else failed.matcher
    if error := attempt.error:
        messages = {_first_line(entry.attempt.error) for entry in entries if entry.attempt.error}
        message = _first_line(error) if len(messages) == 1 else _in_general(_first_line(error))
        return one_line(f"{error.cause}: {message}", 240)
    return attempt.outcome


def _in_general(text: str) -> str:
    return _PARTICULARS.sub(lambda found: found["status"] or "…", text)


def _first_line(error: Problem) -> str:
    return error.message.partition("\n")[0][:200]


def place_of(attempt: Attempt) -> str:
    if failed := _failed_assertion(attempt):
        return failed.at
    if attempt.error and attempt.error.at:
        return attempt.error.at
    return ""


def reason_of(attempt: Attempt) -> str:
    """On one line, with the judge's words, which an assertion on its verdict may lack."""
    failed = _failed_assertion(attempt)
    if failed is None:
        return one_line(f"{attempt.error.cause}: {attempt.error.message}", 400) if attempt.error else ""
    reason = one_line(f"{words.assertion_name(failed)}: {failed.message}", 300)
    for name, value in (("expected", failed.expected), ("actual", failed.actual)):
        if value:
            reason += f" · {name}: {one_line(value, 120)}"
    verdict = next((each for each in (attempt.verdicts or {}).values() if not each.passed), None)
    if verdict and one_line(verdict.reason)[:50] not in reason:
        reason += f" · the judge: {one_line(verdict.reason, 300)}"
    return reason
