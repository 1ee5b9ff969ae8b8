"""`trace`: one attempt as a timeline."""

from collections.abc import Iterator
from pathlib import Path

from fairtrial.core.durations import spell
from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line, printable
from fairtrial.records.format import Attempt
from fairtrial.records.record import Record, find_run, read_record
from fairtrial.records.stored_events import load_timeline
from fairtrial.records.traces import ShortTraces
from fairtrial.reporting import words
from fairtrial.reporting.styles import Line, Styled, dim, word
from fairtrial.reporting.terminal import Terminal
from fairtrial.reporting.trace import event_document, timeline_lines

MOST_LISTED = 30


def find_attempt(root: Path, name: str) -> tuple[Record, Attempt]:
    """By RUN/NUMBER, or by the run alone when it has one attempt."""
    record = read_record(find_run(root, name.partition("/")[0]))
    return record, _attempt_in(record, name)


def _attempt_in(record: Record, name: str) -> Attempt:
    run, _, number = name.partition("/")
    if not record.attempts:
        raise UsageError(f"The run {record.plan.id} has no finished attempt.")
    if not number and len(record.attempts) == 1:
        return next(iter(record.attempts.values()))
    if not (number.isdecimal() and len(number) < 10 and int(number) in record.attempts):
        problem = f"There is no attempt {number!r}." if number else "Name one attempt."
        raise UsageError(f"{problem} " + "\n".join(_listing(record, run)))
    return record.attempts[int(number)]


def trace(terminal: Terminal, root: Path, name: str, requests: bool) -> int:
    run, _, number = name.partition("/")
    record = read_record(find_run(root, run))
    if not number and len(record.attempts) > 1 and terminal.settings.ui != "json":
        terminal.show(_listing(record, run))
        return 0
    attempt = _attempt_in(record, name)
    timeline = load_timeline(root, attempt, ShortTraces(root))
    if terminal.settings.ui == "json":
        head = {"schemaVersion": 1, "attempt": attempt.id, "outcome": attempt.outcome, "error": attempt.error}
        head |= {"delivery": attempt.delivery or {}, "hasTrace": timeline.has_trace, "note": timeline.note}
        terminal.long_document(head, "events", map(event_document, timeline.events))
        return 0
    terminal.show([*_heading(record, attempt), ""])
    for line in timeline_lines(timeline, terminal.settings.verbose, requests):
        terminal.show([line])
    terminal.show(["", *_ending(attempt)])
    if timeline.note:
        terminal.show([[dim(timeline.note)]])
    if attempt.built is not None:
        terminal.show([[dim(f"To open its workspace: fairtrial shell {attempt.id}, or checkout {attempt.id} DIR")]])
    return 0


def _listing(record: Record, run: str) -> list[str]:
    lines = [f"The attempts of {record.plan.id}, failures first:"]
    for attempt in sorted(record.attempts.values(), key=lambda each: (each.outcome == "pass", each.number)):
        if len(lines) > MOST_LISTED:
            lines.append(f"  and {len(record.attempts) - MOST_LISTED:,} more")
            break
        lines.append(f"  {run}/{attempt.number}  {attempt.outcome}  {_title(record, attempt)}")
    return lines


def _title(record: Record, attempt: Attempt) -> str:
    evaluation, cell = record.place_of(attempt.number)
    title = evaluation.name
    if attempt.case is not None and not attempt.steps:
        title += f" › {attempt.case}"
    if cell.runs > 1:
        title += f" #{attempt.n}"
    return one_line(f"{title} ({cell.label})")


def _heading(record: Record, attempt: Attempt) -> Iterator[Line]:
    yield [Styled("attempt", "bold"), f"  {attempt.id} · {_title(record, attempt)}"]
    if attempt.carried_from:
        yield [dim(f"adopted from {attempt.carried_from}")]
    if attempt.rerun_of:
        yield [dim(f"a rerun of {attempt.rerun_of}, which is the one that counts")]
    if attempt.delivery:
        yield [dim(" · ".join(f"{one_line(part)}: {state}" for part, state in attempt.delivery.items()))]


def _ending(attempt: Attempt) -> Iterator[Line]:
    facts = [spell(attempt.seconds)]
    if attempt.usage:
        facts.append(words.usage_text(attempt.usage))
    yield [word(attempt.outcome), dim(f"  {' · '.join(facts)}")]
    for problem in (attempt.error, attempt.cleanup_error):
        if problem:
            text = f"{problem.cause}: {problem.message}\n{problem.trace}"
            yield from (f"  {line}" for line in printable(text).splitlines())
